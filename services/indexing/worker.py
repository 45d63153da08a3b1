"""Takes jobs from the queue until it is cancelled, through outages of the model or the database."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from http import HTTPStatus

from cachetools import LRUCache
from pgqueuer import Job, RetryRequested
from sqlalchemy import update

from models.database import Database
from models.engine import is_outage
from models.identities import WORKER
from models.index import BookIndex
from services.indexing.client import ModelError, back_off
from services.indexing.embedder import Embedder
from services.indexing.jobs import ENTRYPOINT, Turn
from services.indexing.model import PROBE_SECONDS, Model, OtherModel
from services.messages import Message, to_json
from services.queue import keep_taking_jobs
from services.reasons import Reason

JOBS_AT_ONCE = 4
ATTEMPTS_BEFORE_TELLING = 2
LONGEST_RETRY_AFTER_SECONDS = 600

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Worker:
    db: Database
    model: Model
    # How many of a job's attempts have met a 429, which smaller batches would only make worse.
    _limited: LRUCache[Turn, int] = field(default_factory=lambda: LRUCache(10_000))

    async def run(self) -> None:
        await keep_taking_jobs(
            self.db, ENTRYPOINT, self._work_unless_stopped, JOBS_AT_ONCE, lambda: self.model.is_odd
        )

    async def _work_unless_stopped(self, job: Job, stop: asyncio.Event) -> None:
        turn = Turn.from_key((job.payload or b"").decode())
        work = asyncio.create_task(self._work(turn, job.attempts))
        stopped = asyncio.create_task(stop.wait())
        await asyncio.wait([work, stopped], return_when=asyncio.FIRST_COMPLETED)
        stopped.cancel()
        work.cancel()
        with suppress(asyncio.CancelledError, OtherModel):
            return await work
        stop.set()
        raise RetryRequested(reason="The worker is stopping")

    async def _work(self, turn: Turn, attempt: int) -> None:
        """A job never fails for good: the book would be left unfinished."""
        pause = back_off(attempt)
        limited = self._limited.get(turn, 0)
        try:
            if not limited:
                await self.model.identify(PROBE_SECONDS)
            return await Embedder(self.db, self.model, turn, max(0, attempt - limited)).run()
        except OtherModel:
            raise  # It is no failure of the book's: another worker takes the job.
        except ModelError as error:
            self._limited[turn] = limited + (error.status == HTTPStatus.TOO_MANY_REQUESTS)
            pause = max(pause, min(error.retry_after, LONGEST_RETRY_AFTER_SECONDS))
            reason = Message.of(Reason.INDEXING_MODEL_FAILS, cause=str(error))
            log.warning("Book %s waits %g s. %s", turn.book_id, pause, reason)
        except Exception as error:
            reason = Message.of(Reason.INDEXING_SERVER_FAILS, cause=type(error).__name__)
            trace = None if is_outage(error) else error
            log.error("Book %s waits %g s after a failure", turn.book_id, pause, exc_info=trace)
        await self._tell(turn, reason, attempt)
        raise RetryRequested(timedelta(seconds=pause))

    async def _tell(self, turn: Turn, reason: Message, attempt: int) -> None:
        """At once if the book cannot be searched yet. Otherwise a hiccup is not worth telling."""
        with suppress(Exception):  # The database may be what is failing.
            async with self.db.transaction(WORKER) as tx:
                index = update(BookIndex).filter_by(book_id=turn.book_id, turn=turn.number)
                if attempt < ATTEMPTS_BEFORE_TELLING:
                    index = index.filter_by(was_complete=False)
                await tx.execute(index.values(failure=to_json(reason)))
