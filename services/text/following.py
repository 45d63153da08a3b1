"""Where a run of paragraphs is after an edit, and how much of it has changed."""

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cached_property

from services.text.alignment import comparable_parts, shared_runs, tokens
from services.text.chunks import model_text
from services.text.lineage import Lineage
from services.text.scenes import is_telling


class Revision:
    """Two versions of a file, as paragraphs. Ranges are of § numbers."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self.old, self.new = old, new

    def follow(self, numbers: range) -> range | None:
        """If they were parted, the largest part. Ranges that did not overlap still do not."""
        kept = sorted(self._successors[n - 1] for n in numbers if n - 1 in self._successors)
        # Paragraphs from elsewhere part them, and new ones do not.
        together = itertools.groupby(
            enumerate(kept), lambda pair: bisect.bisect(self._inherited, pair[1]) - pair[0]
        )
        parts = [[at for _, at in part] for _, part in together]
        largest = max(parts, key=lambda part: sum(len(self.new[at]) for at in part), default=None)
        return range(largest[0] + 1, largest[-1] + 2) if largest else None

    def stand_in(self, numbers: range, taken: Container[int]) -> range | None:
        """Find what those paragraphs were rewritten, split or joined into, apart from `taken`."""
        heirs = {at + 1 for number in numbers for at in self._heirs.get(number - 1, ())}
        free = sorted(number for number in heirs if number not in taken)
        runs = itertools.groupby(enumerate(free), lambda pair: pair[1] - pair[0])
        parts = [[number for _, number in run] for _, run in runs]
        telling = [part for part in parts if any(is_telling(self.new[n - 1]) for n in part)]
        largest = max(telling, key=len, default=None)
        return range(largest[0], largest[-1] + 1) if largest else None

    def find(self, paragraphs: Sequence[str]) -> range | None:
        """Where the new version has just these, in one place only. Their heading may be missing."""
        telling = [at for at, text in enumerate(paragraphs) if is_telling(text)]
        body = paragraphs[telling[0] : telling[-1] + 1] if telling else []
        return self._only_place(paragraphs) or self._only_place(body)

    def _only_place(self, paragraphs: Sequence[str]) -> range | None:
        starts = self._places.get(paragraphs[0], []) if paragraphs else []
        found = (at for at in starts if self.new[at : at + len(paragraphs)] == paragraphs)
        match list(itertools.islice(found, 2)):
            case [at]:
                return range(at + 1, at + 1 + len(paragraphs))
        return None

    @cached_property
    def _lineage(self) -> Lineage:
        return Lineage(self.old, self.new)

    @property
    def _successors(self) -> dict[int, int]:
        return self._lineage.successors

    @cached_property
    def _heirs(self) -> dict[int, list[int]]:
        """List for each old paragraph the new ones that have its words or its place."""
        heirs = defaultdict[int, list[int]](list)
        for was, now in (*self._successors.items(), *self._lineage.transfers):
            heirs[was].append(now)
        for removed, added in self._lineage.rewrites():
            for step, was in enumerate(removed):
                start, stop = (one * len(added) / len(removed) for one in (step, step + 1))
                heirs[was] += added[math.floor(start) : math.ceil(stop)]
        return heirs

    @cached_property
    def _inherited(self) -> list[int]:
        return sorted(self._successors.values())

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict[str, list[int]](list)
        for at, text in enumerate(self.new):
            places[text].append(at)
        return places


def share_changed(old: Sequence[str], new: Sequence[str]) -> float:
    """Of the longer text's characters, compared word by word, however they are wrapped."""
    if old == new:
        return 0
    shared = old_size = new_size = 0
    for part in comparable_parts(*(" ".join(map(model_text, one)) for one in (old, new))):
        sizes = [len(text) - sum(map(str.isspace, text)) for text in part]
        old_size, new_size = old_size + sizes[0], new_size + sizes[1]
        shared += sizes[0] if part[0] == part[1] else _shared_characters(*part)
    return 1 - shared / max(1, old_size, new_size)


def _shared_characters(old: str, new: str) -> int:
    before, after = ([token for token in tokens(text) if token.strip()] for text in (old, new))
    runs = shared_runs(before, after)
    return sum(len(token) for run in runs for token in before[run.old : run.old + run.length])
