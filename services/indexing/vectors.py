"""Which chunks still need a vector, and giving them one that the team already has."""

from collections.abc import Iterable

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    ARRAY,
    REAL,
    ColumnElement,
    Integer,
    Update,
    and_,
    bindparam,
    cast,
    func,
    literal_column,
    select,
    text,
    update,
)
from sqlalchemy.orm import aliased

from models.database import Transaction
from models.index import WAS_REFUSED, Chunk, EmbeddingModel

NO_MODEL_YET = -1
_LAST_ADOPTED = select(EmbeddingModel.id).order_by(EmbeddingModel.adopted_at.desc()).limit(1)
# A sub-select as a whole: under row security, an index is not used for a bare COALESCE.
CURRENT_MODEL: ColumnElement[int] = select(
    func.coalesce(_LAST_ADOPTED.scalar_subquery(), literal_column(str(NO_MODEL_YET), Integer))
).scalar_subquery()


def is_pending(book_id: object, *, present: bool) -> ColumnElement[bool]:
    # Two ranges, which the index can serve; `<>` would read every chunk of the book.
    lacks_vector = (Chunk.model_id < CURRENT_MODEL) | (Chunk.model_id > CURRENT_MODEL)
    return (
        (Chunk.book_id == book_id) & (Chunk.present if present else ~Chunk.present) & lacks_vector
    )


def last_revision(book_id: object) -> ColumnElement[int]:
    return func.coalesce(
        select(func.max(Chunk.revision)).where(Chunk.book_id == book_id).scalar_subquery(), 0
    )


def is_refused(book_id: str) -> ColumnElement[bool]:
    return and_(Chunk.book_id == book_id, Chunk.model_id == CURRENT_MODEL, text(WAS_REFUSED))


def replacing(model_id: object, embedding: object) -> dict[str, object]:
    """The values that give a chunk a vector, and keep the one that it had."""
    return {
        "model_id": model_id,
        "embedding": embedding,
        "earlier_model_id": Chunk.model_id,
        "earlier_embedding": Chunk.embedding,
    }


async def store_vectors(
    tx: Transaction,
    team_id: str,
    book_id: str,
    vectors: Iterable[tuple[tuple[int, int, int], int, list[float] | None]],
) -> None:
    """Each comes after its chunk's passage, start and stop, and the id of its model."""
    store = (
        update(Chunk)
        .filter_by(team_id=team_id, book_id=book_id)
        .filter_by(passage_id=bindparam("passage"), start=bindparam("first"), stop=bindparam("end"))
        .values(
            replacing(bindparam("model"), cast(cast(bindparam("vector"), ARRAY(REAL)), HALFVEC))
        )
    )
    if rows := [
        {"passage": passage_id, "first": start, "end": stop, "model": model_id, "vector": vector}
        for (passage_id, start, stop), model_id, vector in vectors
    ]:
        await (await tx.connection()).execute(store, rows)


async def take_back_earlier(tx: Transaction, book_id: str) -> None:
    """If the model that was being replaced is the current one again."""
    chunks = _with_earlier(book_id).where(Chunk.earlier_model_id == CURRENT_MODEL)
    await tx.execute(chunks.values(replacing(Chunk.earlier_model_id, Chunk.earlier_embedding)))


async def drop_earlier(tx: Transaction, book_id: str) -> None:
    dropped = {"earlier_model_id": None, "earlier_embedding": None, "revision": Chunk.revision}
    await tx.execute(_with_earlier(book_id).values(dropped))


def _with_earlier(book_id: str) -> Update:
    chunks = update(Chunk).where(Chunk.book_id == book_id, Chunk.earlier_embedding.is_not(None))
    return chunks.execution_options(synchronize_session=False)


async def reuse_vectors(
    tx: Transaction, team_id: str, book_id: str, which: ColumnElement[bool]
) -> set[tuple[int, int, int]]:
    """Returns the passage, start and stop of each chunk that got one."""
    twin = aliased(Chunk)
    twins = select(twin.embedding).where(
        twin.digest == Chunk.digest, twin.model_id == CURRENT_MODEL, twin.embedding.is_not(None)
    )
    has_twin = twins.offset(0).exists()  # The offset keeps it one index look-up for each chunk.
    reused = await tx.execute(
        update(Chunk)
        .filter_by(team_id=team_id, book_id=book_id)
        .where(which, Chunk.model_id != CURRENT_MODEL, has_twin)
        .values(replacing(CURRENT_MODEL, twins.limit(1).scalar_subquery()))
        .returning(Chunk.passage_id, Chunk.start, Chunk.stop)
        .execution_options(synchronize_session=False)
    )
    return {(passage_id, start, stop) for passage_id, start, stop in reused}
