"""Choosing, making, renaming and deleting a team."""

from starlette.responses import Response

from api.console.context import TEAM, Context
from api.console.handling import Pages
from api.console.pages.members import members_page
from services.paging import PageRequest

pages = Pages()


@pages.get("/")
async def home(context: Context) -> Response:
    teams, caller = context.services.teams, context.caller
    last = await teams.by_id(caller, [context.request.cookies.get(TEAM, "")])
    found = last or (await teams.mine(caller, PageRequest(1))).items
    return context.go(next((f"/teams/{joined.team.id}" for joined in found.values()), "/teams"))


@pages.get("/teams")
async def teams_page(context: Context) -> Response:
    return context.render(
        "teams",
        awaiting=await context.services.single_sign_on.awaiting(context.caller),
        page=await context.services.teams.mine(context.caller, context.page),
    )


@pages.post("/teams", teams_page)
async def create_team(context: Context) -> Response:
    joined = await context.services.teams.create(context.caller, context.form["name"])
    return context.go(f"/teams/{joined.team.id}")


@pages.post("/teams/{team}/name", members_page)
async def rename_team(context: Context) -> Response:
    await context.services.teams.rename(
        context.caller, context["team"], context.form["name"], context.form.shown("name")
    )
    return context.go(f"/teams/{context['team']}/members", "saved")


@pages.post("/teams/{team}/answers", members_page)
async def set_answers(context: Context) -> Response:
    enabled = bool(context.form["enabled"])
    await context.services.answers.set_enabled(context.caller, context["team"], enabled=enabled)
    return context.go(f"/teams/{context['team']}/members", "saved")


@pages.post("/teams/{team}/delete", members_page)
async def delete_team(context: Context) -> Response:
    team = (await context.joined()).team
    context.confirm("delete team", name=team.name, back=f"/teams/{team.id}/members")
    await context.services.teams.delete(context.caller, team.id)
    return context.go("/teams", "deleted")
