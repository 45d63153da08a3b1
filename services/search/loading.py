"""Keeps books' indexes in memory, and current. Each search checks its own against Postgres."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import bindparam, func, select, true
from sqlalchemy.dialects.postgresql import aggregate_order_by, array

from models.books import FileVersion
from models.database import Database
from models.direct import Statement
from models.identities import Caller
from models.index import PROSE, Chunk, Passage
from models.queues import Work
from models.synopses import Synopsis
from services.indexing.status import IndexedBook
from services.scenes.outlines import Scene, scenes_where
from services.search.arrangement import Arrangement
from services.search.cache import Cache
from services.search.memory_index import MemoryIndex
from services.search.postings import Numbers
from services.search.sections import Sections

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


@dataclass(frozen=True)
class Loaded:
    made_from: tuple[int, int]
    index: MemoryIndex
    arranged_at: int
    arrangement: Arrangement
    sections: Sections
    scenes: Numbers | None = None  # A number for each passage's scene, once a search has asked.

    @property
    def size(self) -> int:
        return self.index.size + self.arrangement.size + self.sections.size

    def is_current(self, book: IndexedBook) -> bool:
        return (
            self.made_from == (book.model_id, book.erasures)
            and self.index.revision >= book.revision
            and self.arranged_at >= book.arrangement
        )


class IndexLoader:
    def __init__(self, db: Database, cache: Cache) -> None:
        self._db, self._cache = db, cache

    async def current(
        self, caller: Caller, book: IndexedBook, *, with_scenes: bool = False
    ) -> Loaded:
        loaded = self._cache.get(book.id, Loaded)
        if loaded and loaded.is_current(book) and (loaded.scenes is not None or not with_scenes):
            return loaded
        async with self._db.turn(Work.LOAD, book.team_id):
            loaded = kept = self._cache.get(book.id, Loaded)
            if not (loaded and loaded.is_current(book)):
                loaded = await self._load(caller, book, loaded)
            if with_scenes and loaded.scenes is None:
                async with self._db.transaction(caller) as tx:
                    scenes = await scenes_where(tx, FileVersion.book_id == book.id)
                numbers = await asyncio.to_thread(_scene_numbers, loaded.index, scenes)
                loaded = replace(loaded, scenes=numbers)
            if loaded is not kept:
                await self._cache.keep(book.id, loaded)
        return loaded

    async def _load(self, caller: Caller, book: IndexedBook, old: Loaded | None) -> Loaded:
        """Fetches only the passages that changed, unless some were erased or the model is new."""
        made_from = book.model_id, book.erasures
        index = old.index if old and old.made_from == made_from else None
        async with self._db.transaction(caller) as tx:
            rows: list[Any] = await CHANGED_PASSAGES.rows(
                tx, book=book.id, model=book.model_id, since=index.revision if index else 0
            )
            files: list[Any] = await FILES_IN_ORDER.rows(tx, book=book.id)
            synopses = await SYNOPSES.value(tx, team=book.team_id, book=book.id)
        if index:
            index = await asyncio.to_thread(index.updated, rows, synopses or [])
        else:
            index = await asyncio.to_thread(MemoryIndex.of, rows)
        arrangement = await asyncio.to_thread(Arrangement, index, files)
        sections = await asyncio.to_thread(Sections, index)
        return Loaded(made_from, index, book.arrangement, arrangement, sections)


def _scene_numbers(index: MemoryIndex, scenes: list[Scene]) -> Numbers:
    """A scene goes by its first passage. One that is no longer in the book stands alone."""
    firsts = {one: scene.passage_ids[0] for scene in scenes for one in scene.passage_ids}
    return np.array([firsts.get(one, one) for one in index.passages["id"].tolist()], np.int64)
