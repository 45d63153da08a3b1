"""Passages that are like each other."""

from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.connections import After, Connection, First, connection, page_request
from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import column, described, field_of, resolved
from api.graphql.types.books import Book
from api.graphql.types.index import IndexStatus
from api.graphql.types.semantic_search import SemanticHit
from services.books.scope import Scope
from services.search import echoes as service

Path = Annotated[str | None, strawberry.argument(description="As in a search.")]


@strawberry.type(description="Two paragraphs that nearly repeat each other, in whole or in part.")
class Echo:
    row: strawberry.Private[service.Echo]

    similarity: float = column("similarity", "The cosine of the two parts' vectors.")

    @resolved("The first in reading order. Its `highlights` are the part, unless it is all of it.")
    def earlier(self) -> SemanticHit:
        return SemanticHit(row=self.row.earlier, question="")

    @resolved("The other, likewise.")
    def later(self) -> SemanticHit:
        return SemanticHit(row=self.row.later, question="")


@field_of(Book, "Its indexed passages that nearly repeat each other, the most alike first. Free.")
async def echoes(
    root: Book,
    info: Info,
    first: First = None,
    after: After = None,
    from_path: Path = None,
    through_path: Path = None,
) -> Connection[Echo]:
    scope = Scope(root.row.id, from_path=from_path, through_path=through_path)
    request = page_request(info, first, after)
    page = await info.context.services.echoes.page(
        info.context.caller, scope, request, info.context.deadline
    )
    return connection(page, lambda row: Echo(row=row))


@strawberry.input(description="A paragraph to find more like.")
class SimilarPassagesInput:
    file_token: ID = described("The file. With `:commit`, as in a citation, the § is followed.")
    paragraph: int = described("The § number.")
    limit: int = described("How many hits. More than 50 is taken as 50.", default=10)


@strawberry.type(description="The paragraphs of a book that are most like one of them.")
class SimilarPassages:
    hits: list[SemanticHit] = described("The nearest first. Each score is a cosine.")
    index: IndexStatus = described("How much was compared.")


SimilarPassagesResult = Annotated[
    SimilarPassages | UserError,
    strawberry.union("SimilarPassagesResult", description="Hits, or why not."),
]


@strawberry.type
class EchoQueries:
    @refusable("More like this §. Free, since it compares the stored vectors.")
    async def similar_passages(
        self, info: Info, input: SimilarPassagesInput
    ) -> SimilarPassagesResult:
        found = await info.context.services.echoes.similar(
            info.context.caller, input.file_token, input.paragraph, input.limit
        )
        hits = [SemanticHit(row=hit, question="") for hit in found.hits]
        return SimilarPassages(hits=hits, index=IndexStatus(row=found.index))
