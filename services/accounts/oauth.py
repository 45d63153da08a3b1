"""Stores OAuth clients and what users have granted them. The protocol itself is in api/oauth.

This module also fetches client ID metadata documents. Anyone can choose a document's URL, so
documents are fetched only from public IP addresses.
"""

import asyncio
import re
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote

import httpx
from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from models.accounts import DOCUMENT_URL, AccessToken, OAuthClient, OAuthGrant, TokenOrigin
from models.database import Database
from models.identities import SIGNING_IN, Caller
from services.access import require_full_access
from services.accounts.rate_limits import RateLimit, count_attempt
from services.accounts.tokens import Tokens, TokenScope, add_token
from services.errors import Invalid
from services.reasons import Reason
from services.secrets import derive_secret, hash_secret, new_secret

MAX_DOCUMENT_BYTES = 16_384
FETCH_TIMEOUT_SECONDS = 5.0
CONNECT_SECONDS = 2  # The timeout for each IP address. It leaves time to try another address.
MIN_CACHE_SECONDS, MAX_CACHE_SECONDS = 60, 3600

GLOBAL_UNICAST = ip_network("2000::/3")
NAT64 = ip_network("64:ff9b::/96")
# Python counts these ranges as global, but they must not be fetched from: IETF protocol
# assignments, 6to4, and Azure's address for the virtual machine's host.
NOT_PUBLIC = [ip_network(one) for one in ("192.0.0.0/24", "2002::/16", "168.63.129.16/32")]

CODE_LIFETIME = timedelta(minutes=5)
SECRET_LIFETIME = timedelta(hours=1)
REFRESH_GRACE = timedelta(seconds=30)  # A used refresh token may be sent again for this long.
# A grant, or a client that has had a grant, expires after this long without use.
IDLE_LIFETIME = timedelta(days=90)
UNUSED_LIFETIME = timedelta(days=1)  # A client that has never had a grant expires after this long.
REGISTRATIONS = RateLimit(Reason.TOO_MANY_REGISTRATIONS, 60, timedelta(hours=1))


class ClientMetadata(NamedTuple):
    """A client's metadata document, and how long it may be cached."""

    content: bytes
    fresh_for: timedelta


def document_host(client_id: str) -> str | None:
    """Return the host of the client's metadata document, or None if the id is not a URL."""
    return _parse(client_id).host if "://" in client_id else None


async def fetch_document(client_id: str) -> ClientMetadata:
    """Fetch a client's metadata document, if all of its host's addresses are public."""
    url = _parse(client_id)
    with suppress(OSError, UnicodeError, httpx.HTTPError):
        async with asyncio.timeout(FETCH_TIMEOUT_SECONDS):
            addresses = await resolve(url.raw_host.decode())
            if addresses and all(is_public(ip_address(address)) for address in addresses):
                return await _get_from_any(url, addresses)
    # A host with a private address gets the same error as an unknown host, so that nobody can learn
    # which private hosts exist.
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


