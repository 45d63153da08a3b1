from concurrent.futures import ThreadPoolExecutor

import pytest

from services.accounts import passwords
from services.errors import Unauthenticated
from tests.support.client import in_hours, outcome, refused
from tests.support.installation import Installation
from tests.support.words import fresh_word

PASSWORD = "contraseña larga"


@pytest.fixture
def email():
    return f"{fresh_word()}@example.org"


@pytest.fixture
def joined(pasaje, owner, team, email):
    secret = owner.invite(team, email.title(), "WRITER")
    return pasaje.nobody.get_in("joinWithInvitation", secret=secret, password=PASSWORD)


def sign_in(pasaje, email, password=PASSWORD):
    return pasaje.nobody.get_in("signIn", email=email, password=password)


def test_an_invited_person_joins_with_a_password_that_is_stored_with_argon2(pasaje, joined, team):
    assert joined.team(team, "viewerRole") == {"viewerRole": "WRITER"}
    ((stored,),) = pasaje.sql("SELECT hash FROM passwords WHERE user_id = $1", joined.token)
    assert stored.startswith("$argon2id$")


def test_an_address_in_any_letter_case_is_one_person(pasaje, owner, joined, email):
    assert sign_in(pasaje, email.upper(), "contrasen\u0303a larga").token == joined.token
    other_team = owner.new_team()
    joined.call("acceptInvitation", secret=owner.invite(other_team, email.title(), "EDITOR"))
    assert joined.team(other_team, "viewerRole") == {"viewerRole": "EDITOR"}


def test_an_invitation_cannot_take_over_an_account_that_exists(pasaje, owner, team):
    victim = pasaje.user()
    secret = owner.invite(team, victim.email, "EDITOR")
    with refused("CONFLICT", "account_exists"):
        pasaje.nobody.call("joinWithInvitation", secret=secret, password=PASSWORD)
    assert outcome(sign_in, pasaje, victim.email) == "UNAUTHENTICATED"
    victim.call("acceptInvitation", secret=secret)


def test_joining_works_once_and_a_refusal_makes_no_account(pasaje, owner, team, email):
    def join(secret, password=PASSWORD):
        return outcome(pasaje.nobody.call, "joinWithInvitation", secret=secret, password=password)

    secret = owner.invite(team, email, "EDITOR")
    assert (join(secret, "short"), join("unknown")) == ("INVALID", "NOT_FOUND")
    assert pasaje.sql("SELECT 1 FROM users WHERE email = $1", email) == []
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(join, [secret] * 3)).count("OK") == 1


def test_sign_up_is_closed_unless_the_setting_opens_it(pasaje, postgres, model, email):
    assert outcome(pasaje.nobody.call, "signUp", email=email, password=PASSWORD) == "FORBIDDEN"
    with Installation(postgres, model, open_sign_up=True) as opened:
        assert opened.nobody.get_in("signUp", email=email, password=PASSWORD).new_team()
        again = outcome(opened.nobody.call, "signUp", email=email.upper(), password=PASSWORD)
        assert again == "CONFLICT"


def test_a_wrong_password_and_an_unknown_address_get_the_same_answer_and_the_same_work(
    pasaje, joined, monkeypatch
):
    verify, checked, answers = passwords.PasswordHasher.verify, [], set()
    monkeypatch.setattr(
        passwords.PasswordHasher, "verify", lambda *args: checked.append(1) or verify(*args)
    )
    for address in (joined.email, pasaje.user().email, "unknown@example.org"):
        with refused("UNAUTHENTICATED") as raised:
            sign_in(pasaje, address, "wrong \ud800\0")
        answers.add(str(raised.value))
    assert (len(answers), len(checked)) == (1, 3)


@pytest.mark.parametrize("has_account", [True, False])
def test_after_ten_wrong_passwords_an_address_must_wait(pasaje, joined, has_account):
    email = joined.email if has_account else f"no-{joined.email}"
    with ThreadPoolExecutor(14) as pool:
        results = list(pool.map(lambda _: outcome(sign_in, pasaje, email, "wrong"), range(14)))
    assert sorted(results) == ["RATE_LIMITED"] * 4 + ["UNAUTHENTICATED"] * 10
    with refused("RATE_LIMITED", "too_many_wrong_passwords") as raised:
        sign_in(pasaje, email.upper())
    assert raised.value.values["seconds"] > 0
    pasaje.sql("UPDATE rate_counters SET ends_at = now()")
    assert outcome(sign_in, pasaje, email) == ("OK" if has_account else "UNAUTHENTICATED")


def test_right_passwords_do_not_count_towards_the_throttle(pasaje, joined):
    assert {outcome(sign_in, pasaje, joined.email) for _ in range(11)} == {"OK"}


def test_one_client_cannot_try_many_addresses(postgres, model):
    with Installation(postgres, model) as pasaje:
        assert outcome(sign_in, pasaje, "first@example.org") == "UNAUTHENTICATED"
        pasaje.sql("UPDATE rate_counters SET count = 100")
        with refused("RATE_LIMITED", "too_many_sign_ins"):
            sign_in(pasaje, "second@example.org")


def test_signing_out_ends_that_session_alone(pasaje, joined):
    other = sign_in(pasaje, joined.email)
    joined.query("mutation { signOut { __typename } }")
    assert (joined.is_signed_in, other.is_signed_in) == (False, True)


