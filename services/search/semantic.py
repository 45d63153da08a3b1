"""Semantic search: finds what was meant, and charges for the answer."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from models.database import Caller, Database
from services.credits.idempotency import RetryKey
from services.credits.ledger import charge, check_affordable
from services.errors import Invalid, ModelUnavailable
from services.indexing.model import Model
from services.indexing.status import Indexes, IndexState, IndexStatus
from services.limits import Limits
from services.search.ranking import Hit, rank
from services.text.pieces import model_text
from services.validation import check_query, named_book

MOST_HITS = 50


@dataclass(frozen=True)
class Question:
    book_id: str | None
    text: str
    limit: int = 10
    idempotency_key: str | None = None


@dataclass(frozen=True)
class Answer:
    hits: list[Hit]
    index: IndexStatus
    charged: int


@dataclass(frozen=True)
class SemanticSearch:
    db: Database
    limits: Limits
    indexes: Indexes
    model: Model
    price: int

    async def ask(
        self, caller: Caller, question: Question, hung_up: Callable[[], Awaitable[bool]]
    ) -> Answer:
        check_query(question.text, self.limits)
        if question.limit < 1:
            raise Invalid("`limit` must be at least 1.", "limit")
        book_id, limit = named_book(question.book_id), min(question.limit, MOST_HITS)
        key = RetryKey.of(question.idempotency_key, "search", book_id, question.text, limit)

        index = await self.indexes.settled(caller, book_id)
        nothing = Answer(hits=[], index=index, charged=0)
        has_hits = index.state is not IndexState.BUILDING and index.paragraphs_done > 0
        async with self.db.acting_as(caller) as tx:
            await check_affordable(tx, caller, index.team_id, self.price if has_hits else 0, key)
        if not has_hits:
            return nothing

        # No transaction is open while the model works.
        model_id, vector = await self.model.embed_question(
            model_text(question.text), index.model_id
        )
        if model_id != index.model_id:
            raise ModelUnavailable(
                "The embedding model has just changed, and the book is being indexed again. "
                "Nothing was charged. Ask again."
            )
        if await hung_up():
            return nothing
        async with self.db.acting_as(caller) as tx:
            hits = await rank(tx, index.team_id, book_id, model_id, vector, limit)
            price = self.price if hits else 0
            charged = await charge(tx, caller, index.team_id, book_id, price, key)
        return Answer(hits, index, charged)
