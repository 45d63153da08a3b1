"""Notes on a whole book, and threads of comments on quoted ranges of its files.

Neither is part of the book's text, so no search finds them. A thread's anchor follows its text as
commits change the file.
"""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from sqlalchemy import select, true

from models.annotations import Comment, Note, Thread
from models.base import new_token
from models.books import Book, File
from models.database import Database, Transaction
from models.identities import Caller
from models.teams import Role
from services.access import permissions_in, require_writing_token, visible_book
from services.arguments import Argument
from services.books.books import within_storage_limit
from services.books.contents import audit_reads, read_content, read_contents, text_of
from services.books.edits import Edit
from services.books.files import commit_number, file_at, format_in, latest_version
from services.books.locking import locked_book
from services.errors import Conflict, Forbidden, Invalid, NotFound
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.reasons import Reason
from services.text.chunks import Span
from services.text.elements import Prose
from services.text.folding import Folding
from services.text.layout import Layout
from services.text.matching import Phrase
from services.text.sketches import SketchedText
from services.text.structure import read
from services.text.tracking import SpanTracker
from services.validation import clean_label

LONGEST_BODY = 20_000

NOTES = Listing(Note, Note.book_id, Note.id, newest_first=True)

LONGEST_LOOSE_QUOTE = 500

THREADS_BY_BOOK = Listing(Thread, Thread.book_id, Thread.id)
THREADS_BY_FILE = Listing(Thread, Thread.file_id, Thread.id)
COMMENTS = Listing(Comment, Comment.thread_id, Comment.id)


def clean_body(body: str, field: str = "body") -> str:
    return clean_label(body, field, LONGEST_BODY)


def require_commenter(caller: Caller) -> None:
    """Raise unless the caller's access token may write. Members of every role may comment."""
    require_writing_token(caller)


async def require_remover(tx: Transaction, caller: Caller, remark: Note | Comment) -> None:
    """Refuse unless the caller wrote the note or comment, or is an admin."""
    require_commenter(caller)
    if remark.author_id != caller.user_id:
        permissions = await permissions_in(tx, caller, remark.team_id)
        permissions.require(Role.ADMIN)


@dataclass(frozen=True)
class Notes:
    db: Database
    limits: Limits

    async def add(self, caller: Caller, book_id: str, body: str) -> Note:
        body = clean_body(body)
        async with self.db.transaction(caller) as tx:
            book = await visible_book(tx, book_id)
            require_commenter(caller)
            key = {"team_id": book.team_id, "book_id": book.id, "id": new_token("nt")}
            note = Note(**key, author_id=caller.user_id, body=body)
            async with within_storage_limit(tx, book.team_id, len(body.encode()), self.limits):
                tx.add(note)
            await tx.refresh(note)
        return note

    async def rewrite(self, caller: Caller, note_id: str, body: str) -> Note:
        body = clean_body(body)
        async with self.db.transaction(caller) as tx:
            note = await _find_note(tx, note_id)
            require_commenter(caller)
            if note.author_id != caller.user_id:
                raise Forbidden(Reason.NOT_THE_AUTHOR)
            async with within_storage_limit(tx, note.team_id, len(body.encode()), self.limits):
                note.body = body
        return note

    async def delete(self, caller: Caller, note_id: str) -> None:
        async with self.db.transaction(caller) as tx:
            note = await _find_note(tx, note_id)
            await require_remover(tx, caller, note)
            await tx.delete(note)

    async def pages(
        self, caller: Caller, book_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[Note]]:
        async with self.db.transaction(caller) as tx:
            return await NOTES.pages(tx, book_ids, request, self.limits)


async def _find_note(tx: Transaction, note_id: str) -> Note:
    note = await tx.scalar(select(Note).filter_by(id=note_id))
    if note is None:
        raise NotFound(Reason.NO_SUCH_NOTE, "noteToken")
    return note


@dataclass(frozen=True)
class Quote:
    """The words that a new thread is about, and where to look for them."""

    path: Annotated[str, Argument("The file's path within the book.")]
    text: Annotated[str, Argument("The exact words to comment on.", "quote")]
    paragraph: Annotated[
        int | None, Argument("The quote's § number, if the file has the quote more than once.")
    ] = None
    start: Annotated[
        int | None,
        Argument("The quote's offset in the file, in UTF-16 units, in place of `paragraph`."),
    ] = None
    commit_id: Annotated[
        str | None,
        Argument("The commit that was being read, if not the last.", "commit", is_id=True),
    ] = None
    # The console passes None, which refuses a quote that occurs twice in the paragraph.
    occurrence: Annotated[
        int | None, Argument("Which occurrence of the quote in that paragraph, from 1.")
    ] = 1


