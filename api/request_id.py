"""Gives each request an id, and answers an unexpected failure with that id alone."""

import logging
import secrets
from contextvars import ContextVar
from typing import Any

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

request_id: ContextVar[str] = ContextVar("request_id", default="-")

log = logging.getLogger(__name__)


def report_failure(cause: BaseException | None) -> dict[str, Any]:
    """Logs it, and returns all that the caller is told."""
    log.error("Request %s failed", request_id.get(), exc_info=cause)
    return {
        "message": f"The server failed. Give its operator the request id {request_id.get()}.",
        "extensions": {"requestId": request_id.get()},
    }


class RequestIds:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request_id.set(secrets.token_hex(8))
        started = False

        async def send_with_id(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                message["headers"].append((b"x-request-id", request_id.get().encode()))
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception as error:
            if started or scope["type"] != "http":
                raise
            response = JSONResponse({"errors": [report_failure(error)]}, status_code=500)
            await response(scope, receive, send_with_id)
