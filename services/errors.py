"""Defines user-facing messages, and the exceptions (refusals) that carry them."""

import enum
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from string import Formatter
from typing import Any

from services.reasons import Reason

FOR_PROGRAMS = re.compile(r"\[\[(.*?)\]\]")


@dataclass(frozen=True)
class Message:
    """A user-facing message: a `Reason`, and the values for the placeholders in its text."""

    reason: Reason
    values: Mapping[str, Any]  # Numbers, text, and other messages.

    @classmethod
    def of(cls, reason: Reason, **values: object) -> "Message":
        return cls(reason, {name: _encodable(value) for name, value in values.items()})

    def as_data(self) -> dict[str, Any]:
        """Return the message as the `reason` and `values` that API clients receive."""
        return dict(json.loads(to_json(self)))

    @property
    def name(self) -> str:
        return self.reason.name.lower()

    def __str__(self) -> str:
        return MessageFormatter().format_message(self)


class MessageFormatter(Formatter):
    """Formats messages in the API's English. MCP and the console extend it."""

    def format_message(self, message: Message, field: str | None = None) -> str:
        arguments = {"arg": self, "field": self[field or ""]}
        text = self.vformat(self.wording(message.reason), (), {**message.values, **arguments})
        # Any message may carry a second message as `advice`, which is appended.
        advice = message.values.get("advice")
        return f"{text} {self.format_message(advice)}" if advice else text

    def wording(self, reason: Reason) -> str:
        return FOR_PROGRAMS.sub(r"\1", reason.value)

    def __getitem__(self, argument: str) -> str:
        """Format an argument's name, for the placeholder `{arg[name]}`."""
        return f"`{argument}`"

    def format_field(self, value: Any, format_spec: str) -> Any:
        if isinstance(value, Message | list):
            return "".join(map(self.format_message, value if isinstance(value, list) else [value]))
        if format_spec == "s":  # The plural suffix.
            return "" if value == 1 else "s"
        if format_spec == "bytes":
            return f"{value:,} bytes"
        return super().format_field(value, format_spec)


def to_json(data: object) -> str:
    """Encode data as JSON, including any `Message` objects in it."""
    return json.dumps(
        data, ensure_ascii=False, default=lambda one: {"reason": one.name, "values": one.values}
    )


def from_json(text: str | bytes) -> Any:
    """Decode JSON from `to_json`, restoring its `Message` objects."""
    return json.loads(text, object_hook=_as_message)


def _encodable(value: object) -> object:
    """Replace lone surrogates, which a caller's text may have and UTF-8 cannot encode."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _as_message(data: dict[str, Any]) -> object:
    is_message = data.keys() == {"reason", "values"}
    return Message(Reason[data["reason"].upper()], data["values"]) if is_message else data


class ErrorCode(enum.Enum):
    UNAUTHENTICATED = "UNAUTHENTICATED"
    FORBIDDEN = "FORBIDDEN"
    NOT_FOUND = "NOT_FOUND"
    INVALID = "INVALID"
    CONFLICT = "CONFLICT"
    TOO_LARGE = "TOO_LARGE"
    INSUFFICIENT_CREDITS = "INSUFFICIENT_CREDITS"
    CAP_REACHED = "CAP_REACHED"
    RATE_LIMITED = "RATE_LIMITED"
    MODEL_UNAVAILABLE = "MODEL_UNAVAILABLE"
    DATABASE_UNAVAILABLE = "DATABASE_UNAVAILABLE"


class Refusal(Exception):
    """A failure that the caller can act on, with its message and the argument at fault."""

    code: ErrorCode

    def __init__(self, reason: Reason, field: str | None = None, **values: object) -> None:
        self.why, self.field = Message.of(reason, **values), field
        super().__init__(MessageFormatter().format_message(self.why, field))


class Unauthenticated(Refusal):
    code = ErrorCode.UNAUTHENTICATED


class Forbidden(Refusal):
    code = ErrorCode.FORBIDDEN


class NotFound(Refusal):
    code = ErrorCode.NOT_FOUND


class Invalid(Refusal):
    code = ErrorCode.INVALID


class Conflict(Refusal):
    code = ErrorCode.CONFLICT


class TooLarge(Refusal):
    code = ErrorCode.TOO_LARGE


class InsufficientCredits(Refusal):
    code = ErrorCode.INSUFFICIENT_CREDITS


class ModelUnavailable(Refusal):
    code = ErrorCode.MODEL_UNAVAILABLE


class DatabaseUnavailable(Refusal):
    code = ErrorCode.DATABASE_UNAVAILABLE


class CapReached(Refusal):
    code = ErrorCode.CAP_REACHED


class RateLimited(Refusal):
    code = ErrorCode.RATE_LIMITED

    def __init__(self, reason: Reason, seconds: int) -> None:
        super().__init__(reason, seconds=seconds)
        self.retry_after = seconds
