"""The tables of what members say about a book: notes, threads, names and synopses."""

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
    """A discussion anchored to a range of a file.

    Each commit moves the anchor. If the text is deleted, the anchor stays where it last was.
    """

    __tablename__ = "threads"
    __table_args__ = (part_of_file(), Index(None, "book_id", "id"), Index(None, "file_id", "id"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    file_id: Mapped[str] = mapped_column(TokenType)
    quote: Mapped[str]
    written_in: Mapped[int]  # The next three columns point into this content.
    start: Mapped[int]  # This and `stop` count UTF-16 units.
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
    excluding: Mapped[list[str]] = mapped_column(ARRAY(Text))  # These phrases are not mentions.

    @property
    def phrases(self) -> list[str]:
        return [self.name, *self.aliases]


class Synopsis(MadeWithToken, Base):
    """A summary of a run of paragraphs, by their § numbers at the last commit. No two overlap."""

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
    # These are its paragraphs as they were when it was written.
    described: Mapped[list[str]] = mapped_column(ARRAY(Text), deferred=True)
    stale: Mapped[bool]
    by_model: Mapped[bool]
    # While its paragraphs are gone, these are the ones that it was last on.
    last_text: Mapped[list[str]] = mapped_column(ARRAY(Text), deferred=True, server_default="{}")
    # It describes text that stayed confidential when its file stopped being so.
    sealed: Mapped[bool] = mapped_column(server_default="false")

    @property
    def numbers(self) -> range:
        if self.first_paragraph is None or self.last_paragraph is None:
            return range(0)
        return range(self.first_paragraph, self.last_paragraph + 1)


class AutoSynopses(Base):
    """A book whose synopses the chat model writes, and the worker's progress on it."""

    __tablename__ = "auto_synopses"
    __table_args__ = (part_of_book(),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    due_at: Mapped[datetime | None] = mapped_column(index=True)  # Null while there is no work.
    edited_at: Mapped[datetime | None]  # The last commit since it was turned on.
    served_at: Mapped[datetime | None]
    busy_until: Mapped[datetime | None]  # One worker holds the book until then.
    resume_after: Mapped[str | None]  # A cursor of the book's scenes.
    failures: Mapped[int] = mapped_column(server_default="0")  # It counts consecutive failures.
    pause: Mapped[str | None]  # Why it is waiting: a reason and its values, in JSON.
