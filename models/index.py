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
    """An embedding model that has been used. The latest `adopted_at` marks the current model."""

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
    # How many times passages have been deleted. A change invalidates cached indexes.
    erasures: Mapped[int] = mapped_column(server_default="0")
    # This counter grows whenever passages may have changed position.
    arrangement: Mapped[int] = mapped_column(server_default="0")
    # If the last commit or indexing job left nothing to embed, `covered_by` is the embedding
    # model's id and `revision` is the chunks' revision at that time.
    covered_by: Mapped[int] = mapped_column(server_default=str(NO_MODEL))
    revision: Mapped[int] = mapped_column(BigInteger, server_default="0")
    # The number of paragraphs that the embedding model refused.
    refused: Mapped[int] = mapped_column(server_default="0")
    failure: Mapped[str | None]  # Why the indexing job keeps failing: a `Message`, as JSON.


class IndexSnapshot(Base):
    """A stored copy of the in-memory arrays that a search uses for one book.

    Erasing a file, or making one confidential, deletes the snapshot.
    """

    __tablename__ = "index_snapshots"
    __table_args__ = (part_of_book(),)

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    format: Mapped[int]
    # The next four columns identify the state of the book's index that the snapshot was taken from.
    model_id: Mapped[int]
    erasures: Mapped[int]
    arrangement: Mapped[int]
    revision: Mapped[int] = mapped_column(BigInteger)
    created_at: Mapped[CreatedAt]
    arrays: Mapped[bytes]


class Passage(Base):
    """An indexed paragraph.

    The row lasts over all the commits in which the paragraph's text stays in its file, and records
    the paragraph's latest position.

    A synopsis is indexed as a passage too. That passage belongs to no commit, and its `until` is 0.
    """

    __tablename__ = "passages"
    __table_args__ = (
        part_of_file(),
        # Together, the next two constraints prevent a confidential file from having passages.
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
    # The headings above the paragraph, one per line, outermost first. If the paragraph is a
    # heading, the last line is that heading.
    headings: Mapped[str | None]
    pointer: Mapped[str | None]
    text: Mapped[str]
    words: Mapped[int]
    characters: Mapped[int]
    prose: Mapped[str | None]  # The text to embed and rank, if it differs from `text`.
    kind: Mapped[str] = mapped_column(server_default="TEXT")
    opens_section: Mapped[bool] = mapped_column(server_default=false())
    lead_in: Mapped[str | None]
    # The passage's markup elements as JSON, or null for one paragraph of plain text.
    markup: Mapped[str | None]
    # True if an earlier release of Pasaje parsed the file, so that it must be parsed again.
    outdated: Mapped[bool] = mapped_column(server_default=false())
    synopsis_id: Mapped[Token | None] = mapped_column(ForeignKey(Synopsis.id, ondelete="CASCADE"))


PROSE = func.coalesce(Passage.prose, Passage.text)


class Chunk(Base):
    """A range of a passage's prose, with its embedding. A passage has any number of chunks.

    Each chunk stores its own copy of its vector, so that the vector is hidden and deleted along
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
    # True if the passage is in the last commit, so that its `until` is null.
    present: Mapped[bool] = mapped_column(server_default=true())
    # A hash of the team and the text. Chunks with equal digests reuse one embedding.
    digest: Mapped[bytes]
    # The embedding model's id. It is negated while the vector is a temporary one, which that model
    # made from nearly the same text.
    model_id: Mapped[int] = mapped_column(server_default=str(NO_MODEL))
    # Null until the chunk is embedded, or if the model refused it.
    embedding: Mapped[list[float] | None] = mapped_column(HALFVEC)
    # The previous model's vector is kept until the whole book is embedded with the new model, so
    # switching back needs no embedding.
    earlier_model_id: Mapped[int | None]
    earlier_embedding: Mapped[list[float] | None] = mapped_column(HALFVEC)
    # Each update takes the next number of a sequence. Updates lock the book, so within a book the
    # revisions follow the order in which transactions commit.
    revision: Mapped[int] = mapped_column(
        BigInteger, server_default="0", onupdate=text("nextval('piece_revisions')")
    )
