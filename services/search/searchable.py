"""A file as literal search reads it: as written, or as the text values of its JSON."""

import itertools
import sys
from dataclasses import dataclass
from typing import NamedTuple

from services.text.characters import LINE_ENDING
from services.text.formats import Format
from services.text.paragraphs import paragraphs
from services.text.quoting import Occurrence, SearchableText
from services.text.sentences import Span
from services.text.structure import unseen_runs
from services.text.structured import TextValue, text_values


@dataclass(frozen=True)
class Reading:
    format: Format
    raw_json: bool


class Match(NamedTuple):
    occurrence: Occurrence
    pointer: str | None = None


class SearchableFile:
    def __init__(self, content: str, reading: Reading) -> None:
        values = text_values(content) if reading.format is Format.STRUCTURED else None
        self.is_structured = values is not None
        self._values: list[tuple[int, str]] = []  # The line and the pointer of each.
        if values is None:
            lines = [paragraph.line for paragraph in paragraphs(content, reading.format)]
        elif reading.raw_json:
            lines = []
        else:
            content, lines = _as_paragraphs(values)
            self._values = [(value.line, value.pointer) for value in values]
        self.text = SearchableText(content, lines, unseen_runs(content, reading.format))
        self.size = self.text.size + sum(sys.getsizeof(one) + 100 for _, one in self._values)

    def quote(self, span: Span) -> Match:
        found = self.text.quote(span)
        if not self._values:
            return Match(found)
        line, pointer = self._values[(found.paragraph or 1) - 1]
        return Match(found._replace(line=line, file_start=None, file_end=None), pointer)


def _as_paragraphs(values: list[TextValue]) -> tuple[str, list[int]]:
    """With a blank line between them, and the line at which each starts."""
    texts = [LINE_ENDING.sub("\n", value.text) + "\n\n" for value in values]
    starts = itertools.accumulate((text.count("\n") for text in texts[:-1]), initial=1)
    return "".join(texts)[:-1], list(starts)
