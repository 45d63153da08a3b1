"""The one way to open a transaction: as a caller, or in one of three other roles."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import asyncpg
from sqlalchemy import event, func, select, text
from sqlalchemy.exc import DBAPIError, DisconnectionError, IntegrityError, SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, create_async_engine
from sqlalchemy.util import greenlet_spawn

from models.base import WELL_FORMED_TOKEN

APP_ROLE = "pasaje_app"
WORKER_ROLE = "pasaje_worker"
SIGN_IN_ROLE = "pasaje_sign_in"
OWNER_ROLE = "none"  # To Postgres, the role that logged in.

CONNECT_SECONDS = 10
STATEMENTS_KEPT = 100

Transaction: TypeAlias = AsyncSession
Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

# Every setting is local, so nothing is left on a pooled connection. All statements go by key: a
# sequential scan is only ever chosen from statistics that a large commit has just outdated.
BECOME = """
    SELECT set_config('role', :role, true),
           set_config('pasaje.token', :token, true),
           set_config('pasaje.narrowed', :narrowed, true),
           set_config('pasaje.team', :team, true),
           set_config('statement_timeout', :time_limit, true),
           set_config('enable_seqscan', 'off', true),
           set_config('jit', 'off', true)
"""


class DatabaseDown(Exception):
    """No connection could be made."""


@dataclass(frozen=True)
class Caller:
    """Who asks. The database is told only the token, and works out the rest itself."""

    token_id: str
    user_id: str
    is_operator: bool = False
    full_access: bool = True
    read_only: bool = False
    limited_to_books: bool = False

    def narrowed(self) -> "Caller":
        """With no more than a scoped token may do, in the database too."""
        return replace(self, full_access=False, is_operator=False)


class Database:
    def __init__(
        self,
        url: str,
        *,
        pool_url: str | None = None,
        pool_size: int = 10,
        statement_seconds: float = 0,
    ) -> None:
        """`pool_url` is a pooler's, in transaction mode. All but listening goes through it."""
        self._url, self._time_limit = url, f"{round(statement_seconds * 1000)}ms"
        self._engine = open_engine(
            pool_url or url, is_pooler=bool(pool_url), pool_size=pool_size, max_overflow=0
        )

    def acting_as(self, caller: Caller | None) -> AbstractAsyncContextManager[Transaction]:
        """A request's transaction. With no caller, it sees nothing."""
        return self._transaction(_identity(APP_ROLE, self._time_limit, caller))

    @asynccontextmanager
    async def directly_as(self, caller: Caller | None) -> AsyncIterator[Connection]:
        """The same, for the statements of `models.direct`."""
        begin = _begin_as(_identity(APP_ROLE, self._time_limit, caller))
        pooled = await greenlet_spawn(self._engine.sync_engine.raw_connection)
        connection: Connection = pooled.driver_connection  # type: ignore[assignment]
        is_clean = False
        try:
            await connection.execute(begin)
            yield connection
            await connection.execute("COMMIT")
            is_clean = True
        except Exception:
            if not connection.is_closed():
                await connection.execute("ROLLBACK")
                is_clean = True
            raise
        finally:  # A connection that may still be in the transaction is never used again.
            await greenlet_spawn(pooled.close if is_clean else pooled.invalidate)

    def signing_in(self) -> AbstractAsyncContextManager[Transaction]:
        """Before there is a caller. It sees accounts and passwords, and no team or book."""
        return self._transaction(_identity(SIGN_IN_ROLE, self._time_limit))

    async def go_on_as(self, tx: Transaction, caller: Caller) -> None:
        """For the rest of a transaction in which that caller has just signed in."""
        await tx.execute(text(BECOME), _identity(APP_ROLE, self._time_limit, caller))

    def as_worker(self, team_id: str = "") -> AbstractAsyncContextManager[Transaction]:
        """The worker's transaction. It sees the passages of that one team."""
        return self._transaction(_identity(WORKER_ROLE, team=team_id))

    def as_owner(self) -> AbstractAsyncContextManager[Transaction]:
        """Past row security: for the operator's commands, never for a request."""
        return self._transaction(_identity(OWNER_ROLE))

    @asynccontextmanager
    async def queue_connection(self) -> AsyncIterator[Connection]:
        """A lasting connection as the worker, on which it listens for jobs."""
        connection = await asyncpg.connect(self._url)
        try:
            await connection.execute(f"SET ROLE {WORKER_ROLE}")
            yield connection
        finally:
            connection.terminate()

    async def answers(self) -> bool:
        try:
            async with asyncio.timeout(2), self.acting_as(None):
                return True
        except (
            OSError,
            DatabaseDown,
            SQLAlchemyError,
            asyncpg.PostgresError,
            asyncpg.InterfaceError,
        ):
            return False

    async def close(self) -> None:
        await self._engine.dispose()

    @asynccontextmanager
    async def _transaction(self, identity: dict[str, str]) -> AsyncIterator[Transaction]:
        async with AsyncSession(self._engine, expire_on_commit=False) as tx, tx.begin():
            await tx.execute(text(BECOME), identity)
            yield tx


