"""Splits texts into terms, counts their words, and compares them word for word."""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import regex
from Stemmer import Stemmer

from services.text.chunks import LONGEST_CHUNK, Span, model_text, whole_sentences
from services.text.folding import Folding, simplified

HAN_LETTERS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
WORD = regex.compile(f"([{HAN_LETTERS}]+)|([^\\W_{HAN_LETTERS}]+)")
LOOSE = Folding(loose=True)
STEMMER = Stemmer("english", 0)  # Threads can share it: a call holds the GIL throughout.

# Truncating words approximates a Spanish stemmer, without needing to know the text's language.
LONGEST_STEM = 6

_LETTERS = rf"[^\W_{HAN_LETTERS}]++"
# Chinese is counted by the character. "Don't", "well-known" and "3.14" are one word each.
COUNTED_WORD = regex.compile(
    rf"[{HAN_LETTERS}〇]|{_LETTERS}(?:(?:['’-]|(?<=\d)[.,:](?=\d)){_LETTERS})*+"
)
COMBINING_MARK = regex.compile(r"\p{Mn}")  # It is part of the character before it.
SEPARATORS = "\x1c\x1d\x1e\x1f"  # `str.split` treats these control characters as white space.

NEARLY_THE_SAME = 0.75
HOLDER_SHARE = 0.6


def units(text: str) -> list[str]:
    """List a text's word stems and individual Han characters.

    A Chinese paraphrase keeps individual characters more often than whole words.
    """
    return [
        unit for han, word in WORD.findall(simplified(text)) for unit in han or [_stem(word[:40])]
    ]


def terms(text: str) -> list[str]:
    """List a text's word stems. For Chinese, which has no spaces, list character bigrams."""
    found = []
    for han, word in WORD.findall(simplified(text)):
        if word:
            found.append(_stem(word[:40]))
        else:
            found += [han[at : at + 2] for at in range(max(1, len(han) - 1))]
    return found


@functools.lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    plain = word.lower() if word.isascii() else LOOSE.fold(word)
    return plain if plain.isdigit() else str(STEMMER.stemWord(plain))[:LONGEST_STEM]


class Counts(NamedTuple):
    words: int
    characters: int  # With punctuation, and without white space.


def count(text: str) -> Counts:
    """Count a text's words and characters, as writers do."""
    pieces = text.split()
    # Most pieces are one plain word, which needs no pattern.
    others = [piece for piece in pieces if not (piece.isascii() and piece.isalnum())]
    rest = " ".join(others)
    marks = 0 if rest.isascii() else len(COMBINING_MARK.findall(rest))
    return Counts(
        len(pieces) - len(others) + len(COUNTED_WORD.findall(rest)),
        sum(map(len, pieces)) + sum(map(text.count, SEPARATORS)) - marks,
    )


class Wording:
    """A text's words and pairs of words, for finding near duplicates."""

    def __init__(self, text: str) -> None:
        words = terms(model_text(text))
        self._counts = Counter[object]([*words, *itertools.pairwise(words)])

    def is_nearly(self, other: "Wording") -> bool:
        """Say whether two texts are nearly the same, by Dice's coefficient."""
        shared = (self._counts & other._counts).total()
        return shared > 0 and 2 * shared >= NEARLY_THE_SAME * (self._counts + other._counts).total()


def best_match_index(text: str, others: Sequence[str]) -> int | None:
    """Return the index of the text in `others` that shares the most word pairs with `text`.

    Return None if there is a tie, or if that text has less than `HOLDER_SHARE` of the pairs.
    """
    wanted = _pairs(text)
    shared = [len(wanted & _pairs(other)) for other in others]
    best = max(shared, default=0)
    is_clear = best > 0 and best >= HOLDER_SHARE * len(wanted) and shared.count(best) == 1
    return shared.index(best) if is_clear else None


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(itertools.pairwise(terms(model_text(text))))


def best_sentences(prose: str, closest: Span, question: str) -> list[Span]:
    """Choose the sentences of a paragraph to highlight for `question`.

    The candidates are the sentences that overlap `closest`, the span that is closest in meaning to
    the question. Return the candidates with the most words of the question, or all the candidates
    if few words match. Return an empty list if the result would be the whole paragraph.
    """
    start, wanted = max(0, closest[0] - LONGEST_CHUNK), set(terms(question))
    nearby = [
        (start + first, start + last)
        for first, last in whole_sentences(prose[start : closest[1] + LONGEST_CHUNK])
    ]
    spans = [(first, last) for first, last in nearby if first < closest[1] and last > closest[0]]
    # Longer words count for more, as a stand-in for rarer ones.
    matched = [
        sum(len(term) ** 2 for term in wanted.intersection(terms(model_text(prose[first:last]))))
        for first, last in spans
    ]
    best = max(matched, default=0)
    if best and best >= sum(len(term) ** 2 for term in wanted) / 5:
        is_everywhere = len(spans) == len(nearby) and min(matched) > best / 2
        least = best if is_everywhere else best // 2 + 1
        spans = [span for span, score in zip(spans, matched, strict=True) if score >= least]
    return spans if len(spans) < len(nearby) else []
