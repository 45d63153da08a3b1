"""The pages that list commits, show what one changed, and restore or undo it."""

import asyncio
from functools import partial

from starlette.responses import Response

from api.console.context import Context, NeedsConfirmation, Pages
from api.console.language import translations
from api.console.pages.reader import FILE
from api.console.rendering import commit_message
from services.books.history import FileChange
from services.commits.commits import Outcome
from services.commits.requests import UndoRequest, WriteRequest
from services.paging import Page, PageRequest
from services.text.alignment import ParagraphChange, Segment

pages = Pages()

FILES_A_PAGE = 10


@pages.get("/books/{book}/history")
async def history_page(context: Context) -> Response:
    services, caller, book = context.services, context.caller, await context.book()
    if context.query["find"]:
        commits = await context.whole_list(services.library.commit_pages, book.id)
        shown = partial(commit_message, translations(context.language).gettext)
        page = context.page_of_list(commits, lambda commit: shown(commit.message[:200]), {})
    else:
        page = await services.library.commit_page(caller, book.id, context.page)
    users = await services.users.by_id(caller, {one.author_id for one in page.items.values()})
    return context.render(
        "history",
        book=book,
        page=page,
        users=users,
        file=None,
        is_sealed=False,
        head=await context.head(book),
    )


@pages.get(f"{FILE}/history")
async def file_history_page(context: Context) -> Response:
    services, caller = context.services, context.caller
    book, file = await context.book(), await context.file()
    page = await services.history.commits_of_file(caller, file.file_id, context.page)
    users = await services.users.by_id(caller, {commit.author_id for commit in page.items.values()})
    await context.load_titles([file.file_id])
    is_sealed = not (file.marked or file.erased) and await services.files.has_sealed_history(
        caller, file.file_id
    )
    return context.render(
        "history",
        book=book,
        page=page,
        users=users,
        file=file,
        is_sealed=is_sealed,
        head=await context.head(book),
    )


@pages.get("/books/{book}/commits/{commit}")
async def commit_page(context: Context) -> Response:
    """Show a commit's changes, a page of files at a time.

    If the URL has a `file` parameter, show only that file, a page of paragraphs at a time.
    """
    services, caller, book = context.services, context.caller, await context.book()
    commit = await services.library.commit(caller, book.id, context["commit"])
    only = context.query["file"] or None
    files = PageRequest(1) if only else PageRequest(FILES_A_PAGE, context.page.after)
    page = await services.history.changed_files(caller, book.id, None, commit.id, files, only)
    request = context.page if only else PageRequest()
    changes = [(one, await _word_diffs(context, one, request)) for one in page.items.values()]
    await context.load_titles(one.file.file_id for one in page.items.values())
    users = await services.users.by_id(caller, [commit.author_id])
    return context.render(
        "commit", book=book, commit=commit, page=page, changes=changes, users=users
    )


@pages.post("/books/{book}/commits/{commit}/restore", commit_page)
async def restore(context: Context) -> Response:
    services, caller, book = context.services, context.caller, await context.book()
    commit = await services.library.commit(caller, book.id, context["commit"])
    details = {"number": commit.number, "back": f"/books/{book.id}/history"}
    seen = context.form["base"] or None
    if file_id := context.form["file"]:
        last, new_path = await context.file(file_id), context.form["newPath"].strip()
        if last.until:
            path = (
                new_path
                or (await services.files.find(caller, book.id, file_id, commit.id)).version.path
            )
            if await services.files.at_path(caller, [book.id], path, None):
                raise NeedsConfirmation("restore as", name=path, **details)
        context.confirm("restore file", name=last.path, **details)
        outcome = await services.restorer.file(
            caller, WriteRequest(book.id, base_commit_id=seen), file_id, commit.id, new_path
        )
    else:
        context.confirm("restore book", name=book.title, **details)
        outcome = await services.restorer.book(
            caller, WriteRequest(book.id, base_commit_id=seen), commit.id
        )
    return _show_outcome(context, book.id, outcome)


@pages.post("/books/{book}/commits/{commit}/undo", commit_page)
async def undo(context: Context) -> Response:
    services, caller, book = context.services, context.caller, await context.book()
    commit = await services.library.commit(caller, book.id, context["commit"])
    if not (skips := "skip" in context.form):
        context.confirm("undo", number=commit.number, back=f"/books/{book.id}/commits/{commit.id}")
    outcome = await services.restorer.undo(caller, UndoRequest(book.id, commit.id, skips))
    return _show_outcome(context, book.id, outcome, "undone")


async def _word_diffs(
    context: Context, change: FileChange, request: PageRequest
) -> Page[tuple[ParagraphChange, list[Segment]]] | None:
    """Return a page of changed paragraphs with word diffs, or None for a confidential file."""
    page = await context.services.history.changed_paragraphs(context.caller, change, request)
    if page is None:
        return None
    return await asyncio.to_thread(lambda: page.mapped(lambda one: (one, one.segments())))


def _show_outcome(
    context: Context, book_id: str, outcome: Outcome, notice: str = "restored"
) -> Response:
    url = f"/books/{book_id}" + (f"/commits/{outcome.commit.id}" if outcome.commit else "/history")
    if outcome.skipped:
        return context.render("skipped", skipped=outcome.skipped, onward=url)
    return context.redirect(url, notice if outcome.commit else "unchanged")
