"""Loads books' indexes into memory, keeps them current, and writes their snapshots.

A snapshot holds a fully indexed book's arrays in one database row. The process that runs the worker
writes the snapshots. A load starts from the snapshot, if there is one, and reads only the passages
that have changed since.
"""

import asyncio
import io
import itertools
import json
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from typing import Any

import numpy as np
from asyncpg import Record
from sqlalchemy import ARRAY, and_, any_, bindparam, delete, func, insert, select, true
from sqlalchemy.dialects.postgresql import aggregate_order_by, array

from models.annotations import Synopsis
from models.base import TokenType
from models.books import FileVersion
from models.database import Database, Runner, Statement
from models.identities import WORKER, Caller, Identity
from models.index import PROSE, BookIndex, Chunk, IndexSnapshot, Passage
from models.queues import Work
from services.books.locking import locked_index
from services.indexing.chunks import CURRENT_MODEL
from services.indexing.status import COUNTED, IndexedBook
from services.scenes.scenes import Scene, scenes_where
from services.search.cache import Cache
from services.search.memory_index import MemoryIndex
from services.search.postings import Numbers, Postings
from services.search.spelling import Vocabulary
from services.search.surroundings import ReadingOrder, Sections, in_reading_order

# Increment this when the layout of the arrays changes, or the way that text is split into terms.
# The worker then rewrites every snapshot.
FORMAT = 1
ALIGNMENT = 64

SNAPSHOTS = Statement(
    select(IndexSnapshot).where(
        IndexSnapshot.book_id == any_(bindparam("books", type_=ARRAY(TokenType()))),
        IndexSnapshot.format == FORMAT,
    )
)

BATCH_PARAGRAPHS = 40_000  # About 60 MB in memory.

_KEY = Chunk.team_id, Chunk.book_id, Chunk.passage_id
_CHANGED = (
    select(*_KEY, func.max(Chunk.revision).label("revision"))
    .where(Chunk.book_id == bindparam("book"), Chunk.revision > bindparam("since"))
    .group_by(*_KEY)
    .subquery()
)
_PASSAGE = (
    select(
        *(Passage.id, Passage.file_id, PROSE.label("text"), Passage.kind, Passage.headings),
        func.coalesce(func.strpos(Passage.markup, '["th",') > 0, False).label("names_columns"),
        Passage.until.is_(None).label("present"),
        Passage.synopsis_id.is_not(None).label("is_synopsis"),
    )
    .filter_by(team_id=_CHANGED.c.team_id, book_id=_CHANGED.c.book_id, id=_CHANGED.c.passage_id)
    # LIMIT 1 makes the planner do one look-up for each passage, whatever the statistics say.
    .limit(1)
    .lateral()
)
_CHUNKS = (
    select(
        func.array_agg(array([Chunk.start, Chunk.stop])).label("spans"),
        func.array_agg(func.halfvec_send(Chunk.embedding)).label("vectors"),
    )
    .where(*(column == _CHANGED.c[column.key] for column in _KEY))
    .where(func.abs(Chunk.model_id) == bindparam("model"), Chunk.embedding.is_not(None))
    .lateral()
)
CHANGED_PASSAGES = Statement(
    select(_CHANGED.c.revision, _PASSAGE, _CHUNKS)
    .select_from(_CHANGED)
    .join(_PASSAGE, true())
    .join(_CHUNKS, true())
)
FILES_IN_ORDER = Statement(
    select(
        select(func.array_agg(aggregate_order_by(Passage.id, Passage.number)))
        .where(Passage.file_id == FileVersion.file_id, Passage.until.is_(None))
        .label("paragraphs"),
        select(
            func.array_agg(array([Passage.id, Synopsis.first_paragraph, Synopsis.last_paragraph]))
        )
        .join_from(Synopsis, Passage, Passage.synopsis_id == Synopsis.id)
        .where(Synopsis.file_id == FileVersion.file_id, Synopsis.first_paragraph.is_not(None))
        .label("synopses"),
    ).where(FileVersion.book_id == bindparam("book"), FileVersion.current_at(None))
)
SYNOPSES = Statement(
    select(func.array_agg(Passage.id))
    .join_from(Synopsis, Passage, Passage.synopsis_id == Synopsis.id)
    .where(Synopsis.team_id == bindparam("team"), Synopsis.book_id == bindparam("book"))
)

SNAPSHOT_POLL_SECONDS = 10
# A book's snapshot is rewritten at most this often as it is edited, since each takes megabytes.
SNAPSHOT_KEPT_FOR = timedelta(minutes=10)
# A larger book gets no snapshot. Building one would take too much of the worker's memory, for a
# book that may never be searched.
MOST_PARAGRAPHS = 100_000

