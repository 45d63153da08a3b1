"""A team's books, and one book's deleted files, notes and settings."""

from starlette.responses import Response

from api.console.context import Context
from api.console.handling import Pages
from api.console.pages.contents import book_page
from api.export import export_response
from models.books import BookKind
from models.teams import Role
from services.books.administration import role_to_rename
from services.books.library import BookOrder
from services.commits.commits import NewBook

pages = Pages()


@pages.get("/teams/{team}/books")
async def books_page(context: Context) -> Response:
    services, caller, team = context.services, context.caller, (await context.joined()).team
    order = (
        context.query.choice("order", BookOrder) if context.query["order"] else BookOrder.CREATED
    )
    shelves = await services.library.book_pages(
        caller, [team.id], context.page, order, context.query["named"]
    )
    page = shelves[team.id]
    ids = [book.id for book in page.items.values()]
    counts = await services.statistics.of_books(caller, ids)
    return context.render(
        "books", page=page, counts=counts, indexes=await services.indexes.statuses(caller, ids)
    )


@pages.post("/teams/{team}/books", books_page)
async def create_book(context: Context) -> Response:
    new = NewBook(context["team"], context.form["title"], context.form.choice("kind", BookKind))
    book = await context.services.commits.create_book(context.caller, new)
    return context.go(f"/books/{book.id}/upload")


@pages.get("/books/{book}/deleted")
async def deleted_page(context: Context) -> Response:
    services, caller, book = context.services, context.caller, await context.book()
    files = await context.whole_list(services.files.deleted, book.id)
    files.sort(key=lambda file: -(file.until or 0))
    page = context.listed(files, lambda file: file.path, {"name": lambda file: file.reading_order})
    numbers = [number for one in page.items.values() for number in (one.since, one.until or 0)]
    commits = await services.library.commits(caller, [(book.id, number) for number in numbers])
    by_number = {commit.number: commit for commit in commits.values()}
    users = await services.users.by_id(caller, {commit.author_id for commit in commits.values()})
    return context.render("deleted", book=book, page=page, commits=by_number, users=users)


@pages.get("/books/{book}/progress")
async def progress(context: Context) -> Response:
    book = await context.book()
    index = await context.services.indexes.status(context.caller, book.id)
    return context.render("progress", index=index, book_id=book.id)


@pages.post("/books/{book}/progress", book_page)
async def retry_index(context: Context) -> Response:
    return context.go(
        f"/books/{(await context.services.indexes.retry(context.caller, context['book'])).id}"
    )


@pages.post("/books/{book}/notes", book_page)
async def add_note(context: Context) -> Response:
    note = await context.services.notes.add(context.caller, context["book"], context.form["body"])
    return context.go(f"/books/{note.book_id}#notes")


@pages.post("/books/{book}/notes/{note}/delete", book_page)
async def delete_note(context: Context) -> Response:
    back = f"/books/{(await context.book()).id}#notes"
    context.confirm("delete note", back=back)
    await context.services.notes.delete(context.caller, context["note"])
    return context.go(back, "deleted")


@pages.get("/books/{book}/download")
async def download(context: Context) -> Response:
    commit_id, kind = context.query["commit"] or None, context.query["format"] or "zip"
    return export_response(
        await context.services.exporting.export(context.caller, context["book"], commit_id, kind)
    )


@pages.get("/books/{book}/settings")
async def settings_page(context: Context) -> Response:
    services, book = context.services, await context.book()
    context.require(role_to_rename(context.caller, book))
    members = await context.whole_list(services.members.pages, book.team_id)
    access = services.book_administration
    named = {one.user_id for one in await context.whole_list(access.named_members, book.id)}
    given = await access.named_groups(context.caller, [book.id])
    users = await services.users.by_id(context.caller, [member.user_id for member in members])
    return context.render(
        "book_settings",
        book=book,
        # One who was named and is an admin now stays ticked, for when they are no longer.
        choices=[
            users[one.user_id] for one in members if one.role < Role.ADMIN or one.user_id in named
        ],
        groups=await context.whole_list(services.groups.pages, book.team_id),
        named=named | {group.id for group in given[book.id]},
    )


@pages.post("/books/{book}/title", settings_page)
async def rename_book(context: Context) -> Response:
    book = await context.services.book_administration.rename(
        context.caller, context["book"], context.form["title"], context.form.shown("title")
    )
    return context.go(f"/books/{book.id}/settings", "saved")


@pages.post("/books/{book}/access", settings_page)
async def set_access(context: Context) -> Response:
    form, restricted = context.form, "restricted" in context.form
    shown = form.shown("restricted")  # "open", or "restricted" and the tokens ticked.
    state, *named = (shown or "open").split()
    # Those who are still ticked do not stop a book from being opened.
    is_opened = state == "restricted" and not restricted
    user_ids, group_ids = (
        [] if is_opened else form.all(name) for name in ("userTokens", "groupTokens")
    )
    seen = (state == "restricted", set(named)) if shown else None
    book = await context.services.book_administration.set_access(
        context.caller,
        context["book"],
        user_ids,
        restricted=restricted,
        seen=seen,
        group_ids=group_ids,
    )
    return context.go(f"/books/{book.id}/settings", "saved")


@pages.post("/books/{book}/delete", settings_page)
async def delete_book(context: Context) -> Response:
    book = await context.book()
    context.confirm("delete book", name=book.title, back=f"/books/{book.id}/settings")
    await context.services.book_administration.delete(context.caller, book.id)
    return context.go(f"/teams/{book.team_id}/books", "deleted")
