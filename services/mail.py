"""Composes queued mail, and sends it over SMTP.

A mail stays queued until it is sent or has failed. If the mail server rejects it permanently, it
fails at once. After a fault that an operator can fix, it is retried.
"""

import asyncio
import json
import logging
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import aiosmtplib
from pgqueuer import Job, RetryRequested
from sqlalchemy import Update, func, select, text, update

from models.accounts import User
from models.database import Database, Transaction
from models.identities import SIGNING_IN, WORKER
from models.teams import Invitation, MailStatus, Role
from services.accounts.sessions import add_link
from services.jobs import MailKind, keep_taking_jobs
from services.loopback import is_loopback
from services.secrets import hash_secret, new_secret
from services.teams.invitations import find_offer
from services.validation import is_mailable

ROLE_NAMES = {
    "en": ("an editor", "a writer", "an admin", "an owner"),
    "es": ("editor", "escritor", "administrador", "propietario"),
    "zh": ("编辑", "作者", "管理员", "所有者"),
}
# The first line of each mail is its subject.
LETTERS = {
    MailKind.INVITATION: {
        "en": "Join “{team}” on Pasaje\n"
        "{inviter} invites you to the team “{team}”, as {role}. This link works once:",
        "es": "Únete a «{team}» en Pasaje\n"
        "{inviter} te invita al equipo «{team}», como {role}. Este enlace sirve una sola vez:",
        "zh": "加入 Pasaje 上的“{team}”\n"
        "{inviter} 邀请你以{role}身份加入团队“{team}”。此链接只能使用一次：",
    },
    MailKind.RESET: {
        "en": "Choose a new password for Pasaje\n"
        "If you did not ask for this, ignore it. The link works once, within an hour:",
        "es": "Elige una contraseña nueva para Pasaje\n"
        "Si no lo has pedido tú, no hagas nada. El enlace sirve una vez, durante una hora:",
        "zh": "设置 Pasaje 的新密码\n"
        "如果不是你本人申请的，请忽略此邮件。链接一小时内有效，只能使用一次：",
    },
    MailKind.PROOF: {
        "en": "Confirm your address for Pasaje\n"
        "If you made no account, ignore this. Otherwise, open the link within an hour:",
        "es": "Confirma tu dirección en Pasaje\n"
        "Si no has creado ninguna cuenta, no hagas nada. Si sí, abre el enlace antes de una hora:",
        "zh": "确认你在 Pasaje 的邮箱地址\n"
        "如果你没有注册账号，请忽略此邮件。否则请在一小时内打开链接：",
    },
    MailKind.LOW_BALANCE: {
        "en": "“{team}” is running out of credits\n"
        "Credits left: {balance}. Without them, search by meaning stops. Exact words stay free.",
        "es": "«{team}» se está quedando sin créditos\n"
        "Créditos restantes: {balance}. Sin ellos no se puede buscar por significado.",
        "zh": "“{team}”的点数即将用完\n"
        "剩余点数：{balance}。点数用完后无法按意思搜索，精确搜索仍然免费。",
    },
}

SMTP_TIMEOUT_SECONDS = 15
MAX_SMTP_REPLY_CHARACTERS = 300

# These reply codes of RFC 5321 can refuse one recipient or one message. The rest are about the
# session, or are temporary.
REFUSING_CODES = {501, 550, 551, 552, 553, 554, 556}
# The enhanced status codes of RFC 3463, which not every server sends.
ENHANCED_STATUS = re.compile(r"\s*(\d\.\d+\.\d+)")
BAD_RECIPIENT = re.compile(r"5\.1\.(1|2|3|6|10)")
# These statuses blame the sender's address, the server's configuration, a quota, or Microsoft's
# throttling.
BAD_SET_UP = re.compile(r"4\..*|5\.(1\.(7|8|90)|3\.5|4\.5|2\.25\d)")
# A content filter rejects a message with these statuses. The other 5.7.x statuses are about who is
# sending.
BAD_CONTENT = {"5.7.0", "5.7.1", "5.7.7"}
# Words in a reply that indicate a configuration fault. They are needed because Exim and Amazon SES
# send no enhanced status code, and other servers send a vague one.
SET_UP_WORDS = re.compile(
    r"relay|rcpthosts|\bauth\b|authenticat|not authorized|sender|from address|send ?as\b"
    r"|not verified|tls\b|encrypt|\b[he]{2}lo\b|client host|administrative prohibition"
    r"|sending (limit|quota|paused|suspended)|rate limit|storedrv\.submission|configuration set",
    re.IGNORECASE,
)
ADDRESS_OR_LINK = re.compile(r"(?<!\S)\S*(@|://)\S*")

