"""Runs the migrations."""

from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from models import hosting
from models.engine import open_engine

HERE = Path(__file__).parent
# The wheel carries the checkout's `alembic` folder as `models/migrations`.
SCRIPTS = HERE / "migrations" if (HERE / "migrations").is_dir() else HERE.parent / "alembic"
ROLES_SCRIPT = SCRIPTS / "versions" / "0001_schema" / "01_roles.sql"
# The lock timeout matters because, while a migration waits for a table's lock, every later request
# for that table waits too.
SET_UP = "SELECT set_config('search_path', $1, true), set_config('lock_timeout', '60s', true)"


def latest_format() -> str | None:
    """Return the id of the newest migration."""
    return ScriptDirectory(SCRIPTS).get_current_head()


def is_known(revision: str) -> bool:
    return any(script.revision == revision for script in ScriptDirectory(SCRIPTS).walk_revisions())


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    return config


async def migrate(url: str, revision: str = "head") -> None:
    """Upgrade the database in one transaction. A lock lets only one process migrate at a time."""
    engine = open_engine(url)
    try:
        async with engine.begin() as connection:
            await connection.execute(select(func.pg_advisory_xact_lock(func.hashtext("migrate"))))
            driver: Any = (await connection.get_raw_connection()).driver_connection
            if await driver.fetchval("SELECT to_regclass('alembic_version')") is None:
                await hosting.create_roles_and_extension(driver)
            await driver.execute(SET_UP, await hosting.search_path(driver))
            earlier = await hosting.relations(driver)
            await connection.run_sync(lambda sync: command.upgrade(alembic_config(sync), revision))
            await hosting.adjust_grants(driver, earlier)
    finally:
        await engine.dispose()
