"""Backs up and restores the database. A backup is one file, in pg_dump's custom format."""

import asyncio
import os
import re
import tempfile
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import asyncpg

from models import hosting
from models.migrate import ROLES_SCRIPT
from pasaje.database import (
    bring_up_to_date,
    cause_of,
    check_format,
    connected,
    database_url,
    stored_format,
)
from pasaje.errors import CommandError
from pasaje.postgres.cluster import require_existing
from pasaje.programs import POSTGRES
from pasaje.settings import Settings

TRANSIENT_TABLES = ("rate_counters", "pgqueuer_log", "form_receipts", "index_snapshots")
# Servers before 17 refuse `transaction_timeout`, and the public schema exists already.
SKIPPED_STATEMENTS = re.compile(
    rb"^(SET transaction_timeout = 0|CREATE SCHEMA public);$", re.MULTILINE
)
VECTOR_TYPE = re.compile(rb"\S+\.halfvec\b")
SERVER_SPECIFIC = re.compile(
    rb"^.* (DEFAULT ACL|ACL - SCHEMA|COMMENT - (SCHEMA|EXTENSION)) .*$", re.MULTILINE
)
COUNT_TABLES = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"


async def back_up(settings: Settings, target: Path) -> None:
    """Dump a consistent snapshot of the database to `target`.

    The server may keep running. The database is not migrated first, since backups are taken before
    upgrades.
    """
    require_existing(settings)
    with _new_file(target) as dump:
        async with database_url(settings) as url:
            if await stored_format(url) is None:
                raise CommandError("This database has no Pasaje data. Check PASAJE_DATABASE_URL.")
            skipped = (f"--exclude-table-data={table}" for table in TRANSIENT_TABLES)
            # Dump only the public schema, since a hosting provider's schemas may be unreadable.
            ours = "--format=custom", "--schema=public"
            await run_program(settings, "pg_dump", *ours, f"--file={dump}", *skipped, url=url)


@contextmanager
def _new_file(path: Path) -> Iterator[str]:
    """Yield the name of a private temporary file, and rename it to `path` if the block succeeds."""
    if path.exists():
        raise CommandError(f"{path} exists, and nothing is overwritten. Name a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".pasaje-", delete=False) as file:
        try:
            yield file.name
            os.fsync(file.fileno())
            Path(file.name).rename(path)
        finally:
            Path(file.name).unlink(missing_ok=True)


async def restore(settings: Settings, source: Path) -> None:
    """Load a backup in one transaction, so that a failure leaves the database empty."""
    source.open("rb").close()
    listed = ("--data-only", "--table=alembic_version", "--file=-", str(source))
    revision = re.search(
        rb"FROM stdin;\n(\w+)\n", await run_program(settings, "pg_restore", *listed)
    )
    if revision is None:
        raise CommandError(f"{source} is not a backup of Pasaje. `pasaje backup` makes one.")
    check_format(revision[1].decode(), str(source))
    async with database_url(settings) as url:
        await _load(settings, source, url, await _prepare(url))
        await bring_up_to_date(url)
        async with connected(url) as connection:
            await hosting.adjust_grants(connection, [])
            await connection.execute("ANALYZE")


async def _prepare(url: str) -> str:
    """Create the roles, which pg_dump leaves out, and return the name of pgvector's schema."""
    async with connected(url) as connection:
        if await connection.fetchval(COUNT_TABLES):
            raise CommandError(
                "This database already has tables, and nothing is overwritten. Set PASAJE_DATA_DIR "
                "to a new folder, or PASAJE_DATABASE_URL to an empty database."
            )
        try:
            await hosting.create_roles_and_extension(connection)
            await connection.execute(ROLES_SCRIPT.read_text("utf-8"))
        except asyncpg.InsufficientPrivilegeError as error:
            raise CommandError(
                f"The database is not ready: {cause_of(error)}. Have a superuser run "
                "the SQL in docs/running/operations.md first."
            ) from None
        return str(await connection.fetchval(hosting.VECTOR_SCHEMA))


async def _load(settings: Settings, source: Path, url: str, vector_schema: str) -> None:
    """Adapt the dump's SQL to this server, and pipe it to psql.

    If the SQL is cut short, nothing is committed.
    """
    whole = ("--single-transaction", "--no-owner", "--file=-", str(source))
    contents = await run_program(settings, "pg_restore", "--list", str(source))
    strictly = ("--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--output={os.devnull}", "--quiet")
    async with (
        _temporary_file(SERVER_SPECIFIC.sub(b"", contents)) as wanted,
        _running(settings, "pg_restore", f"--use-list={wanted}", *whole) as script,
        _running(settings, "psql", *strictly, url=url) as psql,
    ):
        assert script.stdout
        assert psql.stdin
        # If either program fails, its exit status is reported below.
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            tables = SKIPPED_STATEMENTS.sub(b"", await script.stdout.readuntil(b"\nCOPY "))
            part = VECTOR_TYPE.sub(lambda _: f"{vector_schema}.halfvec".encode(), tables)
            while part:
                psql.stdin.write(part)
                await psql.stdin.drain()
                part = await script.stdout.read(2**16)
        psql.stdin.close()
        await _output(psql, "psql")
        await _output(script, "pg_restore")


@asynccontextmanager
async def _temporary_file(data: bytes) -> AsyncIterator[str]:
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(data)
        yield file.name


async def run_program(settings: Settings, program: str, *arguments: str, url: str = "") -> bytes:
    async with _running(settings, program, *arguments, url=url) as process:
        return await _output(process, program)


@asynccontextmanager
async def _running(
    settings: Settings, program: str, *arguments: str, url: str = ""
) -> AsyncIterator[Process]:
    environment = {**os.environ, "PGTARGETSESSIONATTRS": "primary"}  # The URL may override it.
    # Pass the password in the environment, since any local user can read a process's arguments.
    if password := urlsplit(url).password:
        environment["PGPASSWORD"], url = unquote(password), url.replace(f":{password}@", "@", 1)
    process = await asyncio.create_subprocess_exec(
        await POSTGRES.install(settings) / program,
        *([f"--dbname={url}", "--no-password"] if url else []),
        *arguments,
        env=environment,
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        # The buffer must hold all the SQL before the first COPY, which is read in one piece.
        limit=2**22,
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
            await process.communicate()


async def _output(process: Process, program: str) -> bytes:
    printed, stderr_text = await process.communicate()
    if process.returncode:
        cause = stderr_text.decode(errors="replace").strip().partition("\n")[0]
        raise CommandError(f"{cause or f'{program} failed'}. Nothing was changed.")
    return printed
