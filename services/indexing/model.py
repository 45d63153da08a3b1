"""The model behind the embedding server, known by its name and by what it makes of a fixed text."""

import asyncio

import numpy as np
from sqlalchemy import func, insert, select, update

from models.database import Database, Transaction, lock
from models.index import BookIndex, EmbeddingModel
from services.errors import ModelUnavailable, TooLarge
from services.indexing.client import EmbeddingClient, InputRefused, ModelError, Vector
from services.indexing.jobs import Turn, enqueue
from services.indexing.vectors import CURRENT_MODEL

PROBE = "Pasaje asks which model answers. ¿Qué modelo responde? 哪个模型在回答？"
SAME_MODEL_COSINE = 0.98  # One model on two processors differs a little.
QUESTION_SECONDS = 5
RETRY_PAUSE_SECONDS = 0.2


class Model:
    def __init__(self, db: Database, client: EmbeddingClient) -> None:
        self._db, self._client = db, client
        self._known: tuple[int, int] | None = None  # Its id and its dimensions.

    async def identify(self, seconds: float) -> int:
        """Asks the server what it is now, and makes that the current model."""
        (probe,) = await self._call([PROBE], seconds)
        async with self._db.as_worker() as tx:
            model_id = await _adopt(tx, self._client.model or "", probe)
        self._known = model_id, len(probe)
        return model_id

    async def embed(self, texts: list[str], seconds: float) -> tuple[int, list[Vector]]:
        """The vectors, and the id of the model that made them."""
        vectors = await self._call(texts, seconds)
        if self._known and self._known[1] == len(vectors[0]):
            return self._known[0], vectors
        return await self.identify(seconds), vectors

    async def embed_question(self, question: str, expected_model: int) -> tuple[int, Vector]:
        try:
            async with asyncio.timeout(QUESTION_SECONDS):
                model_id, (vector,) = await self._embed_twice_at_most(question)
                if model_id != expected_model:  # Another process has met a model since we did.
                    model_id = await self.identify(QUESTION_SECONDS)
        except (ModelError, TimeoutError) as error:
            raise ModelUnavailable(
                f"The embedding model is unavailable ({str(error) or 'it is too slow'}). "
                "Nothing was charged. Try again shortly, or use literal search."
            ) from None
        return model_id, vector

    async def _call(self, texts: list[str], seconds: float) -> list[Vector]:
        try:
            return await self._client.embed(texts, seconds)
        except ModelError:
            self._known = None  # It may come back as another.
            raise

    async def _embed_twice_at_most(self, question: str) -> tuple[int, list[Vector]]:
        try:
            return await self.embed([question], QUESTION_SECONDS)
        except InputRefused:
            await self.identify(QUESTION_SECONDS)  # Raises if it refuses any text.
            raise TooLarge(
                "The embedding model refuses this question. Shorten it.", "query"
            ) from None
        except ModelError as error:
            if error.retry_after >= QUESTION_SECONDS:
                raise
            await asyncio.sleep(max(error.retry_after, RETRY_PAUSE_SECONDS))
            return await self.embed([question], QUESTION_SECONDS)


async def _adopt(tx: Transaction, name: str, probe: Vector) -> int:
    await lock(tx, "adopt a model")
    namesakes = await tx.execute(
        select(EmbeddingModel.id, EmbeddingModel.probe, CURRENT_MODEL).filter_by(name=name)
    )
    now = {"adopted_at": func.clock_timestamp()}
    for model_id, known_probe, current_id in namesakes.all():
        if len(known_probe) == len(probe) and np.dot(known_probe, probe) >= SAME_MODEL_COSINE:
            if model_id != current_id:
                await tx.execute(update(EmbeddingModel).filter_by(id=model_id).values(now))
                await _queue_every_book(tx)
            return model_id
    added = insert(EmbeddingModel).values(name=name, probe=probe, **now)
    model_id = (await tx.scalars(added.returning(EmbeddingModel.id))).one()
    await _queue_every_book(tx)
    return model_id


async def _queue_every_book(tx: Transaction) -> None:
    turns = select(BookIndex.book_id, BookIndex.team_id, BookIndex.turn).where(BookIndex.wanted)
    await enqueue(tx, [Turn(*row) for row in await tx.execute(turns)])
