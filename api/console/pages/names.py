"""The pages for a book's characters and places."""

import math
from urllib.parse import urlencode

from starlette.responses import Response

from api.console.context import Context, Pages
from models.annotations import NameKind
from models.books import Book
from services.errors import Refusal
from services.names import NewName
from services.search.mentions import Chapter

pages = Pages()

NAMES = "/books/{book}/names"
NAME = "/books/{book}/name"
SUGGESTED = "/books/{book}/suggested-names"
CHAPTERS_A_PAGE = 150
SHADES = 4  # The number of shades in the table. A cell's shade shows its number of mentions.


@pages.get(NAMES)
async def names_page(context: Context) -> Response:
    services, book = context.services, await context.book()
    table = await services.mentions.table(context.caller, book.id, context.page, context.deadline)
    first = max(0, min(context.query.number("column") or 0, len(table.chapters) - 1))
    columns = range(first, min(first + CHAPTERS_A_PAGE, len(table.chapters)))
    most = max((max(row.counts, default=0) for row in table.rows.items.values()), default=0)
    shown = [table.chapters[at].file_id for at in columns] if table.rows.items else []
    return context.render(
        "names",
        book=book,
        table=table,
        columns=columns,
        earlier=max(0, first - CHAPTERS_A_PAGE),
        titles=await services.labels.titles(context.caller, shown),
        shade=lambda count: math.ceil(SHADES * math.sqrt(count / most)),
        mentions_url=lambda name, chapter=None: _mentions_url(book, name, chapter),
    )


@pages.get(NAME)
async def name_page(context: Context) -> Response:
    """Show a character or place, or the form for a new one if the request gives no name."""
    book, found, titles = await context.book(), None, {}
    if asked := context.form["was"] or context.query["name"]:
        try:
            mentions = context.services.mentions
            found = await mentions.of_name(context.caller, book.id, asked, context.deadline)
        except Refusal as refusal:
            context.refusal = context.refusal or refusal
    if found and found.first and found.last:
        ends = [found.first.chapter.file_id, found.last.chapter.file_id]
        titles = await context.services.labels.titles(context.caller, ends)
    return context.render(
        "name",
        book=book,
        found=found,
        titles=titles,
        mentions_url=found and _mentions_url(book, found.name.name),
    )


@pages.post(NAME, name_page)
async def save_name(context: Context) -> Response:
    form, book = context.form, await context.book()
    lists = form.lines("aliases"), form.lines("excluding")
    entry = NewName(
        form["name"], form.choice("kind", NameKind), *lists, form["replacesShown"] or None
    )
    (name,) = await context.services.names.put(context.caller, book.id, [entry])
    return context.redirect(
        f"{NAME.format(book=book.id)}?{urlencode({'name': name.name})}", "saved"
    )


@pages.post(f"{NAME}/remove", name_page)
async def remove_name(context: Context) -> Response:
    book = await context.book()
    context.confirm("remove name", name=context.form["was"], back=NAMES.format(book=book.id))
    await context.services.names.remove(context.caller, book.id, context.form["token"])
    return context.redirect(NAMES.format(book=book.id), "deleted")


@pages.get(SUGGESTED)
async def suggestions_page(context: Context) -> Response:
    services, book = context.services, await context.book()
    return context.render(
        "suggested_names",
        book=book,
        page=await services.names.suggestions(
            context.caller, book.id, context.page, context.deadline
        ),
        known=sorted(name.name for name in await context.whole_list(services.names.pages, book.id)),
    )


@pages.post(SUGGESTED, suggestions_page)
async def confirm_names(context: Context) -> Response:
    """Store the ticked suggestions as new names, or as aliases of a name that the book has."""
    form, book, entries = context.form, await context.book(), []
    for row in form.all("chosen"):
        name, aliases = form[f"name{row}"], form.lines(f"aliases{row}")
        excluding = form.lines(f"excluding{row}")
        if form["of"]:
            entries.append(NewName(form["of"], None, [name, *aliases], excluding))
        else:
            entries.append(NewName(name, form.choice(f"kind{row}", NameKind), aliases, excluding))
    await context.services.names.put(context.caller, book.id, entries)
    return context.redirect(NAMES.format(book=book.id), "saved" if entries else "unchanged")


def _mentions_url(book: Book, name: str, chapter: Chapter | None = None) -> str:
    asked = {"by": "words", "book": book.id, "query": name, "mentions": "on"}
    asked |= {"fromPath": chapter.path, "throughPath": chapter.path} if chapter else {}
    return f"/teams/{book.team_id}?{urlencode(asked)}"
