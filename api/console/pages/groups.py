from starlette.responses import Response

from api.console.context import Context
from api.console.handling import Pages
from models.teams import Role
from services.paging import PageRequest
from services.teams.groups import no_such_group

pages = Pages()

GROUPS = "/teams/{team}/groups"


@pages.get(GROUPS)
async def groups_page(context: Context) -> Response:
    team, service = (await context.joined()).team, context.services.groups
    context.require(Role.ADMIN)
    groups = await context.whole_list(service.pages, team.id)
    page = context.listed(groups, lambda one: one.name, {"name": lambda one: one.name.casefold()})
    ids = [group.id for group in page.items.values()]
    members = await service.members(context.caller, ids, PageRequest(1, counted=True))
    return context.render("groups", page=page, members=members)


@pages.post(GROUPS, groups_page)
async def create_group(context: Context) -> Response:
    group = await context.services.groups.save(
        context.caller, context["team"], None, context.form["name"], []
    )
    return context.go(f"/teams/{group.team_id}/groups/{group.id}")


@pages.get(f"{GROUPS}/{{group}}")
async def group_page(context: Context) -> Response:
    services, team = context.services, (await context.joined()).team
    context.require(Role.ADMIN)
    groups = {one.id: one for one in await context.whole_list(services.groups.pages, team.id)}
    if (group := groups.get(context["group"])) is None:
        raise no_such_group()
    members = await context.whole_list(services.members.pages, team.id)
    users = await services.users.by_id(context.caller, [member.user_id for member in members])
    return context.render(
        "group",
        group=group,
        choices=sorted(users.values(), key=lambda user: user.email),
        chosen={one.user_id for one in await context.whole_list(services.groups.members, group.id)},
    )


@pages.post(f"{GROUPS}/{{group}}", group_page)
async def save_group(context: Context) -> Response:
    form, which = context.form, (context["team"], context["group"])
    seen = form["nameShown"], set(form["userTokensShown"].split())
    await context.services.groups.save(
        context.caller, *which, form["name"], form.all("userTokens"), seen
    )
    return context.go(GROUPS.format(team=context["team"]), "saved")


@pages.post(f"{GROUPS}/{{group}}/delete", groups_page)
async def delete_group(context: Context) -> Response:
    back = GROUPS.format(team=(await context.joined()).team.id)
    context.confirm("delete group", back=back)
    await context.services.groups.delete(context.caller, context["team"], context["group"])
    return context.go(back, "deleted")
