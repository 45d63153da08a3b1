"""A file as literal search reads it: as written, or as the text values of its JSON."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from services.text.characters import LINE_ENDING
from services.text.folding import Folding
from services.text.formats import Format
from services.text.paragraphs import paragraphs
from services.text.quoting import Occurrence, SearchableText, Span
from services.text.structured import TextValue, text_values

WHOLE = (0, 2**30)  # A range of bytes that holds any file.


@dataclass(frozen=True)
class Reading:
    format: Format
    folding: Folding
    raw_json: bool


@dataclass(frozen=True)
class Match:
    occurrence: Occurrence
    pointer: str | None = None


class SearchableFile:
    def __init__(self, content: str, reading: Reading) -> None:
        values = text_values(content) if reading.format is Format.STRUCTURED else None
        self.is_structured = values is not None
        self._by_values = values is not None and not reading.raw_json
        if values is None:
            lines = [paragraph.line for paragraph in paragraphs(content, reading.format)]
        elif reading.raw_json:
            lines = []
        else:
            content, lines = _as_paragraphs(values)
        self.text = SearchableText(content, reading.folding, lines)
        self.size = self.text.size

    def byte_ranges(self, spans: Sequence[Span]) -> list[Span]:
        """What `quote` needs of the file."""
        return [WHOLE] if self._by_values else self.text.byte_ranges(spans)

    def quote(self, spans: Sequence[Span], excerpts: Sequence[bytes]) -> list[Match]:
        if not self._by_values:
            return [Match(found) for found in self.text.quote(spans, excerpts)]
        values = text_values(excerpts[0].decode()) or []
        source = _as_paragraphs(values)[0].encode()
        excerpts = [source[start:stop] for start, stop in self.text.byte_ranges(spans)]
        return [
            Match(replace(found, line=value.line, file_start=None, file_end=None), value.pointer)
            for found in self.text.quote(spans, excerpts)
            for value in [values[(found.paragraph or 1) - 1]]
        ]


def _as_paragraphs(values: list[TextValue]) -> tuple[str, list[int]]:
    """With a blank line between them, and the line at which each starts."""
    texts = [LINE_ENDING.sub("\n", value.text) + "\n\n" for value in values]
    starts = itertools.accumulate((text.count("\n") for text in texts[:-1]), initial=1)
    return "".join(texts)[:-1], list(starts)
