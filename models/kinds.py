"""The kinds of book. They stand apart so that a command can name them without SQLAlchemy."""

import enum


class BookKind(enum.Enum):
    MANUSCRIPT = "MANUSCRIPT"
    KNOWLEDGE = "KNOWLEDGE"
    SCRIPT = "SCRIPT"
