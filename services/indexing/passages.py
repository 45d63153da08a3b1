"""Keeps a book's passages in step with its files."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import (
    Text,
    Update,
    cast,
    literal,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import InstrumentedAttribute

from models.books import Book
from models.database import Transaction
from models.index import Chunk, Passage
from services.indexing.chunks import add_paragraphs, among
from services.limits import Limits
from services.reasons import Reason
from services.text import front_matter
from services.text.counting import count
from services.text.formats import Format
from services.text.headings import headings
from services.text.paragraphs import have_more_paragraphs, paragraphs
from services.text.prose import prose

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
            Passage.prose,
            Passage.number,
            Passage.heading,
            Passage.pointer,
        )
        .where(Passage.file_id.in_([file.file_id for file in files]), Passage.until.is_(None))
        .order_by(Passage.number)
    )
    rows, texts = present.all(), [(file.content, file.format) for file in files]
    await asyncio.to_thread(check_paragraph_count, texts, limits, len(rows))
    difference = await asyncio.to_thread(_compare, rows, files)
    added = len(difference.added)
    limits.check("max_commit_paragraphs", added, Reason.TOO_MANY_COMMIT_PARAGRAPHS)
    for ids in _slices(difference.ended):
        await _end(tx, book, commit_number, ids)
    for places in _slices(list(difference.moved.items())):
        await _move(tx, book, dict(places))
    for passages in _slices(difference.added):
        await add_paragraphs(tx, book.team_id, book.id, commit_number, passages)
    return added - len(difference.ended)


def check_paragraph_count(
    files: Sequence[tuple[str, Format]], limits: Limits, indexed: int = 0
) -> None:
    """Refuse too many paragraphs before any is held in memory. The indexed ones do not count."""
    most = limits.max_commit_paragraphs
    if have_more_paragraphs(files, most + indexed):
        limits.check("max_commit_paragraphs", most + 1, Reason.TOO_MANY_COMMIT_PARAGRAPHS)


def _slices(rows: list[Row]) -> Iterator[list[Row]]:
    """So that no statement nears the time limit, however large the commit."""
    return (rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))


def _compare(present: Sequence[Any], files: Sequence[FileText]) -> Difference:
    """A row under a new table header is a new passage: it has the same text and other prose."""
    unclaimed = defaultdict[tuple[str, str, str | None], deque[tuple[int, Place]]](deque)
    for passage_id, file_id, text, said, *old_place in present:
        unclaimed[file_id, text, said].append((passage_id, Place(*old_place)))
    difference = Difference()
    for file in files:
        for text, shown, said, place in _read(file):
            if same_text := unclaimed.get((file.file_id, text, said)):
                passage_id, was = same_text.popleft()
                if was != place:
                    difference.moved[passage_id] = place
            else:
                added = {"file_id": file.file_id, "text": text, "prose": said, **place._asdict()}
                difference.added.append(added | count(shown)._asdict())
    difference.ended = [passage_id for left in unclaimed.values() for passage_id, _ in left]
    return difference


def _read(file: FileText) -> Iterator[tuple[str, str, str | None, Place]]:
    """Each paragraph as written, past any front matter, and as prose, with its place."""
    found = paragraphs(file.content, file.format)
    all_said = prose([paragraph.text for paragraph in found], file.format)
    shown = front_matter.emptied(found) if file.format is Format.MARKDOWN else found
    for at, (paragraph, heading) in enumerate(zip(found, headings(shown), strict=True)):
        said = None if all_said[at] == paragraph.text else all_said[at]
        yield paragraph.text, shown[at].text, said, Place(at + 1, heading, paragraph.pointer)


async def _end(tx: Transaction, book: Book, commit_number: int, ids: list[int]) -> None:
    await tx.execute(_update(book, Passage.id, ids).values(until=commit_number))
    await tx.execute(_update(book, Chunk.passage_id, ids).values(present=False))


async def _move(tx: Transaction, book: Book, places: dict[int, Place]) -> None:
    # A look-up, where a join could be planned as a nested loop for a book that is new to Postgres.
    place = literal(places, JSONB).op("->", return_type=JSONB)(cast(Passage.id, Text))
    new = {
        "number": place[0].as_integer(),
        "heading": place[1].as_string(),
        "pointer": place[2].as_string(),
    }
    await tx.execute(_update(book, Passage.id, list(places)).values(new))


def _update(book: Book, passage_id: InstrumentedAttribute[int], ids: list[int]) -> Update:
    return (
        update(passage_id.class_)
        .filter_by(team_id=book.team_id, book_id=book.id)
        .where(among(passage_id, ids))
        .execution_options(synchronize_session=False)
    )
