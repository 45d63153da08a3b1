"""Reads the text of file versions."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import (
    ARRAY,
    Integer,
    ScalarSelect,
    SQLColumnExpression,
    TableValuedAlias,
    Text,
    bindparam,
    func,
    select,
)

from models.books import Content, FileVersion
from models.bulk import as_table
from models.database import Transaction

ContentKey = tuple[str, str, str, int]
KEY_COLUMNS = ("team_id", "book_id", "file_id", "written_in")


def content_key(version: FileVersion) -> ContentKey:
    return version.team_id, version.book_id, version.file_id, version.written_in


def open_text(
    version: object, column: SQLColumnExpression[Any] = Content.text
) -> ScalarSelect[Any]:
    """SQL for the text, or a part, of the content that a row names. Null if it is confidential."""
    same = (getattr(Content, name) == getattr(version, name) for name in KEY_COLUMNS)
    return select(column).where(*same).correlate_except(Content).scalar_subquery()


async def read_contents(tx: Transaction, keys: Collection[ContentKey]) -> dict[ContentKey, str]:
    """Leaves out what is withheld from the caller. The database audits each confidential read."""
    if not keys:
        return {}
    wanted = _as_table(keys)
    rows = await tx.execute(select(*wanted.c, open_text(wanted.c)))
    texts = {tuple(key): text for *key, text in rows if text is not None}
    if hidden := {key[2:]: key for key in keys if key not in texts}:
        audited = func.read_confidential(
            bindparam(None, [file_id for file_id, _ in hidden], ARRAY(Text)),
            bindparam(None, [written_in for _, written_in in hidden], ARRAY(Integer)),
        ).table_valued("file_id", "written_in", "text")
        for file_id, written_in, text in await tx.execute(select(audited)):
            texts[hidden[file_id, written_in]] = text
    return texts


async def total_bytes(tx: Transaction, keys: Collection[ContentKey]) -> int:
    """Of those that are not confidential."""
    wanted = _as_table(keys)
    return (
        await tx.scalar(select(func.sum(open_text(wanted.c, Content.bytes))).select_from(wanted))
        or 0
    )


def _as_table(keys: Collection[ContentKey]) -> TableValuedAlias:
    return as_table(Content, [dict(zip(KEY_COLUMNS, key, strict=True)) for key in set(keys)])
