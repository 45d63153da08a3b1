"""What members say about a book: notes on the whole, and threads on a range of a file."""

from sqlalchemy import ForeignKey, ForeignKeyConstraint, Index, false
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
