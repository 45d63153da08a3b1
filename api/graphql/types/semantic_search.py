"""Semantic search, and the queries for similar and nearly repeated passages."""

import hashlib
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import (
    After,
    Connection,
    First,
    column,
    connection,
    describe_enum,
    described,
    field_of,
    input_for,
    page_request,
    resolved,
)
from api.graphql.types.books import Book
from api.graphql.types.index import IndexStatus
from api.graphql.types.paragraphs import (
    FRONT_MATTER,
    HEADINGS,
    LEAD_IN,
    FrontMatter,
    front_matter_of,
    html_of,
)
from api.graphql.types.scenes import Scene
from services.arguments import build
from services.books.scope import Scope
from services.indexing.status import unfinished
from services.search import echoes as service
from services.search.hits import Hit
from services.search.requests import HitGroup, HitOrder, Question
from services.search.semantic import SearchResult
from services.text.structure import ParagraphKind

describe_enum(
    HitOrder,
    "How hits are sorted. It does not change which hits are returned.",
    RELEVANCE="Best first.",
    READING="As they come in their book, for finding where something is first said.",
)
describe_enum(
    HitGroup,
    "What the hits of one group have in common.",
    SCENE="Their scene. A heading starts one, so in a handbook it is a section or part of one.",
    FILE="Their file.",
)

ScopePath = Annotated[
    str | None,
    strawberry.argument(
        description="Limits the files by reading order, like the search argument of this name."
    ),
]


@input_for(Question, description="A question, or what you remember of a passage.")
class SemanticSearchInput:
    pass


@strawberry.type(description="Part of a passage, in UTF-16 units, as JavaScript counts.")
class Highlight:
    start: int = described("Where it starts.")
    end: int = described("The offset just past its end.")


@strawberry.type(description="A paragraph, and where to cite it from.")
class SemanticHit:
    row: strawberry.Private[Hit]
    question: strawberry.Private[str]

    book_token: ID = column("book_id", "The book.")
    file_token: ID = column("file_id", "The file.")
    path: str = column("path", "The file's path.")
    commit_token: ID = column("commit_id", "A commit in which it stands at this path and number.")
    paragraph: int = column("paragraph", "The § number, from 1.")
    citation: str = column(
        "citation", "A citation in the form `[[§N@file:commit]]`. It stays valid after edits."
    )
    score: float = column(
        "score", "From 0 to 1. It orders hits, and does not say that one is an answer."
    )
    current: bool = column("current", "False for a paragraph that the last commit no longer has.")
    heading: str | None = column(
        "heading", "The nearest heading at or before this paragraph in its file."
    )

    @resolved("Stable for a given paragraph and query, so usable as a key for lists and caches.")
    def id(self) -> ID:
        question = hashlib.sha256((self.question + self.row.quote).encode()).hexdigest()[:12]
        return ID(f"{self.row.file_id}:{self.row.commit_number}:{self.row.paragraph}:{question}")

    @resolved("Its JSON pointer, if it is a structured file's value.")
    def pointer(self) -> str | None:
        return self.row.block.pointer

    @resolved("What it is.")
    def kind(self) -> ParagraphKind:
        return self.row.block.kind

    @resolved(HEADINGS)
    def headings(self) -> list[str]:
        return list(self.row.block.headings_above)

    @resolved(LEAD_IN)
    def lead_in(self) -> str | None:
        return self.row.block.lead_in

    @resolved("From its file's front matter, or else that file's first heading.")
    async def file_title(self, info: Info) -> str | None:
        return await info.context.load(info.context.services.labels.titles, self.row.file_id)

    @resolved("Its book's title.")
    async def book_title(self, info: Info) -> str | None:
        book = await info.context.load(info.context.services.library.books, self.row.book_id)
        return book.title if book else None

    @resolved("Safe to put in a page as it is. Its highlights are in `<mark>`.")
    async def html(self, info: Info) -> str:
        hit = self.row
        place = hit.book_id, hit.file_id, hit.path, None if hit.current else hit.commit_id
        return await html_of(info, hit.block, *place, hit.marks(self.question))

    @resolved("With `groupBy`: the group's other hits, best first. Five at most.")
    def others(self) -> list["SemanticHit"]:
        return [SemanticHit(row=hit, question=self.question) for hit in self.row.others]

    @resolved("The whole paragraph as written, trimmed. An inline picture's data is left out.")
    def passage(self, info: Info) -> str:
        return info.context.count_text(self.row.passage)

    @resolved(
        "The plain text that was ranked, without markup or asides. A table row includes its "
        "column names."
    )
    def prose(self, info: Info) -> str:
        return info.context.count_text(self.row.prose)

    @resolved("Null for text that the last commit no longer has.", cost=100)
    async def scene(self, info: Info) -> Scene | None:
        around = info.context.services.scenes.around
        row = await info.context.load(around, (self.row.file_id, self.row.id))
        return Scene.of(row) if row else None

    @resolved(FRONT_MATTER)
    async def front_matter(self, info: Info) -> FrontMatter | None:
        return await front_matter_of(info, self.row.file_id)

    @resolved(
        "The best-matching sentences, unless they are the whole paragraph. For an answer's "
        "source, the quote.",
        cost=10,
    )
    def highlights(self) -> list[Highlight]:
        spans = self.row.highlights(self.question)
        return [Highlight(start=start, end=end) for start, end in spans]


