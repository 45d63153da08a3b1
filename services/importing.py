"""Reads a file or a folder as the files of a book."""

import fnmatch
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from models.books import BookKind
from services.books.changes import Change
from services.errors import Invalid
from services.limits import Limits
from services.text.decoding import decode
from services.text.formats import SCRIPT_FOLDER, Format, format_of
from services.text.paths import (
    clean_path,
    extension,
    folders_of,
    is_in_skills_folder,
    reading_order,
)


@dataclass
class Manuscript:
    kind: BookKind
    files: list[Change] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)  # By path: left out, or read by a guess.


def read_manuscript(
    source: Path, kind: BookKind | None, confidential: Sequence[str], limits: Limits
) -> Manuscript:
    """`confidential` holds glob patterns. One file that cannot be read refuses them all."""
    if not source.exists():
        raise Invalid(f"There is no file or folder at {source}. Check the path.")
    root = source if source.is_dir() else source.parent
    manuscript = Manuscript(kind or BookKind.MANUSCRIPT)
    found: dict[str, Path] = {}
    for entry in _entries(source):
        path = unicodedata.normalize("NFC", entry.relative_to(root).as_posix())
        if reason := _reason_to_leave(entry, path, manuscript.kind, named=entry == source):
            manuscript.notes[path] = f"left out: {reason}"
        elif found.setdefault(clean_path(path), entry) != entry:
            raise Invalid(f"Two files are named {path!r}, with accents encoded apart. Rename one.")
    if not found:
        reasons = "".join(f" {path}: {note}." for path, note in list(manuscript.notes.items())[:5])
        raise Invalid(f"{source} has no .md, .txt or structured file to import.{reasons}")

    # The book's paths start below the root, so the server cannot see a skills folder above.
    root_is_skills = any(is_in_skills_folder(f"{at}/") for at in (root.absolute(), root.resolve()))
    if kind is None and (root_is_skills or any(map(is_in_skills_folder, found))):
        raise Invalid(
            f"{source} has a skills folder, or is in one. Pass --kind KNOWLEDGE to keep those "
            "files confidential, or --kind MANUSCRIPT to index them like the rest."
        )
    all_marked = root_is_skills and kind is BookKind.KNOWLEDGE
    marked = {path for pattern in confidential for path in _matching(pattern, found)}
    for path in sorted(found, key=reading_order):
        size = found[path].stat().st_size
        limits.check("max_file_bytes", size, repr(path), "Split it into several files.")
        text, guess = decode(found[path].read_bytes(), path)
        if guess:
            manuscript.notes[path] = f"read as {guess}"
        if all_marked:
            manuscript.notes[path] = "confidential, since it comes from a skills folder"
        mark = True if all_marked or path in marked else None
        manuscript.files.append(Change(path, text, confidential=mark))
    return manuscript


def _entries(path: Path) -> Iterator[Path]:
    """Files, and the folders that are not entered."""
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        if entry.is_symlink() or _is_hidden(entry):
            yield entry
        else:
            yield from _entries(entry)


def _is_hidden(entry: Path) -> bool:
    return entry.name.startswith(".") and entry.name != SCRIPT_FOLDER


def _reason_to_leave(entry: Path, path: str, kind: BookKind, *, named: bool) -> str | None:
    if not named and _is_hidden(entry):
        return "it is hidden"
    if not entry.is_file() or (not named and entry.is_symlink()):
        return "it is a link, or not a regular file"
    in_script_book = kind is BookKind.SCRIPT
    if (
        extension(path) == "txt"
        or format_of(path, in_script_book=in_script_book) is not Format.PLAIN
    ):
        return None
    if format_of(path, in_script_book=True) is Format.STRUCTURED:
        return "it needs --kind SCRIPT"
    return "it is not .md, .txt or a structured file"


def _matching(pattern: str, paths: Iterable[str]) -> list[str]:
    """Errs towards marking: any letter case, any depth, and all that is in a matching folder."""
    wanted = unicodedata.normalize("NFC", pattern).casefold().removeprefix("./").strip("/")
    wanted = wanted.replace("**/", "*")
    matching = [
        path
        for path in paths
        for name in [path, *folders_of(path)]
        if name.casefold() == wanted
        or any(fnmatch.fnmatchcase(name.casefold(), glob) for glob in (wanted, f"*/{wanted}"))
    ]
    if not matching:
        raise Invalid(
            f"--confidential {pattern!r} matches no file, so nothing was imported. "
            "Write it from the top of the folder, such as 'deals/*.md'."
        )
    return matching
