from concurrent.futures import ThreadPoolExecutor

import pytest

from services.accounts.users import LINK_NAME
from tests.support.browsing import Visitor, visitor_of
from tests.support.client import HTTP, User, outcome
from tests.support.installation import Installation
from tests.support.oauth import REDIRECT, Connector, answer_in, register


@pytest.fixture
def connector(pasaje):
    pasaje.sql("DELETE FROM rate_counters")
    return Connector(pasaje.url)


@pytest.fixture
def holder(pasaje):
    return lambda tokens: User(pasaje.url, tokens["access_token"])


def test_a_grant_is_a_scoped_token_that_the_person_narrows(owner, team, connector, holder):
    book, other = owner.new_book(team), owner.new_book(team)
    tokens = connector.exchange(connector.code(owner, access="read", bookTokens=book))
    assistant = holder(tokens)
    assert (tokens["scope"], tokens["expires_in"]) == ("read", 3600)
    assert (assistant.book(book, "title"), assistant.book(other, "title")) == (
        {"title": "Book"},
        None,
    )
    assert outcome(assistant.write, book, {"a.md": ""}) == "FORBIDDEN"
    assert connector.refresh(tokens, scope="read write")["error"] == "invalid_scope"


def test_a_client_that_asks_to_read_is_not_given_more(owner, connector):
    page = connector.consent_page(owner, scope="read").press("Allow", access="write")
    assert connector.exchange(answer_in(page.response)["code"])["scope"] == "read"


def test_a_refresh_replaces_both_secrets_and_an_older_one_ends_the_grant(owner, connector, holder):
    first = connector.exchange(connector.code(owner))
    third = connector.refresh(connector.refresh(first))
    assert (holder(first).is_signed_in, holder(third).is_signed_in) == (False, True)
    assert connector.refresh(first)["error"] == "invalid_grant"
    assert not holder(third).is_signed_in
    assert connector.refresh(third)["error"] == "invalid_grant"


def test_processes_that_refresh_at_once_all_go_on_working(pasaje, owner, connector, holder):
    first = connector.exchange(connector.code(owner))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(connector.refresh, [first] * 4))
    assert all(holder(answer).is_signed_in for answer in answers)
    assert pasaje.tables_with(answers[0]["refresh_token"].partition(".")[2]) == []
    later = [connector.refresh(answer) for answer in answers]
    assert all(holder(answer).is_signed_in for answer in later)


def test_a_repeat_does_not_lengthen_the_grace_and_one_after_it_ends_the_grant(
    pasaje, owner, connector, holder
):
    pass_time = "UPDATE oauth_grants SET refreshed_at = refreshed_at - interval '16 seconds'"
    first = connector.exchange(connector.code(owner))
    second = connector.refresh(first)
    pasaje.sql(pass_time)
    assert connector.refresh(first)["refresh_token"] == second["refresh_token"]
    pasaje.sql(pass_time)
    assert connector.refresh(first)["error"] == "invalid_grant"
    assert not holder(second).is_signed_in


def test_a_code_works_once_however_many_race_for_it(owner, connector, holder):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(connector.exchange, [connector.code(owner)] * 4))
    (won,) = [answer for answer in answers if "error" not in answer]
    assert not holder(won).is_signed_in


def test_a_code_is_no_use_without_its_verifier_client_and_resource(pasaje, owner, connector):
    code = connector.code(owner)
    assert connector.exchange(code, code_verifier="x" * 50)["error"] == "invalid_grant"
    assert connector.exchange(code, client_id=Connector(pasaje.url).id)["error"] == "invalid_grant"
    assert connector.exchange(code, client_id="\0")["error"] == "invalid_client"
    assert connector.exchange(code, resource="https://example.org/mcp")["error"] == "invalid_target"
    assert connector.exchange("\0")["error"] == "invalid_grant"
    assert not User(pasaje.url, code).is_signed_in
    assert "access_token" in connector.exchange(code, resource=f"{pasaje.url}/mcp")


