"""The cache of indexes and texts that a process keeps between searches.

The cache supplies candidates, and PostgreSQL checks them again. Entries that do not fit in memory
go to unnamed temporary files, which disappear when the process exits. When any process purges a
file, every process evicts that book's entries.
"""

import asyncio
import logging
import mmap
import os
import pickle
import random
import tempfile
import threading
import weakref
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from sqlalchemy import select

from models.books import Purge
from models.database import Database
from models.identities import WORKER

SEGMENTS = 32
ALIGNMENT = 64

log = logging.getLogger(__name__)

Entry = TypeVar("Entry")

PURGE_POLL_SECONDS = 5
# A purged book is evicted twice, since a search that was running may cache the old text again.
EVICTIONS_PER_PURGE = 2


class MappedFile:
    """An append-only temporary file, memory-mapped so that reading an array copies nothing.

    The file is closed only when nothing refers to the segment, so a running search can keep using
    arrays from a segment that was evicted.
    """

    def __init__(self, size: int) -> None:
        folder = os.environ.get("TMPDIR", "/var/tmp")  # /tmp may be in memory.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.truncate(size)
        self._mapped = memoryview(mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ))
        self.size, self.used = size, 0
        self.keys = set[Hashable]()  # Every key written here, even if it has a newer entry now.

    def append(self, data: memoryview) -> memoryview:
        start, self.used = self.used, self.used + _aligned(len(data))
        self._file.seek(start)
        self._file.write(data)
        self._file.flush()
        return self._mapped[start : start + len(data)]


class Written(NamedTuple):
    segment: MappedFile
    parts: list[memoryview]  # The pickled entry, followed by the buffer of each of its arrays.


class Overflow:
    """The part of the cache that is on disk."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._entries: dict[Hashable, Written] = {}
        self._segments: list[MappedFile] = []
        self._last: MappedFile | None = None
        self._lock = threading.Lock()  # A thread goes on writing when its search is cancelled.

    def get(self, key: Hashable) -> object:
        if (found := self._entries.get(key)) is None:
            return None
        return pickle.loads(found.parts[0], buffers=found.parts[1:])

    def forget(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    def write(self, entry: object) -> Written | None:
        """Write an entry to disk, or return None if that fails or is disabled. Runs in a thread."""
        if not self._most_bytes:
            return None
        arrays: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(entry, 5, buffer_callback=arrays.append)
        parts = [memoryview(pickled), *(array.raw() for array in arrays)]
        size = sum(_aligned(len(part)) for part in parts)
        try:
            with self._lock:
                segment = self._last
                if segment is None or segment.used + size > segment.size:
                    segment = MappedFile(max(size, self._most_bytes // SEGMENTS))
                return Written(segment, list(map(segment.append, parts)))
        except OSError as error:
            log.warning("The search cache cannot overflow to disk: %s", error.strerror)
            return None

    def enter(self, key: Hashable, written: Written | None) -> None:
        """Register an entry that `write` has written, so that `get` can find it.

        Over the size limit, a random segment is evicted. Evicting the oldest would drop exactly
        what a long, repeated scan needs next.
        """
        self._last = written.segment if written else None
        if written is None:
            return
        self._entries[key] = written
        written.segment.keys.add(key)
        if written.segment not in self._segments:
            self._segments.append(written.segment)
        while sum(segment.used for segment in self._segments) > self._most_bytes:
            self._drop(random.choice(self._segments))

    def held(self) -> list[Hashable]:
        return [key for segment in self._segments for key in segment.keys]

    def erase(self, keys: Collection[Hashable]) -> None:
        """Free these entries' disk space, which drops everything else in their segments too."""
        for segment in [one for one in self._segments if not one.keys.isdisjoint(keys)]:
            self._drop(segment)

    def _drop(self, gone: MappedFile) -> None:
        self._segments.remove(gone)
        self._entries = {key: one for key, one in self._entries.items() if one.segment is not gone}
        if self._last is gone:
            self._last = None


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT


class Sized(Protocol):
    @property
    def size(self) -> int:
        """The entry's size in bytes."""


class Cache:
    """A cache bounded in bytes. The least recently used entries overflow to disk."""

    def __init__(self, most_bytes: int, most_on_disk: int) -> None:
        self._entries, self._room = OrderedDict[Hashable, Sized](), most_bytes
        self._most_bytes, self._overflow = most_bytes, Overflow(most_on_disk)
        self._writing = asyncio.Lock()

    def get(self, key: Hashable, kind: type[Entry]) -> Entry | None:
        if key in self._entries:
            self._entries.move_to_end(key)
        entry = self._entries.get(key) or self._overflow.get(key)
        return entry if isinstance(entry, kind) else None

    async def keep(self, key: Hashable, entry: Sized) -> None:
        self._overflow.forget(key)
        self._drop(key)
        self._entries[key] = entry
        self._room -= entry.size
        # Evict an oversized entry first, or it would evict all the others and still not fit.
        if entry.size > self._most_bytes:
            self._entries.move_to_end(key, last=False)
        if self._room < 0:
            async with self._writing:
                while self._room < 0:
                    await self._move_to_disk(*next(iter(self._entries.items())))

    def held(self) -> list[Hashable]:
        return [*self._entries, *self._overflow.held()]

    async def erase(self, keys: Collection[Hashable]) -> None:
        async with self._writing:
            self._overflow.erase(keys)
            for key in keys:
                self._drop(key)

    async def _move_to_disk(self, key: Hashable, entry: Sized) -> None:
        written = await asyncio.to_thread(self._overflow.write, entry)
        if self._entries.get(key) is entry:  # A newer entry may have replaced it meanwhile.
            self._drop(key)
            self._overflow.enter(key, written)

    def _drop(self, key: Hashable) -> None:
        if entry := self._entries.pop(key, None):
            self._room += entry.size


@dataclass(frozen=True)
class CacheInvalidator:
    """Polls for purges, and evicts their books from this process's caches.

    Search results are correct without this, since PostgreSQL checks each result again.
    """

    db: Database
    cache: Cache
    forget_answers: Callable[[set[str]], None]  # This is called with the ids of the purged books.

    async def run(self) -> None:
        seen = Counter[tuple[str, int]]()
        while True:
            await asyncio.sleep(PURGE_POLL_SECONDS)
            try:
                async with self.db.transaction(WORKER) as tx:
                    purges = (await tx.execute(select(Purge.book_id, Purge.number))).all()
            except Exception as error:
                log.debug("Purges could not be read: %r", error)
                continue
            seen = Counter({(book, number): seen[book, number] + 1 for book, number in purges})
            if books := {book for (book, _), times in seen.items() if times <= EVICTIONS_PER_PURGE}:
                self.forget_answers(books)
                await self.cache.erase([key for key in self.cache.held() if _book_of(key) in books])


def _book_of(key: Hashable) -> object:
    """Return the id of the book that a cache key belongs to.

    An index's key is the book id itself. A text's key is a tuple that starts with a `ContentKey`.
    """
    return key[0][1] if isinstance(key, tuple) else key
