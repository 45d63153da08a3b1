from starlette.responses import Response

from api.console.context import Context
from api.console.handling import Pages
from models.teams import Role
from services.commits.conflicts import MergeConflict
from services.importing.manuscript import ImportOptions, UpdateOptions, Upload
from services.text.reconciling import Side

pages = Pages()


@pages.get("/books/{book}/upload")
async def upload_page(context: Context) -> Response:
    book = await context.book()
    context.require(Role.WRITER)
    conflict = context.refusal if isinstance(context.refusal, MergeConflict) else None
    return context.render("upload", book=book, conflict=conflict)


@pages.post("/books/{book}/upload", upload_page)
async def upload(context: Context) -> Response:
    services, form, book = context.services, context.form, await context.book()
    uploads = [Upload(file.filename or "", await file.read()) for file in form.files("files")]
    options = ImportOptions(
        confidential=[*form.all("marked"), *form.lines("confidential")],
        encoding=form["encoding"] or None,
        split_chapters="split" in form,
        open=form.lines("open"),
        folder=form["folder"] or None,
        skip_unreadable="skip" in form,
    )
    prefer = form.choice("prefer", Side) if form["prefer"] else None
    update = UpdateOptions(prefer=prefer, separate="separate" in form)
    imported = await services.imports.into_book(context.caller, book.id, uploads, options, update)
    index = await services.indexes.status(context.caller, book.id)
    return context.render("import_report", book=book, imported=imported, index=index)
