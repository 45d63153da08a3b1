"""GraphQL over HTTP, with GraphiQL for browsers."""

from typing import cast

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket
from strawberry.asgi import GraphQL

from api.authentication import authenticate
from api.graphql.context import Context
from api.graphql.errors import as_error
from api.graphql.schema import schema
from services.errors import Unauthenticated
from services.registry import Services


class GraphQLView(GraphQL[Context, None]):
    def __init__(self, services: Services) -> None:
        super().__init__(schema)
        self._services = services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        except Unauthenticated as refusal:
            challenge = {"WWW-Authenticate": 'Bearer error="invalid_token"'}
            await JSONResponse({"errors": [as_error(refusal)]}, 401, challenge)(
                scope, receive, send
            )

    async def get_context(
        self, request: Request | WebSocket, response: Response | WebSocket
    ) -> Context:
        caller = await authenticate(self._services.accounts, request.headers.get("authorization"))
        return Context(self._services, cast(Request, request), caller)
