"""What stands around each paragraph of a book, and which synopsis describes it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from services.search.memory_index import MemoryIndex
from services.search.postings import Numbers, Occurrences, damping, saturated

REACH = 1200  # A paragraph this many characters away (Han counts 3) counts 1/e as much.
NEGLIGIBLE = 0.02
MOST_TERMS = 40


class Arrangement:
    """Its arrays are by position in the index, except those that say they are in reading order."""

    def __init__(self, index: MemoryIndex, order: Numbers, synopses: Numbers) -> None:
        """Take the paragraphs in reading order, and for each its synopsis or -1."""
        self.order, self.synopsis_of = order, synopses
        self.described, self.synopses = order[synopses >= 0], synopses[synopses >= 0]
        # A passage that is not in the present text has a place past the end.
        self._place = np.full(len(index.passages), len(order))
        self._place[order] = np.arange(len(order))

        # The rest are in reading order.
        sizes, file_ids = (index.passages[name][self.order] for name in ("size", "file"))
        to_next = np.exp(-(sizes[1:] + sizes[:-1]) / 2 / REACH) * (file_ids[1:] == file_ids[:-1])
        self._fades = _doubling(to_next.astype(np.float32))
        self._weights = np.sqrt(sizes, dtype=np.float32)
        self._damping = damping(_spread(index.words.lengths[self.order], self._fades))
        # The length of the weighted sum of vectors, as if any two had the typical cosine.
        alike = index.typical_cosine if len(order) else 0
        summed = _spread(self._weights, self._fades)
        squares = _spread(self._weights**2, [fade**2 for fade in self._fades])
        self._norms = np.sqrt(alike * summed**2 + (1 - alike) * squares)

    @property
    def size(self) -> int:
        return (36 + 4 * len(self._fades)) * len(self._place)

    def meaning_around(self, cosines: Numbers) -> Numbers:
        """In reading order: the question's cosine with the sum of the vectors nearby."""
        around: Numbers = _spread(cosines[self.order] * self._weights, self._fades) / self._norms
        return around

    def words_around(self, words: Occurrences, shares: Numbers) -> Numbers:
        """In reading order: BM25 over the text nearby, for the rarest terms that the book has."""
        known = words.frequencies.nonzero()[0]
        rarest = known[(-shares[known]).argsort(kind="stable")[:MOST_TERMS]]
        # The last row and the last column take what is left out.
        width = len(self.order) + 1
        row_starts = np.full(len(shares), len(rarest) * width)
        row_starts[rarest] = np.arange(len(rarest)) * width
        counts = np.zeros((len(rarest) + 1, width), np.float32)
        counts.put(row_starts.take(words.terms) + self._place.take(words.passages), words.counts)
        strengths = saturated(_spread(counts[:-1, :-1], self._fades), self._damping)
        around: Numbers = shares[rarest].astype(np.float32) @ strengths
        return around


def in_reading_order(
    index: MemoryIndex, files: Sequence[Mapping[str, Any]]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """List the paragraphs that have vectors, and for each its synopsis or -1."""
    position_of = {one: at for at, one in enumerate(index.passages["id"].tolist())}
    order: list[int] = []
    synopses: list[int] = []
    for file in files:
        start = len(order)
        order += [position_of.get(passage_id, -1) for passage_id in file["paragraphs"] or ()]
        synopses += [-1] * (len(order) - start)
        for passage_id, first, last in file["synopses"] or ():
            for at in range(start + first - 1, min(start + last, len(order))):
                synopses[at] = position_of.get(passage_id, -1)
    positions = np.array(order, np.int64)
    return positions[positions >= 0], np.array(synopses, np.int64)[positions >= 0]


def _doubling(to_next: Numbers) -> list[Numbers]:
    """How much is left of each paragraph at 1, 2, 4… paragraphs further on."""
    fades, fade = list[Numbers](), to_next
    while fade.max(initial=0) > NEGLIGIBLE:
        step = 2 ** len(fades)
        fades.append(fade)
        fade = fade[step:] * fade[:-step]
        fade[fade < NEGLIGIBLE**3] = 0  # Denormal floats are slow.
    return fades


def _spread(values: Numbers, fades: list[Numbers]) -> Numbers:
    """Along the last axis, each value plus those around it, faded by their distance."""
    forwards, backwards = values.copy(), values.copy()
    for power, fade in enumerate(fades):
        step = 2**power
        forwards[..., step:] += fade * forwards[..., :-step]
        backwards[..., :-step] += fade * backwards[..., step:]
    total: Numbers = forwards + backwards - values
    return total
