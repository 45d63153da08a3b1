"""Semantic search: finds passages by meaning, and charges for the search.

It also keeps the questions put to knowledge books, for the teams that have asked for that.
"""

import asyncio
import hashlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from cachetools import TTLCache
from numpy.typing import ArrayLike
from sqlalchemy import ARRAY, REAL, BigInteger, Text, cast, func, literal, select

from models.database import Database
from models.identities import Caller
from models.questions import Verdict, VerdictType
from models.queues import Work
from services import metrics
from services.books.scope import Scope
from services.credits.ledger import RetryKey, charge, check_affordable
from services.deadline import Deadline
from services.errors import Invalid
from services.indexing.model import Model
from services.indexing.status import (
    IndexedBook,
    Indexes,
    IndexState,
    IndexStatus,
    books_in,
)
from services.limits import Limits
from services.model_client import Vector
from services.reasons import Reason
from services.search.hits import (
    Hit,
    fetch_hits,
    files_in,
    in_groups,
    one_for_each_paragraph,
    with_others,
)
from services.search.loading import IndexLoader
from services.search.memory_index import Selection
from services.search.mentions import Mentions
from services.search.ranking import Candidate
from services.search.requests import MOST_HITS, HitOrder, Question
from services.search.reranker import CANDIDATES, Reranker, excerpt, in_context
from services.search.scoring import ModelChanged, Scorer
from services.text.characters import unwrap
from services.text.chunks import model_text
from services.text.folding import Script
from services.validation import check_query

log = logging.getLogger(__name__)

MOST_OTHER_HITS, MOST_OF_A_WHOLE_GROUP = 5, 40
MOST_REPHRASINGS = 4
# The numbers of candidates to retry with in a search of history, where many may be versions of one
# paragraph.
WIDER_POOLS = (500, 4000)


class Asked(NamedTuple):
    """A question to keep, with its embedding."""

    text: str
    model_id: int
    vector: ArrayLike
    is_repeat: bool
    verdict: Verdict | None = None  # Only an answer has a verdict, so this is None for a search.


async def keep_question(
    db: Database, caller: Caller, asked: Asked, books: Sequence[IndexedBook], hits: Sequence[Hit]
) -> str | None:
    """Store a question for the team's report of gaps, and return its id, or None if not stored.

    Questions with the same words, book and day share one id. `hits` has a search's top hit, or an
    answer's sources. With the verdict NOT_FOUND, `hits` has the nearest hit, whose file is not
    recorded as found.
    """
    keeping, text = [book.id for book in books if book.keeps_questions], unwrap(asked.text)
    found = [] if asked.verdict is Verdict.NOT_FOUND else hits
    if hits and hits[0].book_id not in keeping:
        # The top hit is in a book whose questions are not stored, such as a manuscript.
        return None
    best = next((hit for hit in hits if hit.book_id in keeping), None)
    book_id = best.book_id if best else keeping[0]
    same = f"{book_id} {datetime.now(UTC):%F} {text.casefold()}"
    question_id = f"qu_{hashlib.sha256(same.encode()).hexdigest()[:24]}"
    keep = func.keep_question(
        *(question_id, book_id, text, asked.model_id),
        np.asarray(asked.vector, np.float16).tobytes(),
        cast(asked.verdict, VerdictType),
        cast(best and best.id, BigInteger),
        cast(best and best.score, REAL),
        literal([hit.file_id for hit in found if hit.book_id in keeping], ARRAY(Text)),
    )
    try:
        if not asked.is_repeat:
            async with db.transaction(caller) as tx:
                await tx.execute(select(keep))
    # The caller has paid for the result, so failing to store the question must not fail the
    # request.
    except Exception as error:
        log.warning("A question was not kept: %s", type(error).__name__)
        return None
    return question_id


@dataclass(frozen=True)
class SearchResult:
    hits: list[Hit]
    books: list[IndexedBook]
    charged: int = 0
    charged_before: int = 0  # For a repeated request, what the first request cost.
    question_id: str | None = None  # Set if the team has kept the question.
    # Each misspelt word of the question, with its correction.
    corrections: Mapping[str, str] = field(default_factory=dict)
    script: Script = Script.NEITHER  # Which Chinese script, if any, the last book searched uses.
    # The model id and the question's vector, set only if the question may be stored.
    embedded: tuple[int, Vector] | None = None

    @property
    def searched(self) -> list[IndexedBook]:
        return _searchable(self.books)

    @property
    def index(self) -> IndexStatus:
        return IndexStatus.combined([book.status for book in self.books])

    @property
    def left_out(self) -> list[str]:
        """The ids of the books that were not searched, as their first indexing is unfinished."""
        return [book.id for book in self.books if book.status.state is IndexState.BUILDING]


@dataclass(frozen=True)
class Prices:
    search: int
    precise: int
    answer: int


