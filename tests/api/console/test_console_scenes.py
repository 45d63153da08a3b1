"""The corkboard, and how the console shows hits and text."""

import pytest

from tests.support.browsing import visitor_of
from tests.support.installation import Installation
from tests.support.waiting import until
from tests.support.words import fresh_word, joined, story

HOSTILE = '</textarea><img src=x onerror="alert(1)">'
WRAPPED = "A line of prose that an editor has wrapped at its margin, which is\nno verse."


@pytest.fixture
def book(owner, team):
    return owner.indexed(
        owner.new_book(team, {"1.md": "# Fog\n\nAna saw *the fog*.", "2.md": "Sea."})
    )


def board(user, book):
    return visitor_of(user).get(f"/books/{book}/scenes")


def searched(user, team, query, **typed):
    return (
        visitor_of(user)
        .get(f"/teams/{team}")
        .press("Search", query=query, **{"by": "meaning", **typed})
    )


def test_cards_are_written_corrected_and_emptied_and_a_double_click_is_harmless(owner, book):
    page = board(owner, book)
    for _ in range(2):
        saved = page.press("Save", text0=f"Mist.\r\n{HOSTILE}", text1="Water.")
        assert (saved.status, saved.html.select("img")) == (200, [])
    assert [one[3] for one in owner.described(book)] == [f"Mist.\n{HOSTILE}", "Water."]
    saved.press("Save", text1="")
    assert [one[0] for one in owner.described(book)] == ["1.md"]


def test_a_colleagues_synopsis_is_shown_before_it_is_replaced(owner, member, book):
    mine, theirs = board(owner, book), board(member("WRITER"), book)
    theirs.press("Save", text0="Theirs.", text1="Only theirs.")
    refusal = mine.press("Save", text0="Mine.")
    assert (refusal.status, refusal.text(".synopsis")) == (409, "Theirs.")
    assert refusal.value("text0") == "Mine."
    refusal.press("Save")
    assert [one[3] for one in owner.described(book)] == ["Mine.", "Only theirs."]


def test_emptying_a_card_that_another_tab_has_rewritten_shows_the_conflict(owner, book):
    board(owner, book).press("Save", text0="First.")
    mine = board(owner, book)
    board(owner, book).press("Save", text0="Second.")
    refusal = mine.press("Save", text0="")
    assert (refusal.status, refusal.text(".synopsis")) == (409, "Second.")
    assert owner.described(book)[0][3] == "Second."
    refusal.press("Save")
    assert owner.described(book) == []


def test_a_synopsis_whose_scene_is_cut_is_shown_until_it_is_removed(owner, book):
    owner.describe(book, "2.md", 1, 1, HOSTILE)
    owner.delete(book, "2.md")
    page = board(owner, book)
    assert (page.text(".synopsis"), page.html.select("img")) == (HOSTILE, [])
    assert "without a scene" not in page.press("Remove").text()


def test_a_card_follows_an_edit_and_is_kept_if_its_scene_is_gone(owner, book):
    page = board(owner, book)
    owner.write(book, {"1.md": "New.\n\n# Fog\n\nAna saw *the fog*.", "2.md": ""})
    refusal = page.press("Save", text0="Mist.", text1="Water.")
    assert (refusal.status, refusal.value("text1")) == (409, "Water.")
    refusal.press("Save", text1="")
    assert owner.described(book) == [("1.md", 2, 3, "Mist.", False)]


def test_a_stale_synopsis_can_be_confirmed_and_an_editor_only_reads(owner, member, book):
    owner.describe(book, "2.md", 1, 1, HOSTILE)
    owner.describe(book, "1.md", 1, 2)
    owner.write(book, {"1.md": "# Fog\n\nAna saw *the fog* roll over the harbour."})
    read = board(member("EDITOR"), book)
    assert (read.text(".badge"), read.html.select("textarea, img")) == ("The text has changed", [])
    board(owner, book).press("Save", right0="on")
    assert [stale for *_, stale in owner.described(book)] == [False, False]


