"""What changed between two versions of a file, by paragraph and by word."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from services.text.alignment import Alignment, shared_text


class ChangeKind(enum.Enum):
    SAME = "SAME"
    ADDED = "ADDED"
    REMOVED = "REMOVED"
    EDITED = "EDITED"
    MOVED = "MOVED"


class Segment(NamedTuple):
    kind: ChangeKind
    text: str


@dataclass(frozen=True)
class ParagraphChange:
    kind: ChangeKind
    old_number: int | None
    new_number: int | None
    old_text: str
    new_text: str

    def segments(self) -> list[Segment]:
        """Without the added ones they are the old text, and without the removed ones the new."""
        return list(_segments(self.old_text, self.new_text))


def paragraph_changes(old: Sequence[str], new: Sequence[str]) -> list[ParagraphChange]:
    """In the order of the new text. A removed paragraph comes after the one that it followed."""
    alignment = Alignment(old, new)
    placed: list[tuple[int, ParagraphChange]] = []
    place = -1
    for at, text in enumerate(old):
        successor = alignment.successors.get(at)
        if successor is None:
            placed.append((place, ParagraphChange(ChangeKind.REMOVED, at + 1, None, text, "")))
            continue
        place = successor
        if at not in alignment.in_place:
            kind = ChangeKind.MOVED if text == new[place] else ChangeKind.EDITED
            placed.append((place, ParagraphChange(kind, at + 1, place + 1, text, new[place])))
    for at in set(range(len(new))) - set(alignment.successors.values()):
        placed.append((at, ParagraphChange(ChangeKind.ADDED, None, at + 1, "", new[at])))
    return [change for _, change in sorted(placed, key=lambda one: one[0])]


def _segments(old: str, new: str) -> Iterator[Segment]:
    old_at = new_at = 0
    for run in shared_text(old, new):
        same = old[run.old : run.old + run.length]
        if same.isspace() and run.old > old_at and run.new > new_at:
            continue  # A lone space between two changes would only cut them to pieces.
        for kind, text in (
            (ChangeKind.REMOVED, old[old_at : run.old]),
            (ChangeKind.ADDED, new[new_at : run.new]),
            (ChangeKind.SAME, same),
        ):
            if text:
                yield Segment(kind, text)
        old_at, new_at = run.old + run.length, run.new + run.length
