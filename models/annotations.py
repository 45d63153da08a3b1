"""What members say about a book: notes on the whole, and threads on a range of a file."""

import enum
from datetime import datetime

from sqlalchemy import ARRAY, Enum, ForeignKey, ForeignKeyConstraint, Index, Text, false
from sqlalchemy.orm import Mapped, column_property, mapped_column

from models.accounts import MadeWithToken, User
from models.base import Base, CreatedAt, Token, TokenType
from models.books import last_path, part_of_book, part_of_file


class Note(MadeWithToken, Base):
    __tablename__ = "notes"
    __table_args__ = (part_of_book(), Index(None, "book_id", "id"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    author_id: Mapped[Token] = mapped_column(ForeignKey(User.id), index=True)
    body: Mapped[str]
    created_at: Mapped[CreatedAt]


class Thread(Base):
    """Each commit moves its anchor. Once the text is gone, that stays where it last was."""

    __tablename__ = "threads"
    __table_args__ = (part_of_file(), Index(None, "book_id", "id"), Index(None, "file_id", "id"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    file_id: Mapped[str] = mapped_column(TokenType)
    quote: Mapped[str]
    written_in: Mapped[int]  # The content that the next three point into.
    start: Mapped[int]  # In UTF-16 units, like `stop`.
    stop: Mapped[int]
    paragraph: Mapped[int]
    is_gone: Mapped[bool] = mapped_column(server_default=false())
    # It stays confidential with its file's earlier texts, and no commit moves it meanwhile.
    sealed: Mapped[bool] = mapped_column(server_default=false())
    resolved: Mapped[bool] = mapped_column(server_default=false())

    path: Mapped[str] = column_property(last_path(file_id), expire_on_flush=False)


class Comment(MadeWithToken, Base):
    __tablename__ = "comments"
    __table_args__ = (
        ForeignKeyConstraint(
            ["team_id", "book_id", "thread_id"],
            [Thread.team_id, Thread.book_id, Thread.id],
            ondelete="CASCADE",
        ),
        Index(None, "thread_id", "id"),
        Index(None, "book_id", "created_at"),
    )

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    thread_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    author_id: Mapped[Token] = mapped_column(ForeignKey(User.id), index=True)
    body: Mapped[str]
    created_at: Mapped[CreatedAt]


class NameKind(enum.Enum):
    CHARACTER = "CHARACTER"
    PLACE = "PLACE"


class Name(Base):
    """A character or a place. A change makes a new row, so its id also tells its version."""

    __tablename__ = "names"
    __table_args__ = (part_of_book(), Index(None, "book_id", "id"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True)
    name: Mapped[str]
    kind: Mapped[NameKind] = mapped_column(Enum(NameKind, name="name_kind"))
    aliases: Mapped[list[str]] = mapped_column(ARRAY(Text))
    excluding: Mapped[list[str]] = mapped_column(ARRAY(Text))  # The phrases that are not it.

    @property
    def phrases(self) -> list[str]:
        return [self.name, *self.aliases]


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
