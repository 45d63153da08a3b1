"""Reads the text of file versions, and audits the reads of confidential ones.

An earlier text is stored as a zstd frame with a later text as its dictionary, so reading it unpacks
a chain of texts. An "open" text is one that is not confidential.
"""

import asyncio
import hashlib
import sys
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar

from asyncpg import Record
from sqlalchemy import (
    ARRAY,
    ScalarSelect,
    SQLColumnExpression,
    TableValuedAlias,
    Text,
    bindparam,
    func,
    select,
    text,
)

from models.base import as_table
from models.books import Content, FileVersion, ImportedFile
from models.database import Statement, Transaction
from services.access import Permissions
from services.errors import Conflict, Forbidden, NotFound
from services.limits import MB, Limits
from services.reasons import Reason

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SHORTEST_DICTIONARY = 8
LONGEST_CHAIN, SHORTEST_CHAIN, CHAIN_BYTES = 100, 20, 200_000_000

BYTES_AT_ONCE = 16 * MB

Item = TypeVar("Item")
ContentKey = tuple[str, str, str, int]
KEY_COLUMNS = ("team_id", "book_id", "file_id", "written_in")

OPEN_CHAINS = Statement(text("SELECT * FROM content_chains(:files, :numbers)"))
CONFIDENTIAL_CHAINS = Statement(text("SELECT * FROM read_confidential(:files, :numbers)"))

_LOGGED = ContextVar[set[str] | None]("logged", default=None)


