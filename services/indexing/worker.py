"""The worker that embeds the chunks that lack vectors.

It takes jobs from the queue until it is cancelled, through outages of the model or the database.
"""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from http import HTTPStatus

import numpy as np
from cachetools import LRUCache
from pgqueuer import Job, RetryRequested
from sqlalchemy import func, select, update

from models.database import Database, Transaction
from models.engine import is_outage
from models.identities import WORKER
from models.index import NO_MODEL, PROSE, BookIndex, Chunk, Passage
from services.books.locking import locked_index
from services.errors import Message, to_json
from services.indexing.chunks import (
    drop_earlier_vectors,
    is_pending,
    restore_earlier_vectors,
    reuse_vectors,
    store_vectors,
)
from services.indexing.jobs import ENTRYPOINT, EmbeddingJob, queue_if_pending
from services.indexing.model import PROBE_SECONDS, Model, OtherModel
from services.indexing.status import statuses_of
from services.jobs import keep_taking_jobs
from services.model_client import MAX_BATCH, InputRefused, ModelError, Vector, back_off
from services.reasons import Reason
from services.text.chunks import model_text

# After this many seconds a book goes to the back of the queue, so that a long book does not starve
# the others.
TURN_SECONDS = 5
BATCH_SECONDS = 120
ATTEMPTS_BEFORE_BLAMING_THE_TEXT = 2
SHORTEST_TO_HALVE = 100

CHUNK_TEXT = (
    select(func.substr(PROSE, Chunk.start + 1, Chunk.stop - Chunk.start))
    .where(Passage.team_id == Chunk.team_id, Passage.book_id == Chunk.book_id)
    .where(Passage.id == Chunk.passage_id)
    .scalar_subquery()
)

log = logging.getLogger(__name__)

JOBS_AT_ONCE = 4
ATTEMPTS_BEFORE_REPORTING = 2
LONGEST_RETRY_AFTER_SECONDS = 600


@dataclass(frozen=True)
class PendingChunk:
    passage_id: int
    start: int
    stop: int
    text: str


@dataclass(frozen=True)
class Embedded:
    model_id: int
    vectors: dict[PendingChunk, Vector | None]


class Embedder:
    """Runs one job, embedding a book's pending chunks in batches.

    It reads each batch just before sending it, so text that has become confidential is not sent.
    """

    def __init__(self, db: Database, model: Model, turn: EmbeddingJob, attempt: int) -> None:
        """Set up a job. `attempt` counts earlier attempts, except those that were rate-limited."""
        self._db, self._model, self._turn, self._attempt = db, model, turn, attempt
        # Halve the batch on each retry, in case its size caused the failure.
        self._batch_size = max(1, MAX_BATCH >> attempt)

    async def run(self) -> None:
        deadline = time.monotonic() + TURN_SECONDS
        worker, embedded, is_first = WORKER.in_team(self._turn.team_id), None, True
        while True:
            async with locked_index(self._db, worker, self._turn.book_id) as (tx, index):
                if index is None or index.turn != self._turn.number:
                    return None
                if is_first:
                    await restore_earlier_vectors(tx, index.book_id)
                    is_first = False
                if embedded:
                    await self._store(tx, embedded)
                    index.failure = None
                # A job must store some vectors before its time can run out. Otherwise the next job
                # would start again from a full batch, and might never halve it far enough.
                out_of_time = embedded is not None and time.monotonic() > deadline
                pending = [] if out_of_time else await self._pending(tx, index)
                if not pending:
                    return await self._end(tx, index)
                batch = await self._reuse_vectors(tx, pending)
            embedded = await self._embed(batch)  # No transaction is open while the model works.

    async def _pending(self, tx: Transaction, index: BookIndex) -> list[PendingChunk]:
        """Fetch a batch of chunks to embed. Present text comes before earlier commits' text."""
        chunks = select(Chunk.passage_id, Chunk.start, Chunk.stop, CHUNK_TEXT).limit(
            min(self._batch_size, self._model.batch_size)
        )
        rows = (await tx.execute(chunks.where(is_pending(index.book_id, present=True)))).all()
        if not rows:
            index.was_complete = index.was_complete or index.paragraphs > 0
            rows = (await tx.execute(chunks.where(is_pending(index.book_id, present=False)))).all()
        return [
            PendingChunk(passage, start, stop, model_text(text))
            for passage, start, stop, text in rows
        ]

    async def _reuse_vectors(
        self, tx: Transaction, pending: list[PendingChunk]
    ) -> list[PendingChunk]:
        """Reuse the vectors of identical chunks, and return the chunks that still lack one."""
        passages = Chunk.passage_id.in_({chunk.passage_id for chunk in pending})
        reused = await reuse_vectors(tx, self._turn.team_id, self._turn.book_id, passages)
        return [
            chunk for chunk in pending if (chunk.passage_id, chunk.start, chunk.stop) not in reused
        ]

    async def _embed(self, batch: list[PendingChunk]) -> Embedded | None:
        texts = list(dict.fromkeys(chunk.text for chunk in batch))
        if not texts:
            return None
        if result := await self._unless_refused(texts):
            by_text = dict(zip(texts, result[1], strict=True))
            return Embedded(result[0], {chunk: by_text[chunk.text] for chunk in batch})
        if len(texts) > 1:
            self._batch_size = len(texts) // 2
            return None
        parts = await self._in_halves(texts[0])
        # This raises if the server refuses even the probe, in which case the chunk is not at fault.
        model_id = await self._model.identify(PROBE_SECONDS)
        self._batch_size = MAX_BATCH
        if parts:
            total = np.sum(parts, axis=0)
            return Embedded(model_id, dict.fromkeys(batch, total / np.linalg.norm(total)))
        log.warning(
            "Book %s: passage %d is left out of the index, as the model refuses it",
            self._turn.book_id,
            batch[0].passage_id,
        )
        return Embedded(model_id, dict.fromkeys(batch))

    async def _in_halves(self, text: str) -> list[Vector]:
        """Halve a refused text repeatedly, and return the vectors of the accepted parts."""
        if len(text) < SHORTEST_TO_HALVE:
            return []
        vectors, middle = [], len(text) // 2
        for half in filter(str.strip, (text[:middle], text[middle:])):
            result = await self._unless_refused([half])
            vectors += result[1] if result else await self._in_halves(half)
        return vectors

    async def _unless_refused(self, texts: list[str]) -> tuple[int, list[Vector]] | None:
        try:
            return await self._model.embed_passages(texts, BATCH_SECONDS)
        except InputRefused:
            return None
        except ModelError as error:
            # Some servers answer 500 to a text that is too long, however often it is sent.
            if error.status == 500 and self._attempt >= ATTEMPTS_BEFORE_BLAMING_THE_TEXT:
                return None
            raise

    async def _store(self, tx: Transaction, embedded: Embedded) -> None:
        vectors = (
            (
                (chunk.passage_id, chunk.start, chunk.stop),
                embedded.model_id,
                None if vector is None else vector.tolist(),
            )
            for chunk, vector in embedded.vectors.items()
        )
        await store_vectors(tx, self._turn.team_id, self._turn.book_id, vectors)

    async def _end(self, tx: Transaction, index: BookIndex) -> None:
        index.turn, index.failure = index.turn + 1, None
        await queue_if_pending(tx, index)
        if index.covered_by != NO_MODEL:
            await drop_earlier_vectors(tx, index.book_id)
        status = (await statuses_of(tx, [index.book_id]))[index.book_id]
        done, total = status.paragraphs_done, status.paragraphs_total
        log.info("Book %s: %s of %s paragraphs indexed", index.book_id, f"{done:,}", f"{total:,}")


