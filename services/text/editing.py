"""Finds a string to replace, as it is written or as a search showed it."""

import heapq
import itertools
from collections.abc import Iterator

from services.text.characters import LINE_ENDING
from services.text.folding import Folding
from services.text.layout import Layout
from services.text.matching import PLACES_AT_ONCE, Check, Phrase
from services.text.sentences import Span
from services.text.sketches import SketchedText

LONGEST_WRAPPED = 5000


def with_endings_of(content: str, text: str) -> str:
    """Gives the text the file's line endings, if the file has just one kind."""
    endings = {found[0] for found in LINE_ENDING.finditer(content)}
    return LINE_ENDING.sub(endings.pop(), text) if len(endings) == 1 else text


def occurrences(text: SketchedText, layout: Layout, wanted: str, check: Check) -> Iterator[Span]:
    """Where the string is, also with its lines broken in other places. They may overlap."""
    exact = _exact(text.source, wanted, check)
    if len(wanted) > LONGEST_WRAPPED or (wanted != wanted.strip() and wanted in text.source):
        return exact
    has_lines = LINE_ENDING.search(wanted) is not None
    wrapped = (
        span
        for span in Phrase(wanted, Folding(match_case=True, exact=True)).spans(text, check)
        if has_lines or not joins_paragraphs(layout, span)
    )
    both = heapq.merge(exact, wrapped, key=lambda span: span[0])
    return (next(same) for _, same in itertools.groupby(both, key=lambda span: span[0]))


def joins_paragraphs(layout: Layout, span: Span) -> bool:
    """Whether the span starts in one § and ends in another."""
    start, stop = span
    if not LINE_ENDING.search(layout.content, start, stop):
        return False
    return layout.paragraph_at(start) != layout.paragraph_at(stop - 1)


def _exact(content: str, wanted: str, check: Check) -> Iterator[Span]:
    start, count = -1, 0
    while (start := content.find(wanted, start + 1)) >= 0:
        if (count := count + 1) % PLACES_AT_ONCE == 0 or len(wanted) > LONGEST_WRAPPED:
            check()
        yield start, start + len(wanted)
