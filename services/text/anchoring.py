"""Follows a range of a text into its next version."""

import functools
from collections.abc import Iterator

from services.text.alignment import Alignment, shared_text
from services.text.chunks import weight
from services.text.layout import Layout
from services.text.sentences import Span

ENOUGH_LEFT = 0.5  # Of a range's characters. With fewer, it is other text.
DISTINCTIVE = 15  # A shorter quote that turns up elsewhere is likely to be another.
LONGEST_NAME = 40
NEARBY = 5  # Changed paragraphs that are read together, as one may have been split or joined.

Kept = tuple[int, int, int]  # An unchanged stretch: its start and stop, and how far it has shifted.


class Rewrite:
    def __init__(self, old: Layout, new: Layout) -> None:
        self._old, self._new = old, new
        self._unchanged = functools.cache(self._compare)

    def follow(self, span: Span) -> Span | None:
        """None if its text is gone."""
        first, last = self._old.paragraph_at(span[0]), self._old.paragraph_at(span[1] - 1)
        kept = [part for at in range(first - 1, last) for part in self._survivors(at, span)]
        quote = self._old.content[slice(*span)]
        left, whole = self._ink(kept), len("".join(quote.split()))
        if left < whole and first == last and (substitute := self._substitute(first - 1, span)):
            return substitute
        if not kept or left < ENOUGH_LEFT * whole:
            return self._only(quote) if self._old.content.count(quote) == 1 else None
        start, stop = min(kept)[0], max(kept)[1]
        text = self._new.content[start:stop]
        return stop - len(text.lstrip()), start + len(text.rstrip())

    def returned(self, quote: str) -> Span | None:
        """Where a text that was gone has come back."""
        return None if quote in self._old.content else self._only(quote)

    def _substitute(self, at: int, span: Span) -> Span | None:
        """What stands between a short range's neighbours, as when a name has been changed."""
        if at >= len(self._old.spans) or weight(self._old.content[slice(*span)]) > LONGEST_NAME:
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
            if text and text == text.strip() and is_changed and weight(text) <= LONGEST_NAME:
                return before[0], after[0]
        return None

    def _only(self, quote: str) -> Span | None:
        if weight(quote) < DISTINCTIVE or self._new.content.count(quote) != 1:
            return None
        start = self._new.content.index(quote)
        return start, start + len(quote)

    def _survivors(self, at: int, span: Span) -> list[Span]:
        """Where the unchanged parts of the range's share of one paragraph now stand."""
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
        return max(readings, key=self._ink, default=[])

    def _counterparts(self, at: int) -> Iterator[tuple[Span, Span]]:
        """Stretches of the two texts in which to look for what became of that paragraph."""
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

    def _ink(self, spans: list[Span]) -> int:
        return sum(len(word) for span in spans for word in self._new.content[slice(*span)].split())

    @functools.cached_property
    def _alignment(self) -> Alignment:
        return Alignment(self._old.texts, self._new.texts)


def _touch(kept: Kept, span: Span) -> bool:
    return kept[0] < span[0] <= kept[1] or kept[0] <= span[1] < kept[1]
