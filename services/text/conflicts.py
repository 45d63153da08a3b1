"""A conflict between two versions of a text, and the ways to settle it."""

import enum
from dataclasses import dataclass
from typing import NamedTuple


class Clash(NamedTuple):
    """A paragraph that both sides of a merge changed, in different ways.

    `theirs` or `mine` is None if that side deleted the paragraph. If a side split or joined
    paragraphs, each of the three texts contains all the paragraphs involved.
    """

    # The number of the first paragraph in the merge base. In a structured file, the line number,
    # counting only non-blank lines.
    paragraph: int
    base: str
    theirs: str | None
    mine: str | None


@dataclass(frozen=True)
class Resolution:
    """The text chosen to resolve a `Clash`.

    It applies only if the other side's text still equals `theirs`, which is the text that the user
    saw.
    """

    paragraph: int
    theirs: str | None
    text: str | None  # None deletes the paragraph.


class Side(enum.Enum):
    SOURCE = "SOURCE"
    BOOK = "BOOK"
