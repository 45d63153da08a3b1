"""Opens connections to the primary server, and classifies their failures.

A URL may list several hosts. The primary is found among them, and connections to a primary that has
been replaced are closed.
"""

import asyncio
import errno
import re
import shutil
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias, cast
from urllib.parse import parse_qsl, unquote, urlencode
from weakref import WeakSet

import asyncpg
from asyncpg import DiskFullError
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

HEAD_START_SECONDS = 0.25
# Reads the server's timeline number from the start of the current WAL file's name. Each promotion
# of a standby starts a higher timeline.
TIMELINE = "SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::integer"

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

CONNECT_SECONDS = 10
STATEMENTS_KEPT = 100
LIBPQ_ONLY = re.compile(
    r"channel_binding|connect_timeout|fallback_application_name|gssencmode|keepalives.*"
    r"|load_balance_hosts|require_auth|sslcertmode|sslcompression|sslsni|tcp_user_timeout"
)
# asyncpg's error has this text after the server has announced that it is closing the connection.
CLOSING_MESSAGE = "another operation (2) is in progress"

# PostgreSQL stops, and cannot start again, without room for another 16 MB WAL file.
LEAST_FREE_BYTES = 32 * 2**20
# This tests a remote server's disk, by spilling 1 MB to a temporary file there.
TRIAL_WRITE = """
    SET LOCAL work_mem = '64kB';
    SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[1000]))
"""


class NoPrimary(ConnectionError):
    """The server is a standby, or a primary that has been replaced."""


class Hosts:
    """Tracks which of a database's hosts is the primary, and the open connections to it."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names, self._primary, self._timeline = names, names[0], 0
        self._connections = WeakSet[Connection]()

    async def connect(self, open_at: Callable[[str], Awaitable[Connection]]) -> Connection:
        """Connect to the primary. The host that was last the primary gets a head start.

        The hosts are tried in parallel, since an unresponsive host would otherwise delay the rest.
        """
        attempts = [asyncio.create_task(self._attempt(one, open_at)) for one in self._names]
        chosen, errors = None, list[Exception]()
        try:
            for attempt in asyncio.as_completed(attempts):
                try:
                    return (chosen := await attempt)
                except Exception as error:
                    errors.append(error)
            # Prefer an error such as a wrong password, which tells more than "is a standby" or "is
            # down".
            raise min(errors, key=lambda error: isinstance(error, OSError))
        finally:
            for task in attempts:
                if not task.cancel() and not task.exception() and task.result() is not chosen:
                    task.result().terminate()

    async def _attempt(
        self, name: str, open_at: Callable[[str], Awaitable[Connection]]
    ) -> Connection:
        if name != self._primary:
            await asyncio.sleep(HEAD_START_SECONDS)
        connection = await open_at(name)
        try:
            timeline = await connection.fetchval(TIMELINE)
            if timeline < self._timeline:
                raise NoPrimary(f"{unquote(name)} is no longer the primary")
        except BaseException:
            connection.terminate()
            raise
        if timeline > self._timeline:
            # Connections to the old primary would hang, or read stale rows if it came back.
            for stale in list(self._connections):
                stale.terminate()
        self._primary, self._timeline = name, timeline
        self._connections.add(connection)
        return connection


@cache
def hosts_named(names: tuple[str, ...]) -> Hosts:
    """Return the shared `Hosts` for these host names.

    All roles share the object, so they all drop their connections to an old primary together.
    """
    return Hosts(names)


def split_hosts(address: str) -> tuple[str, tuple[str, ...], str]:
    """Split a URL without a query string into (scheme and credentials, hosts, path)."""
    scheme, _, rest = address.partition("://")
    authority, slash, path = rest.partition("/")
    account, at, hosts = authority.rpartition("@")
    return f"{scheme}://{account}{at}", tuple(hosts.split(",")), slash + path


class DatabaseDown(Exception):
    """No connection could be opened, or an open connection stopped answering."""


async def open_connection(url: str, **options: Any) -> Connection:
    """Connect with a libpq URL, leaving out the parameters that asyncpg does not know."""
    address, _, query = url.partition("?")
    given = {"target_session_attrs": "primary", **dict(parse_qsl(query))}
    if given.get("channel_binding") == "require":
        # asyncpg lacks channel binding. Verifying the server's certificate also protects against an
        # impostor, so do that instead.
        given = {"sslrootcert": "system", **given, "sslmode": "verify-full"}
    if given.get("sslrootcert") == "system":
        options["ssl"] = ssl.create_default_context()
        del given["sslrootcert"]
    kept = urlencode(
        {name: value for name, value in given.items() if not LIBPQ_ONLY.fullmatch(name)}
    )
    seconds = float(given.get("connect_timeout", 0)) or CONNECT_SECONDS
    start, hosts, path = split_hosts(address)

    async def open_at(host: str) -> Connection:
        try:
            dsn = f"{start}{host}{path}?{kept}"
            return cast(Connection, await asyncpg.connect(dsn, timeout=seconds, **options))
        except asyncpg.TargetServerAttributeNotMatched:
            raise NoPrimary("it is a standby, and not the primary") from None

    if len(hosts) > 1 and given["target_session_attrs"] in ("primary", "read-write"):
        async with asyncio.timeout(seconds):
            connection = await hosts_named(hosts).connect(open_at)
    else:
        connection = await open_at(",".join(hosts))
    _keep_alive(connection._transport.get_extra_info("socket"))  # type: ignore[attr-defined]
    return connection


def _keep_alive(link: socket.socket) -> None:
    """Set TCP keepalives, so that a vanished server is noticed in half a minute, not hours."""
    if link.family != socket.AF_UNIX:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in (
            ("KEEPIDLE", 15),
            ("KEEPINTVL", 5),
            ("KEEPCNT", 3),
            ("USER_TIMEOUT", 30_000),
        ):
            if option := getattr(socket, f"TCP_{name}", None):
                link.setsockopt(socket.IPPROTO_TCP, option, value)


async def connect(url: str, setup: str | None = None, *, is_pooler: bool = False) -> Connection:
    """Open a connection and run the SQL in `setup` on it. Raise DatabaseDown on failure."""
    try:
        connection = await open_connection(
            url, statement_cache_size=0 if is_pooler else STATEMENTS_KEPT
        )
        if setup:
            async with response_timeout(connection, CONNECT_SECONDS):
                await connection.execute(setup)
        return connection
    except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise DatabaseDown from error


@asynccontextmanager
async def response_timeout(connection: Connection, seconds: float | None) -> AsyncIterator[None]:
    """Close the connection and raise DatabaseDown if the block takes longer than `seconds`."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError as error:
        connection.terminate()
        raise DatabaseDown from error


