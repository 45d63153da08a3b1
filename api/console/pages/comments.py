"""The forms in the reader."""

from starlette.responses import Response

from api.console.pages.reader import FILE, reader_page, reader_url
from api.console.routing import Pages
from api.console.visit import Visit
from models.comments import Thread
from services.comments.quotes import Quote

pages = Pages()

LONGEST_QUOTE = 2000


@pages.post(f"{FILE}/threads", reader_page)
async def start_thread(visit: Visit) -> Response:
    services, form, number = visit.services, visit.form, visit.form.number("paragraph") or 1
    file = await services.files.open(
        visit.caller, visit["book"], file_id=visit["file"], commit_id=form["commit"]
    )
    if not (words := form["quote"].strip()):
        texts = await services.files.paragraphs(file)
        words = "".join(texts[number - 1 : number])[:LONGEST_QUOTE]
    quote = Quote(file.version.path, words, number, commit_id=file.commit_id)
    return _back_to(
        visit, await services.threads.start(visit.caller, file.book.id, quote, form["body"])
    )


@pages.post(f"{FILE}/threads/{{thread}}", reader_page)
async def reply(visit: Visit) -> Response:
    threads, body = visit.services.threads, visit.form["body"]
    return _back_to(visit, await threads.reply(visit.caller, visit["thread"], body))


@pages.post(f"{FILE}/threads/{{thread}}/resolved", reader_page)
async def resolve(visit: Visit) -> Response:
    threads, resolved = visit.services.threads, "resolved" in visit.form
    return _back_to(
        visit, await threads.set_resolved(visit.caller, visit["thread"], resolved=resolved)
    )


@pages.post(f"{FILE}/comments/{{comment}}/delete", reader_page)
async def delete_comment(visit: Visit) -> Response:
    back = reader_url((await visit.book()).id, visit["file"], visit.form.number("paragraph"))
    visit.confirm("delete comment", back=back)
    await visit.services.threads.delete_comment(visit.caller, visit["comment"])
    return visit.go(back, "deleted")


def _back_to(visit: Visit, thread: Thread) -> Response:
    return visit.go(reader_url(thread.book_id, thread.file_id, thread.paragraph))
