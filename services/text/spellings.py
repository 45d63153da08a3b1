"""Finds a query in several spellings, with one typo, or as words in any order."""

import functools
import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from rapidfuzz.distance import OSA

from services.text.characters import unwrap
from services.text.chunks import Span
from services.text.elements import INVISIBLE
from services.text.folding import Folding
from services.text.matching import (
    BLANK_LINE,
    MOST_REMEMBERED,
    DeadlineCheck,
    Phrase,
    is_in_a_word,
    letter_end,
    never_stop,
    touches_a_word,
)
from services.text.sketches import Numbers, Sketch, SketchedText, code_points, sketch_of

SHORTEST_WITH_TYPO = 3  # With one typo, a two-letter query would match almost any short word.
LONGEST_WITH_TYPO = 100  # The cost of checking each candidate grows with the query's length.
BYTES_AT_ONCE = 2**16
IS_LATIN = np.array([*(is_in_a_word(chr(code)) for code in range(0x250)), False])

Spelled = tuple[int, int, str | None]  # A span, and the phrase that was asked for. A typo has None.

QUOTED = re.compile(r'"([^"]+)"|[“„]([^“”]+)[”“]|«([^«»]+)»|「([^「」]+)」')
QUERY_WORD = re.compile(rf"{QUOTED.pattern}|([^\s，、。；]+)")
PUNCTUATION = ".,;:!?¿¡？！：…()\"“”«»'‘’—–-"
# How many occurrences of each word in a paragraph are considered when finding the shortest span
# that has all the words.
MOST_PLACES = 50


class TypoFinder:
    """Finds whole words with one typo: a wrong, missing or extra character, or two swapped.

    Any typo, except a swap in the very middle, leaves one half of the query intact. So only the
    places that contain either half, or that swap, are compared.
    """

    def __init__(self, query: str, folding: Folding) -> None:
        self._folding = folding
        self._wanted = folding.plain(unwrap(query))
        self._is_one_word = all(map(is_in_a_word, self._wanted))
        self._sketch = b"".join(map(sketch_of, self._wanted))

    def spans(self, text: SketchedText, check: DeadlineCheck) -> Iterator[Span]:
        """Yield the matches by start offset, the longer first on a tie. They may overlap."""
        if not (len(self._sketch) >= SHORTEST_WITH_TYPO and len(self._wanted) <= LONGEST_WITH_TYPO):
            return
        source, sketch = text.source, text.sketches[0]
        starts_a_word, ends_a_word = (is_in_a_word(self._wanted[edge]) for edge in (0, -1))

        @functools.lru_cache(MOST_REMEMBERED)
        def has_one_typo(written: str) -> bool:
            check()
            return self._has_one_typo(written)

        for first in range(0, len(sketch.data), BYTES_AT_ONCE):
            check()
            for start, stop in self._candidates(source, sketch, first):
                stop = letter_end(source, stop)
                if (
                    has_one_typo(source[start:stop])
                    and not (starts_a_word and touches_a_word(source, start - 1, -1))
                    and not (ends_a_word and touches_a_word(source, stop, 1))
                ):
                    yield start, stop

    def _candidates(self, source: str, sketch: Sketch, first: int) -> Iterator[Span]:
        """Yield the candidates that start in one stretch of the sketch."""
        wanted, middle = self._sketch, len(self._sketch) // 2
        head, tail = wanted[:middle], wanted[middle:]
        swapped = head[:-1] + tail[:1] + head[-1:] + tail[1:]
        data = np.frombuffer(sketch.data, np.uint8)[first : first + BYTES_AT_ONCE + len(wanted) + 1]
        heads = np.concatenate([_places(data, head), _places(data, swapped)])
        ends = _places(data, tail) + len(tail)
        found = []
        for length in range(len(wanted) - 1, len(wanted) + 2):
            starts = np.concatenate([heads, ends - length])
            starts = starts[(starts >= 0) & (starts < min(BYTES_AT_ONCE, len(data) - length + 1))]
            for edge, offset in ((0, 0), (-1, length - 1)):
                if not is_in_a_word(self._wanted[edge]):
                    starts = starts[data[starts + offset] == wanted[edge]]
            found.append(sketch.offsets(np.add.outer((first, first + length - 1), starts)))
        spans = self._between_words(source, np.concatenate(found, axis=1))
        starts, lasts = spans.tolist()
        in_order = sorted(set(zip(starts, lasts, strict=True)), key=lambda at: (at[0], -at[1]))
        return ((start, last + 1) for start, last in in_order)

    def _between_words(self, source: str, spans: Numbers) -> Numbers:
        """Use NumPy to drop most candidates that start or end inside a word.

        The `spans` method would reject them too, but one at a time.
        """
        spans = spans[:, spans[1] - spans[0] <= 2 * len(self._wanted) + 20]
        if not spans.size:
            return spans
        low, high = max(0, int(spans.min()) - 1), int(spans.max()) + 2
        codes = code_points(f"{source[low:high]} ")
        for edge, step in ((0, -1), (-1, 1)):
            if is_in_a_word(self._wanted[edge]):
                spans = spans[:, ~IS_LATIN.take(codes[spans[edge] + step - low], mode="clip")]
        return spans

    def _has_one_typo(self, written: str) -> bool:
        if self._is_one_word and len(written.split()) > 1:
            return False
        typed = self._folding.plain(INVISIBLE.sub("", unwrap(written)))
        return (
            OSA.distance(typed, self._wanted, score_cutoff=1) <= 1
            and not (self._is_one_word and not all(map(is_in_a_word, typed)))
            and all(_is_an_edge(self._wanted[edge], typed[edge]) for edge in (0, -1))
            and not BLANK_LINE.search(written)
        )


