"""The worker's part that sends mail. A job stays in the queue until it is sent or has failed."""

import asyncio
import json
import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pgqueuer import Job, RetryRequested
from sqlalchemy import Update, func, select, text, update

from models.accounts import User
from models.database import Database, Transaction
from models.identities import SIGNING_IN, WORKER
from models.teams import Invitation, MailStatus
from services.accounts.links import add_link
from services.mail.letters import worded
from services.mail.smtp import Deferred, Smtp, Undeliverable
from services.outbox import Letter
from services.queue import keep_taking_jobs
from services.secrets import hash_secret, new_secret
from services.teams.invitations import describe
from services.validation import is_mailable

ENTRYPOINT = "send_mail"
JOBS_AT_ONCE = 2
LONGEST_PAUSE_SECONDS = 300
LONGEST_WAIT = timedelta(days=7)
BALANCE_SECONDS = 10
WARNING = text("SELECT * FROM describe_warning(:team, :admin)")
# The queue's log keeps the reason for each retry.
WAITING = text("""
    SELECT count(*), coalesce(extract(epoch FROM now() - min(created)), 0), (
        SELECT traceback -> 'additional_context' ->> 'reason' FROM pgqueuer_log
        WHERE traceback IS NOT NULL
            AND job_id IN (SELECT id FROM pgqueuer WHERE entrypoint = :entrypoint)
        ORDER BY id DESC LIMIT 1
    ) FROM pgqueuer WHERE entrypoint = :entrypoint
""")

log = logging.getLogger(__name__)


class Mail(NamedTuple):
    to: str
    path: str
    values: dict[str, object]


class MailQueue(NamedTuple):
    waiting: int = 0
    oldest_seconds: float = 0
    fault: str | None = None  # Why the latest try failed, among the mails that still wait.
    refused: int = 0  # Open invitations whose mail the server has refused for good.
    refusal: str | None = None  # The commonest of its replies to those.


@dataclass(frozen=True)
class Mailer:
    db: Database
    smtp: Smtp
    site: str

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(keep_taking_jobs(self.db, ENTRYPOINT, self._work, JOBS_AT_ONCE))
            tasks.create_task(self._watch_balances())

    async def _watch_balances(self) -> None:
        while True:
            try:
                async with self.db.transaction(SIGNING_IN) as tx:
                    await tx.execute(select(func.queue_warnings()))
            except Exception as error:
                log.warning("Balances could not be checked: %r", error)
            await asyncio.sleep(BALANCE_SECONDS)

    async def _work(self, job: Job, _: asyncio.Event) -> None:
        kind, about, language = json.loads(job.payload or b"")
        try:
            await self._attempt(Letter(kind), about, language, job.created)
        except Exception as error:
            pause = min(LONGEST_PAUSE_SECONDS, 2 ** min(job.attempts, 10))
            reason = str(error) if isinstance(error, Deferred) else repr(error)
            log.warning("A mail (%s) waits %d s: %s", kind, pause, reason)
            raise RetryRequested(timedelta(seconds=pause), reason) from None

    async def _attempt(self, letter: Letter, about: str, language: str, since: datetime) -> None:
        """Try once, and record how it ended. An error means that the mail still waits."""
        try:
            status, failure = await self._send(letter, about, language), None
        except Undeliverable as error:
            log.error("A mail (%s) was refused for good: %s", letter, error)
            status, failure = MailStatus.FAILED, str(error)
        except Deferred as error:
            if datetime.now(UTC) - since < LONGEST_WAIT:
                raise
            log.error("A mail (%s) is given up after %d days: %s", letter, LONGEST_WAIT.days, error)
            status, failure = MailStatus.FAILED, None  # The set-up is not for a team to see.
        if status and letter is Letter.INVITATION:
            async with self.db.transaction(SIGNING_IN) as tx:
                await tx.execute(_unsent(about).values(mail_status=status, mail_failure=failure))

    async def _send(self, letter: Letter, about: str, language: str) -> MailStatus | None:
        """Return None if there is no longer anything to send."""
        async with self.db.transaction(SIGNING_IN) as tx:
            if (mail := await _prepare(tx, letter, about)) is None:
                return None
            reader = await tx.scalar(select(User).filter_by(email=mail.to))
        if not is_mailable(mail.to) or (reader and reader.is_disabled):
            return MailStatus.FAILED
        language = (reader and reader.language) or language
        await self.smtp.send(mail.to, *worded(letter, language, self.site + mail.path, mail.values))
        return MailStatus.SENT


async def read_mail_queue(db: Database) -> MailQueue:
    async with db.transaction(WORKER) as tx:
        waiting, oldest, fault = (await tx.execute(WAITING, {"entrypoint": ENTRYPOINT})).one()
    failure = Invitation.mail_failure
    async with db.transaction(SIGNING_IN) as tx:
        refusals = await tx.execute(select(func.count(failure), func.mode().within_group(failure)))
    return MailQueue(waiting, float(oldest), fault, *refusals.one())


def _unsent(invitation_id: str) -> Update:
    """A job that runs twice must not replace the link that has already been sent."""
    is_unsent = Invitation.mail_status.is_distinct_from(MailStatus.SENT)
    change = update(Invitation).filter_by(id=invitation_id).where(is_unsent)
    return change.execution_options(synchronize_session=False)  # This role cannot read the key.


async def _prepare(tx: Transaction, letter: Letter, about: str) -> Mail | None:
    """None if there is no longer anything to say."""
    if letter is Letter.INVITATION:
        secret = new_secret("invitation")
        await tx.execute(_unsent(about).values(mailed_hash=hash_secret(secret)))
        offer = await describe(tx, secret)
        return offer and Mail(offer.email, f"/invitations/{secret}", offer._asdict())
    if letter is Letter.LOW_BALANCE:
        team_id, admin_id = about.split()
        for to, team, balance in await tx.execute(WARNING, {"team": team_id, "admin": admin_id}):
            return Mail(to, f"/teams/{team_id}/credits", {"team": team, "balance": balance})
    elif user_id := await tx.scalar(select(User.id).filter_by(email=about)):
        return Mail(about, f"/{letter}/{await add_link(tx, user_id, letter, was_mailed=True)}", {})
    return None
