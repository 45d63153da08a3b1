"""A file, a hundred paragraphs at a time, with its comments."""

import itertools
import math
import re
from collections import defaultdict
from functools import partial
from typing import Any

from starlette.responses import Response

from api.console.context import Context
from api.console.handling import Pages
from api.links import reader_url
from models.books import Commit, FileVersion
from models.comments import Thread
from models.teams import Role
from services.books.files import no_such_version
from services.books.paragraphs import Excerpt, Section
from services.text import front_matter
from services.text.links import BookFiles, Links, links_to_files, slug
from services.text.sentences import Span
from services.text.structure import Block

pages = Pages()

FILE = "/books/{book}/files/{file}"
PARAGRAPHS = 100
LONGEST_MARK, MOST_MARKS = 400, 50
MOST_CONTENTS = 500


@pages.get("/files/{file}")
async def citation_page(context: Context) -> Response:
    """A citation names no book."""
    versions = await context.services.files.last_versions(context.caller, [context["file"]])
    if (file := versions.get(context["file"])) is None:
        raise no_such_version()
    number, pinned = context.query.number("at") or 1, {"from": context.query["from"]}
    return context.go(reader_url(file.book_id, file.file_id, number, **pinned))


@pages.get(FILE)
async def reader_page(context: Context) -> Response:
    services, caller, book = context.services, context.caller, await context.book()
    if context.query["from"] and (moved := await _where_it_is_now(context)):
        return context.go(moved)
    # A comment that was refused is shown again beside the text that it was about.
    commit_id = context.query["commit"] or context.form["commit"] or None
    file = await services.files.find(caller, book.id, context["file"], commit_id)
    if file.version.erased:
        return context.go(f"{reader_url(book.id, file.version.file_id)}/history")
    chosen = context.query.number("at") or context.form.number("paragraph")
    page = max(1, context.query.number("page") or page_of(chosen or 1))
    excerpt = await services.paragraphs.of(caller, file.version, numbers_on(page))
    if number := _section_named(context.query["section"], excerpt.outline):
        return context.go(reader_url(book.id, file.version.file_id, number, commit=commit_id or ""))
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
        may_change=may_write and file.version.file_id not in await context.bound_files(book),
        draft=next((one for one in drafts if one.file_id == file.version.file_id), None),
        earlier=None if is_present else await _earlier(context, file.version),
        contents=_contents(excerpt.outline),
        page_of=page_of,
        chosen=chosen,
        marks=partial(_occurrences, context.query["mark"][:LONGEST_MARK]),
        followed=followed,
        page=page,
        first_number=numbers_on(page)[0],
        page_count=count,
        neighbours=neighbours,
        **await as_text(
            context, excerpt, page, file.version.path, None if is_present else file.commit_id
        ),
        **await _remarks(context, file.version),
    )


async def as_text(
    context: Context, excerpt: Excerpt, page: int, path: str, commit_id: str | None = None
) -> dict[str, Any]:
    """Give text.html what it needs of a page of paragraphs."""
    files = BookFiles(book_id := context["book"], {})
    if any(links_to_files(block.elements) for block in excerpt.blocks.values()):
        files = (await context.services.paragraphs.link_targets(context.caller, [book_id]))[book_id]
    return {
        "stretches": _stretches(excerpt.blocks),
        "links": Links(files, context.request.path_params.get("file", ""), path, commit_id),
        "front_matter": excerpt.front_matter if page == 1 else "",
        "fields": front_matter.fields(excerpt.front_matter) if page == 1 else {},
    }


async def _earlier(context: Context, version: FileVersion) -> tuple[Commit, bool]:
    """Find the commit that made a version, and whether the book still has its file."""
    key = version.book_id, version.since
    commits = await context.services.library.commits(context.caller, [key])
    return commits[key], (await context.file()).until is None


def page_of(paragraph: int) -> int:
    return math.ceil(paragraph / PARAGRAPHS)


def numbers_on(page: int) -> range:
    return range((page - 1) * PARAGRAPHS + 1, page * PARAGRAPHS + 1)


def _section_named(name: str, outline: list[Section]) -> int | None:
    found = (section.paragraph for section in outline if slug(section.title) == slug(name))
    return next(found, None) if name else None


def _contents(outline: list[Section]) -> list[Section]:
    """A long outline loses its deepest levels."""
    deepest = max((section.level for section in outline), default=1)
    while len(outline) > MOST_CONTENTS and deepest > 1:
        outline, deepest = [section for section in outline if section.level < deepest], deepest - 1
    return outline[:MOST_CONTENTS] if len(outline) > 1 else []


def _stretches(blocks: dict[int, Block]) -> list[tuple[bool, list[tuple[int, Block]]]]:
    """Cut the paragraphs where a table starts or ends, and say of each stretch if it is one."""
    stretches: list[tuple[bool, list[tuple[int, Block]]]] = [(False, [])]
    for number, block in blocks.items():
        if block.elements:
            first, *rest = block.elements
            is_row = first.tag == "table" and len(first.children) == 1 and not rest
            if is_row != stretches[-1][0] or (is_row and not first.continued):
                stretches.append((is_row, []))
        stretches[-1][1].append((number, block))
    return stretches if blocks else []


async def _where_it_is_now(context: Context) -> str | None:
    """A link names a paragraph as it stood at a commit. One that is gone is shown there.

    The address keeps a commit in it, so that it can be copied and still be followed.
    """
    at, number = context.query["from"], context.query.number("at") or 1
    file_id, commit_id = (
        (f"{context['file']}:{at}", None) if at.isdecimal() else (context["file"], at)
    )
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
    if not words.strip():
        return []
    pattern = r"\s+".join(map(re.escape, words.split()))
    found = itertools.islice(re.finditer(pattern, text, re.IGNORECASE), MOST_MARKS)
    return [one.span() for one in found]


async def _remarks(context: Context, version: FileVersion) -> dict[str, Any]:
    """Anchors point into the last commit, so an earlier version shows none."""
    service, by_paragraph = context.services.threads, defaultdict[int | None, list[Thread]](list)
    fetch = partial(service.of_files, resolved=None)
    threads = [] if version.until else await context.whole_list(fetch, version.file_id)
    for thread in threads:
        by_paragraph[None if thread.is_gone else thread.paragraph].append(thread)
    comments = await context.whole_lists(service.comments, [one.id for one in threads])
    authors = {one.author_id for thread in comments.values() for one in thread}
    users = await context.services.users.by_id(context.caller, authors)
    return {"threads": by_paragraph, "comments": comments, "users": users}
