"""A text made ready for literal search, and the lines that are quoted around a match."""

import bisect
import itertools
import sys
from array import array
from collections.abc import Iterable
from typing import NamedTuple

from services.text.characters import LINE_ENDING, TAKES_TWO_UNITS, utf16_length
from services.text.elements import Run
from services.text.sentences import Span
from services.text.sketches import SketchedText

CONTEXT_LINES = 2
AROUND = 30  # In characters, on each side.
LONGEST_LINE = 500  # In UTF-16 units.


class Occurrence(NamedTuple):
    """Offsets are in UTF-16 units: `start` and `end` in `text`, and the others in the whole."""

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
    """It also knows where its lines and paragraphs are."""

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
        """Return a match with the letters nearest to it in its paragraph, and with no spaces."""
        (start, stop), number = span, self.paragraph_at(span[0])
        before = self.source[max(self.bounds[number], start - 3 * AROUND) : start]
        after = self.source[stop : min(self.bounds[number + 1], stop + 3 * AROUND)]
        before, match, after = (
            "".join(one.split()) for one in (before, self.source[start:stop], after)
        )
        return before[-AROUND:] + match + after[:AROUND]

    def quote(self, span: Span, *, alone: bool = False) -> Occurrence:
        """With `alone`, its paragraph is quoted as if that were all of the text."""
        start, stop = span
        index = max(0, bisect.bisect(self._line_starts, start) - 1)
        first, text = self._cut(index, start, stop)
        lines, number = range(len(self._line_starts) - 1), self.paragraph_at(start)
        if alone:
            top, end = (
                bisect.bisect_left(self._line_starts, self.bounds[number + n]) for n in (0, 1)
            )
            lines = range(top, end - (end < len(lines)))  # A blank line ends all but the last.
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
            before=[self._cut(at, start, start)[1] for at in before],
            after=[self._cut(at, start, start)[1] for at in after],
        )

    def _units(self, offset: int) -> int:
        return offset + bisect.bisect_left(self._pairs, offset)

    def _cut(self, index: int, start: int, stop: int) -> tuple[int, str]:
        """As much of a line as is allowed, as near to the span as can be, and where that begins."""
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