ENTRYPOINT = "send_mail"
JOBS_AT_ONCE = 2
LONGEST_PAUSE_SECONDS = 300
GIVE_UP_AFTER = timedelta(days=7)
BALANCE_POLL_SECONDS = 10
LOW_BALANCE_DETAILS = text("SELECT * FROM describe_warning(:team, :admin)")
# The queue's log keeps the reason for each retry.
QUEUE_STATE = text("""
    SELECT count(*), coalesce(extract(epoch FROM now() - min(created)), 0), (
        SELECT traceback -> 'additional_context' ->> 'reason' FROM pgqueuer_log
        WHERE traceback IS NOT NULL
            AND job_id IN (SELECT id FROM pgqueuer WHERE entrypoint = :entrypoint)
        ORDER BY id DESC LIMIT 1
    ) FROM pgqueuer WHERE entrypoint = :entrypoint
""")

log = logging.getLogger(__name__)


def compose_mail(
    letter: MailKind, language: str, link: str, values: dict[str, object]
) -> tuple[str, str]:
    """Return a mail's subject and body.

    Line breaks are removed from `values`, so that a value cannot pose as another part of the mail.
    """
    said = {
        name: ROLE_NAMES[language][value - 1]
        if isinstance(value, Role)
        else _on_one_line(str(value))
        for name, value in values.items()
    }
    subject, body = (part.format(**said) for part in LETTERS[letter][language].split("\n"))
    return subject, f"{body}\n\n{link}\n"


def _on_one_line(text: str) -> str:
    """Collapse text to one printable line.

    MIME encoded words (`=?…?=`) are broken up, since the mail library could decode one to a line
    break.
    """
    return "".join(filter(str.isprintable, " ".join(text.split()))).replace("=?", "= ?")


class Undeliverable(Exception):
    """The mail server has rejected this mail permanently, so retrying will not help."""


class Deferred(Exception):
    """The mail should be retried: the server is down, busy or wrongly configured."""


@dataclass(frozen=True)
class Smtp:
    """A client for the mail server."""

    url: str = field(repr=False)
    sender: str

    async def send(self, to: str, subject: str, body: str) -> None:
        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = self.sender, to, subject
        message["Date"], message["Auto-Submitted"] = formatdate(), "auto-generated"
        message["Message-ID"] = make_msgid(domain=parseaddr(self.sender)[1].rpartition("@")[2])
        message.set_content(body, cte="quoted-printable")
        try:
            async with self._client() as client:
                await client.send_message(message, recipients=[to])
        except aiosmtplib.SMTPRecipientsRefused as error:
            raise _failure(error.recipients[0], to) from None
        except (aiosmtplib.SMTPException, OSError) as error:
            raise _failure(error, to) from None

    async def check(self) -> None:
        """Test the settings: connect, sign in and send MAIL FROM, but send no mail.

        Raises Deferred on failure.
        """
        sender = parseaddr(self.sender)[1]
        try:
            async with self._client() as client:
                await client.mail(sender, options=[] if sender.isascii() else ["SMTPUTF8"])
        except (aiosmtplib.SMTPException, OSError) as error:
            raise Deferred(_describe(error)) from None

    def _client(self) -> aiosmtplib.SMTP:
        """Create an SMTP client, which uses STARTTLS if the server offers it.

        TLS is required if a password is to be sent to another machine.
        """
        server = urlsplit(self.url)
        is_tls = server.scheme == "smtps"
        needs_tls = bool(server.password) and not is_tls and not is_loopback(self.url)
        return aiosmtplib.SMTP(
            hostname=server.hostname,
            port=server.port,
            username=server.username and unquote(server.username),
            password=server.password and unquote(server.password),
            use_tls=is_tls,
            start_tls=needs_tls or None,
            timeout=SMTP_TIMEOUT_SECONDS,
        )


def _failure(error: Exception, to: str) -> Undeliverable | Deferred:
    kind = Undeliverable if _is_final(error, to) else Deferred
    return kind(_describe(error, to))


def _is_final(error: Exception, to: str) -> bool:
    """Return whether an SMTP error rejects this mail permanently.

    The reply's text is examined too, because a server can report a configuration fault as late as
    the DATA command.
    """
    if isinstance(error, aiosmtplib.SMTPNotSupported):
        return "SMTPUTF8" in error.message and not to.isascii()
    if not isinstance(error, aiosmtplib.SMTPRecipientRefused | aiosmtplib.SMTPDataError):
        return False
    if error.code not in REFUSING_CODES:
        return False
    status = found[1] if (found := ENHANCED_STATUS.match(error.message)) else ""
    if BAD_RECIPIENT.fullmatch(status):
        return "sender address" not in error.message.lower()
    if BAD_SET_UP.fullmatch(status) or SET_UP_WORDS.search(ADDRESS_OR_LINK.sub("", error.message)):
        return False
    if status.startswith("5.7."):
        return isinstance(error, aiosmtplib.SMTPDataError) and status in BAD_CONTENT
    return True


def _describe(error: Exception, to: str | None = None) -> str:
    """Describe an error on one line, without the recipient or the link, which stay out of logs."""
    said = str(error) or type(error).__name__
    if isinstance(error, aiosmtplib.SMTPResponseException):
        said = f"{error.code} {error.message}"
    if to:
        said = re.sub(re.escape(to), "…", said, flags=re.IGNORECASE)
        said = re.sub(r"\S*/(invitations|reset|proof)/\S*", "…", said)
    return "".join(filter(str.isprintable, " ".join(said.split())))[:MAX_SMTP_REPLY_CHARACTERS]


