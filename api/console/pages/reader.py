"""The reader page, which shows a file 100 paragraphs at a time, and the pages for comments."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any

from starlette.responses import Response

from api.console.context import Context, Pages
from api.links import cited_url, reader_url
from models.annotations import Note, Thread
from models.books import Book, Commit, FileVersion
from models.teams import Role
from services.books.files import no_such_version
from services.books.paragraphs import Excerpt, Section
from services.comments import Quote
from services.errors import NotFound
from services.paging import PageRequest
from services.reasons import Reason
from services.text import front_matter
from services.text.chunks import Span
from services.text.html import BookFiles, LinkResolver, links_to_files, slug
from services.text.structure import Block

pages = Pages()

FILE = "/books/{book}/files/{file}"
THREAD = f"{FILE}/threads/{{thread}}"
PARAGRAPHS_A_PAGE = 100
LONGEST_QUOTE = 2000
LONGEST_MARK, MOST_MARKS = 400, 50
MOST_CONTENTS_ENTRIES = 500


@pages.get("/files/{file}")
async def citation_page(context: Context) -> Response:
    """Redirect a citation to the reader page. Citations omit the book, so look it up by file."""
    versions = await context.services.files.last_versions(context.caller, [context["file"]])
    if (file := versions.get(context["file"])) is None:
        raise no_such_version()
    number, pinned = context.query.number("at") or 1, {"from": context.query["from"]}
    return context.redirect(reader_url(file.book_id, file.file_id, number, **pinned))


@pages.get(FILE)
async def reader_page(context: Context) -> Response:
    services, caller, book = context.services, context.caller, await context.book()
    if context.query["from"] and (moved := await _present_url(context)):
        return context.redirect(moved)
    # If posting a comment was refused, show the same commit that the user was commenting on.
    commit_id = context.query["commit"] or context.form["commit"] or None
    file = await services.files.find(caller, book.id, context["file"], commit_id)
    if file.version.erased:
        return context.redirect(f"{reader_url(book.id, file.version.file_id)}/history")
    chosen = context.query.number("at") or context.form.number("paragraph")
    page = max(1, context.query.number("page") or page_of(chosen or 1))
    excerpt = await services.paragraphs.of(caller, file.version, numbers_on(page))
    if number := _section_named(context.query["section"], excerpt.outline):
        return context.redirect(
            reader_url(book.id, file.version.file_id, number, commit=commit_id or "")
        )
    if page > (count := max(1, page_of(excerpt.total))):
        excerpt = await services.paragraphs.of(caller, file.version, numbers_on(page := count))
    is_present = file.version.until is None
    followed = None
    if chosen and chosen in excerpt.blocks and not is_present:
        followed = await services.citations.follow(caller, file.version.file_id, commit_id, chosen)
    neighbours = await services.files.neighbours(caller, file.version)
    await context.load_titles(one.file_id for one in (file.version, *neighbours) if one)
    may_write = is_present and context.has_role(Role.WRITER)
    drafts = await context.whole_list(services.drafts.pages, book.id) if may_write else []
    return context.render(
        "reader",
        book=book,
        file=file,
        is_present=is_present,
        may_change=may_write and file.version.file_id not in await context.locked_rule_ids(book),
        draft=next((one for one in drafts if one.file_id == file.version.file_id), None),
        earlier=None if is_present else await _earlier_version(context, file.version),
        contents=_table_of_contents(excerpt.outline),
        page_of=page_of,
        chosen=chosen,
        marks=partial(_occurrences, context.query["mark"][:LONGEST_MARK]),
        followed=followed,
        page=page,
        first_number=numbers_on(page)[0],
        page_count=count,
        neighbours=neighbours,
        **await text_values(
            context, excerpt, page, file.version.path, None if is_present else file.commit_id
        ),
        **await _thread_values(context, file.version),
    )


async def text_values(
    context: Context, excerpt: Excerpt, page: int, path: str, commit_id: str | None = None
) -> dict[str, Any]:
    """Return the template variables that text.html needs to render a page of paragraphs."""
    files = BookFiles(book_id := context["book"], {})
    if any(links_to_files(block.elements) for block in excerpt.blocks.values()):
        files = await context.services.paragraphs.link_targets_in(context.caller, book_id)
    return {
        "stretches": _split_at_tables(excerpt.blocks),
        "links": LinkResolver(files, context.request.path_params.get("file", ""), path, commit_id),
        "front_matter": excerpt.front_matter if page == 1 else "",
        "fields": front_matter.fields(excerpt.front_matter) if page == 1 else {},
    }


async def _earlier_version(context: Context, version: FileVersion) -> tuple[Commit, bool]:
    """Return the commit that created `version`, and whether the file still exists in the book."""
    key = version.book_id, version.since
    commits = await context.services.library.commits(context.caller, [key])
    return commits[key], (await context.file()).until is None


def page_of(paragraph: int) -> int:
    return math.ceil(paragraph / PARAGRAPHS_A_PAGE)


def numbers_on(page: int) -> range:
    return range((page - 1) * PARAGRAPHS_A_PAGE + 1, page * PARAGRAPHS_A_PAGE + 1)


def _section_named(name: str, outline: list[Section]) -> int | None:
    found = (section.paragraph for section in outline if slug(section.title) == slug(name))
    return next(found, None) if name else None


def _table_of_contents(outline: list[Section]) -> list[Section]:
    """Make a table of contents from an outline, dropping the deepest levels if it is too long."""
    deepest = max((section.level for section in outline), default=1)
    while len(outline) > MOST_CONTENTS_ENTRIES and deepest > 1:
        outline, deepest = [section for section in outline if section.level < deepest], deepest - 1
    return outline[:MOST_CONTENTS_ENTRIES] if len(outline) > 1 else []


def _split_at_tables(blocks: dict[int, Block]) -> list[tuple[bool, list[tuple[int, Block]]]]:
    """Split paragraphs into consecutive runs, each either one table's rows or other paragraphs.

    Each run is returned as `(is_table, numbered_blocks)`.
    """
    stretches: list[tuple[bool, list[tuple[int, Block]]]] = [(False, [])]
    for number, block in blocks.items():
        if block.elements:
            first, *rest = block.elements
            is_row = first.tag == "table" and len(first.children) == 1 and not rest
            if is_row != stretches[-1][0] or (is_row and not first.continued):
                stretches.append((is_row, []))
        stretches[-1][1].append((number, block))
    return stretches if blocks else []


async def _present_url(context: Context) -> str | None:
    """Return the URL of a linked paragraph's current position, or None if its file is unchanged.

    The link gives a paragraph number (`at`) as of a commit (`from`). If the paragraph has since
    been deleted, the URL shows it at that commit. The URL always includes a commit, so that a copy
    of it still finds the paragraph after later edits.
    """
    at, number = context.query["from"], context.query.number("at") or 1
    # The `from` parameter is either a commit's number or a commit's id.
    file_id = f"{context['file']}:{at}" if at.isdecimal() else context["file"]
    commit_id = None if at.isdecimal() else at
    found = await context.services.citations.follow(context.caller, file_id, commit_id, number)
    if found.present is found.cited:
        return None
    place = found.present or found.cited
    version, paragraph = place.version, place.paragraph
    more = {"mark": context.query["mark"]}
    if found.present:
        more |= {"from": str(version.since), "was": str(number) if paragraph != number else ""}
    else:
        more["commit"] = found.commit_id
    return reader_url(version.book_id, version.file_id, paragraph, **more)


def _occurrences(words: str, text: str) -> list[Span]:
    """Return the spans of `text` that match `words`, the phrase that the URL asks to highlight."""
    if not words.strip():
        return []
    pattern = r"\s+".join(map(re.escape, words.split()))
    found = itertools.islice(re.finditer(pattern, text, re.IGNORECASE), MOST_MARKS)
    return [one.span() for one in found]


async def _thread_values(context: Context, version: FileVersion) -> dict[str, Any]:
    """Return the template variables for a file's comment threads.

    An earlier version shows no threads, since their positions refer to the latest commit.
    """
    service, by_paragraph = context.services.threads, defaultdict[int | None, list[Thread]](list)
    fetch = partial(service.of_files, resolved=None)
    threads = [] if version.until else await context.whole_list(fetch, version.file_id)
    for thread in threads:
        by_paragraph[None if thread.is_gone else thread.paragraph].append(thread)
    comments = await context.whole_lists(service.comments, [one.id for one in threads])
    authors = {one.author_id for thread in comments.values() for one in thread}
    users = await context.services.users.by_id(context.caller, authors)
    return {"threads": by_paragraph, "comments": comments, "users": users}


@pages.get("/books/{book}/comments")
async def open_comments_page(context: Context) -> Response:
    book = await context.book()
    return context.render("comments", book=book, **await open_threads(context, book, context.page))


async def open_threads(
    context: Context, book: Book, request: PageRequest, notes: Iterable[Note] = ()
) -> dict[str, Any]:
    """Return the template variables for a page of a book's unresolved comment threads.

    They are the threads, their comments, and the authors of both the comments and `notes`.
    """
    services, caller = context.services, context.caller
    threads = await services.threads.in_open_files(caller, book.id, request)
    ids = [thread.id for thread in threads.items.values()]
    comments = await context.whole_lists(services.threads.comments, ids) if ids else {}
    await context.load_titles(thread.file_id for thread in threads.items.values())
    authors = {one.author_id for one in chain(*comments.values())}
    authors |= {one.author_id for one in notes}
    users = await services.users.by_id(caller, authors)
    return {"threads": threads, "comments": comments, "users": users}


@pages.get(THREAD)
async def thread_page(context: Context) -> Response:
    """Redirect to the thread's paragraph, or show the thread alone if its text is gone."""
    services, book = context.services, await context.book()
    thread = await services.threads.one(context.caller, context["thread"])
    if thread.book_id != book.id:
        raise NotFound(Reason.NO_SUCH_THREAD, "threadToken")
    if not thread.is_gone:
        return _redirect_to_thread(context, thread)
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
    return _redirect_to_thread(
        context, await services.threads.start(context.caller, file.book.id, quote, form["body"])
    )


