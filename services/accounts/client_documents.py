"""Fetches a client ID metadata document. A stranger chooses its URL, so it must be a public one."""

import asyncio
import re
import socket
from contextlib import suppress
from datetime import timedelta
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote

import httpx

from models.accounts import DOCUMENT_URL
from services.errors import Invalid
from services.reasons import Reason

MAX_BYTES = 16_384
SECONDS = 5.0
CONNECT_SECONDS = 2  # For each address, so that there is time to try another.
SHORTEST_CACHE, LONGEST_CACHE = 60, 3600  # In seconds.

GLOBAL_UNICAST = ip_network("2000::/3")
NAT64 = ip_network("64:ff9b::/96")
# Python counts these as global: protocol assignments, 6to4, and Azure's address for its own host.
NOT_PUBLIC = [ip_network(one) for one in ("192.0.0.0/24", "2002::/16", "168.63.129.16/32")]


class Document(NamedTuple):
    content: bytes
    fresh_for: timedelta


def document_host(client_id: str) -> str | None:
    """Returns the host of the client's document, or None for a client that registered."""
    return _parse(client_id).host if "://" in client_id else None


async def fetch_document(client_id: str) -> Document:
    url = _parse(client_id)
    with suppress(OSError, UnicodeError, httpx.HTTPError):
        async with asyncio.timeout(SECONDS):
            addresses = await resolve(url.raw_host.decode())
            if addresses and all(is_public(ip_address(address)) for address in addresses):
                return await _get_from_any(url, addresses)
    # A private name gets the same answer as an unknown one, so that nobody learns that it exists.
    raise Invalid(Reason.CLIENT_DOCUMENT_UNREACHABLE, host=url.host)


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if address in NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in GLOBAL_UNICAST:
        return False
    is_listed = any(address in network for network in NOT_PUBLIC)
    return address.is_global and not address.is_multicast and not is_listed


def bad_document(cause: str) -> Invalid:
    return Invalid(Reason.BAD_CLIENT_DOCUMENT, cause=cause)


def _parse(client_id: str) -> httpx.URL:
    segments = unquote(client_id.partition("?")[0]).split("/")
    if DOCUMENT_URL.fullmatch(client_id) and not {".", ".."}.intersection(segments):
        with suppress(httpx.InvalidURL, UnicodeError):
            url = httpx.URL(client_id)
            has_server = url.host and (url.port or 0) in range(2**16)
            if has_server and url.path != "/" and not url.userinfo:
                return url
    raise bad_document("its URL must be HTTPS with a path, and have no user, fragment, . or ..")


async def _get_from_any(url: httpx.URL, addresses: list[str]) -> Document:
    """Uses no proxy, which would choose an address of its own."""
    trusted = await asyncio.to_thread(httpx.create_ssl_context)
    timeout = httpx.Timeout(None, connect=CONNECT_SECONDS)
    async with httpx.AsyncClient(verify=trusted, trust_env=False, timeout=timeout) as http:
        for address in addresses[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await _get(http, url, address)
        return await _get(http, url, addresses[-1])


async def _get(http: httpx.AsyncClient, url: httpx.URL, address: str) -> Document:
    """Connects to the address that was checked. The certificate must still be the name's."""
    async with http.stream(
        "GET",
        url.copy_with(host=address),
        headers={
            "Host": url.netloc.decode(),
            "Accept": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": "Pasaje",
        },
        extensions={"sni_hostname": url.raw_host.decode()},
        follow_redirects=False,
    ) as response:
        if response.status_code != 200:
            raise bad_document(f"its server answered HTTP {response.status_code}, not 200")
        content = b""
        async for chunk in response.aiter_raw():
            content += chunk
            if len(content) > MAX_BYTES:
                raise bad_document(f"it has more than {MAX_BYTES:,} bytes")
    return Document(content, _fresh_for(response.headers.get("cache-control", "").lower()))


def _fresh_for(cache_control: str) -> timedelta:
    max_age = re.search(r"\bmax-age=([0-9]{1,10})", cache_control)
    seconds = int(max_age[1]) if max_age and not re.search("no-(cache|store)", cache_control) else 0
    return timedelta(seconds=min(max(seconds, SHORTEST_CACHE), LONGEST_CACHE))
