"""The names of an import's files: keeping them apart, and what they say of their documents."""

import itertools
import re

from services.text.paths import extension, folders_of

WORD = re.compile(r"[^\W\d_]+|\d+")
# What browsers, file managers and writers add to the name of a document's newer copy.
MARK_OF_A_VERSION = (
    r"\(\d+\)|(?<![a-z])(?:v|rev|version|versión|draft|borrador|copy|copia)[ ._-]?\d+(?:\.\d+)?"
    r"|(?<![a-z])(?:copy of|copia de|copy|copia|final|draft|borrador|revised|edited)(?![a-z])"
    r"|副本|终稿|定稿|修订版"
)
VERSION = re.compile(rf"[ ._(-]?(?:{MARK_OF_A_VERSION})\)?")


def without_extension(path: str) -> str:
    return path.rpartition(".")[0]


def without_version(path: str) -> str:
    """`Novel v2 (1).md` gives `novel`."""
    folder, slash, name = without_extension(path).casefold().rpartition("/")
    return folder + slash + (VERSION.sub("", name).strip(" ._-") or name)


def name_their_texts(paths: tuple[str, str], texts: tuple[str, str]) -> bool:
    """Whether each name says what only its own text does, as in `offer-ana` and `offer-luis`."""
    names, folded = list(map(_words, paths)), [text.casefold() for text in texts]
    return all(
        any(
            len(word) > 2 and word in folded[own] and word not in folded[other]
            for word in names[own] - names[other]
        )
        for own, other in ((0, 1), (1, 0))
    )


def are_in_a_series(one: str, other: str) -> bool:
    """Whether two names share a part and each has a part of its own, as `2026-01` and `2026-02`."""
    first, second = _words(one), _words(other)
    are_numbers = all(word.isdigit() for word in first ^ second)
    return bool((first & second or are_numbers) and first - second and second - first)


def _words(path: str) -> set[str]:
    return set(WORD.findall(without_version(path).rpartition("/")[2]))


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
