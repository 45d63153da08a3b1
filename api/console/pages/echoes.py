"""Passages that nearly repeat each other, and those most like one paragraph."""

from starlette.responses import Response

from api.console.context import Context
from api.console.handling import Pages
from services.books.scope import Scope
from services.errors import Refusal
from services.reasons import Reason

pages = Pages()

SIMILAR = 10


@pages.get("/books/{book}/echoes")
async def echoes_page(context: Context) -> Response:
    services, asked, book, page = context.services, context.query, await context.book(), None
    try:
        first, last = (asked[end].strip() or None for end in ("fromPath", "throughPath"))
        scope = Scope(book.id, from_path=first, through_path=last)
        page = await services.echoes.page(context.caller, scope, context.page, context.deadline)
    except Refusal as refusal:
        context.refusal, context.form = refusal, asked
    index = await services.indexes.status(context.caller, book.id)
    return context.render("echoes", book=book, page=page, index=index)


@pages.get("/books/{book}/files/{file}/similar")
async def similar_page(context: Context) -> Response:
    book, version, found = await context.book(), await context.file(), None
    commit, paragraph = context.query.number("from"), context.query.number("at") or 1
    file_id = f"{version.file_id}:{commit}" if commit else version.file_id
    try:
        found = await context.services.echoes.similar(context.caller, file_id, paragraph, SIMILAR)
    except Refusal as refusal:
        if refusal.why.reason is not Reason.NOT_INDEXED:
            raise
    return context.render("similar", book=book, found=found)
