"""Find and replace. The preview is what asks first."""

from urllib.parse import urlencode

from starlette.responses import Response

from api.console.context import Context
from api.console.forms import Fields
from api.console.handling import Pages
from models.teams import Role
from services.commits.operations import Intent
from services.commits.replacing import Replacement
from services.deadline import Deadline
from services.errors import Refusal
from services.text.replacing import Substitution

pages = Pages()


@pages.get("/books/{book}/replace")
async def replace_page(context: Context) -> Response:
    book, preview, page = await context.book(), None, None
    context.require(Role.WRITER)
    if "find" in context.query:
        try:
            preview = await _replace(context, context.query, preview=True)
            page = await preview.page(context.page, context.services.limits)
        except Refusal as refusal:
            context.refusal, context.form = refusal, context.query
    return context.render(
        "replace", book=book, preview=preview, page=page, previewed=_asked(context.query)
    )


@pages.post("/books/{book}/replace", replace_page)
async def replace(context: Context) -> Response:
    """A form that has been changed since its preview gets another."""
    if "apply" not in context.form or _asked(context.form) != context.form["previewed"]:
        return context.go(f"?{_asked(context.form)}")
    commit = (await _replace(context, context.form, preview=False)).commit
    if commit is None:
        return context.go(context.request.url.path, "unchanged")
    return context.go(f"/books/{commit.book_id}/commits/{commit.id}", "replaced")


def _asked(fields: Fields) -> str:
    names = "find", "replacement", "whole", "case", "exact"
    others = {"alternatives": "\n".join(lines)} if (lines := fields.lines("alternatives")) else {}
    return urlencode({name: fields[name] for name in names if name in fields} | others)


async def _replace(context: Context, fields: Fields, *, preview: bool) -> Replacement:
    intent = Intent(context["book"], base_commit_id=fields["base"] or None)
    wanted = Substitution(
        fields["find"],
        fields["replacement"],
        "whole" in fields,
        "case" in fields,
        fields.lines("alternatives"),
        "exact" in fields,
    )
    deadline = Deadline(context.services.limits, context.request.is_disconnected)
    return await context.services.replacing.replace(
        context.caller, intent, wanted, deadline, preview=preview
    )
