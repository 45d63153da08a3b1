"""A book's index as it is in memory, and as one row of the database that loads in one read."""

import asyncio
import io
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from asyncpg import Record
from sqlalchemy import ARRAY, any_, bindparam, select

from models.base import TokenType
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
ALIGNMENT = 64

SNAPSHOTS = Statement(
    select(IndexSnapshot).where(
        IndexSnapshot.book_id == any_(bindparam("books", type_=ARRAY(TokenType()))),
        IndexSnapshot.format == FORMAT,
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


def pack(loaded: Loaded) -> bytes:
    """Write a book with its scenes, as a series of arrays in NumPy's .npy format."""
    index, arrangement, file = loaded.index, loaded.arrangement, io.BytesIO()
    arrays: list[Any] = [
        np.frombuffer(json.dumps(index.vocabulary.by_initial).encode(), np.uint8),
        *(index.passages, index.chunks, index.vectors, index.centre),
        *(arrangement.order, arrangement.synopsis_of, loaded.scenes),
        *(getattr(one, field.name) for one in (index.words, index.pairs) for field in fields(one)),
    ]
    for array in arrays:
        file.write(bytes(-file.tell() % ALIGNMENT))
        np.save(file, array, allow_pickle=False)
    return file.getvalue()


async def read_snapshots(tx: Runner, books: Sequence[IndexedBook]) -> dict[str, Loaded]:
    """Load those of the books' snapshots that can be brought up to date."""
    if not books:
        return {}
    wanted = {book.id: book for book in books}
    rows = await SNAPSHOTS.rows(tx, books=list(wanted))
    found = await asyncio.to_thread(list, map(_unpack, rows))
    return {one.book_id: one for one in found if one.can_become(wanted[one.book_id])}


def _unpack(row: Record) -> Loaded:
    arrays = _arrays_in(row["arrays"])
    by_initial, passages, chunks, vectors, centre, order, synopses, scenes, *postings = arrays
    half = len(postings) // 2
    words, pairs = Postings(*postings[:half]), Postings(*postings[half:])
    vocabulary = Vocabulary(json.loads(by_initial.tobytes()))
    index = MemoryIndex(
        row["revision"], passages, chunks, vectors, centre, words, pairs, vocabulary
    )
    about = row["book_id"], row["model_id"], row["erasures"], row["arrangement"]
    return Loaded(*about, index, Arrangement(index, order, synopses), Sections(index), scenes)


def _arrays_in(data: bytes) -> Iterator[Numbers]:
    """Read each array in place, where `np.load` would copy it."""
    file = io.BytesIO(data)
    while file.seek(-file.tell() % ALIGNMENT, io.SEEK_CUR) < len(data):
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        yield (array := np.frombuffer(data, dtype, math.prod(shape), file.tell())).reshape(shape)
        file.seek(array.nbytes, io.SEEK_CUR)
