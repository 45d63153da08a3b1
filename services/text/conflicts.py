"""A conflict between two versions of a text, and the ways to settle it."""

import enum
from dataclasses import dataclass
from typing import NamedTuple


class Clash(NamedTuple):
    """A paragraph that both sides changed, in different ways. None is a deletion.

    Where a side has split or joined paragraphs, each text has all of those that are involved.
    """

    paragraph: int  # Its first § in the base. In a structured file, its line among those with text.
    base: str
    theirs: str | None
    mine: str | None


@dataclass(frozen=True)
class Resolution:
    """The text that settles a clash. It applies only while their side is the one that was seen."""

    paragraph: int
    theirs: str | None
    text: str | None  # None deletes the paragraph.


class Side(enum.Enum):
    SOURCE = "SOURCE"
    BOOK = "BOOK"
