"""Reads the synced folder's files, and changes a file only if it is still as it was read."""

import os
import secrets
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from services.errors import Refusal
from services.importing.selection import NOT_TEXTS, reason_to_skip, reason_unsupported
from services.text.decoding import decode
from services.text.paths import clean_path, composed, extension, folders_of, sidecar_of

IGNORE_FILE = ".pasajeignore"
SETTLING_SECONDS, MOST_LISTINGS = 0.3, 10


class Changed(Exception):
    """A file has changed since it was read, or something else occupies its path."""


class Folder:
    def __init__(self, root: Path, *, in_script_book: bool) -> None:
        self.root, self._in_script_book = root, in_script_book
        rules = (root / IGNORE_FILE).read_bytes() if (root / IGNORE_FILE).exists() else b""
        self._ignored = GitIgnoreSpec.from_lines(
            composed(decode(rules, IGNORE_FILE)[0]).splitlines()
        )
        self.texts: dict[str, str] = {}  # The keys are paths as the book would have them.
        self.unreadable: dict[str, str] = {}  # Maps each skipped path to the reason.
        self.guessed: dict[str, str] = {}  # Maps a path to its encoding, if that was guessed.
        self._on_disk: dict[str, tuple[Path, bytes]] = {}

    def ignores(self, path: str) -> bool:
        """Return whether sync skips a path.

        Hidden paths are always skipped, since otherwise a book could write into .git.
        """
        return bool(reason_to_skip(path) or sidecar_of(path) or self._ignored.match_file(path))

    def read(self, known: Collection[str]) -> None:
        """Read the folder's text files, and any other file whose path is in `known`."""
        by_path = defaultdict[str, list[Path]](list)
        for file in self._settled_listing():
            path = composed(file.relative_to(self.root).as_posix())
            if path in known or self._is_text(path):
                by_path[path].append(file)
        for path, files in by_path.items():
            try:
                self._read(path, files)
            except (Refusal, OSError, Changed) as error:
                self.unreadable[path] = str(error)
        for path in known:
            if any((self.root / one).is_symlink() for one in folders_of(path)):
                self.unreadable[path] = "It is behind a link."

    def write(self, path: str, text: str, source: str | None, *, may_replace: bool) -> None:
        """Write `text` to `path`. `source` is the file's current path, or None for a new file."""
        target = self._on_disk[path][0] if path in self._on_disk else self.root / path
        if source not in (None, path) and source in self._on_disk and not may_replace:
            self._rename(source, path, target)
        elif target.exists() and not may_replace:
            raise Changed
        target.parent.mkdir(parents=True, exist_ok=True)
        if self.texts.get(path) != text:
            was = self._on_disk[path][1] if path in self._on_disk else None
            write_atomically(target, text.encode(), was)
            self.texts[path], self._on_disk[path] = text, (target, text.encode())

    def delete(self, path: str) -> None:
        file, data = self._on_disk[path]
        if file.read_bytes() != data:
            raise Changed
        file.unlink()
        del self._on_disk[path], self.texts[path]
        with suppress(OSError):  # Only empty folders are removed.
            for parent in reversed(folders_of(path)):
                (self.root / parent).rmdir()

    def _rename(self, source: str, path: str, target: Path) -> None:
        file, data = self._on_disk[source]
        if target.exists() and not target.samefile(file):  # Some disks ignore case.
            raise Changed
        target.parent.mkdir(parents=True, exist_ok=True)
        file.rename(target)
        del self._on_disk[source]
        self._on_disk[path], self.texts[path] = (target, data), self.texts.pop(source)

    def _read(self, path: str, files: list[Path]) -> None:
        if len(files) > 1:
            raise Changed("Two files have this name, with accents encoded apart. Rename one.")
        if files[0].is_symlink() or not files[0].is_file():
            raise Changed("It is a link, or not a regular file.")
        data = files[0].read_bytes()
        self.texts[clean_path(path)], guess = decode(data, path)
        self._on_disk[path] = files[0], data
        if guess:
            self.guessed[path] = guess

    def _is_text(self, path: str) -> bool:
        is_supported = not reason_unsupported(path, in_script_book=self._in_script_book)
        return is_supported and extension(path) not in NOT_TEXTS

    def _settled_listing(self) -> list[Path]:
        """List the files repeatedly until two listings agree.

        A file may briefly vanish while a text editor saves it.
        """
        last = None
        for _ in range(MOST_LISTINGS):
            with suppress(FileNotFoundError):
                now = {file: _size_and_mtime(file) for file in self._files(self.root)}
                if now == last:
                    return list(now)
                last = now
            time.sleep(SETTLING_SECONDS)
        # The listings never agreed, so some file is being written constantly. Return every file
        # that is in the last listing or in a fresh one.
        return list({*(last or ()), *self._files(self.root)})

    def _files(self, folder: Path) -> Iterator[Path]:
        for entry in folder.iterdir():
            path = composed(entry.relative_to(self.root).as_posix())
            if entry.is_dir() and not entry.is_symlink():
                if not (reason_to_skip(path) or self._ignored.match_file(f"{path}/")):
                    yield from self._files(entry)
            elif not self.ignores(path):
                yield entry


def _size_and_mtime(file: Path) -> tuple[int, int]:
    status = file.lstat()
    return status.st_size, status.st_mtime_ns


def write_atomically(path: Path, data: bytes, was: bytes | None) -> None:
    """Replace a file atomically. Raise Changed instead if its content is no longer `was`."""
    draft = path.with_name(f".pasaje-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        if (path.read_bytes() if os.path.lexists(path) else None) != was:
            raise Changed
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
