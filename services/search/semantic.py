"""Semantic search: finds what was meant, and charges for the answer."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from models.database import Caller, Connection, Database
from services import metrics
from services.credits.idempotency import RetryKey
from services.credits.ledger import charge, check_affordable
from services.errors import Invalid, ModelUnavailable
from services.indexing.client import Vector
from services.indexing.model import Model
from services.indexing.status import (
    IndexedBook,
    Indexes,
    IndexState,
    IndexStatus,
    books_in,
    unfinished,
)
from services.limits import Limits
from services.search.copies import Copies
from services.search.hits import Hit, cite, files_in
from services.search.ranking import Candidate, Measured, rank
from services.search.reranker import CANDIDATES, Reranker
from services.search.scope import Scope
from services.search.versions import one_for_each_paragraph
from services.text.pieces import model_text
from services.validation import check_query

MOST_HITS = 50
WIDER_NETS = (500, 4000)  # In history, many candidates may be one paragraph.


class ModelChanged(ModelUnavailable):
    pass


@dataclass(frozen=True)
class Question:
    scope: Scope
    text: str
    limit: int = 10
    history: bool = False
    precise: bool = False
    idempotency_key: str | None = None

    @property
    def hits_wanted(self) -> int:
        return min(self.limit, MOST_HITS)

    def retry_key(self) -> RetryKey | None:
        arguments = (
            self.scope.fingerprint(),
            self.text,
            self.hits_wanted,
            self.history,
            self.precise,
        )
        return RetryKey.of(self.idempotency_key, "search", *arguments)

    def admits(self, hit: Hit) -> bool:
        return (self.history or hit.current) and self.scope.admits_path(hit.path)


@dataclass(frozen=True)
class Answer:
    hits: list[Hit]
    books: list[IndexedBook]
    charged: int

    @property
    def index(self) -> IndexStatus:
        return IndexStatus.combined([book.status for book in self.books])


@dataclass(frozen=True)
class Prices:
    search: int
    precise: int


@dataclass(frozen=True)
class SemanticSearch:
    """No transaction is open while a model works."""

    db: Database
    limits: Limits
    indexes: Indexes
    copies: Copies
    model: Model
    reranker: Reranker | None
    prices: Prices

    async def ask(
        self, caller: Caller, question: Question, hung_up: Callable[[], Awaitable[bool]]
    ) -> Answer:
        self._check(question)
        with metrics.SEARCHES.labels("precise" if question.precise else "semantic").time():
            try:
                answer = await self._answer(caller, question, hung_up)
            except ModelChanged:  # The indexes now say so.
                answer = await self._answer(caller, question, hung_up)
        metrics.CREDITS_CHARGED.inc(answer.charged)
        return answer

    async def _answer(
        self, caller: Caller, question: Question, hung_up: Callable[[], Awaitable[bool]]
    ) -> Answer:
        key = question.retry_key()
        price = self.prices.precise if question.precise else self.prices.search
        books = await self._books_if_affordable(caller, question.scope, price, key)
        if not (searchable := _searchable(books)):
            return Answer([], books, charged=0)
        team_id = searchable[0].team_id
        candidates = await self._candidates(caller, question, searchable)
        if await hung_up():
            return Answer([], books, charged=0)
        async with self.db.directly_as(caller) as connection:
            hits = list(filter(question.admits, await cite(connection, team_id, candidates)))
            price = price if hits else 0
            charged = await charge(connection, caller, team_id, question.scope.book_id, price, key)
        return Answer(hits, books, charged)

    def _check(self, question: Question) -> None:
        check_query(question.text, self.limits)
        if question.limit < 1:
            raise Invalid("`limit` must be at least 1.", "limit")
        if question.precise and self.reranker is None:
            raise Invalid(
                "This server has no reranker (PASAJE_RERANK_URL). Search without `precise`.",
                "precise",
            )

    async def _books_if_affordable(
        self, caller: Caller, scope: Scope, price: int, key: RetryKey | None
    ) -> list[IndexedBook]:
        async def check(connection: Connection) -> None:
            if books:
                due = price if _searchable(books) else 0
                await check_affordable(connection, caller, books[0].team_id, due, key)

        async with self.db.directly_as(caller) as connection:
            books = await books_in(connection, scope)
            await check(connection)
        if unfinished(books):
            books = await self.indexes.wait_for(caller, scope, books)
            async with self.db.directly_as(caller) as connection:
                await check(connection)
        return books

    async def _candidates(
        self, caller: Caller, question: Question, books: Sequence[IndexedBook]
    ) -> list[Candidate]:
        text = model_text(question.text)
        model_id, vector = await self.model.embed_question(text, books[0].model_id)
        if model_id != books[0].model_id:
            raise ModelChanged(
                "The embedding model has just changed, and the book is being indexed again. "
                "Nothing was charged. Ask again."
            )
        measured = await self._measure(caller, question, books, vector)
        most = max(question.hits_wanted, CANDIDATES if question.precise else 0)
        if not (question.history or question.precise):
            return rank(measured, most)

        for net in (4 * most, *WIDER_NETS) if question.history else [most]:
            candidates = rank(measured, net)
            async with self.db.directly_as(caller) as connection:
                hits = list(
                    filter(question.admits, await cite(connection, books[0].team_id, candidates))
                )
            if question.history:
                hits = await asyncio.to_thread(one_for_each_paragraph, hits, most)
            if len(hits) == most or len(candidates) < net:
                break
        if self.reranker and question.precise and hits:
            return (await self.reranker.rescore(text, hits))[: question.hits_wanted]
        return [Candidate(hit.book_id, hit.id, hit.score, hit.closest) for hit in hits]

    async def _measure(
        self, caller: Caller, question: Question, books: Sequence[IndexedBook], vector: Vector
    ) -> list[Measured]:
        file_ids = None
        if question.scope.narrows_files:
            async with self.db.directly_as(caller) as connection:
                file_ids = await files_in(connection, question.scope, history=question.history)
        measured = []
        for book in books:
            copy = await self.copies.current(caller, book)
            eligible = copy.eligible(file_ids, history=question.history)
            measured.append(Measured(book.id, copy, model_text(question.text), vector, eligible))
        return measured


def _searchable(books: list[IndexedBook]) -> list[IndexedBook]:
    return [
        book for book in books if book.status.state is not IndexState.BUILDING and book.revision
    ]
