"""Runs `pasaje mcp`, which speaks MCP on stdio and forwards each call to the server."""

import asyncio
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from api.mcp.instructions import INSTRUCTIONS
from pasaje.client import Client
from pasaje.errors import CommandError


async def forward_stdio(client: Client) -> None:
    """Forward MCP calls from stdio to the Pasaje server.

    Each call is a separate HTTP request, so the server may start later, or restart.
    """

    async def forward(method: str, **params: object) -> dict[str, Any]:
        try:
            return await asyncio.to_thread(client.mcp, method, **params)
        except CommandError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate(await forward("tools/list"))

    async def list_prompts(*_: object) -> types.ListPromptsResult:
        return types.ListPromptsResult.model_validate(await forward("prompts/list"))

    async def get_prompt(_: object, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        asked = {"name": params.name, "arguments": params.arguments or {}}
        return types.GetPromptResult.model_validate(await forward("prompts/get", **asked))

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        call = {"name": params.name, "arguments": params.arguments or {}}
        try:
            return types.CallToolResult.model_validate(
                await asyncio.to_thread(client.mcp, "tools/call", **call)
            )
        except CommandError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)

    server = Server[Any](
        "pasaje",
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
