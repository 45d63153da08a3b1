"""Follows a range of characters, or of paragraphs, into a text's next version."""

import bisect
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cached_property

from services.text.alignment import Alignment, comparable_parts, shared_runs, shared_text, tokens
from services.text.chunks import Span, model_text, weight
from services.text.layout import Layout
from services.text.lineage import Lineage
from services.text.scenes import is_body_text

ENOUGH_LEFT = 0.5  # A range counts as deleted if less than this share of its characters survives.
DISTINCTIVE = 15  # A shorter quote that is found elsewhere in the text is probably a coincidence.
LONGEST_SUBSTITUTE = 40
# Changed paragraphs within this distance are compared together, in case of a split or a join.
NEARBY = 5

Kept = tuple[int, int, int]  # An unchanged stretch: its start and stop, and how far it has shifted.


class SpanTracker:
    """Two versions of a file, between which ranges of characters are followed."""

    def __init__(self, old: Layout, new: Layout) -> None:
        self._old, self._new = old, new
        self._unchanged = functools.cache(self._compare)

    def follow(self, span: Span) -> Span | None:
        """Find a range in the new text, or return None if its text is gone."""
        first, last = self._old.paragraph_at(span[0]), self._old.paragraph_at(span[1] - 1)
        kept = [part for at in range(first - 1, last) for part in self._survivors(at, span)]
        quote = self._old.content[slice(*span)]
        left, whole = self._count_non_spaces(kept), len("".join(quote.split()))
        if left < whole and first == last and (substitute := self._substitute(first - 1, span)):
            return substitute
        if not kept or left < ENOUGH_LEFT * whole:
            return self._unique_span(quote) if self._old.content.count(quote) == 1 else None
        start, stop = min(kept)[0], max(kept)[1]
        text = self._new.content[start:stop]
        return stop - len(text.lstrip()), start + len(text.rstrip())

    def returned(self, quote: str) -> Span | None:
        """Return the span of `quote` if it is absent from the old text and unique in the new."""
        return None if quote in self._old.content else self._unique_span(quote)

    def _substitute(self, at: int, span: Span) -> Span | None:
        """Find the text that replaced a short `span`, as when a name was changed.

        The replacement is whatever now lies between the unchanged text on either side.
        """
        if (
            at >= len(self._old.spans)
            or weight(self._old.content[slice(*span)]) > LONGEST_SUBSTITUTE
        ):
            return None
        for old, new in self._counterparts(at):
            kept = self._unchanged(old, new)
            beside = (self._old.content[one[0] : one[1]] for one in kept if _touch(one, span))
            if not any(map(str.isalnum, "".join(beside))):
                continue
            before = [span[0] + shift for start, stop, shift in kept if start < span[0] <= stop]
            after = [span[1] + shift for start, stop, shift in kept if start <= span[1] < stop]
            before += [new[0]] * (span[0] == old[0])
            after += [new[1]] * (span[1] == old[1])
            text = self._new.content[before[0] : after[0]] if before and after else ""
            is_changed = self._old.content[slice(*span)] not in text
            if text and text == text.strip() and is_changed and weight(text) <= LONGEST_SUBSTITUTE:
                return before[0], after[0]
        return None

    def _unique_span(self, quote: str) -> Span | None:
        if weight(quote) < DISTINCTIVE or self._new.content.count(quote) != 1:
            return None
        start = self._new.content.index(quote)
        return start, start + len(quote)

    def _survivors(self, at: int, span: Span) -> list[Span]:
        """Find where the unchanged parts of the range within one paragraph now stand."""
        if at >= len(self._old.spans):
            return []
        first, last = max(span[0], self._old.spans[at][0]), min(span[1], self._old.spans[at][1])
        readings = [
            [
                (max(first, start) + shift, min(last, stop) + shift)
                for start, stop, shift in self._unchanged(*pair)
                if self._old.content[max(first, start) : min(last, stop)].strip()
            ]
            for pair in self._counterparts(at)
        ]
        return max(readings, key=self._count_non_spaces, default=[])

    def _counterparts(self, at: int) -> Iterator[tuple[Span, Span]]:
        """Yield stretches of the two texts in which to look for what became of a paragraph."""
        old, new, in_place = self._old.spans, self._new.spans, self._alignment.in_place
        if (successor := self._alignment.successors.get(at)) is not None:
            yield old[at], new[successor]
        if at in in_place:
            return
        fixed = {-1: -1, len(old): len(new)}
        before, after = (
            next((one for one in steps if one in in_place or one in fixed), None)
            for steps in (range(at, at - NEARBY, -1), range(at, at + NEARBY))
        )
        if before is not None and after is not None:
            start, stop = (
                in_place[one] if one in in_place else fixed[one] for one in (before, after)
            )
            if 1 < stop - start <= 2 * NEARBY:
                yield (old[before + 1][0], old[after - 1][1]), (new[start + 1][0], new[stop - 1][1])

    def _compare(self, old_span: Span, new_span: Span) -> list[Kept]:
        runs = shared_text(self._old.content[slice(*old_span)], self._new.content[slice(*new_span)])
        start, shift = old_span[0], new_span[0] - old_span[0]
        return [
            (start + run.old, start + run.old + run.length, shift + run.new - run.old)
            for run in runs
        ]

    def _count_non_spaces(self, spans: list[Span]) -> int:
        return sum(len(word) for span in spans for word in self._new.content[slice(*span)].split())

    @cached_property
    def _alignment(self) -> Alignment:
        return Alignment(self._old.texts, self._new.texts)


