"""Gives each request an id, times and logs the request, and reports the id if it fails."""

import logging
import secrets
import time
from typing import Any

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.refusals import refusal_response
from api.request_id import request_id
from services import metrics
from services.failures import as_refusal

PROBES = ("/healthz", "/readyz")

log = logging.getLogger(__name__)


def report_failure(cause: BaseException | None) -> dict[str, Any]:
    """Log an unexpected failure, and return the error that the caller is shown."""
    log.error("Request %s failed", request_id.get(), exc_info=cause)
    return {
        "message": f"The server failed. Give its operator the request id {request_id.get()}.",
        "extensions": {"requestId": request_id.get()},
    }


class RequestLogMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request_id.set(own_id := secrets.token_hex(8))
        status, started = 0, time.perf_counter()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"].append((b"x-request-id", own_id.encode()))
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception as error:
            if status or scope["type"] != "http":
                raise
            await _failure_response(error)(scope, receive, send_with_id)
        finally:
            if status:
                _record(scope, status, time.perf_counter() - started)


def _failure_response(error: Exception) -> Response:
    if refusal := as_refusal(error):
        return refusal_response(refusal)
    return JSONResponse({"errors": [report_failure(error)]}, status_code=500)


def _record(scope: Scope, status: int, seconds: float) -> None:
    """Record a request's duration in the metrics and the log.

    The route's pattern is recorded instead of the URL, which may contain a search query or a
    secret.
    """
    route = getattr(scope.get("route"), "path", "")
    if route not in PROBES:
        metrics.REQUESTS.labels(route, status).observe(seconds)
        fields = {"method": scope["method"], "route": route, "status": status}
        log.info("Answered", extra={"fields": fields | {"ms": round(1000 * seconds, 1)}})
