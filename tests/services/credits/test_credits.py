from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest

from tests.support.client import outcome, refused
from tests.support.installation import Installation
from tests.support.waiting import until
from tests.support.words import fresh_word

pytestmark = pytest.mark.quick


def book_with(pasaje, owner, credits):
    team = pasaje.team(owner, credits)
    return team, owner.indexed(owner.new_book(team, {"a.md": "Sea."}))


def test_an_entry_says_who_what_and_the_balance_after_it(owner, team, member):
    book, editor = owner.new_book(team, {"a.md": "Sea."}), member("EDITOR")
    assert editor.ask(book, "sea")["creditsCharged"] == 2
    selection = (
        "ledger(first: 1) { nodes { kind amount balanceAfter user { email } book { token } } }"
    )
    assert owner.team(team, selection)["ledger"]["nodes"] == [
        {
            "kind": "SEARCH",
            "amount": -2,
            "balanceAfter": 998,
            "user": {"email": editor.email},
            "book": {"token": book},
        }
    ]
    assert editor.team(team, f"creditBalance {selection}") == {"creditBalance": 998, "ledger": None}


def test_40_searches_at_once_with_credits_for_5_give_5_answers(pasaje, owner):
    team, book = book_with(pasaje, owner, credits=10)
    with ThreadPoolExecutor(40) as pool:
        results = list(pool.map(lambda n: outcome(owner.ask, book, f"sea {n}"), range(40)))
    assert sorted(results) == ["INSUFFICIENT_CREDITS"] * 35 + ["OK"] * 5
    assert (owner.balance(team), owner.ledger(team)) == (0, [10, -2, -2, -2, -2, -2])


def test_a_search_that_cannot_be_paid_for_does_not_reach_the_model(pasaje, owner, model):
    (_, book), word = book_with(pasaje, owner, credits=1), fresh_word()
    with refused("INSUFFICIENT_CREDITS", "too_few_credits", price=2):
        owner.ask(book, word)
    assert model.texts_with(word) == []


def test_repeats_that_arrive_together_are_all_answered_for_the_last_credits(pasaje, owner):
    team, book = book_with(pasaje, owner, credits=2)
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda _: owner.ask(book, "sea", idempotencyKey="k"), range(12)))
    assert all(answer["hits"] for answer in answers)
    assert sorted(answer["creditsCharged"] for answer in answers) == [0] * 11 + [2]
    assert owner.ledger(team) == [2, -2]


def test_a_retry_after_a_time_out_is_one_charge(owner, team, model):
    book, word = owner.indexed(owner.new_book(team, {"a.md": "Sea."})), fresh_word()
    with model.holding(word), pytest.raises(httpx.ReadTimeout):
        owner.ask(book, word, idempotencyKey="k", timeout=0.3)
    assert owner.ask(book, word, idempotencyKey="k")["hits"]
    assert owner.ledger(team) == [1000, -2]


def test_a_client_that_hangs_up_is_not_charged(pasaje, owner, team, model, monkeypatch):
    book, word, finished = owner.indexed(owner.new_book(team, {"a.md": "Sea."})), fresh_word(), []
    search = type(pasaje.services.semantic)
    ask = search.ask

    async def watched(*args, **kwargs):
        finished.append(await ask(*args, **kwargs))
        return finished[0]

    monkeypatch.setattr(search, "ask", watched)
    with model.holding(word):
        with pytest.raises(httpx.ReadTimeout):
            owner.ask(book, word, timeout=0.3)
        assert owner.balance(team) == 1000
    until(lambda: finished)
    assert owner.ledger(team) == [1000]


def test_a_failed_search_neither_costs_nor_uses_up_its_key(owner, team, model):
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    with model.refusing(500), refused("MODEL_UNAVAILABLE"):
        owner.ask(book, "sea", idempotencyKey="k")
    assert owner.ask(book, "land", idempotencyKey="k")["creditsCharged"] == 2
    assert owner.ledger(team) == [1000, -2]


