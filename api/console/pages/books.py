"""The pages for a team's books, and for one book's contents, notes and settings."""

import posixpath

from starlette.responses import Response

from api.console.context import Context, Pages
from api.console.pages.reader import open_threads
from api.export import export_response
from models.books import FileVersion
from models.teams import Role
from services.books.books import BookOrder, role_to_rename
from services.books.files import no_such_file
from services.commits.changes import Change
from services.commits.requests import NewBook, WriteRequest
from services.errors import Invalid
from services.paging import PageRequest
from services.reasons import Reason
from services.text.paths import extension, folders_of

pages = Pages()

FILES_A_PAGE, FILES_A_QUERY, THREADS_SHOWN = 100, 500, 10


@pages.get("/books/{book}")
async def book_page(context: Context) -> Response:
    services, caller, book = context.services, context.caller, await context.book()
    files, words = await services.files.in_order(caller, book.id), dict[str, int]()

    async def load_titles_and_words(versions: list[FileVersion]) -> None:
        for start in range(0, len(versions), FILES_A_QUERY):
            keys = [(one.file_id, one.since) for one in versions[start : start + FILES_A_QUERY]]
            await context.load_titles(file_id for file_id, _ in keys)
            counted = await services.statistics.of_versions(caller, keys)
            words.update({file_id: counts.words for (file_id, _), counts in counted.items()})

    def title(file: FileVersion) -> str:
        return context.titles.get(file.file_id, file.path)

    if is_rearranged := bool(context.query["find"] or context.query["order"]):
        await load_titles_and_words(files)
    orders = {
        "title": lambda file: title(file).casefold(),
        "longest": lambda file: -words.get(file.file_id, 0),
        "changed": lambda file: -file.since,
    }
    page = context.page_of_list(
        files, lambda file: f"{title(file)} {file.path}", orders, FILES_A_PAGE
    )
    if not is_rearranged:
        await load_titles_and_words(list(page.items.values()))
    notes = await context.whole_list(services.notes.pages, book.id)
    drafts = await context.whole_list(services.drafts.pages, book.id)
    remarks = await open_threads(
        context, book, PageRequest(min(THREADS_SHOWN, context.page.size(services.limits))), notes
    )
    bound = await context.locked_rule_ids(book)
    return context.render(
        "book",
        book=book,
        page=page,
        has_files=bool(files),
        in_folders=not context.query["order"],
        words=words,
        bound=bound,
        bound_folders={
            one for file in files if file.file_id in bound for one in folders_of(file.path)
        },
        index=await services.indexes.status(caller, book.id),
        head=await context.head(book),
        notes=notes,
        drafts=drafts,
        **remarks,
    )


@pages.get("/books/{book}/move")
async def move_page(context: Context) -> Response:
    """Show the form that moves or renames a file or a folder. A folder's path ends in a slash."""
    book, path = await context.book(), context.query["path"] or context.form["path"]
    context.require(Role.WRITER)
    paths = [one.path for one in await context.services.files.in_order(context.caller, book.id)]
    folders = dict.fromkeys(folder for one in paths for folder in folders_of(one))
    if not context.refusal and path not in paths and path.removesuffix("/") not in folders:
        raise no_such_file(path)
    folder, name = posixpath.split(path.removesuffix("/"))
    return context.render(
        "move",
        book=book,
        path=path,
        folder=folder,
        name=name,
        folders=folders,
        head=await context.head(book),
    )


