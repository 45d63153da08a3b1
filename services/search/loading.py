"""Loads books' indexes into memory, and keeps them up to date.

A book starts from its snapshot, if it has one. Only the passages that have changed since are read.
"""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import bindparam, func, select, true
from sqlalchemy.dialects.postgresql import aggregate_order_by, array

from models.books import FileVersion
from models.database import Database
from models.direct import Statement
from models.identities import Caller, Identity
from models.index import PROSE, Chunk, Passage
from models.queues import Work
from models.synopses import Synopsis
from services.indexing.status import IndexedBook
from services.scenes.outlines import Scene, scenes_where
from services.search.arrangement import Arrangement, in_reading_order
from services.search.cache import Cache
from services.search.memory_index import MemoryIndex
from services.search.postings import Numbers
from services.search.sections import Sections
from services.search.snapshots import Loaded, read_snapshots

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
    .limit(1)  # Keeps it one look-up for each passage, whatever the statistics say.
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
    ).where(FileVersion.book_id == bindparam("book"), FileVersion.standing_at(None))
)
SYNOPSES = Statement(
    select(func.array_agg(Passage.id))
    .join_from(Synopsis, Passage, Passage.synopsis_id == Synopsis.id)
    .where(Synopsis.team_id == bindparam("team"), Synopsis.book_id == bindparam("book"))
)


class IndexLoader:
    def __init__(self, db: Database, cache: Cache) -> None:
        self._db, self._cache = db, cache

    async def some_of(
        self, caller: Caller, books: Sequence[IndexedBook], *, with_scenes: bool
    ) -> tuple[list[Loaded], list[IndexedBook]]:
        """Return the books that are in memory with a batch of the others, and the books left."""
        cached = [self._cached(book, with_scenes) for book in books]
        found = [one for one in cached if one]
        left = [book for book, one in zip(books, cached, strict=True) if not one]
        sizes = itertools.accumulate(book.status.paragraphs_total for book in left)
        batch = left[: 1 + sum(size < BATCH_PARAGRAPHS for size in sizes)]
        if batch:
            async with self._db.turn(Work.LOAD, batch[0].team_id):
                found += await self._load(caller, batch, with_scenes)
        return found, left[len(batch) :]

    async def one(self, caller: Caller, book: IndexedBook) -> Loaded:
        (loaded,), _ = await self.some_of(caller, [book], with_scenes=False)
        return loaded

    async def _load(
        self, caller: Caller, books: Sequence[IndexedBook], with_scenes: bool
    ) -> list[Loaded]:
        kept = {
            book.id: loaded
            for book in books
            if (loaded := self._cache.get(book.id, Loaded)) and loaded.can_become(book)
        }
        others = [book for book in books if book.id not in kept]
        starts, found = kept | await read_snapshots(self._db.one_by_one(caller), others), []
        for book in books:
            loaded = starts.get(book.id)
            if not (loaded and loaded.is_current(book)):
                loaded = await load(self._db, caller, book, loaded)
            if with_scenes and loaded.scenes is None:
                loaded = await add_scenes(self._db, caller, loaded)
            # A caller who has just lost the book is shown no files, and others must not get that.
            is_whole = len(loaded.arrangement.order) or not book.status.paragraphs_total
            if loaded is not kept.get(book.id) and is_whole:
                await self._cache.keep(book.id, loaded)
            found.append(loaded)
        return found

    def _cached(self, book: IndexedBook, with_scenes: bool) -> Loaded | None:
        loaded = self._cache.get(book.id, Loaded)
        if loaded and loaded.is_current(book) and (loaded.scenes is not None or not with_scenes):
            return loaded
        return None


async def load(db: Database, who: Identity, book: IndexedBook, old: Loaded | None) -> Loaded:
    """Read a book's passages, or only those that have changed since an older copy."""
    async with db.transaction(who) as tx:
        rows: list[Any] = await CHANGED_PASSAGES.rows(
            tx, book=book.id, model=book.model_id, since=old.index.revision if old else 0
        )
        files: list[Any] = await FILES_IN_ORDER.rows(tx, book=book.id)
        synopses = await SYNOPSES.value(tx, team=book.team_id, book=book.id)

    def build() -> Loaded:
        index = old.index.updated(rows, synopses or []) if old else MemoryIndex.of(rows)
        arrangement = Arrangement(index, *in_reading_order(index, files))
        about = book.id, book.model_id, book.erasures, book.arrangement
        return Loaded(*about, index, arrangement, Sections(index))

    return await asyncio.to_thread(build)


async def add_scenes(db: Database, who: Identity, loaded: Loaded) -> Loaded:
    async with db.transaction(who) as tx:
        scenes = await scenes_where(tx, FileVersion.book_id == loaded.book_id)
    return replace(loaded, scenes=await asyncio.to_thread(_scene_numbers, loaded.index, scenes))


def _scene_numbers(index: MemoryIndex, scenes: list[Scene]) -> Numbers:
    """A scene goes by its first passage. One that is no longer in the book stands alone."""
    firsts = {one: scene.passage_ids[0] for scene in scenes for one in scene.passage_ids}
    return np.array([firsts.get(one, one) for one in index.passages["id"].tolist()], np.int64)
