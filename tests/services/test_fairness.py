"""One team's work is held here, and never timed: what must not wait is seen to finish."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from prometheus_client import REGISTRY

from models.queues import Work
from pasaje.database import connected
from tests.support.client import HTTP, refused
from tests.support.installation import Installation
from tests.support.waiting import until
from tests.support.words import fresh_word

UPLOAD = {"path": "b.md", "base64": "QQ=="}


def waiting(queue):
    return REGISTRY.get_sample_value("pasaje_waiting", {"queue": queue})


@contextmanager
def held_by_another_process(postgres, pasaje, statement):
    with postgres.portal.wrap_async_context_manager(connected(pasaje.database_url)) as connection:
        pasaje.run(connection.execute, f"BEGIN; {statement}")
        yield


@pytest.fixture
def neighbour_works(pasaje):
    user = pasaje.user()
    book = user.indexed(user.new_book(pasaje.team(user), {"a.md": "Fog."}))

    def check():
        user.write(book, {"b.md": "Sea."})
        assert user.book(book, "diff { nodes { paragraphChanges { nodes { kind } } } }")
        assert user.find(book, "fog")["totalCount"] == 1
        assert "Fog." in user.passages(book, "fog")
        assert HTTP.get(f"{pasaje.url}/readyz").status_code == 200

    return check


def test_commits_that_wait_for_a_book_hold_up_no_other_team_and_all_land(
    postgres, pasaje, owner, team, neighbour_works
):
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    lock = f"SELECT FROM book_indexes WHERE book_id = '{book}' FOR UPDATE"
    with ThreadPoolExecutor(20) as pool, held_by_another_process(postgres, pasaje, lock):
        for number in range(20):
            pool.submit(owner.write, book, {f"{number}.md": "A note."})
        until(lambda: waiting("book") >= 19)
        neighbour_works()
        assert owner.find(book, "sea")["totalCount"] == 1
    assert len(owner.contents(book)) == 21


def test_a_team_whose_statements_are_stuck_takes_only_its_share_of_the_pool(
    postgres, pasaje, owner, team, neighbour_works
):
    lock = f"SELECT FROM teams WHERE id = '{team}' FOR UPDATE"
    with ThreadPoolExecutor(12) as pool, held_by_another_process(postgres, pasaje, lock):
        for _ in range(12):
            pool.submit(owner.call, "renameTeam", teamToken=team, name="Stuck")
        until(lambda: waiting("pool") >= 6)
        neighbour_works()


@pytest.mark.parametrize("work", [Work.SCAN, Work.READ, Work.LOAD, Work.CONVERT])
def test_long_work_waits_only_behind_its_own_team(
    postgres, pasaje, owner, team, neighbour_works, work
):
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    call = {
        Work.SCAN: lambda: owner.find(book, "sea"),
        Work.READ: lambda: owner.book(book, "diff { nodes { paragraphChanges { __typename } } }"),
        Work.CONVERT: lambda: owner.call("importFiles", bookToken=book, files=[UPLOAD]),
        Work.LOAD: lambda: owner.ask(book, "sea"),
    }[work]
    turn = postgres.portal.wrap_async_context_manager(pasaje.db.turn(work, team))
    with ThreadPoolExecutor() as pool, turn:
        own = pool.submit(call)
        until(lambda: waiting(work) == 1)
        neighbour_works()
    assert own.result()


def test_a_request_that_has_waited_too_long_is_told_to_retry(postgres, model):
    with Installation(postgres, model, turn_wait_seconds=0.2, max_statement_seconds=2) as pasaje:
        user = pasaje.user()
        book = user.new_book(team := user.new_team())
        locks = "SELECT FROM book_indexes, teams FOR UPDATE"
        with held_by_another_process(postgres, pasaje, locks):
            with refused("RATE_LIMITED", "server_busy"):
                user.write(book, {"a.md": "Sea."})
            with refused("RATE_LIMITED", "server_busy"):
                user.call("renameTeam", teamToken=team, name="Other")


def test_a_book_that_is_behind_is_waited_for_once(pasaje, owner, team, model, monkeypatch):
    monkeypatch.setattr("services.indexing.status.PATIENCE_SECONDS", 0.1)
    book, word = owner.indexed(owner.new_book(team, {"a.md": "Sea."})), fresh_word()
    kind, waits = type(pasaje.services.indexes), []
    wait_for = kind.wait_for
    monkeypatch.setattr(kind, "wait_for", lambda *given: waits.append(1) or wait_for(*given))
    with model.holding(word):
        owner.write(book, {"b.md": word})
        for _ in range(3):
            assert owner.ask(None, "sea", teamToken=team)["index"]["state"] == "UPDATING"
    assert waits == [1]
