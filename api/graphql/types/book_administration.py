"""The mutations with which owners and admins manage a whole book."""

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import refusable
from api.graphql.fields import described
from api.graphql.types.books import Book
from api.graphql.types.commits import BookResult
from api.graphql.types.removed import Removed, RemovedResult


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
        "All who see a restricted book, beside owners and admins. Each keeps their role.",
        default=None,
    )
    group_tokens: list[ID] | None = described(
        "All the groups that see it. They stay if not given.", default=None
    )


@strawberry.input(description="A file to erase.")
class PurgeFileInput:
    book_token: ID = described("The book.")
    path: str = described("Where the file is, or was when it was deleted.")
    file_token: ID | None = described(
        "Says which, where several files have had that path.", default=None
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
        "For owners and admins. Erases a file's text from every commit, and all made from it."
    )
    async def purge_file(self, info: Info, input: PurgeFileInput) -> BookResult:
        purge = info.context.services.purging.purge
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
        "For writers and above. Tries again now, paragraphs that the model refused included."
    )
    async def retry_index(self, info: Info, input: RetryIndexInput) -> BookResult:
        return Book(
            row=await info.context.services.indexes.retry(info.context.caller, input.book_token)
        )
