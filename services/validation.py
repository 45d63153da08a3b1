"""Checks on the text that callers send."""

import re

from services.errors import Invalid, TooLarge
from services.limits import Limits
from services.text.characters import UNSTORABLE

EMAIL = re.compile(r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)*")


def check_storable(text: str, what: str, field: str) -> None:
    if found := UNSTORABLE.search(text):
        culprit = "a NUL character" if found[0] == "\0" else "half of a UTF-16 surrogate pair"
        line = text.count("\n", 0, found.start()) + 1
        raise Invalid(f"{what} has {culprit} on line {line}. Remove it.", field)


def clean_label(text: str, field: str, longest: int = 200) -> str:
    """A name, title or message, trimmed."""
    check_storable(text, f"`{field}`", field)
    label = text.strip()
    if not label:
        raise Invalid(f"`{field}` is blank. Give it some text.", field)
    if len(label) > longest:
        raise TooLarge(f"`{field}` is over {longest:,} characters long. Shorten it.", field)
    return label


def clean_email(text: str) -> str:
    email = clean_label(text, "email", longest=254).lower()
    if not (EMAIL.fullmatch(email) and email.isprintable()):
        raise Invalid(f"{email!r} is not an email address, such as name@example.org.", "email")
    return email


def named_book(book_id: str | None) -> str:
    if book_id is None:
        raise Invalid("Give `bookToken`, the book to search.", "bookToken")
    return book_id


def check_query(query: str, limits: Limits) -> None:
    limits.check("max_question_characters", len(query), "The query", "Shorten it.", "query")
    check_storable(query, "The query", "query")
    if not query.strip():
        raise Invalid("The query is blank. Say what to look for.", "query")
