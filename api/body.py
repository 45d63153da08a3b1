"""Reads a request's body, refusing one that is too large before it takes time or memory."""

import codecs
import json
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message, Receive

from services.errors import Invalid
from services.limits import Limits
from services.reasons import Reason

JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.?)*+"?', re.DOTALL)


# An error message may quote a GraphQL variable, so `repr=False` keeps the file's bytes out of it.
@dataclass(frozen=True, repr=False)
class SentFile:
    """A file that came in a multipart GraphQL request."""

    data: bytes


async def read_body(request: Request, limits: Limits, *, caller_is_known: bool) -> bytes:
    return b"".join([chunk async for chunk in _chunks(request, limits, caller_is_known)])


async def _chunks(request: Request, limits: Limits, caller_is_known: bool) -> AsyncIterator[bytes]:
    limit, reason = "max_body_bytes", Reason.BODY_TOO_LARGE
    if not caller_is_known:
        limit, reason = "max_anonymous_body_bytes", Reason.ANONYMOUS_BODY_TOO_LARGE
    limits.check(limit, int(request.headers.get("content-length", 0)), reason)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        limits.check(limit, size, reason)
        yield chunk


def replay_body(body: bytes, receive: Receive) -> Receive:
    """Return an ASGI `receive` that replays `body`, for a library that reads the body itself."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_again() -> Message:
        return unread.pop() if unread else await receive()

    return receive_again


async def read_json_body(request: Request, limits: Limits, *, caller_is_known: bool) -> str:
    """Read a JSON body as text. Chunks are decoded on arrival, to avoid a second copy in memory."""
    body, decoder = "", codecs.getincrementaldecoder("utf-8-sig")()
    try:
        async for chunk in _chunks(request, limits, caller_is_known):
            body += decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        raise Invalid(Reason.NOT_JSON, part="body") from None
    check_values(body, limits)
    return body


def check_values(body: str, limits: Limits) -> None:
    """Refuse JSON that has too many values, without parsing it."""
    if _most_values(body) > limits.max_body_values:
        # The first count included commas and brackets inside strings, so recount without strings.
        bare, strings = JSON_STRING.subn("", body, count=2 * limits.max_body_values + 2)
        values = max(_most_values(bare), strings // 2)
        limits.check("max_body_values", values, Reason.TOO_MANY_BODY_VALUES)


async def read_form(request: Request, limits: Limits, *, caller_is_known: bool) -> FormData:
    body = await read_body(request, limits, caller_is_known=caller_is_known)
    try:
        return await Request(request.scope, replay_body(body, request.receive)).form(
            # The import service enforces its own, lower limit on the number of files.
            max_files=limits.max_body_values,
            max_fields=limits.max_body_values,
            max_part_size=limits.max_body_bytes,
        )
    except HTTPException:
        raise Invalid(Reason.FORM_UNREADABLE) from None


def parse_json(text: str | bytes, part: str) -> Any:
    try:
        return json.loads(text if isinstance(text, str) else text.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        raise Invalid(Reason.NOT_JSON, part=part) from None


def _most_values(text: str) -> int:
    """Return an upper bound on the number of values nested in a JSON text."""
    return sum(map(text.count, ",[{"))
