"""A user of the GraphQL API, and checks of the refusals that they get."""

import json
import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from api.refusals import refusal_data
from services.errors import Refusal
from tests.support.waiting import until

QUERIES = ("searchContent", "semanticSearch", "answer", "similarPassages")
OR_ERROR = "... on UserError { code why: message whyName: reason values field }"
INDEX = "index { state paragraphsDone paragraphsTotal deferred }"
HITS = f"""... on SemanticHits {{ creditsCharged {INDEX}
    hits {{ bookToken fileToken commitToken path paragraph passage score current }} }}"""
ANSWER = f"""... on Answer {{ verdict text creditsCharged paragraphsRead scenesRead rephrasings
    {INDEX} sources {{ quote hit {{ path paragraph current }} }} nearest {{ path paragraph }} }}"""
MATCHES = """... on ContentMatches { totalCount files { path count }
    matches { bookToken fileToken path line text before after } }"""

HTTP = httpx.Client(timeout=120, trust_env=False)


class Refused(Exception):
    """A refusal that came from the API: a UserError, or an error with a code."""

    def __init__(self, message, code, reason=None, values=None, field=None, **_):
        super().__init__(f"{code}: {message}")
        self.code, self.reason, self.values, self.field = code, reason, values or {}, field


@contextmanager
def refused(code, reason=None, **values):
    """Expect a refusal from the API or from a service, with this reason and these values.

    `field` is the argument at fault, and a value that is None must be absent.
    """
    with pytest.raises((Refused, Refusal)) as raised:
        yield raised
    found = raised.value
    if isinstance(found, Refusal):
        found = Refused(str(found), field=found.field, **refusal_data(found))
    assert (found.code, found.reason) == (code, reason or found.reason), found
    assert includes({"field": found.field, **found.values}, values), (found.field, found.values)


def nested(reason, **values):
    """Describe a message that is one of another message's values."""
    return {"reason": reason, "values": values}


def includes(found, wanted):
    """Compare values. A dict or list may have more than is wanted, and a pattern is searched."""
    if isinstance(wanted, dict):
        return all(includes((found or {}).get(key), one) for key, one in wanted.items())
    if isinstance(wanted, list):
        return all(any(includes(item, one) for item in found or ()) for one in wanted)
    if isinstance(wanted, re.Pattern):
        return bool(wanted.search(found or ""))
    return found == wanted


def outcome(call, *args, **kwargs):
    """Make a call, and return "OK" or the code of its refusal."""
    try:
        call(*args, **kwargs)
    except Refused as refusal:
        return refusal.code
    return "OK"


