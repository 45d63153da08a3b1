"""The status of a book's semantic index."""

import strawberry

from api.graphql.fields import column, describe_enum, resolved
from services.indexing import status
from services.indexing.status import IndexState

describe_enum(
    IndexState,
    "What a semantic search can expect.",
    READY="It covers the last commit.",
    UPDATING="Catching up. Hits come from the part of the last commit that is done.",
    BUILDING="It has text, and has never been complete. No hits and no charge: ask again.",
)


@strawberry.type(description="How far the index behind semantic search has come.")
class IndexStatus:
    row: strawberry.Private[status.IndexStatus]

    state: IndexState = column("state", "What a search can expect.")
    paragraphs_done: int = column("paragraphs_done", "Those of the total that are indexed.")
    paragraphs_total: int = column(
        "paragraphs_total", "Paragraphs in the last commit's files that are not confidential."
    )
    paragraphs_refused: int = column(
        "paragraphs_refused",
        "Those of the done that the model refused, which no search by meaning finds.",
    )
    deferred: bool = column("deferred", "True while it waits for the book's first semantic search.")

    @resolved("Why indexing keeps failing. It goes on trying.")
    def failure(self) -> str | None:
        return str(self.row.failure) if self.row.failure else None
