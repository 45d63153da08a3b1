"""Reads the book from the server, and saves the sync's state in a hidden file in the folder."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from pasaje.client import Client, Refused
from pasaje.errors import CommandError
from pasaje.sync.folder import Changed, write_atomically

FILES_QUERY = """query($book: ID!, $commit: ID, $after: String) { book(token: $book) {
    files(first: 100, after: $after, commit: $commit) {
        nodes { token path confidential commit { number } } pageInfo { hasNextPage endCursor }
} } }"""
COMMIT_FIELDS = "... on Commit { token number }"
TEXT_FIELD = "f{}: file(token: {}, commit: {}) {{ content }}"
TEXTS_AT_ONCE = 20
UNKNOWN_HISTORY_MESSAGE = (
    "The folder was last synced with a history that this book does not have, as after restoring a "
    "backup. Nothing was changed. Delete .pasaje-sync.json and sync again: files that differ from "
    "the book's will then be reported as conflicts."
)

STATE_FILE = ".pasaje-sync.json"


class RemoteCommit(NamedTuple):
    token: str
    number: int


class BookFile(NamedTuple):
    path: str
    confidential: bool
    since: int  # The number of the commit that made this version.


class RemoteBook:
    """The book on the server. Its files' texts are fetched when they are needed."""

    def __init__(self, client: Client, token: str) -> None:
        self._client, self._token = client, token
        found = client.book(token, "kind head { token number }")
        self.is_script: bool = found["kind"] == "SCRIPT"
        self.head = RemoteCommit(**found["head"]) if found["head"] else RemoteCommit("", 0)
        self._texts: dict[tuple[str, str], str | None] = {}

    def files(self, commit: RemoteCommit | None = None) -> dict[str, BookFile]:
        """Return the files at a commit, by default the last, keyed by file id."""
        commit = commit or self.head
        return {
            one["token"]: BookFile(one["path"], one["confidential"], one["commit"]["number"])
            for one in (self._listed(commit) if commit.number else ())
        }

    def _listed(self, commit: RemoteCommit) -> Iterator[dict[str, Any]]:
        after, has_more = None, True
        while has_more:
            page = self._client.query(
                FILES_QUERY, book=self._token, after=after, commit=commit.token
            )
            listed = page["book"]["files"]
            yield from listed["nodes"]
            after, has_more = listed["pageInfo"]["endCursor"], listed["pageInfo"]["hasNextPage"]

    def fetch(self, wanted: Iterable[tuple[str, str]]) -> None:
        """Fetch and cache the texts for (file id, commit id) pairs, in batches."""
        keys = [key for key in dict.fromkeys(wanted) if key not in self._texts]
        for start in range(0, len(keys), TEXTS_AT_ONCE):
            some = keys[start : start + TEXTS_AT_ONCE]
            fields = (TEXT_FIELD.format(at, *map(json.dumps, key)) for at, key in enumerate(some))
            found = self._client.query(f"{{ {' '.join(fields)} }}").values()
            if not all(found):
                raise CommandError(UNKNOWN_HISTORY_MESSAGE)
            for key, file in zip(some, found, strict=True):
                self._texts[key] = file["content"] and file["content"].removeprefix("\ufeff")

    def text(self, token: str, commit: str) -> str | None:
        """Return a file's text at a commit, or None if it is confidential and hidden from us."""
        self.fetch([(token, commit)])
        return self._texts[token, commit]

    def has(self, commit: RemoteCommit) -> bool:
        selection = f"files(first: 1, commit: {json.dumps(commit.token)}) {{ nodes {{ token }} }}"
        try:
            return bool(self._client.book(self._token, selection))
        except Refused as refusal:
            if refusal.reason != "no_such_commit":
                raise
            return False

    def commit(self, message: str, changes: Sequence[dict[str, Any]]) -> RemoteCommit:
        values = {"bookToken": self._token, "message": message, "changes": changes}
        base = {"baseCommit": self.head.token} if self.head.number else {}
        return RemoteCommit(
            **self._client.call("mutation", "commitFiles", COMMIT_FIELDS, values | base)
        )


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class SyncedFile(BaseModel):
    """A file as it was when the folder and the book last had the same version of it."""

    path: str
    commit: RemoteCommit  # At this commit, the book had the text that `digest` hashes.
    digest: str
    confidential: bool = False


class Arrival(BaseModel):
    """A change that is about to be made on disk. If `entry` is None, it is a deletion."""

    token: str
    entry: SyncedFile | None
    # The path and digest of the file that this change deletes or renames away.
    leaves: tuple[str, str] | None = None


class State(BaseModel):
    """The files as of the last sync, and the changes that an interrupted sync had under way."""

    format: Literal[1] = 1
    book: str
    files: dict[str, SyncedFile] = {}  # The keys are file ids.
    # `sent` and `arriving` are saved before the changes are made, so that the next sync can finish
    # the work of one that was killed.
    sent: dict[str, str] = {}  # Maps a path in the book to the digest of the text sent there.
    arriving: list[Arrival] = []
    _saved: bytes | None = None

    @classmethod
    def of(cls, folder: Path, book: str | None) -> "State":
        path = folder / STATE_FILE
        if not path.exists():
            if book is None:
                raise CommandError(f"{folder} has not been synced yet. Name a book with --book.")
            return cls(book=book)
        try:
            state = cls.model_validate_json(saved := path.read_bytes())
        except ValidationError:
            raise CommandError(
                f"{path} is damaged, or from a newer Pasaje. Nothing was changed. Delete it and "
                "sync again: files that differ from the book's will then be reported as conflicts."
            ) from None
        if book not in (None, state.book):
            raise CommandError(
                f"{folder} belongs to another book, {state.book}. Nothing was changed. "
                f"Use another folder, or delete {path} to start again."
            )
        state._saved = saved
        return state

    def save(self, folder: Path) -> None:
        content, path = self.model_dump_json().encode(), folder / STATE_FILE
        if content == self._saved and path.exists():
            return
        try:
            write_atomically(path, content, self._saved)
        except (Changed, FileNotFoundError):
            raise CommandError(f"{folder} was unmounted or replaced during the sync.") from None
        self._saved = content
