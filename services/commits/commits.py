"""Everything that changes a book starts here. Each call is one transaction, index included."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from models.base import new_token
from models.books import Book, BookKind, Commit, FileVersion
from models.database import Database, Transaction
from models.identities import Caller
from models.index import BookIndex
from models.queues import Work
from models.teams import Role
from services.access import Permissions, permissions_in
from services.books.edits import Edit
from services.books.files import find_version, has_sealed_history
from services.books.locking import locked_book
from services.commits.changes import Change
from services.commits.steps import Committer
from services.errors import Forbidden, Invalid
from services.limits import Limits
from services.reasons import Reason
from services.validation import clean_label, clean_optional

LONGEST_DESCRIPTION = 10_000


@dataclass(frozen=True)
class NewBook:
    team_id: str
    title: str
    kind: BookKind = BookKind.MANUSCRIPT
    author_name: str | None = None
    description: str | None = None


@dataclass(frozen=True)
class Commits:
    db: Database
    limits: Limits
    index_on_commit: bool

    @asynccontextmanager
    async def creating(self, caller: Caller, new: NewBook) -> AsyncIterator[Committer]:
        """If the block fails, there is no book."""
        book = Book(
            team_id=new.team_id,
            id=new_token("bk"),
            kind=new.kind,
            created_by=caller.user_id,
            title=clean_label(new.title, "title"),
            author_name=clean_optional(new.author_name, "authorName"),
            description=clean_optional(new.description, "description", LONGEST_DESCRIPTION),
        )
        async with self.db.transaction(caller) as tx:  # An outsider must not join the team's queue.
            await permissions_to_create(tx, caller, new.team_id)
        async with self.db.turn(Work.WRITE, new.team_id), self.db.transaction(caller) as tx:
            permissions = await permissions_to_create(tx, caller, new.team_id)
            tx.add(book)
            await tx.flush()
            tx.add(BookIndex(team_id=book.team_id, book_id=book.id, wanted=self.index_on_commit))
            await tx.refresh(book)
            yield Committer(tx, book, permissions, self.limits, self.index_on_commit)

    @asynccontextmanager
    async def editing(
        self, caller: Caller, book_id: str, needed: Role = Role.WRITER
    ) -> AsyncIterator[Committer]:
        async with locked_book(self.db, caller, book_id, needed) as held:
            yield Committer(held.tx, held.book, held.permissions, self.limits, self.index_on_commit)

    async def create_book(self, caller: Caller, new: NewBook, files: Sequence[Change] = ()) -> Book:
        async with self.creating(caller, new) as committer:
            if files:
                await committer.commit("Create the book", files)
        return committer.book

    async def commit(
        self,
        caller: Caller,
        book_id: str,
        message: str,
        changes: Sequence[Change],
        base_commit_id: str | None = None,
    ) -> Commit:
        async with self.editing(caller, book_id) as committer:
            return await committer.commit_from(base_commit_id, message, changes)

    async def set_confidential(
        self,
        caller: Caller,
        book_id: str,
        path: str | None,
        file_id: str | None,
        confidential: bool,
        *,
        with_history: bool = False,
        also: Sequence[str] = (),
    ) -> FileVersion:
        """Marks a file with its whole history, or opens its present text.

        Marking makes no commit. Unmarking does, and seals the texts from before that commit,
        unless `with_history`. `also` has the tokens of more files to treat alike.
        """
        if (path is None) == (file_id is None):
            raise Invalid(Reason.PATH_OR_FILE_TOKEN, "path")
        async with self.editing(caller, book_id, Role.ADMIN) as committer:
            tx, book = committer.tx, committer.book
            versions = [await find_version(tx, book, path, file_id)]
            versions += [await find_version(tx, book, None, one) for one in also]
            for version in dict.fromkeys(versions):
                opens_history = with_history and not confidential
                if opens_history and not version.marked:
                    opens_history = await has_sealed_history(tx, version.file_id)
                edit = Edit(
                    version.file_id,
                    version,
                    version.path,
                    None,
                    confidential,
                    opens_history=opens_history,
                )
                if edit.opens:
                    await committer.record(f"Unmark {version.path}", [edit])
                elif edit.flips_mark:
                    await committer.mark(edit)
            await tx.refresh(versions[0])
        return versions[0]


async def permissions_to_create(tx: Transaction, caller: Caller, team_id: str) -> Permissions:
    permissions = await permissions_in(tx, caller, team_id)
    permissions.require(Role.WRITER)
    if caller.limited_to_books:
        raise Forbidden(Reason.TOKEN_LIMITED_TO_BOOKS)
    return permissions
