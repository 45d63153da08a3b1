"""Keeps a book's passages and pieces in step with its files."""

import asyncio
import hashlib
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Text,
    Update,
    any_,
    cast,
    literal,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import InstrumentedAttribute

from models.books import Book
from models.bulk import insert_all
from models.database import Transaction
from models.index import Passage, Piece
from services.indexing.vectors import reuse_vectors
from services.limits import Limits
from services.text.formats import Format
from services.text.paragraphs import paragraphs
from services.text.pieces import model_text, piece_spans

ROWS_AT_ONCE = 10_000

Row = TypeVar("Row")


@dataclass(frozen=True)
class FileText:
    """A file as it is from this commit on. A deleted one is empty."""

    file_id: str
    content: str
    format: Format


@dataclass
class Difference:
    added: list[dict[str, Any]] = field(default_factory=list)
    renumbered: dict[int, int] = field(default_factory=dict)
    ended: list[int] = field(default_factory=list)


async def update_passages(
    tx: Transaction, book: Book, files: Sequence[FileText], limits: Limits
) -> None:
    if not files:
        return
    present = await tx.execute(
        select(Passage.id, Passage.file_id, Passage.number, Passage.text)
        .where(Passage.file_id.in_([file.file_id for file in files]), Passage.until.is_(None))
        .order_by(Passage.number)
    )
    difference = await asyncio.to_thread(_compare, present.all(), files)
    added = len(difference.added)
    limits.check("max_commit_paragraphs", added, "The commit", "Send it as several commits.")
    for ids in _slices(difference.ended):
        await _end(tx, book, ids)
    for numbers in _slices(list(difference.renumbered.items())):
        await _renumber(tx, book, dict(numbers))
    for passages in _slices(difference.added):
        await _add(tx, book, passages)


def _slices(rows: list[Row]) -> Iterator[list[Row]]:
    """So that no statement nears the time limit, however large the commit."""
    return (rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))


def _compare(present: Sequence[Any], files: Sequence[FileText]) -> Difference:
    unclaimed = defaultdict[tuple[str, str], deque[tuple[int, int]]](deque)
    for passage_id, file_id, number, text in present:
        unclaimed[file_id, text].append((passage_id, number))
    difference = Difference()
    for file in files:
        for number, text in enumerate(paragraphs(file.content, file.format), start=1):
            if same_text := unclaimed.get((file.file_id, text)):
                passage_id, old_number = same_text.popleft()
                if old_number != number:
                    difference.renumbered[passage_id] = number
            else:
                difference.added.append({"file_id": file.file_id, "number": number, "text": text})
    difference.ended = [passage_id for left in unclaimed.values() for passage_id, _ in left]
    return difference


async def _end(tx: Transaction, book: Book, ids: list[int]) -> None:
    await tx.execute(_update(book, Passage.id, ids).values(until=book.head_number))
    await tx.execute(_update(book, Piece.passage_id, ids).values(present=False))


async def _renumber(tx: Transaction, book: Book, numbers: dict[int, int]) -> None:
    # A look-up, where a join could be planned as a nested loop for a book that is new to Postgres.
    new_number = literal(numbers, JSONB)[cast(Passage.id, Text)].as_integer()
    await tx.execute(_update(book, Passage.id, list(numbers)).values(number=new_number))


async def _add(tx: Transaction, book: Book, passages: list[dict[str, Any]]) -> None:
    shared = {"team_id": book.team_id, "book_id": book.id}
    inserted = await tx.execute(
        insert_all(Passage, passages, since=book.head_number, **shared).returning(
            Passage.file_id, Passage.number, Passage.id
        )
    )
    ids = {(file_id, number): passage_id for file_id, number, passage_id in inserted}
    pieces = await asyncio.to_thread(list, _pieces(book.team_id, passages, ids))
    await tx.execute(insert_all(Piece, pieces, **shared))
    await reuse_vectors(tx, book.team_id, book.id, _among(Piece.passage_id, list(ids.values())))


def _pieces(
    team_id: str, passages: list[dict[str, Any]], ids: dict[tuple[str, int], int]
) -> Iterator[dict[str, Any]]:
    for passage in passages:
        for start, stop in piece_spans(passage["text"]):
            key = f"{team_id} {model_text(passage['text'][start:stop])}"
            yield {
                "passage_id": ids[passage["file_id"], passage["number"]],
                "start": start,
                "stop": stop,
                "digest": hashlib.sha256(key.encode()).digest()[:16],
            }


def _update(book: Book, passage_id: InstrumentedAttribute[int], ids: list[int]) -> Update:
    return (
        update(passage_id.class_)
        .filter_by(team_id=book.team_id, book_id=book.id)
        .where(_among(passage_id, ids))
        .execution_options(synchronize_session=False)
    )


def _among(column: InstrumentedAttribute[int], ids: list[int]) -> ColumnElement[bool]:
    """One parameter, where IN would take one for each id."""
    return column == any_(literal(ids, ARRAY(BigInteger)))
