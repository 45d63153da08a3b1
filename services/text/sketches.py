"""Prepares a text for literal search, and quotes the lines around a match.

A sketch is the text reduced to one byte per letter, which a SIMD search scans for candidate
matches. A sketch leaves out every difference that any search ignores: case, accents, spaces, dashes
and markup. So wherever a query matches the text, the query's sketch occurs in the text's sketch.
The reverse does not hold, so each candidate must be checked.
"""

import functools
import itertools
import re
import sys
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from services.text.characters import LINE_ENDING, TAKES_TWO_UNITS, utf16_length
from services.text.chunks import Span
from services.text.elements import INVISIBLE, MARKS, Run
from services.text.folding import ATTACHED, LONGEST_LIGATURE, Folding
from services.text.layout import spliced

CHUNK = 2**16  # In characters. It bounds the memory that sketching takes.
LEFT_OUT = re.compile(f"[-\\s{re.escape(MARKS)}{ATTACHED}]")
LOOSEST = Folding(loose=True)
UNKNOWN = 255

Numbers = NDArray[Any]

# Lookup tables by code point, filled on first use: the number of bytes in each character's sketch,
# and the bytes themselves.
_WIDTHS = np.full(0x110000, UNKNOWN, np.uint8)
_BYTES = np.zeros((0x110000, LONGEST_LIGATURE), np.uint8)

CONTEXT_LINES = 2
CONTEXT_LETTERS = 30  # In characters, on each side.
LONGEST_LINE = 500  # In UTF-16 units.


class Sketch:
    """A text's sketch, with the means to map its bytes back to the text."""

    def __init__(
        self, text: str, hidden: bytearray | None = None, bounds: Sequence[int] = ()
    ) -> None:
        """Sketch a text, also leaving out each character at which `hidden` is not zero.

        `bounds` are sorted offsets in the text. `self.bounds` gets the corresponding offsets in the
        sketch.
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
        # `_dropped` has the sketch offset at which each omitted character would have been. `_added`
        # has the sketch offset of each byte of a ligature after its first.
        self._dropped = np.frombuffer(dropped, np.uint32)
        self._added = np.frombuffer(added, np.uint32)

    @property
    def size(self) -> int:
        return len(self.data) + self._dropped.nbytes + self._added.nbytes + 4 * len(self.bounds)

    def offsets(self, places: ArrayLike) -> Numbers:
        """Map places in the sketch to the offsets of their characters in the text."""
        wanted = np.asarray(places, np.uint32)
        before = self._dropped.searchsorted(wanted, "right")
        return wanted + before - self._added.searchsorted(wanted, "right")


class SketchedText:
    """A text with its sketch.

    If some of the text is not displayed, such as link addresses, a second sketch omits those parts.
    """

    def __init__(self, source: str, unseen: Iterable[Run] = (), bounds: Sequence[int] = ()) -> None:
        """Sketch a text.

        `unseen` lists, in order, the runs that display as nothing or as one character. If `bounds`
        is given, paragraph N runs from `bounds[N]` to `bounds[N + 1]`.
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
        """Return the displayed text from `start` to `stop`.

        Unseen runs that lie wholly in that range are replaced by what they display.
        """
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
        """Move `stop` to the end of an HTML entity, such as `&eacute;`, if a match ends in one."""
        if stop - 1 in self._characters:
            return self._stops[bisect_left(self._starts, stop - 1)]
        return stop


def mask(length: int, spans: Iterable[Span]) -> bytearray:
    """Make a byte for each character, which is 1 inside the spans."""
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
        _WIDTHS[code] = len(data)  # Set the width last, since other threads may be reading.
    return _WIDTHS.take(codes)


@functools.lru_cache(maxsize=10_000)
def sketch_of(character: str) -> bytes:
    """Return the low byte of each letter of a character's plainest form."""
    plain = character
    # Skip unassigned, private-use and surrogate code points, which are the majority.
    if unicodedata.category(character) not in ("Cn", "Co", "Cs"):
        plain = LOOSEST.decomposed(
            LOOSEST.decomposed(plain)
        )  # Fold twice, since a folded form may fold further.
    return bytes(ord(letter) & 0xFF for letter in LEFT_OUT.sub("", INVISIBLE.sub("", plain)))


