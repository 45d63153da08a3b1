from starlette.responses import Response

from api.console.routing import Pages
from api.console.visit import Visit
from models.teams import Role
from services.importing.manuscript import ImportOptions, Upload

pages = Pages()


@pages.get("/books/{book}/upload")
async def upload_page(visit: Visit) -> Response:
    book = await visit.book()
    visit.require(Role.WRITER)
    return visit.render("upload", book=book)


@pages.post("/books/{book}/upload", upload_page)
async def upload(visit: Visit) -> Response:
    services, form, book = visit.services, visit.form, await visit.book()
    uploads = [Upload(file.filename or "", await file.read()) for file in form.files("files")]
    patterns = [
        *form.all("marked"),
        *filter(None, map(str.strip, form["confidential"].splitlines())),
    ]
    options = ImportOptions(None, patterns, form["encoding"] or None, "split" in form)
    imported = await services.imports.into_book(visit.caller, book.id, uploads, options)
    index = await services.indexes.status(visit.caller, book.id)
    return visit.render("import_report", book=book, imported=imported, index=index)
