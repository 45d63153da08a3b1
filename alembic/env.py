"""Pasaje hands Alembic a connection. Its own command line uses PASAJE_DATABASE_URL instead."""

import asyncio
import os

from alembic import context
from sqlalchemy import Connection

from models.base import Base
from models.engine import open_engine


def is_ours(name: str | None, kind: str, _parents: object) -> bool:
    return not (kind == "table" and name and name.startswith("pgqueuer"))


def run(connection: Connection) -> None:
    context.configure(
        connection, target_metadata=Base.metadata, include_name=is_ours, compare_server_default=True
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
