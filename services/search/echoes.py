"""Finds similar passages ("echoes") from the stored vectors, without charging credits."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from models.identities import Caller
from models.index import Passage
from models.queues import Work
from services.books.citations import Citations
from services.books.scope import Scope
from services.deadline import Deadline
from services.errors import Invalid, NotFound
from services.indexing.status import IndexedBook, IndexStatus, books_in
from services.paging import Page, PageRequest
from services.reasons import Reason
from services.search.hits import Hit, fetch_hits
from services.search.loading import LoadedIndex
from services.search.memory_index import MemoryIndex, Selection
from services.search.postings import Mask, Numbers
from services.search.ranking import Candidate
from services.search.requests import MOST_HITS
from services.search.semantic import SemanticSearch
from services.text.matching import DeadlineCheck

# Two paragraphs echo each other if their cosine is at least this fraction of the way from the
# book's typical cosine to 1. The typical cosine differs by model.
ECHO = 0.7
# This caps the typical cosine, or a book of only a few similar paragraphs would have no echoes.
MOST_TYPICAL = 0.7
# Shorter chunks are ignored, since short lines repeat in any book. A Han character counts as 3.
SHORTEST = 80
ROWS_AT_ONCE = 256


class Echo(NamedTuple):
    """Two similar paragraphs.

    Each hit's `quoted` is the span that is similar, or None if the whole paragraph is.
    """

    earlier: Hit
    later: Hit
    similarity: float


@dataclass(frozen=True)
class Similar:
    source: Hit
    hits: list[Hit]  # Each score is a cosine.
    index: IndexStatus


@dataclass(frozen=True)
class Echoes:
    search: SemanticSearch
    citations: Citations

    async def similar(self, caller: Caller, file_id: str, paragraph: int, limit: int) -> Similar:
        """List the paragraphs most similar to the given paragraph, from the same book.

        If the paragraph has been edited since it was cited, its current version is used.
        """
        if limit < 1:
            raise Invalid(Reason.UNDER_ONE, "limit")
        db = self.search.db
        place = (await self.citations.follow(caller, file_id, None, paragraph)).present
        if place is None:
            raise NotFound(Reason.NOT_INDEXED, "paragraph")
        async with db.transaction(caller) as tx:
            wanted = {"file_id": place.version.file_id, "number": place.paragraph, "until": None}
            passage_id = await tx.scalar(select(Passage.id).filter_by(**wanted))
        book, loaded = await self._index(caller, Scope(place.version.book_id))
        async with db.turn(Work.RANK, book.team_id):
            nearest = await asyncio.to_thread(
                _nearest, book, loaded, passage_id, min(limit, MOST_HITS)
            )
        hits = await fetch_hits(db.autocommit(caller), book.team_id, nearest)
        if not hits or hits[0].id != passage_id:
            raise NotFound(Reason.NOT_INDEXED, "paragraph")
        return Similar(hits[0], [hit for hit in hits[1:] if hit.current], book.status)

    async def page(
        self, caller: Caller, scope: Scope, request: PageRequest, deadline: Deadline
    ) -> Page[Echo]:
        """List pairs of similar paragraphs, the closest first. Only indexed text is compared."""
        db, limits = self.search.db, self.search.limits
        request.size(limits)
        only = await self.search.selection(caller, scope, deadline, history=False)
        book, loaded = await self._index(caller, scope)
        chunks = _comparable(loaded, only)
        limits.check("max_echo_chunks", len(chunks), Reason.TOO_MUCH_FOR_ECHOES)
        async with db.turn(Work.READ, book.team_id):
            pairs = await deadline.run(partial(_pairs, book.id, loaded.index, chunks), timed=False)
        page = Page.of_list("echoes", pairs.__getitem__, len(pairs), request, limits)
        candidates = [one for pair in page.items.values() for one in pair]
        cited = await fetch_hits(db.autocommit(caller), book.team_id, candidates)
        size = sum(len(hit.text) + len(hit.prose) for hit in cited)
        limits.check("max_answer_characters", size, Reason.ANSWER_TOO_LARGE)
        hits = {hit.id: hit for hit in cited if hit.current}

        def echo(pair: tuple[Candidate, Candidate]) -> Echo | None:
            both = [
                _with_quote(hits[one.passage_id], one) for one in pair if one.passage_id in hits
            ]
            both.sort(key=lambda hit: hit.place)
            return Echo(both[0], both[1], pair[0].score) if len(both) == 2 else None

        return page.mapped(echo)

    async def _index(self, caller: Caller, scope: Scope) -> tuple[IndexedBook, LoadedIndex]:
        (book,) = await books_in(self.search.db.autocommit(caller), scope)
        return book, await self.search.loader.one(caller, book)


def _nearest(
    book: IndexedBook, loaded: LoadedIndex, passage_id: int | None, most: int
) -> list[Candidate]:
    """List the given passage, and then the `most` passages that are most similar to it.

    The list is empty if the passage has no vector.
    """
    index = loaded.index
    ids, shares = index.passages["id"], index.chunks["share"]
    for own in np.flatnonzero(ids == passage_id):
        its = slice(
            index.first_chunks[own], index.first_chunks[own] + index.passages["chunks"][own]
        )
        vector = shares[its] @ index.unit_vectors(its)
        cosines = index.cosines(vector).whole
        others = np.flatnonzero(_present_text(index, Selection()) & (ids != passage_id))
        best = others[np.argsort(-cosines[others], kind="stable")[:most]]
        return [
            Candidate(book.id, int(ids[at]), float(cosines[at].clip(0, 1)), (0, 0), int(ids[at]))
            for at in (own, *best)
        ]
    return []


def _present_text(index: MemoryIndex, only: Selection) -> Mask:
    mask: Mask = index.eligible(only, history=False) & ~index.passages["is_heading"]
    return mask


def _comparable(loaded: LoadedIndex, only: Selection) -> Numbers:
    """List the positions of the chunks that are long enough to be an echo."""
    index = loaded.index
    if not len(index.chunks):
        return np.empty(0, np.intp)
    counts, stops = index.passages["chunks"], index.chunks["stop"]
    weight_of_a_character = index.passages["size"] / np.maximum.reduceat(stops, index.first_chunks)
    weights = (stops - index.chunks["start"]) * np.repeat(weight_of_a_character, counts)
    return np.flatnonzero(np.repeat(_present_text(index, only), counts) & (weights >= SHORTEST))


def _pairs(
    book_id: str, index: MemoryIndex, chunks: Numbers, check: DeadlineCheck
) -> list[tuple[Candidate, Candidate]]:
    """List the pairs of passages that echo each other, the most similar first.

    Each chunk is paired only with its most similar chunk in a passage with a lower id, so n copies
    of a text make n - 1 pairs.
    """
    if not len(chunks):
        return []
    ids = np.repeat(index.passages["id"], index.passages["chunks"])
    chunks = chunks[np.lexsort((index.chunks["start"][chunks], ids[chunks]))]
    ids, vectors = ids[chunks], index.unit_vectors(chunks)
    least = 1 - (1 - ECHO) * (1 - min(index.typical_cosine, MOST_TYPICAL))
    starts = np.searchsorted(ids, ids)  # The first row of each chunk's own passage.
    best: dict[tuple[int, int], tuple[float, int, int]] = {}
    for top in range(0, len(ids), ROWS_AT_ONCE):
        check()
        end = min(top + ROWS_AT_ONCE, len(ids))
        cosines = vectors[top:end] @ vectors[:end].T
        for row, start in enumerate(starts[top:end]):
            cosines[row, start:] = -1
        nearest, highest = cosines.argmax(axis=1), cosines.max(axis=1)
        for row in np.flatnonzero(highest >= least).tolist():
            pair = ids[nearest[row]], ids[top + row]
            found = float(highest[row]), nearest[row], top + row
            best[pair] = max(best.get(pair, found), found)

    def candidate(cosine: float, row: int) -> Candidate:
        start, stop, *_ = index.chunks[chunks[row]].tolist()
        return Candidate(book_id, int(ids[row]), min(cosine, 1), (start, stop), int(ids[row]))

    ranked = sorted(best.values(), key=lambda found: (-found[0], found[2]))
    return [(candidate(cosine, one), candidate(cosine, other)) for cosine, one, other in ranked]


def _with_quote(hit: Hit, candidate: Candidate) -> Hit:
    """Give a hit the candidate's score, and set `quoted` to the span that is similar."""
    is_whole = candidate.closest == (0, len(hit.prose))
    closest = (0, 0) if is_whole else candidate.closest
    return replace(
        hit, score=candidate.score, closest=closest, quoted=None if is_whole else closest
    )
