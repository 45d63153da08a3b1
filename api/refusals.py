"""Turns a refusal into an HTTP status, headers and body."""

from typing import Any

from starlette.responses import JSONResponse, Response

from services.errors import ErrorCode, RateLimited, Refusal

STATUS = {
    ErrorCode.UNAUTHENTICATED: 401,
    ErrorCode.FORBIDDEN: 403,
    ErrorCode.NOT_FOUND: 404,
    ErrorCode.INVALID: 400,
    ErrorCode.CONFLICT: 409,
    ErrorCode.TOO_LARGE: 413,
    ErrorCode.INSUFFICIENT_CREDITS: 402,
    ErrorCode.CAP_REACHED: 402,
    ErrorCode.RATE_LIMITED: 429,
    ErrorCode.MODEL_UNAVAILABLE: 503,
    ErrorCode.DATABASE_UNAVAILABLE: 503,
}


def refusal_headers(refusal: Refusal) -> dict[str, str]:
    if isinstance(refusal, RateLimited):
        return {"Retry-After": str(refusal.retry_after)}
    if refusal.code is ErrorCode.DATABASE_UNAVAILABLE:
        return {"Retry-After": "2"}
    if refusal.code is ErrorCode.UNAUTHENTICATED:
        return {"WWW-Authenticate": 'Bearer error="invalid_token"'}
    return {}


def refusal_data(refusal: Refusal) -> dict[str, Any]:
    """Return the machine-readable part of a refusal, which is the same in GraphQL and MCP."""
    wait = {"retryAfter": refusal.retry_after} if isinstance(refusal, RateLimited) else {}
    return {"code": refusal.code.value, **refusal.why.as_data(), **wait}


def refusal_response(refusal: Refusal) -> Response:
    """Return a refusal as JSON in GraphQL's error format, so clients parse all errors alike."""
    error = {"message": str(refusal), "extensions": refusal_data(refusal)}
    return JSONResponse({"errors": [error]}, STATUS[refusal.code], refusal_headers(refusal))
