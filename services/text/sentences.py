"""Sentences, and the overlapping windows of them that stand for parts of a long paragraph."""

import bisect
import itertools
import re

from services.text.chunks import LONGEST_CHUNK, SENTENCE_END, chunk_spans, weight

WINDOW = 300  # In characters, Han counting 3.

# A title, an initial or the like, whose full stop ends no sentence.
ABBREVIATION = re.compile(
    r"(?:\b(?:Mrs?|Ms|Messrs|Dra?|Sra?|Srta|Sres|Sta?|Sto|Dña|Prof|Rev|Capt|Col|Gen|Lt|Sgt|Jr|Vd|Uds?"
    r"|vs|cf|e\.g|i\.e|p|pp|págs?|núm|approx)|(?<![\w'’])[A-HJ-ZÁÉÑÓÚ]|^\d+)\.\Z"
)

Span = tuple[int, int]


def whole_sentences(paragraph: str) -> list[Span]:
    """List sentences as a reader counts them: none ends at "Mrs." or before a small letter."""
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
    """Trimmed. A sentence too long for the model counts as several."""
    ends = [found.end() for found in SENTENCE_END.finditer(paragraph)]
    spans = []
    for start, stop in itertools.pairwise([0, *ends, len(paragraph)]):
        for first, last in chunk_spans(paragraph[start:stop]):
            text = paragraph[start + first : start + last]
            lead = len(text) - len(text.lstrip())
            spans.append((start + first + lead, start + first + len(text.rstrip())))
    return spans


def window_spans(paragraph: str) -> list[Span]:
    """Runs of whole sentences, each starting about half-way through the last."""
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