@dataclass(frozen=True)
class SemanticSearch:
    """Runs semantic searches. No transaction is open while a model works."""

    db: Database
    limits: Limits
    indexes: Indexes
    loader: IndexLoader
    mentions: Mentions
    model: Model
    reranker: Reranker | None
    prices: Prices
    # The callers who have just searched a scope and had credits to spare. For their next search,
    # the question is embedded while PostgreSQL checks their access, and their credits are not
    # checked until the charge.
    _served: TTLCache[object, tuple[Script, int]] = field(
        default_factory=lambda: TTLCache(10_000, 60)
    )

    async def ask(self, caller: Caller, question: Question, deadline: Deadline) -> SearchResult:
        """Search, charge, keep the question if the team wants that, and sort the hits as asked."""
        found = await self.find_and_charge(caller, question, deadline)
        kept = None
        if found.embedded:
            asked = Asked(question.text, *found.embedded, is_repeat=found.charged_before > 0)
            kept = await keep_question(self.db, caller, asked, found.searched, found.hits[:1])
        hits = found.hits
        if question.order is HitOrder.READING:
            hits = sorted(hits, key=lambda hit: hit.place)
        return replace(found, hits=hits, question_id=kept)

    async def find_and_charge(
        self, caller: Caller, question: Question, deadline: Deadline
    ) -> SearchResult:
        """Search, and charge unless nothing is found or the caller has disconnected."""
        self._check(question)
        key, scope = _retry_key(question), question.scope
        price = self.prices.precise if question.precise else self.prices.search
        asker = caller.token_id, scope.book_id, scope.team_id, price
        last, served = self._served.get(asker), None
        try:
            with metrics.SEARCHES.labels("precise" if question.precise else "semantic").time():
                found = await self.find(caller, question, deadline, 0 if last else price, key, last)
                if not found.searched or await deadline.hung_up():
                    return SearchResult([], found.books)
                book, price = found.searched[0], price if found.hits else 0
                charged, leaves_enough = await charge(
                    self.db, caller, book.team_id, scope.book_id, price, key
                )
            if leaves_enough or (found.hits and not price):
                served = self._served[asker] = found.script, book.model_id
        finally:
            if served is None:
                self._served.pop(asker, None)
        return replace(found, charged=charged, charged_before=price - charged)

    async def find(
        self,
        caller: Caller,
        question: Question,
        deadline: Deadline,
        price: int = 0,
        key: RetryKey | None = None,
        expected: tuple[Script, int] | None = None,
    ) -> SearchResult:
        """Search without charging, but refuse if the caller could not pay `price` afterwards.

        `expected` is the Chinese script and the model id that the books probably use. If it is
        given, the question is embedded while access is being checked.
        """
        try:
            return await self._find(caller, question, deadline, price, key, expected)
        # The embedding model has just changed, so retry with the indexes' new state.
        except ModelChanged:
            return await self._find(caller, question, deadline, price, key, None)

    async def _find(
        self,
        caller: Caller,
        question: Question,
        deadline: Deadline,
        price: int,
        key: RetryKey | None,
        expected: tuple[Script, int] | None,
    ) -> SearchResult:
        scope, history = question.scope, question.history
        with closing(
            Scorer(
                self.db, self.model, _wordings(question), question.group_by, question.hits_wanted
            )
        ) as scorer:
            if expected:
                scorer.begin(*expected)
                # Yield so that the embedding request, the slowest step, is sent first.
                await asyncio.sleep(0)
            only = await self.selection(caller, scope, deadline, history=history)
            books = await self._books_if_affordable(caller, scope, price, key)
            if not (searchable := _searchable(books)):
                return SearchResult([], books)
            scorer.add_other_names(searchable)
            await scorer.measure(self.loader, caller, searchable, only, history=history)
        hits = await self._hits(caller, question, searchable[0].team_id, scorer)
        embedded = None
        if any(book.keeps_questions for book in searchable):
            embedded = await scorer.begin(scorer.script, searchable[0].model_id)[0]
        return SearchResult(
            with_others(sorted(hits, key=lambda hit: -hit.score)),
            books,
            corrections=_corrections_in(hits, scorer.corrections.found()),
            script=scorer.script,
            embedded=embedded,
        )

    async def selection(
        self, caller: Caller, scope: Scope, deadline: Deadline, *, history: bool
    ) -> Selection:
        """Work out the files and passages that the scope's filters let through."""
        file_ids = passage_ids = None
        if scope.narrows_files:
            file_ids = await files_in(self.db.autocommit(caller), scope, history=history)
        scenes = await self.mentions.scenes(caller, scope, deadline, history=history)
        if scenes is not None:
            passage_ids = [one for scene in scenes for one in scene.passage_ids]
        return Selection(file_ids, passage_ids)

    async def _hits(
        self, caller: Caller, question: Question, team_id: str, scorer: Scorer
    ) -> list[Hit]:
        candidates = await self._candidates(caller, question, team_id, scorer)
        groups = in_groups(candidates)[: question.hits_wanted]
        if question.whole_groups:
            leaders = [group[0].group for group in groups]
            shown = await scorer.members(leaders, MOST_OF_A_WHOLE_GROUP)
        else:
            shown = [one for group in groups for one in group[: 1 + MOST_OTHER_HITS]]
        hits = _in_scope(question, await fetch_hits(self.db.autocommit(caller), team_id, shown))
        size = question.characters_answered + sum(len(h.passage) + len(h.prose) for h in hits)
        self.limits.check("max_answer_characters", size, Reason.ANSWER_TOO_LARGE)
        return hits

    def _check(self, question: Question) -> None:
        check_query(question.text, self.limits)
        if len(question.rephrasings) > MOST_REPHRASINGS:
            raise Invalid(
                Reason.TOO_MANY_REPHRASINGS,
                "rephrasings",
                amount=len(question.rephrasings),
                limit=MOST_REPHRASINGS,
            )
        for rephrasing in question.rephrasings:
            check_query(rephrasing, self.limits, "rephrasings")
        if question.limit < 1:
            raise Invalid(Reason.UNDER_ONE, "limit")
        if question.precise and self.reranker is None:
            raise Invalid(Reason.NO_RERANKER, "precise")

    async def _books_if_affordable(
        self, caller: Caller, scope: Scope, price: int, key: RetryKey | None
    ) -> list[IndexedBook]:
        tx = self.db.autocommit(caller)

        async def check() -> None:
            if books:
                due = price if _searchable(books) else 0
                await check_affordable(tx, caller, books[0].team_id, due, key)

        books = await books_in(tx, scope)
        if self.indexes.worth_waiting_for(books):
            await check()
            books = await self.indexes.wait_for(caller, scope, books)
        await check()
        return books

    async def _candidates(
        self, caller: Caller, question: Question, team_id: str, scorer: Scorer
    ) -> list[Candidate]:
        """List more candidates than will be shown, best first."""
        groups = question.hits_wanted if question.group_by else 0
        most = MOST_HITS if groups else max(question.hits_wanted, CANDIDATES * question.precise)
        if not (question.history or question.precise):
            return await scorer.best(most, groups)

        tx, kept = self.db.autocommit(caller), 4 * most + 2 * groups if groups else most
        for pool_size in (4 * most, *WIDER_POOLS) if question.history else [most]:
            candidates = await scorer.best(pool_size, 2 * groups)
            hits = _in_scope(question, await fetch_hits(tx, team_id, candidates))
            if question.history:
                async with self.db.turn(Work.RANK, team_id):
                    hits = await asyncio.to_thread(
                        one_for_each_paragraph, hits, kept, question.text
                    )
            if len(hits) >= most or len(candidates) < pool_size:
                break
        if self.reranker and question.precise and hits:
            excerpts = await self._excerpts(caller, question, team_id, hits[:CANDIDATES])
            return await self.reranker.rescore(_wordings(question)[0], hits, excerpts)
        return [hit.as_candidate() for hit in hits]

    async def _excerpts(
        self, caller: Caller, question: Question, team_id: str, hits: list[Hit]
    ) -> list[str]:
        if question.history:
            return [excerpt(hit) for hit in hits]
        return await in_context(self.db.autocommit(caller), team_id, hits)


