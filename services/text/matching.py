"""Finds a phrase in a text, and quotes the lines around it."""

import bisect
import re
from dataclasses import dataclass

import regex

from services.text.characters import HAN, LINE_ENDING, is_han, unwrap
from services.text.folding import FoldedText, fold

CONTEXT_LINES = 2
LONGEST_LINE = 500  # In UTF-16 units.
SECONDS_PER_TEXT = 5

ONE_BREAK = r"[^\S\r\n]*+(?:\r\n|\r|\n)[^\S\r\n]*+"
BLANK_LINE = re.compile(r"(?>\r\n|\r|\n)[^\S\r\n]*+[\r\n]")
UNSPACED = re.compile(f"[{HAN}…—“”‘’]")
NO_ACCENT_FOLLOWS = "(?![\u0300-\u036f])"  # Not every accented letter has a composed form.
NEVER = r"(?!)"


@dataclass(frozen=True)
class Occurrence:
    line: int
    text: str
    before: list[str]
    after: list[str]


class Phrase:
    def __init__(self, query: str) -> None:
        self._pattern = regex.compile(
            NEVER if BLANK_LINE.search(query.strip()) else _pattern(query)
        )

    def find(self, text: str, most: int) -> tuple[int, list[Occurrence]]:
        """How often it occurs, and the first few occurrences. Raises TimeoutError."""
        folded = FoldedText(text)
        count, spans = 0, []
        for match in self._pattern.finditer(folded.text, timeout=SECONDS_PER_TEXT):
            count += 1
            if count <= most:
                spans.append(
                    (folded.source_offset(match.start()), folded.source_offset(match.end()))
                )
        if not spans:
            return count, []
        lines = Lines(text)
        return count, [lines.quote(start, stop) for start, stop in spans]


def _pattern(query: str) -> str:
    """The query itself, where an inner space, or the gap beside a Han character, may be a break."""
    wanted = fold(unwrap(query) if LINE_ENDING.search(query) else query)
    units = re.findall(r"\s+|\S", wanted)
    is_chinese = any(map(is_han, units))
    parts = []
    for position, unit in enumerate(units):
        previous = units[position - 1] if position else " "
        literal = regex.escape(unit)
        if unit.isspace():
            inner = 0 < position < len(units) - 1
            parts.append(f"(?:{literal}|{ONE_BREAK})" if inner else literal)
        elif is_chinese and not previous.isspace() and UNSPACED.search(previous + unit):
            parts.append(f"(?:{ONE_BREAK})?{literal}")
        else:
            parts.append(literal)
    return "".join(parts) + NO_ACCENT_FOLLOWS


class Lines:
    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = [0, *(ending.end() for ending in LINE_ENDING.finditer(text))]
        if self._starts[-1] < len(text):
            self._starts.append(len(text))

    def quote(self, start: int, stop: int) -> Occurrence:
        index = bisect.bisect(self._starts, start) - 1
        column = start - self._starts[index]
        last = len(self._starts) - 2
        before = range(max(0, index - CONTEXT_LINES), index)
        after = range(index + 1, min(last, index + CONTEXT_LINES) + 1)
        return Occurrence(
            line=index + 1,
            text=_cut(self._line(index), column, column + stop - start),
            before=[_cut(line, len(line), len(line)) for line in map(self._line, before)],
            after=[_cut(line, 0, 0) for line in map(self._line, after)],
        )

    def _line(self, index: int) -> str:
        return self._text[self._starts[index] : self._starts[index + 1]].rstrip("\r\n")


def _cut(line: str, start: int, stop: int) -> str:
    """As much of the line as is allowed, centred on the span, whose start is always kept."""
    room = LONGEST_LINE
    while True:
        margin = max(0, room - (stop - start)) // 2
        first = max(0, min(start - margin, len(line) - room))
        kept = line[first : first + room]
        excess = len(kept.encode("utf-16-le")) // 2 - LONGEST_LINE
        if excess <= 0:
            return kept
        room -= (excess + 1) // 2
