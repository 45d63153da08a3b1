"""The text editor page, and the forms that create, save and delete a file."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from starlette.responses import Response

from api.console.context import Context, Pages
from api.console.forms import Fields
from api.console.pages.reader import FILE, numbers_on, page_of, reader_page, text_values
from api.links import reader_url
from models.books import Book, Draft
from models.teams import Role
from services.books.files import OpenFile, format_in
from services.commits.changes import Change, MergeConflict
from services.commits.drafts import EditorText
from services.commits.requests import WriteRequest
from services.errors import Forbidden
from services.reasons import Reason
from services.text.characters import LINE_ENDING
from services.text.conflicts import Clash, Resolution
from services.text.layout import Layout

pages = Pages()


@pages.get("/books/{book}/new")
async def new_file_page(context: Context) -> Response:
    """Show the form for a new file. The URL's `draft` parameter fills it from a saved draft."""
    book = await context.book()
    context.require(Role.WRITER)
    draft = await _find_draft(context, context.query["draft"])
    return context.render(
        "new_file", book=book, draft=draft, text=await _draft_text(context, draft)
    )


@pages.post("/books/{book}/new", new_file_page)
async def create_file(context: Context) -> Response:
    services, form, book = context.services, context.form, await context.book()
    if "preview" in form:
        return await _preview(context, form["path"].strip() or "new.md")
    text = LINE_ENDING.sub("\n", form["content"])
    confidential = True if "confidential" in form else False if "open" in form else None
    change = Change(form["path"].strip(), text, confidential=confidential)
    await services.operations.create(context.caller, WriteRequest(book.id), change)
    draft = await _find_draft(context, form["draft"])
    if draft and draft.version == form.number("draftVersion"):
        await services.drafts.discard(context.caller, book.id, draft.path, draft.version)
    return context.redirect(f"/books/{book.id}", "saved")


@pages.get(f"{FILE}/edit")
async def editor_page(context: Context) -> Response:
    services, book, refusal = context.services, await context.book(), context.refusal
    context.require(Role.WRITER)
    if not refusal and context["file"] in await context.locked_rule_ids(book):
        raise Forbidden(Reason.MANDATORY_RULE, path=(await context.file()).path)
    draft, base = await _find_draft(context, context["file"]), context.form["base"]
    # A draft cannot be merged if the version that it started from is now confidential. It is then
    # shown separately from the text editor, for the user to copy from.
    is_apart = False
    if draft and not base:
        key = book.id, draft.base_number
        base = (await services.library.commits(context.caller, [key]))[key].id
        base_version = (
            await services.files.find(context.caller, book.id, context["file"], base)
        ).version
        if is_apart := base_version.confidential and not context.has_role(Role.ADMIN):
            base = ""
    file = await _open_file(context, base)
    if draft is None and refusal and refusal.why.reason is Reason.DRAFT_CHANGED:
        # A draft that was saved before its file existed has no file id, so look it up by path.
        draft = await _find_draft(context, file.version.path)
    clashes = chain(*refusal.clashes.values()) if isinstance(refusal, MergeConflict) else ()
    draft_text, line = await _draft_text(context, draft), context.query.number("line") or 1
    if number := context.query.number("at"):
        opened = replace(file, content=draft_text) if draft and not is_apart else file
        line = await services.paragraphs.line_of(opened, number)
    await context.load_titles([file.version.file_id])
    return context.render(
        "editor",
        line=line,
        book=book,
        file=file,
        draft=draft,
        is_apart=is_apart,
        draft_text=draft_text,
        clashes={_conflict_field(clash): clash for clash in clashes},
    )


@pages.post(f"{FILE}/edit", editor_page)
async def save(context: Context) -> Response:
    drafts, caller, form = context.services.drafts, context.caller, context.form
    if "preview" in form:
        return await _preview(context, (await context.file()).path)
    file = await _open_file(context, form["base"])
    book_id, path, new_path = file.book.id, file.version.path, form["newPath"].strip()
    writing = EditorText(
        path,
        _restore_line_endings(form["content"], file.content),
        file.commit_id,
        "" if new_path == path else new_path,
        form["message"].strip(),
        form.number("baseVersionShown"),
    )
    if "draft" in form:
        await drafts.save(caller, book_id, writing)
        return context.redirect(
            f"{context.request.url.path}?line={form.number('line') or 1}", "draft"
        )
    try_commit = partial(
        drafts.commit_editor_text, caller, book_id, writing, revive="revive" in form
    )
    try:
        commit = await try_commit()
    except MergeConflict as conflict:
        chosen = list(_chosen_resolutions(form, chain(*conflict.clashes.values())))
        if len(chosen) < sum(map(len, conflict.clashes.values())):
            raise
        commit = await try_commit(chosen)
    notice = "unchanged" if commit is None else "saved" if file.version.until is None else "merged"
    number = await _paragraph_at_cursor(context, file.book, path)
    place = reader_url(book_id, file.version.file_id, number if number > 1 else None)
    return context.redirect(place, notice)


