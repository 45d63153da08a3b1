"""Reports how complete each book's index is, and lets a search wait for it."""

import asyncio
import enum
import functools
import json
import time
from collections.abc import Collection
from dataclasses import dataclass, field

from asyncpg import Record
from cachetools import LRUCache
from sqlalchemy import ARRAY, Boolean, Text, and_, any_, bindparam, cast, func, select
from sqlalchemy.dialects.postgresql import aggregate_order_by

from models.annotations import Name
from models.base import TokenType
from models.books import Book
from models.database import Database, Runner, Statement, Transaction
from models.identities import Caller
from models.index import BookIndex, Chunk
from models.kinds import BookKind
from models.teams import Role
from services.access import no_such_book
from services.books.books import ScopedStatement
from services.books.locking import locked_book
from services.books.scope import Scope
from services.errors import Message, from_json
from services.indexing.chunks import CURRENT_MODEL, is_pending, last_revision
from services.indexing.jobs import start, start_over
from services.text.names import Forms

PATIENCE_SECONDS = 2.0

_RECORDED = select(
    *(BookIndex.book_id, BookIndex.team_id, BookIndex.paragraphs, BookIndex.erasures),
    *(
        BookIndex.arrangement,
        BookIndex.wanted,
        BookIndex.was_complete,
        BookIndex.covered_by,
        BookIndex.refused,
        BookIndex.failure,
        CURRENT_MODEL.label("model_id"),
    ),
)
_KEEPS = func.keeps_questions(BookIndex.book_id, type_=Boolean)
_NAME = func.json_build_array(func.array_prepend(Name.name, Name.aliases), Name.excluding)
_NAMES = select(cast(func.json_agg(aggregate_order_by(_NAME, Name.id)), Text))
RECORDED = ScopedStatement(
    _RECORDED.add_columns(
        *(BookIndex.revision, Book.kind),
        and_(Book.kind == BookKind.KNOWLEDGE, _KEEPS).label("keeps"),
        _NAMES.where(Name.book_id == BookIndex.book_id).label("names"),
    ).join(Book, Book.id == BookIndex.book_id)
)
COUNTED = Statement(
    _RECORDED.add_columns(
        last_revision(BookIndex.book_id).label("revision"),
        select(func.count(Chunk.passage_id.distinct()))
        .where(is_pending(BookIndex.book_id, present=True), BookIndex.covered_by != CURRENT_MODEL)
        .label("pending"),
        select(Chunk.start)
        .where(is_pending(BookIndex.book_id, present=False), BookIndex.covered_by != CURRENT_MODEL)
        .exists()
        .label("past_pending"),
    ).where(BookIndex.book_id == any_(bindparam("ids", type_=ARRAY(TokenType()))))
)


class IndexState(enum.Enum):
    READY = "READY"
    UPDATING = "UPDATING"
    BUILDING = "BUILDING"


@dataclass(frozen=True)
class IndexStatus:
    state: IndexState
    paragraphs_done: int
    paragraphs_total: int
    deferred: bool
    paragraphs_refused: int
    failure: Message | None

    @classmethod
    def combined(cls, statuses: Collection["IndexStatus"]) -> "IndexStatus":
        states = {status.state for status in statuses} or {IndexState.READY}
        return cls(
            states.pop() if len(states) == 1 else IndexState.UPDATING,
            sum(status.paragraphs_done for status in statuses),
            sum(status.paragraphs_total for status in statuses),
            any(status.deferred for status in statuses),
            sum(status.paragraphs_refused for status in statuses),
            next((status.failure for status in statuses if status.failure), None),
        )


