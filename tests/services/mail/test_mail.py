from datetime import timedelta

import pytest

from services import mail
from services.indexing.jobs import read_backlog
from tests.support.browsing import Visitor, visitor_of
from tests.support.client import outcome, refused
from tests.support.installation import Installation
from tests.support.mailbox import SITE, Mailbox
from tests.support.waiting import until
from tests.support.words import fresh_word

PASSWORD = "long enough"
WAITING = "SELECT attempts FROM pgqueuer WHERE entrypoint = 'send_mail'"


@pytest.fixture(scope="module")
def mailbox():
    with Mailbox() as mailbox:
        yield mailbox


@pytest.fixture(scope="module")
def pasaje(postgres, model, mailbox):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mail, "BALANCE_POLL_SECONDS", 0.2)
        with Installation(postgres, model, public_url=SITE, **mailbox.settings) as pasaje:
            yield pasaje


def is_proved(user):
    return user.query("{ viewer { addressIsProved } }")["viewer"]["addressIsProved"]


def test_only_the_mailed_invitation_proves_an_address(pasaje, owner, team, mailbox):
    by_mail, by_hand = (f"{fresh_word()}@example.org" for _ in range(2))
    owner.invite(team, by_mail, "WRITER")
    secrets = owner.invite(team, by_hand, "WRITER"), mailbox.secret_to(by_mail)
    joined = [
        pasaje.nobody.get_in("joinWithInvitation", secret=one, password=PASSWORD) for one in secrets
    ]
    assert list(map(is_proved, joined)) == [False, True]


def test_a_mail_is_in_its_reader_s_language_and_a_name_stays_text(pasaje, owner, mailbox):
    team, reader = owner.new_team("林\r\nBcc: a@example.org =?utf-8?q?=0A?= {role}"), pasaje.user()
    reader.call("setLanguage", language="es")
    owner.invite(team, reader.email, "ADMIN")
    message = mailbox.next_to(reader.email)
    assert message["Subject"] == "Únete a «林 Bcc: a@example.org = ?utf-8?q?=0A?= {role}» en Pasaje"
    assert ("como administrador" in message.get_content(), message["Bcc"]) == (True, None)


def test_a_reset_works_once_ends_other_access_and_survives_a_preview(pasaje, owner, mailbox):
    token, nobody = owner.with_token(), f"{fresh_word()}@example.org"
    for email in (nobody, owner.email, owner.email):
        pasaje.nobody.call("requestPasswordReset", email=email)
    first, second = mailbox.link_to(owner.email), mailbox.link_to(owner.email)
    assert Visitor(pasaje.url).get(first).status == 200
    with refused("INVALID"):
        pasaje.nobody.call("resetPassword", secret=first.rpartition("/")[2], password="short")
    pasaje.nobody.call("resetPassword", secret=first.rpartition("/")[2], password=PASSWORD)
    for link in (first, second):
        with refused("NOT_FOUND", "link_unusable"):
            pasaje.nobody.call("resetPassword", secret=link.rpartition("/")[2], password=PASSWORD)
    assert pasaje.nobody.get_in("signIn", email=owner.email, password=PASSWORD).is_signed_in
    assert (token.is_signed_in, is_proved(owner), mailbox.to(nobody)) == (False, True, [])


def test_resets_are_throttled_alike_with_or_without_an_account_and_a_link_expires(
    pasaje, owner, mailbox
):
    for email in (owner.email, f"{fresh_word()}@example.org"):
        answers = [
            outcome(pasaje.nobody.call, "requestPasswordReset", email=email) for _ in range(6)
        ]
        assert answers == ["OK"] * 5 + ["RATE_LIMITED"]
    secret = mailbox.secret_to(owner.email)
    pasaje.sql("UPDATE account_links SET expires_at = now()")
    assert (
        outcome(pasaje.nobody.call, "resetPassword", secret=secret, password=PASSWORD)
        == "NOT_FOUND"
    )


def test_a_proof_counts_only_in_its_own_account_and_resets_nothing(pasaje, owner, mailbox):
    owner.query("mutation { requestAddressProof { __typename } }")
    secret = mailbox.secret_to(owner.email)
    assert outcome(pasaje.user().call, "proveAddress", secret=secret) == "NOT_FOUND"
    assert (
        outcome(pasaje.nobody.call, "resetPassword", secret=secret, password=PASSWORD)
        == "NOT_FOUND"
    )
    assert not is_proved(owner)
    owner.call("proveAddress", secret=secret)
    assert is_proved(owner)


def test_a_server_that_is_down_delays_mail_and_a_dead_address_holds_up_none(
    pasaje, owner, team, mailbox
):
    late, dead = (f"{fresh_word()}@example.org" for _ in range(2))
    mailbox.refusals[dead] = "550 5.1.1 No such mailbox"
    until(lambda: not pasaje.sql(WAITING))
    mailbox.__exit__()
    for email in (dead, late):
        owner.invite(team, email, "EDITOR")
    until(lambda: min(pasaje.sql(WAITING)) >= (1,))
    mailbox.__enter__()
    assert "invites you" in Visitor(pasaje.url).get(mailbox.link_to(late)).text()
    until(lambda: not pasaje.sql(WAITING))
    assert mailbox.refused == [dead]


