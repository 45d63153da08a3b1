"""Runs pandoc in its sandbox mode, in which it reads its input but no other file or URL."""

import subprocess
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from services.limits import MB

HEAP_EXHAUSTED = 251


class PandocMissing(Exception):
    """Pandoc has not been downloaded yet."""


class PandocFailed(Exception):
    pass


@dataclass(frozen=True)
class Pandoc:
    path: str | None

    def command(self, memory_bytes: int, *options: str) -> list[str]:
        if self.path is None:
            raise PandocMissing
        heap = f"-M{max(memory_bytes, 16 * MB)}"
        return [self.path, "+RTS", heap, "-RTS", "--sandbox", "--quiet", *options]

    def run(self, data: bytes, memory_bytes: int, *options: str) -> bytes:
        command = self.command(memory_bytes, *options)
        done = subprocess.run(command, input=data, capture_output=True, check=False)
        check_status(done.returncode)
        return done.stdout


def check_status(status: int) -> None:
    """Raise an error if pandoc's exit status shows a failure.

    The error leaves out pandoc's own message, which can quote confidential text.
    """
    if status == HEAP_EXHAUSTED or status < 0:
        raise MemoryError
    if status:
        raise PandocFailed(status)


# The argument says whether pandoc may be downloaded.
FindPandoc = Callable[[bool], Awaitable[Pandoc]]
