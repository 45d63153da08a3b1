"""The mutations that change a book's files and settings."""

from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import Removed, RemovedResult, UserError, refusable
from api.graphql.fields import described, input_for
from api.graphql.types.books import Book, Commit, File
from api.graphql.types.drafts import BASE_VERSION
from services.arguments import build
from services.commits.changes import Change
from services.commits.commits import Outcome
from services.commits.requests import NewBook, UndoRequest, WriteRequest
from services.text.conflicts import Resolution

BookResult = Annotated[
    Book | UserError, strawberry.union("BookResult", description="A book, or why not.")
]
CommitResult = Annotated[
    Commit | UserError, strawberry.union("CommitResult", description="A commit, or why not.")
]
FileResult = Annotated[
    File | UserError, strawberry.union("FileResult", description="A file, or why not.")
]


RESOLUTIONS = "How to settle each paragraph that an earlier merge conflict reported."


@strawberry.input(description="Settles one paragraph of a merge.")
class ResolutionInput:
    paragraph: int = described("The `paragraph` that the conflict reported.")
    theirs: str | None = described(
        "The `theirs` that the conflict reported. If it has changed since, the conflict recurs."
    )
    text: str | None = described("What the paragraph is to be. Null deletes it.")


def write_request_of(input: object) -> WriteRequest:
    return build(WriteRequest, vars(input))


def resolutions_of(inputs: list[ResolutionInput] | None) -> list[Resolution]:
    return [Resolution(one.paragraph, one.theirs, one.text) for one in inputs or ()]


@strawberry.input(description="Writes, moves, deletes or marks one file.")
class FileChangeInput:
    path: str = described("Where the file is before the commit, or where to create it.")
    content: str | None = described("Its whole new text.", default=None)
    new_path: str | None = described("Where to move it.", default=None)
    delete: bool = described("Whether to delete it. Its history stays.", default=False)
    confidential: bool | None = described(
        "Sets or removes the confidential mark. For owners and admins, except that outside a "
        "KNOWLEDGE book any writer may keep a file in a skills/ folder non-confidential.",
        default=None,
    )
    resolutions: list[ResolutionInput] | None = described(RESOLUTIONS, default=None)

    def change(self) -> Change:
        wanted = self.path, self.content, self.new_path, self.delete, self.confidential
        return Change(*wanted, resolutions=resolutions_of(self.resolutions))


@input_for(NewBook, description="A new book.")
class CreateBookInput:
    files: list[FileChangeInput] | None = described(
        "The files of its first commit. If the commit is refused, no book is made.", default=None
    )


@input_for(WriteRequest, description="A commit.")
class CommitFilesInput:
    message: str = described("What changed and why. Every member can read it.")
    changes: list[FileChangeInput] = described("One for each file.")


@strawberry.input(description="Which file to mark or unmark.")
class SetFileConfidentialInput:
    book_token: ID = described("The book.")
    path: str | None = described("The file's present path.", default=None)
    file_token: ID | None = described(
        "In place of `path`. Also works for a deleted file.", default=None
    )
    confidential: bool = described("True to mark it.")
    with_history: bool = described(
        "When unmarking, also makes the file's earlier versions non-confidential.", default=False
    )


@strawberry.type
class BookMutations:
    @refusable("For writers and above.")
    async def create_book(self, info: Info, input: CreateBookInput) -> BookResult:
        files = [file.change() for file in input.files or []]
        new = build(NewBook, vars(input))
        row = await info.context.services.commits.create_book(info.context.caller, new, files)
        return Book(row=row)

    @refusable("All changes land in one commit, or none does.")
    async def commit_files(self, info: Info, input: CommitFilesInput) -> CommitResult:
        changes = [change.change() for change in input.changes]
        row = await info.context.services.commits.commit(
            info.context.caller, write_request_of(input), changes
        )
        return Commit(row=row)

    @refusable(
        "For owners and admins. Marking a file confidential covers its whole history. By default, "
        "unmarking reveals only the current text."
    )
    async def set_file_confidential(
        self, info: Info, input: SetFileConfidentialInput
    ) -> FileResult:
        row = await info.context.services.commits.set_confidential(
            info.context.caller,
            input.book_token,
            input.path,
            input.file_token,
            input.confidential,
            with_history=input.with_history,
        )
        return File(row=row)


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


@input_for(WriteRequest, description="Text to add to a file.")
class AppendToFileInput:
    path: str = described("The file.")
    content: str = described("Added exactly: begin with a blank line to start a paragraph.")


@input_for(WriteRequest, description="A folder to move or rename.")
class MoveFolderInput:
    path: str = described("The folder.")
    new_path: str = described("Where its files go. Empty for the top of the book.")


@input_for(WriteRequest, description="What to go back to.", omit=("message", "merge"))
class RestoreBookInput:
    commit: ID = described("The commit to restore from.")


