"""Writes a commit's rows: the commit, its files' confidential flags, their versions and text.

A file's present text is stored whole, and the text that it replaces is compressed.
"""

import asyncio
from typing import Any

from sqlalchemy import insert, text, update

from models.base import insert_all, new_token
from models.books import Book, Commit, Content, File, FileVersion
from models.database import Statement, Transaction, lift_time_limit
from services.books.contents import (
    ContentKey,
    Stored,
    content_key,
    in_batches,
    may_use_as_dictionary,
    open_sizes,
    pack,
    read_stored,
    unpack,
)
from services.books.edits import Edit
from services.text.paths import reading_order

TO_PACK = Statement(text("SELECT * FROM read_to_pack(:files, :numbers)"))
REPACK = Statement(text("SELECT repack(:file, :present, :earlier, :frame, :leans)"))
UNKNOWN_BYTES = 2**22  # The size assumed for a confidential text, whose real size cannot be read.


async def add_commit(tx: Transaction, book: Book, author_id: str, message: str) -> Commit:
    book.head_number += 1
    key = {"team_id": book.team_id, "book_id": book.id, "number": book.head_number}
    values = {**key, "id": new_token("cm"), "message": message, "author_id": author_id}
    return (await tx.scalars(insert(Commit).returning(Commit), values)).one()


async def set_marks(tx: Transaction, book: Book, edits: list[Edit]) -> None:
    """Set and clear the files' `confidential` flags.

    Database triggers audit each change and delete a confidential file's passages. When a file stops
    being confidential but its history does not, they also seal (keep confidential) the comment
    threads that may discuss that history.
    """
    number = book.head_number
    if marked := [
        edit.file_id for edit in edits if edit.changes_confidentiality and edit.confidential
    ]:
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
            .where(FileVersion.file_id.in_(old), FileVersion.current_at(None))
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


async def pack_replaced(tx: Transaction, edits: list[Edit]) -> None:
    """Compress the texts that these edits replace, and unpack those that they restore."""
    replacing = {
        content_key(edit.known): edit
        for edit in edits
        if edit.known and edit.path and edit.rewrites
    }
    sizes = await open_sizes(tx, replacing)
    for batch in in_batches(replacing, lambda key: sizes.get(key, UNKNOWN_BYTES)):
        some = [replacing[key] for key in batch]
        earlier = [content_key(edit.before) for edit in some if edit.before]
        stored = await read_stored(tx, TO_PACK, {*batch, *earlier})
        for values in await asyncio.to_thread(
            list, (_repack_arguments(edit, stored) for edit in some)
        ):
            await REPACK.rows(tx, **values)


def _repack_arguments(edit: Edit, stored: dict[ContentKey, Stored]) -> dict[str, Any]:
    """Compress one replaced text, and return the arguments for `REPACK`."""
    assert edit.known
    restored = stored[content_key(edit.known)].data if edit.content is None else None
    present, replaced = restored or (edit.content or "").encode(), edit.before or edit.known
    earlier, depth = stored[content_key(replaced)]
    dictionary = present if may_use_as_dictionary(earlier, depth, present) else None
    frame = pack(earlier, dictionary)
    is_worth_it = len(frame) < len(earlier) and unpack(frame, dictionary) == earlier
    return {
        "file": edit.file_id,
        "present": restored,
        "earlier": replaced.written_in if is_worth_it else None,
        "frame": frame,
        "leans": dictionary is not None,
    }


async def freed_by(tx: Transaction, edits: list[Edit]) -> int:
    """Return an upper bound on the bytes that compressing the replaced texts will free."""
    keys = [content_key(edit.before) for edit in edits if edit.before and edit.content]
    return sum((await open_sizes(tx, keys)).values())
