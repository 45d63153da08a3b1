"""Commands on one data folder share its PostgreSQL: the first starts it and the last stops it."""

import asyncio
import fcntl
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import IO

from filelock import FileLock

from pasaje.data_folder import make_data_dir
from pasaje.errors import CommandError
from pasaje.lifetime import in_background
from pasaje.postgres.cluster import FOLDER, Cluster
from pasaje.programs import POSTGRES
from pasaje.settings import Settings

WATCH_SECONDS = 1

log = logging.getLogger(__name__)


@asynccontextmanager
async def private_postgres(settings: Settings) -> AsyncIterator[str]:
    """Yields its URL, and keeps it running. A killed command leaves no lock behind."""
    cluster = Cluster(await POSTGRES.install(settings), make_data_dir(settings.data_dir))
    taking_turns = FileLock(settings.data_dir / "postgres.lock", mode=0o600)

    def ensure_running() -> str:
        with taking_turns:
            fcntl.flock(users, fcntl.LOCK_SH)
            return cluster.url() or cluster.start()

    async def keep_running() -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if not cluster.is_alive():
                log.warning("PostgreSQL has stopped, and is being started again")
                try:
                    await asyncio.to_thread(ensure_running)
                except (CommandError, OSError) as error:  # As on a full disk. It tries again.
                    log.error("%s", error)

    with _open_closed(settings.data_dir / "postgres.users") as users:
        try:
            url = ensure_running()
            async with in_background(keep_running()):
                yield url
        finally:
            with taking_turns:
                if _takes_alone(users):
                    cluster.stop()
                fcntl.flock(users, fcntl.LOCK_UN)


@contextmanager
def sole_server(settings: Settings) -> Iterator[None]:
    """Any number may serve one outside database."""
    if settings.database_url:
        yield
        return
    with _open_closed(make_data_dir(settings.data_dir) / "serve.lock") as lock:
        if not _takes_alone(lock):
            raise CommandError(
                f"Another `pasaje serve` is already running on {settings.data_dir}. "
                "Stop it, or set PASAJE_DATA_DIR to another folder."
            )
        yield


def require_existing(settings: Settings) -> None:
    """For a command that must not take a mistyped folder for an empty installation."""
    if not (settings.database_url or (settings.data_dir / FOLDER).exists()):
        raise CommandError(
            f"{settings.data_dir} has no database. Check PASAJE_DATA_DIR, or run `pasaje serve`."
        )


def _open_closed(path: Path) -> IO[bytes]:
    path.touch(mode=0o600)
    return path.open("rb")


def _takes_alone(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
