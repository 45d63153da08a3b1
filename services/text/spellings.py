"""Finds a name in all its spellings at once."""

import heapq
from collections.abc import Iterable, Iterator, Sequence

from services.text.folding import Folding
from services.text.matching import Check, Phrase, never_stop
from services.text.sentences import Span
from services.text.sketches import SketchedText
from services.text.slips import Slips

Spelled = tuple[int, int, str | None]  # A span, and the phrase that was asked for. A slip has None.


class Spellings:
    """Where two overlap, the first is taken, and of two that start together the longer."""

    def __init__(
        self, asked: Sequence[str], folding: Folding, *, whole_word: bool, fuzzy: bool = False
    ) -> None:
        distinct: dict[str, str] = {}
        for phrase in asked:
            distinct.setdefault(folding.decomposed(phrase), phrase)
        # Where María and Maria are both asked for, María counts as itself.
        phrases = sorted(distinct.values(), key=lambda one: folding.fold(one) == folding.plain(one))
        self._phrases = {one: Phrase(one, folding, whole_word=whole_word) for one in phrases}
        self._slips = [Slips(phrase, folding) for phrase in phrases] if fuzzy else []

    def spans(self, text: SketchedText, check: Check = never_stop) -> Iterator[Spelled]:
        found = [_named(one.spans(text, check), name) for name, one in self._phrases.items()]
        found += [_named(slips.spans(text, check), None) for slips in self._slips]
        return found[0] if len(found) == 1 else _apart(found)


def _named(spans: Iterable[Span], name: str | None) -> Iterator[Spelled]:
    return ((start, stop, name) for start, stop in spans)


def _apart(found: list[Iterator[Spelled]]) -> Iterator[Spelled]:
    end = 0
    for spelled in heapq.merge(*found, key=lambda one: (one[0], -one[1])):
        if spelled[0] >= end:
            end = spelled[1]
            yield spelled
