from datetime import datetime

from sqlalchemy import ARRAY, Index, Text
from sqlalchemy.orm import Mapped, mapped_column

from models.accounts import MadeWithToken
from models.base import Base, Token
from models.books import part_of_book, part_of_file


class Synopsis(MadeWithToken, Base):
    """Of a run of paragraphs, by their § numbers at the last commit. No two overlap."""

    __tablename__ = "synopses"
    __table_args__ = (part_of_file(), Index(None, "file_id", "first_paragraph"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    file_id: Mapped[Token]
    # Null while its paragraphs are gone. It comes back if they do.
    first_paragraph: Mapped[int | None]
    last_paragraph: Mapped[int | None]
    text: Mapped[str]
    described: Mapped[list[str]] = mapped_column(ARRAY(Text), deferred=True)  # As they were then.
    stale: Mapped[bool]
    by_model: Mapped[bool]
    # While its paragraphs are gone, these are the ones that it was last on.
    last_text: Mapped[list[str]] = mapped_column(ARRAY(Text), deferred=True, server_default="{}")
    # It tells of text that stayed confidential when its file was unmarked.
    sealed: Mapped[bool] = mapped_column(server_default="false")

    @property
    def numbers(self) -> range:
        if self.first_paragraph is None or self.last_paragraph is None:
            return range(0)
        return range(self.first_paragraph, self.last_paragraph + 1)


class AutoSynopses(Base):
    """A book for which the chat model is turned on, and how the worker is getting on with it."""

    __tablename__ = "auto_synopses"
    __table_args__ = (part_of_book(),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    due_at: Mapped[datetime | None] = mapped_column(index=True)  # Null while nothing is wanted.
    edited_at: Mapped[datetime | None]  # The last commit since it was turned on.
    served_at: Mapped[datetime | None]
    busy_until: Mapped[datetime | None]  # Until then, it is one worker's.
    resume_after: Mapped[str | None]  # A cursor of the book's scenes.
    failures: Mapped[int] = mapped_column(server_default="0")  # In a row.
    pause: Mapped[str | None]  # Why it is waiting: a reason and its values, in JSON.
