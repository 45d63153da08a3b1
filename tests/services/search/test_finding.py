"""What a semantic search takes into account, and what it leaves out."""

import base64
import random

import pytest

from tests.alembic.formats.make import DIMENSIONS, EMAIL, PASSWORD
from tests.support.client import User, refused
from tests.support.installation import Installation
from tests.support.model import StubModel
from tests.support.project import FORMATS
from tests.support.words import fresh_word, joined, story

TABLE = "| Level | Wait |\n|---|---|\n| One | 15 minutes |"


def places(answer):
    return [(hit["path"], hit["paragraph"]) for hit in answer["hits"]]


def shown(user, book, query, field="prose", **more):
    selection = f"... on SemanticHits {{ hits {{ {field} }} }}"
    answer = user.call("semanticSearch", selection, bookToken=book, query=query, **more)
    return [hit[field] for hit in answer["hits"]]


def test_of_two_equal_paragraphs_the_one_near_the_name_wins_even_after_a_move(owner, team, model):
    name, cry, filler = f"{fresh_word()} came in.", "She wept by the stove.", story(12)
    book = owner.indexed(owner.new_book(team, {"a.md": joined([name, cry, *filler, cry])}))
    question = f"{name.split()[0]} wept by the stove"
    assert places(owner.ask(book, question))[0] == ("a.md", 2)
    owner.write(book, {"a.md": joined([cry, *filler, name, cry])})
    assert places(owner.ask(book, question))[0] == ("a.md", 15)
    assert model.texts_with(name) == [name]


def test_strong_matches_keep_their_order_in_scores_under_1(owner, team):
    book = owner.new_book(team, {"1.md": "The old brass key turned.", "2.md": "The old brass key."})
    exact, close = (hit["score"] for hit in owner.ask(book, "the old brass key")["hits"])
    assert 1 > exact > close > 0.8


def test_context_stops_at_the_end_of_a_file(owner, team):
    files = {"1.md": "Irene came in.", "2.md": "She wept.", "3.md": "Far off.", "4.md": "She wept."}
    hits = owner.ask(owner.new_book(team, files), "Irene wept")["hits"]
    second, fourth = (hit["score"] for hit in hits if hit["passage"] == "She wept.")
    assert second == pytest.approx(fourth)


def test_rephrasings_find_what_the_question_alone_does_not_for_one_charge(owner, team):
    text = [*story(9), "She slammed the drawer.", *story(9)]
    book = owner.indexed(owner.new_book(team, {"a.md": joined(text)}))
    rephrasings = ["a cold stare", "she slammed a drawer", "bitter words"]
    assert places(owner.ask(book, "resentment", rephrasings=rephrasings))[0] == ("a.md", 10)
    assert owner.ledger(team) == [1000, -2]


@pytest.mark.parametrize(
    ("values", "code", "reason", "quoted"),
    [
        ({"rephrasings": [*"abcde"]}, "INVALID", "too_many_rephrasings", {"amount": 5}),
        ({"rephrasings": ["a", " "]}, "INVALID", "query_blank", {"field": "rephrasings"}),
        ({"rephrasings": ["a" * 2001]}, "TOO_LARGE", "query_too_long", {"field": "rephrasings"}),
        ({"beforePath": "b.md"}, "NOT_FOUND", "no_file_at_path", {"path": "b.md"}),
        ({"beforePath": ""}, "INVALID", "path_empty", {}),
        ({"beforePath": "a.md\0"}, "INVALID", "path_has_nul", {}),
    ],
)
def test_a_bad_option_is_named_and_free(owner, team, values, code, reason, quoted):
    with refused(code, reason, **quoted):
        owner.ask(owner.new_book(team, {"a.md": "Sea."}), "sea", **values)
    assert owner.ledger(team) == [1000]


def test_before_a_file_is_by_reading_order_and_takes_one_book(owner, team):
    book = owner.new_book(team, {"2.md": "A ban, in passing.", "10.md": "Ban.", "11.md": "Ban."})
    assert places(owner.ask(book, "ban", beforePath="10.md")) == [("2.md", 1)]
    assert owner.ask(book, "ban", beforePath="2.md")["creditsCharged"] == 0
    with refused("INVALID", "before_path_needs_book"):
        owner.ask(None, "ban", teamToken=team, beforePath="10.md")


@pytest.mark.parametrize("other", [{"rephrasings": ["fog"]}, {"beforePath": "b.md"}])
def test_a_key_does_not_pay_for_another_search(owner, team, other):
    book = owner.new_book(team, {"a.md": "Sea.", "b.md": "Sea."})
    owner.ask(book, "sea", idempotencyKey="k")
    with refused("CONFLICT"):
        owner.ask(book, "sea", idempotencyKey="k", **other)


