"""Find and replace, and renaming one of the book's names. The preview is what asks first."""

from urllib.parse import urlencode

from starlette.responses import Response

from api.console.context import Context
from api.console.forms import Fields
from api.console.handling import Pages
from models.teams import Role
from services.commits.operations import Intent
from services.commits.replacing import Replacement
from services.errors import Refusal
from services.text.replacing import Substitution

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
        "replace", book=book, name=name, preview=preview, page=page, previewed=_asked(asked)
    )


@pages.post("/books/{book}/replace", replace_page)
async def replace(context: Context) -> Response:
    """A form that has been changed since its preview gets another."""
    form = context.form
    if _asked(form) != form["previewed"] or not (wanted := _substitution(form)):
        return context.go(f"?{_asked(form)}")
    if "apply" not in form:  # What has been ticked stays so on the preview's other pages.
        kept = urlencode({"skip": form.all("skip"), "after": form["turn"]}, doseq=True)
        return context.go(f"?{_asked(form)}&{kept}")
    commit = (await _replace(context, form, wanted, preview=False)).commit
    if commit is None:
        return context.go(context.request.url.path, "unchanged")
    return context.go(f"/books/{commit.book_id}/commits/{commit.id}", "replaced")


def _asked(fields: Fields) -> str:
    names = "name", "old", "new", "find", "replacement", "whole", "case", "exact"
    asked: dict[str, object] = {name: fields.all(name) for name in names}
    for name in ("alternatives", "excluding"):
        asked[name] = "\n".join(fields.lines(name)) or []
    return urlencode(asked, doseq=True)


def _substitution(fields: Fields) -> Substitution | None:
    """Return None if there is nothing to find yet."""
    if fields["name"]:
        forms = zip(fields.all("old"), map(str.strip, fields.all("new")), strict=False)
        pairs = [(old, new) for old, new in forms if new and new != old]
        return Substitution(*pairs[0], pairs=pairs[1:]) if pairs else None
    if "find" not in fields:
        return None
    options = "whole" in fields, "case" in fields, fields.lines("alternatives"), "exact" in fields
    return Substitution(
        fields["find"], fields["replacement"], *options, (), fields.lines("excluding")
    )


async def _replace(
    context: Context, fields: Fields, wanted: Substitution, *, preview: bool
) -> Replacement:
    """A preview lists the ticked occurrences too, so that they can be unticked."""
    intent = Intent(context["book"], base_commit_id=fields["base"] or None)
    deadline = context.deadline
    name, skip = fields["name"] or None, [] if preview else fields.all("skip")
    return await context.services.replacing.replace(
        context.caller, intent, wanted, deadline, preview=preview, name=name, skip=skip
    )
