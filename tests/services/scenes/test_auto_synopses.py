"""Synopses that the worker has a chat model write."""

import pytest

from tests.support.client import in_hours, refused
from tests.support.installation import Installation
from tests.support.model import StubModel, completion
from tests.support.waiting import until
from tests.support.words import fresh_word, joined, story

PRICE = 3


@pytest.fixture(scope="module")
def chat():
    with StubModel() as chat:
        yield chat


@pytest.fixture(scope="module")
def pasaje(postgres, model, chat):
    with Installation(postgres, model, chat_url=chat.url, synopsis_price=PRICE) as pasaje:
        yield pasaje


def turn(user, book, enabled=True):
    user.call("setAutoSynopses", bookToken=book, enabled=enabled)
    return book


def progress(user, book):
    selection = "synopsisProgress { total described leftToModel price cost auto pause }"
    return user.book(book, selection)["synopsisProgress"]


def at_rest(pasaje, book):
    idle = "SELECT 1 FROM auto_synopses WHERE book_id = $1 AND due_at IS NULL"
    until(lambda: pasaje.sql(idle, book))


def prompts_with(chat, text):
    return [prompt for prompt in chat.prompts if text in prompt]


def test_the_cost_is_known_first_and_each_scene_is_described_and_charged_once(
    pasaje, owner, team, chat
):
    text, secret = story(30), fresh_word()
    book = owner.new_book(team, {"a.md": joined(text), "skills/s.md": secret}, "KNOWLEDGE")
    owner.describe(book, "a.md", 1, 4, "Irene's own words.")
    quoted = progress(owner, owner.indexed(book))
    assert (quoted["auto"], prompts_with(chat, text[4])) == (False, [])

    at_rest(pasaje, turn(owner, book))
    written = [(one["synopsis"], one["byModel"]) for one in owner.scenes(book)]
    assert written == [
        ("Irene's own words.", False),
        *[(chat.synopsis, True)] * quoted["leftToModel"],
    ]
    assert 1000 - owner.balance(team) == quoted["cost"] == PRICE * (len(written) - 1)
    first = prompts_with(chat, text[4])[0]
    assert ("Irene's own words." in first, text[3] in first) == (True, True)
    assert prompts_with(chat, secret) == []
    assert owner.nodes(team, "usage(by: [BOOK])", "searches synopses credits") == [
        {"searches": 0, "synopses": len(written) - 1, "credits": quoted["cost"]}
    ]
    assert owner.nodes(team, "auditLog(first: 1)", "action") == [
        {"action": "book.auto_synopses_on"}
    ]


def test_it_keeps_up_with_real_changes_and_leaves_a_persons_stale_synopsis(
    pasaje, owner, team, chat
):
    text = story(4)
    book = owner.new_book(team, {"a.md": joined(text[:2]), "b.md": joined(text[2:])})
    owner.describe(book, "b.md", 1, 2)
    at_rest(pasaje, turn(owner, book))
    owner.write(book, {"a.md": joined(text[:2]) + " Yes."})
    at_rest(pasaje, book)
    assert owner.ledger(team) == [1000, -PRICE]
    owner.write(book, {"a.md": joined([text[0], *story(1), text[1]]), "b.md": text[2]})
    at_rest(pasaje, book)
    assert owner.described(book)[-1] == ("b.md", 1, 1, "A quarrel.", True)
    assert owner.described(book)[0] == ("a.md", 1, 3, chat.synopsis, False)
    assert owner.ledger(team) == [1000, -PRICE, -PRICE]
    assert progress(owner, book)["leftToModel"] == 0


def test_a_scene_is_asked_about_in_its_own_language(pasaje, owner, team, chat):
    asked = {
        "Llovió sobre el puerto.": "en español",
        "母親把信藏了起來。": "请用中文",
        "It rained.": "Write",
    }
    book = owner.new_book(team, {f"{n}.md": text for n, text in enumerate(asked)})
    at_rest(pasaje, turn(owner, book))
    for text, words in asked.items():
        assert words in prompts_with(chat, text)[-1].rpartition("\n")[2]


def test_a_paragraph_added_at_the_end_waits_for_more_or_for_the_book_to_rest(pasaje, owner, team):
    text = story(6)
    book = owner.new_book(team, {"a.md": joined(text[:2])})
    at_rest(pasaje, turn(owner, book))
    owner.write(book, {"a.md": joined(text[:3])})
    assert "rested" in until(lambda: progress(owner, book)["pause"])
    owner.write(book, {"a.md": joined(text[:5])})
    at_rest(pasaje, book)
    owner.write(book, {"a.md": joined(text)})
    until(lambda: progress(owner, book)["pause"])
    an_hour_on = "SET edited_at = edited_at - interval '1 hour', due_at = now() WHERE book_id = $1"
    pasaje.sql(f"UPDATE auto_synopses {an_hour_on}", book)
    at_rest(pasaje, book)
    assert [one[1:3] for one in owner.described(book)] == [(1, 2), (3, 5), (6, 6)]


def test_a_scene_that_has_become_an_aside_is_not_sent_again(pasaje, owner, team):
    text = story(2)
    book = owner.new_book(team, {"a.md": joined(text)})
    at_rest(pasaje, turn(owner, book))
    owner.write(book, {"a.md": f"%% {text[0]} %%"})
    at_rest(pasaje, book)
    assert owner.ledger(team) == [1000, -PRICE]


