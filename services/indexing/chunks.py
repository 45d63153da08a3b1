"""Adds passages and their chunks to the index, and stores and reuses the chunks' vectors.

A chunk is the part of a passage that gets one vector.
"""

import asyncio
import bisect
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    ARRAY,
    REAL,
    BigInteger,
    ColumnElement,
    Integer,
    Update,
    and_,
    any_,
    bindparam,
    cast,
    delete,
    func,
    literal,
    literal_column,
    select,
    text,
    update,
)
from sqlalchemy.orm import InstrumentedAttribute, aliased

from models.annotations import Synopsis
from models.base import Rows, insert_all
from models.database import Transaction
from models.index import NO_MODEL, WAS_REFUSED, BookIndex, Chunk, EmbeddingModel, Passage
from services.text.chunks import Span, chunk_spans, model_text, sentence_spans, window_spans

NO_MODEL_YET = -1
_LAST_ADOPTED = select(EmbeddingModel.id).order_by(EmbeddingModel.adopted_at.desc()).limit(1)
# The COALESCE is wrapped in a sub-select, since under row-level security a comparison with a bare
# COALESCE cannot use an index.
CURRENT_MODEL: ColumnElement[int] = select(
    func.coalesce(_LAST_ADOPTED.scalar_subquery(), literal_column(str(NO_MODEL_YET), Integer))
).scalar_subquery()


def is_pending(book_id: object, *, present: bool) -> ColumnElement[bool]:
    """Build a condition for a book's chunks that the current model has yet to embed.

    `present` chooses between the chunks of the current text and those of earlier text.
    """
    # The index can serve `<` and `>`, whereas `<>` would read every chunk of the book.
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


def new_vector_values(model_id: object, embedding: object) -> dict[str, object]:
    """Return the column values that give a chunk a new vector and keep its previous one."""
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
    """Store vectors, each given as ((passage id, start, stop), model id, vector)."""
    store = (
        update(Chunk)
        .filter_by(team_id=team_id, book_id=book_id)
        .filter_by(passage_id=bindparam("passage"), start=bindparam("first"), stop=bindparam("end"))
        .values(
            new_vector_values(
                bindparam("model"), cast(cast(bindparam("vector"), ARRAY(REAL)), HALFVEC)
            )
        )
    )
    if rows := [
        {"passage": passage_id, "first": start, "end": stop, "model": model_id, "vector": vector}
        for (passage_id, start, stop), model_id, vector in vectors
    ]:
        await (await tx.connection()).execute(store, rows)


async def restore_earlier_vectors(tx: Transaction, book_id: str) -> None:
    """Restore each chunk's previous vector, if the model that made it is current again."""
    chunks = _with_earlier(book_id).where(Chunk.earlier_model_id == CURRENT_MODEL)
    await tx.execute(
        chunks.values(new_vector_values(Chunk.earlier_model_id, Chunk.earlier_embedding))
    )


async def drop_earlier_vectors(tx: Transaction, book_id: str) -> None:
    dropped = {"earlier_model_id": None, "earlier_embedding": None, "revision": Chunk.revision}
    await tx.execute(_with_earlier(book_id).values(dropped))


def _with_earlier(book_id: str) -> Update:
    chunks = update(Chunk).where(Chunk.book_id == book_id, Chunk.earlier_embedding.is_not(None))
    return chunks.execution_options(synchronize_session=False)


async def reuse_vectors(
    tx: Transaction, team_id: str, book_id: str, which: ColumnElement[bool]
) -> set[tuple[int, int, int]]:
    """Copy vectors from the team's identical chunks to the chunks that match `which`.

    Return the (passage id, start, stop) of each chunk that received a vector.
    """
    twin = aliased(Chunk)
    twins = select(twin.embedding).where(
        twin.digest == Chunk.digest, twin.model_id == CURRENT_MODEL, twin.embedding.is_not(None)
    )
    # OFFSET 0 makes the planner do one index look-up for each chunk, and not a join.
    has_twin = twins.offset(0).exists()
    reused = await tx.execute(
        update(Chunk)
        .filter_by(team_id=team_id, book_id=book_id)
        .where(which, Chunk.model_id != CURRENT_MODEL, has_twin)
        .values(new_vector_values(CURRENT_MODEL, twins.limit(1).scalar_subquery()))
        .returning(Chunk.passage_id, Chunk.start, Chunk.stop)
        .execution_options(synchronize_session=False)
    )
    return {(passage_id, start, stop) for passage_id, start, stop in reused}


def paragraph_spans(prose: str) -> list[Span]:
    return sorted({*chunk_spans(prose), *window_spans(prose)})


def synopsis_spans(text: str) -> list[Span]:
    """Return the spans of a synopsis to embed: its chunks, and each of its sentences.

    Sentences get their own vectors because each describes a different event.
    """
    return sorted({*chunk_spans(text), *sentence_spans(text)})


