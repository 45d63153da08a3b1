"""Threads of comments, each anchored to a quoted range of a file."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select, true

from models.base import new_token
from models.books import File
from models.comments import Comment, Thread
from models.database import Database, Transaction
from models.identities import Caller
from models.teams import Role
from services.books.contents import audit_reads, read_content
from services.books.files import commit_number, file_at, format_in, latest_version
from services.books.locking import locked_book
from services.books.storage import room_for
from services.comments.anchors import anchor
from services.comments.authorship import clean_body, require_commenter, require_remover
from services.comments.quotes import Quote, locate
from services.errors import Conflict, NotFound
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.reasons import Reason
from services.text.anchoring import Rewrite
from services.text.layout import Layout
from services.text.sentences import Span

BY_BOOK = Listing(Thread, Thread.book_id, Thread.id)
BY_FILE = Listing(Thread, Thread.file_id, Thread.id)
COMMENTS = Listing(Comment, Comment.thread_id, Comment.id)


@dataclass(frozen=True)
class Threads:
    db: Database
    limits: Limits

    async def start(self, caller: Caller, book_id: str, quote: Quote, body: str) -> Thread:
        body = clean_body(body)
        clean_body(quote.text, "quote")
        # Locked, so that no commit can move the text between finding it and anchoring to it.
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
                span, layout = await asyncio.to_thread(Rewrite(layout, new).follow, span), new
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
        """A thread goes with its last comment."""
        async with self.db.transaction(caller) as tx:
            comment = await tx.scalar(select(Comment).filter_by(id=comment_id))
            if comment is None:
                raise NotFound(Reason.NO_SUCH_COMMENT, "commentToken")
            await require_remover(tx, caller, comment)
            await tx.delete(comment)

    async def of_books(
        self, caller: Caller, book_ids: Sequence[str], request: PageRequest, resolved: bool | None
    ) -> dict[str, Page[Thread]]:
        return await self._pages(caller, BY_BOOK, book_ids, request, resolved)

    async def in_open_files(
        self, caller: Caller, book_id: str, request: PageRequest
    ) -> Page[Thread]:
        """List the unresolved threads. It reads nothing of a confidential file."""
        marked = select(File.id).filter_by(book_id=book_id, confidential=True)
        wanted = ~Thread.resolved, ~Thread.sealed, Thread.file_id.not_in(marked)
        async with self.db.transaction(caller) as tx:
            return (await BY_BOOK.pages(tx, [book_id], request, self.limits, *wanted))[book_id]

    async def one(self, caller: Caller, thread_id: str) -> Thread:
        async with self.db.transaction(caller) as tx:
            return await _read_thread(tx, thread_id)

    async def of_files(
        self, caller: Caller, file_ids: Sequence[str], request: PageRequest, resolved: bool | None
    ) -> dict[str, Page[Thread]]:
        return await self._pages(caller, BY_FILE, file_ids, request, resolved)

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
        async with room_for(tx, thread.team_id, len(body.encode()), self.limits):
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
