"""Find and replace across a book, and string edits in single files."""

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
    described,
    input_for,
    page_request,
    resolved,
)
from api.graphql.types.book_mutations import CommitResult, write_request_of
from api.graphql.types.books import Commit
from api.graphql.types.literal_search import FileMatchCount
from services.arguments import build
from services.commits import replacing
from services.commits.requests import ReplaceRequest, StringEdit, WriteRequest
from services.commits.string_edits import Applied
from services.search.literal import FileMatches
from services.text.replacing import NearMiss, Pair


@input_for(Pair, description="One more phrase to replace, with a replacement of its own.")
class ReplacementPairInput:
    pass


@input_for(ReplaceRequest, description="What to replace, throughout a book.")
class ReplaceTextInput:
    pass


@strawberry.type(description="One occurrence that is replaced, as it was before.")
class ReplacedText:
    row: strawberry.Private[replacing.Replaced]

    key: ID = column("id", "Identifies this occurrence for `skip`. Valid until its file changes.")
    file_token: ID = column("version.file_id", "The file.")
    path: str = column("version.path", "The file's path.")
    paragraph: int = column("spot.paragraph", "Its § number.")
    line: int = column("spot.line", "From 1.")
    before: str = column("spot.before", "Up to 60 characters before it.")
    found: str = column("spot.found", "The text that is replaced.")
    after: str = column("spot.after", "Up to 60 characters after it.")
    replacement: str = column("spot.replacement", "What takes its place, capitals and markup kept.")


@strawberry.type(
    description="Counts of text that nearly matched and was left unchanged, by reason."
)
class NearMisses:
    total: int = described("Of every kind.")
    in_a_word: int = described("Inside a longer word.")
    other_case: int = described("In another letter case.")
    other_accents: int = described("With other accents, or in the other Chinese script.")
    in_an_address: int = described("In a link's address.")
    formatting: int = described("With other punctuation, or with markup that would be broken.")
    excluded: int = described("Inside a phrase that was excluded.")


@strawberry.type(description="What find and replace did, or would do.")
class Replacement:
    row: strawberry.Private[replacing.Replacement]

    count: int = column("count", "How many occurrences.")
    skipped: list[str] = column(
        "skipped", "The confidential files, which are skipped whether or not they have a match."
    )

    @resolved("Counts of text that nearly matched and was left unchanged.")
    def near_misses(self) -> NearMisses:
        counts = self.row.near_misses
        by_kind = {kind.name.lower(): counts[kind] for kind in NearMiss}
        return NearMisses(total=counts.total(), **by_kind)

    @resolved("Null for a preview, and if nothing was found.")
    def commit(self) -> Commit | None:
        return Commit(row=self.row.commit) if self.row.commit else None

    @resolved("The commit that was searched. Send it as `baseCommit` to change just what is shown.")
    def base_commit(self) -> Commit | None:
        return Commit(row=self.row.base) if self.row.base else None

    @resolved("Every file with an occurrence, in reading order.")
    def files(self) -> list[FileMatchCount]:
        return [
            FileMatchCount(
                row=FileMatches(
                    version.book_id, version.file_id, version.path, file.count, version.since
                )
            )
            for version, file in self.row.files.items()
        ]

    @resolved("Every occurrence, in reading order.")
    async def changes(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[ReplacedText]:
        page = await self.row.page(page_request(info, first, after), info.context.services.limits)
        return connection(page, lambda row: ReplacedText(row=row))


ReplacementResult = Annotated[
    Replacement | UserError,
    strawberry.union("ReplacementResult", description="What is replaced, or why not."),
]


@strawberry.type
class ReplacingMutations:
    @refusable("Find and replace over a book, as one commit. It leaves confidential files alone.")
    async def replace_text(self, info: Info, input: ReplaceTextInput) -> ReplacementResult:
        context, request = info.context, build(ReplaceRequest, vars(input))
        row = await context.services.replacing.replace(context.caller, request, context.deadline)
        return Replacement(row=row)


@input_for(StringEdit, description="A string to replace.")
class StringEditInput:
    pass


@input_for(WriteRequest, StringEdit, description="A string to replace in one file.")
class EditFileInput:
    pass


@input_for(WriteRequest, description="Several edits, for one commit.")
class EditFilesInput:
    edits: list[StringEditInput] = described(
        "Up to 100 edits, applied in order, each to the result of the previous edits."
    )


@strawberry.type(description="What one edit did.")
class AppliedEdit:
    row: strawberry.Private[Applied]
    path: str = column("version.path", "The file.")
    count: int = column("count", "How many matches it changed.")
    left: int = column(
        "left", "How many matches it left unchanged because they are outside `paragraph`."
    )

    @resolved("The § of each of the first 20 changes.")
    def paragraphs(self) -> list[int]:
        return [place.paragraph for place in self.row.places]


@strawberry.type(description="A commit of edits.")
class FileEdits:
    commit: Commit = described("The commit.")
    edits: list[AppliedEdit] = described("In the order given.")


FileEditsResult = Annotated[
    FileEdits | UserError, strawberry.union("FileEditsResult", description="Edits, or why not.")
]


@strawberry.type
class StringEditMutations:
    @refusable(
        "Replaces a string in one file. The string must occur exactly once, unless `paragraph` or "
        "`replaceAll` is given."
    )
    async def edit_file(self, info: Info, input: EditFileInput) -> CommitResult:
        apply = info.context.services.string_edits.apply
        commit, _ = await apply(
            info.context.caller,
            write_request_of(input),
            [build(StringEdit, vars(input))],
            info.context.deadline,
        )
        return Commit(row=commit)

    @refusable(
        "Applies several string replacements in one commit, all or none, and reports the "
        "paragraphs changed."
    )
    async def edit_files(self, info: Info, input: EditFilesInput) -> FileEditsResult:
        apply = info.context.services.string_edits.apply
        edits = [build(StringEdit, vars(one)) for one in input.edits]
        commit, applied = await apply(
            info.context.caller, write_request_of(input), edits, info.context.deadline
        )
        return FileEdits(commit=Commit(row=commit), edits=[AppliedEdit(row=one) for one in applied])
