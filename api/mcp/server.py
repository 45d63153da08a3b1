"""Serves the tools over MCP's stateless streamable HTTP.

Access tokens and limits are the same as for GraphQL. A refusal becomes a tool error that uses the
tools' names for arguments and says which tool to call next.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types import INVALID_REQUEST
from pydantic.alias_generators import to_snake
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from api.authentication import required_caller
from api.body import read_json_body, replay_body
from api.links import site
from api.mcp import (
    books,
    comments,
    history,
    knowledge,
    prompts,
    reading,
    research,
    scenes,
    searching,
    writing,
)
from api.mcp.instructions import INSTRUCTIONS
from api.mcp.tools import ARGUMENT_NAMES, Call, Reply
from api.oauth import RESOURCE_METADATA, SCOPES
from api.observing import report_failure
from api.refusals import refusal_data, refusal_response
from services.commits.changes import MergeConflict
from services.deadline import Deadline
from services.errors import Forbidden, Invalid, MessageFormatter, Refusal
from services.failures import as_refusal
from services.reasons import Reason
from services.registry import Services

NEXT_STEPS = {
    Reason.NO_SUCH_BOOK: "list_books gives the tokens.",
    Reason.NO_SUCH_TEAM: "list_books gives the tokens.",
    Reason.NO_FILE_AT_PATH: "get_book_structure lists the files.",
    Reason.NO_SUCH_NAME: "get_writing_stats lists and suggests names, and put_synopses adds them.",
    Reason.NO_SUCH_SCENE: "read_passage, without scene, says which.",
    Reason.SCENE_DELETED: "get_scenes gives the scenes as they are now.",
    Reason.PATH_TAKEN: "To replace a file, use write_file.",
    Reason.FILE_CHANGED: "read_file gives the text and a new base_commit.",
    Reason.BASE_NEEDED: "read_file gives the text and its base_commit.",
    Reason.FILE_NOT_READ_WHOLE: "read_file gives each page, and edit_file changes a part.",
    Reason.MERGE_CONFLICT: "read_file gives the text and a new base_commit.",
    Reason.TOO_FEW_CREDITS: "That is search_content.",
    Reason.WEEKLY_CAP_REACHED: "That is search_content.",
    Reason.MODEL_UNAVAILABLE: "search_content works meanwhile.",
    Reason.MODEL_MISMATCH: "search_content works meanwhile.",
}
MOST_CLASHES = 10

MODULES = searching, research, books, reading, scenes, writing, history, comments, knowledge
TOOLS = {tool.listing.name: tool for module in MODULES for tool in module.tools}


class ToolMessageFormatter(MessageFormatter):
    """Formats a refusal's message, naming arguments as the MCP tools name them."""

    def __getitem__(self, argument: str) -> str:
        return ARGUMENT_NAMES.get(argument) or to_snake(argument)


def explain_refusal(refusal: Refusal) -> str:
    """Format a refusal for an assistant, with the next step and any conflicting paragraphs."""
    message = ToolMessageFormatter().format_message(refusal.why, refusal.field)
    lines = [f"{message} {NEXT_STEPS.get(refusal.why.reason, '')}".strip()]
    for path, clashes in refusal.clashes.items() if isinstance(refusal, MergeConflict) else ():
        for paragraph, *texts in clashes[:MOST_CLASHES]:
            base, theirs, yours = (text or "(deleted)" for text in texts)
            lines.append(f"{path} §{paragraph}\n  Was: {base}\n  Now: {theirs}\n  Yours: {yours}")
    return "\n".join(lines)


