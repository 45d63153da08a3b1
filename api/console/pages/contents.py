"""A book's table of contents, and renaming and moving its files and folders."""

import posixpath

from starlette.responses import Response

from api.console.context import Context
from api.console.handling import Pages
from api.console.pages.comments import open_threads
from models.books import FileVersion
from models.teams import Role
from services.books.files import no_such_file
from services.commits.changes import Change
from services.commits.operations import Intent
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

    async def describe(versions: list[FileVersion]) -> None:
        for start in range(0, len(versions), FILES_A_QUERY):
            keys = [(one.file_id, one.since) for one in versions[start : start + FILES_A_QUERY]]
            await context.load_titles(file_id for file_id, _ in keys)
            counted = await services.statistics.of_versions(caller, keys)
            words.update({file_id: counts.words for (file_id, _), counts in counted.items()})

    def title(file: FileVersion) -> str:
        return context.titles.get(file.file_id, file.path)

    if is_rearranged := bool(context.query["find"] or context.query["order"]):
        await describe(files)
    orders = {
        "title": lambda file: title(file).casefold(),
        "longest": lambda file: -words.get(file.file_id, 0),
        "changed": lambda file: -file.since,
    }
    page = context.listed(files, lambda file: f"{title(file)} {file.path}", orders, FILES_A_PAGE)
    if not is_rearranged:
        await describe(list(page.items.values()))
    notes = await context.whole_list(services.notes.pages, book.id)
    drafts = await context.whole_list(services.drafts.pages, book.id)
    remarks = await open_threads(
        context, book, PageRequest(min(THREADS_SHOWN, context.page.size(services.limits))), notes
    )
    bound = await context.bound_files(book)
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
    """A folder's path ends in a slash."""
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
    # Without its extension, a file would be read in another way.
    if not path.endswith("/") and extension(name) not in {extension(path), "md", "txt"}:
        name += f".{extension(path)}" if extension(path) else ""
    target = posixpath.join(form["folder"].strip().strip("/"), name)
    if target == path.removesuffix("/"):
        return context.go(url, "unchanged")
    if not path.endswith("/"):
        change = Change(path, new_path=target, merge=True)
        await services.commits.commit(
            caller, book, f"Move {path} to {target}", [change], form["base"]
        )
        return context.go(url, "saved")
    intent = Intent(book, None, form["base"], merge=True)
    outcome = await services.operations.move_folder(caller, intent, path, target)
    if outcome.skipped:
        return context.render("skipped", skipped=outcome.skipped, onward=url)
    return context.go(url, "saved")
