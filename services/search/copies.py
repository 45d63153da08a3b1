"""Keeps the copies of books' indexes current. Each search checks its own against Postgres."""

import asyncio
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from sqlalchemy import bindparam, func, select, true
from sqlalchemy.dialects.postgresql import array

from models.database import Caller, Database
from models.direct import Statement
from models.index import Passage, Piece
from services.indexing.status import IndexedBook
from services.search.book_copy import BookCopy
from services.search.cache import Cache

_KEY = Piece.team_id, Piece.book_id, Piece.passage_id
_CHANGED = (
    select(*_KEY, func.max(Piece.revision).label("revision"))
    .where(Piece.book_id == bindparam("book"), Piece.revision > bindparam("since"))
    .group_by(*_KEY)
    .subquery()
)
_PASSAGE = (
    select(Passage.id, Passage.file_id, Passage.until.is_(None).label("present"), Passage.text)
    .filter_by(team_id=_CHANGED.c.team_id, book_id=_CHANGED.c.book_id, id=_CHANGED.c.passage_id)
    .limit(1)  # Keeps it one look-up for each passage, whatever the statistics say.
    .lateral()
)
_PIECES = (
    select(
        func.array_agg(array([Piece.start, Piece.stop])).label("spans"),
        func.array_agg(func.halfvec_send(Piece.embedding)).label("vectors"),
    )
    .where(*(column == _CHANGED.c[column.key] for column in _KEY))
    .where(Piece.model_id + 0 == bindparam("model"), Piece.embedding.is_not(None))
    .lateral()
)
CHANGED_PASSAGES = Statement(
    select(_CHANGED.c.revision, _PASSAGE, _PIECES)
    .select_from(_CHANGED)
    .join(_PASSAGE, true())
    .join(_PIECES, true())
)


@dataclass(frozen=True)
class Kept:
    made_from: tuple[int, int]
    copy: BookCopy

    @property
    def size(self) -> int:
        return self.copy.size


class Copies:
    def __init__(self, db: Database, cache: Cache) -> None:
        self._db, self._cache = db, cache
        self._loading = WeakValueDictionary[str, asyncio.Lock]()

    async def current(self, caller: Caller, book: IndexedBook) -> BookCopy:
        """Fetches only the passages that changed, unless some were erased or the model is new."""
        made_from = book.model_id, book.erasures
        async with self._loading.setdefault(book.id, asyncio.Lock()):
            kept = self._cache.get(book.id, Kept)
            copy = kept.copy if kept and kept.made_from == made_from else None
            if copy is None or copy.revision < book.revision:
                async with self._db.directly_as(caller) as connection:
                    rows: list[Any] = await CHANGED_PASSAGES.rows(
                        connection,
                        book=book.id,
                        model=book.model_id,
                        since=copy.revision if copy else 0,
                    )
                copy = await asyncio.to_thread(copy.updated if copy else BookCopy.of, rows)
                self._cache.keep(book.id, Kept(made_from, copy))
        return copy
