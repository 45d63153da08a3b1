"""Which section each passage of a book is in, and what its headings say of it."""

import numpy as np

from services.search.memory_index import MemoryIndex
from services.search.postings import Mask, Numbers, Occurrences

# A heading describes about this many characters (Han counts 3). It says less of a longer section,
# and next to nothing of any one paragraph of a chapter.
DESCRIBED = 3000
OUTER_HEADING = 0.6  # How much a heading counts for the sections inside its own.
SATURATION, LENGTH_EFFECT = 1.2, 0.75  # BM25's usual k1 and b.


class Sections:
    """A section is the passages of a file that have the same headings, past ones included."""

    def __init__(self, index: MemoryIndex) -> None:
        passages = index.passages
        keys, firsts, self.of = np.unique(
            passages["section"], return_index=True, return_inverse=True
        )
        self._headings = np.flatnonzero(passages["is_heading"])
        outer_keys, depths = passages["outer_section"][firsts], passages["depth"][firsts]
        self._outer = np.searchsorted(keys, outer_keys).clip(max=len(keys) - 1)
        is_inner = (depths > 1) & (keys[self._outer] == outer_keys)
        self._by_depth = [
            np.flatnonzero(is_inner & (depths == depth)) for depth in np.unique(depths[is_inner])
        ]

        is_counted = passages["present"] & ~passages["is_synopsis"]
        sizes = np.bincount(self.of, passages["size"] * is_counted, len(keys))
        self._described = (DESCRIBED / np.maximum(sizes, DESCRIBED)).astype(np.float32)
        has_heading = np.bincount(self.of, passages["is_heading"], len(keys)) > 0
        # By passage: how much its section counts, and how much its heading's meaning does.
        self.weights = (self._described**2)[self.of]
        self.heading_weights = self.weights * has_heading[self.of]
        lengths = np.bincount(self.of, index.words.lengths * is_counted, len(keys))
        relative = lengths / (lengths.sum() / max(1, np.count_nonzero(lengths)) or 1)
        self._damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * relative)

        is_text = ~passages["is_heading"] & ~passages["is_synopsis"]
        has_text = np.where(
            passages["present"], self._under(is_text & passages["present"]), self._under(is_text)
        )
        self.may_be_hits: Mask = ~(passages["is_heading"] & has_text)

    @property
    def size(self) -> int:
        return 24 * len(self.of) + 24 * len(self._outer)

    def heading_meaning(self, cosines: Numbers) -> Numbers:
        """For each passage, the cosine of its heading, or -1 if it has none."""
        found = self._of_headings(cosines, -1)
        for inner in self._by_depth:
            own, outer = found[inner], found[self._outer[inner]]
            found[inner] = np.maximum(own, (own + OUTER_HEADING * outer) / (1 + OUTER_HEADING))
        return found[self.of]

    def heading_words(self, scores: Numbers) -> Numbers:
        """For each passage, how much of the question its headings have."""
        found = self._of_headings(scores, 0)
        for inner in self._by_depth:
            found[inner] += OUTER_HEADING * found[self._outer[inner]]
        words: Numbers = (self._described * found)[self.of]
        return words

    def occurrences(self, found: Occurrences, eligible: Mask) -> Occurrences:
        """Count a question's terms by section, in the passages that are being searched."""
        sections, kept = len(self._outer), eligible[found.passages]
        pairs, pair_of = np.unique(
            found.terms[kept] * sections + self.of[found.passages[kept]], return_inverse=True
        )
        terms, places = np.divmod(pairs, sections)
        counts = np.bincount(pair_of, found.counts[kept]).astype(np.float32)
        strengths = counts * (SATURATION + 1) / (counts + self._damping[places])
        frequencies = np.bincount(terms, minlength=len(found.frequencies))
        counted = np.bincount(self.of, eligible, sections) > 0
        return Occurrences(terms, places, counts, strengths, frequencies, counted)

    def _under(self, wanted: Mask) -> Mask:
        """For each passage, whether its section or one inside it has any of those."""
        found: Mask = np.bincount(self.of, wanted, len(self._outer)) > 0
        for inner in reversed(self._by_depth):
            found[self._outer[inner[found[inner]]]] = True
        return found[self.of]

    def _of_headings(self, values: Numbers, missing: float) -> Numbers:
        found = np.full(len(self._outer), missing, np.float32)
        np.maximum.at(found, self.of[self._headings], values[self._headings])
        return found
