"""Checks the chat model's quotes against the paragraphs that it read."""

import re
from collections.abc import Sequence
from dataclasses import replace

from services.answers.prompts import MOST_SOURCES
from services.search.hits import Hit
from services.text.folding import DASHES, DOUBLE_QUOTES, SINGLE_QUOTES, Folding
from services.text.matching import Phrase, is_in_a_word
from services.text.sentences import Span
from services.text.sketches import SketchedText
from services.text.words import terms

LONGEST_QUOTE = 1000  # Of a longer one, the start is taken.
LONGEST_SPAN = 3000  # With what the model left out of it.
MOST_TRIED = 2 * MOST_SOURCES
ELLIPSIS = re.compile(r"\[?(?:…+|\.{3,})\]?")
EDGES = f" \t\r.,;:。，；：*`<>{DASHES}{SINGLE_QUOTES}{DOUBLE_QUOTES}"  # Models add and drop these.


def verified(quotes: Sequence[tuple[int, str]], read: Sequence[Hit]) -> list[Hit]:
    """List the paragraphs that do have their quotes, each with its quote's place.

    A quote under a wrong number goes to the paragraph that has it, if only one has.
    """
    sources: dict[int, Hit] = {}
    for number, quote in quotes[:MOST_TRIED]:
        parts = [part.strip(EDGES) for part in ELLIPSIS.split(quote[:LONGEST_QUOTE])]
        # One word is no evidence, unless it is all that the paragraph says.
        telling = [part for part in parts if len(terms(part)) > 1]
        phrases = [Phrase(part, Folding()) for part in telling or filter(terms, parts[:1])]
        possible = read if telling else [hit for hit in read if len(terms(hit.prose[:100])) == 1]
        named = [hit for hit in read[number - 1 : number] if hit in possible]
        found = _quoted(phrases, named) or _quoted(phrases, possible)
        if len(found) == 1:
            sources.setdefault(found[0].id, found[0])
    return list(sources.values())[:MOST_SOURCES]


def _quoted(phrases: Sequence[Phrase], hits: Sequence[Hit]) -> list[Hit]:
    spans = ((hit, _span(phrases, hit.prose)) for hit in hits)
    return [replace(hit, quoted=span, others=()) for hit, span in spans if span]


def _span(phrases: Sequence[Phrase], prose: str) -> Span | None:
    """Find the phrases in order. The span includes whatever the model left out between them."""
    text, spans = SketchedText(prose), list[Span]()
    for phrase in phrases:
        after = spans[-1][1] if spans else 0
        if (span := next((one for one in phrase.spans(text) if one[0] >= after), None)) is None:
            return None
        spans.append(span)
    if not spans:
        return None
    start, stop = spans[0][0], spans[-1][1]
    # A quote has whole words, so that "disallowed" is never shown as "allowed".
    while start > 0 and is_in_a_word(prose[start - 1]) and is_in_a_word(prose[start]):
        start -= 1
    while stop < len(prose) and is_in_a_word(prose[stop - 1]) and is_in_a_word(prose[stop]):
        stop += 1
    return (start, stop) if stop - start <= LONGEST_SPAN else None