async def _preview(context: Context, path: str) -> Response:
    """Render the unsaved text as the reader page would, on the page that contains the cursor."""
    book, text = await context.book(), context.form["content"]
    context.require(Role.WRITER)
    size = len(text.encode()) - text.count("\r\n")
    context.services.limits.check("max_file_bytes", size, Reason.FILE_TOO_LARGE, path=path)
    number = await _paragraph_at_cursor(context, book, path)
    page = page_of(number)
    excerpt = await context.services.paragraphs.parsed(book, path, text, numbers_on(page))
    shown = await text_values(context, excerpt, page, path)
    return context.render("preview", book=book, chosen=number, marks=lambda _: (), **shown)


async def _paragraph_at_cursor(context: Context, book: Book, path: str) -> int:
    """Return the number of the paragraph that the text editor's cursor was in."""
    layout = Layout(context.form["content"], format_in(book, path))
    line = context.form.number("line")
    return await context.services.paragraphs.at_line(book, layout, line or 1)


@pages.post(f"{FILE}/draft/discard", editor_page)
async def discard_draft(context: Context) -> Response:
    book, version = await context.book(), await context.file()
    editor = f"{reader_url(book.id, version.file_id)}/edit"
    context.confirm("discard draft", back=editor)
    if draft := await _find_draft(context, version.file_id):
        seen = context.form.number("version")
        await context.services.drafts.discard(context.caller, book.id, draft.path, seen)
    return context.redirect(f"/books/{book.id}" if version.until else editor, "deleted")


@pages.post(f"{FILE}/delete", reader_page)
async def delete_file(context: Context) -> Response:
    book, version = await context.book(), await context.file()
    context.confirm("delete file", name=version.path, back=reader_url(book.id, version.file_id))
    change, message = Change(version.path, delete=True), f"Delete {version.path}"
    await context.services.commits.commit(
        context.caller, WriteRequest(book.id, message, context.form["base"]), [change]
    )
    return context.redirect(f"/books/{book.id}", "deleted")


async def _open_file(context: Context, commit_id: str) -> OpenFile:
    return await context.services.files.open(
        context.caller, context["book"], file_id=context["file"], commit_id=commit_id or None
    )


async def _find_draft(context: Context, token: str) -> Draft | None:
    """Find one of the caller's drafts in the book.

    `token` is the draft's id or its file's id. For a draft with no file yet, it may be the path.
    """
    if not token:
        return None
    drafts = await context.whole_list(context.services.drafts.pages, context["book"])
    return next(
        (draft for draft in drafts if token in (draft.id, draft.file_id or draft.path)), None
    )


async def _draft_text(context: Context, draft: Draft | None) -> str:
    texts = await context.services.drafts.texts(context.caller, [draft.id]) if draft else {}
    return "".join(texts.values())


def _restore_line_endings(typed: str, content: str) -> str:
    """Convert `typed` to the line endings of `content`, since browsers always submit CRLF."""
    found = LINE_ENDING.search(content)
    text, old = (LINE_ENDING.sub(found[0] if found else "\n", one) for one in (typed, content))
    return content if text == old else text


def _conflict_field(clash: Clash) -> str:
    """Return the name of the form field in which the user resolves a merge conflict.

    The name includes a hash of the other writer's text, so a choice is ignored if that text changes
    again.
    """
    return f"keep-{clash.paragraph}-{hashlib.sha256(repr(clash.theirs).encode()).hexdigest()[:12]}"


def _chosen_resolutions(form: Fields, clashes: Iterable[Clash]) -> Iterator[Resolution]:
    """Yield a resolution for each conflict that the form has settled."""
    for clash in clashes:
        sides = {"mine": [clash.mine], "theirs": [clash.theirs], "both": [clash.theirs, clash.mine]}
        if kept := sides.get(form[_conflict_field(clash)]):
            yield Resolution(clash.paragraph, clash.theirs, "\n\n".join(filter(None, kept)) or None)
