"""Keeps a book's passages in step with its files.

Each commit splits its own text into paragraphs, so § numbers are right however far the worker lags.
Files that an earlier release indexed are parsed again in the background.
"""

import asyncio
import functools
import logging
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Text, Update, cast, literal, select, update
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import InstrumentedAttribute

from models.annotations import Synopsis
from models.books import Book, Content, FileVersion
from models.database import Database, Transaction
from models.identities import WORKER
from models.index import BookIndex, Chunk, Passage
from services.books.contents import content_key, content_subquery, read_contents, text_of
from services.books.edits import Edit
from services.books.files import format_in
from services.books.locking import locked_index
from services.indexing.chunks import add_paragraphs, add_synopses, among, replace_chunks
from services.indexing.jobs import queue_if_pending
from services.limits import Limits
from services.reasons import Reason
from services.text import front_matter
from services.text.elements import to_json, unmarked
from services.text.paragraphs import have_more_paragraphs
from services.text.paths import Format, format_of
from services.text.structure import read
from services.text.words import count

ROWS_AT_ONCE = 10_000

Row = TypeVar("Row")

REREAD_RETRY_SECONDS = 30
IS_OUTDATED = Passage.outdated & Passage.until.is_(None)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileText:
    """A file's text after the commit being indexed. A deleted file's text is empty."""

    file_id: str
    content: str
    format: Format


class ParsedColumns(NamedTuple):
    """The columns of `passages` that come from parsing a paragraph within its file."""

    number: int
    pointer: str | None
    kind: str
    headings: str | None
    opens_section: bool
    lead_in: str | None
    markup: str | None
    prose: str | None


@dataclass
class Difference:
    """The passages to add, update and mark as removed, so that the index matches the files."""

    added: list[dict[str, Any]] = field(default_factory=list)
    changed: dict[int, ParsedColumns] = field(default_factory=dict)
    ended: list[int] = field(default_factory=list)
    # Both are subsets of `changed`. `regrouped` has the passages whose section or kind changed, and
    # `reworded` has the new prose of outdated passages whose prose changed.
    regrouped: list[int] = field(default_factory=list)
    reworded: dict[int, str] = field(default_factory=dict)


async def update_passages(
    tx: Transaction, book: Book, commit_number: int, files: Sequence[FileText], limits: Limits
) -> int:
    """Make the files' passages match their text, and return the net number of paragraphs added."""
    if not files:
        return 0
    rows = await _present_passages(tx, files)
    texts = [(file.content, file.format) for file in files]
    await asyncio.to_thread(check_paragraph_count, texts, limits, len(rows))
    difference = await asyncio.to_thread(_compare, rows, files)
    added = len(difference.added)
    limits.check("max_commit_paragraphs", added, Reason.TOO_MANY_COMMIT_PARAGRAPHS)
    for ids in _slices(difference.ended):
        await _end(tx, book, commit_number, ids)
    await _change(tx, book.team_id, book.id, difference)
    for passages in _slices(difference.added):
        await add_paragraphs(tx, book.team_id, book.id, commit_number, passages)
    return added - len(difference.ended)


async def update_outdated(tx: Transaction, team_id: str, book_id: str, file: FileText) -> None:
    """Update the passages of an unchanged file that an earlier release indexed.

    No passage is added or removed, so paragraph numbers stay the same.
    """
    rows = await _present_passages(tx, [file])
    await _change(tx, team_id, book_id, await asyncio.to_thread(_compare, rows, [file]))


def check_paragraph_count(
    files: Sequence[tuple[str, Format]], limits: Limits, indexed: int = 0
) -> None:
    """Refuse a commit that adds too many paragraphs, without building the paragraphs in memory.

    `indexed` is how many paragraphs the files have already, which do not count towards the limit.
    """
    most = limits.max_commit_paragraphs
    if have_more_paragraphs(files, most + indexed):
        limits.check("max_commit_paragraphs", most + 1, Reason.TOO_MANY_COMMIT_PARAGRAPHS)


def _slices(rows: list[Row]) -> Iterator[list[Row]]:
    """Split rows into batches, so that no statement nears the time limit in a large commit."""
    return (rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE))