def _identity(
    role: str, time_limit: str = "0", caller: Caller | None = None, team: str = ""
) -> dict[str, str]:
    return {
        "role": role,
        "time_limit": time_limit,
        "token": caller.token_id if caller else "",
        "narrowed": "on" if caller and not caller.full_access else "",
        "team": team,
    }


def _begin_as(identity: dict[str, str]) -> str:
    """In one round trip, which takes no parameters: so the token is held to its form."""
    if identity["token"] and not WELL_FORMED_TOKEN.fullmatch(identity["token"]):
        raise ValueError("The caller's token is malformed")
    return "BEGIN; " + re.sub(r":(\w+)", lambda name: f"'{identity[name[1]]}'", BECOME)


async def lift_time_limit(tx: Transaction) -> None:
    """For taking text away, which must work however much there is of it."""
    await tx.execute(text("SET LOCAL statement_timeout = 0"))


async def lock(tx: Transaction, name: str) -> None:
    """Until the transaction ends. For what has no row to lock."""
    await tx.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


def open_engine(url: str, *, is_pooler: bool = False, **options: Any) -> AsyncEngine:
    """asyncpg reads the URL itself, so libpq's parameters, such as `sslmode`, work."""

    async def connect() -> Connection:
        try:
            cache_size = 0 if is_pooler else STATEMENTS_KEPT
            return await asyncpg.connect(
                url, timeout=CONNECT_SECONDS, statement_cache_size=cache_size
            )
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise DatabaseDown from error

    # Behind a pooler, the next transaction may be on another connection: no statement can be kept.
    unnamed = {"prepared_statement_cache_size": 0, "prepared_statement_name_func": lambda: ""}

    def adapted() -> Any:
        dbapi: Any = engine.dialect.dbapi
        return dbapi.connect(async_creator_fn=connect, **(unnamed if is_pooler else {}))

    engine = create_async_engine(
        "postgresql+asyncpg://",
        creator=adapted,
        hide_parameters=True,  # Or a logged error would quote users' text.
        **options,
    )
    event.listen(engine.sync_engine, "checkout", _replace_if_closed)
    return engine


def _replace_if_closed(connection: Any, *_: object) -> None:
    """After Postgres has restarted. It costs no round trip."""
    if connection.driver_connection.is_closed():
        raise DisconnectionError


async def driver_connection(tx: Transaction) -> Connection:
    """The asyncpg connection under a transaction, for a library that takes one."""
    pooled = await (await tx.connection()).get_raw_connection()
    connection: Connection = pooled.driver_connection  # type: ignore[assignment]
    return connection


def driver_error(error: BaseException | None) -> BaseException | None:
    """What asyncpg raised, if this is a wrapping of that."""
    if isinstance(error, DBAPIError) and error.orig:
        return error.orig.__cause__ or error.orig
    return error.__cause__ if isinstance(error, DatabaseDown) else error


@contextmanager
def explained(**by_constraint: Exception) -> Iterator[None]:
    """Raises the given error when the constraint, or trigger's rule, of that name is broken."""
    try:
        yield
    except (IntegrityError, asyncpg.IntegrityConstraintViolationError) as error:
        name = getattr(driver_error(error), "constraint_name", "")
        if name in by_constraint:
            raise by_constraint[name] from None
        raise
