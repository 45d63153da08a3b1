"""The tools for notes and comment threads."""

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import Field

from api.mcp.tools import (
    BookToken,
    Call,
    Cursor,
    Effect,
    Reply,
    Toolbox,
    full_page,
    request_of,
    takes,
)
from models.annotations import Comment, Note
from services.books.citations import citation
from services.comments import Quote
from services.errors import Invalid
from services.paging import PageRequest
from services.reasons import Reason

tools = Toolbox()

Body = Annotated[str, Field(description="What to say. Every member can read it.")]
NoteToken = Annotated[str, Field(description="From list_notes. Starts with nt_.")]
ThreadToken = Annotated[str, Field(description="From list_comments. Starts with th_.")]


@tools.add(Effect.READS)
async def list_notes(call: Call, book_token: BookToken, cursor: Cursor = None) -> Reply:
    """The notes that members have left on a whole book, newest first."""
    book = await call.services.library.book(call.caller, book_token)
    pages = await call.services.notes.pages(call.caller, [book.id], PageRequest(after=cursor))
    remarks = await _remarks(call, pages[book.id].items.values())
    notes = [{"note_token": note_id, **note} for note_id, note in remarks.items()]
    lines = [f"{note['note_token']} {_line(note)}" for note in notes] or ["The book has no notes."]
    return Reply(lines, {"notes": notes}).with_cursor(pages[book.id])


@tools.add(Effect.ADDS)
async def add_note(call: Call, book_token: BookToken, body: Body) -> Reply:
    """Leaves a note on a whole book, outside its text. For one passage, use add_comment."""
    note = await call.services.notes.add(call.caller, book_token, body)
    return Reply([f"Added the note {note.id}."], {"note_token": note.id})


@tools.add(Effect.REPLACES)
async def update_note(
    call: Call,
    note_token: NoteToken,
    body: Annotated[str, Field(description="Its new text.")] = "",
    delete: Annotated[bool, Field(description="Deletes it for good instead.")] = False,
) -> Reply:
    """Replaces the text of a note of your own, or deletes the note."""
    if delete:
        await call.services.notes.delete(call.caller, note_token)
    else:
        await call.services.notes.rewrite(call.caller, note_token, body)
    done = f"{'Deleted' if delete else 'Changed'} the note {note_token}."
    return Reply([done], {"note_token": note_token})


@tools.add(Effect.READS)
async def list_comments(
    call: Call,
    book_token: BookToken,
    resolved: Annotated[bool, Field(description="The settled threads, not the open ones.")] = False,
    cursor: Cursor = None,
) -> Reply:
    """A book's comment threads, each with the text that it quotes and where that is now."""
    service, caller = call.services.threads, call.caller
    book = await call.services.library.book(caller, book_token)
    page = await service.of_book(caller, book.id, PageRequest(after=cursor), resolved)
    comment_pages = await service.comments(
        caller, [one.id for one in page.items.values()], full_page(call)
    )
    remarks = await _remarks(
        call, [one for found in comment_pages.values() for one in found.items.values()]
    )
    lines, threads = [], []
    for thread in page.items.values():
        cited = (
            None
            if thread.is_gone
            else citation(thread.file_id, thread.paragraph, thread.written_in)
        )
        comments = [remarks[comment.id] for comment in comment_pages[thread.id].items.values()]
        lines.append(f"{thread.id} {thread.path} {cited or '(its text is gone)'}: {thread.quote!r}")
        lines += [f"  {_line(comment)}" for comment in comments]
        threads.append(
            {"thread_token": thread.id, "path": thread.path, "citation": cited}
            | {"quote": thread.quote, "comments": comments}
        )
    return Reply(lines or ["There are no such threads."], {"threads": threads}).with_cursor(page)


@tools.add(Effect.ADDS)
@takes(Quote, omit=("start", "commit"), path="", quote="")
async def add_comment(
    call: Call,
    body: Body,
    book_token: Annotated[str, Field(description="For a new thread. From list_books.")] = "",
    thread_token: Annotated[str, Field(description="For a reply. From list_comments.")] = "",
    **given: Any,
) -> Reply:
    """Starts a thread on some words of a file, or replies in one. Use it to suggest a change
    without making it."""
    if thread_token:
        thread = await call.services.threads.reply(call.caller, thread_token, body)
        return Reply([f"Replied in {thread.id}."], {"thread_token": thread.id})
    where = request_of(Quote, given)
    if not (book_token and where.path and where.text):
        needed = "body, and either book_token, path and quote, or thread_token"
        raise Invalid(Reason.BAD_TOOL_ARGUMENTS, cause="Say where it goes.", arguments=needed)
    thread = await call.services.threads.start(call.caller, book_token, where, body)
    cited = citation(thread.file_id, thread.paragraph, thread.written_in)
    return Reply(
        [f"Started {thread.id} at {cited}."], {"thread_token": thread.id, "citation": cited}
    )


@tools.add(Effect.ADDS)
async def resolve_comment(
    call: Call,
    thread_token: ThreadToken,
    resolved: Annotated[bool, Field(description="False reopens it.")] = True,
) -> Reply:
    """Marks a thread as settled, or reopens it."""
    thread = await call.services.threads.set_resolved(call.caller, thread_token, resolved=resolved)
    done = f"{'Resolved' if resolved else 'Reopened'} {thread.id}."
    return Reply([done], {"thread_token": thread.id, "resolved": resolved})


async def _remarks(call: Call, rows: Collection[Note | Comment]) -> dict[str, dict[str, Any]]:
    """Return the author, date, access token name and body of each note or comment, by id."""
    users = await call.services.users.by_id(call.caller, {row.author_id for row in rows})
    emails = {user_id: user.email for user_id, user in users.items()}
    return {
        row.id: {
            "author": emails.get(row.author_id),
            "date": f"{row.created_at:%F}",
            "through": row.through,
            "body": row.body,
        }
        for row in rows
    }


def _line(remark: dict[str, Any]) -> str:
    return "{author}, {date}: {body}".format(**remark)
