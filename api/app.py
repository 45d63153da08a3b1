"""The routes."""

from collections.abc import Awaitable, Callable

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from api.graphql.view import GraphQLView
from api.request_id import RequestIds
from services.registry import Services


def create_app(services: Services, is_ready: Callable[[], Awaitable[bool]]) -> Starlette:
    async def healthz(_: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def readyz(_: Request) -> Response:
        return (
            PlainTextResponse("ready\n")
            if await is_ready()
            else PlainTextResponse("not ready\n", 503)
        )

    return Starlette(
        routes=[
            Route("/graphql", GraphQLView(services)),
            Route("/healthz", healthz),
            Route("/readyz", readyz),
        ],
        middleware=[Middleware(RequestIds)],
    )
