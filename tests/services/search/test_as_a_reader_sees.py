"""Spellings, front matter and offers, through every door."""

import pytest

from tests.support.assistant import assistant_of
from tests.support.browsing import visitor_of
from tests.support.client import refused

NAMES = "Celipín ran.\n\nCelipillo hid, and celipín.\n\n😀 Cilipín slept.\n\nFelipe woke."
RULE = (
    "---\ntitle: <b>Mooring</b>\n\n# a: b\ntags: [sea]\nstatus: deprecated\n---\n\nTie two knots."
)
SPELLINGS = [
    {"text": "Celipín", "count": 2},
    {"text": "Celipillo", "count": 1},
    {"text": "Cilipín", "count": 1},
]
LABELS = {"title": "<b>Mooring</b>", "tags": ["sea"], "status": "deprecated"}


@pytest.fixture
def book(owner, team):
    return owner.new_book(team, {"a.md": NAMES, "rule.md": RULE})


def search(user, team, **asked):
    return visitor_of(user).get(f"/teams/{team}", params={"by": "words", **asked})


def test_each_spelling_is_counted_whatever_the_page(owner, team, book, cli):
    asked = {"query": "Celipín", "alternatives": ["Celipillo", "Nadie"], "fuzzy": True, "limit": 1}
    selection = "... on ContentMatches { spellings { text count } }"
    assert owner.call("searchContent", selection, bookToken=book, **asked)["spellings"] == SPELLINGS
    with assistant_of(owner) as assistant:
        assert assistant.data("search_content", book_token=book, **asked)["spellings"] == SPELLINGS
    page = search(owner, team, book=book, query="Celipín", alternatives="Celipillo\r\n", fuzzy="on")
    assert "Celipín (2), Celipillo (1), Cilipín (1)" in page.text()
    assert page.follow("Find and replace").value("alternatives").split() == ["Celipillo", "Cilipín"]
    said = cli.run(
        "search", "Celipín", "--book", book, "--literal", "--fuzzy", "--also", "Celipillo"
    )
    assert "1  Cilipín" in said.stderr


def test_replace_takes_the_same_list(owner, book):
    asked = {"find": "Celipín", "alternatives": ["Celipillo", "Cilipín"], "replacement": "Nino"}
    owner.call("replaceText", bookToken=book, **asked)
    assert owner.contents(book)["a.md"].startswith("Nino ran.\n\nNino hid, and celipín.\n\n😀 Nino")


@pytest.mark.parametrize(
    ("alternatives", "code"),
    [(["a"] * 21, "TOO_LARGE"), (["a" * 1001] * 2, "TOO_LARGE"), ([" "], "INVALID")],
)
def test_bad_alternatives_are_refused(owner, book, alternatives, code):
    with refused(code):
        owner.find(book, "a", alternatives=alternatives)
    with refused(code):
        owner.call(
            "replaceText", bookToken=book, find="a", replacement="", alternatives=alternatives
        )


def test_a_deprecated_rule_is_seen_to_be_at_every_door(owner, team, book, cli):
    selection = "... on SemanticHits { hits { heading frontMatter { title tags status } } }"
    hits = owner.call("semanticSearch", selection, bookToken=owner.indexed(book), query="two knots")
    assert hits["hits"][0] == {"heading": None, "frontMatter": LABELS}
    assert hits["hits"][1]["frontMatter"] is None
    with assistant_of(owner) as assistant:
        for tool in ("search_content", "semantic_search"):
            assert "status: deprecated" in assistant.text(tool, book_token=book, query="two knots")
    assert "<b>Mooring</b> rule.md §5 deprecated #sea" in search(owner, team, query="knots").text(
        ".source"
    )
    assert "status: deprecated" in cli.run("search", "knots", "--book", book, "--literal").stdout


def test_front_matter_is_counted_only_once_it_stops_being_front_matter(owner, team):
    book = owner.new_book(team, {"a.md": RULE})
    assert owner.book(book, "counts { words }")["counts"]["words"] == 3
    owner.write(book, {"a.md": f"Hi.\n\n{RULE}"})
    assert owner.book(book, "counts { words }")["counts"]["words"] == 14


def test_the_console_ignores_a_space_after_a_name_and_says_where_a_page_is(owner, team):
    owner.new_book(team, {"a.md": "Nela. " * 110})
    page = search(owner, team, query="Nela ").follow("Next page")
    assert "Showing 51–100 of 110." in page.text()


def test_the_console_offers_what_the_accents_of_a_query_hide(owner, team):
    owner.new_book(team, {"a.md": "The *Petrel's*\u00a0mast."})
    page = search(owner, team, query="The Pétrel’s mast").follow("Show 1 occurrence")
    assert "mast" in page.text(".hits")


def test_every_door_finds_what_a_reader_sees_unless_told_to_be_exact(owner, team, cli):
    book = owner.new_book(team, {"a.md": "María y Maria."})
    with assistant_of(owner) as assistant:
        for exact, total in ((False, 2), (True, 1)):
            asked = {"query": "Maria", "exact": exact}
            assert (
                assistant.data("search_content", book_token=book, **asked)["total_count"] == total
            )
            page = search(owner, team, query="Maria", **({"exact": "on"} if exact else {}))
            assert f"{total} occurrence" in page.text()
    said = cli.run("search", "Maria", "--book", book, "--literal", "--exact")
    assert "1 occurrence" in said.stderr


@pytest.mark.parametrize("query", ["Mary", "mary", "Máry"])
def test_the_link_to_replace_offers_the_books_own_spelling_of_what_was_asked(owner, team, query):
    book = owner.new_book(team, {"a.md": "It may, it may, as many may. *Mary* met Marry."})
    form = search(owner, team, book=book, query=query, fuzzy="on").follow("Find and replace")
    assert [form.value(name) for name in ("replacement", "alternatives")] == ["Mary", "Marry"]


def test_every_door_says_that_structured_files_were_left_out_and_have_some(owner, team, cli):
    files = {"a.scene": '{"text": "The mast fell."}', "b.md": "The fog fell."}
    book = owner.new_book(team, files, kind="SCRIPT")
    selection = "... on ContentMatches { totalCount structuredCount }"
    found = owner.call("searchContent", selection, bookToken=book, query="mast")
    assert (found["totalCount"], found["structuredCount"]) == (0, 1)
    with assistant_of(owner) as assistant:
        told = assistant.text("search_content", book_token=book, query="mast")
    assert "Structured files were left out, and have 1." in told
    said = cli.run("search", "mast", "--book", book, "--literal")
    assert "left out, and have 1 occurrence" in said.stderr
    page = search(owner, team, query="mast")
    assert "only in structured files" in page.text()
    assert "a.scene" in page.follow("Show 1 occurrence").text(".hits")
    assert "a.scene" in search(owner, team, query="fell").follow("Show 2 occurrences").text(".hits")


def test_a_file_given_as_the_folder_is_searched(owner, book):
    assert owner.find(book, "i", folder="rule.md")["files"][0]["path"] == "rule.md"
    assert {hit["path"] for hit in owner.ask(owner.indexed(book), "i", folder="a.md")["hits"]} == {
        "a.md"
    }