@pages.post(THREAD, reader_page)
async def reply(context: Context) -> Response:
    threads, body = context.services.threads, context.form["body"]
    return _redirect_to_thread(
        context, await threads.reply(context.caller, context["thread"], body)
    )


@pages.post(f"{THREAD}/resolved", reader_page)
async def resolve(context: Context) -> Response:
    threads, resolved = context.services.threads, "resolved" in context.form
    return _redirect_to_thread(
        context, await threads.set_resolved(context.caller, context["thread"], resolved=resolved)
    )


@pages.post(f"{FILE}/comments/{{comment}}/delete", reader_page)
async def delete_comment(context: Context) -> Response:
    book, paragraph = await context.book(), context.form.number("paragraph")
    back = reader_url(book.id, context["file"], paragraph) if paragraph else f"/books/{book.id}"
    context.confirm("delete comment", back=back)
    await context.services.threads.delete_comment(context.caller, context["comment"])
    return context.redirect(back, "deleted")


def _redirect_to_thread(context: Context, thread: Thread) -> Response:
    if thread.is_gone:
        return context.redirect(f"{reader_url(thread.book_id, thread.file_id)}/threads/{thread.id}")
    return context.redirect(
        cited_url(thread.book_id, thread.file_id, thread.paragraph, thread.written_in)
    )
