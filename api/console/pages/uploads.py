"""The page that uploads files into a book, and the report of what happened to each file."""

import secrets

from starlette.responses import Response

from api.console.context import Context, Pages
from models.teams import Role
from services.commits.changes import MergeConflict
from services.errors import from_json, to_json
from services.importing.manuscript import ImportOptions, UpdateOptions, Upload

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
    confidential = [*form.all("marked"), *form.lines("confidential")]
    options = form.request(ImportOptions, kind=None, confidential=confidential)
    update = form.request(UpdateOptions, prune=False)
    imported = await services.imports.into_book(context.caller, book.id, uploads, options, update)
    report = {
        "has_changed": imported.outcome.commit is not None,
        "taken": imported.taken,
        "left": imported.left,
        "lines": list(map(vars, imported.report)),
    }
    key = secrets.token_hex(12)
    await services.receipts.keep(_report_secret(context, key), to_json(report).encode())
    return context.redirect(f"/books/{book.id}/upload/{key}")


@pages.get("/books/{book}/upload/{report}")
async def report_page(context: Context) -> Response:
    """Show an import's report. It is kept for a day, and only the uploading browser can see it."""
    services, book = context.services, await context.book()
    if (kept := await services.receipts.kept(_report_secret(context, context["report"]))) is None:
        return context.redirect(f"/books/{book.id}/history")
    index = await services.indexes.status(context.caller, book.id)
    return context.render("import_report", book=book, report=from_json(kept), index=index)


def _report_secret(context: Context, key: str) -> bytes:
    return context.mac(f"report {context['book']} {key}")
