from unittest.mock import Mock

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from models.engine import DatabaseDown
from tests.support.client import User
from tests.support.installation import Installation
from tests.support.sockets import COMMENTS, COMMITS, socket_of
from tests.support.waiting import until
from tests.support.words import fresh_word, lines


def test_progress_is_sent_at_once_and_at_each_change(owner, team, model):
    word = fresh_word()
    with socket_of(owner) as socket:
        with model.holding(word, after=1) as arrived:
            book = owner.new_book(team, {"a.md": lines(40, word)})
            assert arrived.wait(30)
            assert socket.subscribe(b=book) == {"state": "BUILDING", "paragraphsDone": 31}
        assert socket.next() == {"state": "READY", "paragraphsDone": 40}


def test_commits_come_in_order_from_the_last_one_seen(owner, team):
    book = owner.new_book(team, {"a.md": "1"})
    seen = owner.head(book)
    owner.write(book, {"a.md": "2"})
    with socket_of(owner) as socket:
        assert socket.subscribe(COMMITS, b=book, after=seen) == {"number": 2}
        for text in "34":
            owner.write(book, {"a.md": text})
        assert [socket.next(), socket.next()] == [{"number": 3}, {"number": 4}]


def test_a_member_is_told_of_no_comment_on_a_confidential_file(owner, team, member):
    book = owner.new_book(team, {"a.md": "Sea.", "skills/s.md": "Fee."}, "KNOWLEDGE")
    with socket_of(member("WRITER")) as socket:
        socket.start(COMMENTS, b=book)
        events = [socket.next_while(lambda: owner.comment(book, "a.md", "Sea", "First."))]
        owner.comment(book, "skills/s.md", "Fee")
        owner.comment(book, "a.md", "Sea", "Last.")
        while events[-1]["comment"]["body"] != "Last.":
            events.append(socket.next())
    assert {event["thread"]["path"] for event in events} == {"a.md"}


@pytest.mark.parametrize("loss", ["removal", "revocation", "restriction", "deletion"])
def test_it_ends_when_access_does(owner, team, member, loss):
    book, editor = owner.new_book(team), member("EDITOR")
    assistant = editor.with_token()
    with socket_of(assistant) as socket:
        assert socket.subscribe(b=book)["state"] == "READY"
        {
            "removal": lambda: owner.remove(team, editor),
            "revocation": lambda: editor.call("revokeAccessToken", token=assistant.access_token),
            "restriction": lambda: owner.restrict(book),
            "deletion": lambda: owner.call("deleteBook", bookToken=book),
        }[loss]()
        assert [socket.next(), socket.next()] == ["NOT_FOUND", "complete"]


@pytest.mark.parametrize("secret", [None, "pasaje_unknown"])
def test_a_socket_without_a_valid_token_is_closed(pasaje, secret):
    with pytest.raises(ConnectionClosed, match="4403"), socket_of(User(pasaje.url, secret)):
        pass


def test_a_page_on_another_site_cannot_open_a_socket(owner):
    with pytest.raises(InvalidStatus, match="403"), socket_of(owner, origin="https://example.org"):
        pass


def test_a_socket_is_no_way_round_the_limits_of_http(owner):
    with socket_of(owner) as socket:
        assert (
            socket.subscribe('mutation { createTeam(input: {name: "a"}) { __typename } }')
            == "INVALID"
        )
        assert socket.subscribe("subscription " + "{ a " * 100, id="2") == "TOO_LARGE"
        socket.send(type="subscribe", id="4", payload={"query": f'{{ a(b "{"c" * 200}") }}'})
        assert "Syntax Error" in socket.receive()["payload"][0]["message"]
        assert socket.subscribe(7, id="3") == "INVALID"


@pytest.mark.parametrize(
    "message",
    [
        "{",
        "[]",
        "[" * 5000,
        '{"type": "subscribe", "id": "1", "payload": null}',
        '{"type": "complete", "id": []}',
    ],
)
def test_a_malformed_message_closes_the_socket_as_the_protocol_says(owner, message):
    with socket_of(owner) as socket:
        socket.connection.send(message)
        with pytest.raises(ConnectionClosed, match="4400"):
            socket.receive()


def test_a_user_has_only_so_many_subscriptions_until_a_socket_closes(postgres, model):
    with Installation(postgres, model, max_user_subscriptions=1) as pasaje:
        user = pasaje.user()
        book = user.new_book(user.new_team())

        def first_event():
            with socket_of(user) as another:
                return another.subscribe(b=book)

        with socket_of(user) as socket:
            assert socket.subscribe(b=book)["state"] == "READY"
            assert first_event() == "TOO_LARGE"
        until(lambda: first_event() != "TOO_LARGE", seconds=10)


def test_a_subscription_waits_out_an_outage_and_misses_nothing(owner, team, monkeypatch):
    book = owner.new_book(team, {"a.md": "1"})
    seen = owner.head(book)
    owner.write(book, {"a.md": "2"})
    with socket_of(owner) as socket:
        assert socket.subscribe(COMMITS, b=book, after=seen) == {"number": 2}
        with monkeypatch.context() as patch:
            patch.setattr(
                "services.subscriptions.visible_book", down := Mock(side_effect=DatabaseDown)
            )
            owner.write(book, {"a.md": "3"})
            until(lambda: down.called)
        assert socket.next() == {"number": 3}
