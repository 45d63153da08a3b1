"""Mail through a real mail server."""

import asyncio

import pytest

from pasaje.doctor import Doctor
from pasaje.settings import Settings
from services.mail import Deferred, Smtp, Undeliverable
from tests.support.exim import EXIM, running_exim
from tests.support.installation import Installation
from tests.support.mailbox import SITE
from tests.support.waiting import until
from tests.support.words import fresh_word

pytestmark = pytest.mark.skipif(not EXIM.exists(), reason="Exim is not installed.")

SENDER = "Pasaje <pasaje@example.org>"


@pytest.fixture(scope="module")
def exim():
    with running_exim() as exim:
        yield exim


@pytest.fixture(autouse=True)
def trust(exim, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(exim.authority))


def send(url, to="ana@example.org", subject="Hello", sender=SENDER):
    asyncio.run(Smtp(url, sender).send(to, subject, "¿Vienes?"))


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
def test_mail_goes_over_tls_with_a_password(exim, scheme):
    to = f"{fresh_word()}@example.org"
    send(exim.url(scheme), to)
    assert [body.split()[-1] for body in exim.bodies_to(to)] == ["¿Vienes?"]
    assert " P=esmtpsa " in exim.log().splitlines()[-1]


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
def test_mail_waits_while_the_certificate_is_not_trusted(exim, scheme, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(Deferred, match="certificate verify failed"):
        send(exim.url(scheme))


def test_mail_waits_for_a_password_a_right_one_and_a_right_sender(exim):
    with pytest.raises(Deferred, match="550 relay not permitted"):
        send(exim.url(login=""))
    with pytest.raises(Deferred, match="535 Incorrect authentication"):
        send(exim.url(login="a%40b:wrong@"))
    with pytest.raises(Deferred, match="550 Sender verify failed"):
        send(exim.url(), sender="pasaje@example.com")


def test_a_refused_recipient_or_message_is_final(exim):
    with pytest.raises(Undeliverable, match="550 Unrouteable address"):
        send(exim.url(), to="unknown@example.org")
    with pytest.raises(Undeliverable, match="554 This message looks like spam"):
        send(exim.url(), subject="You won the lottery")


def test_the_doctor_names_a_fault_of_set_up_and_the_mail_goes_once_it_is_mended(
    exim, postgres, model, capsys
):
    url, guest = postgres.migrated_database(), f"{fresh_word()}@example.org"
    settings = {"public_url": SITE, "mail_from": SENDER}

    def diagnosis(smtp_url):
        urls = {"database_url": url, "embedding_url": model.url, "smtp_url": smtp_url}
        asyncio.run(Doctor(Settings(**urls, **settings)).run())
        lines = capsys.readouterr().out.splitlines()
        return next(line for line in lines if " mail: " in line)

    with Installation(postgres, model, url, smtp_url=exim.url(login=""), **settings) as pasaje:
        owner = pasaje.user()
        for email in (guest, "unknown@example.org"):
            owner.invite(owner.new_team(), email, "WRITER")
        until(lambda: pasaje.sql("SELECT FROM pgqueuer WHERE attempts > 0"))
    assert diagnosis(exim.url(login="")).startswith(
        "MEND  mail: Mail waits (2 queued). The last try: “550 relay not permitted”"
    )
    with Installation(postgres, model, url, smtp_url=exim.url(), **settings) as pasaje:
        until(lambda: not pasaje.sql("SELECT FROM pgqueuer WHERE entrypoint = 'send_mail'"))
        (body,) = exim.bodies_to(guest)
        secret = body.split()[-1].rpartition("/")[2]
        assert pasaje.nobody.get_in("joinWithInvitation", secret=secret, password="long enough")
    assert diagnosis(exim.url()) == (
        "ok    mail: the mail server accepts the sender; it refused 1 of the open invitations, "
        "as with “550 Unrouteable address”"
    )
    assert "MEND  mail: The mail server fails: “535" in diagnosis(exim.url(login="a:wrong@"))
