"""Pasaje hands Alembic a connection. Its own command line uses PASAJE_DATABASE_URL instead."""

import asyncio
import importlib
import os
import pkgutil

from alembic import context
from alembic.operations import MigrateOperation, Operations
from sqlalchemy import Connection
from sqlalchemy.util import await_

import models
from models.base import Base
from models.engine import open_engine

# The comments on tables and columns are in the migrations alone, so the models are not asked.
COMPARISONS = ["alembic.autogenerate.*", "~alembic.autogenerate.comments"]


@Operations.register_operation("run_script")
class RunScript(MigrateOperation):
    """Gives migrations `op.run_script`. Released ones call it, so what it does must not change."""

    @classmethod
    def run_script(cls, operations: Operations, sql: str) -> None:
        """Run several statements. `op.execute` prepares its SQL, so it takes only one."""
        await_(operations.get_bind().connection.driver_connection.execute(sql))


def is_ours(name: str | None, kind: str, _parents: object) -> bool:
    return not (kind == "table" and name and name.startswith("pgqueuer"))


def run(connection: Connection) -> None:
    for module in pkgutil.iter_modules(models.__path__, "models."):
        importlib.import_module(module.name)  # This adds its tables to the metadata.
    context.configure(
        connection,
        target_metadata=Base.metadata,
        include_name=is_ours,
        compare_server_default=True,
        autogenerate_plugins=COMPARISONS,
    )
    with context.begin_transaction():
        context.run_migrations()


async def run_on(url: str) -> None:
    engine = open_engine(url)
    async with engine.begin() as connection:
        await connection.run_sync(run)
    await engine.dispose()


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:
    asyncio.run(run_on(os.environ["PASAJE_DATABASE_URL"]))