def in_hours(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat()


def changes(files):
    return [{"path": path, "content": content} for path, content in files.items()]


class User:
    def __init__(self, url, secret=None, email=None):
        self.url, self.secret, self.email = url, secret, email

    def post(self, query, timeout=120, **variables):
        headers = {"Content-Type": "application/json"}
        if self.secret:
            headers["Authorization"] = f"Bearer {self.secret}"
        body = json.dumps({"query": query, "variables": variables})
        return HTTP.post(f"{self.url}/graphql", content=body, headers=headers, timeout=timeout)

    def query(self, query, **variables):
        reply = self.post(query, **variables).json()
        for error in reply.get("errors", []):
            assert "code" in error.get("extensions", {}), error
            raise Refused(error["message"], **error["extensions"])
        return reply["data"]

    def call(self, field, selection="__typename", timeout=120, **values):
        operation = "query" if field in QUERIES else "mutation"
        text = f"""{operation}($input: {field[0].upper()}{field[1:]}Input!) {{
            result: {field}(input: $input) {{ {selection} {OR_ERROR} }}
        }}"""
        result = self.query(text, timeout=timeout, input=values)["result"]
        if "code" in result:
            raise Refused(*map(result.get, ("why", "code", "whyName", "values", "field")))
        return result

    @property
    def token(self):
        return self.query("{ viewer { token } }")["viewer"]["token"]

    def with_token(self, **scope):
        """The same user, with a new access token."""
        selection = "... on NewAccessToken { secret accessToken { token } }"
        made = self.call("createAccessToken", selection, name="Test", **scope)
        user = User(self.url, made["secret"], self.email)
        user.access_token = made["accessToken"]["token"]
        return user

    def get_in(self, mutation, **values):
        session = self.call(mutation, "... on Session { secret user { email } }", **values)
        return User(self.url, session["secret"], session["user"]["email"])

    @property
    def is_signed_in(self):
        return self.post("{ viewer { token } }").status_code != 401

    def nodes(self, team, connection, selection):
        return self.team(team, f"list: {connection} {{ nodes {{ {selection} }} }}")["list"]["nodes"]

    def set_role(self, team, user, role):
        self.call("setMemberRole", teamToken=team, userToken=user.token, role=role)

    def set_cap(self, team, user, credits):
        self.call("setMemberCap", teamToken=team, userToken=user.token, weeklyCredits=credits)

    def restrict(self, book, *users):
        tokens = [user.token for user in users]
        self.call("setBookAccess", bookToken=book, restricted=True, userTokens=tokens)

    def new_team(self, name="Team"):
        return self.call("createTeam", "... on Team { token }", name=name)["token"]

    def team(self, team, selection):
        return self.query(f"query($t: ID!) {{ team(token: $t) {{ {selection} }} }}", t=team)["team"]

    def invite(self, team, email, role, **more):
        values = {"teamToken": team, "email": email, "role": role, **more}
        return self.call("createInvitation", "... on Invitation { secret }", **values)["secret"]

    def add(self, team, user, role):
        user.call("acceptInvitation", secret=self.invite(team, user.email, role))
        return user

    def remove(self, team, user):
        self.call("removeMember", teamToken=team, userToken=user.token)

    def grant(self, team, amount, **more):
        selection = "... on LedgerEntry { token amount balanceAfter }"
        return self.call("grantCredits", selection, teamToken=team, amount=amount, **more)

    def balance(self, team):
        return self.team(team, "creditBalance")["creditBalance"]

    def ledger(self, team):
        """The amounts, oldest first."""
        entries = self.team(team, "ledger(first: 100) { nodes { amount } }")["ledger"]["nodes"]
        return [entry["amount"] for entry in reversed(entries)]

    def new_book(self, team, files=None, kind="MANUSCRIPT", **more):
        values = {"teamToken": team, "title": "Book", "kind": kind, "files": changes(files or {})}
        return self.call("createBook", "... on Book { token }", **values | more)["token"]

    def book(self, book, selection):
        return self.query(f"query($b: ID!) {{ book(token: $b) {{ {selection} }} }}", b=book)["book"]

    def commit(self, book, *edits, **more):
        values = {"bookToken": book, "message": "Edit", "changes": edits, **more}
        return self.call("commitFiles", "... on Commit { token }", **values)["token"]

    def write(self, book, files, **more):
        return self.commit(book, *changes(files), **more)

    def move(self, book, path, new_path, **more):
        return self.commit(book, {"path": path, "newPath": new_path}, **more)

    def delete(self, book, path, **more):
        return self.commit(book, {"path": path, "delete": True}, **more)

    def mark(self, book, path=None, confidential=True, **more):
        values = {"bookToken": book, "path": path, "confidential": confidential, **more}
        return self.call("setFileConfidential", "... on File { path confidential }", **values)

    def file(self, book, path, commit=None, selection="id token path confidential content"):
        text = f"""query($b: ID!, $path: String!, $commit: ID) {{
            book(token: $b) {{ file(path: $path, commit: $commit) {{ {selection} }} }} }}"""
        return self.query(text, b=book, path=path, commit=commit)["book"]["file"]

    def contents(self, book):
        files = self.book(book, "files(first: 100) { nodes { path content } }")["files"]["nodes"]
        return {file["path"]: file["content"] for file in files}

    def head(self, book):
        return self.book(book, "head { token }")["head"]["token"]

    def listed(self, book, connection, selection):
        return self.book(book, f"list: {connection} {{ nodes {{ {selection} }} }}")["list"]["nodes"]

    def change(self, mutation, book, **values):
        selection = "... on BookChange { commit { token } skipped }"
        return self.call(mutation, selection, bookToken=book, **values)

    def save_draft(self, book, path, content, **more):
        values = {"bookToken": book, "path": path, "content": content, **more}
        return self.call("saveDraft", "... on Draft { token path }", **values)

    def note(self, book, body="A note."):
        return self.call("createNote", "... on Note { token }", bookToken=book, body=body)["token"]

    def comment(self, book, path, quote, body="Is this right?", **more):
        """The thread's token, and its first comment's."""
        values = {"bookToken": book, "path": path, "quote": quote, "body": body, **more}
        selection = "... on Thread { token comments { nodes { token } } }"
        thread = self.call("createThread", selection, **values)
        return thread["token"], thread["comments"]["nodes"][0]["token"]

    def describe(self, book, path, first, last, text="A quarrel.", **more):
        synopsis = {"path": path, "firstParagraph": first, "lastParagraph": last, "text": text}
        self.call("putSynopses", bookToken=book, synopses=[synopsis], **more)

    def scenes(self, book, arguments=""):
        selection = "path firstParagraph lastParagraph synopsis synopsisToken stale byModel"
        return self.listed(book, f"scenes(first: 100 {arguments})", selection)

    def described(self, book):
        keys = "path", "firstParagraph", "lastParagraph", "synopsis", "stale"
        return [tuple(map(one.get, keys)) for one in self.scenes(book) if one["synopsis"]]

    def put_names(self, book, *names):
        """Each is a name, or the fields of one."""
        given = [{"name": one} if isinstance(one, str) else one for one in names]
        selection = "... on StoredNames { names { token name kind aliases excluding } }"
        return self.call("putNames", selection, bookToken=book, names=given)["names"]

    def export(self, book, **parameters):
        headers = {"Authorization": f"Bearer {self.secret}"} if self.secret else {}
        return HTTP.get(f"{self.url}/books/{book}/export", headers=headers, params=parameters)

    def index(self, book):
        return self.book(book, INDEX)["index"]

    def indexed(self, book, seconds=60):
        until(lambda: self.index(book)["state"] == "READY", seconds)
        return book

    def find(self, book, query, **more):
        return self.call("searchContent", MATCHES, bookToken=book, query=query, **more)

    def ask(self, book, query, **more):
        return self.call("semanticSearch", HITS, bookToken=book, query=query, **more)

    def answer(self, book, question, selection=ANSWER, **more):
        return self.call("answer", selection, bookToken=book, question=question, **more)

    def allow_answers(self, team, enabled=True):
        self.call("setAnswers", teamToken=team, enabled=enabled)
        return team

    def passages(self, book, query):
        return [hit["passage"] for hit in self.ask(book, query, limit=50)["hits"]]
