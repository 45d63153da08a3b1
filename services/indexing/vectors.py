"""Which pieces still need a vector, and giving them one that the team already has."""

from sqlalchemy import ColumnElement, Integer, func, literal_column, select, update
from sqlalchemy.orm import aliased

from models.database import Transaction
from models.index import EmbeddingModel, Piece

NONE_YET = literal_column("-1", Integer)
CURRENT_MODEL: ColumnElement[int] = func.coalesce(
    select(EmbeddingModel.id).order_by(EmbeddingModel.adopted_at.desc()).limit(1).scalar_subquery(),
    NONE_YET,
)


def is_pending(book_id: object, *, present: bool) -> ColumnElement[bool]:
    # Two ranges, which the index can serve; `<>` would read every piece of the book.
    lacks_vector = (Piece.model_id < CURRENT_MODEL) | (Piece.model_id > CURRENT_MODEL)
    return (
        (Piece.book_id == book_id) & (Piece.present if present else ~Piece.present) & lacks_vector
    )


def last_revision(book_id: object) -> ColumnElement[int]:
    return func.coalesce(
        select(func.max(Piece.revision)).where(Piece.book_id == book_id).scalar_subquery(), 0
    )


async def reuse_vectors(
    tx: Transaction, team_id: str, book_id: str, which: ColumnElement[bool]
) -> set[tuple[int, int, int]]:
    """Returns the passage, start and stop of each piece that got one."""
    twin = aliased(Piece)
    twins = select(twin.embedding).where(
        twin.digest == Piece.digest, twin.model_id == CURRENT_MODEL, twin.embedding.is_not(None)
    )
    has_twin = twins.offset(0).exists()  # The offset keeps it one index look-up for each piece.
    reused = await tx.execute(
        update(Piece)
        .filter_by(team_id=team_id, book_id=book_id)
        .where(which, Piece.model_id != CURRENT_MODEL, has_twin)
        .values(model_id=CURRENT_MODEL, embedding=twins.limit(1).scalar_subquery())
        .returning(Piece.passage_id, Piece.start, Piece.stop)
        .execution_options(synchronize_session=False)
    )
    return {(passage_id, start, stop) for passage_id, start, stop in reused}
