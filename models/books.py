"""The tables of books, their files, their history and their drafts.

Commits count from 1 in each book, and a file's version spans a range of them.
"""

import builtins
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ARRAY,
    Boolean,
    ColumnElement,
    Computed,
    Enum,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    ScalarSelect,
    Text,
    UniqueConstraint,
    false,
    func,
    or_,
    select,
    text,
)
from sqlalchemy.orm import Mapped, column_property, mapped_column

from models.accounts import AccessToken, MadeWithToken, User
from models.base import Base, CreatedAt, Token, TokenType, Utf8
from models.kinds import BookKind
from models.teams import part_of_group, part_of_membership, team_key


class Book(Base):
    __tablename__ = "books"

    team_id: Mapped[Token] = team_key()
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    title: Mapped[str]
    author_name: Mapped[str | None]
    description: Mapped[str | None]
    kind: Mapped[BookKind] = mapped_column(Enum(BookKind, name="book_kind"))
    head_number: Mapped[int] = mapped_column(server_default="0")
    restricted: Mapped[bool] = mapped_column(server_default=false())
    created_by: Mapped[Token | None] = mapped_column(ForeignKey(User.id), index=True)
    created_at: Mapped[CreatedAt]
    updated_at: Mapped[CreatedAt]  # A trigger sets it, at a commit or a new title.


def part_of_book() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["team_id", "book_id"], [Book.team_id, Book.id], ondelete="CASCADE")


