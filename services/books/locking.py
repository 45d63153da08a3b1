"""The book lock, and the transactions that wait in a team's queue before they start.

Whoever changes a book, or anything attached to its text, takes its lock first.
"""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from sqlalchemy import select

from models.books import Book, File
from models.database import Database, Transaction
from models.identities import Caller, Identity
from models.index import BookIndex
from models.queues import Overloaded, Work
from models.teams import Role
from services.access import Permissions, book_for
from services.books.files import commit_number

LONGEST_PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class LockedBook:
    """A book that nobody else can change until the transaction ends."""

    tx: Transaction
    book: Book
    permissions: Permissions

    async def number_of(self, commit_id: str | None, field: str = "baseCommit") -> int | None:
        return await commit_number(self.tx, self.book.id, commit_id, field)


@asynccontextmanager
async def locked_book(
    db: Database, caller: Caller, book_id: str, needed: Role
) -> AsyncIterator[LockedBook]:
    """Check the caller's role, wait in the book's and the team's queues, and lock the book."""
    async with db.transaction(caller) as tx:
        book, _ = await book_for(tx, caller, book_id, needed)
    async with (
        db.turn(Work.BOOK, book.id),
        db.turn(Work.WRITE, book.team_id),
        _take_lock(db, caller, book.id, keep=True) as (tx, _),
    ):
        yield LockedBook(tx, *await book_for(tx, caller, book_id, needed))


@asynccontextmanager
async def locked_index(
    db: Database, worker: Identity, book_id: str, *, keep: bool = True
) -> AsyncIterator[tuple[Transaction, BookIndex | None]]:
    """Lock a book for the worker.

    The lock is on the book's row in `book_indexes`, since the worker may not read `books`.
    """
    async with db.turn(Work.BOOK, book_id), _take_lock(db, worker, book_id, keep=keep) as held:
        yield held


@asynccontextmanager
async def _take_lock(
    db: Database, who: Identity, book_id: str, *, keep: bool
) -> AsyncIterator[tuple[Transaction, BookIndex | None]]:
    """Open a transaction that holds the lock. No connection is held while waiting for it."""
    row, started = select(BookIndex).filter_by(book_id=book_id), time.monotonic()
    while (waited := time.monotonic() - started) < db.turn_seconds:
        async with db.transaction(who, keep=keep) as tx:
            index = await tx.scalar(row.with_for_update(key_share=True, skip_locked=True))
            if index or not await tx.scalar(select(row.exists())):
                yield tx, index
                return
        await asyncio.sleep(random.uniform(0, min(0.01 + waited / 10, LONGEST_PAUSE_SECONDS)))
    raise Overloaded


@asynccontextmanager
async def queued_read(
    db: Database, caller: Caller, *, book_id: str = "", file_id: str = ""
) -> AsyncIterator[Transaction]:
    """Open a transaction for a long read, after waiting in the team's queue.

    A caller who cannot see the book or the file waits in a queue of their own instead.
    """
    team = (
        select(Book.team_id).filter_by(id=book_id)
        if book_id
        else select(File.team_id).filter_by(id=file_id)
    )
    async with db.transaction(caller) as tx:
        team_id = await tx.scalar(team)
    async with db.turn(Work.READ, team_id or caller.queue_key), db.transaction(caller) as tx:
        yield tx
