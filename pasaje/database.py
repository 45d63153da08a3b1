"""Opens the configured database, or else Pasaje's own PostgreSQL, and checks that it is usable."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import asyncpg
from sqlalchemy.exc import DBAPIError

from models.database import Database
from models.engine import Connection, DatabaseDown, driver_error, open_connection
from models.hosting import can_use_vectors, search_path, shares_sessions, unguarded_tables
from models.migrate import is_known, migrate
from pasaje.errors import CommandError
from pasaje.postgres.cluster import FOLDER, USER, private_postgres
from pasaje.settings import Settings

OLDEST_POSTGRES = 15
OLDEST_PGVECTOR = [0, 7]  # This version added halfvec.
RECOVERY_SECONDS = 600

CREATE_LOGIN_ROLE = """
    DO $$ BEGIN
        PERFORM pg_advisory_xact_lock(hashtext('migrate'));
        IF to_regrole('pasaje_login') IS NULL THEN
            CREATE ROLE pasaje_login LOGIN NOINHERIT
                IN ROLE pasaje_app, pasaje_worker, pasaje_sign_in;
        END IF;
        EXECUTE format('GRANT CONNECT ON DATABASE %I TO pasaje_login', current_database());
    END $$
"""
ENCODING_AND_PGVECTOR = """
    SELECT current_setting('server_encoding'),
           (SELECT coalesce(installed_version, default_version)
            FROM pg_available_extensions WHERE name = 'vector')
"""


@asynccontextmanager
async def database_url(settings: Settings) -> AsyncIterator[str]:
    """Start or find the server, check it, and yield the database owner's URL. Change no data."""
    async with AsyncExitStack() as stack:
        url = settings.database_url or await stack.enter_async_context(private_postgres(settings))
        async with connected(url) as connection:
            if settings.database_url:
                await _refuse_transaction_poolers(settings)
            await _check_server(connection)
        yield url


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[Database]:
    """Start or find the database, migrate it, and yield its pool."""
    async with database_url(settings) as url:
        await bring_up_to_date(url)
        async with database_at(url, settings) as db:
            yield db


@asynccontextmanager
async def database_at(url: str, settings: Settings) -> AsyncIterator[Database]:
    async with connected(url) as connection:
        path = await search_path(connection)
    db = Database(
        url,
        login_url=settings.login_url if settings.database_url else await private_login(url),
        pooler_url=settings.pool_url,
        search_path=path,
        pool_size=settings.pool_size,
        pool_seconds=settings.pool_wait_seconds,
        turn_seconds=settings.turn_wait_seconds,
        statement_seconds=settings.max_statement_seconds,
        folder=None if settings.database_url else settings.data_dir / FOLDER,
    )
    try:
        yield db
    finally:
        await db.close()


async def private_login(url: str) -> str:
    """Create the login role on Pasaje's own PostgreSQL, and return the role's URL.

    The URL has no password, since the Unix socket needs none.
    """
    async with connected(url) as connection:
        await connection.execute(CREATE_LOGIN_ROLE)
    return url.replace(f"//{USER}@", "//pasaje_login@", 1)


@asynccontextmanager
async def connected(url: str) -> AsyncIterator[Connection]:
    """Yield one connection, waiting for a server that is recovering from a crash."""
    deadline = time.monotonic() + RECOVERY_SECONDS
    while True:
        try:
            connection = await open_connection(url)
            break
        except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            if not isinstance(error, asyncpg.CannotConnectNowError) or time.monotonic() > deadline:
                raise CommandError(
                    f"Cannot connect to PostgreSQL: {str(error) or 'it does not answer'}. "
                    "Check that it is running and that PASAJE_DATABASE_URL is right."
                ) from None
        await asyncio.sleep(0.2)
    try:
        yield connection
    finally:
        await connection.close()


