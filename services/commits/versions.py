"""Writes a commit's rows: the commit itself, its files' marks, versions and text."""

from sqlalchemy import insert, update

from models.base import new_token
from models.books import Book, Commit, Content, File, FileVersion
from models.bulk import insert_all
from models.database import Transaction, lift_time_limit
from services.books.edits import Edit
from services.text.paths import reading_order


async def add_commit(tx: Transaction, book: Book, author_id: str, message: str) -> Commit:
    book.head_number += 1
    key = {"team_id": book.team_id, "book_id": book.id, "number": book.head_number}
    values = {**key, "id": new_token("cm"), "message": message, "author_id": author_id}
    return (await tx.scalars(insert(Commit).returning(Commit), values)).one()


async def set_marks(tx: Transaction, book: Book, edits: list[Edit]) -> None:
    """Triggers audit each one, drop a marked file's passages, and seal an opened one's threads."""
    number = book.head_number
    if marked := [edit.file_id for edit in edits if edit.flips_mark and edit.confidential]:
        await lift_time_limit(tx)
        await tx.execute(
            update(File).where(File.id.in_(marked)).values(confidential=True, flipped_in=number)
        )
    for edit in edits:
        if edit.opens:
            await tx.execute(
                update(File)
                .filter_by(id=edit.file_id)
                .values(
                    confidential=False,
                    flipped_in=number,
                    sealed_before=0 if edit.opens_history else number,
                    opened_text=edit.written_in(number),
                )
            )


async def write_versions(tx: Transaction, book: Book, edits: list[Edit]) -> None:
    number = book.head_number
    shared = {"team_id": book.team_id, "book_id": book.id}
    if old := [edit.file_id for edit in edits if edit.before]:
        await tx.execute(
            update(FileVersion)
            .where(FileVersion.file_id.in_(old), FileVersion.standing_at(None))
            .values(until=number)
            .execution_options(synchronize_session=False)
        )
    files = [{"id": e.file_id, "confidential": e.confidential} for e in edits if not e.known]
    if files:
        await tx.execute(insert_all(File, files, **shared))
    texts = [{"file_id": e.file_id, "text": e.content} for e in edits if e.content is not None]
    if texts:
        await tx.execute(insert_all(Content, texts, written_in=number, **shared))
    versions = [
        {
            "file_id": edit.file_id,
            "path": edit.path,
            "reading_order": reading_order(edit.path),
            "written_in": edit.written_in(number),
        }
        for edit in edits
        if edit.path
    ]
    if versions:
        await tx.execute(insert_all(FileVersion, versions, since=number, **shared))
