"""Finds the paragraphs that have every word of a query, in any order."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from services.text.matching import Check
from services.text.sentences import Span
from services.text.sketches import SketchedText
from services.text.spellings import Spelled, Spellings

QUOTED = re.compile(r'"([^"]+)"|[“„]([^“”]+)[”“]|«([^«»]+)»|「([^「」]+)」')
WORD = re.compile(rf"{QUOTED.pattern}|([^\s，、。；]+)")
PUNCTUATION = ".,;:!?¿¡？！：…()\"“”«»'‘’—–-"
MOST_PLACES = 50  # Of one word in one paragraph, among which the shortest stretch is sought.


def unquoted(query: str) -> str | None:
    """Return what is between the quotation marks, if a pair of them is around all of the query."""
    found = QUOTED.fullmatch(query.strip())
    return found[found.lastindex or 0].strip() or None if found else None


def words_of(query: str) -> list[str]:
    """Split it at its spaces. What is between quotation marks counts as one word."""
    words = (
        found[found.lastindex or 0].strip().strip(PUNCTUATION) for found in WORD.finditer(query)
    )
    return list(dict.fromkeys(filter(str.strip, words))) or [query]


class AllWords:
    """A paragraph is one match: the shortest stretch of it that has all the words."""

    def __init__(self, queries: Sequence[str], spellings_of: Callable[[str], Spellings]) -> None:
        # A long word is likely to be rare, and leaves few paragraphs in which to seek the rest.
        self._queries = {
            query: [spellings_of(word) for word in sorted(words_of(query), key=len, reverse=True)]
            for query in queries
        }

    def spans(self, text: SketchedText, check: Check) -> Iterator[Spelled]:
        matches: dict[int, Spelled] = {}
        for query, words in self._queries.items():
            for paragraph, places in _paragraphs_with(words, text, check).items():
                matches.setdefault(paragraph, (*_shortest_stretch(places, check), query))
        return (matches[paragraph] for paragraph in sorted(matches))


def _paragraphs_with(
    words: Sequence[Spellings], text: SketchedText, check: Check
) -> dict[int, list[list[Span]]]:
    """For each paragraph that has them all, list where it has each."""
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


def _shortest_stretch(places: list[list[Span]], check: Check) -> Span:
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
