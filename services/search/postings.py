"""Which passages have which terms, in sorted arrays, for BM25."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

SATURATION = 0.6  # BM25's k1 and b.
LENGTH_EFFECT = 0.75
# Term counts are capped at this to fit a byte. Higher counts barely change a BM25 score.
HIGHEST_COUNT = 255

Terms = NDArray[np.uint32]
Numbers = NDArray[Any]
Mask = NDArray[np.bool_]


def hashed(words: Sequence[str]) -> Terms:
    """Hash words in a way that is the same in every process, since snapshots store the hashes."""
    return np.fromiter(map(zlib.crc32, map(str.encode, words)), np.uint32, len(words))


def paired(terms: Terms) -> Terms:
    """Hash each pair of adjacent terms."""
    return terms[:-1] * np.uint32(1_000_003) + terms[1:]


@dataclass(frozen=True)
class Postings:
    """An inverted index. Passages are numbered from 0."""

    terms: Terms  # The distinct terms, sorted.
    # The offset of each term's first entry, followed by the total number of entries.
    starts: Numbers
    passages: Numbers  # For each entry, a passage that has the term.
    counts: NDArray[np.uint8]  # For each entry, how often the passage has the term.
    lengths: NDArray[np.float32]  # The number of terms in each passage.

    @classmethod
    def of(cls, texts: Sequence[Terms]) -> "Postings":
        lengths = np.array([len(text) for text in texts], np.int64)
        terms = np.concatenate([np.empty(0, np.uint64), *texts])
        passages = np.repeat(np.arange(len(texts), dtype=np.uint64), lengths)
        entries, counts = np.unique(terms << 32 | passages, return_counts=True)
        return cls._of_entries(
            (entries >> 32).astype(np.uint32),
            entries.astype(np.uint32),
            counts.clip(max=HIGHEST_COUNT).astype(np.uint8),
            lengths.astype(np.float32),
        )

    @classmethod
    def _of_entries(
        cls, terms: Terms, passages: Numbers, counts: Numbers, lengths: Numbers
    ) -> "Postings":
        is_boundary = np.ones(len(terms) + 1, bool)
        is_boundary[1:-1] = terms[1:] != terms[:-1]
        starts = np.flatnonzero(is_boundary).astype(np.int32)
        smallest = np.min_scalar_type(len(lengths))
        return cls(terms[starts[:-1]], starts, passages.astype(smallest), counts, lengths)

    def updated(self, kept: Mask, added: "Postings") -> "Postings":
        """Return a copy with only the `kept` passages, renumbered, followed by those of `added`."""
        stays = slice(None) if kept.all() else kept[self.passages]
        terms, new_terms = self._term_of_each_entry()[stays], added._term_of_each_entry()
        at = np.searchsorted(terms, new_terms, "right")
        numbers = np.cumsum(kept, dtype=np.int32) - 1
        return self._of_entries(
            np.insert(terms, at, new_terms),
            np.insert(numbers[self.passages[stays]], at, added.passages + kept.sum()),
            np.insert(self.counts[stays], at, added.counts),
            np.concatenate([self.lengths[kept], added.lengths]),
        )

    def _term_of_each_entry(self) -> Terms:
        return np.repeat(self.terms, np.diff(self.starts))

    @property
    def size(self) -> int:
        arrays = self.terms, self.starts, self.passages, self.counts, self.lengths, self._damping
        return sum(array.nbytes for array in arrays)

    @cached_property
    def _damping(self) -> Numbers:
        return damping(self.lengths)

    def _entries(self, wanted: Terms) -> list[slice]:
        starts = self.starts[self.terms.searchsorted(wanted)].tolist()
        stops = self.starts[self.terms.searchsorted(wanted, "right")].tolist()
        return list(map(slice, starts, stops))

    def frequencies(self, wanted: Terms, counted: Mask) -> list[int]:
        """For each of the `wanted` terms, count the `counted` passages that have it."""
        entries = self._entries(wanted)
        return [int(np.count_nonzero(counted.take(self.passages[one]))) for one in entries]

    def look_up(self, wanted: Terms, counted: Mask) -> "Occurrences":
        entries = [slice(0, 0), *self._entries(wanted)]
        sizes = np.array([one.stop - one.start for one in entries[1:]], np.intp)
        terms = np.arange(len(wanted)).repeat(sizes)
        passages = np.concatenate([self.passages[one] for one in entries], dtype=np.intp)
        counts = np.concatenate([self.counts[one] for one in entries], dtype=np.float32)
        strengths = saturated(counts, self._damping.take(passages))
        total = int(np.count_nonzero(counted))
        if total < len(counted):
            sizes = np.bincount(terms[counted.take(passages)], minlength=len(wanted))
        return Occurrences(terms, passages, counts, strengths, sizes, total, len(counted))


def damping(lengths: Numbers) -> Numbers:
    """Return BM25's length normalisation for each passage."""
    relative = lengths / (lengths.sum() / max(1, len(lengths)) or 1)
    return SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * relative)


def saturated(counts: Numbers, dampings: Numbers) -> Numbers:
    """Apply BM25's saturation to term counts."""
    strengths: Numbers = counts * (SATURATION + 1) / (counts + dampings)
    return strengths


@dataclass(frozen=True)
class Occurrences:
    """Where a question's terms occur in one book.

    The first four arrays have an entry for each pair of a term and a passage that contains it.
    """

    terms: NDArray[np.intp]  # Indexes into the question's array of terms.
    passages: NDArray[np.intp]
    counts: Numbers
    strengths: Numbers
    frequencies: Numbers  # How many of the counted passages have each term.
    counted: int  # How many passages are being searched.
    size: int  # How many passages the book has.

    def scores(self, shares: Numbers) -> Numbers:
        weights = self.strengths * shares.take(self.terms)
        return np.bincount(self.passages, weights, self.size).astype(np.float32)


def term_shares(books: Sequence[Occurrences]) -> Numbers:
    """Weigh each term of the question by its rarity. The weights sum to 1.

    Terms that no book contains still take their part of the total. Otherwise a question in another
    language would be ranked by the one or two words that it shares with the text.
    """
    passages = sum(book.counted for book in books)
    frequencies = sum(book.frequencies for book in books)
    rarity = np.log1p((passages - frequencies + 0.5) / (frequencies + 0.5))
    shares: Numbers = rarity / (rarity.sum() or 1)
    return shares


def bm25(books: Sequence[Occurrences]) -> list[Numbers]:
    """Score each book's passages with BM25. A passage with every query term scores about 1."""
    shares = term_shares(books)
    return [book.scores(shares) for book in books]
