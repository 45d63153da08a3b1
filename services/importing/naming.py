"""Gives each converted file a path that no other has."""

import itertools

from services.text.paths import extension, folders_of


def without_extension(path: str) -> str:
    return path.rpartition(".")[0]


class Names:
    def __init__(self) -> None:
        self._taken: set[str] = set()  # In one case, so that the book can be exported to any disk.

    def reserve(self, path: str) -> None:
        self._taken.update(name.casefold() for name in (path, *folders_of(path)))

    def beside(self, path: str, ending: str) -> str:
        """`a.docx` becomes `a.md`, or if that is taken `a (docx).md`, or `a (docx 2).md`."""
        stem, suffix = without_extension(path), extension(path)
        numbered = (f" ({suffix} {number})" for number in itertools.count(2))
        names = (stem + tag + ending for tag in itertools.chain(["", f" ({suffix})"], numbered))
        name = next(name for name in names if name.casefold() not in self._taken)
        self.reserve(name)
        return name