async def _get_from_any(url: httpx.URL, addresses: list[str]) -> ClientMetadata:
    """Fetch `url` from the first of `addresses` that accepts a connection.

    No proxy is used, since a proxy would resolve the host again and might reach an unchecked
    address.
    """
    trusted = await asyncio.to_thread(httpx.create_ssl_context)
    timeout = httpx.Timeout(None, connect=CONNECT_SECONDS)
    async with httpx.AsyncClient(verify=trusted, trust_env=False, timeout=timeout) as http:
        for address in addresses[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await _get(http, url, address)
        return await _get(http, url, addresses[-1])


async def _get(http: httpx.AsyncClient, url: httpx.URL, address: str) -> ClientMetadata:
    """Fetch `url` from the checked IP `address`, verifying the certificate for the URL's host."""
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
            if len(content) > MAX_DOCUMENT_BYTES:
                raise bad_document(f"it has more than {MAX_DOCUMENT_BYTES:,} bytes")
    return ClientMetadata(content, _fresh_for(response.headers.get("cache-control", "").lower()))


def _fresh_for(cache_control: str) -> timedelta:
    max_age = re.search(r"\bmax-age=([0-9]{1,10})", cache_control)
    seconds = int(max_age[1]) if max_age and not re.search("no-(cache|store)", cache_control) else 0
    return timedelta(seconds=min(max(seconds, MIN_CACHE_SECONDS), MAX_CACHE_SECONDS))


class TokenGrant(NamedTuple):
    kept: OAuthGrant
    token: AccessToken


class Renewed(NamedTuple):
    """The secrets issued in exchange for an authorization code or a refresh token."""

    access_secret: str
    refresh_secret: str
    grant: TokenGrant
    lifetime: timedelta  # The access secret lasts this long.


@dataclass(frozen=True)
class Grants:
    """The OAuth clients, and the grants that users have given them."""

    db: Database
    tokens: Tokens
    fetches_documents: bool

    async def register(
        self, client_id: str, registration: str, secret: str | None, address: str
    ) -> None:
        await count_attempt(self.db, REGISTRATIONS, address)
        client = OAuthClient(
            id=client_id,
            registration=registration,
            secret_hash=hash_secret(secret) if secret else None,
            expires_at=datetime.now(UTC) + UNUSED_LIFETIME,
        )
        async with self.db.transaction(SIGNING_IN) as tx:
            tx.add(client)

    async def fetch_if_stale(self, url: str, address: str) -> ClientMetadata | None:
        """Fetch a client's metadata document, unless the stored copy is still fresh."""
        if not self.fetches_documents:
            raise bad_document("this server fetches none, so the client must register")
        fresh = select(OAuthClient.id).filter_by(id=url).where(OAuthClient.fresh_until > func.now())
        async with self.db.transaction(SIGNING_IN) as tx:
            if await tx.scalar(fresh):
                return None
        await count_attempt(self.db, REGISTRATIONS, address)
        return await fetch_document(url)

    async def keep_document(self, url: str, registration: str, fresh_for: timedelta) -> None:
        now = datetime.now(UTC)
        copy = {"registration": registration, "fresh_until": now + fresh_for}
        client = insert(OAuthClient).values(id=url, expires_at=now + UNUSED_LIFETIME, **copy)
        later = {"expires_at": func.greatest(OAuthClient.expires_at, client.excluded.expires_at)}
        async with self.db.transaction(SIGNING_IN) as tx:
            await tx.execute(client.on_conflict_do_update(index_elements=["id"], set_=copy | later))

    async def registration(self, client_id: str) -> str | None:
        client = select(OAuthClient.registration).filter_by(id=client_id)
        async with self.db.transaction(SIGNING_IN) as tx:
            return await tx.scalar(client.where(OAuthClient.expires_at > func.now()))

    async def is_client_secret(self, client_id: str, secret: str) -> bool:
        client = select(OAuthClient.id).filter_by(id=client_id, secret_hash=hash_secret(secret))
        async with self.db.transaction(SIGNING_IN) as tx:
            return await tx.scalar(client) is not None

    async def consent(
        self, caller: Caller, client_id: str, name: str, request: str, scope: TokenScope
    ) -> str:
        """Record a grant and return its authorization code.

        No usable access token is given out until the code is exchanged.
        """
        require_full_access(caller)
        code, ends = new_secret("code"), datetime.now(UTC) + CODE_LIFETIME
        async with self.db.transaction(caller) as tx:
            await self.tokens.check_scope(tx, caller, scope)
            made = await add_token(
                tx, caller.user_id, name, TokenOrigin.API, scope, ends, client_id
            )
            asked = {"request": request, "may_write": not scope.read_only}
            tx.add(OAuthGrant(token_id=made.token.id, code_hash=hash_secret(code), **asked))
        return code

    async def of_code(self, code: str) -> TokenGrant | None:
        """Find the grant for an authorization code, even if the code has been used."""
        return await self._find(OAuthGrant.code_hash == hash_secret(code))

    async def of_secret(self, secret: str) -> TokenGrant | None:
        """Find the grant for an access token or a refresh token, even a used refresh token."""
        is_family = OAuthGrant.family_hash == hash_secret(_family(secret))
        return await self._find(is_family) or await self._find(
            AccessToken.secret_hash == hash_secret(secret)
        )

    async def is_grant(self, caller: Caller) -> bool:
        """Say whether the caller's token came from OAuth."""
        return await self._find(AccessToken.id == caller.token_id) is not None

    async def renew(self, token_id: str, spent: str | None, *, read_only: bool) -> Renewed | None:
        """Issue new secrets for the refresh token `spent`, or for the code if `spent` is None.

        Reusing a code or a refresh token revokes the grant and returns None.

        The exception is a refresh repeated within REFRESH_GRACE, which gets the same secrets again,
        since two processes of one client may refresh at once.
        """
        async with self.db.transaction(SIGNING_IN) as tx:
            token = await tx.scalar(select(AccessToken).filter_by(id=token_id).with_for_update())
            kept = await tx.scalar(select(OAuthGrant).filter_by(token_id=token_id))
            if token is None or kept is None:
                return None
            grant, now = TokenGrant(kept, token), await tx.scalar(select(func.clock_timestamp()))
            if kept.refresh_hash == (hash_secret(spent) if spent else None):
                token.read_only = read_only
                client = update(OAuthClient).filter_by(id=token.client_id)
                await tx.execute(client.values(expires_at=now + IDLE_LIFETIME))
                return _rotate(grant, spent or _first_refresh_secret(), now)
            if spent and (repeated := _repeat(grant, spent, now)):
                return repeated
            await tx.execute(delete(AccessToken).filter_by(id=token_id))
        return None

    async def end(self, token_id: str) -> None:
        async with self.db.transaction(SIGNING_IN) as tx:
            await tx.execute(delete(AccessToken).filter_by(id=token_id))

    async def _find(self, condition: ColumnElement[bool]) -> TokenGrant | None:
        live = (
            select(OAuthGrant, AccessToken)
            .join(AccessToken)
            .where(AccessToken.expires_at > func.now())
        )
        async with self.db.transaction(SIGNING_IN) as tx:
            found = (await tx.execute(live.where(condition))).first()
        return TokenGrant(*found) if found else None


def _rotate(grant: TokenGrant, spent: str, now: datetime) -> Renewed:
    kept, token = grant
    kept.refresh_salt, kept.refreshed_at = secrets.token_bytes(32), now
    access, refresh = _successors(spent, kept.refresh_salt)
    kept.family_hash, kept.refresh_hash = hash_secret(_family(refresh)), hash_secret(refresh)
    token.secret_hash = hash_secret(access)
    token.secret_expires_at, token.expires_at = now + SECRET_LIFETIME, now + IDLE_LIFETIME
    return Renewed(access, refresh, grant, SECRET_LIFETIME)


def _repeat(grant: TokenGrant, spent: str, now: datetime) -> Renewed | None:
    """Return the last refresh's secrets if it used `spent` within REFRESH_GRACE, or else None."""
    salt, refreshed_at = grant.kept.refresh_salt, grant.kept.refreshed_at
    if not (salt and refreshed_at) or now - refreshed_at > REFRESH_GRACE:
        return None
    access, refresh = _successors(spent, salt)
    if hash_secret(refresh) != grant.kept.refresh_hash:
        return None
    return Renewed(access, refresh, grant, refreshed_at + SECRET_LIFETIME - now)


def _first_refresh_secret() -> str:
    """Generate a dummy refresh token, from which a grant's first real secrets are derived.

    The dummy is never given to anyone.
    """
    return f"{new_secret('refresh')}.{new_secret('r')}"


def _successors(spent: str, salt: bytes) -> tuple[str, str]:
    """Derive the access secret and the refresh secret that replace the refresh secret `spent`."""
    refresh = f"{_family(spent)}.{derive_secret('r', spent, salt)}"
    return derive_secret("pasaje", spent, salt), refresh


def _family(refresh_secret: str) -> str:
    return refresh_secret.partition(".")[0]
