"""What the model is sent: a paragraph, or the chunks of a long one."""

import bisect
import math
import re
import unicodedata

from services.text.characters import length, unwrap

# Han counts 3. Spanish and Chinese prose of this length fits a model of 512 tokens.
LONGEST_CHUNK = 1500

SENTENCE_END = re.compile(r"[.!?…][\"'”’»)]*\s+|[。！？．][”’」』）]*")
BREAKS = (  # The better places to cut come first.
    SENTENCE_END,
    re.compile(r"[;:,]\s+|[；：，、]"),
    re.compile(r"\s+"),
)


def model_text(text: str) -> str:
    """The same for any wrapping, line ending or composition, so that none costs an embedding."""
    return unicodedata.normalize("NFC", unwrap(text))


def chunk_spans(paragraph: str) -> list[tuple[int, int]]:
    """Spans of about equal length that hold all of the paragraph's text, none of them blank."""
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
    """The best place to end a chunk near `share`, leaving it neither too long nor under half."""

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
    return length(text, han_counts=3)


def characters_weighing(text: str, amount: int) -> int:
    """About how many characters of such a text have that weight."""
    return amount * len(text) // max(1, weight(text))
