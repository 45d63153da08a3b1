"""Literal search for words in any order, in earlier text, and outside some phrases."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.books.scope import Scope
from services.search.literal import matcher_for
from services.search.requests import LiteralQuery
from services.search.texts import ParseOptions, SearchableFile
from services.text.matching import never_stop
from services.text.paths import Format
from tests.support.browsing import visitor_of
from tests.support.client import refused
from tests.support.words import fresh_word

MATCHES = """... on ContentMatches { totalCount files { path count } pageInfo { endCursor }
    matches { path paragraph line text start end current citation before after } }"""
LEAVE = "A parent gets leave.\n\nSix *weeks* of leave\ngo to a new PARENT.\n\nA parent, for weeks."


def find(user, book, query, **more):
    return user.call("searchContent", MATCHES, bookToken=book, query=query, **more)


def texts(found):
    return [match["text"] for match in found["matches"]]


@pytest.mark.parametrize(
    ("query", "options", "paragraphs"),
    [
        ("parent leave weeks?", {}, [2]),
        ("leave parent", {}, [1, 2]),
        ('"new parent" six', {}, [2]),
        ('"parent new" six', {}, []),
        ("week parent", {"wholeWord": True}, []),
        ("PARENT leave", {"matchCase": True}, [2]),
        ("weeks parnet", {"fuzzy": True}, [2, 3]),
        ("six leave", {"alternatives": ["for parent"]}, [2, 3]),
        ("leave parent", {"excluding": ["new parent"]}, [1]),
    ],
)
def test_all_words_takes_the_other_options_for_each_word(owner, team, query, options, paragraphs):
    found = find(owner, owner.new_book(team, {"a.md": LEAVE}), query, allWords=True, **options)
    assert [match["paragraph"] for match in found["matches"]] == paragraphs


WORDS = st.sampled_from(["sea", "fog", "ﬁn", "海", "*sea*", "[fog](x)", "owl"])


@given(
    st.lists(st.lists(WORDS, min_size=1), min_size=1),
    st.sets(st.sampled_from(["sea", "fog", "fin", "海"]), min_size=1),
)
def test_all_words_finds_just_the_paragraphs_that_each_word_is_found_in(paragraphs, words):
    content = "\n\n".join(" ".join(["a", *one]) for one in paragraphs)
    text = SearchableFile(content, ParseOptions(Format.MARKDOWN, False)).text

    def found(query, **options):
        spans = matcher_for(LiteralQuery(Scope("bk"), query, **options)).spans(text, never_stop)
        return [text.paragraph_at(start) for start, _, _ in spans]

    expected = set.intersection(*(set(found(word)) for word in words))
    assert found(" ".join(words), all_words=True) == sorted(expected)


def test_too_many_words_are_refused(owner, team):
    with refused("TOO_LARGE", "too_many_words", amount=21):
        find(owner, owner.new_book(team), " ".join(f"w{n}" for n in range(21)), allWords=True)


def test_a_match_is_left_out_only_inside_an_excluded_phrase(owner, team):
    book = owner.new_book(
        team, {"a.md": "María, VIRGEN\nMARÍA, *Virgen* María y la virgen. María."}
    )
    assert find(owner, book, "Maria", excluding=["Virgen María", "y"])["totalCount"] == 2


def test_earlier_text_is_cited_where_it_last_stood(owner, team):
    book = owner.new_book(team, {"a.md": "First.\n\nThe rocks\nlike a bivalve.\n\nGone too."})
    owner.commit(book, {"path": "a.md", "newPath": "b.md"})
    owner.write(book, {"b.md": "First.\n\nThe rocks cracked."})
    (match,) = find(owner, book, "bivalve", history=True)["matches"]
    file = owner.file(book, "b.md")["token"]
    assert match == {
        **{"path": "b.md", "paragraph": 2, "line": 2, "current": False},
        **{"text": "like a bivalve.", "start": 7, "end": 14, "before": ["The rocks"], "after": []},
        "citation": f"[[§2@{file}:2]]",
    }
    assert (find(owner, book, "bivalve")["totalCount"], owner.balance(team)) == (0, 1000)


def test_words_that_edits_elsewhere_or_a_move_have_left_alone_are_found_once(owner, team):
    opening = "The rocks opened like a bivalve, slowly and with a long and wet sound."
    book = owner.new_book(team, {"a.md": f"{opening} One."})
    for ending in ("Two.", "Three."):
        owner.write(book, {"a.md": f"{opening} {ending}"})
    owner.write(book, {"a.md": "", "b.md": opening.replace("like a ", "like a\n")})
    assert find(owner, book, "bivalve", history=True)["files"] == [{"path": "b.md", "count": 1}]
    owner.write(book, {"b.md": "It was no bivalve."})
    found = find(owner, book, "bivalve", history=True)
    assert [match["current"] for match in found["matches"]] == [True, False]
    assert found["files"] == [{"path": "b.md", "count": 2}]


def test_pages_of_history_hold_still_while_the_book_changes(owner, team):
    book = owner.new_book(team, {"a.md": "Owl one."})
    for text in ("Owl two.", "Owl three."):
        owner.write(book, {"a.md": text})
    first = find(owner, book, "owl", history=True, limit=2)
    owner.write(book, {"a.md": "Owl four."})
    rest = find(owner, book, "owl", history=True, after=first["pageInfo"]["endCursor"])
    assert texts(first) + texts(rest) == ["Owl three.", "Owl two.", "Owl one."]


@pytest.mark.parametrize("how", ["marked", "unmarked", "erased"])
def test_history_has_no_text_that_is_confidential_sealed_or_erased(owner, team, how):
    word = fresh_word()
    book = owner.new_book(team, {"a.md": f"The key is {word}.", "b.md": "Open."})
    owner.write(book, {"a.md": "The key has changed."})
    assert find(owner, book, word, history=True)["totalCount"] == 1
    if how == "erased":
        owner.call("purgeFile", bookToken=book, path="a.md")
    else:
        owner.mark(book, "a.md")
    if how == "unmarked":
        owner.mark(book, "a.md", confidential=False)
    assert find(owner, book, word, history=True)["totalCount"] == 0


def test_a_teams_history_has_deleted_files_and_no_synopsis(owner, team):
    word = fresh_word()
    book = owner.new_book(team, {"a.md": "Sea.", "b.md": f"Old {word}."})
    owner.describe(book, "a.md", 1, 1, f"A {word}.")
    owner.delete(book, "b.md")
    found = owner.call("searchContent", MATCHES, teamToken=team, query=word, history=True)
    assert texts(found) == [f"Old {word}."]


@pytest.mark.parametrize(
    ("query", "notice", "count"),
    [
        ("new parent", "", 1),
        ("“new parent”", "", 1),
        ("parent leave weeks", "in any order", 1),
        ('"parent leave weeks"', "", 0),
        ("a bivalve", "rewritten or deleted.", 1),
        ("bivalve rocks", "in another order", 1),
    ],
)
def test_the_console_tries_any_order_and_then_earlier_text_and_says_so(
    owner, team, query, notice, count
):
    book = owner.new_book(team, {"a.md": "Rocks like a bivalve."})
    owner.write(book, {"a.md": LEAVE})
    page = visitor_of(owner).get(f"/teams/{team}").press("Search", query=query, by="words")
    assert (notice in page.text(".notice"), bool(page.text(".notice"))) == (True, bool(notice))
    assert len(page.html.select(".hits li")) == count
    if "bivalve" in query:
        assert "earlier version" in (opened := page.follow("a.md §1")).text(".notice")
        assert "bivalve" in opened.text("mark")
