"""Literal search, as the `searchContent` query and as connections that Relay can page."""

from typing import Annotated, Any

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import (
    Connection,
    First,
    PageInfo,
    column,
    connection,
    described,
    field_of,
    input_for,
    resolved,
    takes,
)
from api.graphql.types.books import Book
from api.graphql.types.paragraphs import FRONT_MATTER, FrontMatter, front_matter_of
from api.graphql.types.teams import Team
from services.arguments import build, parameters_of
from services.books.citations import citation
from services.books.scope import Scope
from services.paging import Page, PageRequest
from services.search.literal import FileMatches, Found
from services.search.requests import LiteralQuery
from services.search.texts import Match


@input_for(LiteralQuery, description="A word or phrase to find.")
class SearchContentInput:
    pass


@strawberry.type(description="The number of matches in one file.")
class FileMatchCount:
    row: strawberry.Private[FileMatches]

    book_token: ID = column("book_id", "The book.")
    file_token: ID = column("file_id", "The file.")
    path: str = column("path", "The file's path.")
    count: int = column("count", "Occurrences in it.")


@strawberry.type(description="One occurrence. Offsets count UTF-16 units, as JavaScript does.")
class ContentMatch:
    row: strawberry.Private[Match]

    book_token: ID = described("The book.")
    file_token: ID = described("The file.")
    path: str = described("The file's path.")
    citation: str = described(
        "A citation in the form `[[§N@file:commit]]`. It stays valid after edits."
    )
    current: bool = described(
        "False if the match is in text that was later rewritten or removed. Its citation then "
        "names the last commit that had the text."
    )
    line: int = column(
        "occurrence.line",
        "The line number, from 1. In a structured file, the line of the value. If `current` is "
        "false, lines are counted within the paragraph.",
    )
    paragraph: int | None = column("occurrence.paragraph", "Its § number. Null in raw JSON.")
    pointer: str | None = column("pointer", "The JSON pointer of a structured file's value.")
    text: str = column("occurrence.text", "The line where it starts, cut to 500 units around it.")
    start: int = column("occurrence.start", "Where it starts in `text`.")
    end: int = column(
        "occurrence.end", "Where it ends in `text`, or the end of `text` if the match runs past it."
    )
    file_start: int | None = column(
        "occurrence.file_start",
        "Its start offset in the file. Null in a JSON value, or if `current` is false.",
    )
    file_end: int | None = column(
        "occurrence.file_end", "Its end offset in the file. Null when `fileStart` is null."
    )
    before: list[str] = column("occurrence.before", "Up to two lines of context, in reading order.")
    after: list[str] = column("occurrence.after", "Up to two lines of context, in reading order.")

    @resolved(FRONT_MATTER)
    async def front_matter(self, info: Info) -> FrontMatter | None:
        return await front_matter_of(info, self.file_token)


@strawberry.type(description="How often one spelling occurs.")
class Spelling:
    text: str = described(
        "The query, an alternative, or a misspelling as it first appears in the text."
    )
    count: int = described("Occurrences in all that was searched.")


@strawberry.type(description="What a literal search found.")
class ContentMatches:
    total_count: int = described("Occurrences in all that was searched, whatever the limit.")
    structured_count: int = described(
        "Occurrences in structured files that were left out. `includeStructured` finds them."
    )
    files: list[FileMatchCount] = described("Every file with a match, whatever the limit.")
    spellings: list[Spelling] = described(
        "Up to 100 spellings that were found, the most frequent first."
    )
    matches: list[ContentMatch] = described(
        "One for each occurrence on this page, in reading order."
    )
    page_info: PageInfo = described("Whether more matches follow.")

    @classmethod
    def of(cls, found: Found) -> "ContentMatches":
        return cls(
            total_count=found.count,
            structured_count=found.count_left_out,
            spellings=[Spelling(text=text, count=count) for text, count in found.spellings.items()],
            files=[FileMatchCount(row=file) for file in found.by_file],
            matches=[
                ContentMatch(
                    row=match,
                    book_token=ID(file.book_id),
                    file_token=ID(file.file_id),
                    path=file.path,
                    current=file.current,
                    citation=citation(file.file_id, match.occurrence.paragraph or 1, file.since),
                )
                for file in found.files
                for match in file.matches
            ],
            page_info=PageInfo(
                has_next_page=found.has_next,
                has_previous_page=False,
                start_cursor=None,
                end_cursor=found.end_cursor,
            ),
        )


SearchContentResult = Annotated[
    ContentMatches | UserError,
    strawberry.union("SearchContentResult", description="Matches, or why not."),
]


@strawberry.type
class LiteralSearchQueries:
    @refusable("Literal search. Free, and needs neither the index nor the model.", cost=1000)
    async def search_content(self, info: Info, input: SearchContentInput) -> SearchContentResult:
        context, query = info.context, build(LiteralQuery, vars(input))
        return ContentMatches.of(
            await context.services.literal.find(context.caller, query, context.deadline)
        )


@field_of(Book, "Every occurrence of a word or phrase. Free.", cost=1000)
@field_of(Team, "Every occurrence of a word or phrase in its books. Free.", cost=1000)
@takes(
    LiteralQuery,
    omit=[*(one.name for one in parameters_of(Scope)), "limit", "raw_json", "mentions"],
)
async def content_matches(
    root: strawberry.Parent[Book | Team], info: Info, first: First = None, **given: Any
) -> Connection[ContentMatch]:
    services = info.context.services
    scope = Scope(root.row.id) if isinstance(root, Book) else Scope(team_id=root.row.team.id)
    asked = build(LiteralQuery, given, scope=scope, limit=PageRequest(first).size(services.limits))
    found = await services.literal.find(info.context.caller, asked, info.context.deadline)
    matches = dict(zip(found.cursors, ContentMatches.of(found).matches, strict=True))
    return connection(Page(matches, found.has_next, found.count), lambda match: match)
