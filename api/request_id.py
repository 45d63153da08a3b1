"""The current request's id, kept apart so that logging can read it without importing the API."""

from contextvars import ContextVar

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
