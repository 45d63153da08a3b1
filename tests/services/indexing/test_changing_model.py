"""It takes a `serve` that starts alone to change the installation's model."""

import pytest

from tests.support.client import User, refused
from tests.support.installation import Installation
from tests.support.model import StubModel
from tests.support.waiting import until
from tests.support.words import fresh_word

IN_USE = """SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ShareLock'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


@pytest.fixture
def other():
    with StubModel(64, flavour="other") as other:
        yield other


def test_a_worker_with_another_model_says_so_and_changes_nothing(postgres, model, other, program):
    word = fresh_word()
    with Installation(postgres, model, with_worker=False) as first:
        user = first.user()
        book = user.new_book(first.team(user), {"a.md": word})
    with program.working(database_url=first.database_url, embedding_url=other.url) as worker:
        until(lambda: "another embedding model" in worker.log())
        with Installation(postgres, model, first.database_url) as second:
            user.url = second.url
            assert user.passages(user.indexed(book), word) == [word]
            assert second.sql("SELECT id FROM embedding_models") == [(1,)]
    assert other.texts_with(word) == []


def test_a_server_with_another_model_waits_until_the_last_with_the_old_one_stops(
    postgres, model, other
):
    word = fresh_word()
    with Installation(postgres, model) as old:
        user = old.user()
        team = old.team(user)
        book = user.indexed(user.new_book(team, {"a.md": word}))
        until(lambda: old.sql(IN_USE))
        with Installation(postgres, other, old.database_url) as new:
            there = User(new.url, user.secret)
            with refused("MODEL_UNAVAILABLE", "model_mismatch"):
                there.ask(book, word)
            assert (user.passages(book, word), user.ledger(team)) == ([word], [1000, -2])
            old.close()
            until(lambda: len(new.sql("SELECT id FROM embedding_models")) == 2)
            assert there.passages(there.indexed(book), word) == [word]
