"""What is generated, and what it is generated from, agree."""

import re
import subprocess
import sys

import asyncpg
import pytest
from alembic import command

from models.engine import open_engine
from models.migrate import alembic_config
from pasaje.database import connected
from tests.alembic.schema import SCHEMA, comments_in, dumped_entries, schema_files
from tests.support.installation import Installation
from tests.support.project import ROOT

STATEMENT = re.compile(r"(?:--.*\n|\$\$(?s:.*?)\$\$|[^;])++;")


def written_files():
    return {path.name: path.read_text("utf-8") for path in SCHEMA.iterdir()}


async def schema_made_by(statements, url):
    """The files are in reading order, so a statement that comes too early is tried again."""
    async with connected(url) as connection:
        await connection.execute("SET check_function_bodies = off")
        while statements:
            failed = {}
            for statement in statements:
                try:
                    await connection.execute(statement)
                except asyncpg.PostgresError as error:
                    failed[statement] = error
            assert len(failed) < len(statements), failed
            statements = list(failed)
    return {
        (name, kind): sorted(sql.splitlines()) if kind == "ACL" else sql
        for name, kind, sql in await dumped_entries(url)
    }


def test_the_schema_files_are_what_the_migrations_make(postgres):
    made = postgres.portal.call(schema_files, postgres.migrated_database())
    assert written_files() == made, "Run: python -m tests.alembic.schema"


def test_the_schema_files_lose_nothing_of_the_dump(postgres):
    run, written = postgres.portal.call, "".join(written_files().values())
    entries = run(dumped_entries, postgres.migrated_database())
    # The dump is loaded too, because PostgreSQL regroups some conditions when it reads them again.
    dump = [entry.sql for entry in entries if entry.kind != "COMMENT"]
    from_dump = run(schema_made_by, dump, postgres.new_database())
    assert run(schema_made_by, STATEMENT.findall(written), postgres.new_database()) == from_dump

    unwrapped = re.sub(r"\n *-- ", " ", written)
    assert [text for text in comments_in(entries).values() if text not in unwrapped] == []


def test_every_table_and_view_has_a_comment(postgres):
    entries = postgres.portal.call(dumped_entries, postgres.migrated_database())
    relations = {f"{kind} {name}" for name, kind, _ in entries if kind in ("TABLE", "VIEW")}
    assert "TABLE books" in relations
    assert relations - comments_in(entries).keys() == set()


def test_no_migration_imports_live_code():
    live = re.compile(r"^\s*(from|import) (api|services|models|pasaje)\b", re.MULTILINE)
    migrations = list((ROOT / "alembic/versions").rglob("*.py"))
    assert migrations
    assert [path.name for path in migrations if live.search(path.read_text("utf-8"))] == []


def test_the_alembic_command_sees_every_model(postgres, monkeypatch):
    monkeypatch.setenv("PASAJE_DATABASE_URL", postgres.migrated_database())
    check = [sys.executable, "-m", "alembic", "check"]
    done = subprocess.run(check, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_migrations_make_the_tables_that_the_models_describe(pasaje):
    async def check():
        engine = open_engine(pasaje.database_url)
        async with engine.connect() as connection:
            await connection.run_sync(lambda sync: command.check(alembic_config(sync)))
        await engine.dispose()

    pasaje.run(check)  # Raises, listing the differences.


@pytest.mark.usefixtures("pasaje")  # Whose migration has made the roles.
def test_it_runs_on_a_database_whose_owner_is_no_superuser(postgres, model):
    postgres.sql("CREATE ROLE landlord LOGIN CREATEROLE")
    postgres.sql(
        "GRANT pasaje_app, pasaje_worker, pasaje_sign_in TO landlord "
        "WITH ADMIN TRUE, SET FALSE, INHERIT FALSE"
    )
    url = postgres.new_database("OWNER landlord")
    postgres.sql("CREATE EXTENSION vector", url=url)
    with Installation(postgres, model, url.replace("//pasaje@", "//landlord@")) as pasaje:
        user = pasaje.user()
        book = user.new_book(
            pasaje.team(user), {"a.md": "Sea.", "skills/b.md": "Fee."}, "KNOWLEDGE"
        )
        assert user.passages(book, "sea") == ["Sea."]
        assert user.contents(book)["skills/b.md"] == "Fee."
        assert pasaje.user().book(book, "title") is None
