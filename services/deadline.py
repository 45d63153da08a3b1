"""Limits the time that one request's scans of text may take together."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from services.errors import TooLarge
from services.limits import Limits
from services.reasons import Reason
from services.text.matching import DeadlineCheck

Result = TypeVar("Result")

QUICK_SECONDS = 0.005  # A scan this short runs on the event loop, since a thread would cost more.
WATCH_SECONDS = 0.05  # A scan checks this often that its caller is still there.


class NotQuick(Exception):
    """A scan has run too long to stay on the event loop."""


async def never_hangs_up() -> bool:
    return False


class Deadline:
    """A request's time for scans. Only their processor time counts, so load refuses nothing."""

    def __init__(
        self, limits: Limits, hung_up: Callable[[], Awaitable[bool]] = never_hangs_up
    ) -> None:
        self._seconds, self._hung_up = limits.max_scan_seconds, hung_up
        self._spent, self._is_abandoned = 0.0, False

    async def stop_if_abandoned(self) -> None:
        if await self._hung_up():
            raise self._refusal()

    async def run(self, scan: Callable[[DeadlineCheck], Result], *, timed: bool = True) -> Result:
        """Run the scan in a thread, and stop it when time is up or the caller has left.

        Work that has a limit on its size is not `timed`.
        """
        await self.stop_if_abandoned()
        running = asyncio.ensure_future(asyncio.to_thread(lambda: scan(self._check(timed))))
        try:
            while not (await asyncio.wait([running], timeout=WATCH_SECONDS))[0]:
                await self.stop_if_abandoned()
        finally:
            self._is_abandoned |= running.cancel()
        return running.result()

    async def run_resumable(self, scan: Callable[[DeadlineCheck], Result]) -> Result:
        """Try the scan on the event loop. If it is not quick, call it again in a thread."""
        until = time.perf_counter() + QUICK_SECONDS

        def check_quick() -> None:
            if time.perf_counter() > until:
                raise NotQuick

        with suppress(NotQuick):
            return scan(check_quick)
        return await self.run(scan)

    def _check(self, timed: bool) -> DeadlineCheck:
        """Make the check for the thread that calls this."""
        last = time.thread_time()

        def check() -> None:
            nonlocal last
            now = time.thread_time()
            self._spent, last = self._spent + (now - last if timed else 0), now
            if self._is_abandoned or self._spent > self._seconds:
                raise self._refusal()

        return check

    def _refusal(self) -> TooLarge:
        """Make the error for a slow scan. A caller who has left gets it too, but never reads it."""
        return TooLarge(Reason.SEARCH_TOO_SLOW, limit=self._seconds)