@dataclass(frozen=True)
class IndexedBook:
    """A book's index status, with the counters that tell whether a cached copy is current."""

    id: str
    team_id: str
    status: IndexStatus
    model_id: int
    erasures: int
    revision: int
    arrangement: int
    keeps_questions: bool = False
    names: tuple[Forms, ...] = ()

    @property
    def stage(self) -> tuple[str, int, int]:
        """A key that changes whenever the book has new indexing work."""
        return self.id, self.model_id, self.arrangement

    @classmethod
    def of(
        cls, row: Record, keeps_questions: bool = False, names: str | None = None
    ) -> "IndexedBook":
        pending = row.get("pending", 0)
        is_ready = not (pending or row.get("past_pending"))
        behind = IndexState.UPDATING if row["was_complete"] or not pending else IndexState.BUILDING
        status = IndexStatus(
            IndexState.READY if is_ready else behind,
            paragraphs_done=row["paragraphs"] - pending,
            paragraphs_total=row["paragraphs"],
            deferred=not (is_ready or row["wanted"]),
            paragraphs_refused=row["refused"],
            failure=from_json(row["failure"]) if row["failure"] and not is_ready else None,
        )
        return cls(
            row["book_id"],
            row["team_id"],
            status,
            row["model_id"],
            row["erasures"],
            row["revision"],
            row["arrangement"],
            keeps_questions,
            _forms(names) if names else (),
        )


@functools.lru_cache(64)
def _forms(names: str) -> tuple[Forms, ...]:
    return tuple(
        Forms(tuple(phrases), tuple(excluding)) for phrases, excluding in json.loads(names)
    )


@dataclass(frozen=True)
class Indexes:
    db: Database
    # The `stage` of each book that a search has timed out waiting for, so that the next search need
    # not wait.
    _behind: LRUCache[tuple[str, int, int], bool] = field(default_factory=lambda: LRUCache(10_000))

    def worth_waiting_for(self, books: list[IndexedBook]) -> list[IndexedBook]:
        """List the books whose unfinished indexes a search should wait for.

        A book that an earlier search timed out on is left out, unless no book can be searched yet.
        """
        has_others = any(book.status.state is not IndexState.BUILDING for book in books)
        return [
            book for book in unfinished(books) if not (has_others and book.stage in self._behind)
        ]

    async def statuses(self, caller: Caller, book_ids: Collection[str]) -> dict[str, IndexStatus]:
        async with self.db.transaction(caller) as tx:
            return await statuses_of(tx, book_ids)

    async def status(self, caller: Caller, book_id: str) -> IndexStatus:
        statuses = await self.statuses(caller, [book_id])
        if not statuses:
            raise no_such_book()
        return statuses[book_id]

    async def retry(self, caller: Caller, book_id: str) -> Book:
        async with locked_book(self.db, caller, book_id, Role.WRITER) as locked:
            tx, book = locked.tx, locked.book
            await start_over(tx, await tx.get_one(BookIndex, (book.team_id, book.id)))
        return book

    async def wait_for(
        self, caller: Caller, scope: Scope, books: list[IndexedBook]
    ) -> list[IndexedBook]:
        """Start the unfinished indexes, wait briefly for them, and return the books' new state."""
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.01
        async with self.db.transaction(caller) as tx:
            await start(tx, [book.id for book in unfinished(books)])
        while self.worth_waiting_for(books) and time.monotonic() < deadline:
            await asyncio.sleep(pause)
            pause = min(pause * 1.2, 0.2)
            books = await books_in(self.db.autocommit(caller), scope)
        self._behind.update((book.stage, True) for book in unfinished(books))
        return books


def unfinished(books: list[IndexedBook]) -> list[IndexedBook]:
    return [book for book in books if book.status.state is not IndexState.READY]


async def books_in(tx: Runner, scope: Scope) -> list[IndexedBook]:
    """List a scope's books. Pending chunks are counted only where an index may be incomplete."""
    recorded = await RECORDED.rows(tx, scope)
    rows = [row for row in recorded if row["covered_by"] == row["model_id"]]
    if ids := [row["book_id"] for row in recorded if row["covered_by"] != row["model_id"]]:
        rows += await COUNTED.rows(tx, ids=ids)
    more = {row["book_id"]: (row["keeps"], row["names"]) for row in recorded}
    return [IndexedBook.of(row, *more[row["book_id"]]) for row in rows]


async def statuses_of(tx: Transaction, book_ids: Collection[str]) -> dict[str, IndexStatus]:
    rows = await COUNTED.rows(tx, ids=list(book_ids))
    return {row["book_id"]: IndexedBook.of(row).status for row in rows}