def test_a_key_with_other_arguments_is_a_conflict(owner, team):
    book, other, empty = (owner.new_book(team, {"a.md": text}) for text in ("Sea.", "Sea.", ""))
    owner.ask(book, "sea", idempotencyKey="k")
    assert outcome(owner.ask, book, "land", idempotencyKey="k") == "CONFLICT"
    assert outcome(owner.ask, book, "sea", history=True, idempotencyKey="k") == "CONFLICT"
    assert outcome(owner.ask, other, "sea", idempotencyKey="k") == "CONFLICT"
    assert outcome(owner.ask, empty, "sea", idempotencyKey="k") == "CONFLICT"


def test_a_key_belongs_to_one_caller_and_team_for_24_hours(pasaje, owner, team, member):
    book, (_, elsewhere) = owner.new_book(team, {"a.md": "Sea."}), book_with(pasaje, owner, 9)

    def charged(user, book):
        return user.ask(book, "sea", idempotencyKey="k")["creditsCharged"]

    def age_keys(hours):
        aged = "UPDATE idempotency_keys SET created_at = now() - $2::interval WHERE team_id = $1"
        pasaje.sql(aged, team, timedelta(hours=hours))

    assert [charged(owner, book), charged(member("EDITOR"), book), charged(owner, elsewhere)] == [
        2
    ] * 3
    age_keys(23)
    assert charged(owner, book) == 0
    age_keys(25)
    assert [charged(owner, book), charged(owner, book)] == [2, 0]


def test_a_repeat_runs_again_under_todays_permissions(owner, team, member):
    book, editor = owner.new_book(team, {"a.md": "Sea.", "b.md": "Land."}), member("EDITOR")
    editor.ask(book, "sea", idempotencyKey="k")
    owner.mark(book, "a.md")
    assert [hit["path"] for hit in editor.ask(book, "sea", idempotencyKey="k")["hits"]] == ["b.md"]
    owner.remove(team, editor)
    assert outcome(editor.ask, book, "sea", idempotencyKey="k") == "NOT_FOUND"


def test_at_price_0_searches_are_unmetered(postgres, model):
    with Installation(postgres, model, search_price=0) as pasaje:
        user = pasaje.user()
        team, book = book_with(pasaje, user, credits=0)
        assert user.passages(book, "sea") == ["Sea."]
        assert user.ledger(team) == []


def test_only_an_operator_grants(pasaje, owner, team):
    assert outcome(owner.grant, team, 5) == "FORBIDDEN"
    assert outcome(pasaje.user().grant, team, 5) == "NOT_FOUND"
    assert pasaje.operator.grant(team, 5)["balanceAfter"] == 1005


@pytest.mark.parametrize("key", [None, "k"])
def test_a_bad_grant_is_refused(pasaje, owner, team, key):
    def grant(team, amount):
        return outcome(pasaje.operator.grant, team, amount, idempotencyKey=key)

    assert (grant(team, 0), grant(team, 2**31 - 1)) == ("INVALID", "TOO_LARGE")
    assert grant("tm_" + "0" * 24, 5) == grant("nonsense", 5) == "NOT_FOUND"
    assert owner.ledger(team) == [1000]


def test_a_repeated_grant_returns_its_first_entry(pasaje, owner, team):
    with ThreadPoolExecutor(6) as pool:
        entries = list(
            pool.map(lambda _: pasaje.operator.grant(team, 5, idempotencyKey="k"), range(6))
        )
    assert entries == [entries[0]] * 6
    assert outcome(pasaje.operator.grant, team, 6, idempotencyKey="k") == "CONFLICT"
    assert owner.ledger(team) == [1000, 5]


def test_under_concurrent_grants_and_charges_each_entry_follows_from_the_last(pasaje, owner):
    team, book = book_with(pasaje, owner, credits=3)

    def act(n):
        return outcome(pasaje.operator.grant, team, 3) if n % 3 else outcome(owner.ask, book, "sea")

    with ThreadPoolExecutor(12) as pool:
        posted = list(pool.map(act, range(60))).count("OK")
    entries = pasaje.sql(
        "SELECT balance_after, sum(amount) OVER (ORDER BY number) FROM ledger_entries "
        "WHERE team_id = $1 ORDER BY number",
        team,
    )
    assert len(entries) == posted + 1
    assert all(recorded == running for recorded, running in entries)
    assert entries[-1][0] == owner.balance(team)
