"""The forms in the reader."""

from starlette.responses import Response

from api.console.context import Context
from api.console.handling import Pages
from api.console.pages.reader import FILE, reader_page
from api.links import cited_url, reader_url
from models.comments import Thread
from services.comments.quotes import Quote

pages = Pages()

LONGEST_QUOTE = 2000


@pages.post(f"{FILE}/threads", reader_page)
async def start_thread(context: Context) -> Response:
    services, form, number = context.services, context.form, context.form.number("paragraph") or 1
    file = await services.files.find(
        context.caller, context["book"], context["file"], form["commit"]
    )
    if not (words := form["quote"].strip()):
        found = await services.paragraphs.of(
            context.caller, file.version, range(number, number + 1)
        )
        words = found.blocks[number].text[:LONGEST_QUOTE] if found.blocks else ""
    quote = Quote(
        file.version.path,
        words,
        number,
        commit_id=file.commit_id,
        occurrence=form.number("occurrence"),
    )
    return _back_to(
        context, await services.threads.start(context.caller, file.book.id, quote, form["body"])
    )


@pages.post(f"{FILE}/threads/{{thread}}", reader_page)
async def reply(context: Context) -> Response:
    threads, body = context.services.threads, context.form["body"]
    return _back_to(context, await threads.reply(context.caller, context["thread"], body))


@pages.post(f"{FILE}/threads/{{thread}}/resolved", reader_page)
async def resolve(context: Context) -> Response:
    threads, resolved = context.services.threads, "resolved" in context.form
    return _back_to(
        context, await threads.set_resolved(context.caller, context["thread"], resolved=resolved)
    )


@pages.post(f"{FILE}/comments/{{comment}}/delete", reader_page)
async def delete_comment(context: Context) -> Response:
    back = reader_url((await context.book()).id, context["file"], context.form.number("paragraph"))
    context.confirm("delete comment", back=back)
    await context.services.threads.delete_comment(context.caller, context["comment"])
    return context.go(back, "deleted")


def _back_to(context: Context, thread: Thread) -> Response:
    if thread.is_gone:
        return context.go(reader_url(thread.book_id, thread.file_id))
    return context.go(
        cited_url(thread.book_id, thread.file_id, thread.paragraph, thread.written_in)
    )