def create_server(services: Services) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listing for tool in TOOLS.values()])

    async def call_tool(
        context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        request = context.request
        assert isinstance(request, Request)
        deadline = Deadline(services.limits, request.is_disconnected)
        call = Call(services, request.scope["caller"], deadline, site(services, request))
        try:
            if params.name not in TOOLS:
                raise Invalid(Reason.NO_SUCH_TOOL, tools=", ".join(TOOLS))
            return _result(await TOOLS[params.name].run(call, params.arguments or {}))
        except Exception as error:
            # McpOverHttp reads the refusal from the ASGI scope to choose the HTTP status.
            refusal = request.scope["refusal"] = as_refusal(error)
            message = explain_refusal(refusal) if refusal else report_failure(error)["message"]
            data = {**(refusal_data(refusal) if refusal else {"code": None}), "message": message}
            return _result(Reply([message], data), is_error=True)

    return Server(
        "pasaje",
        instructions=INSTRUCTIONS,
        get_tool_input_schema=lambda name: (
            TOOLS[name].listing.input_schema if name in TOOLS else None
        ),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=prompts.list_prompts,
        on_get_prompt=prompts.get_prompt,
    )


def _result(reply: Reply, *, is_error: bool = False) -> types.CallToolResult:
    text = types.TextContent(text="\n".join(reply.lines))
    return types.CallToolResult(content=[text], structured_content=reply.data, is_error=is_error)


class McpOverHttp:
    """The ASGI application at /mcp. It authenticates a request and passes it to the SDK."""

    def __init__(self, services: Services, origins: Sequence[str]) -> None:
        self._services, self._origins = services, origins
        self.sessions = StreamableHTTPSessionManager(
            create_server(services),
            stateless=True,
            json_response=True,
            max_request_body_size=services.limits.max_body_bytes,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        with suppress(ClientDisconnect):
            try:
                self._check_origin(request)
                caller = await required_caller(self._services.tokens, request)
                body = await read_json_body(request, self._services.limits, caller_is_known=True)
            except Refusal as refusal:
                await self._refusal_response(request, refusal)(scope, receive, send)
                return
            # Drop full access, so that row-level security hides confidential files from the
            # assistant whichever access token it has.
            scope["caller"] = caller.narrowed()
            await self._answer(request, body, send)

    async def _answer(self, request: Request, body: str, send: Send) -> None:
        """Send the MCP SDK's response, or a 403 if the tool needed the OAuth write scope."""
        lacks_scope = False

        async def unless_replaced(message: Message) -> None:
            nonlocal lacks_scope
            if message["type"] == "http.response.start":
                lacks_scope = await self._lacks_scope(request)
            if not lacks_scope:
                await send(message)

        receive = replay_body(body.encode(), request.receive)
        await self.sessions.handle_request(request.scope, receive, unless_replaced)
        if lacks_scope:
            await self._insufficient_scope(request, body)(request.scope, receive, send)

    async def _lacks_scope(self, request: Request) -> bool:
        """Return whether the tool call was refused because its OAuth grant is read-only.

        Only an OAuth client can ask for a wider scope. A manually created read-only access token
        gets an ordinary tool error instead.
        """
        refusal: Refusal | None = request.scope.get("refusal")
        if refusal is None or refusal.why.reason is not Reason.TOKEN_READ_ONLY:
            return False
        return await self._services.grants.is_grant(request.scope["caller"])

    def _insufficient_scope(self, request: Request, body: str) -> Response:
        """Build the 403 response that asks an OAuth client to request the write scope.

        The body is a JSON-RPC error, which the client shows if the user does not grant the scope.
        """
        refusal = request.scope["refusal"]
        error = {"code": INVALID_REQUEST, "message": str(refusal), "data": refusal_data(refusal)}
        reply = {"jsonrpc": "2.0", "id": json.loads(body)["id"], "error": error}
        challenge = f'Bearer error="insufficient_scope", {self._challenge_parameters(request)}'
        return JSONResponse(reply, 403, {"WWW-Authenticate": challenge})

    def _refusal_response(self, request: Request, refusal: Refusal) -> Response:
        """Make a refusal's response. A 401 also tells the client where to start OAuth."""
        response = refusal_response(refusal)
        if "WWW-Authenticate" in response.headers:
            response.headers["WWW-Authenticate"] += f", {self._challenge_parameters(request)}"
        return response

    def _challenge_parameters(self, request: Request) -> str:
        metadata = quote(site(self._services, request) + RESOURCE_METADATA, safe=":/[]")
        return f'resource_metadata="{metadata}", scope="{" ".join(SCOPES)}"'

    def _check_origin(self, request: Request) -> None:
        origin = request.headers.get("origin")
        if (
            origin in (None, self._services.public_url)
            or origin in self._origins
            or "*" in self._origins
        ):
            return
        if str(origin).partition("://")[2] != request.headers.get("host"):
            raise Forbidden(Reason.ORIGIN_NOT_ALLOWED)