async def _present_passages(tx: Transaction, files: Sequence[FileText]) -> Sequence[Any]:
    reading = (getattr(Passage, name) for name in ParsedColumns._fields)
    present = await tx.execute(
        select(Passage.id, Passage.file_id, Passage.text, Passage.outdated, *reading)
        .where(Passage.file_id.in_([file.file_id for file in files]), Passage.until.is_(None))
        .order_by(Passage.number)
    )
    return present.all()


def _compare(present: Sequence[Any], files: Sequence[FileText]) -> Difference:
    """Match the stored passages with the files' paragraphs, by text and prose.

    A table row's prose includes the table's header, so a changed header makes each row a new
    passage. A passage that an earlier release indexed is matched by its text alone.
    """
    unclaimed = defaultdict[tuple[str | None, ...], deque[tuple[int, ParsedColumns]]](deque)
    for passage_id, file_id, text, is_outdated, *stored in present:
        was = ParsedColumns(*stored)
        key = (file_id, text) if is_outdated else (file_id, text, was.prose)
        unclaimed[key].append((passage_id, was))
    difference = Difference()
    for file in files:
        for text, counted, now in _read(file):
            outdated = unclaimed.get((file.file_id, text))
            if not (same := outdated or unclaimed.get((file.file_id, text, now.prose))):
                added = {"file_id": file.file_id, "text": text, **now._asdict()}
                difference.added.append(added | count(counted)._asdict())
                continue
            passage_id, was = same.popleft()
            if was != now or same is outdated:
                difference.changed[passage_id] = now
            if was.prose != now.prose:
                difference.reworded[passage_id] = text if now.prose is None else now.prose
            if (was.kind, was.headings, was.opens_section) != (
                now.kind,
                now.headings,
                now.opens_section,
            ):
                difference.regrouped.append(passage_id)
    difference.ended = [passage_id for left in unclaimed.values() for passage_id, _ in left]
    return difference


def _read(file: FileText) -> Iterator[tuple[str, str, ParsedColumns]]:
    """Yield each paragraph's text, the part of it whose words are counted, and its columns."""
    body = front_matter.length(file.content) if file.format is Format.MARKDOWN else 0
    joined = functools.lru_cache(1)("\n".join)  # A section's paragraphs share one string.
    for number, block in enumerate(read(file.content, file.format), 1):
        text = block.text
        reading = ParsedColumns(
            number,
            block.pointer,
            block.kind,
            joined(block.headings) or None,
            block.opens_section,
            block.lead_in,
            None if block.elements == unmarked(text) else to_json(block.elements),
            None if block.prose == text else block.prose,
        )
        yield text, text[max(0, body - block.span[0]) :], reading


async def _end(tx: Transaction, book: Book, commit_number: int, ids: list[int]) -> None:
    await tx.execute(_update(book.team_id, book.id, Passage.id, ids).values(until=commit_number))
    await tx.execute(_update(book.team_id, book.id, Chunk.passage_id, ids).values(present=False))


async def _change(tx: Transaction, team_id: str, book_id: str, difference: Difference) -> None:
    for reworded in _slices(list(difference.reworded.items())):
        await replace_chunks(tx, team_id, book_id, dict(reworded))
    for changed in _slices(list(difference.changed.items())):
        # Look the new values up in a JSON parameter. A join could be planned as a slow nested loop
        # when PostgreSQL has no statistics for the book yet.
        reading = literal(dict(changed), JSONB).op("->", return_type=JSONB)(cast(Passage.id, Text))
        values = {
            name: cast(reading[at].as_string(), getattr(Passage, name).type)
            for at, name in enumerate(ParsedColumns._fields)
        }
        ids = [passage_id for passage_id, _ in changed]
        await tx.execute(
            _update(team_id, book_id, Passage.id, ids).values(outdated=False, **values)
        )
    for ids in _slices(difference.regrouped):
        # Even an update that changes nothing gives a chunk a new revision, which makes in-memory
        # indexes reload it.
        unchanged = {"model_id": Chunk.model_id}
        await tx.execute(_update(team_id, book_id, Chunk.passage_id, ids).values(unchanged))


def _update(
    team_id: str, book_id: str, passage_id: InstrumentedAttribute[int], ids: list[int]
) -> Update:
    return (
        update(passage_id.class_)
        .filter_by(team_id=team_id, book_id=book_id)
        .where(among(passage_id, ids))
        .execution_options(synchronize_session=False)
    )


