"""The id of the current request. It is here so that logging can read it without loading the API."""

from contextvars import ContextVar

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