_IS_GOOD_ENOUGH = and_(
    IndexSnapshot.book_id == BookIndex.book_id,
    IndexSnapshot.format >= FORMAT,
    IndexSnapshot.model_id == BookIndex.covered_by,
    (IndexSnapshot.created_at > func.now() - SNAPSHOT_KEPT_FOR)
    | and_(
        IndexSnapshot.revision >= BookIndex.revision,
        IndexSnapshot.arrangement == BookIndex.arrangement,
    ),
)
# The order is random, so that several workers seldom take the same book.
SNAPSHOTS_DUE = (
    select(BookIndex.team_id, BookIndex.book_id)
    .where(BookIndex.covered_by == CURRENT_MODEL, BookIndex.revision > 0)
    .where(BookIndex.paragraphs <= MOST_PARAGRAPHS)
    .where(~select(IndexSnapshot.book_id).where(_IS_GOOD_ENOUGH).exists())
    .order_by(func.random())
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadedIndex:
    """One book's index in memory, with the counters that say how current it is."""

    book_id: str
    model_id: int
    erasures: int
    arranged_at: int
    index: MemoryIndex
    arrangement: ReadingOrder
    sections: Sections
    # The id of each passage's scene. None until a search groups its hits by scene.
    scenes: Numbers | None = None

    @property
    def size(self) -> int:
        return self.index.size + self.arrangement.size + self.sections.size

    def can_update_to(self, book: IndexedBook) -> bool:
        """Say whether this copy can be updated from the changed passages, without a full reload."""
        return self.model_id == book.model_id and self.erasures == book.erasures

    def is_current(self, book: IndexedBook) -> bool:
        return (
            self.can_update_to(book)
            and self.index.revision >= book.revision
            and self.arranged_at >= book.arrangement
        )


def pack(loaded: LoadedIndex) -> bytes:
    """Serialise a book's index and scenes as a series of arrays in NumPy's .npy format."""
    index, arrangement, file = loaded.index, loaded.arrangement, io.BytesIO()
    arrays: list[Any] = [
        np.frombuffer(json.dumps(index.vocabulary.by_initial).encode(), np.uint8),
        *(index.vectors, index.passages, index.chunks, index.centre),
        *(arrangement.order, arrangement.synopsis_of, loaded.scenes),
        *(getattr(one, field.name) for one in (index.words, index.pairs) for field in fields(one)),
    ]
    for one in arrays:
        file.write(bytes(-file.tell() % ALIGNMENT))
        np.save(file, one, allow_pickle=False)
    return file.getvalue()


async def read_snapshots(tx: Runner, books: Sequence[IndexedBook]) -> dict[str, LoadedIndex]:
    """Load the books' snapshots, skipping any that cannot be updated incrementally."""
    if not books:
        return {}
    wanted = {book.id: book for book in books}
    rows = await SNAPSHOTS.rows(tx, books=list(wanted))
    found = await asyncio.to_thread(list, map(_unpack, rows))
    return {one.book_id: one for one in found if one.can_update_to(wanted[one.book_id])}


def _unpack(row: Record) -> LoadedIndex:
    by_initial, vectors, *others = _arrays_in(row["arrays"])
    # A search keeps these after it has let the vectors go, and a view would keep the whole row.
    passages, chunks, centre, order, synopses, scenes = map(np.copy, others[:6])
    postings = others[6:]
    half = len(postings) // 2
    words, pairs = Postings(*postings[:half]), Postings(*postings[half:])
    vocabulary = Vocabulary(json.loads(by_initial.tobytes()))
    index = MemoryIndex(
        row["revision"], passages, chunks, vectors, centre, words, pairs, vocabulary
    )
    about = row["book_id"], row["model_id"], row["erasures"], row["arrangement"]
    return LoadedIndex(*about, index, ReadingOrder(index, order, synopses), Sections(index), scenes)


def _arrays_in(data: bytes) -> Iterator[Numbers]:
    """Yield each array as a view of `data`, since `np.load` would copy it."""
    file = io.BytesIO(data)
    while file.seek(-file.tell() % ALIGNMENT, io.SEEK_CUR) < len(data):
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        yield (array := np.frombuffer(data, dtype, math.prod(shape), file.tell())).reshape(shape)
        file.seek(array.nbytes, io.SEEK_CUR)


class IndexLoader:
    def __init__(self, db: Database, cache: Cache) -> None:
        self._db, self._cache = db, cache

    async def load_batch(
        self, caller: Caller, books: Sequence[IndexedBook], *, with_scenes: bool
    ) -> tuple[list[LoadedIndex], list[IndexedBook]]:
        """Load one batch of the books whose indexes are not cached.

        Return the cached and newly loaded indexes, and the books that remain to be loaded.
        """
        cached = [self._cached(book, with_scenes) for book in books]
        found = [one for one in cached if one]
        left = [book for book, one in zip(books, cached, strict=True) if not one]
        sizes = itertools.accumulate(book.status.paragraphs_total for book in left)
        batch = left[: 1 + sum(size < BATCH_PARAGRAPHS for size in sizes)]
        if batch:
            async with self._db.turn(Work.LOAD, batch[0].team_id):
                found += await self._load(caller, batch, with_scenes)
        return found, left[len(batch) :]

    async def one(self, caller: Caller, book: IndexedBook) -> LoadedIndex:
        (loaded,), _ = await self.load_batch(caller, [book], with_scenes=False)
        return loaded

    async def _load(
        self, caller: Caller, books: Sequence[IndexedBook], with_scenes: bool
    ) -> list[LoadedIndex]:
        kept = {
            book.id: loaded
            for book in books
            if (loaded := self._cache.get(book.id, LoadedIndex)) and loaded.can_update_to(book)
        }
        others = [book for book in books if book.id not in kept]
        starts, found = kept | await read_snapshots(self._db.autocommit(caller), others), []
        for book in books:
            loaded = starts.get(book.id)
            if not (loaded and loaded.is_current(book)):
                loaded = await load(self._db, caller, book, loaded)
            if with_scenes and loaded.scenes is None:
                loaded = await add_scenes(self._db, caller, loaded)
            # A caller who has just lost access sees no files, and that empty index must not be
            # cached.
            is_whole = len(loaded.arrangement.order) or not book.status.paragraphs_total
            if loaded is not kept.get(book.id) and is_whole:
                await self._cache.keep(book.id, loaded)
            found.append(loaded)
        return found

    def _cached(self, book: IndexedBook, with_scenes: bool) -> LoadedIndex | None:
        loaded = self._cache.get(book.id, LoadedIndex)
        if loaded and loaded.is_current(book) and (loaded.scenes is not None or not with_scenes):
            return loaded
        return None


async def load(
    db: Database, who: Identity, book: IndexedBook, old: LoadedIndex | None
) -> LoadedIndex:
    """Build a book's in-memory index. Given `old`, read only the passages changed since then."""
    async with db.transaction(who) as tx:
        rows: list[Any] = await CHANGED_PASSAGES.rows(
            tx, book=book.id, model=book.model_id, since=old.index.revision if old else 0
        )
        files: list[Any] = await FILES_IN_ORDER.rows(tx, book=book.id)
        synopses = await SYNOPSES.value(tx, team=book.team_id, book=book.id)

    def build() -> LoadedIndex:
        index = old.index.updated(rows, synopses or []) if old else MemoryIndex.of(rows)
        arrangement = ReadingOrder(index, *in_reading_order(index, files))
        about = book.id, book.model_id, book.erasures, book.arrangement
        return LoadedIndex(*about, index, arrangement, Sections(index))

    return await asyncio.to_thread(build)


async def add_scenes(db: Database, who: Identity, loaded: LoadedIndex) -> LoadedIndex:
    async with db.transaction(who) as tx:
        scenes = await scenes_where(tx, FileVersion.book_id == loaded.book_id)
    if len(loaded.arrangement.order) and not scenes:
        return loaded  # The caller has just lost access, or the last file has just gone.
    return replace(loaded, scenes=await asyncio.to_thread(_scene_numbers, loaded.index, scenes))


def _scene_numbers(index: MemoryIndex, scenes: list[Scene]) -> Numbers:
    """Return a scene id for each passage: the id of the first passage in its scene.

    A passage that is in no scene gets its own id.
    """
    firsts = {one: scene.passage_ids[0] for scene in scenes for one in scene.passage_ids}
    return np.array([firsts.get(one, one) for one in index.passages["id"].tolist()], np.int64)


async def keep_writing_snapshots(db: Database) -> None:
    while True:
        await asyncio.sleep(SNAPSHOT_POLL_SECONDS)
        try:
            await write_due_snapshots(db)
        except Exception as error:
            log.debug("The books that need a snapshot could not be listed: %r", error)


async def write_due_snapshots(db: Database) -> None:
    async with db.transaction(WORKER) as tx:
        due = (await tx.execute(SNAPSHOTS_DUE)).all()
    for team_id, book_id in due:
        try:
            await _write_snapshot(db, team_id, book_id)
        except Exception as error:  # A book that fails must hold up no other.
            log.warning("Book %s: no snapshot was written: %s", book_id, type(error).__name__)


async def _write_snapshot(db: Database, team_id: str, book_id: str) -> None:
    worker = WORKER.in_team(team_id)
    async with db.transaction(worker) as tx:
        is_due = (await tx.execute(SNAPSHOTS_DUE.where(BookIndex.book_id == book_id))).first()
        rows = await COUNTED.rows(tx, ids=[book_id])
    if not (is_due and rows):
        return
    book = IndexedBook.of(rows[0])
    loaded = await add_scenes(db, worker, await load(db, worker, book, None))
    if loaded.scenes is None:
        return
    arrays = await asyncio.to_thread(pack, loaded)
    async with locked_index(db, worker, book_id) as (tx, index):
        # If text was erased meanwhile, the snapshot may contain it and must not be saved.
        if index and index.erasures == book.erasures:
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
