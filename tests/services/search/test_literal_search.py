import json
import unicodedata

import pytest

from tests.support.client import outcome

pytestmark = pytest.mark.quick


def paths(user, book, query, **more):
    return [file["path"] for file in user.find(book, query, **more)["files"]]


@pytest.mark.parametrize(
    ("content", "query"),
    [
        (unicodedata.normalize("NFD", "Una canción."), "canción"),
        ("Una canción.", unicodedata.normalize("NFD", "canción")),
        ("船進了林澤港就停了", "林澤"),
        ("100% of 1000", "100%"),
        ("a_b axb", "a_b"),
        ("one \\ two", "\\"),
    ],
)
def test_exactly_what_was_typed_is_found(owner, team, content, query):
    found = owner.find(owner.new_book(team, {"a.md": content}), query)
    assert (found["totalCount"], found["matches"][0]["text"]) == (1, content)


def test_counts_cover_the_book_and_matches_stop_at_the_limit_in_reading_order(owner, team):
    book = owner.new_book(team, {f"{n}.md": "Sea, sea.\nSEA" for n in range(40, 0, -1)})
    found = owner.find(book, "sea", limit=4)
    assert found["totalCount"] == 120
    assert found["files"] == [{"path": f"{n}.md", "count": 3} for n in range(1, 41)]
    cited = [(match["path"], match["line"]) for match in found["matches"]]
    assert cited == [("1.md", 1), ("1.md", 1), ("1.md", 2), ("2.md", 1)]


def test_it_is_free_and_works_while_the_model_is_down(owner, model):
    team = owner.new_team()
    with model.refusing(503):
        assert owner.find(owner.new_book(team, {"a.md": "Sea."}), "sea")["totalCount"] == 1
    assert owner.ledger(team) == []


@pytest.mark.parametrize("spelling", ["md", ".MD", "markdown"])
def test_file_types_narrow_it(owner, team, spelling):
    book = owner.new_book(team, dict.fromkeys(["a.md", "b.markdown", "c.txt", "md"], "Sea."))
    assert paths(owner, book, "sea", fileTypes=[spelling]) == ["a.md", "b.markdown"]


def test_a_structured_file_is_searched_by_its_values_unless_raw(owner, team):
    data = {"id": "señal", "title": "Una\nlarga", "beats": ["La señal", "larga"]}
    book = owner.new_book(team, {"plot.beats": json.dumps(data, indent=1)})
    (match,) = owner.find(book, "señal")["matches"]
    assert (match["line"], match["text"]) == (5, "La señal")
    assert [match["line"] for match in owner.find(book, "larga")["matches"]] == [3, 6]
    assert paths(owner, book, "title") == paths(owner, book, "señal larga") == []
    assert paths(owner, book, '"title":', rawJson=True) == ["plot.beats"]
    assert paths(owner, book, "señal", includeStructured=False) == []


def test_a_script_book_leaves_out_structured_files_that_parse_unless_asked(owner, team):
    files = {"a.scene": '["Faro"]', "broken.scene": '["Faro"', "c.md": "Faro"}
    book = owner.new_book(team, files, kind="SCRIPT")
    assert paths(owner, book, "faro") == ["broken.scene", "c.md"]
    assert paths(owner, book, "faro", includeStructured=True) == list(files)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"query": " "}, "INVALID"),
        ({"query": "a\0"}, "INVALID"),
        ({"query": "a" * 2001}, "TOO_LARGE"),
        ({"query": "a", "exact": True, "loose": True}, "INVALID"),
        ({"query": "a", "exact": True, "fuzzy": True}, "INVALID"),
        ({"query": "a", "limit": 0}, "INVALID"),
        ({"query": "a", "limit": 101}, "TOO_LARGE"),
    ],
)
def test_a_bad_query_is_refused(owner, team, arguments, code):
    assert outcome(owner.find, owner.new_book(team), **arguments) == code


def test_the_options_reach_the_matcher(owner, team):
    book = owner.new_book(team, {"a.md": "I don’t. I Don't. Pardon't."})
    options = [{"exact": True}, {}, {"matchCase": True, "wholeWord": True}]
    assert [owner.find(book, "don't", **chosen)["totalCount"] for chosen in options] == [2, 3, 1]
    assert [owner.find(book, "don’t", loose=loose)["totalCount"] for loose in (False, True)] == [
        1,
        3,
    ]


def test_pages_go_through_every_match_with_its_paragraph_and_offsets(owner, team):
    files = {"a.md": "\ufeff# Sea\n😀 sea\nsea\n\nsea", "b.beats": '{"a": "x", "b": ["y sea"]}'}
    book, after, seen = owner.new_book(team, files), None, []
    selection = """... on ContentMatches { totalCount pageInfo { hasNextPage endCursor }
        matches { paragraph pointer start fileStart } }"""
    for has_next in (True, True, False):
        page = owner.call(
            "searchContent", selection, bookToken=book, query="sea", limit=2, after=after
        )
        assert (page["totalCount"], page["pageInfo"]["hasNextPage"]) == (5, has_next)
        seen += [tuple(match.values()) for match in page["matches"]]
        after = page["pageInfo"]["endCursor"]
    assert seen == [
        (1, None, 2, 3),
        (2, None, 3, 10),
        (2, None, 0, 14),
        (3, None, 0, 19),
        (2, "/b/0", 2, None),
    ]


def test_pages_are_of_one_commit_though_another_adds_and_removes_matches(owner, team):
    books = [owner.new_book(team, {"b.md": f"sea {n}a\n\nsea {n}b\n\nsea {n}c"}) for n in "12"]
    selection = "... on ContentMatches { matches { text } pageInfo { endCursor hasNextPage } }"
    seen, page = [], {"endCursor": None, "hasNextPage": True}
    while page["hasNextPage"]:
        asked = {"teamToken": team, "query": "sea", "limit": 2, "after": page["endCursor"]}
        found = owner.call("searchContent", selection, **asked)
        seen, page = seen + [match["text"] for match in found["matches"]], found["pageInfo"]
        owner.write(books[0], {f"a{len(seen)}.md": "sea new", "b.md": "Dry."})
    assert seen == [f"sea {n}{letter}" for n in "12" for letter in "abc"]


def test_a_later_page_has_nothing_of_a_file_that_was_marked_since_the_first(owner, team):
    book = owner.new_book(team, {"a.md": "sea\n\nsea fee"})
    selection = "... on ContentMatches { matches { text } pageInfo { endCursor } }"
    first = owner.call("searchContent", selection, bookToken=book, query="sea", limit=1)
    owner.write(book, {"a.md": "Dry."})
    owner.mark(book, "a.md")
    owner.mark(book, "a.md", confidential=False)
    assert owner.find(book, "sea", after=first["pageInfo"]["endCursor"])["matches"] == []


@pytest.mark.parametrize(
    ("written", "query"),
    [
        ('the [Petrel](a_(b_(c)).md "Her (log)") sank', "the Petrel sank"),
        ("the %%check%% Petrel<!-- or Gull --> sank", "the Petrel sank"),
        ("Salt &amp; caf&eacute;", "salt & café"),
    ],
)
def test_a_phrase_is_found_as_the_reader_shows_it(owner, team, written, query):
    book = owner.new_book(team, {"a.md": written})
    selection = "... on ContentMatches { matches { start end } }"
    found = owner.call("searchContent", selection, bookToken=book, query=query)
    assert found["matches"] == [{"start": 0, "end": len(written)}]