async def index_unmarked_synopses(tx: Transaction, edits: Sequence[Edit]) -> None:
    """Index the synopses of files that stop being confidential.

    Sealed synopses are skipped, since they describe text that stays confidential.
    """
    for edit in edits:
        if edit.opens:
            is_indexed = select(Passage.id).filter_by(synopsis_id=Synopsis.id).exists()
            opened = select(Synopsis).filter_by(file_id=edit.file_id, sealed=False)
            await add_synopses(tx, (await tx.scalars(opened.where(~is_indexed))).all())


async def index_paragraphs(
    tx: Transaction, book: Book, edits: Sequence[Edit], limits: Limits
) -> int:
    """Index a commit's edits, and return the net number of paragraphs added."""
    grown, opened = 0, [edit for edit in edits if not edit.confidential]
    for edit in opened:
        if edit.opens:
            grown += await _index_history(tx, book, edit.file_id, limits)
    changed = [one for one in opened if not one.opens and one.changes_paragraphs(book)]
    kept = {
        edit.file_id: content_key(edit.known)
        for edit in changed
        if edit.known and edit.path and edit.content is None
    }
    stored = await read_contents(tx, kept.values())
    files = [
        FileText(
            edit.file_id,
            stored[kept[edit.file_id]] if edit.file_id in kept else edit.content or "",
            format_in(book, edit.path or ""),
        )
        for edit in changed
    ]
    return grown + await update_passages(tx, book, book.head_number, files, limits)


async def _index_history(tx: Transaction, book: Book, file_id: str, limits: Limits) -> int:
    """Index a file that is no longer confidential, by replaying its versions in order.

    A version that stays confidential is indexed as empty.
    """
    history = select(FileVersion).filter_by(file_id=file_id).order_by(FileVersion.since)
    versions = (await tx.scalars(history.execution_options(populate_existing=True))).all()
    grown, starts = 0, {version.since for version in versions}
    for version in versions:
        states = [(version.since, "" if version.confidential else await text_of(tx, version))]
        if version.until and version.until not in starts:
            states.append((version.until, ""))  # The file was deleted in that commit.
        for number, text in states:
            file = FileText(file_id, text, format_in(book, version.path))
            grown += await update_passages(tx, book, number, [file], limits)
    return grown


async def reread_outdated_files(db: Database) -> None:
    """Parse outdated files again until none is left. Only a migration makes a file outdated."""
    while True:
        try:
            if all([await _reread(db, *file) async for file in _outdated_files(db)]):
                return
        except Exception as error:
            log.debug("Outdated files could not be listed: %r", error)
        await asyncio.sleep(REREAD_RETRY_SECONDS)


async def _outdated_files(db: Database) -> AsyncIterator[tuple[str, str, str]]:
    """Yield the team id, book id and file id of each file that an earlier release indexed.

    Each team needs its own transaction, since the worker can see only one team at a time.
    """
    async with db.transaction(WORKER) as tx:
        teams = (await tx.scalars(select(BookIndex.team_id).distinct())).all()
    for team_id in teams:
        files = select(Passage.book_id, Passage.file_id).filter_by(team_id=team_id).distinct()
        async with db.transaction(WORKER.in_team(team_id)) as tx:
            found = (await tx.execute(files.where(IS_OUTDATED))).all()
        for book_id, file_id in found:
            yield team_id, book_id, file_id


async def _reread(db: Database, team_id: str, book_id: str, file_id: str) -> bool:
    """Parse one file again, and say whether that succeeded. A failure holds up no other file."""
    has_values = select(Passage.id).filter_by(file_id=file_id, until=None)
    has_values = has_values.where(Passage.pointer.is_not(None))
    present = select(
        FileVersion.path, content_subquery(FileVersion, Content.text), has_values.exists()
    )
    present = present.where(FileVersion.file_id == file_id, FileVersion.current_at(None))
    try:
        async with locked_index(db, WORKER.in_team(team_id), book_id) as (tx, index):
            path, content, is_json = (await tx.execute(present)).first() or ("", None, False)
            # Another transaction may have deleted or hidden the file since it was listed.
            if index and content is not None:
                kind = Format.STRUCTURED if is_json else format_of(path, in_script_book=False)
                await update_outdated(tx, team_id, book_id, FileText(file_id, content, kind))
                index.arrangement += 1
                await queue_if_pending(tx, index)
    except Exception as error:
        log.warning("Book %s: a file could not be read again: %s", book_id, type(error).__name__)
        return False
    return True
