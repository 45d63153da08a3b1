"""The tables of books, their files, their history and their drafts.

Commits are numbered from 1 in each book. Each version of a file is current for a range of commit
numbers.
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
    updated_at: Mapped[CreatedAt]  # A trigger sets this at each commit or change of title.


def part_of_book() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["team_id", "book_id"], [Book.team_id, Book.id], ondelete="CASCADE")


class BookMember(Base):
    """A member who may see a restricted book. Owners and admins need no such row."""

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
    # The number of the commit at which `confidential` last changed.
    flipped_in: Mapped[int] = mapped_column(server_default="0")
    # When a file is made non-confidential, the contents written before commit `sealed_before` stay
    # confidential. The one exception is the content whose `written_in` equals `opened_text`.
    sealed_before: Mapped[int] = mapped_column(server_default="0")
    opened_text: Mapped[int] = mapped_column(server_default="0")


def part_of_file(**options: Any) -> ForeignKeyConstraint:
    columns, key = ["team_id", "book_id", "file_id"], [File.team_id, File.book_id, File.id]
    return ForeignKeyConstraint(columns, key, ondelete="CASCADE", **options)


class Fingerprint(Base):
    """A fingerprint by which the database recognises copies of a file's confidential text.

    It consists of shingles, which are hashes of every five consecutive words.
    """

    __tablename__ = "fingerprints"
    __table_args__ = (part_of_file(deferrable=True, initially="DEFERRED"),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    file_id: Mapped[Token] = mapped_column(primary_key=True)
    shingles: Mapped[list[int]] = mapped_column(ARRAY(Integer))  # The shingles are sorted.
    size: Mapped[int]  # The number of shingles in the file's latest confidential text.
    # The shingles of the text that the file had when it was made non-confidential.
    opened: Mapped[list[int] | None] = mapped_column(ARRAY(Integer))


class Content(Base):
    """A file's text.

    It is stored apart from `FileVersion`, so that row security can hide the text and still show the
    path.

    The text of a current version is stored uncompressed. The text of an earlier version may be
    packed (compressed), and `text` is then a zstd frame.

    If an imported text was changed by merging it into the book, the text as imported is stored too,
    with the negated commit number as `written_in`. Only the user who imported it can read that row,
    since it may have words that the book left out.
    """

    __tablename__ = "contents"
    __table_args__ = (part_of_file(), Index(None, "team_id", "bytes"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    file_id: Mapped[Token] = mapped_column(primary_key=True)
    written_in: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str] = mapped_column(Utf8)
    bytes: Mapped[int] = mapped_column(Computed("octet_length(text)", persisted=True))
    # `unpacked_bytes`, `digest` and `against` are null unless the text is packed.
    unpacked_bytes: Mapped[int | None]
    digest: Mapped[builtins.bytes | None]
    # The `written_in` of the content that served as the zstd dictionary for this one, if any.
    against: Mapped[int | None]
    # The length of the longest chain of packed contents that leads, through `against`, to this row.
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

    # Whether the file is confidential now, whichever version this is.
    marked: Mapped[bool] = column_property(
        select(File.confidential).where(File.id == file_id).correlate_except(File).scalar_subquery()
    )
    # Whether this version's text is confidential: either the file is confidential now, or the text
    # dates from when the file was confidential.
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
        """Return whether this version's text was erased.

        Erasing points the version at an empty content that a later commit wrote.
        """
        return self.written_in > self.since

    @property
    def version_id(self) -> str:
        return f"{self.file_id}@{self.since}"

    @classmethod
    def current_at(cls, commit_number: int | None) -> ColumnElement[bool]:
        """Build the SQL condition for versions current at a commit. None means the last commit."""
        if commit_number is None:
            return cls.until.is_(None)
        return (cls.since <= commit_number) & or_(cls.until.is_(None), cls.until > commit_number)


class ImportedFile(Base):
    """A record of one file as one import supplied it.

    The next import uses this text as the common ancestor in its three-way merge.
    """

    __tablename__ = "imported_files"
    __table_args__ = (has_content("imported_files"),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    file_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True)
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id), index=True)
    # Identifies the imported document, and is the same for every copy of it.
    source_id: Mapped[Token]
    folder: Mapped[str]  # The name of the folder or zip that was imported, or empty.
    source_path: Mapped[str]  # The path that the document would have if it were not split.
    is_split: Mapped[bool]
    path: Mapped[str]
    written_in: Mapped[int]
    # True if the file was in the user's earlier import but is missing from this import.
    is_lacking: Mapped[bool]
    commit_number: Mapped[int]  # 0 if the import changed nothing.


class PageRead(Base):
    """A record that an AI assistant's access token has read one page of a long file."""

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
    """A member's private, uncommitted text for an existing file or a new one."""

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
    # The draft is kept if the user leaves the team.
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id))
    file_id: Mapped[str | None] = mapped_column(TokenType)
    saved_path: Mapped[str] = mapped_column(Text(collation="C"))
    will_be_confidential: Mapped[bool]  # This applies only to a new file.
    base_number: Mapped[int]
    text: Mapped[str] = mapped_column(Utf8, deferred=True, deferred_raiseload=True)
    saved_at: Mapped[datetime]
    version: Mapped[int] = mapped_column(server_default="1")
    new_path: Mapped[str | None]
    message: Mapped[str | None]
    token_id: Mapped[Token | None]  # The access token that last saved the draft.
    # True if the draft was started without a base commit, on a file that a different access token
    # wrote last.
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
