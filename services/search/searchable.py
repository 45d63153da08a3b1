"""A file as literal search reads it: as written, as the values of its JSON, or as it once was."""

import itertools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from services.text.characters import LINE_ENDING
from services.text.formats import Format
from services.text.paragraphs import paragraphs
from services.text.quoting import Occurrence, SearchableText
from services.text.sentences import Span
from services.text.structure import unseen_runs
from services.text.structured import text_values


@dataclass(frozen=True)
class Reading:
    format: Format
    raw_json: bool


class Match(NamedTuple):
    occurrence: Occurrence
    pointer: str | None = None


class EarlierParagraph(NamedTuple):
    number: int
    pointer: str | None
    text: str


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
            content, lines = _as_paragraphs([value.text for value in values])
            self._values = [(value.line, value.pointer) for value in values]
        self.text = SearchableText(content, lines, unseen_runs(content, reading.format))
        self.size = self.text.size + sum(sys.getsizeof(one) + 100 for _, one in self._values)

    def quote(self, span: Span) -> Match:
        found = self.text.quote(span)
        if not self._values:
            return Match(found)
        line, pointer = self._values[(found.paragraph or 1) - 1]
        return Match(found._replace(line=line, file_start=None, file_end=None), pointer)


class EarlierText:
    """The paragraphs that one commit took out of one file."""

    def __init__(self, paragraphs: Sequence[EarlierParagraph], reading: Reading) -> None:
        self.is_structured = paragraphs[0].pointer is not None
        self._places = [(one.number, one.pointer) for one in paragraphs]
        content, lines = _as_paragraphs([one.text for one in paragraphs])
        self.text = SearchableText(content[:-1], lines, unseen_runs(content, reading.format))
        self.size = self.text.size + sum(150 + len(one.pointer or "") for one in paragraphs)

    def quote(self, span: Span) -> Match:
        """Count lines from the start of the paragraph, since the rest of its file is not here."""
        found = self.text.quote(span, alone=True)
        number, pointer = self._places[(found.paragraph or 1) - 1]
        return Match(found._replace(paragraph=number, file_start=None, file_end=None), pointer)


Searchable = SearchableFile | EarlierText


def _as_paragraphs(values: Sequence[str]) -> tuple[str, list[int]]:
    """With a blank line between them, and the line at which each starts."""
    texts = [LINE_ENDING.sub("\n", value) + "\n\n" for value in values]
    starts = itertools.accumulate((text.count("\n") for text in texts[:-1]), initial=1)
    return "".join(texts)[:-1], list(starts)
