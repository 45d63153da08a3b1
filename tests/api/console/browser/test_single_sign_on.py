import pytest
from playwright.sync_api import expect

from pasaje.http import listen, local_url
from tests.support.browsing import Visitor, visitor_of
from tests.support.client import User, outcome
from tests.support.identity_provider import identity_provider
from tests.support.installation import Installation
from tests.support.words import fresh_word

PASSWORD = "long enough"


@pytest.fixture(scope="module")
def listener():
    return listen("127.0.0.1", 0)


@pytest.fixture(scope="module")
def provider(listener):
    with identity_provider(local_url(listener)) as provider:
        yield provider


@pytest.fixture(scope="module")
def pasaje(postgres, model, listener, provider):
    with Installation(postgres, model, listener=listener, **provider.settings) as pasaje:
        yield pasaje


@pytest.fixture
def sign_on(pasaje, provider, new_tab):
    """Gives the session that it ends with, which has the tab."""

    def as_(email, already=None, page="/sign-in"):
        tab = new_tab(already, viewport={"width": 360, "height": 740})
        provider.sign_in(tab, email)
        tab.goto("/account" if already else page)
        with tab.expect_response("**/sso/callback?*"):
            tab.get_by_role("link", name="single sign-on").click()
        tab.wait_for_selector("a.brand")
        cookies = {cookie["name"]: cookie["value"] for cookie in tab.context.cookies()}
        user = User(pasaje.url, cookies.get("pasaje_session"), email)
        user.tab = tab
        return user

    return as_


def test_whoever_made_an_account_for_anothers_address_loses_it(pasaje, owner, team, sign_on):
    email = f"{fresh_word()}@example.org"
    secret = owner.invite(team, email, "EDITOR")
    squatter = pasaje.nobody.get_in("joinWithInvitation", secret=secret, password=PASSWORD)
    token, person = squatter.with_token(), sign_on(email)
    expect(person.tab.locator("main")).to_contain_text("earlier password and tokens have ended")
    assert [one.is_signed_in for one in (person, squatter, token)] == [True, False, False]
    assert (
        outcome(pasaje.nobody.call, "signIn", email=email, password=PASSWORD) == "UNAUTHENTICATED"
    )


def test_a_team_requires_it_and_lets_in_its_domain_once(pasaje, sign_on):
    domain = f"{fresh_word()}.example"
    secret = pasaje.run(pasaje.services.users.create, email := f"irene@{domain}")
    User(pasaje.url, secret).call("changePassword", newPassword=PASSWORD)
    by_password = pasaje.nobody.get_in("signIn", email=email, password=PASSWORD)
    team = by_password.new_team("Faro")
    book, old_token = by_password.new_book(team), by_password.with_token()
    for asked in ({"required": True}, {"required": False, "domain": domain}):
        assert outcome(by_password.call, "setSingleSignOn", teamToken=team, **asked) == "FORBIDDEN"

    owner = sign_on(email, already=by_password)
    owner.tab.goto(f"/teams/{team}/members")
    owner.tab.get_by_label("Require single sign-on").check()
    owner.tab.get_by_label("Let in this domain").fill(f"@{domain.upper()}")
    with owner.tab.expect_navigation():
        owner.tab.keyboard.press("Enter")
    colleague = sign_on(f"marta@{domain}")
    people = owner, owner.with_token(), colleague, by_password, old_token, by_password.with_token()
    assert [bool(one.book(book, "title")) for one in people] == [True] * 3 + [False] * 3
    assert "need single sign-on: Faro" in visitor_of(by_password).get("/teams").text()

    owner.remove(team, colleague)
    colleague.call("deleteAccount", email=colleague.email)
    assert sign_on(colleague.email).book(book, "title") is None
    invitation = owner.invite(team, "guest@example.org", "WRITER")
    assert (
        outcome(pasaje.nobody.call, "joinWithInvitation", secret=invitation, password=PASSWORD)
        == "FORBIDDEN"
    )
    guest = sign_on("guest@example.org", page=f"/invitations/{invitation}")
    with guest.tab.expect_navigation():
        guest.tab.get_by_role("button", name="Join the team").click()
    assert guest.team(team, "viewerRole") == {"viewerRole": "WRITER"}


@pytest.mark.parametrize(
    ("email", "why"),
    [("unverified@example.org", "verified"), ("stranger@example.net", "No team here expects")],
)
def test_an_unverified_or_unexpected_address_gets_no_account(pasaje, sign_on, email, why):
    person = sign_on(email)
    expect(person.tab.locator("#refusal")).to_contain_text(why)
    assert pasaje.sql("SELECT FROM users WHERE email = $1", email) == []


def test_an_answer_that_this_browser_did_not_ask_for_signs_nobody_in(pasaje):
    visitor = Visitor(pasaje.url)
    assert visitor.get("/sso/callback?code=a&state=b").status == 401
    visitor.http.cookies["pasaje_sso"] = "state=b&nonce=c&code_verifier=d"
    assert "did not sign you in" in visitor.get("/sso/callback?code=a&state=b").text()


def test_a_provider_that_is_down_is_said_to_be(postgres, model):
    with identity_provider("http://127.0.0.1") as gone:
        pass
    with Installation(postgres, model, with_worker=False, **gone.settings) as pasaje:
        assert "could not be reached" in Visitor(pasaje.url).get("/sso").text()
