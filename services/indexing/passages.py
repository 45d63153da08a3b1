"""Keeps a book's passages and pieces in step with its files."""

import asyncio
import hashlib
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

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
from services.text.counting import count
from services.text.formats import Format
from services.text.headings import headings
from services.text.paragraphs import paragraphs
from services.text.pieces import model_text, piece_spans
from services.text.sentences import window_spans

ROWS_AT_ONCE = 10_000

Row = TypeVar("Row")


@dataclass(frozen=True)
class FileText:
    """A file as it is from this commit on. A deleted one is empty."""

    file_id: str
    content: str
    format: Format


class Place(NamedTuple):
    number: int
    heading: str | None
    pointer: str | None


@dataclass
class Difference:
    added: list[dict[str, Any]] = field(default_factory=list)
    moved: dict[int, Place] = field(default_factory=dict)
    ended: list[int] = field(default_factory=list)


async def update_passages(
    tx: Transaction, book: Book, commit_number: int, files: Sequence[FileText], limits: Limits
) -> int:
    """Returns by how many paragraphs the book has grown."""
    if not files:
        return 0
    present = await tx.execute(
        select(
            Passage.id,
            Passage.file_id,
            Passage.text,
            Passage.number,
            Passage.heading,
            Passage.pointer,
        )
        .where(Passage.file_id.in_([file.file_id for file in files]), Passage.until.is_(None))
        .order_by(Passage.number)
    )
    difference = await asyncio.to_thread(_compare, present.all(), files)
    added = len(difference.added)
    limits.check("max_commit_paragraphs", added, "The commit", "Send it as several commits.")
    for ids in _slices(difference.ended):
        await _end(tx, book, commit_number, ids)
    for places in _slices(list(difference.moved.items())):
        await _move(tx, book, dict(places))
    for passages in _slices(difference.added):
        await _add(tx, book, commit_number, passages)
    return added - len(difference.ended)


def _slices(rows: list[Row]) -> Iterator[list[Row]]:
    """So that no statement nears the time limit, however large the commit."""
    return (rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))


def _compare(present: Sequence[Any], files: Sequence[FileText]) -> Difference:
    unclaimed = defaultdict[tuple[str, str], deque[tuple[int, Place]]](deque)
    for passage_id, file_id, text, *old_place in present:
        unclaimed[file_id, text].append((passage_id, Place(*old_place)))
    difference = Difference()
    for file in files:
        found = paragraphs(file.content, file.format)
        for number, (paragraph, heading) in enumerate(zip(found, headings(found), strict=True), 1):
            place = Place(number, heading, paragraph.pointer)
            if same_text := unclaimed.get((file.file_id, paragraph.text)):
                passage_id, was = same_text.popleft()
                if was != place:
                    difference.moved[passage_id] = place
            else:
                added = {"file_id": file.file_id, "text": paragraph.text, **place._asdict()}
                difference.added.append(added | count(paragraph.text)._asdict())
    difference.ended = [passage_id for left in unclaimed.values() for passage_id, _ in left]
    return difference


async def _end(tx: Transaction, book: Book, commit_number: int, ids: list[int]) -> None:
    await tx.execute(_update(book, Passage.id, ids).values(until=commit_number))
    await tx.execute(_update(book, Piece.passage_id, ids).values(present=False))


async def _move(tx: Transaction, book: Book, places: dict[int, Place]) -> None:
    # A look-up, where a join could be planned as a nested loop for a book that is new to Postgres.
    place = literal(places, JSONB).op("->", return_type=JSONB)(cast(Passage.id, Text))
    new = {
        "number": place[0].as_integer(),
        "heading": place[1].as_string(),
        "pointer": place[2].as_string(),
    }
    await tx.execute(_update(book, Passage.id, list(places)).values(new))


async def _add(
    tx: Transaction, book: Book, commit_number: int, passages: list[dict[str, Any]]
) -> None:
    shared = {"team_id": book.team_id, "book_id": book.id}
    inserted = await tx.execute(
        insert_all(Passage, passages, since=commit_number, **shared).returning(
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
        for start, stop in sorted({*piece_spans(passage["text"]), *window_spans(passage["text"])}):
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
