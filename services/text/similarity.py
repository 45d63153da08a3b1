"""Comparing texts by their words."""

import itertools
from collections import Counter
from collections.abc import Sequence

from services.text.chunks import LONGEST_CHUNK, model_text
from services.text.sentences import Span, whole_sentences
from services.text.words import terms

NEARLY_THE_SAME = 0.75
MOST_OF_IT = 0.6


class Wording:
    def __init__(self, text: str) -> None:
        words = terms(model_text(text))
        self._counts = Counter[object]([*words, *itertools.pairwise(words)])

    def is_nearly(self, other: "Wording") -> bool:
        """By Dice's coefficient, over words and pairs of words."""
        shared = (self._counts & other._counts).total()
        return shared > 0 and 2 * shared >= NEARLY_THE_SAME * (self._counts + other._counts).total()


def holder_of(text: str, others: Sequence[str]) -> int | None:
    """Say which of the others has most of a text's words in their order, if just one has."""
    wanted = _pairs(text)
    shared = [len(wanted & _pairs(other)) for other in others]
    best = max(shared, default=0)
    is_clear = best > 0 and best >= MOST_OF_IT * len(wanted) and shared.count(best) == 1
    return shared.index(best) if is_clear else None


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(itertools.pairwise(terms(model_text(text))))


def best_sentences(prose: str, closest: Span, question: str) -> list[Span]:
    """Choose among the sentences of the stretch that was closest in meaning.

    Those with the most of the question's words are chosen; or all, if the match was by meaning
    alone. None is, if that would be the whole paragraph.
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
