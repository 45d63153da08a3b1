"""Choosing, making, renaming and deleting a team."""

from starlette.responses import Response

from api.console.pages.members import members_page
from api.console.routing import Pages
from api.console.visit import TEAM, Visit
from services.paging import PageRequest

pages = Pages()


@pages.get("/")
async def home(visit: Visit) -> Response:
    teams, caller = visit.services.teams, visit.caller
    last = await teams.by_id(caller, [visit.request.cookies.get(TEAM, "")])
    found = last or (await teams.mine(caller, PageRequest(1))).items
    return visit.go(next((f"/teams/{joined.team.id}" for joined in found.values()), "/teams"))


@pages.get("/teams")
async def teams_page(visit: Visit) -> Response:
    return visit.render("teams", page=await visit.services.teams.mine(visit.caller, visit.page))


@pages.post("/teams", teams_page)
async def create_team(visit: Visit) -> Response:
    joined = await visit.services.teams.create(visit.caller, visit.form["name"])
    return visit.go(f"/teams/{joined.team.id}")


@pages.post("/teams/{team}/name", members_page)
async def rename_team(visit: Visit) -> Response:
    await visit.services.teams.rename(visit.caller, visit["team"], visit.form["name"])
    return visit.go(f"/teams/{visit['team']}/members", "saved")


@pages.post("/teams/{team}/delete", members_page)
async def delete_team(visit: Visit) -> Response:
    team = (await visit.joined()).team
    visit.confirm("delete team", name=team.name, back=f"/teams/{team.id}/members")
    await visit.services.teams.delete(visit.caller, team.id)
    return visit.go("/teams", "deleted")
