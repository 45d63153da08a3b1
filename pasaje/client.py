"""The API client that the commands use.

`pasaje serve` saves its URL and the local owner's access token in the data folder, so that commands
on the same machine need no settings.
"""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from pasaje.data_folder import make_data_dir
from pasaje.errors import CommandError
from pasaje.settings import Settings
from services.loopback import is_loopback

LOCAL_ACCESS_FILE = "local.json"

# These are the GraphQL selections that the commands ask for.
OR_ERROR = """... on UserError {
    code message reason values conflict { paragraphs { path paragraph theirs mine } }
}"""
INDEX = "index { state paragraphsDone paragraphsTotal deferred failure }"
LABELS = "frontMatter { title tags status }"
PASSAGE = "commitToken path paragraph heading headings leadIn passage prose score current"
HIT = f"bookToken fileToken bookTitle fileTitle {PASSAGE} {LABELS} others {{ {PASSAGE} }}"
SCENE = "scene { firstParagraph lastParagraph synopsis stale text }"
HITS = f"""... on SemanticHits {{
    hits {{ {HIT} }} corrections {{ asked tried }} creditsCharged unindexedBooks {INDEX}
}}"""
ANSWER = f"""... on Answer {{
    verdict text sources {{ quote hit {{ {HIT} }} }} nearest {{ {HIT} }}
    rephrasings paragraphsRead scenesRead creditsCharged unindexedBooks {INDEX}
}}"""
MATCHES = f"""... on ContentMatches {{
    totalCount structuredCount files {{ path count }} spellings {{ text count }}
    matches {{
        bookToken fileToken path line paragraph current citation text before after {LABELS}
    }}
}}"""
IMPORT = f"""... on Import {{
    book {{ token title {INDEX} }} change {{ commit {{ token }} }}
    report {{ source paths note warning }} taken left
}}"""
MCP_HEADERS = {
    "Accept": "application/json, text/event-stream",
    "MCP-Protocol-Version": "2025-06-18",
}


class LocalAccess(BaseModel):
    """The local server's URL and its owner's token, as saved in the data folder."""

    url: str = "http://127.0.0.1:8000"
    token: str | None = None


def read_local_access(settings: Settings) -> LocalAccess:
    """Read the saved URL and access token, or return the defaults if none are saved."""
    path = settings.data_dir / LOCAL_ACCESS_FILE
    try:
        return LocalAccess.model_validate_json(path.read_bytes())
    except (FileNotFoundError, PermissionError):
        return LocalAccess()
    except ValidationError:
        raise CommandError(
            f"{path} is damaged. Mend it, or delete it and set PASAJE_TOKEN."
        ) from None


def save_local_access(settings: Settings, **changes: str) -> None:
    """Update the saved URL or access token.

    The file is replaced atomically, and only its owner can read it.
    """
    access = read_local_access(settings).model_copy(update=changes)
    with tempfile.NamedTemporaryFile(
        "w", dir=make_data_dir(settings.data_dir), delete=False
    ) as draft:
        draft.write(access.model_dump_json(indent=2))
    Path(draft.name).replace(settings.data_dir / LOCAL_ACCESS_FILE)


class Refused(CommandError):
    """The server refused a request."""

    def __init__(self, message: str, details: Mapping[str, Any]) -> None:
        super().__init__(message)
        self.reason: str | None = details.get("reason")
        self.values: Mapping[str, Any] = details.get("values", {})
        self.clashes: list[dict[str, Any]] = (details.get("conflict") or {}).get("paragraphs", [])


