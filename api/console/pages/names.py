"""The pages for a book's characters and places, and for find and replace."""

import math
from urllib.parse import urlencode

from starlette.responses import Response

from api.console.context import Context, Pages
from api.console.forms import Fields
from models.annotations import NameKind
from models.books import Book
from models.teams import Role
from services.commits.replacing import Replacement
from services.commits.requests import ReplaceRequest, WriteRequest
from services.errors import Refusal
from services.names import NewName
from services.search.mentions import Chapter
from services.text.replacing import Pair, Substitution

pages = Pages()

NAMES = "/books/{book}/names"
NAME = "/books/{book}/name"
SUGGESTED = "/books/{book}/suggested-names"
CHAPTERS_A_PAGE = 150
SHADES = 4  # The table shades a cell by its number of mentions.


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
    """Show one name or, with none in the query, the form for a new one."""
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
        page=await services.names.suggestions(context.caller, book.id, context.page),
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


@pages.get("/books/{book}/replace")
async def replace_page(context: Context) -> Response:
    asked, book, name, preview, page = context.query, await context.book(), None, None, None
    context.require(Role.WRITER)
    try:
        if named := context.form["name"] or asked["name"]:
            name = (await context.services.names.of_book(context.caller, book.id)).find(
                named, "name"
            )
        if wanted := _substitution(asked):
            preview = await _replace(context, asked, wanted, preview=True)
            page = await preview.page(context.page, context.services.limits)
            await context.load_titles(one.version.file_id for one in page.items.values())
    except Refusal as refusal:
        context.refusal, context.form = refusal, asked
    return context.render(
        "replace", book=book, name=name, preview=preview, page=page, previewed=_replace_query(asked)
    )


@pages.post("/books/{book}/replace", replace_page)
async def replace(context: Context) -> Response:
    """Apply a previewed replacement. A form that has changed since is previewed again instead."""
    form = context.form
    if _replace_query(form) != form["previewed"] or not (wanted := _substitution(form)):
        return context.redirect(f"?{_replace_query(form)}")
    if "apply" not in form:  # What has been ticked stays so on the preview's other pages.
        kept = urlencode({"skip": form.all("skip"), "after": form["turn"]}, doseq=True)
        return context.redirect(f"?{_replace_query(form)}&{kept}")
    commit = (await _replace(context, form, wanted, preview=False)).commit
    if commit is None:
        return context.redirect(context.request.url.path, "unchanged")
    return context.redirect(f"/books/{commit.book_id}/commits/{commit.id}", "replaced")


def _replace_query(fields: Fields) -> str:
    """Encode what is to be replaced as a query string."""
    names = "name", "old", "new", "find", "replacement", "whole", "case", "exact"
    asked: dict[str, object] = {name: fields.all(name) for name in names}
    for name in ("alternatives", "excluding"):
        asked[name] = "\n".join(fields.lines(name)) or []
    return urlencode(asked, doseq=True)


def _substitution(fields: Fields) -> Substitution | None:
    """Read the substitution from the fields, or return None if there is nothing to find yet."""
    if fields["name"]:
        forms = zip(fields.all("old"), map(str.strip, fields.all("new")), strict=False)
        pairs = [Pair(old, new) for old, new in forms if new and new != old]
        return Substitution(pairs[0].find, pairs[0].replacement, pairs=pairs[1:]) if pairs else None
    return fields.request(Substitution) if "find" in fields else None


async def _replace(
    context: Context, fields: Fields, wanted: Substitution, *, preview: bool
) -> Replacement:
    """Preview or apply a replacement. A preview lists skipped matches too, to be unticked."""
    write = WriteRequest(context["book"], base_commit_id=fields["base"] or None)
    name, skip = fields["name"] or None, [] if preview else fields.all("skip")
    request = ReplaceRequest(write, wanted, name, skip, preview)
    return await context.services.replacing.replace(context.caller, request, context.deadline)
