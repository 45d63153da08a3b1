"""How far a book's index has come."""

import asyncio
import enum
import time
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import func, select

from models.database import Caller, Database, Transaction
from models.index import BookIndex, Piece
from services.access import no_such_book
from services.indexing.bookkeeping import start
from services.indexing.vectors import CURRENT_MODEL, is_pending

PATIENCE_SECONDS = 2.0

PENDING_PARAGRAPHS = (
    select(func.count(Piece.passage_id.distinct()))
    .where(is_pending(BookIndex.book_id))
    .scalar_subquery()
)


class IndexState(enum.Enum):
    READY = "READY"
    UPDATING = "UPDATING"
    BUILDING = "BUILDING"


@dataclass(frozen=True)
class IndexStatus:
    team_id: str
    state: IndexState
    paragraphs_done: int
    paragraphs_total: int
    deferred: bool
    model_id: int


@dataclass(frozen=True)
class Indexes:
    db: Database

    async def statuses(self, caller: Caller, book_ids: Collection[str]) -> dict[str, IndexStatus]:
        async with self.db.acting_as(caller) as tx:
            return await statuses_of(tx, book_ids)

    async def settled(self, caller: Caller, book_id: str) -> IndexStatus:
        """Makes sure that an unfinished index is under way, and gives it a moment to be READY."""
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.01
        status = await self.status(caller, book_id)
        if status.state is not IndexState.READY:
            async with self.db.acting_as(caller) as tx:
                await start(tx, book_id)
        while status.state is not IndexState.READY and time.monotonic() < deadline:
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 0.2)
            status = await self.status(caller, book_id)
        return status

    async def status(self, caller: Caller, book_id: str) -> IndexStatus:
        statuses = await self.statuses(caller, [book_id])
        if not statuses:
            raise no_such_book()
        return statuses[book_id]


async def statuses_of(tx: Transaction, book_ids: Collection[str]) -> dict[str, IndexStatus]:
    rows = await tx.execute(
        select(BookIndex, PENDING_PARAGRAPHS, CURRENT_MODEL).where(BookIndex.book_id.in_(book_ids))
    )
    return {index.book_id: _status(index, pending, model_id) for index, pending, model_id in rows}


def _status(index: BookIndex, pending: int, model_id: int) -> IndexStatus:
    behind = IndexState.UPDATING if index.was_complete else IndexState.BUILDING
    return IndexStatus(
        team_id=index.team_id,
        state=behind if pending else IndexState.READY,
        paragraphs_done=index.paragraphs - pending,
        paragraphs_total=index.paragraphs,
        deferred=pending > 0 and not index.wanted,
        model_id=model_id,
    )
