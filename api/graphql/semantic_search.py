from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import column, described
from api.graphql.index import IndexStatus
from services.search.ranking import Hit
from services.search.semantic import Answer, Question


@strawberry.input(description="A question, or what you remember of a passage.")
class SemanticSearchInput:
    book_token: ID | None = described("The book to search.", default=None)
    query: str = described("In any language that the model knows, whatever the book's.")
    limit: int = described("How many hits. More than 50 is taken as 50.", default=10)
    idempotency_key: str | None = described(
        "A repeat within 24 hours, with the same arguments, is answered without a second charge.",
        default=None,
    )


@strawberry.type(description="A paragraph, and where to cite it from.")
class SemanticHit:
    row: strawberry.Private[Hit]

    book_token: ID = column("book_id", "The book.")
    file_token: ID = column("file_id", "The file.")
    path: str = column("path", "The file's path.")
    commit_token: ID = column("commit_id", "A commit in which it stands at this path and number.")
    paragraph: int = column("paragraph", "The § number, from 1.")
    passage: str = column("passage", "The whole paragraph as written, trimmed.")
    score: float = column("score", "From 0 to 1, by a fixed formula: a poor best hit looks poor.")


@strawberry.type(description="What a semantic search found.")
class SemanticHits:
    hits: list[SemanticHit] = described("Best first. None while the index is BUILDING.")
    index: IndexStatus = described("How much of the book was searched.")
    credits_charged: int = described("Nothing for a repeat, or for an answer with no hits.")

    @classmethod
    def of(cls, answer: Answer) -> "SemanticHits":
        return cls(
            hits=[SemanticHit(row=hit) for hit in answer.hits],
            index=IndexStatus(row=answer.index),
            credits_charged=answer.charged,
        )


SemanticSearchResult = Annotated[
    SemanticHits | UserError,
    strawberry.union("SemanticSearchResult", description="Hits, or why not."),
]


@strawberry.type
class SemanticSearchQueries:
    @refusable("Search by meaning. Costs credits.")
    async def semantic_search(self, info: Info, input: SemanticSearchInput) -> SemanticSearchResult:
        context = info.context
        question = Question(input.book_token, input.query, input.limit, input.idempotency_key)
        answer = await context.services.semantic.ask(
            context.caller, question, hung_up=context.hung_up
        )
        return SemanticHits.of(answer)
