"""Takes one kind of job from the queue until it is cancelled, through outages of the database.

Asks for a mail. It is sent if and only if the transaction commits.
"""

import asyncio
import enum
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta

from pgqueuer import Job, Queries, QueueManager
from sqlalchemy import func, select

from models.database import Database, Transaction

ABANDONED_AFTER = timedelta(seconds=20)
LOOK_FOR_RETRIES = timedelta(seconds=1)  # New jobs notify the worker; retries do not.

Handler = Callable[[Job, asyncio.Event], Awaitable[None]]  # The event says to stop.

log = logging.getLogger(__name__)


async def keep_taking_jobs(
    db: Database,
    entrypoint: str,
    handle: Handler,
    at_once: int,
    is_paused: Callable[[], bool] = lambda: False,
) -> None:
    while True:
        try:
            if not is_paused():
                await _take_jobs(db, entrypoint, handle, at_once)
        except Exception as error:
            log.warning("The job queue failed, and is being opened again: %r", error)
        await asyncio.sleep(1)


async def _take_jobs(db: Database, entrypoint: str, handle: Handler, at_once: int) -> None:
    async with db.lasting_connection() as connection:
        queue = QueueManager(Queries.from_asyncpg_connection(connection))

        @queue.entrypoint(entrypoint)
        async def work(job: Job) -> None:
            await handle(job, queue.shutdown)

        running = asyncio.create_task(
            queue.run(
                batch_size=1,
                max_concurrent_tasks=at_once,
                dequeue_timeout=LOOK_FOR_RETRIES,
                heartbeat_timeout=ABANDONED_AFTER,
                shutdown_on_listener_failure=True,
                log_aggregation_interval=timedelta(0),
            )
        )
        try:
            await asyncio.shield(running)  # pgqueuer would drop a job that is cancelled.
        finally:
            queue.shutdown.set()
            await asyncio.wait([running])


LANGUAGES = ("en", "es", "zh")


class Letter(enum.StrEnum):
    INVITATION = "invitation"  # About an invitation's id.
    RESET = "reset"  # About an address, which may have no account.
    PROOF = "proof"  # Likewise.
    LOW_BALANCE = "low_balance"  # About a team's id and an admin's.


async def queue_mail(tx: Transaction, letter: Letter, about: str, language: str) -> None:
    """The language is for a reader who has none of their own. A long list delays no reset."""
    urgency = int(letter is not Letter.INVITATION)
    await tx.execute(select(func.queue_mail(letter.value, about, language, urgency)))
