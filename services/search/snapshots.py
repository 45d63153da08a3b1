"""A book's index as it is in memory, and as one row of the database that loads in one read."""

import asyncio
import io
import json
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sqlalchemy import bindparam, select

from models.database import Runner
from models.direct import Statement
from models.index import IndexSnapshot
from services.indexing.status import IndexedBook
from services.search.arrangement import Arrangement
from services.search.memory_index import MemoryIndex
from services.search.postings import Numbers, Postings
from services.search.sections import Sections
from services.search.spelling import Vocabulary

# Raise it when the arrays, or the terms that a text gives, change. The worker then writes anew.
FORMAT = 1

SNAPSHOT = Statement(
    select(IndexSnapshot.arrangement, IndexSnapshot.revision, IndexSnapshot.arrays).filter_by(
        book_id=bindparam("book"),
        model_id=bindparam("model"),
        erasures=bindparam("erasures"),
        format=FORMAT,
    )
)


@dataclass(frozen=True)
class Loaded:
    book_id: str
    model_id: int
    erasures: int
    arranged_at: int
    index: MemoryIndex
    arrangement: Arrangement
    sections: Sections
    scenes: Numbers | None = None  # A number for each passage's scene, once a search has asked.

    @property
    def size(self) -> int:
        return self.index.size + self.arrangement.size + self.sections.size

    def can_become(self, book: IndexedBook) -> bool:
        """Say whether reading the changed passages is enough to bring it up to date."""
        return self.model_id == book.model_id and self.erasures == book.erasures

    def is_current(self, book: IndexedBook) -> bool:
        return (
            self.can_become(book)
            and self.index.revision >= book.revision
            and self.arranged_at >= book.arrangement
        )


def pack(loaded: Loaded) -> list[bytes]:
    """Write a book with its scenes. The vocabulary is JSON, and the rest are NumPy's .npy files."""
    index, arrangement = loaded.index, loaded.arrangement
    arrays = (
        *(index.passages, index.chunks, index.vectors),
        *(arrangement.order, arrangement.synopsis_of, loaded.scenes),
        *(getattr(one, field.name) for one in (index.words, index.pairs) for field in fields(one)),
    )
    return [json.dumps(index.vocabulary.by_initial).encode(), *map(_to_npy, arrays)]


async def read_snapshot(tx: Runner, book: IndexedBook) -> Loaded | None:
    """Load a book's snapshot, if it has one that can be brought up to date."""
    rows = await SNAPSHOT.rows(tx, book=book.id, model=book.model_id, erasures=book.erasures)
    return await asyncio.to_thread(_unpack, book, *rows[0]) if rows else None


def _unpack(book: IndexedBook, arranged_at: int, revision: int, parts: list[bytes]) -> Loaded:
    passages, chunks, vectors, order, synopses, scenes, *postings = map(_from_npy, parts[1:])
    half = len(postings) // 2
    words, pairs = Postings(*postings[:half]), Postings(*postings[half:])
    vocabulary = Vocabulary(json.loads(parts[0]))
    index = MemoryIndex(revision, passages, chunks, vectors, words, pairs, vocabulary)
    about = book.id, book.model_id, book.erasures, arranged_at
    return Loaded(*about, index, Arrangement(index, order, synopses), Sections(index), scenes)


def _to_npy(array: Any) -> bytes:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return file.getvalue()


def _from_npy(data: bytes) -> Numbers:
    """Read an array in place, where `np.load` would copy it."""
    np.lib.format.read_magic(file := io.BytesIO(data))
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    return np.frombuffer(data, dtype, offset=file.tell()).reshape(shape)
