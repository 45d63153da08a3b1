"""A text reduced to one byte for each letter, in which SIMD finds the places worth comparing.

A sketch leaves out every difference that any search ignores: case, accents, spaces, dashes and
markup. So wherever a query matches, its sketch is in the text's sketch. The reverse is not so.
"""

import functools
import re
import sys
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from services.text.elements import Run
from services.text.folding import ATTACHED, LONGEST_LIGATURE, Folding
from services.text.markup import INVISIBLE, MARKS
from services.text.sentences import Span
from services.text.splices import spliced

CHUNK = 2**16  # In characters. It bounds the memory that sketching takes.
LEFT_OUT = re.compile(f"[-\\s{re.escape(MARKS)}{ATTACHED}]")
WIDEST = Folding(loose=True)
UNKNOWN = 255

Numbers = NDArray[Any]

# By code point, and filled in as characters are met: how many bytes each has, and which.
_WIDTHS = np.full(0x110000, UNKNOWN, np.uint8)
_BYTES = np.zeros((0x110000, LONGEST_LIGATURE), np.uint8)


class Sketch:
    """The bytes, and the way back from them to the text."""

    def __init__(
        self, text: str, hidden: bytearray | None = None, bounds: Sequence[int] = ()
    ) -> None:
        """`hidden` is not zero at each character that is to be left out too.

        `bounds` are offsets in the text, in order. Their places in the sketch are kept.
        """
        data, dropped, added = bytearray(), array("I"), array("I")
        self.bounds, offsets = array("I"), np.asarray(bounds, np.int64)
        for start in range(0, len(text), CHUNK):
            codes = code_points(text[start : start + CHUNK])
            widths = _widths(codes)
            if hidden:
                widths[np.frombuffer(hidden[start : start + CHUNK], bool)] = 0
            places = np.cumsum(widths, dtype=np.uint32) - widths + len(data)
            part = np.repeat(_BYTES[codes, 0], widths)
            extra = []
            for nth in range(1, widths.max()):
                extra.append(places[widths > nth] + nth)
                part[extra[-1] - len(data)] = _BYTES[codes[widths > nth], nth]
            if extra:
                added.frombytes(np.sort(np.concatenate(extra)).tobytes())
            dropped.frombytes(places[widths == 0].tobytes())
            inside = offsets[slice(*offsets.searchsorted([start, start + len(codes)]))]
            self.bounds.frombytes(places[inside - start].tobytes())
            data += part.tobytes()
        self.bounds.extend([len(data)] * (len(bounds) - len(self.bounds)))
        self.data = bytes(data)
        # For each character that has no byte, the next byte; and each byte but a ligature's first.
        self._dropped = np.frombuffer(dropped, np.uint32)
        self._added = np.frombuffer(added, np.uint32)

    @property
    def size(self) -> int:
        return len(self.data) + self._dropped.nbytes + self._added.nbytes + 4 * len(self.bounds)

    def offsets(self, places: ArrayLike) -> Numbers:
        """Where in the text the character of each of these bytes is."""
        wanted = np.asarray(places, np.uint32)
        before = self._dropped.searchsorted(wanted, "right")
        return wanted + before - self._added.searchsorted(wanted, "right")


class SketchedText:
    """A text with its sketch. If parts of it are not seen, a second sketch is without them."""

    def __init__(self, source: str, unseen: Iterable[Run] = (), bounds: Sequence[int] = ()) -> None:
        """Each of `unseen` shows nothing, or one character. They are in order.

        Paragraph N runs from `bounds[N]` to the next of them, if paragraphs are to be told apart.
        """
        self.source, self.bounds = source, bounds
        self.sketches = [Sketch(source, bounds=bounds)]
        self._starts, self._stops = array("I"), array("I")
        self._characters: dict[int, str] = {}
        for start, stop, character in unseen:
            self._starts.append(start)
            self._stops.append(stop)
            if character:
                self._characters[start] = character
        if self._starts:
            spans = zip(self._starts, self._stops, strict=True)
            hidden = ((start + (start in self._characters), stop) for start, stop in spans)
            shown = (((at, at + 1), character) for at, character in self._characters.items())
            self.sketches.append(Sketch(spliced(source, shown), mask(len(source), hidden), bounds))

    @property
    def size(self) -> int:
        unseen = 8 * len(self._starts) + 150 * len(self._characters)
        return sys.getsizeof(self.source) + unseen + sum(one.size + 1000 for one in self.sketches)

    def paragraph_at(self, offset: int) -> int:
        return bisect_right(self.bounds, offset) - 1

    def shown(self, start: int, stop: int) -> str:
        """Return that stretch without the unseen parts that lie wholly inside it."""
        if not self._starts:
            return self.source[start:stop]
        parts: list[str] = []
        for at in range(bisect_left(self._starts, start), bisect_right(self._stops, stop)):
            parts += (
                self.source[start : self._starts[at]],
                self._characters.get(self._starts[at], ""),
            )
            start = self._stops[at]
        return "".join(parts) + self.source[start:stop]

    def character_end(self, stop: int) -> int:
        """A match that ends on a character such as `&eacute;` takes all of its name."""
        if stop - 1 in self._characters:
            return self._stops[bisect_left(self._starts, stop - 1)]
        return stop


def mask(length: int, spans: Iterable[Span]) -> bytearray:
    """A byte for each character, which is 1 inside the spans."""
    inside = bytearray(length)
    for start, stop in spans:
        inside[start:stop] = b"\1" * (stop - start)
    return inside


def code_points(text: str) -> Numbers:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _widths(codes: Numbers) -> Numbers:
    widths = _WIDTHS.take(codes)
    if widths.max() < UNKNOWN:
        return widths
    for code in np.unique(codes[widths == UNKNOWN]).tolist():
        data = sketch_of(chr(code))
        _BYTES[code, : len(data)] = list(data)
        _WIDTHS[code] = len(data)  # Last, since other threads may be reading.
    return _WIDTHS.take(codes)


@functools.lru_cache(maxsize=10_000)
def sketch_of(character: str) -> bytes:
    """The low byte of each letter of its plainest form."""
    plain = character
    if unicodedata.category(character) not in ("Cn", "Co", "Cs"):  # Most code points are these.
        plain = WIDEST.decomposed(WIDEST.decomposed(plain))  # A plain form may have a plainer one.
    return bytes(ord(letter) & 0xFF for letter in LEFT_OUT.sub("", INVISIBLE.sub("", plain)))
