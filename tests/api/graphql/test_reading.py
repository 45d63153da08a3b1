"""What a frontend does: lists things, and opens citations."""

import base64
from unittest.mock import patch

import pytest
from sqlalchemy import Engine, event

from models.database import Transaction
from models.identities import Caller
from tests.support.client import refused

EVERYTHING = """{ teams(first: 5) { nodes {
    name viewerRole
    members { nodes { role spentThisWeek user { email } } }
    ledger { nodes { amount user { email } book { title } } }
    auditLog { nodes { action actor { email } } }
    invitations { nodes { email } }
    usage(by: [DAY]) { nodes { credits } }
    books(first: 5) { nodes {
        title team { name } index { state } head { message author { email } }
        file(path: "1.md") { content }
        commits { nodes { message author { email } book { title } } }
        namedMembers { nodes { email } }
        files(first: 5) { nodes { path confidential content paragraphs { text } book { title } } }
    } }
} } }"""


def statements_for(user, query):
    """Those of this request, and not the worker's."""
    seen, requests, set_identity = [], set(), Transaction.set_identity

    async def noting_who(tx, who, **options):
        (requests.add if isinstance(who, Caller) else requests.discard)(tx.driver)
        await set_identity(tx, who, **options)

    def record(connection, _cursor, statement, *_):
        if connection.connection.driver_connection in requests:
            seen.append(statement)

    event.listen(Engine, "before_cursor_execute", record)
    try:
        with patch.object(Transaction, "set_identity", noting_who):
            user.query(query)
    finally:
        event.remove(Engine, "before_cursor_execute", record)
    return len(seen)


def test_listing_everything_takes_no_statement_for_each_row(pasaje):
    def statements_with(size):
        user = pasaje.user()
        for _ in range(size):
            team = pasaje.team(user)
            for _ in range(size):
                user.add(team, pasaje.user(), "EDITOR")
                user.new_book(team, {f"{n + 1}.md": "Text." for n in range(size)})
        return statements_for(user, EVERYTHING)

    # The small one has 8 files and the large one 125. Batches form as rows arrive, so allow slack.
    assert 0 < statements_with(5) <= statements_with(2) + 6


def test_a_page_of_50_books_takes_as_many_statements_as_a_page_of_5(owner, team):
    for _ in range(50):
        owner.new_book(team, {"a.md": ""})

    def statements(size):
        books = f"books(first: {size}) {{ nodes {{ title index {{ state }} head {{ message }} }} }}"
        return statements_for(owner, f'{{ team(token: "{team}") {{ {books} }} }}')

    assert statements(50) == statements(5) > 0


def walk(user, book, connection, field):
    found, after = [], "null"
    while True:
        selection = f"edges {{ node {{ {field} }} }} pageInfo {{ hasNextPage endCursor }}"
        page = user.book(book, f"page: {connection}(first: 2, after: {after}) {{ {selection} }}")[
            "page"
        ]
        found.append([edge["node"][field] for edge in page["edges"]])
        if not page["pageInfo"]["hasNextPage"]:
            return found
        after = f'"{page["pageInfo"]["endCursor"]}"'


def test_files_page_in_reading_order_and_commits_newest_first(owner, team):
    book = owner.new_book(team)
    for path in ("10.md", "霧.md", "2.md", "1.md"):
        owner.write(book, {path: ""})
    assert walk(owner, book, "files", "path") == [["1.md", "2.md"], ["10.md", "霧.md"]]
    assert walk(owner, book, "commits", "number") == [[4, 3], [2, 1]]


def test_teams_page_oldest_first(owner):
    for name in "cab":
        owner.new_team(name)
    first = owner.query("{ teams(first: 2) { nodes { name } pageInfo { endCursor } } }")["teams"]
    rest = "query($after: String) { teams(after: $after) { nodes { name } } }"
    second = owner.query(rest, after=first["pageInfo"]["endCursor"])["teams"]
    assert [team["name"] for team in first["nodes"] + second["nodes"]] == ["c", "a", "b"]


def cursor(text):
    return f'after: "{base64.urlsafe_b64encode(text.encode()).decode()}"'


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("first: 0", "INVALID"),
        ("first: 101", "TOO_LARGE"),
        ('after: "ñ"', "INVALID"),
        (cursor("7"), "INVALID"),
        (cursor('["Book.id", "x"]'), "INVALID"),
        (cursor('["Commit.number", 9999999999999999999]'), "INVALID"),
    ],
)
def test_a_bad_page_is_refused_with_a_code(owner, team, arguments, code):
    with refused(code):
        owner.book(owner.new_book(team), f"commits({arguments}) {{ nodes {{ token }} }}")


def test_a_citation_opens_at_its_paragraph_even_after_the_file_is_gone(owner, team):
    book = owner.new_book(team, {"a.md": "# One\nTwo.\n\nThe lighthouse.\n\nFour."})
    hit = owner.ask(owner.indexed(book), "lighthouse")["hits"][0]
    owner.delete(book, "a.md")
    text = """query($file: ID!, $commit: ID, $from: Int!) { file(token: $file, commit: $commit) {
        path paragraphCount paragraphs(from: $from, to: 9) { number text } } }"""
    cited = {"file": hit["fileToken"], "from": hit["paragraph"]}
    assert owner.query(text, **cited)["file"] is None
    assert owner.query(text, commit=hit["commitToken"], **cited)["file"] == {
        "path": "a.md",
        "paragraphCount": 4,
        "paragraphs": [{"number": 3, "text": "The lighthouse."}, {"number": 4, "text": "Four."}],
    }


@pytest.mark.parametrize(
    ("span", "code"),
    [("from: 0", "INVALID"), ("from: 3, to: 2", "INVALID"), ("to: 101", "TOO_LARGE")],
)
def test_a_bad_range_of_paragraphs_is_refused(owner, team, span, code):
    book = owner.new_book(team, {"a.md": "One."})
    with refused(code):
        owner.file(book, "a.md", selection=f"paragraphs({span}) {{ text }}")


def test_a_commit_keeps_its_author_after_they_leave(owner, team, member):
    writer = member("WRITER")
    book = writer.new_book(team, {"a.md": "Mine."})
    owner.remove(team, writer)
    assert owner.book(book, "head { author { email } }")["head"]["author"] == {
        "email": writer.email
    }


def test_an_unexpected_failure_is_masked_and_logged_with_its_request_id(
    pasaje, owner, team, monkeypatch, caplog
):
    async def broken(*_):
        raise RuntimeError("inner detail")

    monkeypatch.setattr(type(pasaje.services.members), "pages", broken)
    response = owner.post(
        f'{{ team(token: "{team}") {{ members {{ nodes {{ role }} }} }} }} # private'
    )
    request_id = response.headers["x-request-id"]
    assert response.json()["errors"][0]["extensions"] == {"requestId": request_id}
    assert "inner detail" not in response.text
    assert request_id in caplog.text
    assert "inner detail" in caplog.text
    assert "# private" not in caplog.text
