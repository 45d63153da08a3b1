"""Finds a phrase where it was typed with one slip."""

import functools
from collections.abc import Iterator

import numpy as np
from rapidfuzz.distance import OSA

from services.text.characters import unwrap
from services.text.folding import Folding
from services.text.markup import INVISIBLE
from services.text.matching import (
    BLANK_LINE,
    MOST_REMEMBERED,
    Check,
    is_in_a_word,
    letter_end,
    touches_a_word,
)
from services.text.sentences import Span
from services.text.sketches import Numbers, Sketch, SketchedText, code_points, sketch_of

SHORTEST = 3  # A slip away from two letters is any short word.
LONGEST = 100  # The work at each place grows with the phrase.
BYTES_AT_ONCE = 2**16
IS_LATIN = np.array([*(is_in_a_word(chr(code)) for code in range(0x250)), False])


class Slips:
    """A character is wrong, missing or extra, or two are swapped. Only whole words count.

    Any slip but a swap in the very middle leaves one half whole, so few places are compared.
    """

    def __init__(self, query: str, folding: Folding) -> None:
        self._folding = folding
        self._wanted = folding.plain(unwrap(query))
        self._is_one_word = all(map(is_in_a_word, self._wanted))
        self._sketch = b"".join(map(sketch_of, self._wanted))

    def spans(self, text: SketchedText, check: Check) -> Iterator[Span]:
        """In order, with the longer of two first. They may overlap."""
        if not (len(self._sketch) >= SHORTEST and len(self._wanted) <= LONGEST):
            return
        source, sketch = text.source, text.sketches[0]
        starts_a_word, ends_a_word = (is_in_a_word(self._wanted[edge]) for edge in (0, -1))

        @functools.lru_cache(MOST_REMEMBERED)
        def is_a_slip(written: str) -> bool:
            check()
            return self._is_a_slip(written)

        for first in range(0, len(sketch.data), BYTES_AT_ONCE):
            check()
            for start, stop in self._candidates(source, sketch, first):
                stop = letter_end(source, stop)
                if (
                    is_a_slip(source[start:stop])
                    and not (starts_a_word and touches_a_word(source, start - 1, -1))
                    and not (ends_a_word and touches_a_word(source, stop, 1))
                ):
                    yield start, stop

    def _candidates(self, source: str, sketch: Sketch, first: int) -> Iterator[Span]:
        """Those that start in one stretch of the sketch."""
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
        """Drops at once most of what `spans` would drop one by one."""
        spans = spans[:, spans[1] - spans[0] <= 2 * len(self._wanted) + 20]
        if not spans.size:
            return spans
        low, high = max(0, int(spans.min()) - 1), int(spans.max()) + 2
        codes = code_points(f"{source[low:high]} ")
        for edge, step in ((0, -1), (-1, 1)):
            if is_in_a_word(self._wanted[edge]):
                spans = spans[:, ~IS_LATIN.take(codes[spans[edge] + step - low], mode="clip")]
        return spans

    def _is_a_slip(self, written: str) -> bool:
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
    """Where no space marks a word's edge, as in Chinese, the character there has to be right."""
    return is_in_a_word(typed) if is_in_a_word(wanted) else typed == wanted
