"""Which replies end a mail. They are shortened from those of the servers named beside them."""

import asyncio

import pytest

from services import mail
from services.mail import Deferred, Smtp, Undeliverable
from tests.support.mailbox import Mailbox

TO = "relay.sender@example.org"
WAIT = [
    ("RCPT", "550 relay not permitted"),  # Exim
    ("RCPT", "550 Administrative prohibition"),
    ("DATA", "550 Administrative prohibition"),
    ("RCPT", f"554 5.7.1 <{TO}>: Relay access denied"),  # Postfix
    ("RCPT", f"554 5.7.1 <{TO}>: Recipient address rejected: Access denied"),
    ("RCPT", "553 5.7.1 <a@b.org>: Sender address rejected: not owned by user"),
    ("RCPT", "550 5.1.0 <a@b.org>: Sender address rejected: User unknown"),
    ("RCPT", "504 5.5.2 <box>: Helo command rejected: need fully-qualified hostname"),
    ("RCPT", f"450 4.2.0 <{TO}>: Recipient address rejected: Greylisted"),
    ("RCPT", "530 5.7.0 Must issue a STARTTLS command first"),
    ("DATA", "550 5.4.5 Daily user sending limit exceeded"),  # Gmail
    ("DATA", "550-5.7.26 This mail has been blocked\r\n550 5.7.26 by a DMARC policy"),
    ("RCPT", "550 5.7.54 SMTP; Unable to relay recipient in non-accepted domain"),  # Microsoft
    ("DATA", "554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException"),
    ("DATA", "554 5.2.252 SendAsDenied; a@b.org not allowed to send as c@b.org"),
    ("DATA", "550 5.1.8 Access denied, bad outbound sender"),
    ("DATA", "554 Message rejected: Email address is not verified."),  # Amazon SES
    ("DATA", "554 Access denied: User is not authorized to perform ses:SendRawEmail"),
    ("DATA", "454 Throttling failure: Maximum sending rate exceeded"),
]
END = [
    ("RCPT", "550 Unrouteable address"),  # Exim
    ("RCPT", f"550 <{TO}>: no such user"),
    ("DATA", "552 Message size exceeds maximum permitted"),
    ("RCPT", f"550 5.1.1 <{TO}>: User unknown in relay recipient table"),  # Postfix
    ("RCPT", "501 5.1.3 Bad recipient address syntax"),
    ("RCPT", "556 5.1.10 Domain does not accept mail (nullMX)"),
    ("DATA", "554 5.7.1 Spam message rejected"),
    ("DATA", "554 5.6.0 Message content rejected"),
    ("RCPT", "552 5.2.2 The email account that you tried to reach is over quota"),  # Gmail
    ("DATA", "552 5.7.0 This message was blocked because of its content"),
    ("RCPT", "550 5.4.1 Recipient address rejected: Access denied"),  # Microsoft
    ("DATA", "554 Transaction failed: Address contains illegal characters"),  # Amazon SES
    ("DATA", "554 Transaction failed"),
]


@pytest.fixture(scope="module")
def mailbox():
    with Mailbox() as mailbox:
        yield mailbox


def send(mailbox, to):
    server = Smtp(mailbox.settings["smtp_url"], mailbox.settings["mail_from"])
    asyncio.run(server.send(to, "Hello", "Hello."))


def failure(mailbox, command, reply):
    mailbox.refusals, mailbox.refusals_of_data = {}, {}
    (mailbox.refusals if command == "RCPT" else mailbox.refusals_of_data)[TO] = reply
    with pytest.raises((Deferred, Undeliverable), match=f"^{reply[:3]} ") as raised:
        send(mailbox, TO)
    return raised.value


@pytest.mark.parametrize(("command", "reply"), WAIT)
def test_a_fault_of_set_up_or_a_busy_server_defers_a_mail(mailbox, command, reply):
    assert isinstance(failure(mailbox, command, reply), Deferred)


@pytest.mark.parametrize(("command", "reply"), END)
def test_a_refusal_of_one_recipient_or_message_ends_a_mail(mailbox, command, reply):
    assert isinstance(failure(mailbox, command, reply), Undeliverable)


def test_a_reply_is_kept_without_the_recipient_and_the_link(mailbox):
    reply = f"554 <{TO.upper()}>: https://example.org/reset/secret is listed"
    assert str(failure(mailbox, "DATA", reply)) == "554 <…>: … is listed"


def test_a_server_without_tls_is_not_blamed_on_an_accented_address(mailbox, monkeypatch):
    monkeypatch.setattr(mail, "is_loopback", lambda url: False)
    with pytest.raises(Deferred, match="STARTTLS"):
        send(mailbox, "iñigo@example.org")
