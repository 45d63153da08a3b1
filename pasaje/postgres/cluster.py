"""Runs a private PostgreSQL in the data folder.

The server has no TCP port, only a Unix socket in a private folder. Commands that use the same data
folder share the server: the first command starts it, and the last to exit stops it.
"""

import asyncio
import fcntl
import hashlib
import logging
import os
import pwd
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import psutil
from filelock import FileLock

from models.engine import is_full
from pasaje.data_folder import make_data_dir
from pasaje.errors import CommandError
from pasaje.lifetime import in_background
from pasaje.programs import POSTGRES
from pasaje.settings import Settings

USER = "pasaje"
FOLDER = "postgres"
# PostgreSQL refuses to run as root, so under root it runs with this user id. Debian and systemd
# give no account this id, so unlike `nobody` it is shared with no other program.
ID_UNDER_ROOT = 65529
CRASH_SECONDS = 30  # A killed server's remaining processes get this long to end.
SOCKET = ".s.PGSQL.5432"
LONGEST_SOCKET_FOLDER = 88  # On macOS, a socket's whole path is limited to 103 bytes.
# PostgreSQL and asyncpg parse the socket folder as a list, so a path with other characters could be
# split.
SIMPLE_PATH = re.compile(r"[\w./-]+", re.ASCII)

CONFIGURATION = {
    "listen_addresses": "",
    "port": "5432",
    "unix_socket_permissions": "0700",
    "log_error_verbosity": "terse",  # An error's detail can quote a row.
    "log_checkpoints": "off",
    "max_wal_size": "512MB",
    "autovacuum_naptime": "10s",
}

WATCH_SECONDS = 1

log = logging.getLogger(__name__)