def test_a_secret_lapses_before_its_grant_and_unused_clients_are_swept(
    pasaje, owner, connector, holder
):
    tokens, unused = connector.exchange(connector.code(owner)), Connector(pasaje.url)
    pasaje.sql(
        "UPDATE access_tokens SET secret_expires_at = now() WHERE client_id = $1", connector.id
    )
    pasaje.sql("UPDATE oauth_clients SET expires_at = expires_at - interval '25 hours'")
    pasaje.sql_as_worker("", "DELETE FROM oauth_clients")
    assert not holder(tokens).is_signed_in
    assert holder(connector.refresh(tokens)).is_signed_in
    assert pasaje.sql("SELECT id FROM oauth_clients WHERE id = $1", unused.id) == []


@pytest.mark.parametrize("way", ["access_token", "refresh_token", "console"])
def test_either_side_can_disconnect(owner, connector, holder, way):
    tokens = connector.exchange(connector.code(owner))
    if way == "console":
        page = visitor_of(owner).get("/tokens")
        assert "Helper" in page.text(".rows")
        page.press("Disconnect").press("Revoke")
    else:
        assert connector.post("/revoke", token=tokens[way]).status_code == 200
    assert not holder(tokens).is_signed_in
    assert connector.refresh(tokens)["error"] == "invalid_grant"


@pytest.mark.parametrize(
    ("asked", "error"),
    [
        ({"scope": "admin"}, "invalid_scope"),
        ({"resource": "https://example.org"}, "invalid_target"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge": ""}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
    ],
)
def test_a_bad_request_goes_back_with_its_error(connector, asked, error):
    answer = answer_in(connector.authorize(**asked))
    assert (answer["error"], answer["state"], answer["iss"]) == (error, "a&b", connector.url)


def test_nothing_goes_to_a_redirect_that_was_not_registered(owner, connector):
    assert connector.authorize(redirect_uri=f"{REDIRECT}/x").status_code == 400
    page = connector.consent_page(owner)
    forged = page.html.select_one("[name=request]")["value"].replace("callback", "other")
    assert page.press("Allow", request=forged).status == 400
    denied = {"error": "access_denied", "state": "a&b", "iss": connector.url}
    assert answer_in(page.press("Cancel").response) == denied


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "localhost"])
def test_a_loopback_redirect_may_be_on_any_port(pasaje, owner, host):
    connector = Connector(pasaje.url, redirect_uris=[f"http://{host}:9/in"])
    redirect = f"http://{host}:50123/in"
    answer = connector.consent_page(owner, redirect_uri=redirect).press("Allow").response
    assert answer.headers["location"].startswith(f"{redirect}?")
    code = answer_in(answer)["code"]
    assert "error" in connector.exchange(code, redirect_uri=f"http://{host}:9/in")
    assert "access_token" in connector.exchange(code, redirect_uri=redirect)


def test_nothing_else_of_a_redirect_may_differ(pasaje):
    connector = Connector(pasaje.url, redirect_uris=["http://127.0.0.1/in", "https://a.example/in"])
    for redirect in (
        "https://a.example:8/in",
        "https://127.0.0.1:8/in",
        "http://localhost:8/in",
        "http://me@127.0.0.1:8/in",
        "http://127.0.0.1:8/out",
        "http://127.0.0.1:8/in?a",
        "http://127.0.0.1:8/in#a",
    ):
        assert connector.authorize(redirect_uri=redirect).status_code == 400


@pytest.mark.parametrize(
    ("registered", "asked", "granted"),
    [
        ("read write offline_access", "read offline_access", "read offline_access"),
        (None, "offline_access", "read write offline_access"),
        ("read", "offline_access", "read offline_access"),
        ("offline_access", "", "read write"),
        ("read", "read write", "read write"),
    ],
)
def test_offline_access_is_allowed_and_changes_no_other_scope(
    pasaje, owner, registered, asked, granted
):
    connector = Connector(pasaje.url, scope=registered)
    page = connector.consent_page(owner, scope=asked).press("Allow")
    tokens = connector.exchange(answer_in(page.response)["code"])
    assert tokens["scope"] == connector.refresh(tokens, scope="offline_access")["scope"] == granted


