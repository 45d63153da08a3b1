"""Reads the fields of a form or a query, and fills a refused form in again.

A hidden field named `<name>Shown` holds the value that the page showed for the field `<name>`.
"""

import enum
import re
import secrets
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from typing import Any, TypeVar

from pydantic.alias_generators import to_camel
from starlette.datastructures import ImmutableMultiDict, UploadFile

from services.arguments import REQUIRED, Parameter, Request, build, parameters_of
from services.errors import Invalid, Message, Refusal
from services.reasons import Reason

OUTDATED_REASONS = (Reason.CHANGED_MEANWHILE, Reason.DRAFT_CHANGED, Reason.NAME_CHANGED)
# A control is named after its argument, in camel case, except for these.
CONTROLS = {
    "whole_word": "whole",
    "match_case": "case",
    "include_structured": "structured",
    "split_chapters": "split",
    "skip_unreadable": "skip",
    "base_commit": "base",
    "idempotency_key": "key",
}
PROSE_FIELD = re.compile(r"body|content|text\d+")

Value = TypeVar("Value")
Choice = TypeVar("Choice", bound=enum.Enum)


class Fields:
    """The fields of a form or a query. A missing one reads as an empty string."""

    def __init__(self, given: ImmutableMultiDict[str, Any]) -> None:
        self._given = given

    def __getitem__(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def __contains__(self, name: str) -> bool:
        return name in self._given

    def all(self, name: str) -> list[str]:
        return [value for value in self._given.getlist(name) if isinstance(value, str)]

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self[name].splitlines() if line.strip()]

    def is_changed(self, name: str) -> bool:
        """Say whether the user changed a field, so that an old page undoes nobody's later work."""
        return name in self and self[name] != self[f"{name}Shown"]

    def shown(self, name: str) -> str | None:
        """Return the value that the page showed for a field, if the form sent it."""
        return next(iter(self.all(f"{name}Shown")), None)

    def pairs(self) -> list[tuple[str, str]]:
        return [(name, value) for name in self._given for value in self.all(name)]

    def prose(self) -> list[str]:
        """Return the long texts that the user changed, which would be hard to type again."""
        names = filter(PROSE_FIELD.fullmatch, self._given)
        return [self[name] for name in names if self[name].strip() and self.is_changed(name)]

    def files(self, name: str) -> list[UploadFile]:
        found = self._given.getlist(name)
        return [file for file in found if isinstance(file, UploadFile) and file.filename]

    def number(self, name: str) -> int | None:
        number = self._parsed(name, int, Reason.NOT_A_NUMBER)
        if number is not None and abs(number) >= 2**31:
            raise Invalid(Reason.NUMBER_TOO_LARGE, name)
        return number

    def day(self, name: str) -> date | None:
        return self._parsed(name, date.fromisoformat, Reason.NOT_A_DATE)

    def end_of_day(self, name: str) -> datetime | None:
        day = self.day(name)
        return datetime.combine(day, time(23, 59, 59), UTC) if day else None

    def choice(self, name: str, kind: type[Choice]) -> Choice:
        if self[name] not in kind.__members__:
            raise Invalid(Reason.NOT_AN_OPTION, name)
        return kind[self[name]]

    def request(self, request_type: type[Request], **fixed: Any) -> Request:
        """Build a request from the form's controls. `fixed` sets the request's other fields."""
        given = {one.name: self._argument(one) for one in parameters_of(request_type, fixed)}
        return build(request_type, given, **fixed)

    def _argument(self, parameter: Parameter) -> Any:
        name, kind = CONTROLS.get(parameter.name) or to_camel(parameter.name), parameter.item_type
        if kind is bool:  # A box that is not ticked is not sent.
            return name in self or (None if parameter.default is None else False)
        if parameter.is_list:
            return self.lines(name) if kind is str else None
        if not self[name] and parameter.default is not REQUIRED:
            return None
        if issubclass(kind, enum.Enum):
            return self.choice(name, kind)
        if kind not in (int, str):
            raise TypeError(f"The console cannot read {parameter.name}, which is a {kind.__name__}")
        return self.number(name) if kind is int else self[name]

    def _parsed(self, name: str, parse: Callable[[str], Value], reason: Reason) -> Value | None:
        try:
            return parse(self[name].strip()) if self[name].strip() else None
        except ValueError:
            raise Invalid(reason, name) from None


class FormRefill:
    """Gives the refused form on a page its typed values and its refusal. Templates use it."""

    def __init__(self, action: str, typed: Fields, refusal: Refusal | None) -> None:
        self._action, self._typed, self._unshown = action, typed, refusal
        self._refusal, self._has_its_form = refusal, False
        self.once = secrets.token_hex(12)
        self.action = ""  # This is the action of the form that is being rendered.

    def enter(self, action: str) -> str:
        """Note which form is being rendered. It returns "" so that a template prints nothing."""
        self.action = action
        self._has_its_form |= self.applies
        return ""

    def unsaved_prose(self) -> list[str]:
        """Return the long texts that were typed in a form that this page no longer has."""
        return self._typed.prose() if self._refusal and not self._has_its_form else []

    def original_value(self, name: str, present: object) -> object:
        """Return the value that the form began from.

        Once a refusal has told the user that the value has changed, return the present one.
        """
        is_outdated = self._refusal is not None and self._refusal.why.reason in OUTDATED_REASONS
        is_this_field = self._refusal is not None and name == f"{self._refusal.field}Shown"
        return present if is_outdated and is_this_field else self.value(name, present)

    @property
    def applies(self) -> bool:
        """Say whether the form that is being rendered is the one that was refused."""
        return self._refusal is not None and self.action == self._action

    def value(self, name: str, default: object) -> object:
        return self._typed[name] if self.applies else default

    def is_chosen(self, name: str, value: str, default: bool) -> bool:
        return value in self._typed.all(name) if self.applies else default

    def refusal_of(self, *names: str) -> Message | None:
        """Take the refusal if it is about one of these fields or, with none, about this form."""
        is_here = self._unshown and self.applies and (not names or self._unshown.field in names)
        return self.unshown() if is_here else None

    def unshown(self) -> Message | None:
        """Take the refusal's message if the page has not shown it yet, so that it appears once."""
        refusal, self._unshown = self._unshown, None
        return refusal.why if refusal else None