def locate(layout: Layout, quote: Quote) -> Span:
    """Find the span of a quote, or refuse if it is missing or ambiguous."""
    if quote.start is not None:
        start = layout.utf16.index(max(0, quote.start))
        if not layout.content.startswith(quote.text, start):
            raise Invalid(Reason.QUOTE_NOT_AT_START, "start")
        return start, start + len(quote.text)
    if quote.paragraph is not None and 1 <= quote.paragraph <= len(layout.spans):
        offset, stop = layout.spans[quote.paragraph - 1]
    else:
        offset, stop = 0, len(layout.content) if quote.paragraph is None else 0
    text = layout.content[offset:stop]
    words = quote.text.strip()
    spans = [(offset + first, offset + last) for first, last in _occurrences(text, words)]
    spans = spans or list(_occurrences_as_read(layout, (offset, stop), words))
    if not spans:
        reason = Reason.QUOTE_NOT_IN_PARAGRAPH if quote.paragraph else Reason.QUOTE_NOT_FOUND
        raise NotFound(reason, "quote", path=quote.path, paragraph=quote.paragraph)
    if len(spans) > 1 and None in (quote.paragraph, quote.occurrence):
        raise Invalid(Reason.QUOTE_AMBIGUOUS, "quote", count=len(spans))
    if not 1 <= (which := 1 if quote.occurrence is None else quote.occurrence) <= len(spans):
        raise NotFound(Reason.NO_SUCH_OCCURRENCE, "occurrence", count=len(spans))
    return spans[which - 1]


def _occurrences(text: str, words: str) -> list[Span]:
    """Find `words` in `text`: as given, or else JSON-escaped, or else across wrapped lines."""
    for spelling in (words, json.dumps(words, ensure_ascii=False)[1:-1], json.dumps(words)[1:-1]):
        if spans := [found.span() for found in re.finditer(re.escape(spelling), text)]:
            return spans
    if len(words) > LONGEST_LOOSE_QUOTE:
        return []
    return list(Phrase(words, Folding(match_case=True, exact=True)).spans(SketchedText(text)))


def _occurrences_as_read(layout: Layout, within: Span, words: str) -> Iterator[Span]:
    """Find words copied from a rendered page, ignoring markup and white space."""
    wanted = "".join(words.split())
    for block in read(layout.content, layout.format):
        origin = block.span[0]
        if origin >= within[1] or block.pointer is not None:
            return
        if origin < within[0]:
            continue
        prose = Prose(block.text, block.elements, explained=False)
        found = list(re.finditer(re.escape(wanted), "".join(prose.text.split())))
        places = [at for at, one in enumerate(prose.text) if not one.isspace()] if found else []
        for one in found:
            start, stop = prose.written((places[one.start()], places[one.end() - 1] + 1))
            yield origin + start, origin + stop


async def move_anchors(tx: Transaction, book: Book, edits: Sequence[Edit]) -> None:
    """Move the edited files' threads with their text, and flag those whose text is gone."""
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
        await asyncio.to_thread(_move_threads, threads, old, new, edit.written_in(book.head_number))


async def anchor_unsealed(tx: Transaction, book: Book, edits: Sequence[Edit]) -> None:
    """Re-anchor the threads of files whose history stops being confidential.

    Commits do not move a thread while it is sealed, that is, hidden with the confidential history.
    """
    for edit in edits:
        if not (edit.opens_history and edit.before and edit.before.until is None):
            continue
        file_format = format_in(book, edit.before.path)
        new = Layout(await edit.new_text(tx), file_format)
        by_text = defaultdict[int, list[Thread]](list)
        for thread in await tx.scalars(
            select(Thread).filter_by(file_id=edit.file_id, is_gone=True)
        ):
            by_text[thread.written_in].append(thread)
        for written_in, threads in by_text.items():
            key = book.team_id, book.id, edit.file_id, written_in
            old = Layout((await read_contents(tx, [key]))[key], file_format)
            for thread in threads:
                thread.is_gone = False
            await asyncio.to_thread(_move_threads, threads, old, new, edit.before.written_in)


def anchor(thread: Thread, layout: Layout, span: Span, written_in: int) -> None:
    thread.start, thread.stop = map(layout.utf16.units, span)
    thread.paragraph, thread.written_in = layout.paragraph_at(span[0]), written_in
    thread.is_gone = False


def _move_threads(threads: list[Thread], old: Layout, new: Layout, written_in: int) -> None:
    rewrite = SpanTracker(old, new)
    for thread in threads:
        span: Span | None
        if thread.written_in == written_in:  # This text was restored, or the file was only renamed.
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


