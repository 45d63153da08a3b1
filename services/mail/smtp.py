"""Talks to the mail server, and tells a final refusal from a fault that can be mended."""

import re
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from urllib.parse import unquote, urlsplit

import aiosmtplib

from services.loopback import is_loopback

SECONDS = 15
LONGEST_REPLY = 300

# These reply codes of RFC 5321 can refuse one recipient or one message. The rest are about the
# session, or are temporary.
REFUSING_CODES = {501, 550, 551, 552, 553, 554, 556}
# The enhanced status codes of RFC 3463, which not every server sends.
STATUS = re.compile(r"\s*(\d\.\d+\.\d+)")
BAD_RECIPIENT = re.compile(r"5\.1\.(1|2|3|6|10)")
# The sender's address, the server's configuration, a sending quota, and Microsoft's throttling.
BAD_SET_UP = re.compile(r"4\..*|5\.(1\.(7|8|90)|3\.5|4\.5|2\.25\d)")
# A filter refuses a message's content with these. Other policies are about who is sending.
BAD_CONTENT = {"5.7.0", "5.7.1", "5.7.7"}
# Exim and Amazon SES send no status, and others send one that says too little.
SET_UP_WORDS = re.compile(
    r"relay|rcpthosts|\bauth\b|authenticat|not authorized|sender|from address|send ?as\b"
    r"|not verified|tls\b|encrypt|\b[he]{2}lo\b|client host|administrative prohibition"
    r"|sending (limit|quota|paused|suspended)|rate limit|storedrv\.submission|configuration set",
    re.IGNORECASE,
)
ADDRESS_OR_LINK = re.compile(r"(?<!\S)\S*(@|://)\S*")


class Undeliverable(Exception):
    """This mail will not be taken, however often it is tried."""


class Deferred(Exception):
    """The server is down or busy, or the set-up has a fault that an operator can mend."""


@dataclass(frozen=True)
class Smtp:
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
        """Connect, sign in and name the sender, without sending a mail. Raises Deferred."""
        sender = parseaddr(self.sender)[1]
        try:
            async with self._client() as client:
                await client.mail(sender, options=[] if sender.isascii() else ["SMTPUTF8"])
        except (aiosmtplib.SMTPException, OSError) as error:
            raise Deferred(_describe(error)) from None

    def _client(self) -> aiosmtplib.SMTP:
        """STARTTLS is used if it is offered, and required before a password crosses a network."""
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
            timeout=SECONDS,
        )


def _failure(error: Exception, to: str) -> Undeliverable | Deferred:
    kind = Undeliverable if _is_final(error, to) else Deferred
    return kind(_describe(error, to))


def _is_final(error: Exception, to: str) -> bool:
    """A server may report a fault of set-up as late as RCPT or DATA, so its reply is read."""
    if isinstance(error, aiosmtplib.SMTPNotSupported):
        return "SMTPUTF8" in error.message and not to.isascii()
    if not isinstance(error, aiosmtplib.SMTPRecipientRefused | aiosmtplib.SMTPDataError):
        return False
    if error.code not in REFUSING_CODES:
        return False
    status = found[1] if (found := STATUS.match(error.message)) else ""
    if BAD_RECIPIENT.fullmatch(status):
        return "sender address" not in error.message.lower()
    if BAD_SET_UP.fullmatch(status) or SET_UP_WORDS.search(ADDRESS_OR_LINK.sub("", error.message)):
        return False
    if status.startswith("5.7."):
        return isinstance(error, aiosmtplib.SMTPDataError) and status in BAD_CONTENT
    return True


def _describe(error: Exception, to: str | None = None) -> str:
    """Say it on one line. A reply may quote the recipient or the link, which stay out of logs."""
    said = str(error) or type(error).__name__
    if isinstance(error, aiosmtplib.SMTPResponseException):
        said = f"{error.code} {error.message}"
    if to:
        said = re.sub(re.escape(to), "…", said, flags=re.IGNORECASE)
        said = re.sub(r"\S*/(invitations|reset|proof)/\S*", "…", said)
    return "".join(filter(str.isprintable, " ".join(said.split())))[:LONGEST_REPLY]