class Cluster:
    def __init__(self, programs: Path, data_dir: Path) -> None:
        self._programs = programs
        self._folder = data_dir / FOLDER
        self._log = self._folder / "server.log"
        self._socket_link = self._folder.with_suffix(".socket")
        self._socket_prefix = f"pasaje-{hashlib.sha256(bytes(self._folder)).hexdigest()[:12]}-"
        self._is_root = os.geteuid() == 0

    def url(self) -> str | None:
        """Return the server's URL, or None if it does not answer."""
        folder = self._socket_folder()
        if folder is None:
            return None
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(folder / SOCKET)) != 0:
                return None
        return f"postgresql://{USER}@/postgres?host={quote(str(folder))}&port=5432"

    def is_alive(self) -> bool:
        """Return whether the server is running.

        The process id in postmaster.pid is not enough: it may belong to a zombie or another
        program.
        """
        try:
            process = psutil.Process(int(self._lock_line(0) or 0))
            return process.name() == "postgres" and self._folder.samefile(process.cwd())
        # In a container, even root may not read the process's working directory.
        except psutil.AccessDenied:
            return process.status() != psutil.STATUS_ZOMBIE
        except (psutil.Error, OSError, ValueError):
            return False

    def start(self) -> str:
        self._check_reachable(self._programs, "PASAJE_CACHE_DIR")
        self._check_reachable(self._folder.parent, "PASAJE_DATA_DIR")
        if not self._folder.exists():
            self._create()
        deadline = time.monotonic() + CRASH_SECONDS
        while not self.url():
            if not self.is_alive():
                self._launch(deadline)
            elif time.monotonic() > deadline:
                break
            else:
                time.sleep(0.2)
        url = self.url()
        if url is None:
            raise CommandError(f"PostgreSQL does not answer. See {self._log}.")
        return url

    def stop(self) -> None:
        if self.url():
            self._run("pg_ctl", "stop", "--mode=fast", "-D", ".")
            if outside := self._outside_socket_folder():
                shutil.rmtree(outside, ignore_errors=True)

    def _launch(self, deadline: float) -> None:
        if self._is_root:
            self._chown_from_nobody()
        socket_folder = self._choose_socket_folder()
        # Delete the stale lock files, which PostgreSQL would trust if the process id in them has
        # been reused. Its shared memory check still stops it from starting while processes of the
        # previous server remain.
        for stale in (self._folder / "postmaster.pid", socket_folder / f"{SOCKET}.lock"):
            stale.unlink(missing_ok=True)
        settings = {**CONFIGURATION, "unix_socket_directories": str(socket_folder)}
        options = " ".join(f"-c {name}={shlex.quote(value)}" for name, value in settings.items())
        try:
            self._run(
                "pg_ctl", "start", "--timeout=600", "-D", ".", "-l", self._log.name, "-o", options
            )
        except CommandError as error:
            if "shared memory block" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.5)

    def _create(self) -> None:
        """Run initdb in a temporary folder and rename that, so an interruption does no damage."""
        unfinished = self._folder.with_suffix(".new")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(mode=0o700)
        if self._is_root:  # Unlike the server, initdb needs a user id that has an account name.
            shutil.chown(unfinished, "nobody", pwd.getpwnam("nobody").pw_gid)
        locale = [
            "--encoding=UTF8",
            "--locale=C",
            "--locale-provider=builtin",
            "--builtin-locale=C.UTF-8",
        ]
        access = [f"--username={USER}", "--auth-local=trust", "--auth-host=reject"]
        self._run("initdb", "-D", ".", *locale, *access, folder=unfinished)
        unfinished.rename(self._folder)

    def _lock_line(self, number: int) -> str | None:
        """Read a line of postmaster.pid, unless that file was copied from another folder."""
        with suppress(OSError, IndexError):
            lines = (self._folder / "postmaster.pid").read_text().split("\n")
            if self._folder.samefile(lines[1]):
                return lines[number]
        return None

    def _socket_folder(self) -> Path | None:
        return Path(named) if (named := self._lock_line(4)) else None

    def _choose_socket_folder(self) -> Path:
        """Choose the socket's folder. It is the same after a restart, so the URL stays valid."""
        if len(bytes(self._folder)) <= LONGEST_SOCKET_FOLDER and SIMPLE_PATH.fullmatch(
            str(self._folder)
        ):
            return self._folder
        if folder := self._outside_socket_folder():
            return folder
        # TMPDIR is not used, since its path may be too long as well.
        folder = Path(tempfile.mkdtemp(prefix=self._socket_prefix, dir="/tmp"))
        if self._is_root:
            os.chown(folder, self._folder.stat().st_uid, self._folder.stat().st_gid)
        self._socket_link.unlink(missing_ok=True)
        self._socket_link.symlink_to(folder)
        return folder

    def _outside_socket_folder(self) -> Path | None:
        """Return the socket folder in /tmp, or None if this cluster has none of its own."""
        with suppress(OSError):
            folder = self._socket_link.readlink()
            is_ours = folder.stat().st_uid == self._folder.stat().st_uid
            if is_ours and folder.name.startswith(self._socket_prefix):
                return folder
        return None

    def _chown_from_nobody(self) -> None:
        """Change the owner of the cluster's files from `nobody` to ID_UNDER_ROOT.

        The top folder is changed last, so that an interrupted run is resumed the next time.
        """
        nobody = pwd.getpwnam("nobody").pw_uid
        if self._folder.stat().st_uid != nobody:
            return
        for folder, _, names in os.walk(self._folder, topdown=False, followlinks=True):
            for path in (*(Path(folder, name) for name in names), Path(folder)):
                if path.exists() and path.stat().st_uid == nobody:
                    os.chown(path, ID_UNDER_ROOT, ID_UNDER_ROOT)

    def _as_owner(self, folder: Path) -> dict[str, Any]:
        return _as_user(folder.stat().st_uid, folder.stat().st_gid) if self._is_root else {}

    def _check_reachable(self, path: Path, setting: str) -> None:
        user = _as_user(ID_UNDER_ROOT, ID_UNDER_ROOT)
        for folder in [*reversed(path.parents), path] if self._is_root else []:
            if subprocess.call(["/bin/sh", "-c", 'test -x "$0"', folder], **user):
                raise CommandError(
                    f"PostgreSQL does not run as root, and other users cannot enter {folder}. "
                    f"Set {setting} to a folder outside it, or run Pasaje as an ordinary user."
                )

    def _run(self, program: str, *arguments: str, folder: Path | None = None) -> None:
        done = subprocess.run(
            [self._programs / program, *arguments],
            cwd=folder or self._folder,
            env={"PATH": os.defpath, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            # Ctrl-C must reach only Pasaje, which then stops PostgreSQL cleanly.
            start_new_session=True,
            check=False,
            **self._as_owner(folder or self._folder),
        )
        if done.returncode != 0:
            if is_full(self._folder.parent):
                raise CommandError(
                    f"PostgreSQL's {program} failed because the disk of {self._folder} is full. "
                    "Make room there, but delete nothing in that folder."
                )
            logged = self._log.read_text(errors="replace") if self._log.exists() else ""
            cause = "\n".join([done.stderr.strip(), *logged.splitlines()[-4:]])
            raise CommandError(f"PostgreSQL's {program} failed in {self._folder}:\n{cause}")


def _as_user(user: int, group: int) -> dict[str, Any]:
    return {"user": user, "group": group, "extra_groups": []}


@asynccontextmanager
async def private_postgres(settings: Settings) -> AsyncIterator[str]:
    """Keep Pasaje's own PostgreSQL running during the block, and yield its URL.

    The file locks are released even if the command is killed.
    """
    cluster = Cluster(await POSTGRES.install(settings), make_data_dir(settings.data_dir))
    start_stop_lock = FileLock(settings.data_dir / "postgres.lock", mode=0o600)

    def ensure_running() -> str:
        with start_stop_lock:
            fcntl.flock(users, fcntl.LOCK_SH)
            return cluster.url() or cluster.start()

    async def keep_running() -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if not cluster.is_alive():
                log.warning("PostgreSQL has stopped, and is being started again")
                try:
                    await asyncio.to_thread(ensure_running)
                except (CommandError, OSError) as error:  # The disk may be full for now.
                    log.error("%s", error)

    with _open_private(settings.data_dir / "postgres.users") as users:
        try:
            url = ensure_running()
            async with in_background(keep_running()):
                yield url
        finally:
            with start_stop_lock:
                if _try_exclusive_lock(users):
                    cluster.stop()
                fcntl.flock(users, fcntl.LOCK_UN)


@contextmanager
def serve_lock(settings: Settings) -> Iterator[None]:
    """Hold a lock that stops a second `pasaje serve` from using this data folder.

    No lock is taken for an external database, which any number of servers may share.
    """
    if settings.database_url:
        yield
        return
    with _open_private(make_data_dir(settings.data_dir) / "serve.lock") as lock:
        if not _try_exclusive_lock(lock):
            raise CommandError(
                f"Another `pasaje serve` is already running on {settings.data_dir}. "
                "Stop it, or set PASAJE_DATA_DIR to another folder."
            )
        yield


def require_existing(settings: Settings) -> None:
    """Raise CommandError if no database URL is set and the data folder has no database.

    This keeps a mistyped path from being treated as a new installation.
    """
    if not (settings.database_url or (settings.data_dir / FOLDER).exists()):
        raise CommandError(
            f"{settings.data_dir} has no database. Check PASAJE_DATA_DIR, or run `pasaje serve`."
        )


def _open_private(path: Path) -> IO[bytes]:
    path.touch(mode=0o600)
    return path.open("rb")


def _try_exclusive_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