@dataclass(frozen=True)
class Worker:
    db: Database
    model: Model
    # How many of each job's attempts got HTTP 429. These attempts do not shrink the batch, since
    # more requests would make rate limiting worse.
    _limited: LRUCache[EmbeddingJob, int] = field(default_factory=lambda: LRUCache(10_000))

    async def run(self) -> None:
        await keep_taking_jobs(
            self.db,
            ENTRYPOINT,
            self._work_unless_stopped,
            JOBS_AT_ONCE,
            lambda: self.model.is_mismatched,
        )

    async def _work_unless_stopped(self, job: Job, stop: asyncio.Event) -> None:
        turn = EmbeddingJob.from_key((job.payload or b"").decode())
        work = asyncio.create_task(self._work(turn, job.attempts))
        stopped = asyncio.create_task(stop.wait())
        await asyncio.wait([work, stopped], return_when=asyncio.FIRST_COMPLETED)
        stopped.cancel()
        work.cancel()
        with suppress(asyncio.CancelledError, OtherModel):
            return await work
        stop.set()
        raise RetryRequested(reason="The worker is stopping")

    async def _work(self, turn: EmbeddingJob, attempt: int) -> None:
        """Run a job, and ask for a retry after any failure, so that no book stays unfinished."""
        pause = back_off(attempt)
        limited = self._limited.get(turn, 0)
        try:
            if not limited:
                await self.model.identify(PROBE_SECONDS)
            return await Embedder(self.db, self.model, turn, max(0, attempt - limited)).run()
        except OtherModel:
            raise  # The book is not at fault, and another worker will take the job.
        except ModelError as error:
            self._limited[turn] = limited + (error.status == HTTPStatus.TOO_MANY_REQUESTS)
            pause = max(pause, min(error.retry_after, LONGEST_RETRY_AFTER_SECONDS))
            reason = Message.of(Reason.INDEXING_MODEL_FAILS, cause=str(error))
            log.warning("Book %s waits %g s. %s", turn.book_id, pause, reason)
        except Exception as error:
            reason = Message.of(Reason.INDEXING_SERVER_FAILS, cause=type(error).__name__)
            trace = None if is_outage(error) else error
            log.error("Book %s waits %g s after a failure", turn.book_id, pause, exc_info=trace)
        await self._record_failure(turn, reason, attempt)
        raise RetryRequested(timedelta(seconds=pause))

    async def _record_failure(self, turn: EmbeddingJob, reason: Message, attempt: int) -> None:
        """Record why indexing failed.

        For a book that can already be searched, the failure is recorded only after repeated
        attempts.
        """
        with suppress(Exception):  # The database may be what is failing.
            async with self.db.transaction(WORKER) as tx:
                index = update(BookIndex).filter_by(book_id=turn.book_id, turn=turn.number)
                if attempt < ATTEMPTS_BEFORE_REPORTING:
                    index = index.filter_by(was_complete=False)
                await tx.execute(index.values(failure=to_json(reason)))
