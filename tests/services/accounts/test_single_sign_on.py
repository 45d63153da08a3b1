"""Whose domain counts, and how long the provider's word lasts. Its claims are given directly."""

import pytest

from tests.support.browsing import Visitor
from tests.support.client import HTTP, User, outcome, refused
from tests.support.installation import Installation
from tests.support.oauth import Connector
from tests.support.words import fresh_word

PROVIDER = {
    "oidc_issuer": "https://provider.invalid",
    "oidc_client_id": "pasaje",
    "oidc_client_secret": "secret",
    "oidc_domains": "Listed.example, other.example",
}
PASS_TIME = """
    UPDATE access_tokens
    SET confirmed_at = confirmed_at - $2 * interval '1 hour',
        expires_at = expires_at - $2 * interval '1 hour'
    WHERE user_id = $1
"""


@pytest.fixture(scope="module")
def pasaje(postgres, model):
    with Installation(postgres, model, with_worker=False, **PROVIDER) as pasaje:
        yield pasaje


@pytest.fixture
def sign_on(pasaje):
    def as_(email, **more):
        service = pasaje.services.single_sign_on
        claims = {"iss": "provider", "sub": email, "email": email, "email_verified": True, **more}
        session, _ = pasaje.run(service.sign_in, service.provider._person(claims, claims), None)
        return User(pasaje.url, session.access.secret, email)

    return as_


@pytest.fixture
def invited(owner, team, sign_on):
    """Someone new, who has come through the provider."""

    def at(domain, **claims):
        owner.invite(team, email := f"{fresh_word()}@{domain}", "EDITOR")
        return sign_on(email, **claims)

    return at


def let_in(owner, team, domain):
    return outcome(owner.call, "setSingleSignOn", teamToken=team, required=False, domain=domain)


@pytest.mark.parametrize(
    ("domain", "claims", "result"),
    [
        ("gmail.com", {}, "FORBIDDEN"),
        ("personal.example", {}, "FORBIDDEN"),
        ("gmail.com", {"hd": "firm.example"}, "FORBIDDEN"),
        ("outlook.com", {"tid": "any", "xms_edov": True}, "FORBIDDEN"),
        ("firm.example", {"hd": "Firm.example"}, "OK"),
        ("listed.example", {}, "OK"),
    ],
)
def test_an_owner_lets_in_only_a_domain_that_is_vouched_for(
    pasaje, invited, domain, claims, result
):
    owner = invited(domain, **claims)
    team = owner.new_team()
    pasaje.sql_as(owner, f"SELECT set_single_sign_on('{team}', false, '{domain}')")
    assert owner.team(team, "domain")["domain"] == (domain if result == "OK" else None)
    assert let_in(owner, owner.new_team(), domain) == result


def test_a_stored_domain_lets_in_only_those_who_are_vouched_for(pasaje, invited, sign_on):
    domain, team = f"{fresh_word()}.example", pasaje.user().new_team()
    pasaje.sql("UPDATE teams SET domain = $2 WHERE id = $1", team, domain)
    with refused("FORBIDDEN", "sso_not_expected"):
        sign_on(f"stranger@{domain}")
    assert invited(domain).team(team, "name") is None
    assert sign_on(f"marta@{domain}", hd=domain).team(team, "viewerRole") == {
        "viewerRole": "EDITOR"
    }


def test_someone_who_is_no_longer_vouched_for_joins_nothing_more(pasaje, invited, sign_on):
    domain, team = f"{fresh_word()}.example", pasaje.user().new_team()
    former = invited(domain, hd=domain)
    pasaje.sql("UPDATE teams SET domain = $2 WHERE id = $1", team, domain)
    assert sign_on(former.email).team(team, "name") is None


def test_sessions_end_and_tokens_rest_until_the_next_sign_in(pasaje, invited, sign_on):
    session = invited("example.org")
    user, team, elsewhere = session.token, session.new_team(), session.new_book(session.new_team())
    book, connector = session.new_book(team), Connector(pasaje.url)
    session.call("setSingleSignOn", teamToken=team, required=True)
    token, narrow = session.with_token(fullAccess=True), session.with_token(bookTokens=[elsewhere])
    assistant = User(pasaje.url, connector.exchange(connector.code(session))["access_token"])
    caller = pasaje.run(pasaje.services.tokens.authenticate, token.secret)
    by_operator = User(pasaje.url, pasaje.run(pasaje.services.users.issue_token, session.email))
    kept = by_operator, by_operator.with_token()

    pasaje.sql(PASS_TIME, user, 11)
    assert session.is_signed_in
    pasaje.sql(PASS_TIME, user, 1)
    assert not session.is_signed_in
    pasaje.sql(PASS_TIME, user, 29 * 24)
    resting = token, token.with_token(), assistant  # A younger token gains no time.
    assert all(one.book(book, "title") for one in resting)

    pasaje.sql(PASS_TIME, user, 12)
    for one in resting:
        with refused("FORBIDDEN", "token_resting"):
            one.book(book, "title")
    over_mcp = HTTP.post(
        f"{pasaje.url}/mcp", json={}, headers={"Authorization": f"Bearer {assistant.secret}"}
    )
    assert (over_mcp.status_code, "token_resting" in over_mcp.text) == (403, True)
    assert pasaje.run(pasaje.services.library.books, caller, [book]) == {}  # By the policies.
    assert narrow.book(elsewhere, "title")
    assert all(one.book(book, "title") for one in kept)
    link = pasaje.run(pasaje.services.users.issue_link, session.email)
    browser = Visitor(pasaje.url)
    browser.get(f"/sign-in/{link}").press("Sign in")
    assert browser.get(f"/books/{book}").status == 200
    assert outcome(token.book, book, "title") == "FORBIDDEN"

    sign_on(session.email)
    assert all(one.book(book, "title") for one in resting)


def test_a_token_cannot_store_one_that_is_better_vouched_for(pasaje, invited):
    session = invited("example.org")
    pasaje.sql_as(
        session,
        "INSERT INTO access_tokens (id, user_id, secret_hash, name, origin, full_access, "
        "read_only, is_vouched) "
        "VALUES ('at_x', caller_id(), 'x', 'x', 'COMMAND_LINE', true, false, true)",
    )
    times = "SELECT DISTINCT confirmed_at IS NULL FROM access_tokens WHERE user_id = $1"
    assert pasaje.sql(times, session.token) == [(False,)]
