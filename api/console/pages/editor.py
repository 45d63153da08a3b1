"""Writing, renaming and deleting a file."""

from starlette.responses import Response

from api.console.pages.reader import FILE, reader_page, reader_url
from api.console.routing import Pages
from api.console.visit import Visit
from models.drafts import Draft
from models.teams import Role
from services.books.changes import Change
from services.books.drafts import Revision
from services.books.files import OpenFile
from services.books.operations import Intent
from services.text.characters import LINE_ENDING

pages = Pages()


@pages.get("/books/{book}/new")
async def new_file_page(visit: Visit) -> Response:
    book = await visit.book()
    visit.require(Role.WRITER)
    return visit.render("new_file", book=book)


@pages.post("/books/{book}/new", new_file_page)
async def create_file(visit: Visit) -> Response:
    form, book = visit.form, await visit.book()
    text, mark = LINE_ENDING.sub("\n", form["content"]), "confidential" in form or None
    change = Change(form["path"].strip(), text, confidential=mark)
    await visit.services.operations.create(visit.caller, Intent(book.id), change)
    return visit.go(f"/books/{book.id}", "saved")


@pages.get(f"{FILE}/edit")
async def editor_page(visit: Visit) -> Response:
    services, caller, book = visit.services, visit.caller, await visit.book()
    visit.require(Role.WRITER)
    file = await _open(visit, visit.form["base"])
    text, base, draft = file.content, file.commit_id, await _draft(visit)
    if draft and not visit.refusal:
        key = book.id, draft.base_number
        text = (await services.drafts.texts(caller, [draft.id]))[draft.id]
        base = (await services.library.commits(caller, [key]))[key].id
    return visit.render("editor", book=book, file=file, text=text, base=base, draft=draft)


@pages.post(f"{FILE}/edit", editor_page)
async def save(visit: Visit) -> Response:
    services, caller, form = visit.services, visit.caller, visit.form
    file = await _open(visit, "" if "overwrite" in form else form["base"])
    book_id, path = file.book.id, file.version.path
    # Browsers send every line ending as CRLF.
    ending = LINE_ENDING.search(file.content)
    text = LINE_ENDING.sub(ending[0] if ending else "\n", form["content"])
    if "draft" in form:
        await services.drafts.save(caller, book_id, path, text, file.commit_id)
        return visit.go(visit.request.url.path, "draft")
    new_path = form["newPath"].strip() if form.is_changed("newPath") else None
    revision = Revision(visit["file"], text, file.commit_id, new_path, form.moment("draftSavedAt"))
    message = form["message"].strip() or f"Edit {path}"
    await services.drafts.commit_revision(caller, book_id, revision, message)
    return visit.go(reader_url(book_id, file.version.file_id), "saved")


@pages.post(f"{FILE}/draft/discard", editor_page)
async def discard_draft(visit: Visit) -> Response:
    back = f"{reader_url((await visit.book()).id, visit['file'])}/edit"
    visit.confirm("discard draft", back=back)
    if draft := await _draft(visit):
        await visit.services.drafts.discard(visit.caller, draft.book_id, draft.path)
    return visit.go(back, "deleted")


@pages.post(f"{FILE}/delete", reader_page)
async def delete_file(visit: Visit) -> Response:
    book, version = await visit.book(), await visit.file()
    visit.confirm("delete file", name=version.path, back=reader_url(book.id, version.file_id))
    change, message = Change(version.path, delete=True), f"Delete {version.path}"
    await visit.services.commits.commit(
        visit.caller, book.id, message, [change], visit.form["base"]
    )
    return visit.go(f"/books/{book.id}", "deleted")


async def _open(visit: Visit, commit_id: str) -> OpenFile:
    return await visit.services.files.open(
        visit.caller, visit["book"], file_id=visit["file"], commit_id=commit_id or None
    )


async def _draft(visit: Visit) -> Draft | None:
    drafts = await visit.whole_list(visit.services.drafts.pages, visit["book"])
    return next((draft for draft in drafts if draft.file_id == visit["file"]), None)