def open_engine(
    url: str, setup: str | None = None, *, is_pooler: bool = False, **options: Any
) -> AsyncEngine:
    # Behind a pooler, the next transaction may run on another server connection, so prepared
    # statements cannot be cached.
    unnamed = {"prepared_statement_cache_size": 0, "prepared_statement_name_func": lambda: ""}

    def adapted() -> Any:
        dbapi: Any = engine.dialect.dbapi
        creator = partial(connect, url, setup, is_pooler=is_pooler)
        return dbapi.connect(async_creator_fn=creator, **(unnamed if is_pooler else {}))

    engine = create_async_engine(
        "postgresql+asyncpg://",
        creator=adapted,
        hide_parameters=True,  # Otherwise a logged error would quote users' text.
        **options,
    )
    return engine


def driver_error(error: BaseException | None) -> BaseException | None:
    """Return the asyncpg error inside a SQLAlchemy error or a DatabaseDown."""
    if isinstance(error, DBAPIError) and error.orig:
        return error.orig.__cause__ or error.orig
    return error.__cause__ if isinstance(error, DatabaseDown) else error


def sqlstate(error: BaseException | None) -> str | None:
    return getattr(driver_error(error), "sqlstate", None)


def is_outage(error: BaseException | None) -> bool:
    """Say whether the error means that the database is down or the connection was lost."""
    if isinstance(error, DBAPIError) and error.connection_invalidated:
        return True
    if isinstance(error, asyncpg.InterfaceError):  # The connection may have closed meanwhile.
        return "closed" in str(error)
    if isinstance(cause := driver_error(error), asyncpg.InternalClientError):
        return CLOSING_MESSAGE in str(cause)
    lost_connection = (sqlstate(error) or "").startswith(("08", "57P"))
    return lost_connection or isinstance(error, DatabaseDown | ConnectionError)


@contextmanager
def constraint_errors(**by_constraint: Exception) -> Iterator[None]:
    """Translate constraint violations in the block into the given exceptions.

    Each keyword is the name of a constraint, or the constraint name that a trigger reports.
    """
    try:
        yield
    except (IntegrityError, asyncpg.IntegrityConstraintViolationError) as error:
        name = getattr(driver_error(error), "constraint_name", "")
        if name in by_constraint:
            raise by_constraint[name] from None
        raise


class StoppedByFullDisk(DatabaseDown):
    """The PostgreSQL server that Pasaje itself runs does not answer, and its disk is full."""


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < LEAST_FREE_BYTES


def is_disk_full_error(error: BaseException | None) -> bool:
    """Say whether a full disk caused the error, in the database or in a temporary file."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return isinstance(error, StoppedByFullDisk) or isinstance(driver_error(error), DiskFullError)


@contextmanager
def detect_full_disk(folder: Path | None) -> Iterator[None]:
    """Turn an outage into StoppedByFullDisk if the database's disk is full."""
    try:
        yield
    except Exception as error:
        if folder and is_outage(error) and is_full(folder):
            raise StoppedByFullDisk from error
        raise
