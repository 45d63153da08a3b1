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

    Each commit updates the range to follow the quoted text. If that text is deleted, the range
    keeps its last position.
    """

    __tablename__ = "threads"
    __table_args__ = (part_of_file(), Index(None, "book_id", "id"), Index(None, "file_id", "id"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    file_id: Mapped[str] = mapped_column(TokenType)
    quote: Mapped[str]
    # Identifies the `Content` that `start`, `stop` and `paragraph` refer to.
    written_in: Mapped[int]
    start: Mapped[int]  # `start` and `stop` are offsets in UTF-16 code units.
    stop: Mapped[int]
    paragraph: Mapped[int]
    is_gone: Mapped[bool] = mapped_column(server_default=false())
    # True if the thread dates from when its file was confidential, and stays confidential along
    # with the file's earlier versions. Commits do not move a sealed thread's range.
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
    """A character or a place in a book.

    Editing a name replaces its row, so the id also identifies the version.
    """

    __tablename__ = "names"
    __table_args__ = (part_of_book(), Index(None, "book_id", "id"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True)
    name: Mapped[str]
    kind: Mapped[NameKind] = mapped_column(Enum(NameKind, name="name_kind"))
    aliases: Mapped[list[str]] = mapped_column(ARRAY(Text))
    # Phrases that contain the name but do not count as mentions of it.
    excluding: Mapped[list[str]] = mapped_column(ARRAY(Text))

    @property
    def phrases(self) -> list[str]:
        return [self.name, *self.aliases]


class Synopsis(MadeWithToken, Base):
    """A summary of consecutive paragraphs, located by their numbers at the last commit.

    A paragraph has at most one synopsis.
    """

    __tablename__ = "synopses"
    __table_args__ = (part_of_file(), Index(None, "file_id", "first_paragraph"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    file_id: Mapped[Token]
    # Null while the summarized paragraphs are deleted. If they are restored, so is the range.
    first_paragraph: Mapped[int | None]
    last_paragraph: Mapped[int | None]
    text: Mapped[str]
    # The text of the summarized paragraphs at the time the synopsis was written.
    described: Mapped[list[str]] = mapped_column(ARRAY(Text), deferred=True)
    stale: Mapped[bool]
    by_model: Mapped[bool]
    # While the summarized paragraphs are deleted, this holds their last text.
    last_text: Mapped[list[str]] = mapped_column(ARRAY(Text), deferred=True, server_default="{}")
    # True if the synopsis describes earlier text that stayed confidential when its file was made
    # non-confidential.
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
    # The time of the last commit since automatic synopses were turned on.
    edited_at: Mapped[datetime | None]
    served_at: Mapped[datetime | None]
    busy_until: Mapped[datetime | None]  # One worker has claimed the book until this time.
    # The worker resumes after this cursor in the book's list of scenes.
    resume_after: Mapped[str | None]
    failures: Mapped[int] = mapped_column(server_default="0")  # The number of failures in a row.
    pause: Mapped[str | None]  # Why the work is paused: a `Message`, as JSON.
