"""Builds the Starlette application from the routes of every interface."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute

from api.console.routes import console_routes
from api.export import export_book
from api.graphql.admission import Admission
from api.graphql.http import GraphQLOverHttp
from api.graphql.websocket import GraphQLOverWebSocket
from api.mcp.server import McpOverHttp
from api.oauth import oauth_routes
from api.observing import RequestLogMiddleware
from services.registry import Services


@asynccontextmanager
async def running_app(
    services: Services, is_ready: Callable[[], Awaitable[bool]], origins: Sequence[str]
) -> AsyncIterator[Starlette]:
    """Build the application, and run MCP's session manager until the context exits."""

    async def healthz(_: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def readyz(_: Request) -> Response:
        if await is_ready():
            return PlainTextResponse("ready\n")
        return PlainTextResponse("not ready\n", 503)

    admission = Admission(services.limits)
    cors = Middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["GET", "POST"],
        # Allow any header, since clients add their own. Only Authorization grants access.
        allow_headers=["*"],
        expose_headers=["Content-Disposition", "Retry-After", "WWW-Authenticate", "X-Request-Id"],
        max_age=7200,
    )
    mcp = McpOverHttp(services, origins)
    app = Starlette(
        routes=[
            Route("/graphql", GraphQLOverHttp(services, admission).answer, methods=["GET", "POST"]),
            WebSocketRoute("/graphql", GraphQLOverWebSocket(services, admission, origins)),
            Route("/mcp", mcp),
            Route("/books/{book}/export", partial(export_book, services)),
            *oauth_routes(services),
            Route("/healthz", healthz),
            Route("/readyz", readyz),
            *console_routes(services),
        ],
        middleware=[cors, Middleware(RequestLogMiddleware)],
    )
    try:
        async with mcp.sessions.run():
            yield app
    except ExceptionGroup as group:
        # The MCP SDK's task group wraps an exception from the `with` block. Unwrap it.
        raise group.exceptions[0] from None
