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
from api.console.links import reader_url
from models.books import FileVersion
from models.comments import Thread
from services.text.characters import Utf16
from services.text.formats import Format
from services.text.sentences import Span

pages = Pages()

FILE = "/books/{book}/files/{file}"
PARAGRAPHS = 100
LONGEST_MARK, MOST_MARKS = 400, 50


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
    page = max(1, context.query.number("page") or math.ceil((chosen or 1) / PARAGRAPHS))
    texts, total = await services.paragraphs.of(caller, file.version, _numbers_on(page))
    if page > (count := max(1, math.ceil(total / PARAGRAPHS))):
        texts, _ = await services.paragraphs.of(caller, file.version, _numbers_on(page := count))
    is_present = file.version.until is None
    followed = None
    if chosen and chosen in texts and not is_present:
        followed = await services.citations.follow(caller, file.version.file_id, commit_id, chosen)
    return context.render(
        "reader",
        book=book,
        file=file,
        is_markdown=file.format is Format.MARKDOWN,
        is_present=is_present,
        paragraphs=texts.items(),
        chosen=chosen,
        marks=partial(_occurrences, context.query["mark"][:LONGEST_MARK]),
        followed=followed,
        page=page,
        page_count=count,
        neighbours=await services.files.neighbours(caller, file.version),
        **await _remarks(context, file.version),
    )


def _numbers_on(page: int) -> range:
    return range((page - 1) * PARAGRAPHS + 1, page * PARAGRAPHS + 1)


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
    units, pattern = Utf16(text).units, r"\s+".join(map(re.escape, words.split()))
    found = itertools.islice(re.finditer(pattern, text, re.IGNORECASE), MOST_MARKS)
    return [(units(one.start()), units(one.end())) for one in found]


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