def test_changing_the_password_needs_the_current_one_and_ends_other_sessions(pasaje, joined):
    other, assistant = sign_in(pasaje, joined.email), joined.with_token()
    for wrong in ({}, {"currentPassword": "wrong"}):
        assert outcome(joined.call, "changePassword", newPassword="a new one", **wrong) == "INVALID"
    joined.call("changePassword", currentPassword=PASSWORD, newPassword="a new one")
    assert [user.is_signed_in for user in (joined, other, assistant)] == [True, False, True]
    assert outcome(sign_in, pasaje, joined.email) == "UNAUTHENTICATED"
    assert sign_in(pasaje, joined.email, "a new one").is_signed_in


def test_a_reset_revokes_what_the_old_password_could_have_made(pasaje, owner):
    owner.call("changePassword", newPassword=PASSWORD)
    session = sign_in(pasaje, owner.email)
    planted = session.with_token(fullAccess=True)
    pasaje.run(pasaje.services.users.reset_password, owner.email, "from the operator")
    assert [user.is_signed_in for user in (session, planted, owner)] == [False, False, True]
    assert sign_in(pasaje, owner.email, "from the operator").is_signed_in


def test_tokens_are_listed_with_their_last_use_until_revoked(owner):
    def newest():
        return owner.query("{ accessTokens { nodes { name fullAccess lastUsedAt } } }")[
            "accessTokens"
        ]["nodes"][0]

    assistant = owner.with_token()
    assert newest() == {"name": "Test", "fullAccess": False, "lastUsedAt": None}
    assert assistant.is_signed_in
    assert newest()["lastUsedAt"]
    owner.call("revokeAccessToken", token=assistant.access_token)
    assert (assistant.is_signed_in, newest()["name"]) == (False, "Command line")


def test_nobody_revokes_another_users_token(pasaje, owner):
    assistant = owner.with_token()
    assert (
        outcome(pasaje.user().call, "revokeAccessToken", token=assistant.access_token)
        == "NOT_FOUND"
    )
    assert assistant.is_signed_in


def test_an_expired_token_is_401(pasaje, owner):
    brief = owner.with_token(expiresAt=in_hours(1))
    assert brief.is_signed_in
    earlier = "UPDATE access_tokens SET expires_at = expires_at - interval '1 hour' WHERE id = $1"
    pasaje.sql(earlier, brief.access_token)
    assert not brief.is_signed_in


@pytest.mark.parametrize(
    ("scope", "code"),
    [
        ({"fullAccess": True, "readOnly": True}, "INVALID"),
        ({"bookTokens": []}, "INVALID"),
        ({"bookTokens": ["bk_unknown"]}, "NOT_FOUND"),
        ({"expiresAt": in_hours(-1)}, "INVALID"),
        ({"expiresAt": "2999-01-01T00:00:00"}, "INVALID"),
        ({"expiresAt": "9999-12-31T23:59:59-12:00"}, "INVALID"),
    ],
)
def test_a_scope_that_makes_no_sense_is_refused(owner, scope, code):
    assert outcome(owner.with_token, **scope) == code


def test_to_a_token_for_some_books_others_and_their_teams_do_not_exist(owner, team):
    inside, beside, _ = (owner.new_book(its) for its in (team, team, owner.new_team()))
    scoped = owner.with_token(bookTokens=[inside])
    seen = scoped.query("{ teams { nodes { token books { nodes { token } } } } }")["teams"]["nodes"]
    assert seen == [{"token": team, "books": {"nodes": [{"token": inside}]}}]
    assert (
        outcome(scoped.write, beside, {"a.md": ""})
        == outcome(scoped.ask, beside, "a")
        == "NOT_FOUND"
    )
    assert outcome(scoped.new_book, team) == "FORBIDDEN"


def test_a_token_follows_its_users_role_and_membership(owner, team, member):
    writer, book = member("WRITER"), owner.new_book(team)
    scoped = writer.with_token(bookTokens=[book])
    scoped.write(book, {"a.md": "Mine."})
    owner.set_role(team, writer, "EDITOR")
    assert outcome(scoped.write, book, {"a.md": "Again."}) == "FORBIDDEN"
    owner.remove(team, writer)
    assert scoped.book(book, "title") is None


def test_a_scoped_token_makes_no_confidential_file_and_an_operators_grants_nothing(
    pasaje, owner, team
):
    with refused("FORBIDDEN", "confidential_file"):
        owner.with_token().new_book(team, {"skills/a.md": "Fee."}, kind="KNOWLEDGE")
    assert outcome(pasaje.operator.with_token().grant, team, 5) == "NOT_FOUND"
    assert owner.balance(team) == 1000


def test_a_token_that_is_revoked_while_its_request_runs_sets_no_password(pasaje, owner):
    stolen = owner.with_token(fullAccess=True)
    caller = pasaje.run(pasaje.services.tokens.authenticate, stolen.secret)
    owner.call("revokeAccessToken", token=stolen.access_token)
    with pytest.raises(Unauthenticated):
        pasaje.run(pasaje.services.sessions.change_password, caller, None, PASSWORD)
    assert outcome(sign_in, pasaje, owner.email) == "UNAUTHENTICATED"
