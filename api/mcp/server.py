"""Runs tools for the SDK's server. A failure is a tool error that says what to do next."""

from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from starlette.requests import Request

from api.mcp import (
    books,
    comments,
    editing,
    history,
    prompts,
    reading,
    research,
    scenes,
    searching,
    teams,
    writing,
)
from api.mcp.instructions import INSTRUCTIONS
from api.mcp.tools import Call, Reply
from api.mcp.wording import explained
from api.observing import report_failure
from api.refusals import refusal_data
from api.site import site
from services.errors import Invalid
from services.failures import as_refusal
from services.reasons import Reason
from services.registry import Services

READING = searching, research, books, reading, scenes
TOOLS = {
    tool.listing.name: tool
    for module in (*READING, writing, editing, history, comments, teams)
    for tool in module.tools
}


def create_server(services: Services) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listing for tool in TOOLS.values()])

    async def call_tool(
        context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        request = context.request
        assert isinstance(request, Request)
        call = Call(
            services, request.scope["caller"], request.is_disconnected, site(services, request)
        )
        try:
            if params.name not in TOOLS:
                raise Invalid(Reason.NO_SUCH_TOOL, tools=", ".join(TOOLS))
            return _result(await TOOLS[params.name].run(call, params.arguments or {}))
        except Exception as error:
            refusal = request.scope["refusal"] = as_refusal(error)  # For the HTTP status.
            message = explained(refusal) if refusal else report_failure(error)["message"]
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
