"""Ranks paragraphs by meaning and by words, both their own and those of their context.

A paragraph's context is the text nearby, its headings, its section and its scene's synopsis. Every
paragraph is compared with the question, because one approximate index over all teams, filtered to a
book, would miss most hits. In a large library, books are first ranked without the nearby text, and
the nearby text is then scored for the top books only.
"""

import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from services.search.memory_index import Cosines, MemoryIndex
from services.search.postings import Mask, Numbers, Terms, bm25, hashed, paired, term_shares
from services.search.surroundings import ReadingOrder, Sections
from services.text.chunks import Span
from services.text.words import units

# Weights of the parts of a score, relative to a weight of 1 for the cosine of the best chunk.
MEANING_AROUND, WORDS_AROUND, WORDS, PAIRS = 0.8, 0.35, 0.12, 0.4
WHOLE_SYNOPSIS, SYNOPSIS_WORDS = 0.3, 0.4
# Weights of headings and sections, relative to a weight of 1 for the sum of the parts above.
HEADING, HEADING_WORDS, SECTION_WORDS, SECTION_PAIRS = 0.2, 0.38, 0.06, 0.25

# A synopsis omits most details, so it may lower a paragraph's total by at most this much.
MOST_HARM = 0.08
# The penalty for a table's header row, since every other row repeats its words and says more.
HEADER_ROW = 0.2
LEAST_TRUST = 0.5
SCALE, BEND = 1.4, 0.8

# Full ranking covers enough books to hold `RANKED_IN_FULL` passages, and at least `SPARE_BOOKS`
# more books than the number of hits requested.
RANKED_IN_FULL, SPARE_BOOKS = 50_000, 15


class BookScores:
    """One book's scores for one wording of the question.

    This holds no vectors, so the vectors of all a team's books need not fit in memory together. If
    `arrangement` is None, as in a search of history, nearby text and synopses are not scored.
    """

    # These are set after construction, so that words can be scored while the model embeds the
    # question.
    cosines: Cosines
    by_words: Numbers
    by_pairs: Numbers
    section_words: Numbers
    # The weight of each of the question's words, by its rarity across all the books searched.
    shares: Numbers
    trust: float

    def __init__(
        self,
        book_id: str,
        index: MemoryIndex,
        arrangement: ReadingOrder | None,
        sections: Sections,
        eligible: Mask,
        text: str,
        groups: Numbers | None = None,
    ) -> None:
        """Look up the wording's terms. `groups` has each passage's group, if hits are grouped."""
        self.sections = sections
        self.groups = index.passages["id"] if groups is None else groups
        self.book_id, self.arrangement, self.eligible = book_id, arrangement, eligible
        self.passages, self.chunks, self.firsts = index.passages, index.chunks, index.first_chunks
        counted = eligible
        if arrangement and len(arrangement.described):
            counted = eligible.copy()
            counted[arrangement.synopses] = eligible[arrangement.described]
        words, pairs = _terms_of(text)
        self.words = index.words.look_up(words, counted)
        self.pairs = index.pairs.look_up(pairs, counted)

    @functools.cached_property
    def words_around(self) -> Numbers:
        around = self.by_words.copy()
        if arrangement := self.arrangement:
            around[arrangement.order] = arrangement.words_around(self.words, self.shares)
        return around

    @functools.cached_property
    def meaning_around(self) -> Numbers:
        around = self.cosines.whole.copy()
        if arrangement := self.arrangement:
            around[arrangement.order] = arrangement.meaning_around(self.cosines.whole)
        return around


@functools.lru_cache(maxsize=16)
def _terms_of(text: str) -> tuple[Terms, Terms]:
    """Return the distinct hashed words and word pairs of `text`, cached for reuse across books."""
    asked = hashed(units(text))
    return np.unique(asked), np.unique(paired(asked))


@dataclass(frozen=True)
class Candidate:
    """A ranked passage that PostgreSQL has not yet checked."""

    book_id: str
    passage_id: int
    score: float
    closest: Span  # The part of the passage that is closest in meaning.
    group: int


