from tests.support.browsing import visitor_of
from tests.support.words import fresh_word

FILES = {"1.md": "# Harbour\n\nIrene came by bus. The boats leave at high tide. It rained."}
REPLY = "SOURCE 1: boats leave at high tide\nVERDICT: COVERED\nANSWER: <b>At</b> high tide."


def test_the_answer_stands_above_sources_that_open_at_the_quoted_words(owner, team, chat):
    owner.indexed(owner.new_book(team, FILES))
    visitor = visitor_of(owner)
    with chat.reading(REPLY):
        page = visitor.get(f"/teams/{team}").press("Ask", query="When?")
    assert page.text(".answer h2, .answer .prose") == "Covered | <b>At</b> high tide."
    assert page.text(".answer ~ .hits mark").replace(" |", "") == "boats leave at high tide"
    assert (
        page.follow("1.md §2").text(".chosen mark").replace(" |", "") == "boats leave at high tide"
    )
    again = visitor.get(page.url)
    assert (again.text(".answer"), owner.ledger(team)) == (page.text(".answer"), [1000, -10])


def test_not_found_says_what_was_read_and_a_failure_keeps_the_question(owner, team, chat):
    owner.indexed(owner.new_book(team, FILES))
    page = visitor_of(owner).get(f"/teams/{team}").press("Ask", query="parking")
    assert "Not found" in page.text(".answer")
    assert "read 1 paragraph" in page.text(".answer")
    assert page.text(".answer + h2") == "The nearest passages"
    with chat.reading("Hm."):
        page = page.press("Ask", query="tide", in_outage=True)
    assert ("Nothing was charged" in page.text("#refusal"), page.value("query")) == (True, "tide")


def test_an_admin_is_led_to_turn_answers_on_and_a_writer_is_told_who_can(pasaje, owner):
    team = pasaje.team(owner)
    writer = owner.add(team, pasaje.user(), "WRITER")
    assert (
        "An owner or admin can turn on answers" in visitor_of(writer).get(f"/teams/{team}").text()
    )
    page = (
        visitor_of(owner).get(f"/teams/{team}").follow("Turn on answers").press("Turn answers on")
    )
    assert "Answers are on" in page.text("#answers")
    assert "Ask (10 credits)" in visitor_of(writer).get(f"/teams/{team}").text()


def test_while_a_new_file_is_being_indexed_the_page_says_that_results_may_be_missing(
    owner, team, model
):
    book, word = owner.indexed(owner.new_book(team, FILES)), fresh_word()
    with model.holding(word):
        owner.write(book, {"2.md": word})
        page = visitor_of(owner).get(f"/teams/{team}").press("Search", query="boats?")
    assert "results may be missing. Getting ready to search: 2 of 3" in page.text(".notice")
