import pytest

from tests.support.assistant import assistant_of
from tests.support.browsing import visitor_of
from tests.support.client import refused
from tests.support.words import fresh_word

ECHOES = "similarity earlier { path paragraph } later { path paragraph }"
SIMILAR = "... on SimilarPassages { hits { path paragraph score } }"
TIDE = (
    "The tide went out past the old grey wall, and left the boats lying on their sides in the mud "
    "like tired dogs after rain."
)


def filler(sentences=1):
    return " ".join(" ".join(fresh_word() for _ in range(10)) + "." for _ in range(sentences))


@pytest.fixture
def book(owner, team):
    files = {
        "1.md": f"# Sea\n\n{TIDE}\n\nYes, he said.\n\n{filler()}",
        "2.md": f"# Sea\n\n{filler()}\n\nYes, he said.",
        "3.md": f"{filler()}\n\n{TIDE.replace('grey', 'green')}",
    }
    return owner.indexed(owner.new_book(team, files))


def pairs(user, book, arguments=""):
    echoes = user.listed(book, f"echoes(first: 50 {arguments})", ECHOES)
    return [(*one["earlier"].values(), *one["later"].values()) for one in echoes]


def similar(user, book, path, paragraph, **more):
    file = user.file(book, path)["token"]
    return user.call("similarPassages", SIMILAR, fileToken=file, paragraph=paragraph, **more)[
        "hits"
    ]


def test_near_repeats_are_found_with_no_model_and_no_charge(owner, team, book, model):
    calls = len(model.calls)
    assert pairs(owner, book) == [("1.md", 2, "3.md", 2)]
    best, *rest = similar(owner, book, "1.md", 2, limit=3)
    assert (best["path"], best["paragraph"], len(rest)) == ("3.md", 2, 2)
    assert best["score"] > 0.9 > rest[0]["score"]
    assert (len(model.calls), owner.balance(team)) == (calls, 1000)


def test_a_repeat_inside_two_long_paragraphs_is_found_and_marked(owner, team):
    shared = " ".join([TIDE, filler(4)])
    files = {path: f"{filler(8)} {shared} {filler(8)}" for path in ("a.md", "b.md")}
    book = owner.indexed(owner.new_book(team, files))
    (echo,) = owner.listed(book, "echoes", "later { passage highlights { start end } }")
    ((start, end),) = (one.values() for one in echo["later"]["highlights"])
    assert echo["later"]["passage"][start:end] in shared


def test_many_copies_make_one_pair_each(owner, team):
    book = owner.indexed(owner.new_book(team, {f"{n}.md": TIDE for n in range(10)}))
    assert len(pairs(owner, book)) == 9


def test_text_that_is_marked_rewritten_or_out_of_range_is_no_echo(owner, book):
    assert pairs(owner, book, 'throughPath: "2.md"') == []
    owner.write(book, {"4.md": TIDE, "3.md": "Nothing."})
    assert pairs(owner, owner.indexed(book)) == [("1.md", 2, "4.md", 1)]
    owner.mark(book, "4.md")
    assert pairs(owner, book) == []
    assert "4.md" not in str(similar(owner, book, "1.md", 2))
    with refused("NOT_FOUND", "not_indexed"):
        similar(owner, book, "4.md", 1)


def test_an_empty_book_has_none_and_a_huge_one_is_refused(pasaje, owner, team, book, monkeypatch):
    assert pairs(owner, owner.new_book(team)) == []
    monkeypatch.setattr(pasaje.services.limits, "max_echo_chunks", 2)
    with refused("TOO_LARGE", "too_much_for_echoes"):
        pairs(owner, book)


def test_the_console_and_an_assistant_have_both(owner, book):
    page = visitor_of(owner).get(f"/books/{book}/echoes")
    assert page.text(".echo a") == "Sea 1.md §2 | 3.md §2"
    assert page.follow("Sea 1.md §2").follow("More like this").text(".hits a").startswith("3.md §2")
    with assistant_of(owner) as assistant:
        (echo,) = assistant.data("get_writing_stats", book_token=book, show="echoes")["echoes"]
        file = owner.file(book, "1.md")["token"]
        (best,) = assistant.data("read_passage", file_token=file, paragraph=2, similar=1)["similar"]
    assert echo["later"]["citation"] == best["citation"]