def test_without_credits_it_pauses_calls_no_model_and_goes_on_after_a_grant(pasaje, owner, chat):
    team, text = pasaje.team(owner, credits=2), story(3)
    pasaje.operator.grant(team, 2, expiresAt=in_hours(1))
    book = turn(owner, owner.new_book(team, {f"{n}.md": one for n, one in enumerate(text)}))
    assert "the team has fewer" in until(lambda: progress(owner, book)["pause"])
    assert (owner.balance(team), prompts_with(chat, text[1])) == (1, [])
    assert pasaje.sql("SELECT 1 FROM expiring_credits WHERE team_id = $1", team) == []
    pasaje.operator.grant(team, 10)
    at_rest(pasaje, book)
    assert (owner.ledger(team), progress(owner, book)["pause"]) == ([2, 2, -3, 10, -3, -3], None)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((503, {}, {}), "503"),
        ((200, {"choices": []}, {}), "not a chat completion"),
        (completion(["a"]), "not a chat completion"),
        (completion(None), "no text"),
        (completion("<think>Hm.</think> ..."), "no text"),
        (completion("a\0"), "no text"),
        (completion("I'm sorry, but I can't help with that."), "declined"),
        (completion("Lo siento, no puedo describir esta escena."), "declined"),
        (completion("word " * 500), "too long"),
        (completion("It was cut", "length"), "too long"),
    ],
)
def test_a_failure_or_nonsense_costs_nothing_is_told_and_is_tried_again(
    pasaje, owner, team, chat, answer, cause
):
    book = owner.new_book(team, {"a.md": "Sea."})
    with chat.ruled_by(lambda _: answer):
        assert cause in until(lambda: progress(owner, turn(owner, book))["pause"])
        assert (owner.described(book), owner.balance(team)) == ([], 1000)
    at_rest(pasaje, turn(owner, book))
    assert owner.ledger(team) == [1000, -PRICE]


def test_reasoning_before_a_lone_closing_tag_is_not_stored(pasaje, owner, team, chat):
    book = owner.new_book(team, {"a.md": "Sea."})
    with chat.ruled_by(lambda _: completion("Let me see.</think>A sea.")):
        at_rest(pasaje, turn(owner, book))
    assert owner.described(book)[0][3] == "A sea."


def test_a_scene_that_is_always_declined_is_not_tried_without_end(
    pasaje, owner, team, chat, monkeypatch
):
    monkeypatch.setattr("services.scenes.automatic.LONGEST_PAUSE_SECONDS", 0)
    book = owner.new_book(team, {"a.md": (word := fresh_word())})
    with chat.ruled_by(lambda _: completion("", "content_filter")):
        at_rest(pasaje, turn(owner, book))
    assert (len(prompts_with(chat, word)), owner.balance(team)) == (6, 1000)
    assert "declined" in progress(owner, book)["pause"]


def test_a_scene_that_the_model_refuses_holds_up_no_other(owner, team, chat):
    word = fresh_word()
    book = owner.new_book(team, {"a.md": word, "b.md": "Sea."})
    with chat.refusing(400, when=lambda texts: word in texts[0]):
        turn(owner, book)
        assert until(lambda: owner.described(book))[0][0] == "b.md"
        turn(owner, book, enabled=False)


@pytest.mark.parametrize("meanwhile", ["marked", "described", "rewritten", "turned off"])
def test_a_slow_reply_holds_up_no_search_and_is_dropped_if_overtaken(
    pasaje, owner, team, chat, meanwhile
):
    word = fresh_word()
    book = owner.new_book(team, {"a.md": word})
    with chat.holding(word) as arrived:
        turn(owner, book)
        assert arrived.wait(30)
        assert owner.passages(owner.indexed(book), word) == [word]
        {
            "marked": lambda: owner.mark(book, "a.md"),
            "described": lambda: owner.describe(book, "a.md", 1, 1),
            "rewritten": lambda: owner.write(book, {"a.md": "# Title"}),
            "turned off": lambda: turn(owner, book, enabled=False),
        }[meanwhile]()
    other = owner.new_book(pasaje.team(owner), {"a.md": "Sea."})
    at_rest(pasaje, turn(owner, other))
    assert pasaje.sql("SELECT 1 FROM synopses WHERE book_id = $1 AND by_model", book) == []
    assert owner.ledger(team) == [1000, -2]


def test_two_workers_call_once_for_each_scene(postgres, pasaje, owner, team, model, chat):
    text = story(12)
    book = owner.new_book(team, {f"{n}.md": one for n, one in enumerate(text)})
    with Installation(
        postgres, model, pasaje.database_url, chat_url=chat.url, synopsis_price=PRICE
    ):
        at_rest(pasaje, turn(owner, book))
    assert [len(prompts_with(chat, one)) for one in text] == [1] * 12
    assert owner.balance(team) == 1000 - 12 * PRICE


def test_with_no_chat_model_it_cannot_be_turned_on(postgres, model):
    with Installation(postgres, model) as plain:
        user = plain.user()
        with refused("INVALID", "no_chat_model"):
            turn(user, user.new_book(user.new_team()))


def test_the_command_gives_the_cost_and_asks_before_turning_it_on(program, pasaje, owner, team):
    program.settings |= {"url": pasaje.url, "token": owner.secret}
    book = owner.new_book(team, {"a.md": "Sea.", "b.md": "Land."})
    declined = program.run("synopses", book, "--auto")
    assert "2 scenes, at 3 credits each: 6 credits" in declined.stdout
    assert not progress(owner, book)["auto"]
    program.output("synopses", book, "--auto", "--yes")
    at_rest(pasaje, book)
    assert "2 of 2" in program.output("synopses", book, "--no-auto")
    assert not progress(owner, book)["auto"]
