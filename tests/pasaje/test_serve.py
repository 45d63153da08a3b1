"""The program as an operator meets it: real processes, and a PostgreSQL of its own."""

import os
import re
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from pasaje.postgres.cluster import private_postgres
from pasaje.settings import Settings
from tests.support.browsing import Visitor
from tests.support.client import HTTP, User
from tests.support.installation import Installation
from tests.support.model import StubModel
from tests.support.program import has_ended
from tests.support.waiting import until
from tests.support.words import fresh_word


def test_the_demo_answers_a_question_and_client_commands_then_need_no_settings(program):
    with program.serving("serve", "--demo") as server:
        until(lambda: "Ctrl-C" in server.log())
        assert "2-la-casa.md §3" in server.log()
        assert f"GraphQL: {server.url}/graphql" in server.log()
        link = re.search(r"Console: (\S+)", server.log())[1]
        assert "La marea baja" in Visitor(server.url).get(link).press("Sign in").text()
        assert "the bundled one loads" in program.output("doctor")
        assert "GraphiQL" in HTTP.get(f"{server.url}/graphql", headers={"Accept": "text/html"}).text

        (program.folder / "书.txt").write_text("港口的雾很浓。\n\n猫在炉子旁边睡着了。", "utf-8")
        book = program.last_line("import", "书.txt")
        assert program.output("search", "un gato dormido", "--book", book).startswith("书.txt §2")
        assert stat.S_IMODE((program.data / "local.json").stat().st_mode) == 0o600

        (model_server,) = psutil.Process(server.pid).children()
        model_server.kill()
        until(lambda: HTTP.get(f"{server.url}/readyz").status_code == 503)
        until(lambda: HTTP.get(f"{server.url}/readyz").status_code == 200)
        assert program.output("search", "fog", "--book", book).startswith("书.txt §1")
        parts = [program.postmaster(), *psutil.Process(server.pid).children()]
    assert server.returncode == 0
    until(lambda: all(map(has_ended, parts)), seconds=5)


def test_postgres_is_closed_to_others_and_shared_by_commands_served_or_not(program, model):
    with ThreadPoolExecutor() as pool:
        emails = ["a@example.org", "b@example.org"]
        secret, _ = pool.map(lambda email: program.last_line("user", "create", email), emails)
    assert not (program.data / "postgres/postmaster.pid").exists()

    with program.serving("serve", embedding_url=model.url) as server:
        user = User(server.url, secret)
        assert "The balance is 7" in program.output("credits", "grant", user.new_team(), 7)
        assert "Teams checked: 1" in program.output("credits", "verify")
        password = program.last_line("user", "reset-password", "A@example.org")
        assert user.get_in("signIn", email="a@example.org", password=password).is_signed_in
        assert "already has an account" in program.error("user", "create", "A@Example.org")
        assert HTTP.get(f"{server.url}/readyz").status_code == 200

        assert program.postmaster().uids().effective != 0
        assert program.postmaster().net_connections("inet") == []
        (socket_file,) = (program.data / "postgres").glob(".s.PGSQL.5432")
        assert stat.S_IMODE(socket_file.parent.stat().st_mode) == 0o700


def test_a_copy_of_a_running_data_folder_with_a_long_and_odd_name_is_a_database_apart(
    program, postgres
):
    original, copy = (program.folder / f"año's, {letter * 100}" for letter in "xy")
    cluster = private_postgres(Settings(data_dir=original))
    with postgres.portal.wrap_async_context_manager(cluster) as url:
        subprocess.run(["cp", "-a", original, copy], check=True)
        assert "up to date" in program.output("migrate", data_dir=copy)
        assert postgres.sql("SELECT to_regclass('users')", url=url) == [(None,)]


def test_an_operators_command_does_not_take_a_mistyped_folder_for_an_empty_one(program):
    assert "has no database" in program.error("credits", "verify")
    assert not program.data.exists()


def test_a_worker_alone_indexes_what_is_queued(program, postgres, model):
    word = fresh_word()
    with StubModel() as down, down.refusing(503), Installation(postgres, down) as api:
        user = api.user()
        user.new_book(user.new_team(), {"a.md": word})
    with program.working(database_url=api.database_url, embedding_url=model.url) as worker:
        until(lambda: api.sql("SELECT 1 FROM pieces WHERE embedding IS NOT NULL"))
    assert worker.returncode == 0
    assert not program.data.exists()


def test_a_port_in_use_is_named(program):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in program.error("serve", "--port", port)


def test_a_failed_download_of_postgres_names_the_remedy(program):
    with StubModel() as empty_mirror:
        error = program.error(
            "migrate", cache_dir=program.folder / "cache", conda_channel=empty_mirror.url
        )
    assert "Could not download PostgreSQL" in error
    assert "PASAJE_DATABASE_URL" in error


def test_a_failed_download_of_the_model_names_the_remedy(program):
    with StubModel() as empty_mirror:
        error = program.error(
            *("model-server", "--port", 0),
            cache_dir=program.folder / "cache",
            extra_environment={"HF_ENDPOINT": empty_mirror.url},
        )
    assert "Could not download the model" in error
    assert "PASAJE_EMBEDDING_URL" in error


def test_a_database_that_will_not_do_is_named_with_the_remedy(program, postgres):
    without_pgvector = postgres.new_database()
    postgres.sql(
        "CREATE VIEW pg_available_extensions AS TABLE pg_catalog.pg_available_extensions LIMIT 0",
        url=without_pgvector,
    )
    hidden = f"{without_pgvector}&search_path=public,pg_catalog"
    assert "no pgvector extension. Install" in program.error("migrate", database_url=hidden)

    latin = postgres.new_database(
        "ENCODING LATIN1 LOCALE_PROVIDER libc LOCALE 'C' TEMPLATE template0"
    )
    assert "encoding is LATIN1" in program.error("migrate", database_url=latin)
    missing = latin.replace("/test_", "/missing_")
    assert "Check that it is running" in program.error("migrate", database_url=missing)

    occupied = postgres.new_database()
    postgres.sql("CREATE TABLE users ()", url=occupied)
    assert '"users" already exists' in program.error("migrate", database_url=occupied)
    assert postgres.sql("SELECT to_regclass('pgqueuer')", url=occupied) == [(None,)]


def test_a_bad_setting_is_named(program):
    assert "PASAJE_INDEX_ON: Input should be 'commit' or 'search'" in program.error(
        "serve", index_on="never"
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root runs Postgres as another user.")
def test_root_is_told_when_postgres_cannot_reach_the_data_folder(program):
    program.folder.chmod(0o700)
    assert f"cannot enter {program.folder}. Set PASAJE_DATA_DIR" in program.error("migrate")


def test_the_demo_gets_back_in_without_its_saved_token_and_adds_no_second_sample(program, model):
    for _ in range(2):
        with program.serving("serve", "--demo", embedding_url=model.url) as server:
            until(lambda: "Ctrl-C" in server.log())
            assert (
                "2 occurrences in 2 files" in program.run("search", "galletas", "--literal").stderr
            )
        (program.data / "local.json").unlink()