class Ranking:
    """Ranks passages, given each book's scores for the question and for each rephrasing."""

    def __init__(self, books: Sequence[Sequence[BookScores]], hits: int) -> None:
        self._books = []
        for measured in _most_promising(books, hits):
            each = np.array([_total(one, one.meaning_around, one.words_around) for one in measured])
            # Average the maximum and the mean over the wordings. The maximum alone would let one
            # bad rephrasing win, and the mean alone would dilute one good rephrasing.
            totals = (each.max(axis=0) + each.mean(axis=0)) / 2 if len(each) > 1 else each[0]
            self._books.append((measured, each, totals))

    def best(self, most: int, groups: int = 0) -> list[Candidate]:
        """List the top `most` passages, and the top passage of each of the top `groups` groups."""
        ranked = self._sorted(lambda totals, book: _best(totals, book, most, groups))
        chosen = _chosen([book.groups[at] for _, at, book in ranked], most, groups)
        return [_candidate(*ranked[place]) for place in chosen]

    def members(self, groups: Collection[int], most: int) -> list[Candidate]:
        """List the top `most` passages of each of these groups, best first."""
        ranked = self._sorted(lambda totals, book: _members(totals, book, groups, most))
        return [_candidate(*one) for one in ranked]

    def _sorted(
        self, choose: Callable[[Numbers, BookScores], list[int]]
    ) -> list[tuple[float, int, BookScores]]:
        """List the passages that `choose` picks from each book, best first.

        Each item has the passage's total, its position in the book's index, and the `BookScores` of
        the wording under which it scored highest.
        """
        ranked: list[tuple[float, int, BookScores]] = []
        for measured, each, totals in self._books:
            chosen = choose(totals, measured[0])
            wordings = [measured[at] for at in each[:, chosen].argmax(axis=0)]
            ranked += zip(totals[chosen].tolist(), chosen, wordings, strict=True)
        return sorted(ranked, key=lambda one: (-one[0], one[2].passages["id"][one[1]]))


def score_words(books: Sequence[BookScores]) -> None:
    """Compute every book's keyword scores for one wording of the question.

    The books are scored together because a word's rarity is measured across all of them.
    """
    shares = term_shares([book.words for book in books])
    for book, pairs in zip(books, bm25([book.pairs for book in books]), strict=True):
        book.shares, book.by_words, book.by_pairs = shares, book.words.scores(shares), pairs
    # `trust` scales the keyword scores. It is low if no paragraph has many of the question's words,
    # since the words that do match are then mostly chance.
    trust = LEAST_TRUST + max(float((book.by_words * book.eligible).max()) for book in books)
    for book in books:
        book.trust = trust
        if len(books) <= SPARE_BOOKS:
            # Compute this cached property now, while the model is still embedding the question.
            _ = book.words_around
    _score_sections(books)


def _most_promising(
    books: Sequence[Sequence[BookScores]], hits: int
) -> Sequence[Sequence[BookScores]]:
    """Choose the books that are to be ranked in full."""
    if len(books) <= hits + SPARE_BOOKS:
        return books
    ranked = sorted(books, key=lambda book: (-max(map(_estimate, book)), book[0].book_id))
    passages = np.cumsum([len(book[0].passages) for book in ranked])
    return ranked[: max(hits + SPARE_BOOKS, 1 + int(passages.searchsorted(RANKED_IN_FULL)))]


def _estimate(book: BookScores) -> float:
    """Estimate a book's top score cheaply, using each passage in place of its nearby text."""
    totals = _total(book, book.cosines.whole, book.by_words)
    return float(np.where(book.eligible & book.sections.may_be_hits, totals, -1).max())


def _score_sections(books: Sequence[BookScores]) -> None:
    """Set each book's `section_words`: the keyword scores of its sections and headings.

    A section's score is relative to the top section's, since any section matches only a small part
    of a long question. The score is centred on zero, or the best of several poor sections would
    look like a good match.
    """
    found = [book.sections.occurrences(book.eligible, book.words, book.pairs) for book in books]
    by_words, by_pairs = map(bm25, zip(*found, strict=True))
    best = max(words.max() for words in by_words) or 1
    for book, words, pairs in zip(books, by_words, by_pairs, strict=True):
        scores = SECTION_WORDS * (words / best - 0.5) + SECTION_PAIRS * pairs
        book.section_words = book.sections.share_out(scores)
        book.section_words += HEADING_WORDS * book.sections.heading_words(book.by_words)


