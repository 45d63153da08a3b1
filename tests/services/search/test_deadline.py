"""A request's scans share one deadline, and stop when their caller leaves."""

import asyncio
import http.client
import json
import threading
import time
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from services.search.literal import RECHECK_SECONDS
from services.text.matching import Phrase
from tests.support.client import refused
from tests.support.installation import Installation


def is_on_the_event_loop():
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


@pytest.fixture
def endless(monkeypatch):
    """Makes a scan for "forever" go on until it is stopped, and tells of both in its thread."""
    started, stopped, spans = threading.Event(), threading.Event(), Phrase.spans

    def endless_spans(phrase, text, check, *part):
        if not phrase.matches("forever"):
            return spans(phrase, text, check, *part)
        in_a_thread = not is_on_the_event_loop()
        try:
            while True:
                check()
                if in_a_thread:
                    started.set()
        finally:
            if in_a_thread:
                stopped.set()

    monkeypatch.setattr(Phrase, "spans", endless_spans)
    return started, stopped


@pytest.fixture(scope="module")
def patient(postgres, model):
    with Installation(postgres, model, max_scan_seconds=60) as pasaje:
        user = pasaje.user()
        team = pasaje.team(user)
        yield user, team, user.new_book(team, {"a.md": "Fog."})


def graphql(operation, field, values):
    return "/graphql", {
        "query": f"{operation} {{ {field}(input: {{ {values} }}) {{ __typename }} }}"
    }


def tool(name, **arguments):
    params = {"name": name, "arguments": arguments}
    return "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def hang_up_during_the_scan(user, path, body, started, stopped):
    headers = {
        "Authorization": f"Bearer {user.secret}",
        "Cookie": f"pasaje_session={user.secret}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    with closing(http.client.HTTPConnection(urlsplit(user.url).netloc)) as connection:
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        assert started.wait(20)
    assert stopped.wait(20)


@pytest.mark.parametrize("door", ["graphql", "mcp", "console"])
@pytest.mark.parametrize("work", ["search", "replace"])
def test_a_scan_stops_when_its_caller_hangs_up(patient, endless, door, work):
    user, team, book = patient
    to_replace = f'bookToken: "{book}", find: "forever", replacement: "x"'
    path, body = {
        ("graphql", "search"): graphql(
            "query", "searchContent", f'bookToken: "{book}", query: "forever"'
        ),
        ("graphql", "replace"): graphql("mutation", "replaceText", to_replace),
        ("mcp", "search"): tool("search_content", book_token=book, query="forever"),
        ("mcp", "replace"): tool(
            "find_and_replace", book_token=book, find="forever", replacement="x"
        ),
        ("console", "search"): (f"/teams/{team}?by=words&query=forever", None),
        ("console", "replace"): (f"/books/{book}/replace?find=forever", None),
    }[door, work]
    hang_up_during_the_scan(user, path, body, *endless)
    assert user.find(book, "fog")["totalCount"] == 1


@pytest.mark.parametrize("work", ["suggest", "with_name"])
def test_a_scan_for_names_stops_when_its_caller_hangs_up(patient, monkeypatch, work):
    user, team, _ = patient
    book = user.indexed(user.new_book(team, {"a.md": "Then Ana left."}))
    user.put_names(book, "Ana")
    started, stopped = threading.Event(), threading.Event()

    def endless_scan(*arguments):
        check = arguments[-1]
        started.set()
        try:
            while True:
                check()
        finally:
            stopped.set()

    monkeypatch.setattr("services.names.suggest", endless_scan)
    monkeypatch.setattr("services.search.mentions._scan", endless_scan)
    request = {
        "suggest": tool("get_writing_stats", book_token=book, show="suggested_names"),
        "with_name": tool("semantic_search", book_token=book, query="leaving", with_name="Ana"),
    }[work]
    hang_up_during_the_scan(user, *request, started, stopped)


def test_a_file_that_is_marked_while_it_is_scanned_is_left_out(owner, team, monkeypatch):
    book, spans = owner.new_book(team, {"a.md": "Fog."}), Phrase.spans

    def spans_after_a_mark(phrase, text, check, *part):
        while is_on_the_event_loop():
            check()
        owner.mark(book, "a.md")
        time.sleep(RECHECK_SECONDS)
        return spans(phrase, text, check, *part)

    monkeypatch.setattr(Phrase, "spans", spans_after_a_mark)
    assert owner.find(book, "fog")["matches"] == []


def test_the_fields_of_a_request_share_one_deadline(postgres, model, endless):
    with Installation(postgres, model, max_scan_seconds=0.05) as pasaje:
        user = pasaje.user()
        book = user.new_book(pasaje.team(user), {"a.md": "Fog. " * 2000})
        with refused("TOO_LARGE", "search_too_slow"):
            user.find(book, "forever")
        fields = " ".join(
            f'{find}: replaceText(input: {{ bookToken: "{book}", find: "{find}", replacement: "x", '
            "preview: true }) { __typename }"
            for find in ("forever", "Fog")
        )
        assert user.query(f"mutation {{ {fields} }}")["Fog"]["__typename"] == "UserError"
