"""Follows a range of a text into its next version."""

import itertools
from collections.abc import Iterator
from functools import cached_property

from services.text.alignment import Alignment, shared_runs, tokens
from services.text.layout import Layout
from services.text.sentences import Span

ENOUGH_LEFT = 0.5  # Of a range's characters. With fewer, it is other text.


class Rewrite:
    def __init__(self, old: Layout, new: Layout) -> None:
        self._old, self._new = old, new

    def follow(self, span: Span) -> Span | None:
        """None if its text is gone."""
        quote = self._old.content[slice(*span)]
        if self._old.content.count(quote) == 1 and (found := self._only(quote)):
            return found
        kept = [
            (start, stop)
            for start, stop in self._survivors(span)
            if self._new.content[start:stop].strip()
        ]
        left = sum(_ink(self._new.content[start:stop]) for start, stop in kept)
        if not kept or left < ENOUGH_LEFT * _ink(quote):
            return None
        start, stop = min(kept)[0], max(kept)[1]
        text = self._new.content[start:stop]
        return stop - len(text.lstrip()), start + len(text.rstrip())

    def returned(self, quote: str) -> Span | None:
        """Where a text that was gone has come back."""
        return None if quote in self._old.content else self._only(quote)

    def _only(self, quote: str) -> Span | None:
        start = self._new.content.find(quote)
        return (start, start + len(quote)) if self._new.content.count(quote) == 1 else None

    def _survivors(self, span: Span) -> Iterator[Span]:
        """Where the parts of it that are unchanged now stand."""
        for at in range(self._old.paragraph_at(span[0]) - 1, self._old.paragraph_at(span[1] - 1)):
            if (successor := self._successors.get(at)) is None:
                continue
            old, new = tokens(self._old.texts[at]), tokens(self._new.texts[successor])
            old_offsets = list(itertools.accumulate(map(len, old), initial=self._old.spans[at][0]))
            new_offsets = list(
                itertools.accumulate(map(len, new), initial=self._new.spans[successor][0])
            )
            for run in shared_runs(old, new):
                start = max(span[0], old_offsets[run.old])
                stop = min(span[1], old_offsets[run.old + run.length])
                if start < stop:
                    shift = new_offsets[run.new] - old_offsets[run.old]
                    yield start + shift, stop + shift

    @cached_property
    def _successors(self) -> dict[int, int]:
        return Alignment(self._old.texts, self._new.texts).successors


def _ink(text: str) -> int:
    return sum(map(len, text.split()))