def test_a_401_and_a_403_name_the_scopes_to_ask_for(pasaje, owner, team, connector):
    def call(tool, **headers):
        params = {"name": tool, "arguments": {"book_token": book, "path": "a.md"}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers["Accept"] = "application/json, text/event-stream"
        response = HTTP.post(f"{pasaje.url}/mcp", json=body, headers=headers)
        return response.status_code, response.headers.get("www-authenticate")

    book = owner.new_book(team, {"a.md": "Fog."})
    reader = f"Bearer {connector.exchange(connector.code(owner, access='read'))['access_token']}"
    metadata = f"{pasaje.url}/.well-known/oauth-protected-resource/mcp"
    directions = f'resource_metadata="{metadata}", scope="read write"'
    assert call("read_file") == (401, f'Bearer error="invalid_token", {directions}')
    assert call("read_file", Authorization=reader) == (200, None)
    assert call("delete_file", Authorization=reader) == (
        403,
        f'Bearer error="insufficient_scope", {directions}',
    )
    assert HTTP.get(metadata).json()["scopes_supported"] == ["read", "write"]


@pytest.mark.parametrize(
    "redirect", ["http://example.org/a", "javascript:alert(1)", "https://a.example/#a"]
)
def test_an_unsafe_redirect_is_not_registered(connector, redirect):
    assert (
        register(connector.url, redirect_uris=[redirect]).json()["error"] == "invalid_redirect_uri"
    )


def test_a_client_s_name_stays_text_and_a_scoped_token_cannot_consent(pasaje, owner):
    connector = Connector(
        pasaje.url, client_name="<img src=x>\0", redirect_uris=["cursor://app/in"]
    )
    page = connector.consent_page(owner)
    assert ("“<img src=x>”" in page.text(), page.text("strong")) == (True, "cursor://app")
    assert connector.consent_page(owner.with_token()).press("Allow").status == 403


def test_registration_is_rate_limited_and_junk_is_no_failure_of_the_server(pasaje, connector):
    for path in ("/register", "/authorize", "/token", "/revoke"):
        for body in (b"", b"\xff\0", b"[]", b"a" * 70_000):
            assert 400 <= HTTP.post(pasaje.url + path, content=body).status_code < 500
    pasaje.sql("UPDATE rate_counters SET count = 60")
    assert register(pasaje.url).status_code == 429
    pasaje.sql("DELETE FROM rate_counters")


def test_discovery_names_the_public_address_whatever_the_host(postgres, model):
    site = "https://pasaje.example.org"
    with Installation(postgres, model, with_worker=False, public_url=f"{site}/") as pasaje:
        assert (
            f'resource_metadata="{site}/'
            in HTTP.post(f"{pasaje.url}/mcp").headers["www-authenticate"]
        )
        issuer = HTTP.get(f"{pasaje.url}/.well-known/oauth-authorization-server").json()
        assert (issuer["issuer"], issuer["token_endpoint"]) == (site, f"{site}/token")
        assert issuer["authorization_response_iss_parameter_supported"] is True


def test_no_name_makes_an_assistant_s_token_a_link_that_signs_in(pasaje, owner):
    connector = Connector(pasaje.url, client_name=LINK_NAME)
    secret = connector.exchange(connector.code(owner))["access_token"]
    assert Visitor(pasaje.url).get(f"/sign-in/{secret}").press("Sign in").status == 401


@pytest.mark.parametrize("method", ["client_secret_post", "client_secret_basic"])
def test_a_client_proves_a_secret_that_no_table_holds(pasaje, owner, holder, method):
    client = Connector(pasaje.url, token_endpoint_auth_method=method)

    def proof(secret):
        return {"auth": (client.id, secret)} if "basic" in method else {"client_secret": secret}

    code = client.code(owner)
    ((stored,),) = pasaje.sql("SELECT secret_hash FROM oauth_clients WHERE id = $1", client.id)
    for wrong in ({}, proof(""), proof("ñ"), proof(stored.hex())):
        assert client.exchange(code, **wrong)["error"] == "invalid_client"
    tokens = client.exchange(code, **proof(client.secret))
    assert pasaje.tables_with(client.secret) == []
    assert client.post("/revoke", token=tokens["access_token"]).status_code == 401
    client.post("/revoke", token=tokens["access_token"], **proof(client.secret))
    assert not holder(tokens).is_signed_in
