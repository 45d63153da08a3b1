"""MCP's streamable HTTP, stateless, with the same tokens and limits as GraphQL."""

import json
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types import INVALID_REQUEST
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from api.authentication import required_caller
from api.body import read_json_body, replaying
from api.mcp.server import create_server
from api.oauth.clients import SCOPES
from api.oauth.routes import RESOURCE_METADATA
from api.refusals import refusal_data, refusal_response
from api.site import site
from services.errors import Forbidden, Refusal
from services.reasons import Reason
from services.registry import Services


class McpOverHttp:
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
                await self._refused(request, refusal)(scope, receive, send)
                return
            # Row security then keeps confidential files from the assistant, whoever's token it has.
            scope["caller"] = caller.narrowed()
            await self._answer(request, body, send)

    async def _answer(self, request: Request, body: str, send: Send) -> None:
        """Sends the SDK's response, or a 403 in its place if the tool needed another scope."""
        lacks_scope = False

        async def unless_replaced(message: Message) -> None:
            nonlocal lacks_scope
            if message["type"] == "http.response.start":
                lacks_scope = await self._lacks_scope(request)
            if not lacks_scope:
                await send(message)

        receive = replaying(body.encode(), request.receive)
        await self.sessions.handle_request(request.scope, receive, unless_replaced)
        if lacks_scope:
            await self._insufficient_scope(request, body)(request.scope, receive, send)

    async def _lacks_scope(self, request: Request) -> bool:
        """Only an OAuth client can ask for more. A token made by hand keeps the tool's error."""
        refusal: Refusal | None = request.scope.get("refusal")
        if refusal is None or refusal.why.reason is not Reason.TOKEN_READ_ONLY:
            return False
        return await self._services.grants.is_grant(request.scope["caller"])

    def _insufficient_scope(self, request: Request, body: str) -> Response:
        """A client that is not granted more shows the JSON-RPC error."""
        refusal = request.scope["refusal"]
        error = {"code": INVALID_REQUEST, "message": str(refusal), "data": refusal_data(refusal)}
        reply = {"jsonrpc": "2.0", "id": json.loads(body)["id"], "error": error}
        challenge = f'Bearer error="insufficient_scope", {self._directions(request)}'
        return JSONResponse(reply, 403, {"WWW-Authenticate": challenge})

    def _refused(self, request: Request, refusal: Refusal) -> Response:
        """A 401 tells a client where to start OAuth."""
        response = refusal_response(refusal)
        if "WWW-Authenticate" in response.headers:
            response.headers["WWW-Authenticate"] += f", {self._directions(request)}"
        return response

    def _directions(self, request: Request) -> str:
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
