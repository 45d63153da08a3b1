"""The kinds of book, in their own module so that commands need not import SQLAlchemy."""

import enum


class BookKind(enum.Enum):
    MANUSCRIPT = "MANUSCRIPT"
    KNOWLEDGE = "KNOWLEDGE"
    SCRIPT = "SCRIPT"
