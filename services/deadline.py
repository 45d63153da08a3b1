"""Limits the total time that one request may spend scanning text."""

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
WATCH_SECONDS = 0.05  # The interval between checks that the client is still connected.


class NotQuick(Exception):
    """A scan has run too long to stay on the event loop."""


async def never_hangs_up() -> bool:
    return False


class Deadline:
    """A request's time budget for scanning text, and a way to ask whether its client has left.

    Only the scans' processor time counts, so a busy server does not make a request exceed the
    budget.
    """

    def __init__(
        self, limits: Limits, hung_up: Callable[[], Awaitable[bool]] = never_hangs_up
    ) -> None:
        self._seconds, self.hung_up = limits.max_scan_seconds, hung_up
        self._spent, self._is_abandoned = 0.0, False

    async def stop_if_abandoned(self) -> None:
        if await self.hung_up():
            raise self._refusal()

    async def run(self, scan: Callable[[DeadlineCheck], Result], *, timed: bool = True) -> Result:
        """Run `scan` in a thread, and stop it if the budget runs out or the client disconnects.

        Pass `timed=False` for work whose size is already limited. Its time is not counted.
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
        """Run `scan` on the event loop. If it exceeds QUICK_SECONDS, call it again in a thread."""
        until = time.perf_counter() + QUICK_SECONDS

        def check_quick() -> None:
            if time.perf_counter() > until:
                raise NotQuick

        with suppress(NotQuick):
            return scan(check_quick)
        return await self.run(scan)

    def _check(self, timed: bool) -> DeadlineCheck:
        """Return the callback that a scan calls regularly, which raises if the scan must stop.

        Call this method in the scan's own thread, since the callback measures that thread's time.
        """
        last = time.thread_time()

        def check() -> None:
            nonlocal last
            now = time.thread_time()
            self._spent, last = self._spent + (now - last if timed else 0), now
            if self._is_abandoned or self._spent > self._seconds:
                raise self._refusal()

        return check

    def _refusal(self) -> TooLarge:
        """Return the error for a slow scan. It also stops the scan of a disconnected client."""
        return TooLarge(Reason.SEARCH_TOO_SLOW, limit=self._seconds)
