import pytest

from tests.support.client import HITS, refused


def places(result):
    return [(hit["path"], hit["paragraph"]) for hit in result["hits"]]


def test_either_search_can_be_limited_to_the_scenes_with_a_name(owner, book):
    assert owner.find(book, "pozo")["totalCount"] == 3
    assert owner.find(book, "pozo", withName="Nela")["files"] == [{"path": "3.md", "count": 1}]
    assert sorted(places(owner.ask(book, "pozo", withName="Nela"))) == [
        ("1.md", 2),
        ("3.md", 1),
        ("3.md", 2),
    ]


def test_either_search_can_be_limited_to_a_range_of_chapters(owner, book):
    ends = {"fromPath": "2.md", "throughPath": "2.md"}
    assert owner.find(book, "pozo", **ends)["files"] == [{"path": "2.md", "count": 1}]
    assert owner.find(book, "pozo", beforePath="2.md")["files"] == [{"path": "1.md", "count": 1}]
    assert {path for path, _ in places(owner.ask(book, "pozo", fromPath="2.md"))} == {
        "2.md",
        "3.md",
    }


@pytest.mark.parametrize("search", ["find", "ask"])
@pytest.mark.parametrize(
    ("options", "code", "reason", "values"),
    [
        ({"fromPath": "3.md", "throughPath": "1.md"}, "INVALID", "range_reversed", {}),
        ({"throughPath": "9.md"}, "NOT_FOUND", "no_file_at_path", {"path": "9.md"}),
        ({"withName": "Nadie"}, "NOT_FOUND", "no_such_name", {"name": "Nadie"}),
        ({"withName": "Nela", "history": True}, "INVALID", "name_and_history", {}),
    ],
)
def test_a_part_that_cannot_be_searched_is_refused_for_free(
    owner, team, book, search, options, code, reason, values
):
    with refused(code, reason, **values):
        getattr(owner, search)(book, "pozo", **options)
    assert owner.balance(team) == 1000


def test_a_key_does_not_carry_over_to_another_name(owner, book):
    owner.ask(book, "pozo", withName="Nela", idempotencyKey="k")
    with refused("CONFLICT"):
        owner.ask(book, "pozo", withName="Pablo", idempotencyKey="k")


def test_a_nickname_finds_the_passage_with_the_full_name(owner, team):
    files = {
        f"{n}.md": f"{name} weeps." for n, name in enumerate(["Jane", "Mary", "Elizabeth", "Kitty"])
    }
    book = owner.indexed(owner.new_book(team, files))
    before = owner.ask(book, "Lizzy weeps")["hits"]
    owner.put_names(book, {"name": "Elizabeth", "aliases": ["Lizzy"]})
    best, second, *_ = owner.call("semanticSearch", HITS, teamToken=team, query="Lizzy weeps")[
        "hits"
    ]
    assert best["path"] == "2.md"
    assert best["score"] - second["score"] > 0.1 > before[0]["score"] - before[1]["score"]


def test_the_best_hit_of_each_chapter_in_order_is_an_arc(owner, book):
    arc = owner.ask(book, "Canela miró el pozo", withName="Nela", groupBy="FILE", order="READING")
    assert places(arc) == [("1.md", 2), ("3.md", 2)]


def test_later_pages_of_a_names_scenes_are_refused_once_the_text_has_changed(owner, book):
    cursor = "... on ContentMatches { pageInfo { endCursor } }"
    page = owner.call("searchContent", cursor, bookToken=book, query="o", withName="Pablo", limit=1)
    first = page["pageInfo"]["endCursor"]
    assert owner.find(book, "o", withName="Pablo", after=first)["matches"]
    owner.write(book, {"2.md": "Antes.\n\nPablo bajó."})
    with refused("CONFLICT", "scenes_changed"):
        owner.find(book, "o", withName="Pablo", after=first)


def test_dashes_and_quotes_around_words_are_not_sought_with_them(owner, book):
    assert owner.find(book, "—¡Pablo - 'pozo'!—", allWords=True)["totalCount"] == 1
