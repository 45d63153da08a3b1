"""What the last sync saw, in a hidden file in the folder."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from pasaje.errors import CommandError
from pasaje.sync.book import Commit
from pasaje.sync.folder import Changed, write_whole

FILE = ".pasaje-sync.json"


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Entry(BaseModel):
    """A file as it was when both sides last agreed on it."""

    path: str
    commit: Commit  # One at which the book had that text.
    digest: str
    confidential: bool = False


class Arrival(BaseModel):
    """A change that is about to be made on disk. No entry is a deletion."""

    token: str
    entry: Entry | None
    leaves: tuple[str, str] | None = None  # The path and digest of the file that it ends.


class State(BaseModel):
    format: Literal[1] = 1
    book: str
    files: dict[str, Entry] = {}  # By token.
    # These two are saved before the work is done, so that a sync that is killed can be finished.
    sent: dict[str, str] = {}  # Digests, by path in the book.
    arriving: list[Arrival] = []
    _saved: bytes | None = None

    @classmethod
    def of(cls, folder: Path, book: str | None) -> "State":
        path = folder / FILE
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
        content, path = self.model_dump_json().encode(), folder / FILE
        if content == self._saved and path.exists():
            return
        try:
            write_whole(path, content, self._saved)
        except (Changed, FileNotFoundError):
            raise CommandError(f"{folder} was unmounted or replaced during the sync.") from None
        self._saved = content