class Mail(NamedTuple):
    to: str
    path: str
    values: dict[str, object]


class MailQueue(NamedTuple):
    waiting: int = 0
    oldest_seconds: float = 0
    # The error of the latest failed attempt, among the mails still queued.
    fault: str | None = None
    refused: int = 0  # The number of open invitations whose mail was rejected permanently.
    refusal: str | None = None  # The mail server's most common reply to those rejected mails.


@dataclass(frozen=True)
class Mailer:
    """The part of the worker that sends queued mail and warns of low balances."""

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
            await asyncio.sleep(BALANCE_POLL_SECONDS)

    async def _work(self, job: Job, _: asyncio.Event) -> None:
        kind, about, language = json.loads(job.payload or b"")
        try:
            await self._attempt(MailKind(kind), about, language, job.created)
        except Exception as error:
            pause = min(LONGEST_PAUSE_SECONDS, 2 ** min(job.attempts, 10))
            reason = str(error) if isinstance(error, Deferred) else repr(error)
            log.warning("A mail (%s) waits %d s: %s", kind, pause, reason)
            raise RetryRequested(timedelta(seconds=pause), reason) from None

    async def _attempt(self, letter: MailKind, about: str, language: str, since: datetime) -> None:
        """Try once to send a mail, and record the outcome. Raise if the mail should be retried."""
        try:
            status, failure = await self._send(letter, about, language), None
        except Undeliverable as error:
            log.error("A mail (%s) was refused for good: %s", letter, error)
            status, failure = MailStatus.FAILED, str(error)
        except Deferred as error:
            if datetime.now(UTC) - since < GIVE_UP_AFTER:
                raise
            log.error(
                "A mail (%s) is given up after %d days: %s", letter, GIVE_UP_AFTER.days, error
            )
            # Store no reason, since teams must not see the server's mail configuration.
            status, failure = MailStatus.FAILED, None
        if status and letter is MailKind.INVITATION:
            async with self.db.transaction(SIGNING_IN) as tx:
                await tx.execute(_unsent(about).values(mail_status=status, mail_failure=failure))

    async def _send(self, letter: MailKind, about: str, language: str) -> MailStatus | None:
        """Send a mail and return its status, or None if there is no longer anything to send."""
        async with self.db.transaction(SIGNING_IN) as tx:
            if (mail := await _prepare(tx, letter, about)) is None:
                return None
            reader = await tx.scalar(select(User).filter_by(email=mail.to))
        if not is_mailable(mail.to) or (reader and reader.is_disabled):
            return MailStatus.FAILED
        language = (reader and reader.language) or language
        await self.smtp.send(
            mail.to, *compose_mail(letter, language, self.site + mail.path, mail.values)
        )
        return MailStatus.SENT


async def read_mail_queue(db: Database) -> MailQueue:
    async with db.transaction(WORKER) as tx:
        waiting, oldest, fault = (await tx.execute(QUEUE_STATE, {"entrypoint": ENTRYPOINT})).one()
    failure = Invitation.mail_failure
    async with db.transaction(SIGNING_IN) as tx:
        refusals = await tx.execute(select(func.count(failure), func.mode().within_group(failure)))
    return MailQueue(waiting, float(oldest), fault, *refusals.one())


def _unsent(invitation_id: str) -> Update:
    """Build an UPDATE that matches the invitation only if its mail has not been sent.

    A job that runs twice then cannot invalidate a link that has already been mailed.
    """
    is_unsent = Invitation.mail_status.is_distinct_from(MailStatus.SENT)
    change = update(Invitation).filter_by(id=invitation_id).where(is_unsent)
    # The sign-in role cannot read the primary key, which synchronizing the session would need.
    return change.execution_options(synchronize_session=False)


async def _prepare(tx: Transaction, letter: MailKind, about: str) -> Mail | None:
    """Make a mail's link and values, or return None if there is no longer anything to send."""
    if letter is MailKind.INVITATION:
        secret = new_secret("invitation")
        await tx.execute(_unsent(about).values(mailed_hash=hash_secret(secret)))
        offer = await find_offer(tx, secret)
        return offer and Mail(offer.email, f"/invitations/{secret}", offer._asdict())
    if letter is MailKind.LOW_BALANCE:
        team_id, admin_id = about.split()
        for to, team, balance in await tx.execute(
            LOW_BALANCE_DETAILS, {"team": team_id, "admin": admin_id}
        ):
            return Mail(to, f"/teams/{team_id}/credits", {"team": team, "balance": balance})
    elif user_id := await tx.scalar(select(User.id).filter_by(email=about)):
        return Mail(about, f"/{letter}/{await add_link(tx, user_id, letter, was_mailed=True)}", {})
    return None