@dataclass(frozen=True)
class Threads:
    db: Database
    limits: Limits

    async def start(self, caller: Caller, book_id: str, quote: Quote, body: str) -> Thread:
        body = clean_body(body)
        clean_body(quote.text, "quote")
        # The lock stops a commit from changing the file after the quote is located and before the
        # thread is saved.
        async with locked_book(self.db, caller, book_id, Role.EDITOR) as locked:
            tx, book, permissions = locked.tx, locked.book, locked.permissions
            require_commenter(caller)
            number = await commit_number(tx, book.id, quote.commit_id, "commit")
            read = await file_at(tx, book, quote.path, number)
            layout = Layout(await read_content(tx, permissions, read), format_in(book, read.path))
            span: Span | None = await asyncio.to_thread(locate, layout, quote)
            now = await latest_version(tx, read.file_id) or read
            if span and now is not read:
                new = Layout(await read_content(tx, permissions, now), format_in(book, now.path))
                span, layout = await asyncio.to_thread(SpanTracker(layout, new).follow, span), new
            if span is None or now.until is not None:
                raise Conflict(Reason.QUOTE_REMOVED, "quote")
            thread = Thread(
                team_id=book.team_id,
                book_id=book.id,
                id=new_token("th"),
                file_id=now.file_id,
                quote=layout.content[slice(*span)],
                resolved=False,
            )
            anchor(thread, layout, span, now.written_in)
            tx.add(thread)
            await tx.flush()
            await self._add_comment(tx, caller, thread, body)
            await tx.refresh(thread)
        return thread

    async def reply(self, caller: Caller, thread_id: str, body: str) -> Thread:
        body = clean_body(body)
        async with self.db.transaction(caller) as tx:
            thread = await _thread_to_change(tx, caller, thread_id)
            await self._add_comment(tx, caller, thread, body)
        return thread

    async def set_resolved(self, caller: Caller, thread_id: str, *, resolved: bool) -> Thread:
        async with self.db.transaction(caller) as tx:
            thread = await _thread_to_change(tx, caller, thread_id)
            thread.resolved = resolved
        return thread

    async def delete_comment(self, caller: Caller, comment_id: str) -> None:
        """Delete a comment, and its thread too if no other comment is left in the thread."""
        async with self.db.transaction(caller) as tx:
            comment = await tx.scalar(select(Comment).filter_by(id=comment_id))
            if comment is None:
                raise NotFound(Reason.NO_SUCH_COMMENT, "commentToken")
            await require_remover(tx, caller, comment)
            await tx.delete(comment)

    async def of_book(
        self, caller: Caller, book_id: str, request: PageRequest, resolved: bool | None
    ) -> Page[Thread]:
        return (await self.of_books(caller, [book_id], request, resolved))[book_id]

    async def of_books(
        self, caller: Caller, book_ids: Sequence[str], request: PageRequest, resolved: bool | None
    ) -> dict[str, Page[Thread]]:
        return await self._pages(caller, THREADS_BY_BOOK, book_ids, request, resolved)

    async def in_open_files(
        self, caller: Caller, book_id: str, request: PageRequest
    ) -> Page[Thread]:
        """List the unresolved threads, leaving out those of confidential files."""
        marked = select(File.id).filter_by(book_id=book_id, confidential=True)
        wanted = ~Thread.resolved, ~Thread.sealed, Thread.file_id.not_in(marked)
        async with self.db.transaction(caller) as tx:
            return (await THREADS_BY_BOOK.pages(tx, [book_id], request, self.limits, *wanted))[
                book_id
            ]

    async def one(self, caller: Caller, thread_id: str) -> Thread:
        async with self.db.transaction(caller) as tx:
            return await _read_thread(tx, thread_id)

    async def of_files(
        self, caller: Caller, file_ids: Sequence[str], request: PageRequest, resolved: bool | None
    ) -> dict[str, Page[Thread]]:
        return await self._pages(caller, THREADS_BY_FILE, file_ids, request, resolved)

    async def comments(
        self, caller: Caller, thread_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[Comment]]:
        async with self.db.transaction(caller) as tx:
            return await COMMENTS.pages(tx, thread_ids, request, self.limits)

    async def _pages(
        self,
        caller: Caller,
        listing: Listing[Thread],
        parent_ids: Sequence[str],
        request: PageRequest,
        resolved: bool | None,
    ) -> dict[str, Page[Thread]]:
        wanted = true() if resolved is None else Thread.resolved == resolved
        async with self.db.transaction(caller) as tx:
            pages = await listing.pages(tx, parent_ids, request, self.limits, wanted)
            threads = (thread for page in pages.values() for thread in page.items.values())
            await audit_reads(tx, {thread.file_id for thread in threads})
        return pages

    async def _add_comment(
        self, tx: Transaction, caller: Caller, thread: Thread, body: str
    ) -> None:
        async with within_storage_limit(tx, thread.team_id, len(body.encode()), self.limits):
            tx.add(
                Comment(
                    team_id=thread.team_id,
                    book_id=thread.book_id,
                    thread_id=thread.id,
                    id=new_token("co"),
                    author_id=caller.user_id,
                    body=body,
                )
            )


async def _thread_to_change(tx: Transaction, caller: Caller, thread_id: str) -> Thread:
    thread = await _read_thread(tx, thread_id)
    require_commenter(caller)
    return thread


async def _read_thread(tx: Transaction, thread_id: str) -> Thread:
    thread = await tx.scalar(select(Thread).filter_by(id=thread_id))
    if thread is None:
        raise NotFound(Reason.NO_SUCH_THREAD, "threadToken")
    await audit_reads(tx, [thread.file_id])
    return thread
