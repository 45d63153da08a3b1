"""The connection pool and its transactions. Each transaction runs as a given identity."""

import asyncio
import enum
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeAlias, cast

import asyncpg
import sqlalchemy
from sqlalchemy import ClauseElement, NullPool, func, select, text
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.util import greenlet_spawn

from models.engine import (
    CONNECT_SECONDS,
    TRIAL_WRITE,
    Connection,
    DatabaseDown,
    connect,
    detect_full_disk,
    is_disk_full_error,
    is_full,
    open_engine,
    response_timeout,
    split_hosts,
)
from models.identities import (
    NOBODY,
    OWNER,
    WORKER,
    Identity,
    SessionSettings,
    as_caller_sql,
    caller_settings,
    set_identity_sql,
)
from models.queues import FairQueue, Overloaded, Work, work_queues

PROBE_SECONDS = 2
# A write for the health check. It touches no table, but its commit waits for a synchronous standby
# as a real write's would.
TRIAL_COMMIT = """
    SELECT pg_logical_emit_message(true, 'pasaje', '')
    WHERE current_setting('synchronous_standby_names') <> ''
"""

DIALECT = PGDialect_asyncpg(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


class Transaction(AsyncSession):
    """A SQLAlchemy session for one transaction. `driver` is the underlying asyncpg connection."""

    def __init__(
        self, connection: sqlalchemy.Connection, session_settings: SessionSettings
    ) -> None:
        super().__init__(expire_on_commit=False)
        self.sync_session.bind = connection
        self.driver = _driver(connection)
        # If an error rolls this transaction back, these callbacks run in a new transaction.
        self.after_rollback: list[Callable[[Transaction], Awaitable[object]]] = []
        self._session_settings = session_settings

    async def set_identity(self, who: Identity, *, after: str = "") -> None:
        """Act as `who` from now on. The SQL in `after` is run first, in the same round trip."""
        await self._send_pending()
        async with response_timeout(self.driver, CONNECT_SECONDS):
            await self.driver.execute(after + set_identity_sql(who, self._session_settings))

    async def fetch(self, sql: str, *arguments: object) -> list[asyncpg.Record]:
        return await self.driver.fetch(sql, *arguments)

    async def end(self, command: str) -> None:
        await self._send_pending()
        await self.driver.execute(command)

    async def rollback(self) -> NoReturn:
        raise NotImplementedError("Its block ends a transaction. For a trial, pass keep=False.")

    commit = rollback

    async def _send_pending(self) -> None:
        if self.in_transaction():  # Otherwise the session has not been used.
            await self.flush()


class Autocommit(NamedTuple):
    """An object with the `fetch` of a `Transaction`, which commits each statement separately."""

    fetch: Callable[..., Awaitable[list[asyncpg.Record]]]


Runner: TypeAlias = Transaction | Autocommit


class Health(enum.Enum):
    WELL = enum.auto()
    DISK_FULL = enum.auto()
    UNREACHABLE = enum.auto()


class Database:
    """The pool of connections, and the queues in which teams wait for them."""

    def __init__(
        self,
        owner_url: str,
        *,
        login_url: str | None = None,
        pooler_url: str | None = None,
        pool_size: int = 10,
        pool_seconds: float = 30,
        turn_seconds: float = 120,
        statement_seconds: float = 0,
        search_path: str = "public",
        folder: Path | None = None,
    ) -> None:
        """Set up the pool, without connecting yet.

        `login_url` connects as a role that has no privileges of its own. `pooler_url` points to a
        pooler in transaction mode. `folder` holds the database's files, if they are on this
        machine.
        """
        self._folder = folder
        self._direct_url = login_url or owner_url
        self._session_settings = SessionSettings(round(statement_seconds * 1000), search_path)
        self._has_pooler = bool(pooler_url)
        self._longest_statement = statement_seconds + CONNECT_SECONDS if statement_seconds else None
        self.turn_seconds, self._work_queues = turn_seconds, work_queues(pool_size, turn_seconds)
        share = max(1, pool_size * 3 // 5)
        self._places = FairQueue("pool", width=pool_size, share=share, seconds=pool_seconds)
        self._owner = open_engine(owner_url, isolation_level="AUTOCOMMIT", poolclass=NullPool)
        self._engine = open_engine(
            pooler_url or self._direct_url,
            None
            if pooler_url
            else set_identity_sql(NOBODY, self._session_settings, for_session=True),
            is_pooler=bool(pooler_url),
            isolation_level="AUTOCOMMIT",  # So that SQLAlchemy sends no BEGIN of its own.
            poolclass=NullPool,
        )
        # This list is the pool, and `_places` limits its size. SQLAlchemy's own pool added more
        # time than a statement takes.
        self._idle: list[sqlalchemy.Connection] = []

    def turn(self, work: Work, queue_key: str) -> AbstractAsyncContextManager[None]:
        """Wait for a slot in the queue for `work`. Raise Overloaded if the wait is too long."""
        return self._work_queues[work].turn(queue_key)

    @asynccontextmanager
    async def transaction(self, who: Identity, *, keep: bool = True) -> AsyncIterator[Transaction]:
        """Open a transaction as `who`. It commits unless the block raises or `keep` is false."""
        with detect_full_disk(self._folder):
            async with self._places.turn(who.queue_key), self._transaction(who, keep) as tx:
                yield tx

    @asynccontextmanager
    async def _transaction(self, who: Identity, keep: bool) -> AsyncIterator[Transaction]:
        is_owner = who is OWNER
        connection = await (_connect(self._owner) if is_owner else self._connection())
        tx, has_ended = Transaction(connection, self._session_settings), False
        try:
            await tx.set_identity(who, after="BEGIN;")
            yield tx
            await tx.end("COMMIT" if keep else "ROLLBACK")
            has_ended = True
        except Exception:
            if not tx.driver.is_closed():
                await _undo(tx, who)
                has_ended = True
            raise
        finally:
            await greenlet_spawn(_release, tx, connection, has_ended, keep=not is_owner)
            if not connection.closed:
                self._idle.append(connection)

    async def _connection(self) -> sqlalchemy.Connection:
        """Return the most recently used idle connection, whose caches are warm, or open one."""
        while self._idle:
            if not _driver(connection := self._idle.pop()).is_closed():
                return connection
            await greenlet_spawn(connection.invalidate)
        return await _connect(self._engine)

    def autocommit(self, who: Identity) -> Autocommit:
        """Return a runner that sends each statement as its own transaction, in one round trip.

        `who` must be a `Caller` or NOBODY.
        """
        return Autocommit(partial(self._fetch_autocommit, who))

    async def _fetch_autocommit(
        self, who: Identity, sql: str, *arguments: object
    ) -> list[asyncpg.Record]:
        if not self._has_pooler:
            with (
                detect_full_disk(self._folder),
                suppress(asyncpg.DivisionByZeroError, asyncpg.InsufficientPrivilegeError),
            ):
                async with self._places.turn(who.queue_key):
                    return await self._fetch(
                        as_caller_sql(sql, len(arguments)), *arguments, *caller_settings(who)
                    )
        async with self.transaction(who) as tx:
            return await tx.fetch(sql, *arguments)

    async def _fetch(self, sql: str, *arguments: object) -> list[asyncpg.Record]:
        connection = await self._connection()
        try:
            async with response_timeout(driver := _driver(connection), self._longest_statement):
                return await driver.fetch(sql, *arguments)
        finally:
            self._idle.append(connection)

    @asynccontextmanager
    async def direct_connection(self) -> AsyncIterator[Connection]:
        """Connect as the worker role, bypassing any pooler, for LISTEN and session-level locks."""
        connection = await connect(self._direct_url, f"SET ROLE {WORKER.role}")
        try:
            yield connection
        finally:
            connection.terminate()

    async def follow_primary(self) -> None:
        """Probe the primary server forever, and look for a new one when it stops answering.

        Finding a new primary closes the connections to the old primary. Without this loop, that
        would happen only when a request opened a new connection.
        """
        _, hosts, _ = split_hosts(self._direct_url.partition("?")[0])
        while len(hosts) > 1:
            with suppress(Exception):  # Requests and /readyz report an outage.
                async with AsyncExitStack() as stack:
                    async with asyncio.timeout(PROBE_SECONDS):
                        connection = await stack.enter_async_context(self.direct_connection())
                    while True:
                        await asyncio.sleep(PROBE_SECONDS / 4)
                        async with response_timeout(connection, PROBE_SECONDS):
                            await connection.execute("SELECT")
            await asyncio.sleep(PROBE_SECONDS / 4)

    async def health(self) -> Health:
        """Check that the database answers and can still write."""
        if self._folder and is_full(self._folder):
            return Health.DISK_FULL
        try:
            async with asyncio.timeout(PROBE_SECONDS), self.transaction(NOBODY) as tx:
                await tx.driver.execute(f"{TRIAL_WRITE}; {TRIAL_COMMIT}")
        except (asyncpg.ConfigurationLimitExceededError, asyncpg.InsufficientPrivilegeError):
            # The server forbids the trial's temporary file or WAL message, which is not a fault.
            pass
        except (
            OSError,
            DatabaseDown,
            Overloaded,
            SQLAlchemyError,
            asyncpg.PostgresError,
            asyncpg.InterfaceError,
        ) as error:
            return Health.DISK_FULL if is_disk_full_error(error) else Health.UNREACHABLE
        return Health.WELL

    async def close(self) -> None:
        while self._idle:
            await greenlet_spawn(self._idle.pop().close)


async def _undo(tx: Transaction, who: Identity) -> None:
    """Roll back, and then run the `after_rollback` callbacks in a new transaction."""
    await tx.driver.execute("ROLLBACK")
    if steps := list(tx.after_rollback):
        await tx.close()
        await tx.set_identity(who, after="BEGIN;")
        for step in steps:
            await step(tx)
        await tx.end("COMMIT")


async def _connect(engine: AsyncEngine) -> sqlalchemy.Connection:
    return await greenlet_spawn(engine.sync_engine.connect)


def _driver(connection: sqlalchemy.Connection) -> Connection:
    return cast(Connection, connection.connection.driver_connection)


def _release(
    tx: Transaction, connection: sqlalchemy.Connection, has_ended: bool, *, keep: bool
) -> None:
    """End the session, and close its connection unless `keep` is set and it is reusable."""
    is_usable = False
    try:
        if not has_ended:  # The connection may still be in a transaction, so it is never reused.
            connection.invalidate()
        if tx.in_transaction():
            tx.sync_session.close()
        is_usable = not (connection.invalidated or connection.in_transaction())
    finally:
        if not (keep and is_usable):
            connection.close()


async def lift_time_limit(tx: Transaction) -> None:
    """Remove the statement timeout, for deletions that must finish however large they are."""
    await tx.execute(text("SET LOCAL statement_timeout = 0"))


async def lock(tx: Transaction, name: str) -> None:
    """Take an advisory lock until the transaction ends, for something that has no row to lock."""
    await tx.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


class Statement:
    """A statement that is compiled once and run on the driver itself.

    Searches use this class, since SQLAlchemy's overhead for each call was longer than the query
    itself.
    """

    def __init__(self, statement: ClauseElement) -> None:
        compiled = statement.compile(dialect=DIALECT)
        assert isinstance(compiled, SQLCompiler)
        self._sql = str(compiled)
        self._parameters = [
            (name, bind, bind.type.dialect_impl(DIALECT).bind_processor(DIALECT))
            for name in compiled.positiontup or ()
            for bind in [compiled.binds[name]]
        ]

    async def rows(self, tx: Runner, /, **values: Any) -> list[asyncpg.Record]:
        arguments = []
        for name, bind, process in self._parameters:
            value = values[name] if bind.required else bind.effective_value
            arguments.append(process(value) if process else value)
        return await tx.fetch(self._sql, *arguments)

    async def value(self, tx: Runner, /, **values: Any) -> Any:
        """Return the first column of the first row, or None."""
        rows = await self.rows(tx, **values)
        return rows[0][0] if rows else None
