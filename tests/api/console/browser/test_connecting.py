"""The SDK's own client, given nothing but a URL, signs in through a browser and an HTTPS proxy."""

import asyncio
import queue
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
import trustme
from mcp import Client
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata

from pasaje.http import listen, local_url
from tests.support.assistant import assistant_of
from tests.support.installation import Installation
from tests.support.oauth import Storage

PASSWORD = "long enough"
AUTHORITY = trustme.CA()


@asynccontextmanager
async def tls_proxy(listener, target):
    async def pass_on(reader, writer):
        while chunk := await reader.read(65536):
            writer.write(chunk)
        writer.close()

    async def connect(reader, writer):
        behind = await asyncio.open_connection("127.0.0.1", urlsplit(target).port)
        await asyncio.gather(
            pass_on(reader, behind[1]), pass_on(behind[0], writer), return_exceptions=True
        )

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    AUTHORITY.issue_cert("127.0.0.1").configure_cert(context)
    server = await asyncio.start_server(connect, sock=listener, ssl=context)
    yield
    server.close()


@pytest.fixture(scope="module")
def pasaje(postgres, model):
    listener = listen("127.0.0.1", 0)
    site = local_url(listener).replace("http", "https")
    with (
        Installation(postgres, model, public_url=site) as pasaje,
        postgres.portal.wrap_async_context_manager(tls_proxy(listener, pasaje.url)),
    ):
        yield pasaje


def test_a_client_with_only_the_url_reads_the_rules_and_gets_a_cited_passage(
    pasaje, owner, team, model, new_tab
):
    owner.call("changePassword", newPassword=PASSWORD)
    owner.call(
        "createRule", teamToken=team, title="Names", text="Never rename Marta.", mandatory=True
    )
    book = owner.indexed(owner.new_book(team, {"a.md": "The fog rose."}))
    url, to_open, answers = f"{pasaje.services.public_url}/mcp", queue.Queue(), queue.Queue()
    redirect = f"{pasaje.url}/healthz"  # Another origin, as a connector's is.

    @asynccontextmanager
    async def by_oauth(*_):
        trust = ssl.create_default_context()
        AUTHORITY.configure_trust(trust)
        auth = OAuthClientProvider(
            url,
            OAuthClientMetadata(client_name="Helper", redirect_uris=[redirect]),
            Storage(),
            lambda page: asyncio.to_thread(to_open.put, page),
            lambda: asyncio.to_thread(answers.get, timeout=60),
        )
        http = httpx2.AsyncClient(auth=auth, verify=trust, trust_env=False, timeout=60)
        async with http, Client(streamable_http_client(url, http_client=http)) as client:
            yield client

    def work():
        with assistant_of(None, by_oauth) as assistant:
            return assistant.text("list_team_rules"), assistant.text(
                "semantic_search", book_token=book, query="fog"
            )

    with ThreadPoolExecutor() as pool:
        working, tab = pool.submit(work), new_tab(ignore_https_errors=True)
        tab.goto(to_open.get(timeout=60))
        tab.get_by_label("Email address").fill(owner.email)
        tab.get_by_label("Password").fill(PASSWORD)
        tab.get_by_role("button", name="Sign in").click()
        tab.get_by_role("button", name="Allow").dblclick()
        tab.wait_for_url(f"{redirect}?*")
        answers.put(AuthorizationCodeResult(**dict(parse_qsl(urlsplit(tab.url).query))))
        rules, found = working.result()
    assert "Never rename Marta." in rules
    assert "[[§1@fl_" in found
    assert all(cookie["secure"] for cookie in tab.context.cookies())
