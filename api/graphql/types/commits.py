"""The mutations that change books."""

from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import described
from api.graphql.types.books import Book, Commit, File
from models.books import BookKind
from services.commits.changes import Change
from services.commits.commits import NewBook
from services.text.merging import Resolution

BookResult = Annotated[
    Book | UserError, strawberry.union("BookResult", description="A book, or why not.")
]
CommitResult = Annotated[
    Commit | UserError, strawberry.union("CommitResult", description="A commit, or why not.")
]
FileResult = Annotated[
    File | UserError, strawberry.union("FileResult", description="A file, or why not.")
]


MERGE = "With `baseCommit`: keeps both sides' edits, unless they touch the same paragraph."
RESOLUTIONS = "For the paragraphs of an earlier conflict."


@strawberry.input(description="Settles one paragraph of a merge.")
class ResolutionInput:
    paragraph: int = described("As the conflict gave it.")
    theirs: str | None = described("As the conflict gave it. A later edit conflicts again.")
    text: str | None = described("What the paragraph is to be. Null deletes it.")


def resolutions_of(inputs: list[ResolutionInput] | None) -> list[Resolution]:
    return [Resolution(one.paragraph, one.theirs, one.text) for one in inputs or ()]


@strawberry.input(description="Writes, moves, deletes or marks one file.")
class FileChangeInput:
    path: str = described("Where the file is before the commit, or where to create it.")
    content: str | None = described("Its whole new text.", default=None)
    new_path: str | None = described("Where to move it.", default=None)
    delete: bool = described("Whether to delete it. Its history stays.", default=False)
    confidential: bool | None = described(
        "Marks or unmarks it. For owners and admins; but outside a KNOWLEDGE book, any writer may "
        "keep a file in a skills/ folder open.",
        default=None,
    )
    resolutions: list[ResolutionInput] | None = described(RESOLUTIONS, default=None)

    def change(self, *, merge: bool = False) -> Change:
        wanted = self.path, self.content, self.new_path, self.delete, self.confidential
        return Change(*wanted, merge, resolutions_of(self.resolutions))


@strawberry.input(description="A new book.")
class CreateBookInput:
    team_token: ID = described("Its team.")
    title: str = described("Up to 200 characters.")
    kind: BookKind = described("It cannot be changed later.", default=BookKind.MANUSCRIPT)
    author_name: str | None = described("Up to 200 characters.", default=None)
    description: str | None = described("Up to 10,000 characters.", default=None)
    files: list[FileChangeInput] | None = described(
        "Its first commit. If that is refused, no book is made.", default=None
    )


@strawberry.input(description="A commit.")
class CommitFilesInput:
    book_token: ID = described("The book.")
    message: str = described("What changed and why. Every member can read it.")
    changes: list[FileChangeInput] = described("One for each file.")
    base_commit: ID | None = described(
        "The commit that the writer started from. CONFLICT if one of these files has since changed "
        "to something else. Without it, only what this access token wrote last is replaced.",
        default=None,
    )
    merge: bool = described(MERGE, default=False)


@strawberry.input(description="Which file to mark or unmark.")
class SetFileConfidentialInput:
    book_token: ID = described("The book.")
    path: str | None = described("The file's present path.", default=None)
    file_token: ID | None = described("In place of `path`. Reaches a deleted file.", default=None)
    confidential: bool = described("True to mark it.")
    with_history: bool = described(
        "When unmarking: opens the file's earlier versions too.", default=False
    )


@strawberry.type
class BookMutations:
    @refusable("For writers and above.")
    async def create_book(self, info: Info, input: CreateBookInput) -> BookResult:
        files = [file.change() for file in input.files or []]
        new = NewBook(
            input.team_token, input.title, input.kind, input.author_name, input.description
        )
        row = await info.context.services.commits.create_book(info.context.caller, new, files)
        return Book(row=row)

    @refusable("All changes land in one commit, or none does.")
    async def commit_files(self, info: Info, input: CommitFilesInput) -> CommitResult:
        changes = [change.change(merge=input.merge) for change in input.changes]
        row = await info.context.services.commits.commit(
            info.context.caller, input.book_token, input.message, changes, input.base_commit
        )
        return Commit(row=row)

    @refusable(
        "For owners and admins. A mark covers the whole history. Unmarking opens the present text."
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
