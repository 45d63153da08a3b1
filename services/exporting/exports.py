"""A book at any commit: as a zip, byte for byte and made as it is sent, or as one document."""

import asyncio
import io
import zipfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime

from models.books import Book, FileVersion
from models.database import Database
from models.identities import Caller
from models.queues import Work
from services.access import visible_book
from services.books.contents import (
    BYTES_AT_ONCE,
    content_key,
    in_batches,
    open_sizes,
    read_contents,
)
from services.books.files import commit_at, commit_number, format_in, tree_at
from services.books.reading import reading
from services.errors import Invalid
from services.exporting.one_document import write_document
from services.limits import Limits
from services.names.exchange import export_names
from services.pandoc import FindPandoc
from services.reasons import Reason
from services.scenes.exchange import export_synopses
from services.text.formats import Format
from services.text.paths import NAMES_PATH, SYNOPSES_PATH

LONGEST_COMMENT = 65_535
MEDIA_TYPES = {
    "zip": "application/zip",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "epub": "application/epub+zip",
}


class Outbox(io.RawIOBase):
    """What the zip has written and the caller has not yet been sent."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, chunk: bytes, /) -> int:  # type: ignore[override]
        self._chunks.append(bytes(chunk))
        return len(chunk)

    def take(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


@dataclass(frozen=True)
class Export:
    name: str
    media_type: str
    chunks: AsyncIterator[bytes]


@dataclass(frozen=True)
class Snapshot:
    book: Book
    made: datetime
    batches: list[list[FileVersion]]  # In reading order.
    sidecars: dict[str, str]  # By path.


@dataclass(frozen=True)
class Exporting:
    db: Database
    limits: Limits
    find_pandoc: FindPandoc

    async def export(
        self, caller: Caller, book_id: str, commit_id: str | None, kind: str
    ) -> Export:
        """Each kind is a zip, whose comment names the files that are withheld from the caller."""
        if (kind := kind.lower()) not in MEDIA_TYPES:
            raise Invalid(Reason.UNKNOWN_EXPORT_FORMAT, "format")
        snapshot = await self._snapshot(caller, book_id, commit_id)
        if kind == "zip":
            chunks = self._zip(caller, snapshot)
        else:
            chunks = _at_once(await self._document(caller, snapshot, kind))
        return Export(f"{snapshot.book.title}.{kind}", MEDIA_TYPES[kind], chunks)

    async def _snapshot(self, caller: Caller, book_id: str, commit_id: str | None) -> Snapshot:
        async with reading(self.db, caller, book_id=book_id) as tx:
            book = await visible_book(tx, book_id)
            number = await commit_number(tx, book.id, commit_id, "commit") or book.head_number
            made = (await commit_at(tx, book, number) if number else book).created_at
            tree = await tree_at(tx, book, number)
            sidecars = {}
            for path, export in ((SYNOPSES_PATH, export_synopses), (NAMES_PATH, export_names)):
                is_wanted = number == book.head_number and path not in tree
                if is_wanted and (content := await export(tx, book)):
                    sidecars[path] = content
            sizes = await open_sizes(tx, list(map(content_key, tree.values())))
        versions = sorted(tree.values(), key=lambda version: version.reading_order)
        batches = in_batches(versions, lambda one: sizes.get(content_key(one), BYTES_AT_ONCE // 4))
        return Snapshot(book, made, list(batches), sidecars)

    async def _read(
        self, caller: Caller, batch: list[FileVersion], withheld: list[str]
    ) -> dict[str, str]:
        """By path."""
        async with self.db.transaction(caller) as tx:
            texts = await read_contents(tx, list(map(content_key, batch)))
        withheld += [one.path for one in batch if content_key(one) not in texts]
        return {one.path: texts[content_key(one)] for one in batch if content_key(one) in texts}

    async def _zip(self, caller: Caller, snapshot: Snapshot) -> AsyncIterator[bytes]:
        outbox, when = Outbox(), snapshot.made.timetuple()[:6]
        withheld: list[str] = []
        with zipfile.ZipFile(outbox, "w") as archive:
            for batch in snapshot.batches:
                async with self.db.turn(Work.READ, snapshot.book.team_id):
                    for path, text in (await self._read(caller, batch, withheld)).items():
                        await asyncio.to_thread(archive.writestr, _entry(path, when), text.encode())
                yield outbox.take()
            for path, text in snapshot.sidecars.items():
                await asyncio.to_thread(archive.writestr, _entry(path, when), text)
            archive.comment = _naming(withheld)
        yield outbox.take()

    async def _document(self, caller: Caller, snapshot: Snapshot, kind: str) -> bytes:
        book, pandoc = snapshot.book, await self.find_pandoc(True)
        withheld: list[str] = []

        async def texts() -> AsyncIterator[tuple[str, Format]]:
            for batch in snapshot.batches:
                for path, text in (await self._read(caller, batch, withheld)).items():
                    yield text, format_in(book, path)

        async with self.db.turn(Work.CONVERT, book.team_id):
            document = io.BytesIO(
                await write_document(pandoc, book.title, texts(), kind, self.limits)
            )
        with zipfile.ZipFile(document, "a") as archive:
            archive.comment = _naming(withheld)
        return document.getvalue()


async def _at_once(data: bytes) -> AsyncIterator[bytes]:
    yield data


def _entry(path: str, when: tuple[int, int, int, int, int, int]) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(path, when)
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
    return entry


def _naming(withheld: list[str]) -> bytes:
    if not withheld:
        return b""
    text = "\n".join([f"Confidential files withheld ({len(withheld):,}):", *withheld, ""]).encode()
    return text[: text.rindex(b"\n", 0, LONGEST_COMMENT)]
