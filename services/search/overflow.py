"""The cache's part on disk. Its files have no name, so they end with the process."""

import logging
import mmap
import os
import pickle
import random
import tempfile
import threading
import weakref
from collections.abc import Collection, Hashable
from typing import NamedTuple

SEGMENTS = 32
ALIGNMENT = 64

log = logging.getLogger(__name__)


class Segment:
    """A file that is only added to. It stays mapped, so reading an array from it copies nothing.

    It is closed when nothing refers to it, so a search can go on with what it has read.
    """

    def __init__(self, size: int) -> None:
        folder = os.environ.get("TMPDIR", "/var/tmp")  # /tmp may be in memory.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.truncate(size)
        self._mapped = memoryview(mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ))
        self.size, self.used = size, 0

    def append(self, data: memoryview) -> memoryview:
        start, self.used = self.used, self.used + _aligned(len(data))
        self._file.seek(start)
        self._file.write(data)
        self._file.flush()
        return self._mapped[start : start + len(data)]


class Written(NamedTuple):
    segment: Segment
    parts: list[memoryview]  # The pickle, and then each array in it.


class Overflow:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._entries: dict[Hashable, Written] = {}
        self._segments: list[Segment] = []
        self._last: Segment | None = None
        self._lock = threading.Lock()  # A thread goes on writing when its search is cancelled.

    def get(self, key: Hashable) -> object:
        if (found := self._entries.get(key)) is None:
            return None
        return pickle.loads(found.parts[0], buffers=found.parts[1:])

    def forget(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    def write(self, entry: object) -> Written | None:
        """Write an entry, from a thread. Return None if the disk will not take it."""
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
                    segment = Segment(max(size, self._most_bytes // SEGMENTS))
                return Written(segment, list(map(segment.append, parts)))
        except OSError as error:
            log.warning("The search cache cannot overflow to disk: %s", error.strerror)
            return None

    def enter(self, key: Hashable, written: Written | None) -> None:
        """Make a written entry readable.

        When the disk is full a random segment goes: the oldest is what a long scan needs next.
        """
        self._last = written.segment if written else None
        if written is None:
            return
        self._entries[key] = written
        if written.segment not in self._segments:
            self._segments.append(written.segment)
        while sum(segment.used for segment in self._segments) > self._most_bytes:
            self._drop(random.choice(self._segments))

    def held(self) -> list[Hashable]:
        return list(self._entries)

    def erase(self, keys: Collection[Hashable]) -> None:
        """Give back these entries' disk, with all else in their segments."""
        for segment in {self._entries[key].segment for key in keys if key in self._entries}:
            self._drop(segment)

    def _drop(self, gone: Segment) -> None:
        self._segments.remove(gone)
        self._entries = {key: one for key, one in self._entries.items() if one.segment is not gone}
        if self._last is gone:
            self._last = None


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT
