"""A book's files as one .docx or .epub, which pandoc writes."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from services.errors import TooLarge
from services.limits import Limits
from services.pandoc import Pandoc, check_status
from services.reasons import Reason
from services.text.characters import LINE_ENDING, unwrap
from services.text.elements import Element, Node, calls_outside_notes, first_branch
from services.text.formats import Format
from services.text.html import Writer
from services.text.structure import Block, read


async def write_document(
    pandoc: Pandoc,
    book_title: str,
    texts: AsyncIterator[tuple[str, Format]],
    kind: str,
    limits: Limits,
) -> bytes:
    """Pandoc is given the same paragraphs as a reader, in HTML."""
    with tempfile.TemporaryDirectory() as folder:
        names: list[str] = []
        async for text, file_format in texts:
            # Word has the title at the top of the first page, where the book may have it too.
            repeated = book_title if kind == "docx" and not names else None
            names.append(f"{len(names)}.html")
            html = await asyncio.to_thread(_as_html, text, file_format, repeated)
            await asyncio.to_thread(Path(folder, names[-1]).write_text, html, "utf-8")
        command = pandoc.command(
            limits.max_import_memory_bytes,
            *("--from=html", f"--to={kind}", "--output=-"),
            *("--file-scope", f"--metadata=title:{book_title}"),  # Each file has its own notes.
            *names,
        )
        try:
            return await _run(command, folder, limits.max_import_seconds)
        except (MemoryError, TimeoutError):
            raise TooLarge(Reason.EXPORT_TOO_LARGE, type=kind) from None


async def _run(command: list[str], folder: str, seconds: float) -> bytes:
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
        """A note that nothing calls stays where it is written."""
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
    """Write a list, a table or a piece of code as one element, however many paragraphs it is."""
    left_open: list[tuple[Element, str]] = []  # With their closing tags, outermost first.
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
    """Count the elements that go on. A list starts afresh where its numbers jump."""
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
