"""Finds out who a request is from: its caller and its network address."""

import ipaddress
from contextlib import suppress

from starlette.requests import HTTPConnection

from models.identities import Caller
from services.accounts.tokens import Tokens
from services.errors import Unauthenticated
from services.reasons import Reason


async def authenticate(tokens: Tokens, header: str | None, address: str) -> Caller | None:
    """Return the caller of an Authorization header, or None if there is no header.

    A bad header is refused. A missing or bad one counts towards the address's rate limit.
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
    """Authenticate a request, and refuse it if it has no token."""
    header = connection.headers.get("authorization")
    return require_signed_in(await authenticate(tokens, header, client_address(connection)))


def require_signed_in(caller: Caller | None) -> Caller:
    if caller is None:
        raise Unauthenticated(Reason.TOKEN_MISSING)
    return caller


def client_address(connection: HTTPConnection) -> str:
    """Return the address for rate limits. An IPv6 /64 is one customer, so it counts as one."""
    host = connection.client.host if connection.client else ""
    with suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
    return host
