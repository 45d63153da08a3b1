"""Refusals become data or a code. Anything else is logged and masked."""

from collections.abc import Callable, Iterator
from typing import Any

import strawberry
from graphql import GraphQLError
from strawberry.extensions import FieldExtension, SchemaExtension
from strawberry.extensions.field_extension import AsyncExtensionResolver

from api.graphql.fields import Resolver, described, resolved
from api.request_id import report_failure
from services import errors
from services.errors import Refusal

strawberry.enum(errors.ErrorCode, description="The kind of a failure, for programs to act on.")


@strawberry.type(description="A failure that the caller can act on.")
class UserError:
    code: errors.ErrorCode = described("The kind of failure.")
    message: str = described("For people: the cause, and what to do about it.")
    field: str | None = described("The argument at fault, if it is one.")


class RefusalsAsData(FieldExtension):
    """For a field whose type is a union with UserError."""

    async def resolve_async(
        self, next_: AsyncExtensionResolver, source: Any, info: strawberry.Info, **arguments: Any
    ) -> Any:
        try:
            return await next_(source, info, **arguments)
        except Refusal as refusal:
            return UserError(code=refusal.code, message=refusal.message, field=refusal.field)


def refusable(description: str) -> Callable[[Resolver], Resolver]:
    """Declares a query or mutation that returns something or a UserError."""
    return resolved(description, extensions=[RefusalsAsData()])


class PresentErrors(SchemaExtension):
    def on_operation(self) -> Iterator[None]:
        yield
        result = self.execution_context.result
        if result and result.errors:
            result.errors = [_present(error) for error in result.errors]


def _present(error: GraphQLError) -> GraphQLError:
    cause = error.original_error
    if isinstance(cause, Refusal):
        return GraphQLError(nodes=error.nodes, path=error.path, **as_error(cause))
    if error.path is None:  # The request itself is at fault, and the message says how.
        return error
    return GraphQLError(nodes=error.nodes, path=error.path, **report_failure(cause))


def as_error(refusal: Refusal) -> dict[str, Any]:
    return {"message": refusal.message, "extensions": {"code": refusal.code.value}}
