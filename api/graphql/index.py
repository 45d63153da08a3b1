import strawberry

from api.graphql.fields import column
from services.indexing import status
from services.indexing.status import IndexState

strawberry.enum(
    IndexState,
    description="READY covers the last commit. UPDATING is catching up, and gives hits from what "
    "is done. BUILDING has never been complete, and gives no hits and no charge: ask again.",
)


@strawberry.type(description="How far the index behind semantic search has come.")
class IndexStatus:
    row: strawberry.Private[status.IndexStatus]

    state: IndexState = column("state", "What a search can expect.")
    paragraphs_done: int = column("paragraphs_done", "Those of the total that are indexed.")
    paragraphs_total: int = column(
        "paragraphs_total", "Paragraphs in the last commit's files that are not confidential."
    )
    deferred: bool = column("deferred", "True while it waits for the book's first semantic search.")