def _wordings(question: Question) -> list[str]:
    return list(dict.fromkeys(map(model_text, (question.text, *question.rephrasings))))


def _retry_key(question: Question) -> RetryKey:
    """Build the key that recognises a repeated search, so that it is not charged twice.

    A search that differs only in its number of hits or their order counts as a repeat.
    """
    asked = question.scope.fingerprint(), question.text, question.history, question.precise
    arguments = *asked, *question.rephrasings
    given = RetryKey.of(question.idempotency_key, "search", *arguments)
    return given or RetryKey.for_further_hits(question.hits_wanted, *arguments)


def _in_scope(question: Question, hits: Iterable[Hit]) -> list[Hit]:
    """Leave out the hits that a commit has just removed, or moved out of the scope."""
    admits = question.scope.admits_path
    return [hit for hit in hits if (question.history or hit.current) and admits(hit.path)]


def _searchable(books: list[IndexedBook]) -> list[IndexedBook]:
    return [
        book for book in books if book.status.state is not IndexState.BUILDING and book.revision
    ]


def _corrections_in(hits: list[Hit], tried: dict[str, str]) -> dict[str, str]:
    """Keep only the spelling corrections whose corrected word appears in the hits.

    Most words that a book lacks are not misspelt, so the other corrections are probably wrong.
    """
    if not tried:
        return {}
    shown = " ".join(" ".join((*hit.block.headings, hit.prose)) for hit in hits).lower()
    return {word: nearest for word, nearest in tried.items() if nearest in shown}
