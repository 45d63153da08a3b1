"""Keeps threads on their text as commits change it."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select

from models.books import Book
from models.comments import Thread
from models.database import Transaction
from services.books.contents import read_contents, text_of
from services.books.edits import Edit
from services.books.files import format_in
from services.text.anchoring import Rewrite
from services.text.layout import Layout
from services.text.sentences import Span


async def move_anchors(tx: Transaction, book: Book, edits: Sequence[Edit]) -> None:
    known = {edit.file_id: edit for edit in edits if edit.known}
    by_file = defaultdict[str, list[Thread]](list)
    moving = select(Thread).where(Thread.file_id.in_(known), ~Thread.sealed)
    for thread in await tx.scalars(moving) if known else ():
        by_file[thread.file_id].append(thread)
    for file_id, threads in by_file.items():
        edit = known[file_id]
        if edit.path is None:
            for thread in threads:
                thread.is_gone = True
            continue
        text = await edit.new_text(tx)
        new_format = format_in(book, edit.path)
        old_format = format_in(book, edit.before.path) if edit.before else new_format
        old = Layout(await text_of(tx, edit.before) if edit.before else "", old_format)
        new = Layout(text, new_format)
        await asyncio.to_thread(_move, threads, old, new, edit.written_in(book.head_number))


async def anchor_unsealed(tx: Transaction, book: Book, edits: Sequence[Edit]) -> None:
    """Finds the text of threads that no commit has moved while they were sealed."""
    for edit in edits:
        if not (edit.opens_history and edit.before and edit.before.until is None):
            continue
        file_format = format_in(book, edit.before.path)
        new, by_text = (
            Layout(await edit.new_text(tx), file_format),
            defaultdict[int, list[Thread]](list),
        )
        for thread in await tx.scalars(
            select(Thread).filter_by(file_id=edit.file_id, is_gone=True)
        ):
            by_text[thread.written_in].append(thread)
        for written_in, threads in by_text.items():
            key = book.team_id, book.id, edit.file_id, written_in
            old = Layout((await read_contents(tx, [key]))[key], file_format)
            for thread in threads:
                thread.is_gone = False
            await asyncio.to_thread(_move, threads, old, new, edit.before.written_in)


def anchor(thread: Thread, layout: Layout, span: Span, written_in: int) -> None:
    thread.start, thread.stop = map(layout.utf16.units, span)
    thread.paragraph, thread.written_in = layout.paragraph_at(span[0]), written_in
    thread.is_gone = False


def _move(threads: list[Thread], old: Layout, new: Layout, written_in: int) -> None:
    rewrite = Rewrite(old, new)
    for thread in threads:
        span: Span | None
        if thread.written_in == written_in:  # Restored, or only renamed.
            span = _span(thread, new)
        elif thread.is_gone:
            span = rewrite.returned(thread.quote)
        else:
            span = rewrite.follow(_span(thread, old))
        if span:
            anchor(thread, new, span, written_in)
        else:
            thread.is_gone = True


def _span(thread: Thread, layout: Layout) -> Span:
    return layout.utf16.index(thread.start), layout.utf16.index(thread.stop)