class BookMember(Base):
    """A member who may see a restricted book, as owners and admins always may."""

    __tablename__ = "book_members"
    __table_args__ = (part_of_book(), part_of_membership("user_id"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    user_id: Mapped[Token] = mapped_column(primary_key=True, index=True)


class BookGroup(Base):
    """A group whose members may see a restricted book."""

    __tablename__ = "book_groups"
    __table_args__ = (part_of_book(), part_of_group())

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    group_id: Mapped[Token] = mapped_column(primary_key=True, index=True)


class Purge(Base):
    """A notice that tells every process to drop a book from its cache."""

    __tablename__ = "purges"

    book_id: Mapped[Token] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    created_at: Mapped[CreatedAt]


class Commit(MadeWithToken, Base):
    __tablename__ = "commits"
    __table_args__ = (part_of_book(), Index(None, "book_id", "number"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(unique=True)
    message: Mapped[str]
    author_id: Mapped[Token] = mapped_column(ForeignKey(User.id), index=True)
    created_at: Mapped[CreatedAt]


class File(Base):
    """A file's identity, which stays the same through edits, renames and deletion."""

    __tablename__ = "files"
    __table_args__ = (
        part_of_book(),
        UniqueConstraint("id", "confidential"),  # For the passages' foreign key.
    )

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    confidential: Mapped[bool]
    # This is the commit at which `confidential` last changed.
    flipped_in: Mapped[int] = mapped_column(server_default="0")
    # When a file stops being confidential, its contents from before commit `sealed_before` stay
    # so, except the one whose `written_in` is `opened_text`.
    sealed_before: Mapped[int] = mapped_column(server_default="0")
    opened_text: Mapped[int] = mapped_column(server_default="0")


def part_of_file(**options: Any) -> ForeignKeyConstraint:
    columns, key = ["team_id", "book_id", "file_id"], [File.team_id, File.book_id, File.id]
    return ForeignKeyConstraint(columns, key, ondelete="CASCADE", **options)


class Fingerprint(Base):
    """The shingles of a file's confidential text, by which the database recognises a copy."""

    __tablename__ = "fingerprints"
    __table_args__ = (part_of_file(deferrable=True, initially="DEFERRED"),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    file_id: Mapped[Token] = mapped_column(primary_key=True)
    shingles: Mapped[list[int]] = mapped_column(ARRAY(Integer))  # They are sorted.
    size: Mapped[int]  # How many of them its last text has.
    # These are the shingles of the text that it had when it stopped being confidential.
    opened: Mapped[list[int] | None] = mapped_column(ARRAY(Integer))


class Content(Base):
    """A file's text, kept apart from its versions so that a policy can hide it and show the path.

    A current version's text is stored whole. An earlier one may be packed: `text` is then a zstd
    frame.

    If a merge changed what an import gave, the imported text is stored under the negative of its
    commit's number. Only its importer can read it, since it may have words that the book left out.
    """

    __tablename__ = "contents"
    __table_args__ = (part_of_file(), Index(None, "team_id", "bytes"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    file_id: Mapped[Token] = mapped_column(primary_key=True)
    written_in: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str] = mapped_column(Utf8)
    bytes: Mapped[int] = mapped_column(Computed("octet_length(text)", persisted=True))
    unpacked_bytes: Mapped[int | None]  # These three are null while it is whole.
    digest: Mapped[builtins.bytes | None]
    against: Mapped[int | None]  # The `written_in` of the frame's dictionary, if it has one.
    # This is the length of the longest chain of `against` that ends here.
    depth: Mapped[int] = mapped_column(server_default="0")
    importer_id: Mapped[Token | None]


def has_content(table: str) -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["team_id", "book_id", "file_id", "written_in"],
        [Content.team_id, Content.book_id, Content.file_id, Content.written_in],
        name=f"{table}_content_fkey",
        ondelete="CASCADE",
    )


class FileVersion(Base):
    """A file's path and content from commit `since` up to, but not including, commit `until`."""

    __tablename__ = "file_versions"
    __table_args__ = (
        part_of_file(),
        has_content("file_versions"),
        Index(None, "book_id", "path"),
        Index(None, "file_id"),
        Index(
            "file_versions_present_path_key",
            "book_id",
            "path",
            unique=True,
            postgresql_where=text("until IS NULL"),
        ),
    )

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    file_id: Mapped[str] = mapped_column(TokenType, primary_key=True)
    since: Mapped[int] = mapped_column(primary_key=True)
    until: Mapped[int | None]
    path: Mapped[str] = mapped_column(Text(collation="C"))
    reading_order: Mapped[str] = mapped_column(Text(collation="C"))
    written_in: Mapped[int] = mapped_column(Integer)

    # This says whether the file is confidential now.
    marked: Mapped[bool] = column_property(
        select(File.confidential).where(File.id == file_id).correlate_except(File).scalar_subquery()
    )
    # This version's text is confidential if the file is, or if it dates from when the file was.
    confidential: Mapped[bool] = column_property(
        select(
            func.is_confidential(
                File.confidential, File.sealed_before, File.opened_text, written_in, type_=Boolean
            )
        )
        .where(File.id == file_id)
        .correlate_except(File)
        .scalar_subquery()
    )

    @property
    def erased(self) -> bool:
        """Say whether the text was erased, which gives it an empty content from a later commit."""
        return self.written_in > self.since

    @property
    def version_id(self) -> str:
        return f"{self.file_id}@{self.since}"

    @classmethod
    def current_at(cls, commit_number: int | None) -> ColumnElement[bool]:
        """Build the condition for the versions current at a commit, by default the last."""
        if commit_number is None:
            return cls.until.is_(None)
        return (cls.since <= commit_number) & or_(cls.until.is_(None), cls.until > commit_number)


class ImportedFile(Base):
    """What one import gave for one file. It is the base of the next import's merge."""

    __tablename__ = "imported_files"
    __table_args__ = (has_content("imported_files"),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    file_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True)
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id), index=True)
    source_id: Mapped[Token]  # The same for every copy of one document.
    folder: Mapped[str]  # The name of the folder or zip that was imported, or empty.
    source_path: Mapped[str]  # The path that the document would have as one file.
    is_split: Mapped[bool]
    path: Mapped[str]
    written_in: Mapped[int]
    is_lacking: Mapped[bool]  # The import lacked the file, which the user's earlier one had.
    commit_number: Mapped[int]  # 0 if the import changed nothing.


class PageRead(Base):
    """A page of a long file that an assistant has been given."""

    __tablename__ = "pages_read"
    __table_args__ = (part_of_file(),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    file_id: Mapped[Token] = mapped_column(primary_key=True)
    token_id: Mapped[Token] = mapped_column(
        ForeignKey(AccessToken.id, ondelete="CASCADE"), primary_key=True, index=True
    )
    written_in: Mapped[int] = mapped_column(primary_key=True)
    page: Mapped[int] = mapped_column(primary_key=True)


def last_path(file_id: Mapped[Any]) -> ScalarSelect[str]:
    """Build the SQL for a file's current path, or its last one if it was deleted."""
    paths = select(FileVersion.path).where(FileVersion.file_id == file_id)
    latest = paths.order_by(FileVersion.since.desc()).limit(1)
    return latest.correlate_except(FileVersion).scalar_subquery()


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
    will_be_confidential: Mapped[bool]  # This applies only to a new file.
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
    """The highest version number given to any of a member's drafts in a book."""

    __tablename__ = "draft_counters"
    __table_args__ = (part_of_book(),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id), primary_key=True)
    version: Mapped[int]