def _touch(kept: Kept, span: Span) -> bool:
    return kept[0] < span[0] <= kept[1] or kept[0] <= span[1] < kept[1]


class ParagraphTracker:
    """Follows ranges of paragraph (§) numbers from a file's old version to its new version."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self.old, self.new = old, new

    def follow(self, numbers: range) -> range | None:
        """Return the new range of the old paragraphs `numbers`, or None if they are all gone.

        If they have been separated, return the largest part. Ranges that did not overlap before do
        not overlap afterwards.
        """
        kept = sorted(self._successors[n - 1] for n in numbers if n - 1 in self._successors)
        # A paragraph that moved in from elsewhere splits the range. A newly written one does not.
        together = itertools.groupby(
            enumerate(kept), lambda pair: bisect.bisect(self._inherited, pair[1]) - pair[0]
        )
        parts = [[at for _, at in part] for _, part in together]
        largest = max(parts, key=lambda part: sum(len(self.new[at]) for at in part), default=None)
        return range(largest[0] + 1, largest[-1] + 2) if largest else None

    def find_replacement(self, numbers: range, taken: Container[int]) -> range | None:
        """Find the new paragraphs that `numbers` were rewritten, split or joined into.

        Paragraph numbers in `taken` are excluded.
        """
        heirs = {at + 1 for number in numbers for at in self._heirs.get(number - 1, ())}
        free = sorted(number for number in heirs if number not in taken)
        runs = itertools.groupby(enumerate(free), lambda pair: pair[1] - pair[0])
        parts = [[number for _, number in run] for _, run in runs]
        telling = [part for part in parts if any(is_body_text(self.new[n - 1]) for n in part)]
        largest = max(telling, key=len, default=None)
        return range(largest[0], largest[-1] + 1) if largest else None

    def find(self, paragraphs: Sequence[str]) -> range | None:
        """Find `paragraphs` in the new version, with or without their heading.

        Return None unless they occur exactly once.
        """
        telling = [at for at, text in enumerate(paragraphs) if is_body_text(text)]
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
        """Maps each old paragraph to the new paragraphs that took its words or its position."""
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
    """Measure the share of the longer text that differs, word by word and ignoring wrapping."""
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
