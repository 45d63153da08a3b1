"""Keeps the index in step with a commit.

Splitting here, not in the worker, keeps § numbers right however far the worker lags.
"""

from collections.abc import Sequence

from sqlalchemy import select

from models.books import Book, FileVersion
from models.database import Transaction
from models.index import Passage
from models.synopses import Synopsis
from services.books.contents import content_key, read_contents, text_of
from services.books.edits import Edit
from services.books.files import format_in
from services.indexing.chunks import add_synopses
from services.indexing.passages import FileText, update_passages
from services.limits import Limits


async def index_unmarked_synopses(tx: Transaction, edits: Sequence[Edit]) -> None:
    """Indexes the synopses that an unmarked file has, apart from those that stay confidential."""
    for edit in edits:
        if edit.opens:
            is_indexed = select(Passage.id).filter_by(synopsis_id=Synopsis.id).exists()
            opened = select(Synopsis).filter_by(file_id=edit.file_id, sealed=False)
            await add_synopses(tx, (await tx.scalars(opened.where(~is_indexed))).all())


async def index_paragraphs(
    tx: Transaction, book: Book, edits: Sequence[Edit], limits: Limits
) -> int:
    """Returns by how many paragraphs the book has grown."""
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
    """For a file that has lost its mark: goes through its open versions as its commits did."""
    history = select(FileVersion).filter_by(file_id=file_id).order_by(FileVersion.since)
    versions = (await tx.scalars(history.execution_options(populate_existing=True))).all()
    grown, starts = 0, {version.since for version in versions}
    for version in versions:
        states = [(version.since, "" if version.confidential else await text_of(tx, version))]
        if version.until and version.until not in starts:
            states.append((version.until, ""))  # It was deleted.
        for number, text in states:
            file = FileText(file_id, text, format_in(book, version.path))
            grown += await update_passages(tx, book, number, [file], limits)
    return grown
