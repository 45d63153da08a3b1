"""Which pieces still need a vector, and giving them one that the team already has."""

from sqlalchemy import (
    ColumnElement,
    Integer,
    Update,
    and_,
    func,
    literal_column,
    select,
    text,
    update,
)
from sqlalchemy.orm import aliased

from models.database import Transaction
from models.index import WAS_REFUSED, EmbeddingModel, Piece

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


def is_refused(book_id: str) -> ColumnElement[bool]:
    return and_(Piece.book_id == book_id, Piece.model_id == CURRENT_MODEL, text(WAS_REFUSED))


def replacing(model_id: object, embedding: object) -> dict[str, object]:
    """The values that give a piece a vector, and keep the one that it had."""
    return {
        "model_id": model_id,
        "embedding": embedding,
        "earlier_model_id": Piece.model_id,
        "earlier_embedding": Piece.embedding,
    }


async def take_back_earlier(tx: Transaction, book_id: str) -> None:
    """If the model that was being replaced is the current one again."""
    pieces = _with_earlier(book_id).where(Piece.earlier_model_id == CURRENT_MODEL)
    await tx.execute(pieces.values(replacing(Piece.earlier_model_id, Piece.earlier_embedding)))


async def drop_earlier(tx: Transaction, book_id: str) -> None:
    dropped = {"earlier_model_id": None, "earlier_embedding": None, "revision": Piece.revision}
    await tx.execute(_with_earlier(book_id).values(dropped))


def _with_earlier(book_id: str) -> Update:
    pieces = update(Piece).where(Piece.book_id == book_id, Piece.earlier_embedding.is_not(None))
    return pieces.execution_options(synchronize_session=False)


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
        .values(replacing(CURRENT_MODEL, twins.limit(1).scalar_subquery()))
        .returning(Piece.passage_id, Piece.start, Piece.stop)
        .execution_options(synchronize_session=False)
    )
    return {(passage_id, start, stop) for passage_id, start, stop in reused}
