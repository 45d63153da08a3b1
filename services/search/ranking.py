"""Ranks paragraphs by meaning and by words. docs/performance.md says what each part is worth.

The scan is exact. One approximate index over all teams, filtered to a book, misses most hits.
"""

from collections.abc import Collection, Sequence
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


@dataclass(frozen=True)
class Shelved:
    """A book to rank, and which of its passages may be hits."""

    book_id: str
    copy: BookCopy
    eligible: Mask

    @classmethod
    def of(
        cls, book_id: str, copy: BookCopy, file_ids: Collection[str] | None, *, history: bool
    ) -> "Shelved":
        eligible = copy.passages["present"] | history
        if file_ids is not None:
            eligible &= np.isin(copy.passages["file"], list(map(hash, file_ids)))
        return cls(book_id, copy, eligible)


@dataclass(frozen=True)
class Candidate:
    book_id: str
    passage_id: int
    score: float
    closest: Span  # The part of the passage that is closest in meaning.


def rank(books: Sequence[Shelved], question: str, vector: Vector, most: int) -> list[Candidate]:
    books = [book for book in books if book.eligible.any()]
    if not books:
        return []
    asked = hashed(terms(question))
    words, pairs = np.unique(asked), np.unique(paired(asked))
    by_words = bm25([book.copy.words.look_up(words, book.eligible) for book in books])
    by_pairs = bm25([book.copy.pairs.look_up(pairs, book.eligible) for book in books])
    ranked = []
    for book, word_scores, pair_scores in zip(books, by_words, by_pairs, strict=True):
        cosines = book.copy.vectors @ vector
        totals = np.maximum.reduceat(cosines, book.copy.first_pieces)
        totals = totals + WORDS_WEIGHT * word_scores + PAIRS_WEIGHT * pair_scores
        ranked += [(totals[at], at, book, cosines) for at in _best(totals, book.eligible, most)]
    ranked.sort(key=lambda one: (-one[0], one[2].copy.passages["id"][one[1]]))
    return [_candidate(*one) for one in ranked[:most]]


def _best(totals: NDArray[np.floating], eligible: Mask, most: int) -> list[int]:
    positions = np.flatnonzero(eligible)
    if len(positions) > most:
        positions = positions[np.argpartition(totals[positions], -most)[-most:]]
    return list(positions.tolist())


def _candidate(total: float, at: int, book: Shelved, cosines: NDArray[np.floating]) -> Candidate:
    passage_id, _, _, count = book.copy.passages[at].item()
    first = int(book.copy.first_pieces[at])
    pieces = slice(first, first + count)
    spans = book.copy.spans[pieces].tolist()
    # The whole paragraph, if it is one of several pieces, would not say where in it to look.
    whole = [0, max(stop for _, stop in spans)]
    closeness = zip(cosines[pieces].tolist(), spans, strict=True)
    _, (start, stop) = max(closeness, key=lambda piece: (piece[1] != whole, piece[0]))
    score = min(1.0, max(0.0, float(total) / (1 + WORDS_WEIGHT + PAIRS_WEIGHT)))
    return Candidate(book.book_id, passage_id, score, (start, stop))
