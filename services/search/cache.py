"""What searches keep in memory between requests. It proposes; Postgres has the last word."""

from collections.abc import Hashable
from typing import Protocol, TypeVar

from cachetools import LRUCache

Entry = TypeVar("Entry")


class Sized(Protocol):
    @property
    def size(self) -> int:
        """In bytes."""


class Cache:
    """Bounded in bytes. What is larger than all of it is not kept, and is made again each time."""

    def __init__(self, most_bytes: int) -> None:
        self._entries = LRUCache[Hashable, Sized](most_bytes, getsizeof=lambda entry: entry.size)

    def get(self, key: Hashable, kind: type[Entry]) -> Entry | None:
        entry = self._entries.get(key)
        return entry if isinstance(entry, kind) else None

    def keep(self, key: Hashable, entry: Sized) -> None:
        self._entries.pop(key, None)
        if entry.size <= self._entries.maxsize:
            self._entries[key] = entry