@pages.post("/books/{book}/move", move_page)
async def move(context: Context) -> Response:
    services, caller, form, book = context.services, context.caller, context.form, context["book"]
    path, name, url = form["path"], form["name"].strip(), f"/books/{(await context.book()).id}"
    if not name:
        raise Invalid(Reason.PATH_EMPTY, "name", path=name)
    # Add the old extension if the new name lacks one, since it decides how the file is parsed.
    if not path.endswith("/") and extension(name) not in {extension(path), "md", "txt"}:
        name += f".{extension(path)}" if extension(path) else ""
    target = posixpath.join(form["folder"].strip().strip("/"), name)
    if target == path.removesuffix("/"):
        return context.redirect(url, "unchanged")
    if not path.endswith("/"):
        write = WriteRequest(book, f"Move {path} to {target}", form["base"], merge=True)
        await services.commits.commit(caller, write, [Change(path, new_path=target)])
        return context.redirect(url, "saved")
    write = WriteRequest(book, None, form["base"], merge=True)
    outcome = await services.operations.move_folder(caller, write, path, target)
    if outcome.skipped:
        return context.render("skipped", skipped=outcome.skipped, onward=url)
    return context.redirect(url, "saved")


@pages.get("/teams/{team}/books")
async def books_page(context: Context) -> Response:
    services, caller, team = context.services, context.caller, (await context.joined_team()).team
    order = (
        context.query.choice("order", BookOrder) if context.query["order"] else BookOrder.CREATED
    )
    by_team = await services.library.book_pages(
        caller, [team.id], context.page, order, context.query["named"]
    )
    page = by_team[team.id]
    ids = [book.id for book in page.items.values()]
    counts = await services.statistics.of_books(caller, ids)
    return context.render(
        "books", page=page, counts=counts, indexes=await services.indexes.statuses(caller, ids)
    )


@pages.post("/teams/{team}/books", books_page)
async def create_book(context: Context) -> Response:
    new = context.form.request(NewBook, team_id=context["team"])
    book = await context.services.commits.create_book(context.caller, new)
    return context.redirect(f"/books/{book.id}/upload")


@pages.get("/books/{book}/deleted")
async def deleted_page(context: Context) -> Response:
    services, caller, book = context.services, context.caller, await context.book()
    files = await context.whole_list(services.files.deleted, book.id)
    files.sort(key=lambda file: -(file.until or 0))
    page = context.page_of_list(
        files, lambda file: file.path, {"name": lambda file: file.reading_order}
    )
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
    book = await context.services.indexes.retry(context.caller, context["book"])
    return context.redirect(f"/books/{book.id}")


@pages.post("/books/{book}/notes", book_page)
async def add_note(context: Context) -> Response:
    note = await context.services.notes.add(context.caller, context["book"], context.form["body"])
    return context.redirect(f"/books/{note.book_id}#notes")


@pages.post("/books/{book}/notes/{note}/delete", book_page)
async def delete_note(context: Context) -> Response:
    back = f"/books/{(await context.book()).id}#notes"
    context.confirm("delete note", back=back)
    await context.services.notes.delete(context.caller, context["note"])
    return context.redirect(back, "deleted")


@pages.get("/books/{book}/download")
async def download(context: Context) -> Response:
    commit_id, kind = context.query["commit"] or None, context.query["format"] or "zip"
    return export_response(
        await context.services.exporter.export(context.caller, context["book"], commit_id, kind)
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
        # Admins see every book and are not listed, except those who were given access by name. They
        # stay ticked, so that they keep access if they stop being admins.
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
    return context.redirect(f"/books/{book.id}/settings", "saved")


@pages.post("/books/{book}/access", settings_page)
async def set_access(context: Context) -> Response:
    form, restricted = context.form, "restricted" in context.form
    # What the form first showed: "open", or "restricted" followed by the ticked user and group ids.
    shown = form.shown("restricted")
    state, *named = (shown or "open").split()
    # When a book is opened to the team, any members and groups still ticked are ignored.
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
    return context.redirect(f"/books/{book.id}/settings", "saved")


@pages.post("/books/{book}/delete", settings_page)
async def delete_book(context: Context) -> Response:
    book = await context.book()
    context.confirm("delete book", name=book.title, back=f"/books/{book.id}/settings")
    await context.services.book_administration.delete(context.caller, book.id)
    return context.redirect(f"/teams/{book.team_id}/books", "deleted")
