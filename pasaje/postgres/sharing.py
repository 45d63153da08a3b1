"""Commands on one data folder share its PostgreSQL: the first starts it and the last stops it."""

import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO

from filelock import FileLock

from pasaje.data_folder import make_data_dir
from pasaje.postgres.cluster import Cluster
from pasaje.postgres.programs import install
from pasaje.settings import Settings


@asynccontextmanager
async def private_postgres(settings: Settings) -> AsyncIterator[str]:
    """Yields its URL. The locks are the kernel's, so a killed command holds none."""
    cluster = Cluster(await install(settings), make_data_dir(settings.data_dir))
    taking_turns = FileLock(settings.data_dir / "postgres.lock", mode=0o600)
    with _open_closed(settings.data_dir / "postgres.users") as users:
        try:
            with taking_turns:
                fcntl.flock(users, fcntl.LOCK_SH)
                url = cluster.url() or cluster.start()
            yield url
        finally:
            with taking_turns:
                if _is_last(users):
                    cluster.stop()
                fcntl.flock(users, fcntl.LOCK_UN)


def _open_closed(path: Path) -> IO[bytes]:
    path.touch(mode=0o600)
    return path.open("rb")


def _is_last(users: IO[bytes]) -> bool:
    try:
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
