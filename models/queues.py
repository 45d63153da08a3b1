"""Fair queues, which keep one team's heavy work from slowing other teams."""

import asyncio
import enum
import time
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from prometheus_client import Gauge, Histogram

WAITS = Histogram(
    "pasaje_wait_seconds",
    "Waits for a connection, a book's lock or a turn at long work.",
    ["queue"],
    buckets=(0.001, 0.01, 0.1, 0.5, 1, 2.5, 10, 30, 120),
)
WAITING = Gauge("pasaje_waiting", "How many are waiting now.", ["queue"])


class Overloaded(Exception):
    """The wait in a queue timed out. The server is busy, and the request itself is valid."""


class Work(enum.StrEnum):
    """The kinds of long work, each with its own queue.

    Join a queue before opening a transaction. Never join a queue while already holding a slot in
    that queue.
    """

    # This queue is keyed by book, not by team, and comes before taking a book's lock.
    BOOK = "book"
    WRITE = "write"
    READ = "read"
    SCAN = "scan"
    RANK = "rank"
    LOAD = "load"
    CONVERT = "convert"


class FairQueue:
    """A queue that runs up to `width` tasks at once, and up to `share` tasks for any one key.

    A free slot goes to the waiting key that has the fewest running tasks.
    """

    def __init__(self, name: str, *, width: int, share: int, seconds: float) -> None:
        self._width, self._share, self._seconds = width, share, seconds
        self._running = Counter[str]()
        self._waiters: dict[str, deque[asyncio.Future[None]]] = {}
        self._waits, self._waiting = WAITS.labels(name), WAITING.labels(name)

    @asynccontextmanager
    async def turn(self, queue_key: str) -> AsyncIterator[None]:
        """Wait for a slot, and hold it during the block. Raise Overloaded if the wait times out."""
        # If there is room, no task with this key is waiting, so none is overtaken.
        if self._has_room_for(queue_key):
            self._running[queue_key] += 1
        else:
            await self._wait(queue_key)
        try:
            yield
        finally:
            self._leave(queue_key)

    def _has_room_for(self, queue_key: str) -> bool:
        return self._running[queue_key] < self._share and self._running.total() < self._width

    async def _wait(self, queue_key: str) -> None:
        place, started = asyncio.Future[None](), time.perf_counter()
        self._waiters.setdefault(queue_key, deque()).append(place)
        try:
            with self._waiting.track_inprogress():
                async with asyncio.timeout(self._seconds):
                    await place
        except (TimeoutError, asyncio.CancelledError) as error:
            # The task was given a slot just as it gave up, so free the slot.
            if not place.cancelled():
                self._leave(queue_key)
            raise Overloaded if isinstance(error, TimeoutError) else error from None
        finally:
            self._waits.observe(time.perf_counter() - started)

    def _leave(self, queue_key: str) -> None:
        self._running[queue_key] -= 1
        if not self._running[queue_key]:
            del self._running[queue_key]
        if queue_key in self._waiters:
            self._waiters[queue_key] = self._waiters.pop(queue_key)
        while ready := list(filter(self._has_room_for, self._waiters)):
            queue_key = min(ready, key=self._running.__getitem__)
            waiters = self._waiters.pop(queue_key)
            if not (place := waiters.popleft()).cancelled():
                self._running[queue_key] += 1
                place.set_result(None)
            if waiters:
                # The key moves to the end, so that it loses the next tie.
                self._waiters[queue_key] = waiters


def work_queues(pool_size: int, seconds: float) -> dict[Work, FairQueue]:
    """Make a queue for each kind of work.

    WRITE and READ work holds a database connection, so those queues are narrow enough to leave part
    of the pool for short requests.
    """
    holding = max(2, pool_size * 2 // 5)
    sizes = {
        Work.BOOK: (2**31, 1),
        Work.WRITE: (holding, holding // 2),
        Work.READ: (holding, 1),
        Work.SCAN: (4, 1),
        Work.RANK: (4, 2),
        Work.LOAD: (3, 1),
        Work.CONVERT: (2, 1),
    }
    return {
        work: FairQueue(work, width=width, share=share, seconds=seconds)
        for work, (width, share) in sizes.items()
    }