@strawberry.type(
    description="A word of the query that is not in the books, and the closest word that is."
)
class Correction:
    asked: str = described("The query's word, in lower case.")
    tried: str = described("The closest word. It was searched for too, and appears in a hit.")


@strawberry.type(description="What a semantic search found.")
class SemanticHits:
    hits: list[SemanticHit] = described(
        "The hits, in the requested order. Empty while the index is BUILDING."
    )
    index: IndexStatus = described("How much was searched, over all the books.")
    unindexed_books: list[ID] = described("The books whose index is not READY yet.")
    credits_charged: int = described(
        "0 for a repeated request, for more hits of the same search, or if there are no hits."
    )
    corrections: list[Correction] = described("Words that seem to be misspelt.")
    question_token: ID | None = described(
        "For `markUnanswered`, if the team has kept the question."
    )

    @classmethod
    def of(cls, found: SearchResult, question: str) -> "SemanticHits":
        return cls(
            question_token=ID(found.question_id) if found.question_id else None,
            hits=[SemanticHit(row=hit, question=question) for hit in found.hits],
            index=IndexStatus(row=found.index),
            unindexed_books=[ID(book.id) for book in unfinished(found.books)],
            credits_charged=found.charged,
            corrections=[
                Correction(asked=asked, tried=tried) for asked, tried in found.corrections.items()
            ],
        )


SemanticSearchResult = Annotated[
    SemanticHits | UserError,
    strawberry.union("SemanticSearchResult", description="Hits, or why not."),
]


@strawberry.type
class SemanticSearchQueries:
    @refusable("Search by meaning. Costs credits.", cost=1000)
    async def semantic_search(self, info: Info, input: SemanticSearchInput) -> SemanticSearchResult:
        context = info.context
        question = build(Question, vars(input), characters_answered=context.characters_answered)
        found = await context.services.semantic.ask(context.caller, question, context.deadline)
        return SemanticHits.of(found, question.text)


@strawberry.type(description="Two paragraphs that nearly repeat each other, in whole or in part.")
class Echo:
    row: strawberry.Private[service.Echo]

    similarity: float = column(
        "similarity", "The cosine similarity of the two parts that repeat each other."
    )

    @resolved(
        "The paragraph that comes first in reading order. Its `highlights` mark the repeated "
        "part, unless that is the whole paragraph."
    )
    def earlier(self) -> SemanticHit:
        return SemanticHit(row=self.row.earlier, question="")

    @resolved("The paragraph that comes second, highlighted like `earlier`.")
    def later(self) -> SemanticHit:
        return SemanticHit(row=self.row.later, question="")


@field_of(
    Book,
    "Its indexed passages that nearly repeat each other, the most alike first. Free.",
    cost=20_000,
)
async def echoes(
    root: Book,
    info: Info,
    first: First = None,
    after: After = None,
    from_path: ScopePath = None,
    through_path: ScopePath = None,
) -> Connection[Echo]:
    scope = Scope(root.row.id, from_path=from_path, through_path=through_path)
    request = page_request(info, first, after)
    page = await info.context.services.echoes.page(
        info.context.caller, scope, request, info.context.deadline
    )
    return connection(page, lambda row: Echo(row=row))


@strawberry.input(description="A paragraph to find more like.")
class SimilarPassagesInput:
    file_token: ID = described(
        "The file. Append `:commit`, as in a citation, if the § number is from that commit: the "
        "paragraph's current version is then used."
    )
    paragraph: int = described("The § number.")
    limit: int = described("How many hits. More than 50 is taken as 50.", default=10)


@strawberry.type(description="The paragraphs of a book that are most similar to a given paragraph.")
class SimilarPassages:
    hits: list[SemanticHit] = described(
        "The most similar first. Each score is a cosine similarity."
    )
    index: IndexStatus = described("How much was compared.")


SimilarPassagesResult = Annotated[
    SimilarPassages | UserError,
    strawberry.union("SimilarPassagesResult", description="Hits, or why not."),
]


@strawberry.type
class EchoQueries:
    @refusable(
        "Finds paragraphs similar to a given one. Free, since it compares stored vectors.",
        cost=1000,
    )
    async def similar_passages(
        self, info: Info, input: SimilarPassagesInput
    ) -> SimilarPassagesResult:
        found = await info.context.services.echoes.similar(
            info.context.caller, input.file_token, input.paragraph, input.limit
        )
        hits = [SemanticHit(row=hit, question="") for hit in found.hits]
        return SimilarPassages(hits=hits, index=IndexStatus(row=found.index))
