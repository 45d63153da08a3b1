from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import column, described
from services.search.literal import FileMatches, LiteralQuery
from services.text.matching import Occurrence


@strawberry.input(description="A word or phrase to find.")
class SearchContentInput:
    book_token: ID | None = described("The book to search.", default=None)
    query: str = described("Taken literally, in any letter case. It may run over a line break.")
    file_types: list[str] | None = described(
        "Extensions to search: md, .md and markdown mean the same.", default=None
    )
    limit: int = described("How many matches to quote, up to 100.", default=20)
    include_structured: bool | None = described(
        "Whether to search structured files. True by default, but false in a SCRIPT book.",
        default=None,
    )
    raw_json: bool = described(
        "Match structured files as raw JSON, field names included.", default=False
    )


@strawberry.type(description="How often one file has it.")
class FileMatchCount:
    row: strawberry.Private[FileMatches]

    book_token: ID = column("book_id", "The book.")
    file_token: ID = column("file_id", "The file.")
    path: str = column("path", "The file's path.")
    count: int = column("count", "Occurrences in it.")


@strawberry.type(description="One occurrence. Lines are cut to 500 characters around it.")
class ContentMatch:
    row: strawberry.Private[Occurrence]

    book_token: ID = described("The book.")
    file_token: ID = described("The file.")
    path: str = described("The file's path.")
    line: int = column("line", "From 1. In a structured file, the line of the value.")
    text: str = column("text", "The line where the match starts, without its ending.")
    before: list[str] = column("before", "Up to two lines, in reading order.")
    after: list[str] = column("after", "Up to two lines, in reading order.")


@strawberry.type(description="What a literal search found.")
class ContentMatches:
    total_count: int = described("Occurrences in the whole book, whatever the limit.")
    files: list[FileMatchCount] = described("Every file with a match, whatever the limit.")
    matches: list[ContentMatch] = described(
        "One for each occurrence, in reading order, to the limit."
    )

    @classmethod
    def of(cls, files: list[FileMatches]) -> "ContentMatches":
        return cls(
            total_count=sum(file.count for file in files),
            files=[FileMatchCount(row=file) for file in files],
            matches=[
                ContentMatch(
                    row=found,
                    book_token=ID(file.book_id),
                    file_token=ID(file.file_id),
                    path=file.path,
                )
                for file in files
                for found in file.occurrences
            ],
        )


SearchContentResult = Annotated[
    ContentMatches | UserError,
    strawberry.union("SearchContentResult", description="Matches, or why not."),
]


@strawberry.type
class LiteralSearchQueries:
    @refusable("Literal search. Free, and needs neither the index nor the model.")
    async def search_content(self, info: Info, input: SearchContentInput) -> SearchContentResult:
        query = LiteralQuery(
            book_id=input.book_token,
            text=input.query,
            limit=input.limit,
            file_types=input.file_types or (),
            include_structured=input.include_structured,
            raw_json=input.raw_json,
        )
        return ContentMatches.of(
            await info.context.services.literal.find(info.context.caller, query)
        )
