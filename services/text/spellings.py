"""Finds a name in all its spellings at once, and not inside the phrases that are excluded."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence

from services.text.folding import Folding
from services.text.matching import Check, Phrase, never_stop
from services.text.sentences import Span
from services.text.sketches import SketchedText
from services.text.slips import Slips

Spelled = tuple[int, int, str | None]  # A span, and the phrase that was asked for. A slip has None.


class Wanted:
    """A phrase. If it is a name, its last capitalized word is not found in small letters."""

    def __init__(self, phrase: str, folding: Folding, *, whole_word: bool, is_name: bool) -> None:
        self._phrase, words = Phrase(phrase, folding, whole_word=whole_word), phrase.split()
        capitals = [at - len(words) for at, word in enumerate(words) if word != word.lower()]
        self._capital = capitals[-1] if is_name and capitals else None

    def spans(
        self, text: SketchedText, check: Check, paragraphs: Sequence[int] | None = None
    ) -> Iterator[Span]:
        spans = self._phrase.spans(text, check, paragraphs)
        if self._capital is None:
            return spans
        return (
            (start, stop)
            for start, stop in spans
            if not "".join(text.source[start:stop].split()[self._capital :]).islower()
        )


class Exclusions:
    """Phrases inside which a match does not count. Only names are bound to their capitals."""

    def __init__(
        self, phrases: Sequence[str], *, whole_word: bool, are_names: bool, loose: bool = False
    ) -> None:
        self._phrases = [
            Wanted(phrase, Folding(loose=loose), whole_word=whole_word, is_name=are_names)
            for phrase in phrases
        ]

    def cover(self, text: SketchedText, check: Check) -> Callable[[int, int], bool]:
        """Return a test of whether a span is inside one. Give it spans in the order of the text."""
        found = heapq.merge(*(phrase.spans(text, check) for phrase in self._phrases))
        upcoming: Span | None = 0, 0
        reach = 0

        def is_covered(start: int, stop: int) -> bool:
            nonlocal upcoming, reach
            while upcoming and upcoming[0] <= start:
                reach, upcoming = max(reach, upcoming[1]), next(found, None)
            return stop <= reach

        return is_covered


class Spellings:
    """Where two overlap, the first is taken, and of two that start together the longer."""

    def __init__(
        self,
        asked: Sequence[str],
        folding: Folding,
        *,
        whole_word: bool,
        fuzzy: bool = False,
        excluding: Sequence[str] = (),
        are_names: bool = False,
    ) -> None:
        self._exclusions: Exclusions | None = None
        if excluding:
            self._exclusions = Exclusions(
                excluding, whole_word=whole_word, are_names=are_names, loose=folding.loose
            )
        distinct: dict[str, str] = {}
        for phrase in asked:
            distinct.setdefault(folding.decomposed(phrase), phrase)
        # Where María and Maria are both asked for, María counts as itself.
        phrases = sorted(distinct.values(), key=lambda one: folding.fold(one) == folding.plain(one))
        self._phrases = {
            one: Wanted(one, folding, whole_word=whole_word, is_name=are_names) for one in phrases
        }
        self._slips = [Slips(phrase, folding) for phrase in phrases] if fuzzy else []

    def spans(
        self, text: SketchedText, check: Check = never_stop, paragraphs: Sequence[int] | None = None
    ) -> Iterator[Spelled]:
        """Given `paragraphs`, in order, it may leave out the matches that are elsewhere."""
        found = [
            _named(one.spans(text, check, paragraphs), name) for name, one in self._phrases.items()
        ]
        found += [_named(slips.spans(text, check), None) for slips in self._slips]
        spans = found[0] if len(found) == 1 else _apart(found)
        if self._exclusions is None:
            return spans
        is_excluded = self._exclusions.cover(text, check)
        return (one for one in spans if not is_excluded(one[0], one[1]))


def _named(spans: Iterable[Span], name: str | None) -> Iterator[Spelled]:
    return ((start, stop, name) for start, stop in spans)


def _apart(found: list[Iterator[Spelled]]) -> Iterator[Spelled]:
    end = 0
    for spelled in heapq.merge(*found, key=lambda one: (one[0], -one[1])):
        if spelled[0] >= end:
            end = spelled[1]
            yield spelled
