"""The corkboard, which has a card for each scene. One form saves all the synopses on a page."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlencode

from starlette.responses import Response

from api.console.context import Context, Pages
from api.console.forms import Fields
from models.annotations import Synopsis
from services.errors import Refusal
from services.paging import PageRequest
from services.scenes.synopses import NewSynopsis, clean_text

pages = Pages()

BOARD = "/books/{book}/scenes"
CARDS_A_PAGE = 24
PARAGRAPHS_SHOWN = 60


@pages.get(BOARD)
async def board_page(context: Context) -> Response:
    services, caller, book = context.services, context.caller, await context.book()
    request = PageRequest(min(CARDS_A_PAGE, services.limits.max_page_items), context.page.after)
    commit_id, page = await services.scenes.page_at_commit(
        caller, book.id, request, needing_synopsis=bool(context.query["needing"])
    )
    parts = {scene: scene.near(scene.numbers[0], PARAGRAPHS_SHOWN) for scene in page.items.values()}
    paragraphs = await services.scenes.blocks(caller, parts.values())
    await context.load_titles(scene.file_id for scene in page.items.values())
    unplaced = await services.scenes.unplaced(
        caller, [book.id], PageRequest(services.limits.max_page_items)
    )
    return context.render(
        "scenes",
        book=book,
        page=page,
        commit_id=commit_id,
        paragraphs={scene: paragraphs[part] for scene, part in parts.items()},
        unplaced=unplaced[book.id].items.values(),
        progress=await services.auto_synopses.progress(caller, book.id),
    )


@pages.get(f"{BOARD}/progress")
async def progress(context: Context) -> Response:
    book = await context.book()
    found = await context.services.auto_synopses.progress(context.caller, book.id)
    return context.render("synopsis_progress", progress=found, book=book)


async def unsaved_page(context: Context) -> Response:
    """Show the synopses that could not be saved, beside those that others have saved meanwhile."""
    book, cards = await context.book(), []
    for number, mine in _changed_cards(context.form).items():
        present: Sequence[Synopsis] = []
        with suppress(Refusal):
            overlapped = context.services.synopses.overlapped
            present = await overlapped(context.caller, book.id, mine, context.form["commit"])
        theirs = [one.text for one in present if one.id not in (mine.replaces or ())]
        cards.append((number, mine, " ".join(one.id for one in present), theirs))
    return context.render("unsaved_scenes", book=book, cards=cards)


@pages.post(BOARD, unsaved_page)
async def save(context: Context) -> Response:
    changed = _changed_cards(context.form).values()
    written = [one for one in changed if one.text]
    cleared = [one for one in changed if not one.text and one.replaces]
    if written or cleared:
        await context.services.synopses.put(
            context.caller, context["book"], written, context.form["commit"], cleared=cleared
        )
    return context.redirect(_board_url(context, (await context.book()).id), "saved")


@pages.post(f"{BOARD}/remove", board_page)
async def remove(context: Context) -> Response:
    synopses = context.services.synopses
    book = await synopses.remove(context.caller, context["book"], context.form["synopsis"])
    return context.redirect(_board_url(context, book.id), "saved")


@pages.post(f"{BOARD}/automatic", board_page)
async def set_automatic(context: Context) -> Response:
    service, enabled = context.services.auto_synopses, "enabled" in context.form
    book = await service.set_enabled(context.caller, context["book"], enabled=enabled)
    return context.redirect(_board_url(context, book.id))


def _board_url(context: Context, book_id: str) -> str:
    query = urlencode(
        {name: context.form[name] for name in ("after", "needing") if context.form[name]}
    )
    return f"/books/{book_id}/scenes?{query}".rstrip("?")


def _changed_cards(form: Fields) -> dict[int, NewSynopsis]:
    """Return the synopses that the user edited or marked as still right, by position."""
    cards = {}
    for number in range(CARDS_A_PAGE):
        text, shown = (clean_text(form[f"text{number}{ending}"]) for ending in ("", "Shown"))
        if text != shown or f"right{number}" in form:
            first, last = (form.number(f"{end}{number}") or 0 for end in ("first", "last"))
            replaces = form[f"replaces{number}"].split()
            cards[number] = NewSynopsis(form[f"path{number}"], first, last, text, replaces)
    return cards