def _places(data: Numbers, part: bytes) -> Numbers:
    places = np.flatnonzero(data[: max(0, len(data) - len(part) + 1)] == part[0])
    for offset, byte in enumerate(part[1:], 1):
        places = places[data[places + offset] == byte]
    return places


def _is_an_edge(wanted: str, typed: str) -> bool:
    """Say whether `typed` is acceptable as the first or last character of a match.

    If the query has a word character there, any word character will do. Otherwise, as in Chinese,
    which has no spaces to delimit words, `typed` must equal `wanted`.
    """
    return is_in_a_word(typed) if is_in_a_word(wanted) else typed == wanted


class PhraseFinder:
    """Finds one phrase.

    With `is_name`, a match is rejected if it is all lower case from the phrase's last capitalized
    word onwards.
    """

    def __init__(self, phrase: str, folding: Folding, *, whole_word: bool, is_name: bool) -> None:
        self._phrase, words = Phrase(phrase, folding, whole_word=whole_word), phrase.split()
        capitals = [at - len(words) for at, word in enumerate(words) if word != word.lower()]
        self._capital = capitals[-1] if is_name and capitals else None

    def spans(
        self, text: SketchedText, check: DeadlineCheck, paragraphs: Sequence[int] | None = None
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
    """Phrases inside which a match does not count.

    They match in any letter case, except that with `are_names` a capitalized name does not match in
    lower case.
    """

    def __init__(
        self, phrases: Sequence[str], *, whole_word: bool, are_names: bool, loose: bool = False
    ) -> None:
        self._phrases = [
            PhraseFinder(phrase, Folding(loose=loose), whole_word=whole_word, is_name=are_names)
            for phrase in phrases
        ]

    def cover(self, text: SketchedText, check: DeadlineCheck) -> Callable[[int, int], bool]:
        """Return a function that says whether a span lies inside an excluded phrase.

        Call the function with spans in the order of the text.
        """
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
    """Finds any of several phrases.

    If two matches overlap, the earlier match wins, or the longer match if they start together.
    """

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
        # If both María and Maria are searched for, report "María" as a match of María.
        phrases = sorted(distinct.values(), key=lambda one: folding.fold(one) == folding.plain(one))
        self._phrases = {
            one: PhraseFinder(one, folding, whole_word=whole_word, is_name=are_names)
            for one in phrases
        }
        self._typo_finders = [TypoFinder(phrase, folding) for phrase in phrases] if fuzzy else []

    def spans(
        self,
        text: SketchedText,
        check: DeadlineCheck = never_stop,
        paragraphs: Sequence[int] | None = None,
    ) -> Iterator[Spelled]:
        """Yield the matches in order.

        If `paragraphs` (sorted paragraph numbers) is given, matches in other paragraphs may be
        omitted.
        """
        found = [
            _named(one.spans(text, check, paragraphs), name) for name, one in self._phrases.items()
        ]
        found += [_named(finder.spans(text, check), None) for finder in self._typo_finders]
        spans = found[0] if len(found) == 1 else _without_overlaps(found)
        if self._exclusions is None:
            return spans
        is_excluded = self._exclusions.cover(text, check)
        return (one for one in spans if not is_excluded(one[0], one[1]))


def _named(spans: Iterable[Span], name: str | None) -> Iterator[Spelled]:
    return ((start, stop, name) for start, stop in spans)


def _without_overlaps(found: list[Iterator[Spelled]]) -> Iterator[Spelled]:
    end = 0
    for spelled in heapq.merge(*found, key=lambda one: (one[0], -one[1])):
        if spelled[0] >= end:
            end = spelled[1]
            yield spelled


def unquoted(query: str) -> str | None:
    """Return what is between the quotation marks, if a pair of them is around all of the query."""
    found = QUOTED.fullmatch(query.strip())
    return found[found.lastindex or 0].strip() or None if found else None


def words_of(query: str) -> list[str]:
    """Split a query at its spaces. What is between quotation marks counts as one word."""
    words = (
        found[found.lastindex or 0].strip().strip(PUNCTUATION)
        for found in QUERY_WORD.finditer(query)
    )
    return list(dict.fromkeys(filter(str.strip, words))) or [query]


class AllWords:
    """Finds the paragraphs that contain all of a query's words.

    Each match is the shortest span of its paragraph that contains all the words.
    """

    def __init__(self, queries: Sequence[str], spellings_of: Callable[[str], Spellings]) -> None:
        # A long word is likely to be rare, and leaves few paragraphs in which to seek the rest.
        self._queries = {
            query: [spellings_of(word) for word in sorted(words_of(query), key=len, reverse=True)]
            for query in queries
        }

    def spans(self, text: SketchedText, check: DeadlineCheck) -> Iterator[Spelled]:
        matches: dict[int, Spelled] = {}
        for query, words in self._queries.items():
            for paragraph, places in _paragraphs_with(words, text, check).items():
                matches.setdefault(paragraph, (*_shortest_stretch(places, check), query))
        return (matches[paragraph] for paragraph in sorted(matches))


def _paragraphs_with(
    words: Sequence[Spellings], text: SketchedText, check: DeadlineCheck
) -> dict[int, list[list[Span]]]:
    """Map each paragraph that contains all the `words` to the spans of each word in it."""
    found: dict[int, list[list[Span]]] | None = None
    for word in words:
        places = defaultdict[int, list[Span]](list)
        for start, stop, _ in word.spans(text, check, None if found is None else list(found)):
            if len(kept := places[text.paragraph_at(start)]) < MOST_PLACES:
                kept.append((start, stop))
        if found is None:
            found = {number: [spans] for number, spans in places.items()}
        else:
            found = {n: [*earlier, places[n]] for n, earlier in found.items() if n in places}
        if not found:
            break
    return found or {}


def _shortest_stretch(places: list[list[Span]], check: DeadlineCheck) -> Span:
    check()
    ordered = sorted((span, word) for word, spans in enumerate(places) for span in spans)
    last_seen: dict[int, Span] = {}
    stretches = []
    for span, word in ordered:
        last_seen[word] = span
        if len(last_seen) == len(places):
            starts, stops = zip(*last_seen.values(), strict=True)
            stretches.append((min(starts), max(stops)))
    return min(stretches, key=lambda stretch: stretch[1] - stretch[0])
