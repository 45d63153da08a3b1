"""The context that ranking uses: a paragraph's neighbours, synopsis, section and headings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from services.search.memory_index import MemoryIndex
from services.search.postings import Mask, Numbers, Occurrences, damping, saturated

# A paragraph's weight as context falls by a factor of e over this many characters. A Han character
# counts as 3.
REACH = 1200
NEGLIGIBLE = 0.02
MOST_TERMS = 40

# A heading counts in full for a section of up to this many characters, where a Han character counts
# as 3. It counts less for a longer section, and very little for a whole chapter.
HEADING_REACH = 3000
OUTER_HEADING = 0.6  # The weight of a heading in the scores of its subsections.
SECTION_SATURATION, SECTION_LENGTH_EFFECT = 1.2, 0.75  # These are BM25's usual k1 and b.


class ReadingOrder:
    """A book's paragraphs in reading order, with each one's synopsis and its neighbours' weights.

    The arrays are indexed by a passage's position in the `MemoryIndex`, except where a comment says
    that they are in reading order.
    """

    def __init__(self, index: MemoryIndex, order: Numbers, synopses: Numbers) -> None:
        """Take the paragraphs' index positions in reading order, and those of their synopses.

        A paragraph that has no synopsis has -1 in `synopses`.
        """
        self.order, self.synopsis_of = order, synopses
        self.described, self.synopses = order[synopses >= 0], synopses[synopses >= 0]
        # `_place` is each passage's position in reading order, or `len(order)` if the passage is
        # not in the current text.
        self._place = np.full(len(index.passages), len(order))
        self._place[order] = np.arange(len(order))

        # The arrays below are in reading order.
        sizes, file_ids = (index.passages[name][self.order] for name in ("size", "file"))
        to_next = np.exp(-(sizes[1:] + sizes[:-1]) / 2 / REACH) * (file_ids[1:] == file_ids[:-1])
        self._fades = _fade_factors(to_next.astype(np.float32))
        self._weights = np.sqrt(sizes, dtype=np.float32)
        self._damping = damping(_spread(index.words.lengths[self.order], self._fades))
        # Estimate the norm of the weighted sum of nearby vectors, assuming that every two vectors
        # have the book's typical cosine.
        alike = index.typical_cosine if len(order) else 0
        summed = _spread(self._weights, self._fades)
        squares = _spread(self._weights**2, [fade**2 for fade in self._fades])
        self._norms = np.sqrt(alike * summed**2 + (1 - alike) * squares)

    @property
    def size(self) -> int:
        return (36 + 4 * len(self._fades)) * len(self._place)

    def meaning_around(self, cosines: Numbers) -> Numbers:
        """Return the question's cosine with the sum of the nearby vectors, in reading order."""
        around: Numbers = _spread(cosines[self.order] * self._weights, self._fades) / self._norms
        return around

    def words_around(self, words: Occurrences, shares: Numbers) -> Numbers:
        """Score the text near each paragraph with BM25, in reading order.

        Only the `MOST_TERMS` rarest of the question's terms that the book contains are used.
        """
        known = words.frequencies.nonzero()[0]
        rarest = known[(-shares[known]).argsort(kind="stable")[:MOST_TERMS]]
        # An extra row collects the unused terms, and an extra column the passages outside the
        # current text. Both are then discarded.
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
    """Return the index positions of the embedded paragraphs, in reading order.

    Also return the position of each paragraph's synopsis, or -1 if it has none.
    """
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


def _fade_factors(to_next: Numbers) -> list[Numbers]:
    """Return the factors by which each paragraph's weight decays over 1, 2, 4… paragraphs."""
    fades, fade = list[Numbers](), to_next
    while fade.max(initial=0) > NEGLIGIBLE:
        step = 2 ** len(fades)
        fades.append(fade)
        fade = fade[step:] * fade[:-step]
        fade[fade < NEGLIGIBLE**3] = 0  # Denormal floats are slow.
    return fades


def _spread(values: Numbers, fades: list[Numbers]) -> Numbers:
    """Add to each value its neighbours along the last axis, weighted down by their distance."""
    forwards, backwards = values.copy(), values.copy()
    for power, fade in enumerate(fades):
        step = 2**power
        forwards[..., step:] += fade * forwards[..., :-step]
        backwards[..., :-step] += fade * backwards[..., step:]
    total: Numbers = forwards + backwards - values
    return total


class Sections:
    """A book's sections. A section is the passages of one file that have the same headings.

    It includes passages that later commits removed.
    """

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
        self._described = (HEADING_REACH / np.maximum(sizes, HEADING_REACH)).astype(np.float32)
        has_heading = np.bincount(self.of, passages["is_heading"], len(keys)) > 0
        self.heading_weights = self.share_out(has_heading)
        lengths = np.bincount(self.of, index.words.lengths * is_counted, len(keys))
        relative = lengths / (lengths.sum() / max(1, np.count_nonzero(lengths)) or 1)
        self._damping = SECTION_SATURATION * (
            1 - SECTION_LENGTH_EFFECT + SECTION_LENGTH_EFFECT * relative
        )

        is_text = ~passages["is_heading"] & ~passages["is_synopsis"]
        has_text = np.where(
            passages["present"], self._under(is_text & passages["present"]), self._under(is_text)
        )
        self.may_be_hits: Mask = ~(passages["is_heading"] & has_text)

    @property
    def size(self) -> int:
        return 13 * len(self.of) + 24 * len(self._outer)

    def heading_meaning(self, cosines: Numbers) -> Numbers:
        """Return the question's cosine with each passage's heading, or -1 if it has no heading."""
        found = self._of_headings(cosines, -1)
        for inner in self._by_depth:
            own, outer = found[inner], found[self._outer[inner]]
            found[inner] = np.maximum(own, (own + OUTER_HEADING * outer) / (1 + OUTER_HEADING))
        return found.take(self.of)

    def heading_words(self, scores: Numbers) -> Numbers:
        """Return for each passage the keyword score of its headings."""
        found = self._of_headings(scores, 0)
        for inner in self._by_depth:
            found[inner] += OUTER_HEADING * found[self._outer[inner]]
        words: Numbers = (self._described * found).take(self.of)
        return words

    def share_out(self, scores: Numbers) -> Numbers:
        """Give each passage its section's score, scaled down if the section is long."""
        return (scores * self._described**2).astype(np.float32).take(self.of)

    def occurrences(self, eligible: Mask, *kinds: Occurrences) -> Iterator[Occurrences]:
        """Convert each `Occurrences` from counts by passage to counts by section.

        Only the `eligible` passages are counted.
        """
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
            strengths = counts * (SECTION_SATURATION + 1) / (counts + self._damping.take(places))
            frequencies = np.bincount(terms, minlength=asked)
            yield Occurrences(terms, places, counts, strengths, frequencies, counted, sections)

    def _under(self, wanted: Mask) -> Mask:
        """Say for each passage whether its section or a subsection has a `wanted` passage."""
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
    # With so many possible keys, sorting is cheaper than allocating a counter for each.
    if possible > 8 * len(keys) + 5000:
        distinct, keys = np.unique(keys, return_inverse=True)
    sums = np.bincount(keys, values)
    found = sums.nonzero()[0]
    return found if distinct is None else distinct[found], sums[found]