def digest_of(team_id: str, text: str) -> bytes:
    return hashlib.sha256(f"{team_id} {model_text(text)}".encode()).digest()[:16]


async def add_paragraphs(
    tx: Transaction, team_id: str, book_id: str, commit_number: int, passages: Rows
) -> None:
    shared = {"team_id": team_id, "book_id": book_id}
    added = insert_all(Passage, passages, since=commit_number, **shared)
    inserted = await tx.execute(added.returning(Passage.file_id, Passage.number, Passage.id))
    ids = {(file_id, number): passage_id for file_id, number, passage_id in inserted}
    texts = {
        ids[one["file_id"], one["number"]]: one["text"] if one["prose"] is None else one["prose"]
        for one in passages
    }
    await _add_chunks(tx, team_id, book_id, texts, paragraph_spans, present=True)


async def add_synopses(tx: Transaction, synopses: Sequence[Synopsis]) -> None:
    """Index each synopsis as a passage.

    The passage belongs to no commit, so it is left out of word counts and is never cited.
    """
    if not synopses:
        return
    team_id, book_id = synopses[0].team_id, synopses[0].book_id
    rows = [{"synopsis_id": one.id, "file_id": one.file_id, "text": one.text} for one in synopses]
    nowhere = dict.fromkeys(("since", "until", "number", "words", "characters"), 0)
    added = insert_all(Passage, rows, team_id=team_id, book_id=book_id, **nowhere)
    texts = dict((await tx.execute(added.returning(Passage.id, Passage.text))).all())
    await _add_chunks(tx, team_id, book_id, texts, synopsis_spans, present=False)


async def replace_chunks(
    tx: Transaction, team_id: str, book_id: str, texts: dict[int, str]
) -> None:
    """Replace the chunks of outdated passages, given each passage's new prose by id.

    Until it is embedded, each new chunk borrows the vector of the nearest old chunk, so that the
    passage can still be found.
    """
    book = {"team_id": team_id, "book_id": book_id}
    theirs = among(Chunk.passage_id, list(texts))
    columns = Chunk.passage_id, Chunk.start, Chunk.stop
    removed = delete(Chunk).filter_by(**book).where(theirs)
    removed = removed.execution_options(synchronize_session=False)
    old = defaultdict[int, list[Any]](list)
    rows = await tx.execute(removed.returning(*columns, Chunk.model_id, Chunk.embedding))
    for chunk in sorted(rows, key=lambda chunk: chunk.start):
        if chunk.embedding is not None:
            old[chunk.passage_id].append(chunk)
    await _add_chunks(tx, team_id, book_id, texts, paragraph_spans, present=True)
    pending = select(*columns).filter_by(**book, model_id=NO_MODEL).where(theirs)
    stand_ins = []
    for passage_id, start, stop in await tx.execute(pending):
        if old[passage_id]:
            nearest = _nearest(old[passage_id], start, stop)
            stand_ins.append(((passage_id, start, stop), -abs(nearest.model_id), nearest.embedding))
    await store_vectors(tx, team_id, book_id, stand_ins)
    if any(old[passage_id] and not text for passage_id, text in texts.items()):
        # Raise `erasures` to force a full reload, which is the only way for an in-memory index to
        # learn that a passage has lost all its chunks.
        index = update(BookIndex).filter_by(**book).values(erasures=BookIndex.erasures + 1)
        await tx.execute(index)


def _nearest(chunks: list[Any], start: int, stop: int) -> Any:
    """Return the chunk nearest to a span. `chunks` must be sorted by `start`."""
    at = bisect.bisect(chunks, start, key=lambda chunk: chunk.start)
    near = chunks[max(0, at - 3) : at + 3]
    return min(near, key=lambda chunk: abs(chunk.start - start) + abs(chunk.stop - stop))


async def _add_chunks(
    tx: Transaction,
    team_id: str,
    book_id: str,
    texts: dict[int, str],
    spans_of: Callable[[str], list[Span]],
    *,
    present: bool,
) -> None:
    def chunks() -> Iterator[dict[str, Any]]:
        for passage_id, prose in texts.items():
            for start, stop in spans_of(prose):
                digest = digest_of(team_id, prose[start:stop])
                yield {"passage_id": passage_id, "start": start, "stop": stop, "digest": digest}

    if rows := await asyncio.to_thread(list, chunks()):
        await tx.execute(insert_all(Chunk, rows, team_id=team_id, book_id=book_id, present=present))
        await reuse_vectors(tx, team_id, book_id, among(Chunk.passage_id, list(texts)))


def among(column: InstrumentedAttribute[int], ids: list[int]) -> ColumnElement[bool]:
    """Build `column = ANY(ids)`, which binds one array where IN would bind every id separately."""
    return column == any_(literal(ids, ARRAY(BigInteger)))
