"""Replacing strings in files."""

from typing import Annotated

import strawberry

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import column, described, resolved
from api.graphql.types.books import Commit
from api.graphql.types.commits import CommitResult
from api.graphql.types.editing import IntentInput
from services.commits.string_edits import Applied, StringEdit


@strawberry.input(description="A string to replace.")
class StringEditInput:
    path: str = described("The file.")
    old_string: str = described("As the file has it. Its lines may break in other places.")
    new_string: str = described("Taken literally.")
    replace_all: bool = described(
        "Otherwise, a string that occurs twice is refused.", default=False
    )
    paragraph: int | None = described("Only in this §.", default=None)

    def edit(self) -> StringEdit:
        return StringEdit(
            self.path, self.old_string, self.new_string, self.replace_all, self.paragraph
        )


@strawberry.input(description="A string to replace in one file.")
class EditFileInput(StringEditInput, IntentInput):
    pass


@strawberry.input(description="Several edits, for one commit.")
class EditFilesInput(IntentInput):
    edits: list[StringEditInput] = described("Up to 100. Each sees what those before it did.")


@strawberry.type(description="What one edit did.")
class AppliedEdit:
    row: strawberry.Private[Applied]
    path: str = column("version.path", "The file.")
    count: int = column("count", "How many matches it changed.")
    left: int = column("left", "How many it left, for being outside `paragraph`.")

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
    @refusable("Replaces a string in one file. It must occur once, unless you say which or all.")
    async def edit_file(self, info: Info, input: EditFileInput) -> CommitResult:
        apply = info.context.services.string_edits.apply
        commit, _ = await apply(
            info.context.caller, input.intent(), [input.edit()], info.context.deadline
        )
        return Commit(row=commit)

    @refusable("Replaces several strings in one commit, or none, and says where.")
    async def edit_files(self, info: Info, input: EditFilesInput) -> FileEditsResult:
        apply, edits = info.context.services.string_edits.apply, [one.edit() for one in input.edits]
        commit, applied = await apply(
            info.context.caller, input.intent(), edits, info.context.deadline
        )
        return FileEdits(commit=Commit(row=commit), edits=[AppliedEdit(row=one) for one in applied])
