"""Splits text into chunks for the embedding model, sentences, windows of sentences, and pages."""

import bisect
import itertools
import math
import re
import unicodedata

from services.text.characters import length, unwrap

# In characters, with a Han character counting as 3. Spanish or Chinese prose of this length fits an
# embedding model's limit of 512 tokens.
LONGEST_CHUNK = 1500

SENTENCE_END = re.compile(r"[.!?…][\"'”’»)]*\s+|[。！？．][”’」』）]*")
BREAKS = (  # The better places to cut come first.
    SENTENCE_END,
    re.compile(r"[;:,]\s+|[；：，、]"),
    re.compile(r"\s+"),
)

WINDOW = 300  # In characters, with a Han character counting as 3.

# An abbreviation, such as a title or an initial, whose full stop does not end a sentence.
ABBREVIATION = re.compile(
    r"(?:\b(?:Mrs?|Ms|Messrs|Dra?|Sra?|Srta|Sres|Sta?|Sto|Dña|Prof|Rev|Capt|Col|Gen|Lt|Sgt|Jr|Vd|Uds?"
    r"|vs|cf|e\.g|i\.e|p|pp|págs?|núm|approx)|(?<![\w'’])[A-HJ-ZÁÉÑÓÚ]|^\d+)\.\Z"
)

Span = tuple[int, int]

PAGE_BREAKS = ("\n\n", "\n\r\n", "\n", "。", ". ", " ")  # The better places to cut come first.


def model_text(text: str) -> str:
    """Normalize line wrapping, line endings and Unicode composition before embedding.

    A change to only these then needs no new embedding.
    """
    return unicodedata.normalize("NFC", unwrap(text))


def chunk_spans(paragraph: str) -> list[tuple[int, int]]:
    """Split a paragraph into non-blank spans of similar length that fit the embedding model."""
    if 3 * len(paragraph) <= LONGEST_CHUNK:
        return [(0, len(paragraph))] if paragraph.strip() else []
    spans, start, left = [], 0, weight(paragraph)
    while left > LONGEST_CHUNK:
        even_share = left // math.ceil(left / LONGEST_CHUNK)
        stop = start + _cut(paragraph[start : start + LONGEST_CHUNK], even_share)
        spans.append((start, stop))
        left -= weight(paragraph[start:stop])
        start = stop
    spans.append((start, len(paragraph)))
    return [(start, stop) for start, stop in spans if paragraph[start:stop].strip()]


def _cut(text: str, share: int) -> int:
    """Return the offset at which to end a chunk whose weight should be close to `share`.

    The chunk is at least about half that long, and weighs no more than `LONGEST_CHUNK`.
    """

    def characters_within(most: int) -> int:
        if weight(text) == len(text):
            return min(most, len(text))
        return bisect.bisect(range(1, len(text) + 1), most, key=lambda end: weight(text[:end]))

    ideal, furthest = characters_within(share), characters_within(LONGEST_CHUNK)
    for pattern in BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, ideal // 2, furthest)]:
            return min(ends, key=lambda end: abs(end - ideal))
    return ideal


def weight(text: str) -> int:
    """Measure a text for the embedding model, counting each Han character as 3."""
    return length(text, han_counts=3)


def characters_for_weight(text: str, amount: int) -> int:
    """Estimate how many characters of `text` add up to a `weight` of `amount`."""
    return amount * len(text) // max(1, weight(text))


def whole_sentences(paragraph: str) -> list[Span]:
    """List the spans of sentences, without breaking after "Mrs." or before a lower-case letter."""
    spans: list[Span] = []
    for start, stop in sentence_spans(paragraph):
        goes_on = spans and (
            paragraph[start].islower()
            or ABBREVIATION.search(paragraph, max(0, spans[-1][1] - 8), spans[-1][1])
        )
        if goes_on and stop - spans[-1][0] <= LONGEST_CHUNK:
            start, _ = spans.pop()
        spans.append((start, stop))
    return spans


def sentence_spans(paragraph: str) -> list[Span]:
    """List the spans of the sentences, without surrounding white space.

    A sentence that is too long for the embedding model is split into several spans.
    """
    ends = [found.end() for found in SENTENCE_END.finditer(paragraph)]
    spans = []
    for start, stop in itertools.pairwise([0, *ends, len(paragraph)]):
        for first, last in chunk_spans(paragraph[start:stop]):
            text = paragraph[start + first : start + last]
            lead = len(text) - len(text.lstrip())
            spans.append((start + first + lead, start + first + len(text.rstrip())))
    return spans


def window_spans(paragraph: str) -> list[Span]:
    """Split a long paragraph into windows of whole sentences that overlap by about half."""
    if weight(paragraph) <= WINDOW:
        return []
    sentences = sentence_spans(paragraph)
    steps = itertools.pairwise([*(start for start, _ in sentences), len(paragraph)])
    offsets = [0, *itertools.accumulate(weight(paragraph[start:stop]) for start, stop in steps)]
    windows, first = [], 0
    while True:
        end = _nearest(offsets, offsets[first] + WINDOW, after=first)
        windows.append((sentences[first][0], sentences[end - 1][1]))
        if end == len(sentences):
            return list(dict.fromkeys(windows))
        first = _nearest(offsets, (offsets[first] + offsets[end]) / 2, after=first)


def _nearest(offsets: list[int], wanted: float, *, after: int) -> int:
    above = min(max(bisect.bisect(offsets, wanted), after + 1), len(offsets) - 1)
    below = max(above - 1, after + 1)
    return below if wanted - offsets[below] <= offsets[above] - wanted else above


def page_spans(text: str, most: int) -> list[Span]:
    """Split a text into pages of about `most` characters, counting each Han character as 3."""
    spans: list[Span] = []
    start = 0
    while True:
        ahead = text[start : start + most]
        stop = start + most * len(ahead) // max(1, weight(ahead))
        if stop >= len(text) or not ahead:
            return [*spans, (start, len(text))]
        for mark in PAGE_BREAKS:
            if (found := text.rfind(mark, (start + stop) // 2, stop)) >= 0:
                stop = found + len(mark)
                break
        spans.append((start, stop))
        start = stop