def may_use_as_dictionary(text: bytes, depth: int, later: bytes) -> bool:
    """Say whether `text` may be compressed with `later` as its zstd dictionary.

    `depth` is how many earlier texts already need `text` to be decompressed. When that chain
    reaches its length limit, `text` is compressed without a dictionary.
    """
    longest = max(SHORTEST_CHAIN, min(LONGEST_CHAIN, CHAIN_BYTES // (len(text) + 1)))
    return depth < longest and len(later) >= SHORTEST_DICTIONARY


def pack(text: bytes, later: bytes | None) -> bytes:
    reach = len(text) + len(later or b"")
    options: dict[int, int] = {
        zstd.CompressionParameter.checksum_flag: 1,
        zstd.CompressionParameter.enable_long_distance_matching: 1,
        zstd.CompressionParameter.window_log: max(10, min(27, reach.bit_length())),
    }
    return zstd.compress(text, options=options, zstd_dict=_dictionary(later))


def unpack(frame: bytes, later: bytes | None) -> bytes:
    return zstd.decompress(frame, zstd_dict=_dictionary(later))


def _dictionary(text: bytes | None) -> tuple[zstd.ZstdDict, int] | None:
    return None if text is None else zstd.ZstdDict(text, is_raw=True).as_prefix


class Stored(NamedTuple):
    data: bytes  # The decompressed text.
    depth: int


def content_key(version: FileVersion | ImportedFile) -> ContentKey:
    return version.team_id, version.book_id, version.file_id, version.written_in


def content_subquery(version: object, column: SQLColumnExpression[Any]) -> ScalarSelect[Any]:
    """Build a subquery for `column` of the `Content` row that `version` refers to.

    The subquery gives NULL if the content is confidential.
    """
    same = (getattr(Content, name) == getattr(version, name) for name in KEY_COLUMNS)
    return select(column).where(*same).correlate_except(Content).scalar_subquery()


async def read_open_contents(
    tx: Transaction, keys: Collection[ContentKey]
) -> dict[ContentKey, str]:
    """Read texts, leaving out the confidential ones even if the caller may read them."""
    return _decoded(await read_stored(tx, OPEN_CHAINS, keys))


async def read_contents(tx: Transaction, keys: Collection[ContentKey]) -> dict[ContentKey, str]:
    """Read the texts that the caller may read. The database audits each confidential read."""
    found = await read_stored(tx, OPEN_CHAINS, keys)
    if hidden := [key for key in keys if key not in found]:
        found |= await read_stored(tx, CONFIDENTIAL_CHAINS, hidden)
        _note_as_logged(tx, {file_id for _, _, file_id, _ in hidden})
    return _decoded(found)


async def read_stored(
    tx: Transaction, chains: Statement, keys: Collection[ContentKey]
) -> dict[ContentKey, Stored]:
    """Fetch and decompress the texts that have these keys.

    The statement `chains` selects each text, and the later texts needed to decompress it.
    """
    if not keys:
        return {}
    await tx.flush()
    found = await chains.rows(tx, files=[key[2] for key in keys], numbers=[key[3] for key in keys])
    rows = {tuple(row[name] for name in KEY_COLUMNS): row for row in found}
    if any(row["digest"] for row in found):
        return await asyncio.to_thread(_unpacked, rows, keys)
    return _unpacked(rows, keys)


def _unpacked(rows: dict[Any, Record], keys: Collection[ContentKey]) -> dict[ContentKey, Stored]:
    """Decompress the texts, newest first, since an older text may need a newer as dictionary."""
    found: dict[ContentKey, Stored] = {}
    for key in sorted(rows.keys() & set(keys), reverse=True):
        chain, link = [], key
        while link in rows and link not in found:
            chain.append(rows[link])
            link = (*key[:3], rows[link]["against"])
        data = found[link].data if link in found else None
        for row in reversed(chain):
            data = unpack(row["text"], data) if row["digest"] else row["text"]
        if (digest := rows[key]["digest"]) and digest != hashlib.sha256(data or b"").digest():
            raise ValueError(f"The content {key} does not unpack to what it was")
        found[key] = Stored(data or b"", rows[key]["depth"])
    return found


def _decoded(found: dict[ContentKey, Stored]) -> dict[ContentKey, str]:
    return {key: stored.data.decode() for key, stored in found.items()}


async def text_of(tx: Transaction, version: FileVersion) -> str:
    """Read a version that the caller is already known to be allowed to read."""
    return (await read_contents(tx, [content_key(version)]))[content_key(version)]


async def read_content(tx: Transaction, permissions: Permissions, version: FileVersion) -> str:
    """Read a version's text, or raise an error that says why the caller may not read it."""
    if version.erased:
        raise NotFound(Reason.FILE_ERASED, path=version.path)
    if version.marked:
        permissions.require_confidential(version.path)
    if version.confidential and not permissions.handles_confidential:
        raise Forbidden(Reason.CONFIDENTIAL_VERSION, path=version.path)
    texts = await read_contents(tx, [content_key(version)])
    if not texts:
        raise Conflict(Reason.FILE_JUST_WITHHELD, path=version.path)
    return texts[content_key(version)]


async def audit_reads(tx: Transaction, file_ids: Collection[str]) -> None:
    """Log a read of these files' drafts or comments. Only confidential files are logged."""
    if file_ids := set(file_ids) - (_LOGGED.get() or set()):
        await _audit(file_ids, tx)
        _note_as_logged(tx, file_ids)


@contextmanager
def audit_once() -> Iterator[None]:
    """Log at most one read of each confidential file within this block.

    A console page reads a file's text, comments and drafts, and each would otherwise be logged.
    """
    token = _LOGGED.set(set())
    try:
        yield
    finally:
        _LOGGED.reset(token)


def _note_as_logged(tx: Transaction, file_ids: Collection[str]) -> None:
    """Note that reads of these files were logged, and log them again after a rollback.

    A refusal rolls back the transaction with its audit events, but its message can still reveal
    what was read.
    """
    if (logged := _LOGGED.get()) is not None:
        logged.update(file_ids)
    tx.after_rollback.append(partial(_audit, file_ids))


async def _audit(file_ids: Collection[str], tx: Transaction) -> None:
    await tx.execute(select(func.audit_reads(bindparam(None, list(file_ids), ARRAY(Text)))))


async def check_answer_size(tx: Transaction, keys: Collection[ContentKey], limits: Limits) -> None:
    limits.check_answer_bytes(sum((await open_sizes(tx, keys)).values()))


async def open_sizes(tx: Transaction, keys: Collection[ContentKey]) -> dict[ContentKey, int]:
    """Return the size in bytes of each text that is not confidential."""
    if not keys:
        return {}
    wanted = _as_table(keys)
    size = content_subquery(wanted.c, func.coalesce(Content.unpacked_bytes, Content.bytes))
    rows = await tx.execute(select(*wanted.c, size))
    return {tuple(key): size for *key, size in rows if size is not None}


async def open_texts_in_batches(
    tx: Transaction, keys: Collection[ContentKey]
) -> AsyncIterator[Collection[str]]:
    """Yield texts in batches, leaving out confidential ones even if the caller may read them."""
    sizes = await open_sizes(tx, keys)
    for batch in in_batches(sorted(sizes), sizes.__getitem__):
        yield (await read_open_contents(tx, batch)).values()


def in_batches(files: Iterable[Item], bytes_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Split files into batches by size, so that whole books need not be in memory together."""
    batch: list[Item] = []
    size = 0
    for file in files:
        if batch and size + bytes_of(file) > BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += bytes_of(file)
    if batch:
        yield batch


def _as_table(keys: Collection[ContentKey]) -> TableValuedAlias:
    return as_table(Content, [dict(zip(KEY_COLUMNS, key, strict=True)) for key in set(keys)])
