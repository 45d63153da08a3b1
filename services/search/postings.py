"""Which passages have which terms, in sorted arrays, for BM25."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

SATURATION = 0.6  # BM25's k1 and b.
LENGTH_EFFECT = 0.75

Terms = NDArray[np.int64]
Numbers = NDArray[Any]
Mask = NDArray[np.bool_]


def hashed(words: Sequence[str]) -> Terms:
    """Python's hash differs between processes, and these never leave one."""
    return np.fromiter(map(hash, words), np.int64, len(words))


def paired(terms: Terms) -> Terms:
    return terms[:-1] * 1_000_003 + terms[1:]


@dataclass(frozen=True)
class Postings:
    """One entry for each term in each passage, by term. Passages are numbered from 0."""

    terms: Terms
    passages: NDArray[np.int32]
    counts: NDArray[np.float32]
    lengths: NDArray[np.float32]  # Of each passage.

    @classmethod
    def of(cls, texts: Sequence[Terms]) -> "Postings":
        lengths = np.array([len(text) for text in texts], np.int64)
        terms = np.concatenate([np.empty(0, np.int64), *texts])
        passages = np.repeat(np.arange(len(texts), dtype=np.int32), lengths)
        order = np.argsort(terms, kind="stable")
        terms, passages = terms[order], passages[order]
        is_first = np.ones(len(terms), bool)
        is_first[1:] = (terms[1:] != terms[:-1]) | (passages[1:] != passages[:-1])
        counts = np.diff(np.flatnonzero(is_first), append=len(terms)).astype(np.float32)
        return cls(terms[is_first], passages[is_first], counts, lengths.astype(np.float32))

    def updated(self, kept: Mask, added: "Postings") -> "Postings":
        """The kept passages, numbered afresh, and then the added ones."""
        stays = slice(None) if kept.all() else kept[self.passages]
        terms, numbers = self.terms[stays], np.cumsum(kept, dtype=np.int32) - 1
        at = np.searchsorted(terms, added.terms)
        return Postings(
            np.insert(terms, at, added.terms),
            np.insert(numbers[self.passages[stays]], at, added.passages + int(kept.sum())),
            np.insert(self.counts[stays], at, added.counts),
            np.concatenate([self.lengths[kept], added.lengths]),
        )

    @property
    def size(self) -> int:
        return 16 * len(self.terms)

    @cached_property
    def _damping(self) -> Numbers:
        return damping(self.lengths)

    def having(self, words: Sequence[str]) -> NDArray[np.int32]:
        """The passages that have the first of these terms."""
        term = hash(words[0]) if words else 0
        return self.passages[self.terms.searchsorted(term) : self.terms.searchsorted(term, "right")]

    def look_up(self, wanted: Terms, counted: Mask) -> "Occurrences":
        starts, stops = (np.searchsorted(self.terms, wanted, side) for side in ("left", "right"))
        parts = [slice(0), *map(slice, starts.tolist(), stops.tolist())]
        terms = np.repeat(np.arange(len(wanted)), stops - starts)
        passages = np.concatenate([self.passages[part] for part in parts], dtype=np.intp)
        counts = np.concatenate([self.counts[part] for part in parts])
        strengths = saturated(counts, self._damping[passages])
        frequencies = np.bincount(terms, counted[passages], len(wanted))
        return Occurrences(terms, passages, counts, strengths, frequencies, counted)


def damping(lengths: Numbers) -> Numbers:
    relative = lengths / (lengths.sum() / max(1, len(lengths)) or 1)
    return SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * relative)


def saturated(counts: Numbers, dampings: Numbers) -> Numbers:
    strengths: Numbers = counts * (SATURATION + 1) / (counts + dampings)
    return strengths


@dataclass(frozen=True)
class Occurrences:
    """A question's terms in one book."""

    terms: NDArray[np.int64]  # As positions in the question.
    passages: NDArray[np.intp]
    counts: NDArray[np.float32]
    strengths: Numbers
    frequencies: Numbers  # How many of the counted passages have each term.
    counted: Mask

    def scores(self, shares: Numbers) -> Numbers:
        weights = self.strengths * shares[self.terms]
        return np.bincount(self.passages, weights, len(self.counted)).astype(np.float32)


def term_shares(books: Sequence[Occurrences]) -> Numbers:
    """How much of the question each term is, by its rarity.

    Terms that no book has still count in the whole. That keeps a question in another language
    from being decided by the one or two words that it shares with the text.
    """
    passages = sum(int(book.counted.sum()) for book in books)
    frequencies = np.sum([book.frequencies for book in books], axis=0)
    rarity = np.log1p((passages - frequencies + 0.5) / (frequencies + 0.5))
    shares: Numbers = rarity / (rarity.sum() or 1)
    return shares


def bm25(books: Sequence[Occurrences]) -> list[Numbers]:
    """For each passage of each book: about 1 if it has all of the question's terms."""
    shares = term_shares(books)
    return [book.scores(shares) for book in books]
