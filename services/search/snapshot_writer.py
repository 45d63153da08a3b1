"""Writes a snapshot of each book that is fully indexed. It runs beside the worker."""

import asyncio
import logging
from datetime import timedelta

from sqlalchemy import and_, delete, func, insert, select

from models.database import Database
from models.identities import WORKER
from models.index import BookIndex, IndexSnapshot
from services.books.locking import locked_index
from services.indexing.status import COUNTED, IndexedBook
from services.indexing.vectors import CURRENT_MODEL
from services.search.loading import add_scenes, load
from services.search.snapshots import FORMAT, pack

LOOK_SECONDS = 10
# A book that is being edited keeps its snapshot this long, since each is megabytes to write.
KEPT_FOR = timedelta(minutes=10)
# Past this, packing a book would take more memory than a worker should, searched or not.
MOST_PARAGRAPHS = 100_000

_IS_GOOD_ENOUGH = and_(
    IndexSnapshot.book_id == BookIndex.book_id,
    IndexSnapshot.format >= FORMAT,
    IndexSnapshot.model_id == BookIndex.covered_by,
    (IndexSnapshot.created_at > func.now() - KEPT_FOR)
    | and_(
        IndexSnapshot.revision >= BookIndex.revision,
        IndexSnapshot.arrangement == BookIndex.arrangement,
    ),
)
# The order is random, so that several workers seldom take the same book.
DUE = (
    select(BookIndex.team_id, BookIndex.book_id)
    .where(BookIndex.covered_by == CURRENT_MODEL, BookIndex.revision > 0)
    .where(BookIndex.paragraphs <= MOST_PARAGRAPHS)
    .where(~select(IndexSnapshot.book_id).where(_IS_GOOD_ENOUGH).exists())
    .order_by(func.random())
)

log = logging.getLogger(__name__)


async def keep_writing_snapshots(db: Database) -> None:
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        try:
            await write_due_snapshots(db)
        except Exception as error:
            log.debug("The books that need a snapshot could not be listed: %r", error)


async def write_due_snapshots(db: Database) -> None:
    async with db.transaction(WORKER) as tx:
        due = (await tx.execute(DUE)).all()
    for team_id, book_id in due:
        try:
            await _write(db, team_id, book_id)
        except Exception as error:  # A book that fails must hold up no other.
            log.warning("Book %s: no snapshot was written: %s", book_id, type(error).__name__)


async def _write(db: Database, team_id: str, book_id: str) -> None:
    worker = WORKER.in_team(team_id)
    async with db.transaction(worker) as tx:
        is_due = (await tx.execute(DUE.where(BookIndex.book_id == book_id))).first()
        rows = await COUNTED.rows(tx, ids=[book_id])
    if not (is_due and rows):
        return
    book = IndexedBook.of(rows[0])
    loaded = await add_scenes(db, worker, await load(db, worker, book, None))
    arrays = await asyncio.to_thread(pack, loaded)
    async with locked_index(db, worker, book_id) as (tx, index):
        if index and index.erasures == book.erasures:  # Otherwise it has text that must be gone.
            await tx.execute(delete(IndexSnapshot).filter_by(book_id=book_id))
            snapshot = insert(IndexSnapshot).values(
                team_id=team_id,
                book_id=book_id,
                format=FORMAT,
                model_id=book.model_id,
                erasures=book.erasures,
                arrangement=book.arrangement,
                revision=loaded.index.revision,
                arrays=arrays,
            )
            await tx.execute(snapshot.inline())
