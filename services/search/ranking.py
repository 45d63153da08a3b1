"""Ranks paragraphs by meaning and by words: their own, and those of what stands around them.

That is the text nearby, their headings, their section and their scene's synopsis.

The scan is exact. One approximate index over all teams, filtered to a book, misses most hits.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from services.search.arrangement import Arrangement
from services.search.memory_index import MemoryIndex
from services.search.postings import Mask, Numbers, bm25, hashed, paired, term_shares
from services.search.sections import Sections
from services.text.sentences import Span
from services.text.words import units

# Each is a weight beside 1 for the cosine of the passage's best chunk.
MEANING_AROUND, WORDS_AROUND, WORDS, PAIRS = 0.8, 0.35, 0.12, 0.4
WHOLE_SYNOPSIS, SYNOPSIS_WORDS = 0.3, 0.4
# And these beside 1 for all of the above.
HEADING, HEADING_WORDS, SECTION_WORDS, SECTION_PAIRS = 0.2, 0.38, 0.06, 0.25

MOST_HARM = 0.08  # A synopsis leaves out most details, and must not hide them.
HEADER_ROW = 0.2  # Each row of a table has its header's words, and says more.
LEAST_TRUST = 0.5
SCALE, BEND = 1.4, 0.8


class Measured:
    """One book against one wording. It keeps no vectors, so a team need not fit in memory.

    With no arrangement, as in history, each paragraph is all of its own surroundings.
    """

    # Filled in later: words are scored while the model works on the question.
    cosines: Numbers
    own_words: Numbers
    synopsis_words: Numbers
    section_words: Numbers

    def __init__(
        self,
        book_id: str,
        index: MemoryIndex,
        arrangement: Arrangement | None,
        sections: Sections,
        eligible: Mask,
        text: str,
        groups: Numbers | None = None,
    ) -> None:
        """`groups` has a number for each passage, if hits are to be grouped."""
        self.sections = sections
        self.groups = index.passages["id"] if groups is None else groups
        self.book_id, self.arrangement, self.eligible = book_id, arrangement, eligible
        self.passages, self.chunks, self.firsts = index.passages, index.chunks, index.first_chunks
        counted = eligible.copy()
        if arrangement:
            counted[arrangement.synopses] = eligible[arrangement.described]
        asked = hashed(units(text))
        self.words = index.words.look_up(np.unique(asked), counted)
        self.pairs = index.pairs.look_up(np.unique(paired(asked)), counted)


@dataclass(frozen=True)
class Candidate:
    book_id: str
    passage_id: int
    score: float
    closest: Span  # The part of the passage that is closest in meaning.
    group: int


class Ranking:
    """Each book comes measured against the question, and then against each rephrasing."""

    def __init__(self, books: Sequence[Sequence[Measured]]) -> None:
        self._books = []
        for measured in books:
            each = np.array([_total(one) for one in measured])
            # The best wording alone would let a bad guess win, and the mean would drown a good one.
            totals = (each.max(axis=0) + each.mean(axis=0)) / 2 if len(each) > 1 else each[0]
            self._books.append((measured, each, totals))

    def best(self, most: int, groups: int = 0) -> list[Candidate]:
        """List the `most` best, then the best of each other group, up to so many `groups`."""
        ranked = self._sorted(lambda totals, book: _best(totals, book, most, groups))
        chosen = _chosen([book.groups[at] for _, at, book in ranked], most, groups)
        return [_candidate(*ranked[place]) for place in chosen]

    def members(self, groups: Collection[int], most: int) -> list[Candidate]:
        """List the `most` best of each of these groups, best first."""
        ranked = self._sorted(lambda totals, book: _members(totals, book, groups, most))
        return [_candidate(*one) for one in ranked]

    def _sorted(
        self, choose: Callable[[Numbers, Measured], list[int]]
    ) -> list[tuple[float, int, Measured]]:
        """Give each chosen passage its total, its position and the wording that suits it best."""
        ranked: list[tuple[float, int, Measured]] = []
        for measured, each, totals in self._books:
            chosen = choose(totals, measured[0])
            wordings = [measured[at] for at in each[:, chosen].argmax(axis=0)]
            ranked += zip(totals[chosen].tolist(), chosen, wordings, strict=True)
        return sorted(ranked, key=lambda one: (-one[0], one[2].passages["id"][one[1]]))


def score_words(books: Sequence[Measured]) -> None:
    """All the books together, for one wording: a word's rarity is over all of them."""
    shares = term_shares([book.words for book in books])
    by_words = [book.words.scores(shares) for book in books]
    by_pairs = bm25([book.pairs for book in books])
    # If no paragraph has much of the question, it is in other words, and shared ones are chance.
    best_match = max(
        words[book.eligible].max() for book, words in zip(books, by_words, strict=True)
    )
    trust = LEAST_TRUST + float(best_match)
    for book, words, pairs in zip(books, by_words, by_pairs, strict=True):
        around = words.copy()
        if arrangement := book.arrangement:
            around[arrangement.order] = arrangement.words_around(book.words, shares)
        book.own_words = trust * (trust * WORDS * words + PAIRS * pairs + WORDS_AROUND * around)
        book.synopsis_words = SYNOPSIS_WORDS * (words + pairs)
        book.section_words = HEADING_WORDS * book.sections.heading_words(words)
    _score_sections(books)