def test_the_price_is_shown_before_an_admin_turns_the_model_on(postgres, model):
    with Installation(postgres, model, chat_url=model.url, synopsis_price=4) as pasaje:
        owner = pasaje.user()
        team = pasaje.team(owner, credits=5)
        book = owner.new_book(team, {"1.md": "Fog.", "2.md": "Sea."})
        assert "In all: 8. The team has: 5." in board(owner, book).text(".notice")
        assert not board(owner.add(team, pasaje.user(), "WRITER"), book).html.select(".notice form")
        board(owner, book).press("Turn the model on")
        until(lambda: "the team has fewer" in board(owner, book).text(".progress"))
        assert "A synopsis" in visitor_of(owner).get(f"/teams/{team}/credits").text("table")
        assert "Turn the model on" in board(owner, book).press("Turn the model off").text()


def test_a_hit_shows_its_scene_and_can_be_put_in_reading_order_for_free(owner, team, book):
    owner.describe(book, "1.md", 1, 2, HOSTILE)
    page = searched(owner, team, "sea")
    assert f"Synopsis {HOSTILE} Fog Ana saw the fog." in page.text(".scene")
    in_order = page.follow("Put in reading order")
    assert in_order.text(".source .title") == "Fog | 2.md"
    assert owner.ledger(team) == [1000, -2]


def test_a_search_can_stop_before_a_file(owner, team, book):
    assert "2.md" not in searched(owner, team, "sea", book=book, beforePath="2.md").text(".hits")
    assert "no file" in searched(owner, team, "sea", book=book, beforePath="3.md").text(".refusal")


@pytest.mark.parametrize(("by", "mark"), [("meaning", "Ana saw the fog."), ("words", "saw")])
def test_a_hits_link_leads_to_the_paragraph_that_was_found_and_marks_it(
    owner, team, book, by, mark
):
    owner.write(book, {"1.md": "# Fog\n\nDawn came. Ana saw *the fog*."})
    page = searched(owner, team, "saw", by=by)
    owner.write(book, {"1.md": joined(["# Fog", *story(2), "Dawn came. Ana saw *the fog*."])})
    reader = page.follow("1.md §2")
    assert reader.text(".chosen .number") == "§4"
    assert "".join(one.get_text() for one in reader.html.select("mark")) == mark
    owner.write(book, {"1.md": "# Fog"})
    assert "no longer in the book" in page.follow("1.md §2").text(".chosen")


def test_a_book_that_was_not_searched_is_named_and_so_is_a_model_that_is_down(
    owner, team, book, model
):
    word = fresh_word()
    with model.refusing(503, when=lambda texts: word in texts):
        new = owner.new_book(team, {"a.md": word}, title="Unread")
        assert searched(owner, team, "sea").text(".notice a") == "Unread"
        assert "is not working" in searched(owner, team, "sea", book=new).text(".empty")


def test_with_only_the_reranker_down_the_advice_is_to_do_without(postgres, model):
    with Installation(postgres, model, rerank_url=model.url) as pasaje:
        owner, word = pasaje.user(), fresh_word()
        team = pasaje.team(owner)
        owner.indexed(owner.new_book(team, {"a.md": word}))
        with model.refusing(500, when=lambda texts: word in texts):
            page = searched(owner, team, "sea", precise="on", in_outage=True)
    assert "Search without it" in page.text(".refusal")


def test_a_card_can_replace_several_synopses_that_came_inside_it(owner, team):
    book = owner.new_book(team, {"1.md": "One.\n\nTwo.\n\nThree."})
    page = board(owner, book)
    for number in (2, 3):
        owner.describe(book, "1.md", number, number, f"Of {number}.")
    refusal = page.press("Save", text0="All.")
    assert refusal.text(".synopsis") == "Of 2. | Of 3."
    refusal.press("Save")
    assert owner.described(book) == [("1.md", 1, 3, "All.", False)]
