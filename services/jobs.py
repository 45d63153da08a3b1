"""The queue of background jobs: taking jobs from it, and queueing mail."""

import asyncio
import enum
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta

from pgqueuer import Job, Queries, QueueManager
from sqlalchemy import func, select

from models.database import Database, Transaction

ABANDONED_AFTER = timedelta(seconds=20)
RETRY_POLL_INTERVAL = timedelta(seconds=1)  # New jobs notify the worker; retries do not.

Handler = Callable[[Job, asyncio.Event], Awaitable[None]]  # The event is set at shutdown.

LANGUAGES = ("en", "es", "zh")

log = logging.getLogger(__name__)


async def keep_taking_jobs(
    db: Database,
    entrypoint: str,
    handle: Handler,
    at_once: int,
    is_paused: Callable[[], bool] = lambda: False,
) -> None:
    """Handle one kind of job until cancelled, reconnecting after an outage of the database."""
    while True:
        try:
            if not is_paused():
                await _take_jobs(db, entrypoint, handle, at_once)
        except Exception as error:
            log.warning("The job queue failed, and is being opened again: %r", error)
        await asyncio.sleep(1)


async def _take_jobs(db: Database, entrypoint: str, handle: Handler, at_once: int) -> None:
    async with db.direct_connection() as connection:
        queue = QueueManager(Queries.from_asyncpg_connection(connection))

        @queue.entrypoint(entrypoint)
        async def work(job: Job) -> None:
            await handle(job, queue.shutdown)

        running = asyncio.create_task(
            queue.run(
                batch_size=1,
                max_concurrent_tasks=at_once,
                dequeue_timeout=RETRY_POLL_INTERVAL,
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


class MailKind(enum.StrEnum):
    """A kind of mail. Each member's comment says what to pass to `queue_mail` as `about`."""

    INVITATION = "invitation"  # `about` is an invitation's id.
    RESET = "reset"  # `about` is an email address, which may have no account.
    PROOF = "proof"  # `about` is an email address.
    LOW_BALANCE = "low_balance"  # `about` is a team's id and an admin's id, with a space between.


async def queue_mail(tx: Transaction, letter: MailKind, about: str, language: str) -> None:
    """Queue a mail, which is sent if and only if the transaction commits.

    `language` is used if the recipient has not set a language. Invitations have the lowest
    priority, so that a long list of them does not delay a password reset.
    """
    urgency = int(letter is not MailKind.INVITATION)
    await tx.execute(select(func.queue_mail(letter.value, about, language, urgency)))
