"""The find-and-replace page, which also renames a character or place. Both are previewed first."""

from urllib.parse import urlencode

from starlette.responses import Response

from api.console.context import Context, Pages
from api.console.forms import Fields
from models.teams import Role
from services.commits.replacing import Replacement
from services.commits.requests import ReplaceRequest, WriteRequest
from services.errors import Refusal
from services.text.replacing import Pair, Substitution

pages = Pages()


@pages.get("/books/{book}/replace")
async def replace_page(context: Context) -> Response:
    asked, book, name, preview, page = context.query, await context.book(), None, None, None
    context.require(Role.WRITER)
    try:
        if named := context.form["name"] or asked["name"]:
            name = (await context.services.names.of_book(context.caller, book.id)).find(
                named, "name"
            )
        if wanted := _substitution(asked):
            preview = await _replace(context, asked, wanted, preview=True)
            page = await preview.page(context.page, context.services.limits)
            await context.load_titles(one.version.file_id for one in page.items.values())
    except Refusal as refusal:
        context.refusal, context.form = refusal, asked
    return context.render(
        "replace", book=book, name=name, preview=preview, page=page, previewed=_replace_query(asked)
    )


@pages.post("/books/{book}/replace", replace_page)
async def replace(context: Context) -> Response:
    """Apply a previewed replacement. If the form was edited after the preview, preview it again."""
    form = context.form
    if _replace_query(form) != form["previewed"] or not (wanted := _substitution(form)):
        return context.redirect(f"?{_replace_query(form)}")
    if "apply" not in form:
        # The user is turning the preview's page. Carry over the matches that are ticked to skip.
        kept = urlencode({"skip": form.all("skip"), "after": form["turn"]}, doseq=True)
        return context.redirect(f"?{_replace_query(form)}&{kept}")
    commit = (await _replace(context, form, wanted, preview=False)).commit
    if commit is None:
        return context.redirect(context.request.url.path, "unchanged")
    return context.redirect(f"/books/{commit.book_id}/commits/{commit.id}", "replaced")


def _replace_query(fields: Fields) -> str:
    """Encode the form's find-and-replace fields as a query string."""
    names = "name", "old", "new", "find", "replacement", "whole", "case", "exact"
    asked: dict[str, object] = {name: fields.all(name) for name in names}
    for name in ("alternatives", "excluding"):
        asked[name] = "\n".join(fields.lines(name)) or []
    return urlencode(asked, doseq=True)


def _substitution(fields: Fields) -> Substitution | None:
    """Read the substitution from the fields, or return None if there is nothing to find yet."""
    if fields["name"]:
        forms = zip(fields.all("old"), map(str.strip, fields.all("new")), strict=False)
        pairs = [Pair(old, new) for old, new in forms if new and new != old]
        return Substitution(pairs[0].find, pairs[0].replacement, pairs=pairs[1:]) if pairs else None
    return fields.request(Substitution) if "find" in fields else None


async def _replace(
    context: Context, fields: Fields, wanted: Substitution, *, preview: bool
) -> Replacement:
    """Preview or apply a replacement.

    A preview includes the matches that the user ticked to skip, so that they can be unticked.
    """
    write = WriteRequest(context["book"], base_commit_id=fields["base"] or None)
    name, skip = fields["name"] or None, [] if preview else fields.all("skip")
    request = ReplaceRequest(write, wanted, name, skip, preview)
    return await context.services.replacing.replace(context.caller, request, context.deadline)