async def stored_format(url: str) -> str | None:
    """Return the id of the database's last migration, or None if it has had none.

    Raise CommandError if this release does not know that migration.
    """
    async with connected(url) as connection:
        if await connection.fetchval("SELECT to_regclass('alembic_version')") is None:
            return None
        revision: str | None = await connection.fetchval("SELECT * FROM alembic_version")
    check_format(revision, "This database")
    return revision


def check_format(revision: str | None, what: str) -> None:
    if revision and not is_known(revision):
        raise CommandError(
            f"{what} has format {revision}, from a newer Pasaje or from another program. "
            "Nothing was changed. Upgrade Pasaje, or give it a database of its own."
        )


async def bring_up_to_date(url: str) -> None:
    try:
        await stored_format(url)
        await migrate(url)
    except (DBAPIError, asyncpg.PostgresError) as error:
        cause = cause_of(error)
        raise CommandError(
            f"The database could not be migrated, and is unchanged: {cause}. Pasaje needs a "
            "database of its own. Unless its owner is a superuser, have one run the SQL in "
            "docs/running/operations.md first."
        ) from None


async def check_row_security(db: Database) -> None:
    """Raise CommandError if requests would bypass row security or could not use the database."""
    try:
        async with db.direct_connection():
            unguarded, reaches_vector = await unguarded_tables(db), await can_use_vectors(db)
    except (DatabaseDown, DBAPIError, asyncpg.PostgresError) as error:
        cause = cause_of(error)
        raise CommandError(
            f"Requests cannot use the database: {cause}. Check that PASAJE_LOGIN_URL and "
            "PASAJE_POOL_URL, if they are set, lead to the database of PASAJE_DATABASE_URL, as a "
            "role that docs/running/operations.md describes."
        ) from None
    if not reaches_vector:
        raise CommandError(
            "Requests cannot use pgvector. Have the owner of its schema GRANT USAGE on it to "
            "pasaje_app and pasaje_worker."
        )
    if unguarded:
        faults = "; ".join(f"{role} on {', '.join(names)}" for role, names in unguarded.items())
        raise CommandError(
            f"Requests would bypass row security: {faults}. These roles must be NOSUPERUSER and "
            "NOBYPASSRLS, own nothing and belong to no other role; and every table needs "
            "ENABLE ROW LEVEL SECURITY."
        )


def cause_of(error: Exception) -> str:
    """Describe a database error in one line."""
    cause = driver_error(error)
    return "it did not answer" if isinstance(cause, TimeoutError) else str(cause).partition("\n")[0]


async def _refuse_transaction_poolers(settings: Settings) -> None:
    """Raise CommandError if the database URL or login URL leads to a transaction pooler.

    Prepared statements, LISTEN, SET ROLE and pg_dump all need a session of their own.
    """
    urls = {"PASAJE_DATABASE_URL": settings.database_url, "PASAJE_LOGIN_URL": settings.login_url}
    for name, url in urls.items():
        if url and await shares_sessions(url):
            raise CommandError(
                f"{name} leads to a transaction pooler, such as PgBouncer with pool_mode = "
                "transaction. Nothing was changed. Give it PostgreSQL's direct URL, or a pooler's "
                "in session mode. A transaction pooler goes in PASAJE_POOL_URL."
            )


async def _check_server(connection: Connection) -> None:
    ((encoding, pgvector),) = await connection.fetch(ENCODING_AND_PGVECTOR)
    or_private = "or unset PASAJE_DATABASE_URL to let Pasaje run its own PostgreSQL."
    if connection.get_server_version().major < OLDEST_POSTGRES:
        raise CommandError(f"Pasaje needs PostgreSQL {OLDEST_POSTGRES}+. Upgrade it, {or_private}")
    if pgvector is None or [int(part) for part in pgvector.split(".")[:2]] < OLDEST_PGVECTOR:
        found = f"pgvector {pgvector}" if pgvector else "no pgvector extension"
        raise CommandError(
            f"This PostgreSQL server has {found}. Install pgvector 0.7 or later on it, {or_private}"
        )
    if encoding != "UTF8":
        raise CommandError(f"The database's encoding is {encoding}. Use a UTF8 one, {or_private}")
