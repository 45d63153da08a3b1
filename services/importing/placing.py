"""Where the chapters of an import go in a book that has some of them already."""

import itertools
import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from models.books import ImportedFile
from services.books.edits import Edit
from services.importing.manuscript import Converted
from services.importing.naming import without_extension

NUMBERED = re.compile(r"(?P<folder>.*)/(?P<number>\d{3,})(?: \(\d+\))?(?P<ending>\.\w+)")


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
        has_own_name = present != given.path and not NUMBERED.fullmatch(present)
        if has_own_name or (stays and path == f"{top}/{within_folder(given)}"):
            places[path] = present
    return places


def renumbered(own: Sequence[Edit], others: Sequence[Edit]) -> dict[str, str]:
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
        paths[token] = f"{found['folder']}/{number:03}{found['ending']}"
    return paths


def free_path(path: str, taken: Container[str]) -> str:
    """The path; or if it is taken, the first free one of `a (2).md`, `a (3).md` and so on."""
    stem, dot, suffix = path.rpartition(".")
    others = (f"{stem} ({number}){dot}{suffix}" for number in itertools.count(2))
    return next(one for one in itertools.chain([path], others) if one not in taken)
