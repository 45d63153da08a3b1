"""Real processes, killed. benchmarks/soak.py does the same under load, for minutes."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from sqlalchemy import select

from models.database import Health
from models.engine import is_outage
from models.identities import NOBODY
from pasaje.postgres.cluster import ID_UNDER_ROOT
from tests.support.client import User, outcome
from tests.support.installation import Installation
from tests.support.program import has_ended
from tests.support.waiting import until
from tests.support.words import fresh_word, lines


@pytest.fixture
def program(program, model):
    program.settings["embedding_url"] = model.url
    return program


def kill(*processes):
    for process in processes:
        process.kill()
    until(lambda: all(map(has_ended, processes)))


def test_one_data_folder_through_every_kind_of_end(program, model):
    secret, word = program.new_operator("a@example.org"), fresh_word()
    with program.serving("serve") as server:
        user = User(server.url, secret)
        user.grant(team := user.new_team(), 10)
        book = user.indexed(user.new_book(team, {"a.md": "Sea."}))
        assert "Another `pasaje serve` is already running" in program.error("serve", "--port", 0)

        # PostgreSQL is killed under the server, which explains, and starts it again.
        kill(program.postmaster(), *program.postmaster().children())
        response = user.post("{ viewer { token } }")
        assert (response.status_code, response.headers["Retry-After"]) == (503, "2")
        assert response.json()["errors"][0]["extensions"]["code"] == "DATABASE_UNAVAILABLE"
        until(lambda: outcome(user.ask, book, "sea") == "OK")
        user.write(book, {"b.md": "Written after."})
        user.indexed(book)

        left = program.postmaster()
        server.kill()

    # The next server adopts it. Then all are killed, and the lock file names a living stranger.
    with program.serving("serve") as server:
        assert program.postmaster() == left
        kill(psutil.Process(server.pid), left, *left.children())
    lock = program.data / "postgres/postmaster.pid"
    lock.write_text(lock.read_text().replace(str(left.pid), str(os.getpid()), 1))

    # SIGTERM lets a search that is under way finish.
    with program.serving("serve") as server, ThreadPoolExecutor() as pool:
        user.url = server.url
        assert (list(user.contents(book)), user.balance(team)) == (["a.md", "b.md"], 8)
        with model.holding(word) as arrived:
            answer = pool.submit(user.ask, book, word)
            assert arrived.wait(30)
            server.send_signal(signal.SIGTERM)
            until(lambda: not is_listening(server))
        assert answer.result()["creditsCharged"] == 2
        assert server.wait(30) == 0
    assert not lock.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root runs PostgreSQL as another user")
def test_under_root_a_cluster_that_belonged_to_nobody_gets_an_id_of_its_own(program):
    program.new_operator("a@example.org")
    cluster = program.data / "postgres"
    for path in (cluster, *cluster.rglob("*")):
        shutil.chown(path, "nobody")
    program.output("user", "token", "a@example.org")
    assert {path.stat().st_uid for path in (cluster, *cluster.rglob("*"))} == {ID_UNDER_ROOT}


def is_listening(server):
    return any(one.status == "LISTEN" for one in psutil.Process(server.pid).net_connections())


def test_a_killed_workers_job_is_taken_up_by_another_keeping_what_was_done(
    program, postgres, model
):
    word = fresh_word()
    with Installation(postgres, model, with_worker=False) as api:
        user = api.user()
        with (
            model.holding(word, after=1) as arrived,
            program.working(database_url=api.database_url) as worker,
        ):
            book = user.new_book(user.new_team(), {"a.md": lines(50, word)})
            assert arrived.wait(60)
            worker.kill()
        api.sql(
            "UPDATE pgqueuer SET heartbeat = heartbeat - interval '20 seconds'"
        )  # Spares the wait.
        with Installation(postgres, model, api.database_url):
            user.indexed(book, seconds=20)
    assert len(model.texts_with(word)) == 50 + 19  # Only the batch that was cut off is repeated.


def test_a_connection_that_postgres_says_it_is_ending_counts_as_an_outage(pasaje):
    fields = b"SFATAL\0C57P01\0Mterminating connection\0\0"
    last_word = b"E" + (len(fields) + 4).to_bytes(4) + fields

    async def directly():
        async with pasaje.db.transaction(NOBODY) as tx:
            tx.driver._protocol.data_received(last_word)
            await tx.driver.fetch("SELECT 1")

    async def through_sqlalchemy():
        async with pasaje.db.transaction(NOBODY) as tx:
            tx.driver._protocol.data_received(last_word)
            await tx.execute(select(1))

    for work in (directly, through_sqlalchemy):
        with pytest.raises(Exception, match="in progress") as raised:
            pasaje.run(work)
        assert is_outage(raised.value)
        assert pasaje.run(pasaje.db.health) is Health.WELL
