"""Ranks paragraphs by meaning and by words.

The scan is exact. One approximate index over all teams, filtered to a book, misses most hits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from services.indexing.client import Vector
from services.search.book_copy import BookCopy
from services.search.postings import Mask, bm25, hashed, paired
from services.text.sentences import Span
from services.text.words import terms

WORDS_WEIGHT = 0.3
PAIRS_WEIGHT = 0.1


class Measured:
    """One book against one question. It keeps no vectors, so a team need not fit in memory."""

    def __init__(
        self, book_id: str, copy: BookCopy, question: str, vector: Vector, eligible: Mask
    ) -> None:
        self.book_id, self.eligible = book_id, eligible
        self.passages, self.spans, self.first_pieces = copy.passages, copy.spans, copy.first_pieces
        self.cosines = copy.vectors @ vector if eligible.any() else np.empty(0)
        asked = hashed(terms(question))
        self.words = copy.words.look_up(np.unique(asked), eligible)
        self.pairs = copy.pairs.look_up(np.unique(paired(asked)), eligible)


@dataclass(frozen=True)
class Candidate:
    book_id: str
    passage_id: int
    score: float
    closest: Span  # The part of the passage that is closest in meaning.


def rank(books: Sequence[Measured], most: int) -> list[Candidate]:
    books = [book for book in books if book.eligible.any()]
    if not books:
        return []
    by_words, by_pairs = bm25([book.words for book in books]), bm25([book.pairs for book in books])
    ranked = []
    for book, word_scores, pair_scores in zip(books, by_words, by_pairs, strict=True):
        totals = np.maximum.reduceat(book.cosines, book.first_pieces)
        totals = totals + WORDS_WEIGHT * word_scores + PAIRS_WEIGHT * pair_scores
        ranked += [(totals[at], at, book) for at in _best(totals, book.eligible, most)]
    ranked.sort(key=lambda one: (-one[0], one[2].passages["id"][one[1]]))
    return [_candidate(*one) for one in ranked[:most]]


def _best(totals: NDArray[np.floating], eligible: Mask, most: int) -> list[int]:
    positions = np.flatnonzero(eligible)
    if len(positions) > most:
        positions = positions[np.argpartition(totals[positions], -most)[-most:]]
    return list(positions.tolist())


def _candidate(total: float, at: int, book: Measured) -> Candidate:
    passage_id, _, _, count = book.passages[at].item()
    first = int(book.first_pieces[at])
    pieces = slice(first, first + count)
    spans = book.spans[pieces].tolist()
    # The whole paragraph, if it is one of several pieces, would not say where in it to look.
    whole = [0, max(stop for _, stop in spans)]
    closeness = zip(book.cosines[pieces].tolist(), spans, strict=True)
    _, (start, stop) = max(closeness, key=lambda piece: (piece[1] != whole, piece[0]))
    score = min(1.0, max(0.0, float(total) / (1 + WORDS_WEIGHT + PAIRS_WEIGHT)))
    return Candidate(book.book_id, passage_id, score, (start, stop))
