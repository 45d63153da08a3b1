"""The pages that list confidential files, set whether a file is confidential, and erase a file."""

from functools import partial

from starlette.responses import Response

from api.console.context import Context, Pages
from api.console.pages.books import book_page
from api.console.pages.reader import FILE
from models.books import FileVersion
from models.teams import Role

pages = Pages()


@pages.get("/teams/{team}/confidential")
async def confidential_page(context: Context) -> Response:
    services, team = context.services, (await context.joined_team()).team
    files = await context.every_item(partial(services.confidential.page, context.caller, team.id))
    orders = {
        "name": lambda file: file.version.reading_order,
        "read": lambda file: -sum(reader.reads for reader in file.readers),
    }
    page = context.page_of_list(files, lambda file: file.version.path, orders)
    book_ids = {file.version.book_id for file in page.items.values()}
    return context.render(
        "confidential", page=page, books=await services.library.books(context.caller, book_ids)
    )


@pages.post(f"{FILE}/confidential", book_page)
async def set_confidential(context: Context) -> Response:
    book, version, form = await context.book(), await context.file(), context.form
    is_marking = "confidential" in form
    context.confirm(
        "mark" if is_marking else "open history" if "withHistory" in form else "unmark",
        name=version.path,
        back=f"/books/{book.id}",
        namesakes=[
            one for one in await _namesakes(context, version) if is_marking and not one.marked
        ],
    )
    await context.services.commits.set_confidential(
        context.caller,
        book.id,
        None,
        version.file_id,
        is_marking,
        with_history="withHistory" in form,
        also=form.all("also"),
    )
    return context.redirect(f"/books/{book.id}", "marked" if is_marking else "unmarked")


@pages.get(f"{FILE}/purge")
async def purge_page(context: Context) -> Response:
    book = await context.book()
    context.require(Role.ADMIN)
    version = await context.file()
    return context.render(
        "purge", book=book, version=version, namesakes=await _namesakes(context, version)
    )


@pages.post(f"{FILE}/purge", purge_page)
async def purge(context: Context) -> Response:
    path = context.form["path"].strip()
    book = await context.services.purger.purge(
        context.caller, context["book"], path, context["file"], context.form.all("also")
    )
    return context.redirect(f"/books/{book.id}", "purged")


async def _namesakes(context: Context, version: FileVersion) -> list[FileVersion]:
    """Return the other files that have had this file's path."""
    place = version.book_id, version.path
    found = await context.services.files.namesakes(context.caller, [place])
    return [one for one in found[place] if one.file_id != version.file_id]
