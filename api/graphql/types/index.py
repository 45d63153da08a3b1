"""The status of a book's semantic index."""

import strawberry

from api.graphql.fields import column, describe_enum, resolved
from services.indexing import status
from services.indexing.status import IndexState

describe_enum(
    IndexState,
    "What a semantic search can expect.",
    READY="It covers the last commit.",
    UPDATING="Indexing is catching up. Hits come from the indexed part of the last commit.",
    BUILDING="The first indexing has not finished. A search returns no hits and is free: try "
    "later.",
)


@strawberry.type(description="How far the index behind semantic search has come.")
class IndexStatus:
    row: strawberry.Private[status.IndexStatus]

    state: IndexState = column("state", "What a search can expect.")
    paragraphs_done: int = column("paragraphs_done", "How many of `paragraphsTotal` are indexed.")
    paragraphs_total: int = column(
        "paragraphs_total", "Paragraphs in the last commit's files that are not confidential."
    )
    paragraphs_refused: int = column(
        "paragraphs_refused",
        "How many of `paragraphsDone` the model refused. Semantic search cannot find them.",
    )
    deferred: bool = column(
        "deferred", "True while indexing waits for the book's first semantic search."
    )

    @resolved("Why indexing keeps failing. It goes on trying.")
    def failure(self) -> str | None:
        return str(self.row.failure) if self.row.failure else None