def test_admins_are_warned_once_each_time_that_the_balance_falls_low(
    pasaje, owner, member, team, mailbox
):
    writer, was_warned = member("WRITER"), f"SELECT was_warned FROM teams WHERE id = '{team}'"
    for below in (1001, 0, 1001):
        owner.call("setCreditWarning", teamToken=team, warnBelow=below)
        until(
            lambda below=below: pasaje.sql(was_warned) == [(below > 0,)] and not pasaje.sql(WAITING)
        )
    assert [one.get_content()[:18] for one in mailbox.to(owner.email)] == ["Credits left: 1000"] * 2
    assert not any("credits" in one["Subject"] for one in mailbox.to(writer.email))
    assert "running out: 1,000 left" in visitor_of(owner).get(f"/teams/{team}").text()


def invite(owner, team, email, role="EDITOR"):
    values = {"teamToken": team, "email": email, "role": role}
    token = owner.call("createInvitation", "... on Invitation { token }", **values)["token"]
    return {"teamToken": team, "invitationToken": token}


def mail_of(owner, invitation):
    fields = "... on Invitation { mailStatus mailFailure }"
    found = owner.query(f'{{ node(id: "{invitation["invitationToken"]}") {{ {fields} }} }}')
    return tuple(found["node"].values())


def test_an_admin_sees_a_failed_mail_and_resends_it(pasaje, owner, team, mailbox):
    guest, members = f"{fresh_word()}@example.org", f"/teams/{team}/members"
    mailbox.refusals_of_data[guest] = "554 Transaction failed"
    invitation = invite(owner, team, guest)
    until(lambda: not pasaje.sql(WAITING))
    assert mail_of(owner, invitation) == ("FAILED", "554 Transaction failed")
    page = visitor_of(owner).get(members)
    assert "Mail failed" in page.text()
    assert "554 Transaction failed" in page.text()

    del mailbox.refusals_of_data[guest]
    page.press(f"Resend: {guest}")
    until(lambda: mail_of(owner, invitation) == ("SENT", None))
    text = visitor_of(owner).get(members).text()
    assert ("Mail sent" in text, "Resend" in text) == (True, False)
    with refused("CONFLICT", "invitation_sent"):
        owner.call("resendInvitation", **invitation)
    assert "invites you" in Visitor(pasaje.url).get(mailbox.link_to(guest)).text()


def test_resending_a_waiting_mail_tries_it_at_once_and_it_arrives_once(
    pasaje, owner, team, mailbox
):
    guest = f"{fresh_word()}@example.org"
    mailbox.refusals[guest] = "550 relay not permitted"
    invitation = invite(owner, team, guest)
    put_off = "UPDATE pgqueuer SET execute_after = now() + interval '1 hour' WHERE attempts > 0"
    until(lambda: pasaje.sql(f"{put_off} AND status = 'queued' RETURNING id"))
    assert mail_of(owner, invitation) == ("WAITING", None)
    assert "Mail waiting" in visitor_of(owner).get(f"/teams/{team}/members").text()
    assert pasaje.run(read_backlog, pasaje.db).jobs == 0

    del mailbox.refusals[guest]
    owner.call("resendInvitation", **invitation)
    until(lambda: not pasaje.sql(WAITING))
    assert (mail_of(owner, invitation), len(mailbox.to(guest))) == (("SENT", None), 1)


def test_a_mail_that_has_waited_too_long_fails_and_hides_the_set_up(
    owner, team, mailbox, monkeypatch
):
    monkeypatch.setattr(mail, "GIVE_UP_AFTER", timedelta(0))
    guest = f"{fresh_word()}@example.org"
    mailbox.refusals[guest] = "550 relay not permitted"
    invitation = invite(owner, team, guest)
    until(lambda: mail_of(owner, invitation) == ("FAILED", None))


def test_only_an_owner_resends_to_an_owner_and_each_counts_towards_the_day_s_mail(
    postgres, model, mailbox
):
    settings = {"public_url": SITE, "max_invitations": 3, **mailbox.settings}
    with Installation(postgres, model, with_worker=False, **settings) as pasaje:
        team = (owner := pasaje.user()).new_team()
        admin = owner.add(team, pasaje.user(), "ADMIN")
        invitation = invite(owner, team, "heir@example.org", "OWNER")
        assert outcome(admin.call, "resendInvitation", **invitation) == "FORBIDDEN"
        pasaje.sql_as(admin, f"SELECT resend_invitation('{invitation['invitationToken']}', 'en')")
        assert not pasaje.sql("SELECT FROM audit_events WHERE action = 'invitation.resent'")
        answers = [outcome(owner.call, "resendInvitation", **invitation) for _ in range(2)]
        assert answers == ["OK", "TOO_LARGE"]
