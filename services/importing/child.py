"""The child process of an import. It reads a pickled Job, and writes a JSON line for each event."""

import math
import os
import pickle
import resource
import signal
import sys
from contextlib import suppress

import psutil

from services.errors import Refusal, to_json
from services.importing.conversion import Conversion, Job
from services.importing.manuscript import Converted
from services.limits import Limits
from services.pandoc import PandocMissing

OUT_OF_MEMORY, NEEDS_PANDOC = 3, 4  # Exit statuses.
MEMORY_CHECK_SECONDS = 0.02


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    _limit_resources(job.limits)
    try:
        for result in Conversion(job, lambda name: _write_event("reading", name)).run():
            _write_event("converted" if isinstance(result, Converted) else "left", vars(result))
        _write_event("finished", None)
    except Refusal as refusal:
        _write_event("refused", [refusal.code.value, refusal.why, refusal.field])
    except PandocMissing:
        os._exit(NEEDS_PANDOC)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    os._exit(0)  # Skip Python's cleanup, since freeing a large parse tree would delay the parent.


def _limit_resources(limits: Limits) -> None:
    process = psutil.Process()

    def check_memory(*_: object) -> None:
        if process.memory_info().rss > limits.max_import_memory_bytes:
            os._exit(OUT_OF_MEMORY)

    # Poll the memory use on a timer. Python can loop for ever when an allocation fails, so the
    # kernel's limit is only a last resort.
    signal.signal(signal.SIGALRM, check_memory)
    signal.setitimer(signal.ITIMER_REAL, MEMORY_CHECK_SECONDS, MEMORY_CHECK_SECONDS)
    ceilings = {
        resource.RLIMIT_AS: 2 * limits.max_import_memory_bytes,
        # The parent enforces the time limit. This ends a child whose parent has died.
        resource.RLIMIT_CPU: math.ceil(limits.max_import_seconds) + 1,
        resource.RLIMIT_CORE: 0,  # A core dump would hold confidential text.
    }
    for name, ceiling in ceilings.items():
        with suppress(ValueError):  # The limit is already lower, or macOS refuses to set RLIMIT_AS.
            resource.setrlimit(name, (ceiling, ceiling))


def _write_event(event: str, value: object) -> None:
    # Under PYTHONUNBUFFERED, sys.stdout drops the rest of a write that the timer interrupts.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(to_json([event, value]).encode() + b"\n")


if __name__ == "__main__":
    main()
