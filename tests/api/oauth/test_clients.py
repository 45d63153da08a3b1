"""Clients that are known by a metadata document, and the SDK's client from start to end."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata

from tests.support.assistant import assistant_of
from tests.support.browsing import visitor_of
from tests.support.client import HTTP
from tests.support.document_site import HOST, document_site
from tests.support.installation import Installation
from tests.support.oauth import REDIRECT, Connector, Storage, answer_in


@pytest.fixture
def site(pasaje, monkeypatch):
    pasaje.sql("DELETE FROM rate_counters")
    with document_site(monkeypatch) as site:
        site.document["redirect_uris"] = [REDIRECT]
        yield site


@pytest.fixture
def connector(pasaje, site):
    return Connector(pasaje.url, site.url)


@pytest.mark.parametrize("way", ["registration", "document"])
def test_the_sdk_s_client_connects_refreshes_and_steps_up_to_writing(
    pasaje, owner, team, site, way
):
    site.document["redirect_uris"] = ["http://127.0.0.1/callback"]
    book, url, storage = owner.new_book(team, {"a.md": "Fog."}), f"{pasaje.url}/mcp", Storage()
    choices, answers = ["read", "read", "write"], []

    def consent(address):
        page = visitor_of(owner).get(address)
        page.visitor.http.follow_redirects = False
        answers.append(answer_in(page.press("Allow", access=choices.pop(0)).response))

    async def callback():
        return AuthorizationCodeResult(**answers[-1])

    @asynccontextmanager
    async def by_oauth(*_):
        auth = OAuthClientProvider(
            url,
            OAuthClientMetadata(client_name="Helper", redirect_uris=[REDIRECT]),
            storage,
            lambda address: asyncio.to_thread(consent, address),
            callback,
            client_metadata_url=site.url if way == "document" else None,
        )
        http = httpx2.AsyncClient(auth=auth, trust_env=False, timeout=60)
        async with http, Client(streamable_http_client(url, http_client=http)) as client:
            yield client

    with assistant_of(None, by_oauth) as assistant:
        assert "Fog." in assistant.text("read_file", book_token=book, path="a.md")
        first, lapse = storage.tokens, "UPDATE access_tokens SET secret_expires_at = now()"
        pasaje.sql(f"{lapse} WHERE client_id = $1", storage.client.client_id)
        assert "Fog." in assistant.text("read_file", book_token=book, path="a.md")
        assert (storage.tokens != first, len(answers)) == (True, 1)
        assert storage.tokens.scope == "read offline_access"
        with pytest.raises(MCPError, match="read-only"):
            assistant.call("delete_file", book_token=book, path="a.md")
        assistant.text("create_file", book_token=book, path="b.md", content="Rain.")
    assert storage.tokens.scope == "read write offline_access"
    assert [answer["iss"] for answer in answers] == [pasaje.url] * 3
    assert site.requests == ([storage.client.client_id] if way == "document" else [])


def test_the_consent_page_names_the_document_s_host_and_warns_of_loopback(owner, connector):
    text = connector.consent_page(owner).text()
    assert (f"published by {HOST}" in text, "your own computer" in text) == (True, True)


def test_a_document_that_prefers_a_key_but_supports_none_is_a_public_client(owner, site, connector):
    site.document |= {
        "token_endpoint_auth_method": "private_key_jwt",
        "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
    }
    assert connector.exchange(connector.code(owner))["scope"] == "read write"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"client_id": f"https://{HOST}/other.json"}, "not its own URL"),
        ({"client_name": None}, "no client_name"),
        ({"redirect_uris": []}, "needs redirect_uris"),
        ({"redirect_uris": ["javascript:alert(1)"]}, "needs redirect_uris"),
        ({"redirect_uris": 7}, "redirect_uris is not valid"),
        ({"token_endpoint_auth_method": "client_secret_post"}, "token_endpoint_auth_method"),
        ({"client_secret": "known to all"}, "client_secret"),
        (b"<html>\xff", "Invalid JSON"),
    ],
)
def test_a_bad_document_is_refused_by_its_fault_and_not_kept(
    pasaje, site, connector, change, cause
):
    if isinstance(change, bytes):
        site.chunks = [change]
    else:
        site.document |= change
    refusal = connector.authorize()
    assert (refusal.status_code, cause in refusal.json()["error_description"]) == (400, True)
    assert pasaje.sql("SELECT FROM oauth_clients WHERE id = $1", site.url) == []


def test_a_stale_document_is_fetched_again_to_authorize_but_not_to_refresh(
    pasaje, owner, site, connector
):
    tokens, page = connector.exchange(connector.code(owner)), connector.consent_page(owner)
    pasaje.sql("UPDATE oauth_clients SET fresh_until = now() WHERE id = $1", site.url)
    site.status = 503
    assert "access_token" in connector.refresh(tokens)
    assert connector.authorize().status_code == 400

    site.status, site.document["redirect_uris"] = 200, [f"https://{HOST}/callback"]
    assert page.press("Allow").status == 400
    assert connector.authorize(redirect_uri=REDIRECT).status_code == 400
    lasts = "SELECT expires_at > now() + interval '89 days' FROM oauth_clients WHERE id = $1"
    assert pasaje.sql(lasts, site.url) == [(True,)]


def test_fetches_count_as_registrations(pasaje, site, connector):
    site.status = 404
    assert connector.authorize().status_code == 400
    pasaje.sql("UPDATE rate_counters SET count = 60")
    assert (connector.authorize().status_code, len(site.requests)) == (429, 1)
    pasaje.sql("DELETE FROM rate_counters")


def test_a_server_that_fetches_no_documents_tells_clients_to_register(postgres, model, site):
    with Installation(postgres, model, with_worker=False, fetch_client_documents=False) as pasaje:
        issuer = HTTP.get(f"{pasaje.url}/.well-known/oauth-authorization-server").json()
        assert issuer["client_id_metadata_document_supported"] is False
        assert "must register" in Connector(pasaje.url, site.url).authorize().text
    assert site.lookups == []
