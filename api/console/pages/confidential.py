from starlette.responses import Response

from api.console.pages.books import book_page
from api.console.pages.reader import FILE
from api.console.routing import Pages
from api.console.visit import Visit

pages = Pages()


@pages.get("/teams/{team}/confidential")
async def confidential_page(visit: Visit) -> Response:
    services, team = visit.services, (await visit.joined()).team
    page = await services.confidential.page(visit.caller, team.id, visit.page)
    book_ids = {file.version.book_id for file in page.items.values()}
    return visit.render(
        "confidential", page=page, books=await services.library.books(visit.caller, book_ids)
    )


@pages.post(f"{FILE}/confidential", book_page)
async def set_confidential(visit: Visit) -> Response:
    book, version, marks = await visit.book(), await visit.file(), "confidential" in visit.form
    visit.confirm("mark" if marks else "unmark", name=version.path, back=f"/books/{book.id}")
    await visit.services.commits.set_confidential(
        visit.caller, book.id, None, version.file_id, marks
    )
    return visit.go(f"/books/{book.id}", "marked" if marks else "unmarked")