def test_the_best_hits_can_be_had_in_reading_order(owner, team):
    files = {"10.md": "Ban.", "2.md": "A ban, in passing.\n\nThe ban.", "1.md": "Fog."}
    answer = owner.ask(owner.new_book(team, files), "ban", limit=3, order="READING")
    assert places(answer) == [("2.md", 1), ("2.md", 2), ("10.md", 1)]


@pytest.mark.parametrize(("question", "passage"), [("头发", "頭髮"), ("頭髮", "头发")])
def test_chinese_is_found_in_either_script(owner, team, question, passage):
    book = owner.new_book(team, {"a.md": passage, "b.md": f"{passage[0]}上"})
    asked_so, as_written = (owner.ask(book, query)["hits"][0] for query in (question, passage))
    assert (asked_so, asked_so["passage"]) == (as_written, passage)


def test_a_team_may_have_books_in_both_scripts(owner, team):
    for text in ("鍾離聽見鐘聲", "钟离听见钟声"):
        owner.indexed(owner.new_book(team, {"a.md": text}))
    assert len(owner.ask(None, "锺离听见钟声了吗", teamToken=team)["hits"]) == 2


def test_a_row_is_ranked_and_shown_with_its_column_names_as_they_are_now(owner, team):
    book = owner.new_book(team, {"a.md": f"{TABLE}\n\n* * *"})
    assert shown(owner, book, "wait one") == ["Level: One; Wait: 15 minutes", "Level; Wait"]
    assert shown(owner, book, "wait one", "passage")[0] == "| One | 15 minutes |"
    owner.write(book, {"a.md": TABLE.replace("Wait", "Delay")})
    assert shown(owner, book, "delay one")[0] == "Level: One; Delay: 15 minutes"


def test_front_matter_asides_and_pictures_are_not_embedded_and_keep_their_numbers(
    owner, team, model
):
    word, picture = fresh_word(), base64.b64encode(random.Random(1).randbytes(150_000)).decode()
    text = f"---\ntag: {word}\n---\n\n%% {word} %%\n\nMap: ![](data:image/png;base64,{picture})"
    book = owner.indexed(owner.new_book(team, {"a.md": text}))
    (hit,) = owner.ask(book, "map")["hits"]
    assert (hit["paragraph"], hit["passage"]) == (4, "Map: ![](data:…)")
    assert model.texts_with(word) == model.texts_with(picture[2000:2040]) == []
    assert owner.find(book, word)["totalCount"] == 2


def test_history_gives_the_version_that_has_the_remembered_words(owner, team):
    (rest,) = story(1)
    book = owner.new_book(team, {"a.md": f"{rest[:250]} crimson"})
    owner.write(book, {"a.md": f"{rest[:250]} scarlet"})

    def found(colour):
        (hit,) = owner.ask(owner.indexed(book), f"{rest[:250]} {colour}", history=True)["hits"]
        return hit["passage"].split()[-1]

    assert [found("crimson"), found("scarlet"), found("")] == ["crimson", "scarlet", "scarlet"]


def test_a_new_book_says_at_once_that_the_model_is_down(owner, team, model):
    word = fresh_word()
    with model.refusing(503, when=lambda texts: word in texts):
        book = owner.new_book(team, {"a.md": word})
        selection = "... on SemanticHits { index { state failure } }"
        index = owner.call("semanticSearch", selection, bookToken=book, query="sea")["index"]
    assert (index["state"], "embedding model fails" in index["failure"]) == ("BUILDING", True)


def test_an_upgrade_cuts_markup_again_and_the_book_stays_searchable(program, postgres):
    url = postgres.new_database()
    program.output("restore", FORMATS / "0001-markup.dump", database_url=url)
    with StubModel(DIMENSIONS) as model:
        with model.holding("Level") as arrived, Installation(postgres, model, url) as upgraded:
            assert arrived.wait(30)
            owner = User(upgraded.url).get_in("signIn", email=EMAIL, password=PASSWORD)
            teams = owner.query("{ teams { nodes { books { nodes { token } } } } }")["teams"]
            book = teams["nodes"][0]["books"]["nodes"][0]["token"]
            assert shown(owner, book, "boats") == ["The boats slept."]
        with Installation(postgres, model, url) as upgraded:
            owner.url = upgraded.url
            rows = {"Level; Wait", "Level: One; Wait: 15 minutes"}
            assert set(shown(owner, owner.indexed(book), "wait")) == {*rows, "The boats slept."}
            assert (len(owner.scenes(book)), model.texts_with("slept")) == (2, [])
