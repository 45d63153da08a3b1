"""Exports a book at any commit, as a zip, a .docx or an .epub.

A zip holds the files byte for byte, and is streamed while it is written. Pandoc writes the .docx
and the .epub.
"""

import asyncio
import io
import tempfile
import zipfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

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
from services.books.locking import queued_read
from services.errors import Invalid, TooLarge
from services.limits import Limits
from services.names import export_names
from services.pandoc import FindPandoc, Pandoc, check_status
from services.reasons import Reason
from services.scenes.exchange import export_synopses
from services.text.characters import LINE_ENDING, unwrap
from services.text.elements import Element, Node, calls_outside_notes, first_branch
from services.text.html import Writer
from services.text.paths import NAMES_PATH, SYNOPSES_PATH, Format
from services.text.structure import Block, read

LONGEST_ZIP_COMMENT = 65_535
MEDIA_TYPES = {
    "zip": "application/zip",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "epub": "application/epub+zip",
}


async def write_document(
    pandoc: Pandoc,
    book_title: str,
    texts: AsyncIterator[tuple[str, Format]],
    kind: str,
    limits: Limits,
) -> bytes:
    """Convert the texts to one .docx or .epub. Pandoc gets their visible paragraphs as HTML."""
    with tempfile.TemporaryDirectory() as folder:
        names: list[str] = []
        async for text, file_format in texts:
            # A .docx already opens with the book's title, so drop a first paragraph that repeats
            # it.
            repeated = book_title if kind == "docx" and not names else None
            names.append(f"{len(names)}.html")
            html = await asyncio.to_thread(_as_html, text, file_format, repeated)
            await asyncio.to_thread(Path(folder, names[-1]).write_text, html, "utf-8")
        command = pandoc.command(
            limits.max_import_memory_bytes,
            *("--from=html", f"--to={kind}", "--output=-"),
            # --file-scope keeps each file's footnotes separate.
            *("--file-scope", f"--metadata=title:{book_title}"),
            *names,
        )
        try:
            return await _run_pandoc(command, folder, limits.max_import_seconds)
        except (MemoryError, TimeoutError):
            raise TooLarge(Reason.EXPORT_TOO_LARGE, type=kind) from None


async def _run_pandoc(command: list[str], folder: str, seconds: float) -> bytes:
    nothing, pipe = asyncio.subprocess.DEVNULL, asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, cwd=folder, stdin=nothing, stdout=pipe, stderr=nothing
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(), seconds)
    finally:
        if process.returncode is None:
            process.kill()
    check_status(await process.wait())
    return output


def _as_html(text: str, file_format: Format, repeated_title: str | None) -> str:
    blocks = [block for block in read(text, file_format) if block.elements]
    if (
        blocks
        and repeated_title
        and unwrap(blocks[0].prose).casefold() == repeated_title.casefold()
    ):
        del blocks[0]
    called = {call.value[0] for block in blocks for call in calls_outside_notes(block.elements)}
    called &= {one.value for block in blocks for one in block.elements if one.tag == "note"}

    def parts(*, are_notes: bool) -> Iterator[tuple[Block, Element]]:
        """Yield the footnotes if `are_notes`, and otherwise all the other elements.

        A footnote that nothing refers to counts as body text, so it stays where it is written.
        """
        for block in blocks:
            for element in block.elements:
                if are_notes == (element.tag == "note" and element.value in called):
                    yield block, element

    body = "".join(_joined(text, parts(are_notes=False), partial(_Body, called)))
    notes = "".join(_joined(text, parts(are_notes=True), _Notes))
    return f'{body}<section role="doc-endnotes"><ol>{notes}</ol></section>' if notes else body


class _Body(Writer):
    def __init__(self, notes: set[int], text: str) -> None:
        super().__init__(text)
        self._notes = notes

    def tags(self, element: Element, around: tuple[str, ...]) -> tuple[str, str]:
        if element.tag == "call" and element.value[0] in self._notes and "note" not in around:
            return f'<a href="#note-{element.value[0]:d}" role="doc-noteref">*</a>', ""
        return super().tags(element, around)


class _Notes(Writer):
    def tags(self, element: Element, around: tuple[str, ...]) -> tuple[str, str]:
        if element.tag == "note" and not around:
            return f'<li id="note-{element.value:d}">', "</li>"
        return super().tags(element, around)