def _total(book: BookScores, meaning_around: Numbers, words_around: Numbers) -> Numbers:
    """Combine a book's scores into one total for each passage."""
    best, whole, trust = book.cosines.best, book.cosines.whole, book.trust
    words, pairs, sections = book.by_words, book.by_pairs, book.sections
    own_words = trust * WORDS * words + PAIRS * pairs + WORDS_AROUND * words_around
    totals: Numbers = best + MEANING_AROUND * meaning_around + trust * own_words
    totals /= 1 + MEANING_AROUND
    if (arrangement := book.arrangement) and len(arrangement.described):
        # Average the paragraph's score with its synopsis's score, on the same scale. Adding a bonus
        # instead would push down every scene that has no synopsis.
        of_synopses = best + WHOLE_SYNOPSIS * whole + SYNOPSIS_WORDS * (words + pairs)
        own = totals[arrangement.described]
        mean = (own + of_synopses[arrangement.synopses] / (1 + WHOLE_SYNOPSIS)) / 2
        totals[arrangement.described] = np.maximum(mean, own - MOST_HARM)
    heading = HEADING * sections.heading_weights
    totals += heading * sections.heading_meaning(whole) + book.section_words
    totals /= 1 + heading
    totals[sections.header_rows] -= HEADER_ROW
    return totals


def _best(totals: Numbers, book: BookScores, most: int, groups: int) -> list[int]:
    """Return the positions of a book's top passages, widening the pool to cover `groups` groups."""
    positions, pool_size = np.flatnonzero(book.eligible & book.sections.may_be_hits), most
    while True:
        pool = positions
        if len(positions) > pool_size:
            pool = positions[np.argpartition(totals[positions], -pool_size)[-pool_size:]]
        if pool is positions or not groups or len(np.unique(book.groups[pool])) >= groups:
            break
        pool_size *= 8
    pool = pool[np.argsort(-totals[pool], kind="stable")]
    return list(pool[_chosen(book.groups[pool], most, groups)].tolist())


def _members(totals: Numbers, book: BookScores, groups: Collection[int], most: int) -> list[int]:
    is_wanted = np.isin(book.groups, list(groups)) & book.eligible & book.sections.may_be_hits
    positions = np.flatnonzero(is_wanted)
    positions = positions[np.argsort(-totals[positions], kind="stable")]
    return [at for one in groups for at in positions[book.groups[positions] == one][:most].tolist()]


def _chosen(group_of: ArrayLike, most: int, groups: int) -> list[int]:
    """Return the first `most` positions, and where each of the first `groups` groups first occurs.

    `group_of` has the group of each ranked passage, best first.
    """
    numbers = np.asarray(group_of)
    leaders = np.sort(np.unique(numbers, return_index=True)[1])[:groups] if groups else ()
    return sorted({*range(min(most, len(numbers))), *map(int, leaders)})


def _candidate(total: float, at: int, book: BookScores) -> Candidate:
    first = int(book.firsts[at])
    chunks = slice(first, first + int(book.passages["chunks"][at]))
    spans = [chunk[:2] for chunk in book.chunks[chunks].tolist()]
    # Prefer a chunk smaller than the whole paragraph, since it shows where the match is.
    whole = 0, max(stop for _, stop in spans)
    closeness = zip(book.cosines.of_chunks[chunks].tolist(), spans, strict=True)
    _, closest = max(closeness, key=lambda chunk: (chunk[1] != whole, chunk[0]))
    return Candidate(
        book.book_id,
        int(book.passages["id"][at]),
        _score(float(total)),
        closest,
        int(book.groups[at]),
    )


def _score(total: float) -> float:
    """Map a total to a score under 1, on a curve that keeps the strongest matches distinct."""
    score, room = max(0.0, total / SCALE), 1 - BEND
    return score if score <= BEND else 1 - room * math.exp((BEND - score) / room)
