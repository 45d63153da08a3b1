"""A database that a provider manages, and one that stops answering."""

import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from models import engine
from models.database import Database
from models.engine import DatabaseDown
from models.identities import NOBODY
from tests.support.installation import Installation, fetch
from tests.support.words import fresh_word


@pytest.fixture(scope="module")
def provider(postgres):
    """Its owner is no superuser, pgvector is apart, and `guest` gets whatever is made."""
    owner, guest = fresh_word(), fresh_word()
    postgres.sql(f"CREATE ROLE {owner} LOGIN")
    postgres.sql(f"CREATE ROLE {guest} LOGIN")
    postgres.migrated_database()  # So that the roles exist.
    postgres.sql(f"GRANT pasaje_app, pasaje_worker, pasaje_sign_in TO {owner}")
    url = postgres.new_database(f"OWNER {owner}")
    by_default = f"ALTER DEFAULT PRIVILEGES FOR ROLE {owner} IN SCHEMA public"
    for statement in (
        f"CREATE SCHEMA extensions AUTHORIZATION {owner}",
        "CREATE EXTENSION vector SCHEMA extensions",
        "CREATE SCHEMA vault CREATE TABLE keys (key text)",
        f"{by_default} GRANT ALL ON FUNCTIONS TO {guest}",
        f"{by_default} GRANT ALL ON TABLES TO {guest}",
    ):
        postgres.sql(statement, url=url)
    return (url.replace("//pasaje@", f"//{role}@") for role in (owner, guest))


def test_it_searches_leaves_others_connected_but_powerless_and_restores_elsewhere(
    postgres, model, program, provider
):
    url, as_guest = provider
    url += "&channel_binding=prefer&connect_timeout=9&keepalives_idle=30&pgbouncer=true&supa=x"
    with Installation(postgres, model, url) as pasaje:
        user = pasaje.user()
        book = user.indexed(user.new_book(pasaje.team(user), {"a.md": "Sea."}))
        assert user.passages(book, "sea") == ["Sea."]
    powers = """
        SELECT proname FROM pg_proc WHERE prosecdef AND has_function_privilege(oid, 'EXECUTE')
        UNION SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
            AND relkind = 'r' AND has_table_privilege(oid, 'SELECT, TRUNCATE')
    """
    assert postgres.portal.call(fetch, as_guest, powers) == []

    program.output("backup", "copy", database_url=url)
    program.output("restore", "copy", database_url=(plain := postgres.new_database()))
    with Installation(postgres, model, plain) as restored:
        user.url = restored.url
        assert user.passages(book, "sea") == ["Sea."]


def test_a_server_that_accepts_and_says_nothing_is_given_up(postgres):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://a@127.0.0.1:{silent.getsockname()[1]}/a?connect_timeout=0.2"
        with pytest.raises(DatabaseDown):
            postgres.portal.call(engine.connect, url)


def test_a_url_that_requires_channel_binding_gets_a_verified_server_or_none(postgres):
    with socket.create_server(("127.0.0.1", 0)) as impostor, ThreadPoolExecutor() as pool:
        url = f"postgresql://a:secret@127.0.0.1:{impostor.getsockname()[1]}/a"
        attempt = pool.submit(
            postgres.portal.call, engine.open_connection, f"{url}?channel_binding=require"
        )
        with impostor.accept()[0] as link:
            link.recv(8)
            link.sendall(b"N")  # It has no certificate, and offers to go on without TLS.
            with pytest.raises(ConnectionError, match="rejected SSL"):
                attempt.result()


def test_a_connection_that_falls_silent_is_given_up_and_replaced(postgres, pasaje, monkeypatch):
    db = Database(pasaje.database_url, pool_size=1)

    async def backend():
        async with db.transaction(NOBODY) as tx:
            return await tx.driver.fetchval("SELECT pg_backend_pid()")

    frozen = psutil.Process(pasaje.run(backend))
    frozen.suspend()
    try:
        with monkeypatch.context() as patch:
            patch.setattr("models.database.CONNECT_SECONDS", 0.2)
            with pytest.raises(DatabaseDown):
                pasaje.run(backend)
    finally:
        frozen.resume()
    assert pasaje.run(backend) != frozen.pid
    pasaje.run(db.close)
