"""An assistant that uses the MCP tools, through the SDK's own client."""

from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.program import PASAJE


class Assistant:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def prompt(self, name, **arguments):
        assert name in [one.name for one in self._portal.call(self._client.list_prompts).prompts]
        return self._portal.call(self._client.get_prompt, name, arguments).messages[0].content.text

    def call(self, name, /, **arguments):
        return self._portal.call(self._client.call_tool, name, arguments)

    def text(self, name, /, **arguments):
        result = self.call(name, **arguments)
        assert not result.is_error, result.content[0].text
        return result.content[0].text

    def data(self, name, /, **arguments):
        result = self.call(name, **arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    def error(self, name, /, **arguments):
        result = self.call(name, **arguments)
        assert result.is_error
        return result.content[0].text


@asynccontextmanager
async def over_http(user, mode):
    headers = {"Authorization": f"Bearer {user.secret}"}
    http = httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60)
    transport = streamable_http_client(f"{user.url}/mcp", http_client=http)
    async with http, Client(transport, mode=mode) as client:
        yield client


def over_stdio(user, mode):
    environment = {"PASAJE_URL": user.url, "PASAJE_TOKEN": user.secret}
    return Client(
        StdioServerParameters(command=str(PASAJE), args=["mcp"], env=environment), mode=mode
    )


@contextmanager
def assistant_of(user, transport=over_http, mode="auto"):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(transport(user, mode)) as client,
    ):
        yield Assistant(portal, client)