@input_for(UndoRequest, description="Which commit to take back.")
class UndoCommitInput:
    pass


@strawberry.input(description="Which file to bring back, and from when.")
class RestoreFileInput(RestoreBookInput):
    file_token: ID = described("The file, which may have been deleted.")
    new_path: str | None = described("Where to put it, if its own path is taken.", default=None)


@strawberry.input(description="Which draft to commit.")
class CommitDraftInput:
    book_token: ID = described("The book.")
    path: str = described("The draft's path.")
    message: str | None = described(
        "The commit message. By default, the message saved with the draft.", default=None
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
            row=await operations.append(caller, write_request_of(input), input.path, input.content)
        )

    @refusable("Moves every file under a folder, in one commit.")
    async def move_folder(self, info: Info, input: MoveFolderInput) -> BookChangeResult:
        operations, caller = info.context.services.operations, info.context.caller
        return BookChange.of(
            await operations.move_folder(
                caller, write_request_of(input), input.path, input.new_path
            )
        )

    @refusable("Gives a file its earlier text, in a new commit. A deleted one comes back.")
    async def restore_file(self, info: Info, input: RestoreFileInput) -> BookChangeResult:
        restoring, caller = info.context.services.restorer, info.context.caller
        return BookChange.of(
            await restoring.file(
                caller, write_request_of(input), input.file_token, input.commit, input.new_path
            )
        )

    @refusable(
        "Restores every file to an earlier commit, and deletes files added since, in a new commit."
    )
    async def restore_book(self, info: Info, input: RestoreBookInput) -> BookChangeResult:
        restoring, caller = info.context.services.restorer, info.context.caller
        return BookChange.of(await restoring.book(caller, write_request_of(input), input.commit))

    @refusable("Reverses one commit in a new commit, merging so that later changes are kept.")
    async def undo_commit(self, info: Info, input: UndoCommitInput) -> BookChangeResult:
        restoring, caller = info.context.services.restorer, info.context.caller
        return BookChange.of(await restoring.undo(caller, build(UndoRequest, vars(input))))

    @refusable(
        "Commits a draft. If the file has changed since the draft's base commit, returns CONFLICT "
        "and keeps the draft."
    )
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


@strawberry.input(description="A book's new title.")
class RenameBookInput:
    book_token: ID = described("The book.")
    title: str = described("Up to 200 characters.")


@strawberry.input(description="A book to delete.")
class DeleteBookInput:
    book_token: ID = described("The book.")


@strawberry.input(description="Who sees a book.")
class SetBookAccessInput:
    book_token: ID = described("The book.")
    restricted: bool = described("False opens it to the whole team.")
    user_tokens: list[ID] | None = described(
        "The full list of members who see a restricted book, besides owners and admins. Each "
        "keeps their role.",
        default=None,
    )
    group_tokens: list[ID] | None = described(
        "The full list of groups that see the book. Unchanged if omitted.", default=None
    )


@strawberry.input(description="A file to erase.")
class PurgeFileInput:
    book_token: ID = described("The book.")
    path: str = described("Where the file is, or was when it was deleted.")
    file_token: ID | None = described(
        "Selects the file, if several files have had that path.", default=None
    )


@strawberry.input(description="Which book's index to retry.")
class RetryIndexInput:
    book_token: ID = described("The book.")


@strawberry.type
class BookAdministrationMutations:
    @refusable("For owners, admins and whoever made it.")
    async def rename_book(self, info: Info, input: RenameBookInput) -> BookResult:
        books = info.context.services.book_administration
        return Book(row=await books.rename(info.context.caller, input.book_token, input.title))

    @refusable("For owners and admins. Deletes all its history, text and vectors, for good.")
    async def delete_book(self, info: Info, input: DeleteBookInput) -> RemovedResult:
        await info.context.services.book_administration.delete(
            info.context.caller, input.book_token
        )
        return Removed.of(input.book_token)

    @refusable(
        "For owners and admins. Erases a file's text from every commit, with all data derived "
        "from that text."
    )
    async def purge_file(self, info: Info, input: PurgeFileInput) -> BookResult:
        purge = info.context.services.purger.purge
        return Book(
            row=await purge(info.context.caller, input.book_token, input.path, input.file_token)
        )

    @refusable("For owners and admins. To other members, a restricted book does not exist.")
    async def set_book_access(self, info: Info, input: SetBookAccessInput) -> BookResult:
        row = await info.context.services.book_administration.set_access(
            info.context.caller,
            input.book_token,
            input.user_tokens or [],
            restricted=input.restricted,
            group_ids=input.group_tokens,
        )
        return Book(row=row)

    @refusable(
        "For writers and above. Retries indexing now, including paragraphs that the model refused."
    )
    async def retry_index(self, info: Info, input: RetryIndexInput) -> BookResult:
        return Book(
            row=await info.context.services.indexes.retry(info.context.caller, input.book_token)
        )
