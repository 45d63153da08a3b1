"""The pages for a team's rules, memories and skills, and for the gaps in its knowledge base."""

from starlette.responses import Response

from api.console.context import Context, Pages
from models.questions import Verdict
from models.teams import Role
from services.deadline import Deadline
from services.knowledge import NewEntry
from services.paging import PageRequest
from services.text.house_rules import Shelf

pages = Pages()

KNOWLEDGE = "/teams/{team}/knowledge"
GAPS = "/teams/{team}/gaps"


@pages.get(KNOWLEDGE)
async def knowledge_page(context: Context) -> Response:
    team, entries = (await context.joined_team()).team, context.services.knowledge.entries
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
    await context.services.knowledge.add_rule(
        context.caller, _new_entry(context), mandatory=mandatory
    )
    return _back_to_knowledge(context)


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
    return _back_to_knowledge(context)


@pages.post(f"{KNOWLEDGE}/memories", knowledge_page)
async def add_memory(context: Context) -> Response:
    """Add a memory and accept it at once, since a person wrote it."""
    knowledge = context.services.knowledge
    version = (await knowledge.propose_memory(context.caller, _new_entry(context))).version
    await knowledge.accept_memory(context.caller, version.file_id, version.since)
    return _back_to_knowledge(context)


@pages.post(f"{KNOWLEDGE}/memories/{{file}}", knowledge_page)
async def accept_memory(context: Context) -> Response:
    seen = context.form.number("version")
    await context.services.knowledge.accept_memory(context.caller, context["file"], seen)
    return _back_to_knowledge(context)


def _new_entry(context: Context) -> NewEntry:
    text = context.form["body"].replace("\r\n", "\n")
    return NewEntry(context["team"], context.form["title"], text, context.form["bookToken"] or None)


def _back_to_knowledge(context: Context) -> Response:
    return context.redirect(KNOWLEDGE.format(team=context["team"]) + context.view, "saved")


@pages.get(GAPS)
async def gaps_page(context: Context) -> Response:
    gaps, caller, team = context.services.gaps, context.caller, (await context.joined_team()).team
    context.require(Role.ADMIN)
    unjudged, unfound = (
        PageRequest(context.page.first, context.query[name] or None)
        for name in ("unjudged", "unfound")
    )
    lists = {
        "page": await gaps.page(caller, team.id, context.page),
        "unjudged": await gaps.unjudged(caller, team.id, unjudged),
    }
    never_found = await gaps.never_found(caller, team.id, unfound)
    if never_found:
        await context.load_titles(file.file_id for file in never_found.items.values())
    days = await gaps.days_kept_by(caller, team.id)
    return context.render("gaps", days=days, unfound=never_found, **lists)


@pages.post(GAPS, gaps_page)
async def keep_questions(context: Context) -> Response:
    team, days = (await context.joined_team()).team, context.form.number("days") or 0
    seen, back = context.form.number("daysShown"), GAPS.format(team=team.id)
    if seen and not days:
        context.confirm("erase questions", back=back)
    await context.services.gaps.keep_for(context.caller, team.id, days, seen)
    return context.redirect(back, "saved")


@pages.post(f"{GAPS}/{{question}}/check", gaps_page)
async def check_again(context: Context) -> Response:
    # A double click disconnects the first request. Finish the check anyway, since the second
    # request waits for its result.
    check = await context.services.gaps.check_again(
        context.caller, context["team"], context["question"], Deadline(context.services.limits)
    )
    notice = {None: "searched", Verdict.COVERED: "covered"}.get(check.verdict, "uncovered")
    return context.redirect(GAPS.format(team=context["team"]), notice)


@pages.post(f"{GAPS}/{{question}}/dismiss", gaps_page)
async def dismiss(context: Context) -> Response:
    await context.services.gaps.dismiss(context.caller, context["team"], context["question"])
    return context.redirect(GAPS.format(team=context["team"]), "dismissed")


@pages.post(f"{GAPS}/{{question}}/confirm", gaps_page)
async def confirm_gap(context: Context) -> Response:
    team = (await context.joined_team()).team
    await context.services.gaps.mark_unanswered(context.caller, context["question"])
    return context.redirect(GAPS.format(team=team.id), "saved")


@pages.post("/teams/{team}/unanswered", None)
async def mark_unanswered(context: Context) -> Response:
    team = (await context.joined_team()).team
    await context.services.gaps.mark_unanswered(context.caller, context.form["question"])
    return context.redirect(f"/teams/{team.id}", "reported")
