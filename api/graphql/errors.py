"""GraphQL's errors, and the result types that many mutations share.

A refusal becomes a UserError, or an error with a code. Anything else is logged and masked.
"""

from collections.abc import Callable
from typing import Annotated, Any

import strawberry
from graphql import GraphQLError
from strawberry import ID
from strawberry.extensions import FieldExtension
from strawberry.extensions.field_extension import AsyncExtensionResolver
from strawberry.scalars import JSON

from api.graphql.fields import (
    FOR_CACHES,
    Node,
    Resolver,
    column,
    describe_enum,
    described,
    resolved,
)
from api.observing import report_failure
from api.refusals import refusal_data
from services import errors
from services.commits import changes
from services.errors import Refusal
from services.failures import as_refusal
from services.text.conflicts import Clash

describe_enum(
    errors.ErrorCode,
    "The kind of a failure, for programs to act on.",
    UNAUTHENTICATED="There is no valid access token, or the password is wrong.",
    FORBIDDEN="The caller is in the team, but their role or their token does not allow it.",
    NOT_FOUND="It does not exist, or the caller may not see it: the two look alike.",
    INVALID="An argument is wrong.",
    CONFLICT="It clashes with what is there now.",
    TOO_LARGE="It is past a limit, which the message names.",
    INSUFFICIENT_CREDITS="The team's balance is less than the price.",
    CAP_REACHED="The charge would exceed the member's weekly cap.",
    RATE_LIMITED="There have been too many attempts. The message says when to try again.",
    MODEL_UNAVAILABLE="A model is down, too slow or gave no usable reply. Nothing was charged.",
    DATABASE_UNAVAILABLE="The database is restarting, out of reach or out of disk. Try later.",
)


@strawberry.type(description="A paragraph that both sides changed, in different ways.")
class ParagraphConflict:
    row: strawberry.Private[Clash]
    path: str = described("The file, as the change named it.")
    paragraph: int = column(
        "paragraph", "Its § at the base commit; in a structured file, its line."
    )
    base: str = column("base", "As it was at the base commit.")
    theirs: str | None = column("theirs", "As the last commit has it. Null if it was deleted.")
    mine: str | None = column("mine", "As it was sent. Null if it was deleted.")


@strawberry.type(
    description="Why a merge was refused. Retry with `resolutions`, or with `prefer` for an import."
)
class MergeConflict:
    last_commit: strawberry.ID = described("The commit that the `theirs` texts come from.")
    paragraphs: list[ParagraphConflict] = described("All the conflicting paragraphs, by file.")


@strawberry.type(description="A failure that the caller can act on.")
class UserError:
    row: strawberry.Private[Refusal]
    code: errors.ErrorCode = column("code", "The kind of failure.")
    reason: str = column("why.name", "A stable code for the cause, such as `last_owner`.")
    field: str | None = column("field", "The argument at fault, if any.")

    @resolved("For people: the cause, and what to do about it.")
    def message(self) -> str:
        return str(self.row)

    @resolved("The values in the message, such as `path` or `limit`, for writing your own message.")
    def values(self) -> JSON:
        return JSON(self.row.why.as_data()["values"])

    @resolved("Null unless the reason is `merge_conflict` or `import_conflict`.")
    def conflict(self) -> MergeConflict | None:
        if not isinstance(self.row, changes.MergeConflict):
            return None
        paragraphs = [
            ParagraphConflict(row=clash, path=path)
            for path, clashes in self.row.clashes.items()
            for clash in clashes
        ]
        return MergeConflict(last_commit=strawberry.ID(self.row.commit_id), paragraphs=paragraphs)


class RefusalsAsData(FieldExtension):
    """Catches a resolver's refusal and returns it as the UserError member of the field's union."""

    async def resolve_async(
        self, next_: AsyncExtensionResolver, source: Any, info: strawberry.Info, **arguments: Any
    ) -> Any:
        try:
            return await next_(source, info, **arguments)
        except Exception as error:
            if (refusal := as_refusal(error)) is None:
                raise
            return UserError(row=refusal)


def refusable(description: str, cost: int | None = None) -> Callable[[Resolver], Resolver]:
    """Declare a query or mutation that returns its result or a UserError."""
    return resolved(description, cost=cost, extensions=[RefusalsAsData()])


def rewrite_error(error: GraphQLError) -> None:
    """Rewrite an execution error in place, so that it shows only what the caller may see."""
    cause = error.original_error
    if refusal := as_refusal(cause):
        error.message, error.extensions = str(refusal), refusal_data(refusal)
    elif isinstance(cause, GraphQLError | None):
        pass  # An argument is invalid, and the message already says why.
    elif error.path or not error.nodes:
        # Mask an unexpected failure. An error with nodes but no path is about an invalid variable,
        # and is left as it is.
        masked = report_failure(cause)
        error.message, error.extensions = masked["message"], masked["extensions"]


def as_graphql_error(cause: Refusal | GraphQLError) -> GraphQLError:
    if isinstance(cause, GraphQLError):
        return cause
    return GraphQLError(str(cause), extensions=refusal_data(cause))


@strawberry.type(description="A success that returns no data.")
class Done:
    done: bool = described("Always true.", default=True)


DoneResult = Annotated[
    Done | UserError, strawberry.union("DoneResult", description="Done, or why not.")
]


@strawberry.type(description="Something that is gone.")
class Removed(Node):
    id: ID = described(FOR_CACHES)
    token: ID = described("The token that identified it.")

    @classmethod
    def of(cls, token: str) -> "Removed":
        return cls(id=ID(token), token=ID(token))


RemovedResult = Annotated[
    Removed | UserError, strawberry.union("RemovedResult", description="What is gone, or why not.")
]
