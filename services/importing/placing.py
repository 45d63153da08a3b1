"""Where the chapters of an import go in a book that has some of them already."""

import itertools
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from models.books import FileVersion, ImportedFile
from services.books.edits import Edit
from services.importing.manuscript import Converted, without_extension

NUMBERED = re.compile(
    r"(?P<folder>.*)/(?P<number>\d{3,})(?: \(\d+\)|(?P<title>[ _-][^/]*)?)(?P<ending>\.\w+)"
)


class Placed(NamedTuple):
    path: str  # Where the book has the file.
    given: ImportedFile  # What an earlier import gave for it.


def within_folder(chapter: ImportedFile) -> str:
    """Its path within the folder of its source's chapters."""
    return chapter.path.removeprefix(f"{without_extension(chapter.source_path)}/")


def chapter_places(
    source: Converted, known: Mapping[str, Placed], *, stays: bool
) -> dict[str, str]:
    """Chapters take the source's numbers. If it `stays`, they go to the folder that the book uses.

    One that the book has moved keeps its place, unless the source has renumbered it.
    """
    top = without_extension(source.path)
    folders = Counter(
        path.rsplit("/", within_folder(given).count("/") + 1)[0]
        for path, given in known.values()
        if "/" in path
    )
    folder = max(folders, key=folders.__getitem__) if stays and folders else top
    places = {path: folder + path.removeprefix(top) for path in source.files}
    for path, (present, given) in known.items():
        old, new = NUMBERED.fullmatch(present), NUMBERED.fullmatch(places[path])
        has_own_name = present != given.path and not old
        if has_own_name or (stays and path == f"{top}/{within_folder(given)}"):
            places[path] = present
        elif old and new and not new["title"] and present != given.path:
            places[path] = f"{new['folder']}/{new['number']}{old['title'] or ''}{new['ending']}"
    return places


class Arrangement:
    """An import's edits, among the files that the book has."""

    def __init__(self, present: Iterable[FileVersion], edits: Iterable[Edit]) -> None:
        self._edits = {edit.file_id: edit for edit in edits}
        self._untouched = {
            file.file_id: Edit(file.file_id, file, file.path, None, file.marked)
            for file in present
            if file.file_id not in self._edits
        }

    def number(self, chapters: Sequence[str]) -> None:
        """If one of these files comes to a number that is taken, its folder is numbered afresh."""
        own = [self._edits[token] for token in chapters]
        folders = {place[0] for edit in own if (place := _place_of(edit))}
        others = [
            edit
            for edit in self._untouched.values()
            if (place := _place_of(edit)) and place[0] in folders
        ]
        holders = Counter(filter(None, map(_place_of, own + others)))
        if any(holders[place] > 1 for edit in own if _arrives(edit) and (place := _place_of(edit))):
            for token, path in _renumbered(own, others).items():
                edit = self._untouched.pop(token, None) or self._edits[token]
                self._edits[token] = replace(edit, path=path)

    def relate(self, chapters: Sequence[str], paths: Iterable[str]) -> None:
        """Tells each of these files of the others, and of the paths that their document has had."""
        siblings = frozenset([*paths, *(self._edits[token].named for token in chapters)])
        self._edits |= {token: replace(self._edits[token], siblings=siblings) for token in chapters}

    def edits(self) -> dict[str, Edit]:
        """By token. A file whose place is taken goes beside it."""
        edits = dict(self._edits)
        everything = itertools.chain(edits.values(), self._untouched.values())
        taken = {edit.path for edit in everything if not _arrives(edit)}
        for token, edit in edits.items():
            if _arrives(edit):
                edits[token] = replace(edit, path=_free_path(edit.named, taken))
                taken.add(edits[token].path)
        return edits


def _arrives(edit: Edit) -> bool:
    return edit.path is not None and (edit.before is None or edit.path != edit.before.path)


def _place_of(edit: Edit) -> tuple[str, int] | None:
    """A numbered file's folder and number."""
    found = NUMBERED.fullmatch(edit.path or "")
    return (found["folder"], int(found["number"])) if found else None


def _renumbered(own: Sequence[Edit], others: Sequence[Edit]) -> dict[str, str]:
    """Returns paths by token, in the source's order. Each other chapter follows the one it did."""
    order = list(own)
    present = sorted(
        (edit.before.reading_order, edit.file_id) for edit in (*own, *others) if edit.before
    )
    by_token = {edit.file_id: edit for edit in others}
    for previous, token in itertools.pairwise([None, *(token for _, token in present)]):
        if token in by_token:
            tokens = [edit.file_id for edit in order]
            order.insert(tokens.index(previous) + 1 if previous else 0, by_token[token])
    paths = {edit.file_id: edit.named for edit in order}
    numbered = {
        token: found for token, path in paths.items() if (found := NUMBERED.fullmatch(path))
    }
    first = min((int(found["number"]) for found in numbered.values()), default=1)
    for number, (token, found) in enumerate(numbered.items(), first):
        paths[token] = f"{found['folder']}/{number:03}{found['title'] or ''}{found['ending']}"
    return paths


def _free_path(path: str, taken: Container[str | None]) -> str:
    """The path; or if it is taken, the first free one of `a (2).md`, `a (3).md` and so on."""
    stem, dot, suffix = path.rpartition(".")
    others = (f"{stem} ({number}){dot}{suffix}" for number in itertools.count(2))
    return next(one for one in itertools.chain([path], others) if one not in taken)
