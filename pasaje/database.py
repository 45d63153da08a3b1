"""Opens the database that the settings name, or the private one, and migrates it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import asyncpg
from alembic.util import CommandError as AlembicError
from sqlalchemy.exc import DBAPIError

from models.database import Database
from models.migrate import migrate
from pasaje.errors import CommandError
from pasaje.postgres.sharing import private_postgres
from pasaje.settings import Settings

OLDEST_POSTGRES = 15
OLDEST_PGVECTOR = [0, 7]  # The first with halfvec.
CONNECT_SECONDS = 10

FACTS = """
    SELECT current_setting('server_encoding'),
           (SELECT coalesce(installed_version, default_version)
            FROM pg_available_extensions WHERE name = 'vector')
"""


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[Database]:
    async with AsyncExitStack() as stack:
        url = settings.database_url or await stack.enter_async_context(private_postgres(settings))
        await _check_server(url)
        await _migrate(url)
        db = Database(url, statement_seconds=settings.max_statement_seconds)
        stack.push_async_callback(db.close)
        yield db


async def _check_server(url: str) -> None:
    try:
        connection = await asyncpg.connect(url, timeout=CONNECT_SECONDS)
    except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise CommandError(
            f"Cannot connect to PostgreSQL: {str(error) or 'it does not answer'}. "
            "Check that it is running and that PASAJE_DATABASE_URL is right."
        ) from None
    try:
        ((encoding, pgvector),) = await connection.fetch(FACTS)
    finally:
        await connection.close()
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


async def _migrate(url: str) -> None:
    try:
        await migrate(url)
    except AlembicError as error:
        raise CommandError(
            f"This database is from a newer Pasaje, or from another program ({error}). "
            "Upgrade Pasaje, or give it a database of its own."
        ) from None
    except (DBAPIError, asyncpg.PostgresError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise CommandError(
            f"The database could not be migrated, and is unchanged: {cause}. Pasaje needs a "
            "database of its own, whose owner may create roles. Unless that is a superuser, have "
            "one run CREATE EXTENSION vector in it first. docs/running.md has more."
        ) from None
