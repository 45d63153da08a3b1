"""Fetching a client's document. Names are mocked, and the only server is the test's own."""

import asyncio
import itertools
import json
import re
import time
from ipaddress import ip_address

import pytest

from services.accounts import oauth
from services.accounts.oauth import fetch_document, is_public
from tests.support.client import refused
from tests.support.document_site import HOST, document_site


@pytest.fixture
def site(monkeypatch):
    with document_site(monkeypatch) as site:
        yield site


def fetch(url):
    return asyncio.run(fetch_document(url))


def test_only_an_address_on_the_internet_is_public():
    private = """
        0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.2 169.254.0.1 172.16.0.1 192.0.0.100 192.168.0.1
        198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1
        64:ff9b:1::1 2001::1 2002:a00:1:: fd00::1 fe80::1%1 fec0::1 ff0e::1
    """
    assert [one for one in private.split() if is_public(ip_address(one))] == []
    assert all(is_public(ip_address(one)) for one in ("11.0.0.1", "2a00::1", "64:ff9b::11.0.0.1"))


def test_a_name_is_resolved_once_and_the_checked_address_is_asked_for_it(site):
    assert json.loads(fetch(site.url).content) == site.document
    assert (site.lookups, site.requests) == ([HOST], [site.url])


@pytest.mark.parametrize("host", [HOST, "127.0.0.1"])
def test_nothing_connects_to_a_private_address(monkeypatch, host):
    with document_site(monkeypatch, is_public=False) as site:
        with refused("INVALID", "client_document_unreachable"):
            fetch(site.url.replace(HOST, host))
        assert site.connections == 0


def test_one_private_address_among_a_name_s_is_enough_to_refuse_it(site):
    site.addresses = ["127.0.0.1", "::ffff:127.0.0.1"]
    with refused("INVALID", "client_document_unreachable"):
        fetch(site.url)
    assert site.connections == 0


def test_the_certificate_must_be_the_name_s_at_each_address_that_is_tried(site):
    site.addresses *= 2
    with refused("INVALID", "client_document_unreachable"):
        fetch(site.url.replace(HOST, "other.example"))
    assert (site.connections, site.requests) == (2, [])


def test_the_environment_s_proxy_is_not_used(site, monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{site.server_port}")
    monkeypatch.setenv("no_proxy", "")
    assert fetch(site.url).content


def test_a_redirect_is_not_followed(site):
    site.status, site.headers = 302, {"Location": "/elsewhere.json"}
    with refused("INVALID", "bad_client_document", cause=re.compile("HTTP 302")):
        fetch(site.url)
    assert site.requests == [site.url]


def test_a_document_that_never_ends_is_cut_off_by_size(site):
    site.chunks = itertools.repeat(b" " * 1000)
    with refused("INVALID", "bad_client_document", cause=re.compile("16,384 bytes")):
        fetch(site.url)


def test_a_document_that_trickles_is_cut_off_by_time(site, monkeypatch):
    monkeypatch.setattr(oauth, "FETCH_TIMEOUT_SECONDS", 0.2)
    site.chunks = (time.sleep(0.02) or b" " for _ in range(500))
    with refused("INVALID", "client_document_unreachable"):
        fetch(site.url)


def test_a_malformed_url_is_refused_before_any_lookup(site):
    paths = ["", "/", "/a#b", "/a/../b", "/%2e/a", "/a b", "/\0", "/ñ", "/" + "a" * 500, ":99999/a"]
    others = [f"http://{HOST}/a", f"https://me@{HOST}/a", "https:///a", "https://xn--/a"]
    for url in [f"https://{HOST}{path}" for path in paths] + others:
        with refused("INVALID", "bad_client_document", cause=re.compile("must be HTTPS")):
            fetch(url)
    assert site.lookups == []


def test_cache_control_is_followed_from_a_minute_to_an_hour(site):
    cases = {"public, max-age=300": 300, "max-age=86400": 3600, "no-store, max-age=300": 60, "": 60}
    for header, seconds in cases.items():
        site.headers = {"Cache-Control": header}
        assert fetch(site.url).fresh_for.total_seconds() == seconds
