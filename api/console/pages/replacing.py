"""Find and replace. The preview is what asks first."""

from starlette.responses import Response

from api.console.forms import Fields
from api.console.routing import Pages
from api.console.visit import Visit
from models.teams import Role
from services.books.operations import Intent
from services.books.replacing import Replacement, Substitution
from services.errors import Refusal

pages = Pages()


@pages.get("/books/{book}/replace")
async def replace_page(visit: Visit) -> Response:
    book, preview, page = await visit.book(), None, None
    visit.require(Role.WRITER)
    if "find" in visit.query:
        try:
            preview = await _replace(visit, visit.query, preview=True)
            page = await preview.page(visit.page, visit.services.limits)
        except Refusal as refusal:
            visit.refusal, visit.form = refusal, visit.query
    return visit.render("replace", book=book, preview=preview, page=page)


@pages.post("/books/{book}/replace", replace_page)
async def replace(visit: Visit) -> Response:
    commit = (await _replace(visit, visit.form, preview=False)).commit
    if commit is None:
        return visit.go(visit.request.url.path, "unchanged")
    return visit.go(f"/books/{commit.book_id}/commits/{commit.id}", "replaced")


async def _replace(visit: Visit, fields: Fields, *, preview: bool) -> Replacement:
    intent = Intent(visit["book"], base_commit_id=fields["base"] or None)
    wanted = Substitution(
        fields["find"], fields["replacement"], "whole" in fields, "case" in fields
    )
    return await visit.services.replacing.replace(visit.caller, intent, wanted, preview=preview)
