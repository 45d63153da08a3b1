"""A team's rules, memories and skills."""

from starlette.responses import Response

from api.console.context import Context
from api.console.handling import Pages
from services.knowledge import NewEntry
from services.text.house_rules import Shelf

pages = Pages()

KNOWLEDGE = "/teams/{team}/knowledge"


@pages.get(KNOWLEDGE)
async def knowledge_page(context: Context) -> Response:
    team, entries = (await context.joined()).team, context.services.knowledge.entries
    shelves = {shelf.value: await entries(context.caller, team.id, shelf) for shelf in Shelf}
    count = sum(map(len, shelves.values()))
    for name, found in shelves.items():
        shelves[name] = context.matching(
            found, lambda one: f"{one.title} {one.said and one.said.text}"
        )
    books = await context.services.knowledge.books(context.caller, team.id)
    return context.render("knowledge", books=books, count=count, **shelves)


@pages.post(f"{KNOWLEDGE}/rules", knowledge_page)
async def add_rule(context: Context) -> Response:
    mandatory = "mandatory" in context.form
    await context.services.knowledge.add_rule(context.caller, _new(context), mandatory=mandatory)
    return _back(context)


@pages.post(f"{KNOWLEDGE}/rules/{{file}}", knowledge_page)
async def set_rule(context: Context) -> Response:
    standing = context.form["standing"]
    await context.services.knowledge.set_rule(
        context.caller,
        context["file"],
        context.form.number("version"),
        mandatory=None if standing == "retired" else standing == "mandatory",
        retired=standing == "retired",
    )
    return _back(context)


@pages.post(f"{KNOWLEDGE}/memories", knowledge_page)
async def add_memory(context: Context) -> Response:
    """A person's own is settled at once."""
    knowledge = context.services.knowledge
    version = (await knowledge.propose_memory(context.caller, _new(context))).version
    await knowledge.accept_memory(context.caller, version.file_id, version.since)
    return _back(context)


@pages.post(f"{KNOWLEDGE}/memories/{{file}}", knowledge_page)
async def accept_memory(context: Context) -> Response:
    seen = context.form.number("version")
    await context.services.knowledge.accept_memory(context.caller, context["file"], seen)
    return _back(context)


def _new(context: Context) -> NewEntry:
    text = context.form["body"].replace("\r\n", "\n")
    return NewEntry(context["team"], context.form["title"], text, context.form["bookToken"] or None)


def _back(context: Context) -> Response:
    return context.go(KNOWLEDGE.format(team=context["team"]) + context.view, "saved")
