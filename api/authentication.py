"""Identifies who sent a request: the authenticated caller and the network address."""

import ipaddress
from contextlib import suppress

from starlette.requests import HTTPConnection

from models.identities import Caller
from services.accounts.tokens import Tokens
from services.errors import Unauthenticated
from services.reasons import Reason


async def authenticate(tokens: Tokens, header: str | None, address: str) -> Caller | None:
    """Return the caller that an Authorization header identifies, or None if there is no header.

    An invalid header raises Unauthenticated. A request with a missing or invalid header counts
    towards the rate limit for `address`.
    """
    if not header:
        await tokens.admit_anonymous(address)
        return None
    scheme, _, secret = header.partition(" ")
    try:
        return await tokens.authenticate(secret.strip() if scheme.lower() == "bearer" else "")
    except Unauthenticated:
        await tokens.admit_anonymous(address)
        raise


async def required_caller(tokens: Tokens, connection: HTTPConnection) -> Caller:
    """Return the request's caller, or raise Unauthenticated if it has no valid access token."""
    header = connection.headers.get("authorization")
    return require_signed_in(await authenticate(tokens, header, client_address(connection)))


def require_signed_in(caller: Caller | None) -> Caller:
    if caller is None:
        raise Unauthenticated(Reason.TOKEN_MISSING)
    return caller


def client_address(connection: HTTPConnection) -> str:
    """Return the client's IP address, as a key for rate limits.

    An IPv6 address is reduced to its /64 network, since one customer usually has a whole /64.
    """
    host = connection.client.host if connection.client else ""
    with suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
    return host