class Client:
    def __init__(self, url: str, token: str) -> None:
        self._url = url
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(600, connect=10),
            # The client is never closed, so it must keep no idle connections.
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=not is_loopback(url),
        )

    @classmethod
    def from_settings(cls, settings: Settings) -> "Client":
        local = read_local_access(settings)
        url = (settings.url or local.url).removesuffix("/graphql")
        # The local owner's access token is never sent to any server but the local one.
        token = local.token if url == local.url else None
        if settings.token:
            token = settings.token.get_secret_value()
        if not token:
            raise CommandError(
                "There is no access token. Set PASAJE_TOKEN to one from `pasaje user create`, "
                "or run scripts/start, which makes a local owner."
            )
        return cls(url, token)

    def query(self, text: str, **variables: object) -> dict[str, Any]:
        with self._request(
            "POST", "graphql", json={"query": text, "variables": variables}
        ) as reply:
            return dict(_parsed(reply)["data"])

    def mcp(self, method: str, **params: object) -> dict[str, Any]:
        call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        with self._request("POST", "mcp", json=call, headers=MCP_HEADERS) as reply:
            return dict(_parsed(reply)["result"])

    def download(self, book: str, commit: str | None, file: IO[bytes], kind: str = "zip") -> None:
        route, at = f"books/{quote(book, safe='')}/export", {"commit": commit} if commit else {}
        with self._request("GET", route, params=at | {"format": kind}) as reply:
            if "content-disposition" not in reply.headers:
                raise ValueError(_parsed(reply))
            for chunk in reply.iter_bytes():
                file.write(chunk)

    def upload(self, mutation: str, **values: object) -> dict[str, Any]:
        return self.call("mutation", mutation, IMPORT, values)

    def search(self, *, with_scenes: bool = False, **values: object) -> dict[str, Any]:
        selection = HITS.replace(HIT, f"{HIT} {SCENE}") if with_scenes else HITS
        return self.call("query", "semanticSearch", selection, values)

    def answer(self, **values: object) -> dict[str, Any]:
        return self.call("query", "answer", ANSWER, values)

    def set_auto_synopses(self, book: str, *, enabled: bool) -> None:
        values = {"bookToken": book, "enabled": enabled}
        self.call("mutation", "setAutoSynopses", "__typename", values)

    def find(self, **values: object) -> dict[str, Any]:
        """Run a literal (text-matching) search."""
        return self.call("query", "searchContent", MATCHES, values)

    def teams(self) -> list[dict[str, str]]:
        """List the first page of the caller's teams."""
        return list(self.query("{ teams { nodes { token name } } }")["teams"]["nodes"])

    def books(self) -> list[dict[str, str]]:
        """List the first page of each team's books."""
        teams = self.query("{ teams { nodes { books { nodes { token name: title } } } } }")
        return [book for team in teams["teams"]["nodes"] for book in team["books"]["nodes"]]

    def building(self, team: str) -> list[str]:
        """Return the ids of the team's books whose first indexing is unfinished.

        Only the first hundred books are checked.
        """
        books = "books(first: 100) { nodes { token index { state } } }"
        found = self.query(f"query($team: ID!) {{ team(token: $team) {{ {books} }} }}", team=team)
        nodes = found["team"]["books"]["nodes"] if found["team"] else []
        return [book["token"] for book in nodes if book["index"]["state"] == "BUILDING"]

    def titles(self, books: Iterable[str]) -> dict[str, str]:
        text = "query($book: ID!) { book(token: $book) { title } }"
        found = {book: self.query(text, book=book)["book"] for book in books}
        return {book: fields["title"] for book, fields in found.items() if fields}

    def index(self, book: str) -> dict[str, Any]:
        return dict(self.book(book, INDEX)["index"])

    def book(self, book: str, fields: str) -> dict[str, Any]:
        found = self.query(f"query($book: ID!) {{ book(token: $book) {{ {fields} }} }}", book=book)
        if found["book"] is None:
            raise CommandError("There is no such book in your teams. Check the token.")
        return dict(found["book"])

    def call(
        self, operation: str, field: str, selection: str, values: Mapping[str, object]
    ) -> dict[str, Any]:
        """Call a GraphQL field with `values` as its `input`. Raise Refused for a UserError."""
        header = f"{operation}($input: {field[0].upper()}{field[1:]}Input!)"
        text = f"{header} {{ {field}(input: $input) {{ {selection} {OR_ERROR} }} }}"
        result: dict[str, Any] = self.query(text, input=values)[field]
        if "code" in result:
            raise Refused(result["message"], result)
        return result

    @contextmanager
    def _request(self, method: str, route: str, **options: Any) -> Iterator[httpx.Response]:
        """Yield a request's streamed response. Raise CommandError if it fails or is unreadable."""
        try:
            with self._http.stream(method, f"{self._url}/{route}", **options) as response:
                yield response
        except httpx.HTTPError as error:
            raise CommandError(
                f"Pasaje does not answer at {self._url} ({error}). "
                "Start it with scripts/start or `pasaje serve`, or set PASAJE_URL."
            ) from None
        except UnicodeEncodeError:
            raise CommandError(
                "An argument is not valid UTF-8. Check the terminal's encoding."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise CommandError(
                f"{self._url} answered {response.status_code}, but not as Pasaje. Check PASAJE_URL."
            ) from None


def _parsed(response: httpx.Response) -> Any:
    reply = json.loads(response.read())
    if errors := reply.get("errors") or (
        [reply["error"]] if "jsonrpc" in reply and "error" in reply else []
    ):
        raise Refused(
            " ".join(error["message"] for error in errors), errors[0].get("extensions", {})
        )
    return reply
