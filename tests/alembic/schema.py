"""Writes alembic/schema.sql, from a new database that has had every migration."""

import asyncio
import re

from models.migrate import migrate
from pasaje.backup import run_program
from pasaje.postgres.cluster import private_postgres
from pasaje.settings import Settings
from tests.support.program import reachable_folder
from tests.support.project import ROOT

SCHEMA = ROOT / "alembic/schema.sql"
HEADER = """\
-- The database as the migrations leave it: tables, functions, triggers, policies and grants.
-- It is for reading. `python -m tests.alembic.schema` writes it, and a test keeps it current.
"""
NOISE = re.compile(r"^(--.*|\\(un)?restrict .*|SET .*|SELECT pg_catalog\..*)\n", re.MULTILINE)


async def dumped_schema(url):
    options = "--schema-only", "--no-owner", "--no-comments"
    dump = (await run_program(Settings(), "pg_dump", *options, url=url)).decode()
    plain = re.sub(r"\bpublic\.", "", NOISE.sub("", dump))
    return HEADER + re.sub(r"\n{3,}", "\n\n", plain).rstrip() + "\n"


async def main():
    with reachable_folder() as folder:
        async with private_postgres(Settings(data_dir=folder / "data")) as url:
            await migrate(url)
            SCHEMA.write_text(await dumped_schema(url), "utf-8")


if __name__ == "__main__":
    asyncio.run(main())
