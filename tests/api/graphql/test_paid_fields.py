"""A search is answered, or it is free."""

import pytest

from tests.support.client import refused
from tests.support.installation import Installation

SEARCH = """found: semanticSearch(input: {bookToken: $b, query: "sea"}) {
    ... on SemanticHits { hits { passage } } }"""
FAILS = 'teams(after: "no cursor") { nodes { name } }'


@pytest.mark.parametrize("fields", [f"{SEARCH} {FAILS}", f"{FAILS} ... {{ {SEARCH} }}"])
def test_a_search_beside_a_field_that_nulls_the_data_is_not_charged(owner, team, fields):
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    assert owner.post(f"query($b: ID!) {{ {fields} }}", b=book).json()["data"] is None
    assert owner.ask(book, "sea")["creditsCharged"] == 2  # A stray one would be done by now.
    assert owner.ledger(team) == [1000, -2]


def test_a_search_beside_a_field_that_is_null_alone_is_answered_in_its_place(owner, team):
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    fails = 'book(token: $b) { files(after: "no cursor") { nodes { path } } }'
    data = owner.post(f"query($b: ID!) {{ {SEARCH} {fails} __typename }}", b=book).json()["data"]
    assert list(data.values()) == [{"hits": [{"passage": "Sea."}]}, None, "Query"]
    assert owner.ledger(team) == [1000, -2]


def test_hits_that_are_too_long_to_be_sent_are_not_charged(postgres, model):
    with Installation(postgres, model, max_answer_characters=100) as pasaje:
        user = pasaje.user()
        team = pasaje.team(user)
        book = user.indexed(user.new_book(team, {"a.md": "Sea " * 50}))
        with refused("TOO_LARGE", "answer_too_large", setting="PASAJE_MAX_ANSWER_CHARACTERS"):
            user.ask(book, "sea")
        assert user.ledger(team) == [1000]
