from datetime import datetime

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint, false, func
from sqlalchemy.orm import Mapped, column_property, mapped_column

from models.accounts import User
from models.base import Base, Token, TokenType, Utf8
from models.books import last_path, part_of_book, part_of_file


class Draft(Base):
    """A member's own uncommitted text, for a file or for a path that has none yet."""

    __tablename__ = "drafts"
    __table_args__ = (
        part_of_book(),
        part_of_file(),
        UniqueConstraint("user_id", "file_id"),
        Index(None, "book_id", "user_id"),
    )

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id))  # It outlives their membership.
    file_id: Mapped[str | None] = mapped_column(TokenType)
    saved_path: Mapped[str] = mapped_column(Text(collation="C"))
    will_be_confidential: Mapped[bool]  # Only for a new file: any other has its own mark.
    base_number: Mapped[int]
    text: Mapped[str] = mapped_column(Utf8, deferred=True, deferred_raiseload=True)
    saved_at: Mapped[datetime]
    version: Mapped[int] = mapped_column(server_default="1")
    new_path: Mapped[str | None]
    message: Mapped[str | None]
    token_id: Mapped[Token | None]  # The access token that saved it last.
    # It was begun with no base commit, on a file that another token had written last.
    is_blind: Mapped[bool] = mapped_column(server_default=false())

    path: Mapped[str] = column_property(func.coalesce(last_path(file_id), saved_path))


class DraftCounter(Base):
    """The last version that any of a member's drafts in a book was given."""

    __tablename__ = "draft_counters"
    __table_args__ = (part_of_book(),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id), primary_key=True)
    version: Mapped[int]
