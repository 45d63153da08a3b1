"""The tables of the search index, all of which can be rebuilt from the books."""

from datetime import datetime

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    false,
    func,
    text,
    true,
)
from sqlalchemy.orm import Mapped, mapped_column

from models.annotations import Synopsis
from models.base import Base, CreatedAt, Token
from models.books import File, part_of_book, part_of_file

NO_MODEL = 0
WAS_REFUSED = f"embedding IS NULL AND model_id <> {NO_MODEL}"


class EmbeddingModel(Base):
    """A model that has been used. The one adopted last is the current one."""

    __tablename__ = "embedding_models"

    id: Mapped[int] = mapped_column(Identity(), primary_key=True)
    name: Mapped[str]
    probe: Mapped[list[float]] = mapped_column(HALFVEC)
    adopted_at: Mapped[datetime]


class BookIndex(Base):
    """The state of a book's index. Whatever changes the book or its index locks this row first."""

    __tablename__ = "book_indexes"
    __table_args__ = (part_of_book(),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    paragraphs: Mapped[int] = mapped_column(server_default="0")
    wanted: Mapped[bool]
    was_complete: Mapped[bool] = mapped_column(server_default=false())
    turn: Mapped[int] = mapped_column(server_default="0")
    erasures: Mapped[int] = mapped_column(server_default="0")  # It counts deletions of passages.
    arrangement: Mapped[int] = mapped_column(server_default="0")  # Grows when anything may move.
    # If the last commit or indexing turn left nothing pending, these are the model and revision.
    covered_by: Mapped[int] = mapped_column(server_default=str(NO_MODEL))
    revision: Mapped[int] = mapped_column(BigInteger, server_default="0")
    refused: Mapped[int] = mapped_column(server_default="0")  # The model refused these paragraphs.
    failure: Mapped[str | None]  # Why its job keeps failing: a reason and its values, in JSON.


class IndexSnapshot(Base):
    """A book's index as a search holds it in memory.

    Erasing a file, or making one confidential, deletes the snapshot.
    """

    __tablename__ = "index_snapshots"
    __table_args__ = (part_of_book(),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    format: Mapped[int]
    # These four say which state of the book's index it shows.
    model_id: Mapped[int]
    erasures: Mapped[int]
    arrangement: Mapped[int]
    revision: Mapped[int] = mapped_column(BigInteger)
    created_at: Mapped[CreatedAt]
    arrays: Mapped[bytes]


class Passage(Base):
    """A paragraph, for as long as its text stays in its file. It has its latest position.

    A synopsis is indexed as a passage too. That passage belongs to no commit, and its `until` is 0.
    """

    __tablename__ = "passages"
    __table_args__ = (
        part_of_file(),
        # Together, these two make a passage of a confidential file impossible.
        ForeignKeyConstraint(["file_id", "confidential"], [File.id, File.confidential]),
        CheckConstraint("NOT confidential", name="are_not_confidential"),
        Index(None, "file_id", "until"),
        Index("passages_earlier_idx", "book_id", postgresql_where=text("until > 0")),
        Index(
            "passages_outdated_idx",
            "team_id",
            "file_id",
            postgresql_where=text("outdated AND until IS NULL"),
        ),
        Index(
            "passages_synopsis_idx", "synopsis_id", postgresql_where=text("synopsis_id IS NOT NULL")
        ),
    )

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[int] = mapped_column(BigInteger, Identity(), primary_key=True)
    file_id: Mapped[Token]
    confidential: Mapped[bool] = mapped_column(server_default=false())
    since: Mapped[int]
    until: Mapped[int | None]
    number: Mapped[int]
    # They are one to a line, outermost first. For a heading, the last line is the heading itself.
    headings: Mapped[str | None]
    pointer: Mapped[str | None]
    text: Mapped[str]
    words: Mapped[int]
    characters: Mapped[int]
    prose: Mapped[str | None]  # What is embedded and ranked, where that is not `text`.
    kind: Mapped[str] = mapped_column(server_default="TEXT")
    opens_section: Mapped[bool] = mapped_column(server_default=false())
    lead_in: Mapped[str | None]
    markup: Mapped[str | None]  # Its elements in JSON, unless it is one paragraph of plain text.
    outdated: Mapped[bool] = mapped_column(server_default=false())  # An earlier release read it.
    synopsis_id: Mapped[Token | None] = mapped_column(ForeignKey(Synopsis.id, ondelete="CASCADE"))


PROSE = func.coalesce(Passage.prose, Passage.text)


class Chunk(Base):
    """A stretch of a passage's prose, with its vector. A passage may have any number of them.

    A chunk holds its own copy of a vector, so a vector is hidden and deleted
    with the text that it came from.
    """

    __tablename__ = "pieces"
    __table_args__ = (
        ForeignKeyConstraint(
            ["team_id", "book_id", "passage_id"],
            [Passage.team_id, Passage.book_id, Passage.id],
            ondelete="CASCADE",
        ),
        Index(None, "book_id", "present", "model_id", "passage_id"),
        Index(None, "book_id", "revision"),
        Index(None, "digest", "model_id"),
        Index("pieces_refused_idx", "book_id", "model_id", postgresql_where=text(WAS_REFUSED)),
        Index(
            "pieces_earlier_idx", "book_id", postgresql_where=text("earlier_embedding IS NOT NULL")
        ),
    )

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    passage_id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    start: Mapped[int] = mapped_column(primary_key=True)
    stop: Mapped[int] = mapped_column(primary_key=True)
    present: Mapped[bool] = mapped_column(server_default=true())  # Its passage has no `until`.
    digest: Mapped[bytes]  # It hashes the team and text. Equal digests share a vector.
    # Negative while the vector is a stand-in, which that model made from nearly the same words.
    model_id: Mapped[int] = mapped_column(server_default=str(NO_MODEL))
    embedding: Mapped[list[float] | None] = mapped_column(HALFVEC)  # Null if the model refused.
    # The previous model's vector stays until the book is embedded anew, so going back is free.
    earlier_model_id: Mapped[int | None]
    earlier_embedding: Mapped[list[float] | None] = mapped_column(HALFVEC)
    # It grows with each update. Updates lock the book, so within a book this is the commit order.
    revision: Mapped[int] = mapped_column(
        BigInteger, server_default="0", onupdate=text("nextval('piece_revisions')")
    )
