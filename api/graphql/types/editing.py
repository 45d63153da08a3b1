"""The mutations that work a commit out from the book as it stands."""

from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import described
from api.graphql.types.books import Commit
from api.graphql.types.commits import (
    MERGE,
    RESOLUTIONS,
    CommitResult,
    ResolutionInput,
    resolutions_of,
)
from api.graphql.types.drafts import BASE_VERSION
from services.commits.operations import Intent
from services.commits.steps import Outcome


@strawberry.type(description="What a change to many files did.")
class BookChange:
    commit: Commit | None = described("Null if there was nothing to change.")
    skipped: list[str] = described("The paths that were left alone because of a confidential file.")

    @classmethod
    def of(cls, outcome: Outcome) -> "BookChange":
        commit = Commit(row=outcome.commit) if outcome.commit else None
        return cls(commit=commit, skipped=outcome.skipped)


BookChangeResult = Annotated[
    BookChange | UserError,
    strawberry.union("BookChangeResult", description="What was done, or why not."),
]


@strawberry.input
class IntentInput:
    """The fields that these inputs share."""

    book_token: ID = described("The book.")
    message: str | None = described("By default, one that says what was done.", default=None)
    base_commit: ID | None = described(
        "The commit to work from. CONFLICT if a file that this changes has changed since.",
        default=None,
    )
    merge: bool = described(MERGE, default=False)

    def intent(self) -> Intent:
        return Intent(self.book_token, self.message, self.base_commit, self.merge)


@strawberry.input(description="Text to add to a file.")
class AppendToFileInput(IntentInput):
    path: str = described("The file.")
    content: str = described("Added exactly: begin with a blank line to start a paragraph.")


@strawberry.input(description="A folder to move or rename.")
class MoveFolderInput(IntentInput):
    path: str = described("The folder.")
    new_path: str = described("Where its files go. Empty for the top of the book.")


@strawberry.input(description="What to go back to.")
class RestoreBookInput:
    book_token: ID = described("The book.")
    commit: ID = described("The commit at which it was as you want it.")
    base_commit: ID | None = described(
        "The last one seen. CONFLICT if later work would be set aside. Without it, only what this "
        "access token wrote last is replaced.",
        default=None,
    )


@strawberry.input(description="Which commit to take back.")
class UndoCommitInput:
    book_token: ID = described("The book.")
    commit: ID = described("The commit.")
    skip_conflicts: bool = described(
        "Leaves the paragraphs in which later work is in the way, and undoes the rest.",
        default=False,
    )


@strawberry.input(description="Which file to bring back, and from when.")
class RestoreFileInput(RestoreBookInput):
    file_token: ID = described("The file, which may have been deleted.")
    new_path: str | None = described("Where to put it, if its own path is taken.", default=None)


@strawberry.input(description="Which draft to commit.")
class CommitDraftInput:
    book_token: ID = described("The book.")
    path: str = described("The draft's path.")
    message: str | None = described(
        "What changed and why. By default, the draft's own.", default=None
    )
    base_version: int | None = described(BASE_VERSION, default=None)
    merge: bool = described(
        "Keeps both sides' edits, unless they touch the same paragraph.", default=False
    )
    resolutions: list[ResolutionInput] | None = described(RESOLUTIONS, default=None)


@strawberry.type
class EditingMutations:
    @refusable("Adds to the end of a file.")
    async def append_to_file(self, info: Info, input: AppendToFileInput) -> CommitResult:
        operations, caller = info.context.services.operations, info.context.caller
        return Commit(
            row=await operations.append(caller, input.intent(), input.path, input.content)
        )

    @refusable("Moves every file under a folder, in one commit.")
    async def move_folder(self, info: Info, input: MoveFolderInput) -> BookChangeResult:
        operations, caller = info.context.services.operations, info.context.caller
        return BookChange.of(
            await operations.move_folder(caller, input.intent(), input.path, input.new_path)
        )

    @refusable("Gives a file its earlier text, in a new commit. A deleted one comes back.")
    async def restore_file(self, info: Info, input: RestoreFileInput) -> BookChangeResult:
        restoring, caller = info.context.services.restoring, info.context.caller
        return BookChange.of(
            await restoring.file(
                caller,
                input.book_token,
                input.file_token,
                input.commit,
                input.base_commit,
                input.new_path,
            )
        )

    @refusable("Makes every file what it was, in a new commit, and deletes those added since.")
    async def restore_book(self, info: Info, input: RestoreBookInput) -> BookChangeResult:
        restoring, caller = info.context.services.restoring, info.context.caller
        return BookChange.of(
            await restoring.book(caller, input.book_token, input.commit, input.base_commit)
        )

    @refusable("Takes back one commit, in a new one, and keeps what was done since. It merges.")
    async def undo_commit(self, info: Info, input: UndoCommitInput) -> BookChangeResult:
        restoring, caller = info.context.services.restoring, info.context.caller
        return BookChange.of(
            await restoring.undo(
                caller, input.book_token, input.commit, skip_conflicts=input.skip_conflicts
            )
        )

    @refusable("CONFLICT if the file has since changed, and then the draft is kept.")
    async def commit_draft(self, info: Info, input: CommitDraftInput) -> CommitResult:
        drafts, caller = info.context.services.drafts, info.context.caller
        row = await drafts.commit(
            caller,
            input.book_token,
            input.path,
            input.message,
            version=input.base_version,
            merge=input.merge,
            resolutions=resolutions_of(input.resolutions),
        )
        return Commit(row=row)