class Occurrence(NamedTuple):
    """A match with its line and the lines around it.

    Offsets are in UTF-16 units. `start` and `end` are relative to `text`, and `file_start` and
    `file_end` are relative to the file.
    """

    line: int
    paragraph: int | None
    text: str
    start: int
    end: int
    file_start: int | None
    file_end: int | None
    before: list[str]
    after: list[str]


class SearchableText(SketchedText):
    """A sketched text that also knows where its lines and paragraphs are."""

    def __init__(
        self, source: str, paragraph_lines: Iterable[int], unseen: Iterable[Run] = ()
    ) -> None:
        self._line_starts = array("I", [1 if source.startswith("\ufeff") else 0])
        self._line_starts.extend(ending.end() for ending in LINE_ENDING.finditer(source))
        if self._line_starts[-1] < len(source):
            self._line_starts.append(len(source))
        self._pairs = array("I", (found.start() for found in TAKES_TWO_UNITS.finditer(source)))
        starts = (self._line_starts[line - 1] for line in paragraph_lines)
        super().__init__(source, unseen, array("I", itertools.chain([0], starts, [len(source)])))

    @property
    def size(self) -> int:
        parts = self._line_starts, self._pairs, self.bounds
        return super().size + sum(map(sys.getsizeof, parts))

    def surroundings(self, span: Span) -> str:
        """Return a match and the nearest characters in its paragraph, with white space removed."""
        (start, stop), number = span, self.paragraph_at(span[0])
        before = self.source[max(self.bounds[number], start - 3 * CONTEXT_LETTERS) : start]
        after = self.source[stop : min(self.bounds[number + 1], stop + 3 * CONTEXT_LETTERS)]
        before, match, after = (
            "".join(one.split()) for one in (before, self.source[start:stop], after)
        )
        return before[-CONTEXT_LETTERS:] + match + after[:CONTEXT_LETTERS]

    def quote(self, span: Span, *, alone: bool = False) -> Occurrence:
        """Quote a match with its nearby lines.

        With `alone`, quote and number only the lines of the match's paragraph.
        """
        start, stop = span
        index = max(0, bisect_right(self._line_starts, start) - 1)
        first, text = self._clipped_line(index, start, stop)
        lines, number = range(len(self._line_starts) - 1), self.paragraph_at(start)
        if alone:
            top, end = (bisect_left(self._line_starts, self.bounds[number + n]) for n in (0, 1))
            # Leave out the blank line that ends every paragraph but the last.
            lines = range(top, end - (end < len(lines)))
        before = range(max(lines.start, index - CONTEXT_LINES), index)
        after = range(index + 1, min(lines.stop, index + CONTEXT_LINES + 1))
        units = self._units
        origin, file_start, file_end = units(first), units(start), units(stop)
        return Occurrence(
            line=index + 1 - lines.start,
            paragraph=number or None,
            text=text,
            start=max(0, file_start - origin),
            end=min(file_end, units(first + len(text))) - origin,
            file_start=file_start,
            file_end=file_end,
            before=[self._clipped_line(at, start, start)[1] for at in before],
            after=[self._clipped_line(at, start, start)[1] for at in after],
        )

    def _units(self, offset: int) -> int:
        return offset + bisect_left(self._pairs, offset)

    def _clipped_line(self, index: int, start: int, stop: int) -> tuple[int, str]:
        """Return the offset and the text of line `index`, clipped to `LONGEST_LINE`.

        The part that is kept is the part nearest to the span from `start` to `stop`.
        """
        begin, end = self._line_starts[index], self._line_starts[index + 1]
        if end - begin <= (LONGEST_LINE // 2 if self._pairs else LONGEST_LINE):
            return begin, self.source[begin:end].rstrip("\r\n")
        end -= 2 if self.source.endswith("\r\n", begin, end) else self.source[end - 1] in "\r\n"
        room = LONGEST_LINE
        while True:
            margin = max(0, room - (min(stop, end) - start)) // 2
            first = max(begin, min(start - margin, end - room))
            kept = self.source[first : min(end, first + room)]
            excess = utf16_length(kept) - LONGEST_LINE if self._pairs else 0
            if excess <= 0:
                return first, kept
            room -= (excess + 1) // 2
