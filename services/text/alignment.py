"""Compares two versions of a text, by paragraph and by word."""

import enum
import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex
from rapidfuzz.distance import Indel, Levenshtein, Prefix

from services.text.characters import HAN

TOKEN = regex.compile(rf"[^\W{HAN}]+|\s+|.", regex.DOTALL)
WORD = regex.compile(rf"[^\W{HAN}]+|[\p{{L}}\p{{N}}]")
# The largest comparison table, in bits. Longer sequences are compared by a method that needs little
# memory.
LARGEST_TABLE = 400_000_000
ALIKE = 0.5  # The least similarity at which two paragraphs count as versions of one paragraph.
# A word pair found in more paragraphs than this is too common to identify a paragraph.
COMMONEST_CLUE = 4
LONGEST_PART = 20_000  # Characters. Longer texts are read and compared a part at a time.
PROBE = 64  # Two long texts are split at a place where they share this many characters.


class SharedRun(NamedTuple):
    """A run of items that both sequences have, with where it starts in each."""

    old: int
    new: int
    length: int


def tokens(text: str) -> list[str]:
    """Split a text into words, Han characters, punctuation and spaces, losing nothing."""
    return TOKEN.findall(text)


def shared_runs(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[SharedRun]:
    """List the runs of items common to `old` and `new`, in order.

    The last run is always empty, and starts at the end of both sequences.
    """
    numbers = defaultdict[Hashable, int](itertools.count().__next__)
    before, after = [numbers[item] for item in old], [numbers[item] for item in new]
    if len(old) * len(new) <= LARGEST_TABLE:
        operations = Indel.editops(before, after)
    else:
        operations = Levenshtein.editops(before, after, score_hint=64)
    return [SharedRun(block.a, block.b, block.size) for block in operations.as_matching_blocks()]


def each_word(text: str) -> Iterator[str]:
    """Yield a text's words and Han characters, case-folded."""
    for start in range(0, len(text), LONGEST_PART):
        yield from WORD.findall(text[start : start + LONGEST_PART].casefold())


def shared_text(old: str, new: str) -> list[SharedRun]:
    """Compare two texts word by word, and list the common runs as character offsets.

    As in `shared_runs`, the last run is empty and starts at the end of both texts.
    """
    runs: list[SharedRun] = []
    old_start = new_start = 0
    for before, after in comparable_parts(old, new):
        for run in (
            [SharedRun(0, 0, len(before))] if before == after else _shared_tokens(before, after)
        ):
            old_at, new_at = old_start + run.old, new_start + run.new
            last = runs[-1] if runs else None
            if last and (last.old + last.length, last.new + last.length) == (old_at, new_at):
                runs[-1] = last._replace(length=last.length + run.length)
            elif run.length:
                runs.append(SharedRun(old_at, new_at, run.length))
        old_start, new_start = old_start + len(before), new_start + len(after)
    return [*runs, SharedRun(len(old), len(new), 0)]


def _shared_tokens(old: str, new: str) -> Iterator[SharedRun]:
    before, after = tokens(old), tokens(new)
    old_at, new_at = ([0, *itertools.accumulate(map(len, one))] for one in (before, after))
    for run in shared_runs(before, after):
        yield SharedRun(
            old_at[run.old], new_at[run.new], old_at[run.old + run.length] - old_at[run.old]
        )


def comparable_parts(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Cut two texts at the same places, into parts that are equal or short enough to compare."""
    waiting = [(old, new)]
    while waiting:
        old, new = waiting.pop()
        if old == new or max(len(old), len(new)) <= LONGEST_PART:
            yield old, new
        else:
            old_at, new_at = _cut(old, new) if len(old) <= len(new) else _cut(new, old)[::-1]
            waiting += (old[old_at:], new[new_at:]), (old[:old_at], new[:new_at])


def _cut(shorter: str, longer: str) -> tuple[int, int]:
    """Return an offset in each text at which to split them.

    The offsets lie in a passage that both texts share, near the middle of `shorter`. If no such
    passage is found, return the midpoints.
    """
    # `longer` is mostly one insertion. Split `shorter` where the common prefix ends.
    if len(shorter) <= 2 * PROBE:
        return Prefix.similarity(shorter, longer[: len(shorter)]), len(longer) // 2
    for eighths in (4, 3, 5, 2, 6, 1, 7):
        at = (len(shorter) - PROBE) * eighths // 8
        probe = shorter[at : at + PROBE]
        if (found := longer.find(probe, at)) >= 0 or (found := longer.rfind(probe)) >= 0:
            return at + PROBE // 2, found + PROBE // 2
    return len(shorter) // 2, len(longer) // 2


class Alignment:
    """Matches each old paragraph to the new paragraph it became, even if edited or moved."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self._old, self._new = old, new
        self.in_place = {
            run.old + step: run.new + step
            for run in shared_runs(old, new)
            for step in range(run.length)
        }
        self.successors = dict(self.in_place)
        self._pair_moved()
        self._pair_edited()

    def _unpaired(self) -> tuple[list[int], list[int]]:
        taken = set(self.successors.values())
        return (
            [at for at in range(len(self._old)) if at not in self.successors],
            [at for at in range(len(self._new)) if at not in taken],
        )

    def _pair_moved(self) -> None:
        removed, added = self._unpaired()
        by_text = defaultdict[str, deque[int]](deque)
        for at in added:
            by_text[self._new[at]].append(at)
        for at in removed:
            if same := by_text.get(self._old[at]):
                self.successors[at] = same.popleft()

    def _pair_edited(self) -> None:
        removed, added = self._unpaired()
        if not (removed and added):
            return
        vocabulary: dict[str, str] = {}
        old = {at: _words(self._old[at], vocabulary) for at in removed}
        new = {at: _words(self._new[at], vocabulary) for at in added}
        scored = (
            (_likeness(old[at], new[candidate]), at, candidate)
            for at, candidate in self._candidates(old, new)
        )
        for likeness, at, candidate in sorted(scored, key=lambda pair: -pair[0]):
            if likeness >= ALIKE and at not in self.successors and candidate in new:
                self.successors[at] = candidate
                del new[candidate]

    def _candidates(
        self, old: dict[int, list[str]], new: dict[int, list[str]]
    ) -> Iterator[tuple[int, int]]:
        """Yield a few likely pairs for each paragraph, so that the work is not quadratic."""
        holders = defaultdict[tuple[str, str], list[int]](list)
        for at, words in new.items():
            for clue in set(itertools.pairwise(words)):
                holders[clue].append(at)
        shift = 0
        for at in range(len(self._old)):
            if at in self.in_place:
                shift = self.in_place[at] - at
            elif at in old:
                clues = (
                    holders.get(clue, []) for clue in dict.fromkeys(itertools.pairwise(old[at]))
                )
                votes = Counter(
                    one for found in clues if len(found) <= COMMONEST_CLUE for one in found
                )
                nearby = (at + shift + step for step in (0, 1, -1))
                for candidate in dict.fromkeys(
                    [*nearby, *(one for one, _ in votes.most_common(2))]
                ):
                    if candidate in new:
                        yield at, candidate


def _words(text: str, vocabulary: dict[str, str]) -> list[str]:
    """List a paragraph's words, or its punctuation and symbols if it has no words.

    Words are interned in `vocabulary` to save memory.
    """
    # The start and the end are enough to identify a very long paragraph.
    if len(text) > 2 * LONGEST_PART:
        text = f"{text[:LONGEST_PART]} {text[-LONGEST_PART:]}"
    return [vocabulary.setdefault(word, word) for word in each_word(text)] or tokens(text)


def _likeness(old: list[str], new: list[str]) -> float:
    shared, shorter = (Counter(old) & Counter(new)).total(), min(len(old), len(new))
    # A paragraph that was only extended or only shortened still counts as the same paragraph,
    # unless the shorter version has too few words to tell.
    contained = 0.6 * shared / shorter if shorter > 3 else 0
    return max(contained, 2 * shared / (len(old) + len(new)))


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
        """Cut the two texts into the stretches that are the same, removed and added."""
        return list(_segments(self.old_text, self.new_text))


def paragraph_changes(old: Sequence[str], new: Sequence[str]) -> list[ParagraphChange]:
    """List the paragraph changes in the order of the new text.

    A removed paragraph is listed after the paragraph that preceded it in the old text.
    """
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
            continue  # Treat two changes with only a space between them as one change.
        for kind, text in (
            (ChangeKind.REMOVED, old[old_at : run.old]),
            (ChangeKind.ADDED, new[new_at : run.new]),
            (ChangeKind.SAME, same),
        ):
            if text:
                yield Segment(kind, text)
        old_at, new_at = run.old + run.length, run.new + run.length
