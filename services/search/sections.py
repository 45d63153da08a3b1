"""Which section each passage of a book is in, and what its headings say of it."""

from collections.abc import Iterator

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
        self.header_rows = np.flatnonzero(passages["names_columns"])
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
        self.heading_weights = self.share_out(has_heading)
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
        return 13 * len(self.of) + 24 * len(self._outer)

    def heading_meaning(self, cosines: Numbers) -> Numbers:
        """For each passage, the cosine of its heading, or -1 if it has none."""
        found = self._of_headings(cosines, -1)
        for inner in self._by_depth:
            own, outer = found[inner], found[self._outer[inner]]
            found[inner] = np.maximum(own, (own + OUTER_HEADING * outer) / (1 + OUTER_HEADING))
        return found.take(self.of)

    def heading_words(self, scores: Numbers) -> Numbers:
        """For each passage, how much of the question its headings have."""
        found = self._of_headings(scores, 0)
        for inner in self._by_depth:
            found[inner] += OUTER_HEADING * found[self._outer[inner]]
        words: Numbers = (self._described * found).take(self.of)
        return words

    def share_out(self, scores: Numbers) -> Numbers:
        """Give each passage its section's score, and less of it if the section is long."""
        return (scores * self._described**2).astype(np.float32).take(self.of)

    def occurrences(self, eligible: Mask, *kinds: Occurrences) -> Iterator[Occurrences]:
        """Count each kind of term by section, in the passages that are being searched."""
        sections, is_all = len(self._outer), eligible.all()
        counted = sections if is_all else int(np.count_nonzero(np.bincount(self.of, eligible)))
        for found in kinds:
            keys, asked = (
                found.terms * sections + self.of.take(found.passages),
                len(found.frequencies),
            )
            counts = found.counts if is_all else found.counts * eligible.take(found.passages)
            keys, counts = _sums_by_key(keys, counts, asked * sections)
            terms, places = np.divmod(keys, sections)
            strengths = counts * (SATURATION + 1) / (counts + self._damping.take(places))
            frequencies = np.bincount(terms, minlength=asked)
            yield Occurrences(terms, places, counts, strengths, frequencies, counted, sections)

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


def _sums_by_key(keys: Numbers, values: Numbers, possible: int) -> tuple[Numbers, Numbers]:
    """Return the keys whose values have a sum above zero, and those sums."""
    distinct = None
    if possible > 8 * len(keys) + 5000:  # Sorting is then cheaper than a place for every key.
        distinct, keys = np.unique(keys, return_inverse=True)
    sums = np.bincount(keys, values)
    found = sums.nonzero()[0]
    return found if distinct is None else distinct[found], sums[found]
