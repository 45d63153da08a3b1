import re

import pytest

from tests.support.client import outcome, refused
from tests.support.installation import Installation
from tests.support.waiting import until
from tests.support.words import fresh_word, lines

pytestmark = pytest.mark.quick


def test_a_hit_cites_its_file_commit_and_paragraph(owner, team):
    book = owner.new_book(team)
    commit = owner.write(book, {"a.md": "Rain.", "b/c.md": "# Port\n\n  The old\r\nlighthouse. \n"})
    best, *others = owner.ask(book, "the old lighthouse")["hits"]
    assert best == {
        "bookToken": book,
        "fileToken": owner.file(book, "b/c.md")["token"],
        "commitToken": commit,
        "path": "b/c.md",
        "paragraph": 2,
        "passage": "The old\r\nlighthouse.",
        "score": pytest.approx(0.9, abs=0.1),
        "current": True,
    }
    assert len(others) == 1


def test_a_poor_best_hit_looks_poor_and_is_still_given(owner, team):
    hits = owner.ask(owner.new_book(team, {"a.md": lines(8, "tide")}), "unrelated")["hits"]
    scores = [hit["score"] for hit in hits]
    assert len(scores) == 8
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] <= scores[0] < 0.3


@pytest.mark.parametrize(("limit", "hits"), [({}, 10), ({"limit": 1}, 1), ({"limit": 999}, 50)])
def test_there_are_10_hits_by_default_and_50_at_most(owner, team, limit, hits):
    book = owner.indexed(owner.new_book(team, {"a.md": lines(60, "tide")}))
    assert len(owner.ask(book, "tide", **limit)["hits"]) == hits


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"query": "\u3000\n"}, "INVALID"),
        ({"query": "a\0"}, "INVALID"),
        ({"query": "a" * 2001}, "TOO_LARGE"),
        ({"query": "a", "limit": 0}, "INVALID"),
        ({"query": "a", "idempotencyKey": "\0"}, "INVALID"),
    ],
)
def test_a_bad_question_is_refused_for_free(owner, team, arguments, code):
    assert outcome(owner.ask, owner.new_book(team, {"a.md": "a"}), **arguments) == code
    assert owner.balance(team) == 1000


def test_a_search_needs_a_book(owner):
    with refused("INVALID", "book_or_team"):
        owner.ask(None, "tide")


def test_the_end_of_a_long_paragraph_is_found_and_it_is_one_hit(owner, team, model):
    word = fresh_word()
    long = " ".join(f"filler{n}." for n in range(8000)) + f" {word}" * 30
    book = owner.indexed(owner.new_book(team, {"a.md": f"First.\n\n{long}\n\nLast."}))
    assert max(map(len, model.texts_with("filler"))) < 2000
    hits = owner.ask(book, word)["hits"]
    assert (hits[0]["passage"], len(hits)) == (long, 3)


def test_a_structured_file_is_found_by_its_values(owner, team):
    book = owner.new_book(team, {"a.timeline": '{"id": "e", "events": ["Rain", "No sailing"]}'})
    best = owner.ask(book, "sailing")["hits"][0]
    assert (best["paragraph"], best["passage"]) == (2, "No sailing")


def test_a_rename_to_another_format_renumbers_the_paragraphs(owner, team):
    book = owner.new_book(team, {"a.txt": "# Port\nRain."})
    assert owner.passages(book, "rain") == ["# Port\nRain."]
    owner.move(book, "a.txt", "a.md")
    assert owner.passages(book, "rain") == ["Rain."]


def test_a_deleted_file_is_in_neither_search(owner, team):
    book = owner.indexed(owner.new_book(team, {"a.md": "Old duke.", "b.md": "Bell."}))
    owner.delete(book, "a.md")
    assert owner.passages(book, "duke") == ["Bell."]
    assert owner.find(book, "duke")["totalCount"] == 0


def test_only_the_new_content_of_a_path_is_found(owner, team):
    book = owner.indexed(owner.new_book(team, {"a.md": "Old duke."}))
    owner.write(book, {"a.md": "Young queen."})
    assert owner.passages(book, "duke") == ["Young queen."]
    assert [owner.find(book, word)["totalCount"] for word in ("duke", "queen")] == [0, 1]


def test_with_the_model_down_it_says_so_for_free_and_recovers_at_once(owner, team, model):
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    with (
        model.refusing(503),
        refused("MODEL_UNAVAILABLE", "model_unavailable", cause=re.compile("503")),
    ):
        owner.ask(book, "sea")
    assert owner.ledger(team) == [1000]
    assert owner.passages(book, "sea") == ["Sea."]


def test_a_model_that_never_answers_is_given_up_on(pasaje, owner, team, model, monkeypatch):
    monkeypatch.setattr(pasaje.services.semantic.model, "question_seconds", 0.3)
    book, word = owner.indexed(owner.new_book(team, {"a.md": "Sea."})), fresh_word()
    with model.holding(word), refused("MODEL_UNAVAILABLE"):
        owner.ask(book, word)


def test_no_transaction_is_open_while_the_model_works(pasaje, owner, team, model):
    word = fresh_word()
    with model.holding(word) as arrived:
        owner.new_book(team, {"a.md": word})
        assert arrived.wait(30)
        idle = "SELECT query FROM pg_stat_activity WHERE state = 'idle in transaction'"
        until(lambda: pasaje.sql(idle) == [], seconds=5)


def test_a_team_of_20_paragraphs_beside_one_of_200_000_gets_its_10_hits(postgres, model):
    with Installation(postgres, model, search_price=0) as pasaje:
        small, large = pasaje.user(), pasaje.user()
        book = small.indexed(small.new_book(small.new_team(), {"a.md": lines(20, "tide")}))
        other = large.indexed(large.new_book(large.new_team(), {"a.md": "tide"}))
        # Copies of the one paragraph, each closer to the question than any of the small team's.
        pasaje.sql(
            """
            WITH added AS (
                INSERT INTO passages
                    (team_id, book_id, file_id, since, number, text, words, characters)
                SELECT team_id, book_id, file_id, since, n, text, words, characters
                FROM passages, generate_series(2, 200000) n WHERE book_id = $1 RETURNING id
            )
            INSERT INTO pieces
                (team_id, book_id, passage_id, start, stop, digest, model_id, embedding)
            SELECT team_id, book_id, added.id, start, stop, digest, model_id, embedding
            FROM pieces, added WHERE book_id = $1
            """,
            other,
        )
        assert [hit["bookToken"] for hit in small.ask(book, "tide")["hits"]] == [book] * 10


def test_a_question_that_the_model_refuses_is_not_called_an_outage(owner, team, model):
    book, word = owner.indexed(owner.new_book(team, {"a.md": "Sea."})), fresh_word()
    with (
        model.refusing(413, when=lambda texts: word in texts),
        refused("TOO_LARGE", "question_refused"),
    ):
        owner.ask(book, word)