def _joined(
    text: str, parts: Iterable[tuple[Block, Element]], writer: Callable[[str], Writer]
) -> Iterator[str]:
    """Yield the HTML of `parts`, merging elements that span several paragraphs.

    A list, a table or a code block becomes one HTML element.
    """
    # The open elements and their closing tags, outermost first.
    left_open: list[tuple[Element, str]] = []
    end = 0
    for block, element in parts:
        kept = _still_open([one for one, _ in left_open], first_branch([element]))
        yield from (closing for _, closing in reversed(left_open[kept:]))
        if kept:
            yield "\n" * len(LINE_ENDING.findall(text, end, block.span[0]))
        pieces, last = list(writer(block.text).nodes([element])), _last_branch(element)
        yield from pieces[kept : -len(last)]
        left_open, end = list(zip(last, reversed(pieces), strict=False)), block.span[1]
    yield from (closing for _, closing in reversed(left_open))


def _still_open(earlier: list[Element], branch: list[Element]) -> int:
    """Count the open elements in `earlier` that continue into the next paragraph's `branch`.

    A numbered list does not continue if its item numbers jump.
    """
    for depth, (before, now) in enumerate(zip(earlier, branch, strict=False)):
        if now.tag == before.tag == "li" and not now.continued and before.value and now.value:
            return depth if now.value == before.value + 1 else depth - 1
        if not now.continued or now.tag != before.tag:
            return depth
    return min(len(earlier), len(branch))


def _last_branch(node: Node) -> list[Element]:
    if not isinstance(node, Element):
        return []
    return [node, *(_last_branch(node.children[-1]) if node.children else ())]


class ZipBuffer(io.RawIOBase):
    """Buffers the bytes that `ZipFile` has written until they are sent to the client."""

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
    """The list of a book's files at one commit, without their text."""

    book: Book
    made: datetime
    batches: list[list[FileVersion]]  # In reading order.
    sidecars: dict[str, str]  # By path.


@dataclass(frozen=True)
class Exporter:
    db: Database
    limits: Limits
    find_pandoc: FindPandoc

    async def export(
        self, caller: Caller, book_id: str, commit_id: str | None, kind: str
    ) -> Export:
        """Export a book in the format `kind`.

        All three formats are zip archives. The archive's comment lists the confidential files that
        were withheld from the caller.
        """
        if (kind := kind.lower()) not in MEDIA_TYPES:
            raise Invalid(Reason.UNKNOWN_EXPORT_FORMAT, "format")
        snapshot = await self._snapshot(caller, book_id, commit_id)
        if kind == "zip":
            chunks = self._zip(caller, snapshot)
        else:
            chunks = _single_chunk(await self._document(caller, snapshot, kind))
        return Export(f"{snapshot.book.title}.{kind}", MEDIA_TYPES[kind], chunks)

    async def _snapshot(self, caller: Caller, book_id: str, commit_id: str | None) -> Snapshot:
        async with queued_read(self.db, caller, book_id=book_id) as tx:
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
        """Read a batch's texts by path, and add the paths of the unreadable ones to `withheld`."""
        async with self.db.transaction(caller) as tx:
            texts = await read_contents(tx, list(map(content_key, batch)))
        withheld += [one.path for one in batch if content_key(one) not in texts]
        return {one.path: texts[content_key(one)] for one in batch if content_key(one) in texts}

    async def _zip(self, caller: Caller, snapshot: Snapshot) -> AsyncIterator[bytes]:
        unsent, when = ZipBuffer(), snapshot.made.timetuple()[:6]
        withheld: list[str] = []
        with zipfile.ZipFile(unsent, "w") as archive:
            for batch in snapshot.batches:
                async with self.db.turn(Work.READ, snapshot.book.team_id):
                    for path, text in (await self._read(caller, batch, withheld)).items():
                        await asyncio.to_thread(archive.writestr, _entry(path, when), text.encode())
                yield unsent.take()
            for path, text in snapshot.sidecars.items():
                await asyncio.to_thread(archive.writestr, _entry(path, when), text)
            archive.comment = _withheld_comment(withheld)
        yield unsent.take()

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
            archive.comment = _withheld_comment(withheld)
        return document.getvalue()


async def _single_chunk(data: bytes) -> AsyncIterator[bytes]:
    yield data


def _entry(path: str, when: tuple[int, int, int, int, int, int]) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(path, when)
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
    return entry


def _withheld_comment(withheld: list[str]) -> bytes:
    if not withheld:
        return b""
    text = "\n".join([f"Confidential files withheld ({len(withheld):,}):", *withheld, ""]).encode()
    return text[: text.rindex(b"\n", 0, LONGEST_ZIP_COMMENT)]
