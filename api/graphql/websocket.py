"""Serves subscriptions over a WebSocket, with the graphql-transport-ws protocol."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, cast

from graphql import GraphQLError, OperationType
from starlette.requests import Request
from starlette.responses import Response
from starlette.websockets import WebSocket
from strawberry.asgi import GraphQL
from strawberry.exceptions import ConnectionRejectionError
from strawberry.schema import BaseSchema
from strawberry.subscriptions import GRAPHQL_TRANSPORT_WS_PROTOCOL
from strawberry.types.execution import PreExecutionError

from api.authentication import authenticate, client_address
from api.body import parse_json
from api.graphql.admission import Admission
from api.graphql.context import Context
from api.graphql.errors import as_graphql_error
from api.graphql.http import parse_request
from api.graphql.schema import schema
from services.errors import Forbidden, Invalid, RateLimited, Refusal
from services.reasons import Reason
from services.registry import Services


@dataclass
class Socket:
    """A WebSocket connection, and the parameters that the client opened it with."""

    connection: Request | WebSocket
    connection_params: dict[str, Any] | None = None  # Strawberry sets it from `connection_init`.

    @property
    def authorization(self) -> str | None:
        """Return the Authorization value from `connection_init`, or else from the HTTP headers.

        Browsers cannot set headers on a WebSocket, so they send it in `connection_init`.
        """
        given = {name.lower(): value for name, value in (self.connection_params or {}).items()}
        header = given.get("authorization") or self.connection.headers.get("authorization")
        return header if isinstance(header, str) else None


@dataclass(frozen=True)
class CheckedSchema:
    """Wraps the schema, to authenticate and check each subscription like an HTTP request."""

    services: Services
    admission: Admission

    async def context(self, socket: Socket) -> Context:
        address = client_address(socket.connection)
        caller = await authenticate(self.services.tokens, socket.authorization, address)
        return Context(self.services, socket.connection, address, caller)

    async def stream(
        self, query: Any, variable_values: Any, context_value: Socket, operation_name: Any, **_: Any
    ) -> AsyncGenerator[Any, None]:
        given = {"query": query, "variables": variable_values, "operationName": operation_name}
        return self._results(given, context_value)

    async def _results(self, given: dict[str, Any], socket: Socket) -> AsyncGenerator[Any, None]:
        try:
            context, asked = await self.context(socket), parse_request(given)
            admitted = self.admission.admit(asked)
            if admitted.operation.operation is not OperationType.SUBSCRIPTION:
                raise Invalid(Reason.OPERATION_NEEDS_HTTP)
        except (GraphQLError, Refusal) as error:
            # Copy the error into a plain GraphQLError, since Strawberry closes the socket when it
            # sees a syntax error.
            original = as_graphql_error(error)
            yield PreExecutionError(
                data=None, errors=[GraphQLError(original.message, extensions=original.extensions)]
            )
            return
        context.document = admitted.document
        results = await schema.stream(
            asked.query, dict(asked.variables), context, operation_name=asked.operation_name
        )
        async with aclosing(results):
            async for result in results:
                yield result


class GraphQLOverWebSocket(GraphQL[Socket, None]):
    def __init__(self, services: Services, admission: Admission, origins: Sequence[str]) -> None:
        self._checked_schema = CheckedSchema(services, admission)
        super().__init__(
            cast(BaseSchema, self._checked_schema),
            subscription_protocols=[GRAPHQL_TRANSPORT_WS_PROTOCOL],
            connection_init_wait_timeout=timedelta(seconds=10),
            allowed_origins=origins,
        )

    async def get_context(
        self, request: Request | WebSocket, response: Response | WebSocket
    ) -> Socket:
        return Socket(request)

    async def on_ws_connect(self, context: Socket) -> None:
        try:
            _ = (await self._checked_schema.context(context)).caller
        except (RateLimited, Forbidden):
            # Accept the connection. Each subscription is checked again, and reports its own
            # refusal.
            pass
        except Refusal:
            raise ConnectionRejectionError from None

    def decode_json(self, data: str | bytes) -> object:
        """Parse a message, and return an empty object if it is malformed.

        Strawberry closes the socket cleanly for an object with no `type`, but not for a JSON list.
        """
        try:
            message = parse_json(cast(str, data), "message")
        except Invalid:
            return {}
        if not isinstance(message, dict) or not isinstance(message.get("id", ""), str):
            return {}
        if len(ascii([message.get("type"), message.get("id")])) > 90:
            # Strawberry may quote the type or id in a close frame, which holds only 123 bytes.
            return {}
        if not isinstance(message.get("payload"), dict):
            message.pop("payload", None)
        return message
