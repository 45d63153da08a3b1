"""A pooler where Pasaje needs sessions of its own."""

import asyncio
from contextlib import contextmanager

import pytest

from models import hosting
from pasaje.database import private_login
from tests.support.program import Program, reachable_folder
from tests.support.scaled_out import PGBOUNCER, pgbouncer

pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed.")

TABLES = "SELECT FROM pg_tables WHERE schemaname = 'public'"


@contextmanager
def pooled(url, **options):
    """Yield the owner's URL through PgBouncer."""
    with reachable_folder() as folder, pgbouncer(folder / "pool", url, **options) as pool_url:
        yield pool_url.replace("pasaje_login@", "pasaje@")


@pytest.mark.parametrize(
    ("options", "is_shared"),
    [
        ({}, True),
        ({"default_pool_size": 1}, True),
        ({"server_round_robin": 1}, True),
        ({"server_reset_query_always": 1}, True),
        ({"pool_mode": "statement"}, True),
        ({"pool_mode": "session"}, False),
        ({"pool_mode": "session", "server_round_robin": 1}, False),
    ],
    ids=str,
)
def test_shared_sessions_are_found_however_the_pooler_hands_them_out(postgres, options, is_shared):
    async def probe(url):
        cold = await hosting.shares_sessions(url)
        return {cold, *await asyncio.gather(*(hosting.shares_sessions(url) for _ in range(2)))}

    with pooled(postgres.url, **{"default_pool_size": 4, **options}) as url:
        assert asyncio.run(probe(url)) == {is_shared}


def test_a_session_pooler_with_one_session_is_not_refused(postgres, monkeypatch):
    monkeypatch.setattr(hosting, "POOLER_SECONDS", 0.2)
    with pooled(postgres.url, pool_mode="session", default_pool_size=1) as url:
        assert not asyncio.run(hosting.shares_sessions(url))


def test_a_transaction_pooler_is_refused_by_name_before_any_change(postgres, model, tmp_path):
    direct = postgres.new_database()
    with pooled(direct) as url:
        program = Program(tmp_path, database_url=url, embedding_url=model.url)
        for command in ("serve --port 0", "user create a@example.org", "backup copy"):
            assert "PASAJE_DATABASE_URL leads to a transaction pooler" in program.error(
                *command.split()
            )
        error = program.error("migrate", database_url=direct, login_url=url)
        assert "PASAJE_LOGIN_URL leads to a transaction pooler" in error
    assert (postgres.sql(TABLES, url=direct), (tmp_path / "copy").exists()) == ([], False)


def test_a_session_pooler_works_for_both_urls(postgres, model, tmp_path):
    direct = postgres.migrated_database()
    postgres.portal.call(private_login, direct)
    with pooled(direct, pool_mode="session", default_pool_size=20) as url:
        login_url = url.replace("pasaje@", "pasaje_login@")
        program = Program(tmp_path, database_url=url, login_url=login_url, embedding_url=model.url)
        with program.serving("serve"):
            program.output("user", "create", "a@example.org")
            program.output("backup", "copy")
