"""Everything that changes a book starts here. Each call is one transaction, index included."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from models.base import new_token
from models.books import Book, BookKind, Commit, FileVersion
from models.database import Caller, Database, Transaction
from models.index import BookIndex
from models.teams import Role
from services.access import Standing, standing_in, visible_book
from services.books.changes import Change, clean_changes
from services.books.files import commit_number, find_version
from services.books.marks import Marks
from services.books.planning import Edit, plan, tree_at
from services.books.recording import Recorder
from services.errors import Forbidden, Invalid, NotFound
from services.indexing.bookkeeping import lock_index
from services.limits import Limits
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
class Outcome:
    """Of a change to many files."""

    commit: Commit | None  # None if there was nothing to change.
    skipped: list[str]  # The paths that were left alone for being confidential.


class LockedBook(Recorder):
    """Nobody else changes it until the transaction ends."""

    async def number_of(self, commit_id: str | None, field: str = "baseCommit") -> int | None:
        return await commit_number(self.tx, self.book.id, commit_id, field)

    async def plan(self, changes: Sequence[Change], base: int | None = None) -> list[Edit]:
        cleaned = await asyncio.to_thread(clean_changes, changes, self.limits)
        return await plan(self.tx, self.book, self.standing, cleaned, base)

    async def commit(
        self, message: str, changes: Sequence[Change], base: int | None = None
    ) -> Commit:
        return await self.record(message, await self.plan(changes, base))

    async def commit_permitted(
        self, message: str, changes: Sequence[Change], base: int | None = None
    ) -> Outcome:
        """Skips the confidential files, if the caller may not change them."""
        skipped = set() if self.standing.handles_confidential else await self._secret(changes)
        permitted = [change for change in changes if change.path not in skipped]
        edits = await self.plan(permitted, base) if permitted else []
        edits = [edit for edit in edits if edit.supersedes or edit.flips_mark]
        return Outcome(await self.record(message, edits) if edits else None, sorted(skipped))

    async def _secret(self, changes: Sequence[Change]) -> set[str]:
        head = await tree_at(self.tx, self.book, None)
        marks = await Marks.of(self.tx, self.book)
        return {
            change.path
            for change in changes
            for before in [head.get(change.path)]
            if change.confidential
            or (before and before.confidential)
            or marks.starts_confidential(before, change.target)
        }


@dataclass(frozen=True)
class Commits:
    db: Database
    limits: Limits
    index_on_commit: bool

    @asynccontextmanager
    async def creating(self, caller: Caller, new: NewBook) -> AsyncIterator[LockedBook]:
        """If the block fails, there is no book."""
        book = Book(
            team_id=new.team_id,
            id=new_token("bk"),
            kind=new.kind,
            title=clean_label(new.title, "title"),
            author_name=clean_optional(new.author_name, "authorName"),
            description=clean_optional(new.description, "description", LONGEST_DESCRIPTION),
        )
        async with self.db.acting_as(caller) as tx:
            standing = await standing_to_create(tx, caller, new.team_id)
            tx.add(book)
            await tx.flush()
            tx.add(BookIndex(team_id=book.team_id, book_id=book.id, wanted=self.index_on_commit))
            await tx.refresh(book)
            yield LockedBook(tx, book, standing, self.limits, self.index_on_commit)

    @asynccontextmanager
    async def editing(
        self, caller: Caller, book_id: str, action: str = "change files", needed: Role = Role.WRITER
    ) -> AsyncIterator[LockedBook]:
        async with self.db.acting_as(caller) as tx:
            book, standing = await lock_book(tx, caller, book_id, needed, action)
            yield LockedBook(tx, book, standing, self.limits, self.index_on_commit)

    async def create_book(self, caller: Caller, new: NewBook, files: Sequence[Change] = ()) -> Book:
        async with self.creating(caller, new) as locked:
            if files:
                await locked.commit("Create the book", files)
        return locked.book

    async def commit(
        self,
        caller: Caller,
        book_id: str,
        message: str,
        changes: Sequence[Change],
        base_commit_id: str | None = None,
    ) -> Commit:
        async with self.editing(caller, book_id) as locked:
            return await locked.commit(message, changes, await locked.number_of(base_commit_id))

    async def set_confidential(
        self,
        caller: Caller,
        book_id: str,
        path: str | None,
        file_id: str | None,
        confidential: bool,
    ) -> FileVersion:
        """The mark belongs to the file and its whole history, so marking makes no commit.

        Unmarking does: it is what tells a replacement that the file was not in its preview.
        """
        if (path is None) == (file_id is None):
            raise Invalid("Name the file by either `path` or `fileToken`.", "path")
        async with self.editing(caller, book_id, "mark or unmark a file", Role.ADMIN) as locked:
            version = await find_version(locked.tx, locked.book, path, file_id)
            if version is None:
                raise NotFound(
                    "This book has no such file. A deleted one is named by its `fileToken`.",
                    "path" if file_id is None else "fileToken",
                )
            edit = Edit(version.file_id, version, version.path, None, confidential)
            if edit.flips_mark and not confidential:
                await locked.record(f"Unmark {version.path}", [edit])
            else:
                await locked.mark([edit])
            await locked.tx.refresh(version)
        return version


async def standing_to_create(tx: Transaction, caller: Caller, team_id: str) -> Standing:
    standing = await standing_in(tx, caller, team_id)
    standing.require(Role.WRITER, "create a book")
    if caller.limited_to_books:
        raise Forbidden("This access token is limited to some books, so it cannot make one.")
    return standing


async def lock_book(
    tx: Transaction, caller: Caller, book_id: str, needed: Role, action: str
) -> tuple[Book, Standing]:
    await lock_index(tx, book_id)
    return await book_for(tx, caller, book_id, needed, action)


async def book_for(
    tx: Transaction, caller: Caller, book_id: str, needed: Role, action: str
) -> tuple[Book, Standing]:
    book = await visible_book(tx, book_id)
    standing = await standing_in(tx, caller, book.team_id)
    standing.require(needed, action)
    return book, standing
