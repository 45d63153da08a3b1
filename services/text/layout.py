"""Finds the paragraphs and lines of a file's text, and replaces stretches of a text."""

import bisect
from collections.abc import Iterable
from functools import cached_property

from services.text.characters import LINE_ENDING, Utf16
from services.text.chunks import Span
from services.text.paragraphs import paragraph_spans, text_values
from services.text.paths import Format

Splice = tuple[Span, str]  # A stretch of a text, and what takes its place.


def spliced(text: str, splices: Iterable[Splice], within: Span | None = None) -> str:
    """Apply the sorted `splices` to `text`. Given the span `within`, return only that part."""
    done, end = within or (0, len(text))
    parts: list[str] = []
    for (start, stop), new in splices:
        parts += text[done:start], new
        done = stop
    return "".join(parts) + text[done:end]


class Layout:
    """A file's text, with where its paragraphs and lines are."""

    def __init__(self, content: str, file_format: Format) -> None:
        self.content, self.format = content, file_format

    @cached_property
    def spans(self) -> list[Span]:
        """The span of each paragraph.

        In a structured file, of each JSON string, inside its quotes.
        """
        values = text_values(self.content) if self.format is Format.STRUCTURED else None
        if values is not None:
            return [(value.span[0] + 1, value.span[1] - 1) for value in values]
        return list(paragraph_spans(self.content, self.format))

    @cached_property
    def texts(self) -> list[str]:
        return [self.content[start:stop] for start, stop in self.spans]

    def paragraph_at(self, offset: int) -> int:
        """Return the number of the paragraph at `offset`.

        An offset between two paragraphs belongs to the earlier paragraph.
        """
        return max(1, bisect.bisect(self.spans, offset, key=lambda span: span[0]))

    def line_at(self, offset: int) -> int:
        return bisect.bisect(self._line_ends, offset) + 1

    @cached_property
    def utf16(self) -> Utf16:
        return Utf16(self.content)

    @cached_property
    def _line_ends(self) -> list[int]:
        return [ending.end() for ending in LINE_ENDING.finditer(self.content)]
