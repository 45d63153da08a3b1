"""Runs a command until it ends or is signalled, and stops what it started."""

import asyncio
import signal
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import uvloop

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP

Result = TypeVar("Result")


def run(command: Coroutine[Any, Any, Result]) -> Result:
    """Run the coroutine `command` and return its result.

    The first stop signal cancels the coroutine, which cleans up and raises CancelledError. Later
    signals are ignored.
    """

    async def until_signalled() -> Result:
        task = asyncio.create_task(command)
        for number in STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:  # nohup ignores SIGHUP.
                task.get_loop().add_signal_handler(
                    number, lambda: task.cancelling() or task.cancel()
                )
        return await task

    return uvloop.run(until_signalled())


def interrupt_once() -> None:
    """Make the first stop signal raise KeyboardInterrupt, and ignore later ones.

    This is for code that has no event loop.
    """

    def interrupt(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, interrupt)


async def forever() -> None:
    await asyncio.Event().wait()


@asynccontextmanager
async def in_background(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run the work until the block ends. If the work fails, so does the block."""
    try:
        async with asyncio.TaskGroup() as tasks:
            task = tasks.create_task(work)
            yield
            task.cancel()
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


async def in_thread(function: Callable[..., Result], *arguments: object) -> Result:
    """Call a function in a daemon thread, so that Ctrl-C can end even a long download."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()

    def call() -> None:
        try:
            outcome.set_result(function(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(outcome)
