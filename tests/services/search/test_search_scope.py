"""Searching a whole team, and narrowing either search."""

import pytest

from tests.support.client import outcome
from tests.support.words import fresh_word


def both(user, book=None, **scope):
    """The paths that each search finds, which must be the same."""
    by_meaning = sorted(hit["path"] for hit in user.ask(book, "coin", **scope)["hits"])
    assert sorted(file["path"] for file in user.find(book, "coin", **scope)["files"]) == by_meaning
    return by_meaning


def test_a_team_search_is_one_charge_over_the_books_that_the_caller_may_read(
    pasaje, owner, team, member
):
    first, _, closed = (owner.new_book(team, {f"{name}.md": "Coin."}) for name in "abc")
    owner.new_book(team, {"skills/d.md": "Coin."}, kind="KNOWLEDGE")
    owner.new_book(pasaje.team(owner), {"e.md": "Coin."})
    owner.restrict(closed)
    assert both(owner, teamToken=team) == ["a.md", "b.md", "c.md"]
    assert owner.ledger(team) == [1000, -2]
    assert both(member("WRITER"), teamToken=team) == ["a.md", "b.md"]
    assert both(owner.with_token(bookTokens=[first]), teamToken=team) == ["a.md"]
    outsider = pasaje.user()
    assert {
        outcome(search, None, "coin", teamToken=team) for search in (outsider.ask, outsider.find)
    } == {"NOT_FOUND"}


def test_a_team_search_says_which_books_are_not_indexed_yet(owner, team, model, monkeypatch):
    def answer():
        selection = (
            "... on SemanticHits { index { state } unindexedBooks hits { path } creditsCharged }"
        )
        found = owner.call("semanticSearch", selection, teamToken=team, query="coin")
        return (
            found["index"]["state"],
            found["unindexedBooks"],
            len(found["hits"]),
            found["creditsCharged"],
        )

    monkeypatch.setattr("services.indexing.status.PATIENCE_SECONDS", 0.1)
    assert answer() == ("READY", [], 0, 0)
    with model.holding(word := fresh_word()):
        slow = owner.new_book(team, {"a.md": word})
        assert answer() == ("BUILDING", [slow], 0, 0)
        owner.indexed(owner.new_book(team, {"b.md": "Coin."}))
        assert answer() == ("UPDATING", [slow], 1, 2)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"bookKinds": ["KNOWLEDGE"]}, ["rules/k.md"]),
        ({"folder": "rules/"}, ["rules/deep/a.txt", "rules/k.md"]),
        ({"fileTypes": [".TXT"]}, ["rules/deep/a.txt"]),
        ({"bookKinds": ["MANUSCRIPT"], "fileTypes": ["md"]}, ["rulesets/b.md"]),
        ({"folder": "rulesets", "fileTypes": ["txt"]}, []),
    ],
)
def test_both_searches_are_narrowed_alike(owner, team, filters, expected):
    owner.new_book(team, {"rules/deep/a.txt": "Coin.", "rulesets/b.md": "Coin."})
    owner.new_book(team, {"rules/k.md": "Coin."}, kind="KNOWLEDGE")
    assert both(owner, teamToken=team, **filters) == expected


def test_a_narrowed_search_gets_its_full_limit_from_behind_better_hits(owner, team):
    book = owner.new_book(team, {"a.md": "Coin.\n\n" * 30, "in/b.md": "Rain.\n\nSnow."})
    assert [hit["path"] for hit in owner.ask(book, "coin", folder="in", limit=2)["hits"]] == [
        "in/b.md"
    ] * 2


@pytest.mark.parametrize("wrong", [{"teamToken": "tm_a"}, {"folder": "../a"}])
def test_a_scope_that_makes_no_sense_is_refused(owner, team, wrong):
    book = owner.new_book(team)
    assert (
        outcome(owner.ask, book, "a", **wrong)
        == outcome(owner.find, book, "a", **wrong)
        == "INVALID"
    )
