"""Checks and cleans the values that callers send."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from services.errors import Conflict, Invalid, TooLarge
from services.limits import Limits
from services.reasons import Reason
from services.text.characters import UNSTORABLE

FAR_FUTURE = datetime(3000, 1, 1, tzinfo=UTC)
EMAIL = re.compile(r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)*")

Model = TypeVar("Model", bound=BaseModel)


def check_storable(text: str, field: str, subject: str | None = None) -> None:
    """Raise Invalid if the text has a character that PostgreSQL cannot store.

    If `field` holds several texts, `subject` names this one in the error.
    """
    if found := UNSTORABLE.search(text):
        reason = Reason.NUL_CHARACTER if found[0] == "\0" else Reason.BROKEN_CHARACTER
        line = text.count("\n", 0, found.start()) + 1
        raise Invalid(reason, field, subject=subject or field, line=line)


def clean_label(text: str, field: str, longest: int = 200) -> str:
    """Trim a name, title or message, and refuse one that is blank or too long."""
    check_storable(text, field)
    label = text.strip()
    if not label:
        raise Invalid(Reason.BLANK, field)
    if len(label) > longest:
        raise TooLarge(Reason.TOO_LONG, field, limit=longest)
    return label


def clean_optional(text: str | None, field: str, longest: int = 200) -> str | None:
    return clean_label(text, field, longest) if text and text.strip() else None


def clean_email(text: str) -> str:
    email = unicodedata.normalize("NFC", clean_label(text, "email", longest=254).lower())
    if not (EMAIL.fullmatch(email) and email.isprintable()):
        raise Invalid(Reason.NOT_AN_EMAIL, "email", email=email)
    return email


def is_mailable(email: str) -> bool:
    return not re.search(r'[,;:<>()\[\]"\\]|=\?', email)


def clean_addressee(text: str) -> str:
    """Normalize and validate an email address that mail will be sent to.

    This is stricter than `clean_email`, which is used for the addresses of existing accounts.
    """
    email = clean_email(text.strip(" ,;"))
    if not is_mailable(email):
        raise Invalid(Reason.NOT_AN_EMAIL, "email", email=email)
    return email


def check_future(moment: datetime | None) -> None:
    if moment is None:
        return
    if moment.utcoffset() is None:
        raise Invalid(Reason.NO_TIME_ZONE, "expiresAt")
    if not datetime.now(UTC) < moment < FAR_FUTURE:
        raise Invalid(Reason.NOT_IN_THE_FUTURE, "expiresAt")


def check_query(query: str, limits: Limits, field: str = "query") -> None:
    limits.check("max_question_characters", len(query), Reason.QUERY_TOO_LONG, field)
    check_storable(query, field)
    if not query.strip():
        raise Invalid(Reason.QUERY_BLANK, field)


def check_alternatives(
    alternatives: Sequence[str], limits: Limits, field: str = "alternatives"
) -> None:
    limits.check("max_alternatives", len(alternatives), Reason.TOO_MANY_ALTERNATIVES, field)
    for alternative in alternatives:
        check_query(alternative, limits, field)
    # The alternatives together must fit the query length limit too, since each costs as much to
    # search for as a query.
    check_query("".join(alternatives) or "_", limits, field)


def read_sidecar(model: type[Model], path: str, content: str) -> Model:
    """Parse one of the JSON metadata files that an export writes beside the book's files."""
    try:
        return model.model_validate_json(content.removeprefix("\ufeff"))
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        where = "".join(f"{step}: " for step in fault["loc"])
        raise Invalid(Reason.SYNOPSES_FILE_DAMAGED, path=path, cause=where + fault["msg"]) from None


def check_seen(seen: object, present: object, wanted: object, field: str) -> None:
    """Raise Conflict if saving `wanted` would overwrite a change that the caller has not seen.

    `seen` is the value that the caller last saw, or None to skip the check.
    """
    if seen is not None and present not in (seen, wanted):
        raise Conflict(Reason.CHANGED_MEANWHILE, field)
