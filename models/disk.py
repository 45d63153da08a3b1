"""Tells when the database's disk is full."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from asyncpg import DiskFullError

from models.engine import DatabaseDown, driver_error, is_outage

# PostgreSQL stops, and cannot start again, without room for another 16 MB file of its log.
LEAST_FREE_BYTES = 32 * 2**20
# The server's disk may be out of our sight. This spills 1 MB to a temporary file there.
TRIAL_WRITE = """
    SET LOCAL work_mem = '64kB';
    SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[1000]))
"""


class StoppedByFullDisk(DatabaseDown):
    """The private PostgreSQL does not answer, and its disk is full."""


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < LEAST_FREE_BYTES


def is_out_of_room(error: BaseException | None) -> bool:
    """Whether a full disk caused the error, in the database or in a temporary file of ours."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return isinstance(error, StoppedByFullDisk) or isinstance(driver_error(error), DiskFullError)


@contextmanager
def blaming_a_full_disk(folder: Path | None) -> Iterator[None]:
    """Turns an outage into StoppedByFullDisk if the database's folder has no room."""
    try:
        yield
    except Exception as error:
        if folder and is_outage(error) and is_full(folder):
            raise StoppedByFullDisk from error
        raise
