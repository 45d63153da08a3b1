"""Decides where an import's chapters go in a book that has some of them already."""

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
    given: ImportedFile  # The record of the file's earlier import.


def within_folder(chapter: ImportedFile) -> str:
    """Return a chapter's path within the folder of its source's chapters."""
    return chapter.path.removeprefix(f"{without_extension(chapter.source_path)}/")


def chapter_places(
    source: Converted, known: Mapping[str, Placed], *, stays: bool
) -> dict[str, str]:
    """Map each uploaded chapter's path to the path that it should have in the book.

    Chapters are numbered as in `source`. With `stays`, they go in the folder where the book already
    keeps them. A chapter that was moved within the book keeps its path, unless the upload has
    renumbered it.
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


class PathAssigner:
    """Adjusts the paths in an import's edits so that they do not collide with the book's files."""

    def __init__(self, present: Iterable[FileVersion], edits: Iterable[Edit]) -> None:
        self._edits = {edit.file_id: edit for edit in edits}
        self._untouched = {
            file.file_id: Edit(file.file_id, file, file.path, None, file.marked)
            for file in present
            if file.file_id not in self._edits
        }

    def number(self, chapters: Sequence[str]) -> None:
        """Renumber the chapters' folder if a new or moved chapter's number is already taken."""
        own = [self._edits[file_id] for file_id in chapters]
        folders = {place[0] for edit in own if (place := _place_of(edit))}
        others = [
            edit
            for edit in self._untouched.values()
            if (place := _place_of(edit)) and place[0] in folders
        ]
        holders = Counter(filter(None, map(_place_of, own + others)))
        if any(holders[place] > 1 for edit in own if _arrives(edit) and (place := _place_of(edit))):
            for file_id, path in _renumbered(own, others).items():
                edit = self._untouched.pop(file_id, None) or self._edits[file_id]
                self._edits[file_id] = replace(edit, path=path)

    def relate(self, chapters: Sequence[str], paths: Iterable[str]) -> None:
        """Set each chapter's `siblings` to the paths of all the `chapters`, plus `paths`.

        `paths` are the document's own path and its files' earlier paths.
        """
        siblings = frozenset([*paths, *(self._edits[file_id].named for file_id in chapters)])
        self._edits |= {
            file_id: replace(self._edits[file_id], siblings=siblings) for file_id in chapters
        }

    def edits(self) -> dict[str, Edit]:
        """Return the edits by file id.

        A file whose path is taken gets a suffix, as in `a (2).md`.
        """
        edits = dict(self._edits)
        everything = itertools.chain(edits.values(), self._untouched.values())
        taken = {edit.path for edit in everything if not _arrives(edit)}
        for file_id, edit in edits.items():
            if _arrives(edit):
                edits[file_id] = replace(edit, path=_free_path(edit.named, taken))
                taken.add(edits[file_id].path)
        return edits


def _arrives(edit: Edit) -> bool:
    return edit.path is not None and (edit.before is None or edit.path != edit.before.path)


def _place_of(edit: Edit) -> tuple[str, int] | None:
    """Return a numbered file's folder and number."""
    found = NUMBERED.fullmatch(edit.path or "")
    return (found["folder"], int(found["number"])) if found else None


def _renumbered(own: Sequence[Edit], others: Sequence[Edit]) -> dict[str, str]:
    """Number the chapters consecutively, and return their new paths by file id.

    The imported chapters, `own`, keep the upload's order. Each of `others` stays after the chapter
    that it now follows in the book.
    """
    order = list(own)
    present = sorted(
        (edit.before.reading_order, edit.file_id) for edit in (*own, *others) if edit.before
    )
    by_id = {edit.file_id: edit for edit in others}
    for previous, file_id in itertools.pairwise([None, *(file_id for _, file_id in present)]):
        if file_id in by_id:
            file_ids = [edit.file_id for edit in order]
            order.insert(file_ids.index(previous) + 1 if previous else 0, by_id[file_id])
    paths = {edit.file_id: edit.named for edit in order}
    numbered = {
        file_id: found for file_id, path in paths.items() if (found := NUMBERED.fullmatch(path))
    }
    first = min((int(found["number"]) for found in numbered.values()), default=1)
    for number, (file_id, found) in enumerate(numbered.items(), first):
        paths[file_id] = f"{found['folder']}/{number:03}{found['title'] or ''}{found['ending']}"
    return paths


def _free_path(path: str, taken: Container[str | None]) -> str:
    """Return the path, or if it is taken the first free one of `a (2).md`, `a (3).md` and so on."""
    stem, dot, suffix = path.rpartition(".")
    others = (f"{stem} ({number}){dot}{suffix}" for number in itertools.count(2))
    return next(one for one in itertools.chain([path], others) if one not in taken)
