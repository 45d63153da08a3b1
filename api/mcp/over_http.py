"""MCP's streamable HTTP, stateless, with the same tokens and limits as GraphQL."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from api.authentication import required_caller
from api.body import read_json_body, replaying
from api.mcp.server import create_server
from api.oauth.clients import SCOPES
from api.oauth.routes import RESOURCE_METADATA
from api.refusals import refusal_response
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
            answer = partial(self._send, request, send)
            await self.sessions.handle_request(scope, replaying(body.encode(), receive), answer)

    async def _send(self, request: Request, send: Send, message: Message) -> None:
        if message["type"] == "http.response.start" and await self._lacks_scope(request):
            challenge = f'Bearer error="insufficient_scope", {self._directions(request)}'
            message["status"] = 403
            MutableHeaders(scope=message)["WWW-Authenticate"] = challenge
        await send(message)

    async def _lacks_scope(self, request: Request) -> bool:
        """Only an OAuth client can ask for more. A token made by hand keeps the tool's error."""
        refusal: Refusal | None = request.scope.get("refusal")
        if refusal is None or refusal.why.reason is not Reason.TOKEN_READ_ONLY:
            return False
        return await self._services.grants.is_grant(request.scope["caller"])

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
