"""A book's open comments, and the forms in the reader."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from starlette.responses import Response

from api.console.context import Context
from api.console.handling import Pages
from api.console.pages.reader import FILE, reader_page
from api.links import cited_url, reader_url
from models.books import Book
from models.comments import Note, Thread
from services.comments.quotes import Quote
from services.errors import NotFound
from services.paging import PageRequest
from services.reasons import Reason

pages = Pages()

THREAD, LONGEST_QUOTE = f"{FILE}/threads/{{thread}}", 2000


@pages.get("/books/{book}/comments")
async def open_comments_page(context: Context) -> Response:
    book = await context.book()
    return context.render("comments", book=book, **await open_threads(context, book, context.page))


async def open_threads(
    context: Context, book: Book, request: PageRequest, notes: Iterable[Note] = ()
) -> dict[str, Any]:
    """Give a template the threads, their comments, and the authors of those and of the notes."""
    services, caller = context.services, context.caller
    threads = await services.threads.in_open_files(caller, book.id, request)
    ids = [thread.id for thread in threads.items.values()]
    comments = await context.whole_lists(services.threads.comments, ids) if ids else {}
    await context.load_titles(thread.file_id for thread in threads.items.values())
    authors = {one.author_id for one in chain(*comments.values())} | {
        one.author_id for one in notes
    }
    users = await services.users.by_id(caller, authors)
    return {"threads": threads, "comments": comments, "users": users}


@pages.get(THREAD)
async def thread_page(context: Context) -> Response:
    """It leads to the thread's paragraph, for as long as that is in the book."""
    services, book = context.services, await context.book()
    thread = await services.threads.one(context.caller, context["thread"])
    if thread.book_id != book.id:
        raise NotFound(Reason.NO_SUCH_THREAD, "threadToken")
    if not thread.is_gone:
        return _back_to(context, thread)
    comments = await context.whole_list(services.threads.comments, thread.id)
    users = await services.users.by_id(context.caller, {one.author_id for one in comments})
    return context.render("thread", book=book, thread=thread, comments=comments, users=users)


@pages.post(f"{FILE}/threads", reader_page)
async def start_thread(context: Context) -> Response:
    services, form, number = context.services, context.form, context.form.number("paragraph") or 1
    file = await services.files.find(
        context.caller, context["book"], context["file"], form["commit"]
    )
    if not (words := form["quote"].strip()):
        found = await services.paragraphs.of(
            context.caller, file.version, range(number, number + 1)
        )
        words = found.blocks[number].text[:LONGEST_QUOTE] if found.blocks else ""
    quote = Quote(
        file.version.path,
        words,
        number,
        commit_id=file.commit_id,
        occurrence=form.number("occurrence"),
    )
    return _back_to(
        context, await services.threads.start(context.caller, file.book.id, quote, form["body"])
    )


@pages.post(THREAD, reader_page)
async def reply(context: Context) -> Response:
    threads, body = context.services.threads, context.form["body"]
    return _back_to(context, await threads.reply(context.caller, context["thread"], body))


@pages.post(f"{THREAD}/resolved", reader_page)
async def resolve(context: Context) -> Response:
    threads, resolved = context.services.threads, "resolved" in context.form
    return _back_to(
        context, await threads.set_resolved(context.caller, context["thread"], resolved=resolved)
    )


@pages.post(f"{FILE}/comments/{{comment}}/delete", reader_page)
async def delete_comment(context: Context) -> Response:
    book, paragraph = await context.book(), context.form.number("paragraph")
    back = reader_url(book.id, context["file"], paragraph) if paragraph else f"/books/{book.id}"
    context.confirm("delete comment", back=back)
    await context.services.threads.delete_comment(context.caller, context["comment"])
    return context.go(back, "deleted")


def _back_to(context: Context, thread: Thread) -> Response:
    if thread.is_gone:
        return context.go(f"{reader_url(thread.book_id, thread.file_id)}/threads/{thread.id}")
    return context.go(
        cited_url(thread.book_id, thread.file_id, thread.paragraph, thread.written_in)
    )
