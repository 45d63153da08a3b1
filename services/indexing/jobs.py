"""Queues the jobs that embed books, and keeps each book's totals in `book_indexes` current.

Jobs carry ids, never text.
"""

from collections.abc import Collection
from typing import NamedTuple

from pgqueuer import Queries
from sqlalchemy import ColumnElement, func, select, text, update
from sqlalchemy.orm import aliased

from models.annotations import AutoSynopses
from models.books import Book
from models.database import Database, Transaction
from models.identities import WORKER
from models.index import NO_MODEL, BookIndex, Chunk
from services.errors import Message, from_json
from services.indexing.chunks import CURRENT_MODEL, is_pending, is_refused, last_revision

ENTRYPOINT = "embed_book"

JOB_COUNT_AND_AGE = text("""
    SELECT count(*), coalesce(extract(epoch FROM now() - min(created)), 0)
    FROM pgqueuer WHERE entrypoint = :entrypoint
""")


class EmbeddingJob(NamedTuple):
    """One job of embedding a book. A book's jobs are numbered in increasing order.

    The queue accepts each number once, and the worker increments the book's number under the book's
    lock. So a book has one job at a time, and a commit made just as a job finishes still gets a new
    job.
    """

    book_id: str
    team_id: str
    number: int

    @property
    def key(self) -> str:
        return f"{self.book_id} {self.team_id} {self.number}"

    @classmethod
    def from_key(cls, key: str) -> "EmbeddingJob":
        book_id, team_id, number = key.split()
        return cls(book_id, team_id, int(number))


async def enqueue(tx: Transaction, which: ColumnElement[bool]) -> None:
    """Queue a job for each `BookIndex` that matches `which`, as part of this transaction.

    A job's priority drops by one for each of the team's older books that is not fully indexed. So
    each team has one book at the front of the queue, however many books it has imported.
    """
    other = aliased(BookIndex)
    ahead = select(func.count()).where(
        other.team_id == BookIndex.team_id,
        other.book_id < BookIndex.book_id,
        other.wanted,
        other.covered_by != CURRENT_MODEL,
    )
    books = select(ahead.scalar_subquery(), BookIndex.book_id, BookIndex.team_id, BookIndex.turn)
    priorities = {
        EmbeddingJob(book, team, turn).key: -count
        for count, book, team, turn in await tx.execute(books.where(which))
    }
    await Queries.from_asyncpg_connection(tx.driver).enqueue(
        [ENTRYPOINT] * len(priorities),
        [key.encode() for key in priorities],
        list(priorities.values()),
        dedupe_key=list(priorities),
        on_conflict="skip",
    )


async def record_index_change(tx: Transaction, book: Book, added: int, *, wanted: bool) -> None:
    """Record that a commit changed a book's passages. `added` is the net gain in paragraphs."""
    index = await tx.get_one(BookIndex, (book.team_id, book.id), populate_existing=True)
    index.paragraphs += added
    index.wanted = index.wanted or wanted
    await record_rearrangement(tx, index, by_commit=True)


async def record_rearrangement(
    tx: Transaction, index: BookIndex, *, by_commit: bool = False
) -> None:
    """Record that paragraphs or synopses were added, removed or moved, and wake the workers."""
    index.arrangement += 1
    await queue_if_pending(tx, index)
    wake = update(AutoSynopses).filter_by(book_id=index.book_id)
    edited = {"edited_at": func.now()} if by_commit else {}
    await tx.execute(wake.values(due_at=func.clock_timestamp(), **edited))


async def start(tx: Transaction, book_ids: Collection[str]) -> None:
    """Start deferred indexes, because a search needs them. Those under way are unaffected."""
    rows = select(BookIndex).where(BookIndex.book_id.in_(book_ids)).order_by(BookIndex.book_id)
    indexes = (await tx.scalars(rows)).all()
    for index in indexes:
        index.wanted = True
    await enqueue(tx, BookIndex.book_id.in_(book_ids))


async def start_over(tx: Transaction, index: BookIndex) -> None:
    """Queue the book at once, and retry the chunks that the model refused.

    The new job replaces any job that is waiting to retry after a failure.
    """
    refused = update(Chunk).where(is_refused(index.book_id)).values(model_id=NO_MODEL)
    await tx.execute(refused.execution_options(synchronize_session=False))
    index.turn, index.failure, index.wanted = index.turn + 1, None, True
    await queue_if_pending(tx, index)


async def queue_if_pending(tx: Transaction, index: BookIndex) -> None:
    """Queue the book if it has chunks to embed, and record how complete its index is."""
    present, past = (
        select(Chunk.start).where(is_pending(index.book_id, present=is_present)).exists()
        for is_present in (True, False)
    )
    refused = select(func.count(Chunk.passage_id.distinct())).where(
        is_refused(index.book_id), Chunk.present
    )
    figures = select(
        present, past, CURRENT_MODEL, last_revision(index.book_id), refused.scalar_subquery()
    )
    present_pending, past_pending, model_id, index.revision, index.refused = (
        await tx.execute(figures)
    ).one()
    index.covered_by = NO_MODEL if present_pending or past_pending else model_id
    index.was_complete = index.was_complete or (index.paragraphs > 0 and not present_pending)
    if index.wanted and (present_pending or past_pending):
        await enqueue(tx, BookIndex.book_id == index.book_id)


class Backlog(NamedTuple):
    """The state of all indexing, for the operator."""

    jobs: int
    oldest_seconds: float
    failures: dict[str, Message]  # By book.


async def read_backlog(db: Database) -> Backlog:
    failing = select(BookIndex.book_id, BookIndex.failure).where(BookIndex.failure.is_not(None))
    async with db.transaction(WORKER) as tx:
        jobs, oldest = (await tx.execute(JOB_COUNT_AND_AGE, {"entrypoint": ENTRYPOINT})).one()
        failures = {book: from_json(why or "") for book, why in await tx.execute(failing)}
    return Backlog(jobs, float(oldest), failures)