def _score_sections(books: Sequence[Measured]) -> None:
    """Any section has only a small share of a long question, so each is measured against the best.

    That is centred on zero, or the best of some poor sections would look like a good one.
    """
    by_words = bm25([book.sections.occurrences(book.words, book.eligible) for book in books])
    by_pairs = bm25([book.sections.occurrences(book.pairs, book.eligible) for book in books])
    best = max(words.max() for words in by_words) or 1
    for book, words, pairs in zip(books, by_words, by_pairs, strict=True):
        scores = SECTION_WORDS * (words / best - 0.5) + SECTION_PAIRS * pairs
        book.section_words += book.sections.weights * scores[book.sections.of]


def _total(book: Measured) -> Numbers:
    best = np.maximum.reduceat(book.cosines, book.firsts)
    whole = np.add.reduceat(book.cosines * book.chunks["share"], book.firsts)
    meaning_around = whole.copy()
    if arrangement := book.arrangement:
        meaning_around[arrangement.order] = arrangement.meaning_around(whole)
    totals: Numbers = best + MEANING_AROUND * meaning_around + book.own_words
    totals = totals / (1 + MEANING_AROUND)
    if arrangement and len(arrangement.described):
        # A mean of two scores on one scale, not a bonus, which would bury the undescribed scenes.
        told = best + WHOLE_SYNOPSIS * whole + book.synopsis_words
        own = totals[arrangement.described]
        mean = (own + told[arrangement.synopses] / (1 + WHOLE_SYNOPSIS)) / 2
        totals[arrangement.described] = np.maximum(mean, own - MOST_HARM)
    heading = HEADING * book.sections.heading_weights
    totals += heading * book.sections.heading_meaning(whole) + book.section_words
    totals /= 1 + heading
    totals -= HEADER_ROW * book.passages["names_columns"]
    return totals


def _best(totals: Numbers, book: Measured, most: int, groups: int) -> list[int]:
    """One group may have all the best passages, so the net is widened until it has enough."""
    positions, net = np.flatnonzero(book.eligible & book.sections.may_be_hits), most
    while True:
        caught = positions
        if len(positions) > net:
            caught = positions[np.argpartition(totals[positions], -net)[-net:]]
        if caught is positions or not groups or len(np.unique(book.groups[caught])) >= groups:
            break
        net *= 8
    caught = caught[np.argsort(-totals[caught], kind="stable")]
    return list(caught[_chosen(book.groups[caught], most, groups)].tolist())


def _members(totals: Numbers, book: Measured, groups: Collection[int], most: int) -> list[int]:
    is_wanted = np.isin(book.groups, list(groups)) & book.eligible & book.sections.may_be_hits
    positions = np.flatnonzero(is_wanted)
    positions = positions[np.argsort(-totals[positions], kind="stable")]
    return [at for one in groups for at in positions[book.groups[positions] == one][:most].tolist()]


def _chosen(group_of: ArrayLike, most: int, groups: int) -> list[int]:
    """In a ranking: the first `most` places, and the first of each of the first `groups`."""
    numbers = np.asarray(group_of)
    leaders = np.sort(np.unique(numbers, return_index=True)[1])[:groups] if groups else ()
    return sorted({*range(min(most, len(numbers))), *map(int, leaders)})


def _candidate(total: float, at: int, book: Measured) -> Candidate:
    passage, first = book.passages[at], int(book.firsts[at])
    chunks = slice(first, first + int(passage["chunks"]))
    spans = [(start, stop) for start, stop, _ in book.chunks[chunks].tolist()]
    # The whole paragraph, if it is one of several chunks, would not say where in it to look.
    whole = 0, max(stop for _, stop in spans)
    closeness = zip(book.cosines[chunks].tolist(), spans, strict=True)
    _, closest = max(closeness, key=lambda chunk: (chunk[1] != whole, chunk[0]))
    return Candidate(
        book.book_id, int(passage["id"]), _score(float(total)), closest, int(book.groups[at])
    )


def _score(total: float) -> float:
    """It bends towards 1: cut off there, the strongest matches could not be told apart."""
    score, room = max(0.0, total / SCALE), 1 - BEND
    return score if score <= BEND else 1 - room * math.exp((BEND - score) / room)
