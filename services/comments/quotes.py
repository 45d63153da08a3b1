"""Finding the words that a comment quotes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from services.errors import Invalid, NotFound
from services.reasons import Reason
from services.text.elements import Prose
from services.text.folding import Folding
from services.text.layout import Layout
from services.text.matching import Phrase
from services.text.sentences import Span
from services.text.sketches import SketchedText
from services.text.structure import read

LONGEST_LOOSE_QUOTE = 500


@dataclass(frozen=True)
class Quote:
    path: str
    text: str
    paragraph: int | None = None  # Either of these two tells several occurrences apart.
    start: int | None = None
    commit_id: str | None = None  # The one that was being read.
    occurrence: int | None = 1  # Which in that paragraph. With None, there must be just one.


def locate(layout: Layout, quote: Quote) -> Span:
    if quote.start is not None:
        start = layout.utf16.index(max(0, quote.start))
        if not layout.content.startswith(quote.text, start):
            raise Invalid(Reason.QUOTE_NOT_AT_START, "start")
        return start, start + len(quote.text)
    if quote.paragraph is not None and 1 <= quote.paragraph <= len(layout.spans):
        offset, stop = layout.spans[quote.paragraph - 1]
    else:
        offset, stop = 0, len(layout.content) if quote.paragraph is None else 0
    text = layout.content[offset:stop]
    words = quote.text.strip()
    spans = [(offset + first, offset + last) for first, last in _occurrences(text, words)]
    spans = spans or list(_occurrences_as_read(layout, (offset, stop), words))
    if not spans:
        reason = Reason.QUOTE_NOT_IN_PARAGRAPH if quote.paragraph else Reason.QUOTE_NOT_FOUND
        raise NotFound(reason, "quote", path=quote.path, paragraph=quote.paragraph)
    if len(spans) > 1 and None in (quote.paragraph, quote.occurrence):
        raise Invalid(Reason.QUOTE_AMBIGUOUS, "quote", count=len(spans))
    if not 1 <= (which := 1 if quote.occurrence is None else quote.occurrence) <= len(spans):
        raise NotFound(Reason.NO_SUCH_OCCURRENCE, "occurrence", count=len(spans))
    return spans[which - 1]


def _occurrences(text: str, words: str) -> list[Span]:
    """As they are; or as JSON spells them; or with spaces for the breaks of wrapped lines."""
    for spelling in (words, json.dumps(words, ensure_ascii=False)[1:-1], json.dumps(words)[1:-1]):
        if spans := [found.span() for found in re.finditer(re.escape(spelling), text)]:
            return spans
    if len(words) > LONGEST_LOOSE_QUOTE:
        return []
    return list(Phrase(words, Folding(match_case=True, exact=True)).spans(SketchedText(text)))


def _occurrences_as_read(layout: Layout, within: Span, words: str) -> Iterator[Span]:
    """Words that are copied from a page have no markup, and their spaces are the page's."""
    wanted = "".join(words.split())
    for block in read(layout.content, layout.format):
        origin = block.span[0]
        if origin >= within[1] or block.pointer is not None:
            return
        if origin < within[0]:
            continue
        prose = Prose(block.text, block.elements, explained=False)
        found = list(re.finditer(re.escape(wanted), "".join(prose.text.split())))
        places = [at for at, one in enumerate(prose.text) if not one.isspace()] if found else []
        for one in found:
            start, stop = prose.written((places[one.start()], places[one.end() - 1] + 1))
            yield origin + start, origin + stop
