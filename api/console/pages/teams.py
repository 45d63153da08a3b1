"""The pages for teams, and for a team's members, invitations, groups and audit log."""

from dataclasses import replace
from itertools import chain

from starlette.responses import Response

from api.console.context import TEAM_COOKIE, Context, Pages
from models.books import Book
from models.teams import Membership, Role
from services.paging import Page, PageRequest
from services.teams.audit import AuditFilter
from services.teams.groups import no_such_group
from services.teams.invitations import LONGEST_LIST
from services.teams.teams import Cap
from services.text.decoding import decode

pages = Pages()

MEMBERS = "/teams/{team}/members"
GROUPS = "/teams/{team}/groups"


@pages.get(MEMBERS)
async def members_page(context: Context, link: str | None = None) -> Response:
    services, caller, team = context.services, context.caller, (await context.joined_team()).team
    if context.query["find"] or context.query["order"]:
        page = await _filtered_members(context, team.id)
    else:
        counted = replace(context.page, counted=True)
        page = await services.members.page(caller, team.id, counted)
    user_ids = [member.user_id for member in page.items.values()]
    waiting = PageRequest(context.page.first, context.query["invited"] or None)
    return context.render(
        "members",
        page=page,
        users=await services.users.by_id(caller, user_ids),
        spent=await services.members.spent_this_week(caller, [(team.id, one) for one in user_ids]),
        invitations=await services.invitations.page(caller, team.id, waiting),
        restricted=await _restricted_books(context, team.id)
        if context.has_role(Role.ADMIN)
        else [],
        link=link,
    )


async def _filtered_members(context: Context, team_id: str) -> Page[Membership]:
    """Return a page of the team's members, filtered and sorted by the URL's `find` and `order`."""
    services, caller = context.services, context.caller
    members = await context.whole_list(services.members.pages, team_id)
    users = await services.users.by_id(caller, [member.user_id for member in members])
    keys = [(team_id, user_id) for user_id in users if context.query["order"] == "spent"]
    spent = await services.members.spent_this_week(caller, keys) if keys else {}
    return context.page_of_list(
        (member for member in members if member.user_id in users),
        lambda member: f"{users[member.user_id].name or ''} {users[member.user_id].email}",
        {
            "name": lambda member: users[member.user_id].display_name.casefold(),
            "role": lambda member: -member.role,
            "spent": lambda member: -(spent.get((team_id, member.user_id)) or 0),
        },
    )


@pages.post("/teams/{team}/invitations", members_page)
async def invite(context: Context) -> Response:
    email, role = context.form["email"], context.form.choice("role", Role)
    _, secret = await context.services.invitations.create(
        context.caller, context["team"], email, role, None, context.language
    )
    return await members_page(context, link=f"{context.site}/invitations/{secret}")


@pages.post("/teams/{team}/invitation-list", members_page)
async def invite_many(context: Context) -> Response:
    team, form = (await context.joined_team()).team, context.form
    texts = [
        decode(await file.read(4 * LONGEST_LIST + 4), file.filename or "")[0]
        for file in form.files("files")
    ]
    people = "\n".join(filter(None, [*texts, form["people"]]))
    invited = await context.services.invitations.create_many(
        context.caller, team.id, people, form.choice("role", Role), context.language
    )
    return context.render("invited", invited=invited)


@pages.post("/teams/{team}/invitations/{invitation}/resend", members_page)
async def resend_invitation(context: Context) -> Response:
    team = (await context.joined_team()).team
    await context.services.invitations.resend(
        context.caller, team.id, context["invitation"], context.language
    )
    return context.redirect(MEMBERS.format(team=team.id), "resent")


@pages.post("/teams/{team}/invitations/{invitation}/revoke", members_page)
async def revoke_invitation(context: Context) -> Response:
    team = (await context.joined_team()).team
    context.confirm("revoke invitation", back=MEMBERS.format(team=team.id))
    await context.services.invitations.revoke(context.caller, team.id, context["invitation"])
    return context.redirect(MEMBERS.format(team=team.id), "revoked")


@pages.post(f"{MEMBERS}/{{user}}", members_page)
async def change_member(context: Context) -> Response:
    members, joined, form = context.services.members, await context.joined_team(), context.form
    back = MEMBERS.format(team=joined.team.id) + context.view
    role = form.choice("role", Role) if form.is_changed("role") else None
    if role and context["user"] == context.caller.user_id and role < joined.permissions.role:
        context.confirm("step down", back=back)
    cap = Cap(form.number("weeklyCredits")) if form.is_changed("weeklyCredits") else None
    seen = (
        (form.choice("roleShown", Role), Cap(form.number("weeklyCreditsShown")))
        if form.shown("role")
        else None
    )
    await members.change(
        context.caller, joined.team.id, context["user"], role=role, cap=cap, seen=seen
    )
    return context.redirect(back, "saved")


@pages.post(f"{MEMBERS}/{{user}}/remove", members_page)
async def remove_member(context: Context) -> Response:
    team, user_id = (await context.joined_team()).team, context["user"]
    back, is_self = MEMBERS.format(team=team.id) + context.view, user_id == context.caller.user_id
    if is_self:
        context.confirm("leave", name=team.name, back=back)
    elif user := await context.services.users.find(context.caller, user_id):
        context.confirm("remove member", name=user.email, back=back)
    await context.services.members.remove(context.caller, team.id, user_id)
    return context.redirect("/teams" if is_self else back, "saved")


async def _restricted_books(context: Context, team_id: str) -> list[tuple[Book, list[str]]]:
    """Return each restricted book, with the names of groups and emails of members given access."""
    services, caller = context.services, context.caller
    books = [
        one
        for one in await context.whole_list(services.library.book_pages, team_id)
        if one.restricted
    ]
    fetch = services.book_administration.named_members
    named = await context.whole_lists(fetch, [book.id for book in books])
    users = await services.users.by_id(caller, {one.user_id for one in chain(*named.values())})
    groups = await services.book_administration.named_groups(caller, list(named))
    return [
        (
            book,
            [
                *(one.name for one in groups[book.id]),
                *(users[one.user_id].email for one in named[book.id]),
            ],
        )
        for book in books
    ]


@pages.get("/")
async def home(context: Context) -> Response:
    """Redirect to the last team opened, or else the user's first team, or else the team list."""
    teams, caller = context.services.teams, context.caller
    last = await teams.by_id(caller, [context.request.cookies.get(TEAM_COOKIE, "")])
    found = last or (await teams.mine(caller, PageRequest(1))).items
    return context.redirect(
        next((f"/teams/{joined.team.id}" for joined in found.values()), "/teams")
    )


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
    return context.redirect(f"/teams/{joined.team.id}")


@pages.post("/teams/{team}/name", members_page)
async def rename_team(context: Context) -> Response:
    await context.services.teams.rename(
        context.caller, context["team"], context.form["name"], context.form.shown("name")
    )
    return context.redirect(f"/teams/{context['team']}/members", "saved")


@pages.post("/teams/{team}/answers", members_page)
async def set_answers(context: Context) -> Response:
    enabled = bool(context.form["enabled"])
    await context.services.answers.set_enabled(context.caller, context["team"], enabled=enabled)
    return context.redirect(f"/teams/{context['team']}/members", "saved")


@pages.post("/teams/{team}/delete", members_page)
async def delete_team(context: Context) -> Response:
    team = (await context.joined_team()).team
    context.confirm("delete team", name=team.name, back=f"/teams/{team.id}/members")
    await context.services.teams.delete(context.caller, team.id)
    return context.redirect("/teams", "deleted")


@pages.get(GROUPS)
async def groups_page(context: Context) -> Response:
    team, service = (await context.joined_team()).team, context.services.groups
    context.require(Role.ADMIN)
    groups = await context.whole_list(service.pages, team.id)
    page = context.page_of_list(
        groups, lambda one: one.name, {"name": lambda one: one.name.casefold()}
    )
    ids = [group.id for group in page.items.values()]
    members = await service.members(context.caller, ids, PageRequest(1, counted=True))
    return context.render("groups", page=page, members=members)


@pages.post(GROUPS, groups_page)
async def create_group(context: Context) -> Response:
    group = await context.services.groups.save(
        context.caller, context["team"], None, context.form["name"], []
    )
    return context.redirect(f"/teams/{group.team_id}/groups/{group.id}")


@pages.get(f"{GROUPS}/{{group}}")
async def group_page(context: Context) -> Response:
    services, team = context.services, (await context.joined_team()).team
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
    form, team_id, group_id = context.form, context["team"], context["group"]
    seen = form["nameShown"], set(form["userTokensShown"].split())
    await context.services.groups.save(
        context.caller, team_id, group_id, form["name"], form.all("userTokens"), seen
    )
    return context.redirect(GROUPS.format(team=context["team"]), "saved")


@pages.post(f"{GROUPS}/{{group}}/delete", groups_page)
async def delete_group(context: Context) -> Response:
    back = GROUPS.format(team=(await context.joined_team()).team.id)
    context.confirm("delete group", back=back)
    await context.services.groups.delete(context.caller, context["team"], context["group"])
    return context.redirect(back, "deleted")


@pages.get("/teams/{team}/audit")
async def audit_page(context: Context) -> Response:
    services, caller, team = context.services, context.caller, (await context.joined_team()).team
    context.require(Role.ADMIN)
    asked = context.query
    only = AuditFilter(asked["action"], asked["actor"], asked.day("from"), asked.day("to"))
    page = await services.audit_log.page(caller, team.id, context.page, only)
    members = [one.user_id for one in await context.whole_list(services.members.pages, team.id)]
    subjects = {event.subject for event in page.items.values() if event.subject}
    actors = {event.actor_id for event in page.items.values() if event.actor_id}
    users = await services.users.by_id(caller, {*members, *actors, *subjects})
    books = await services.library.books(caller, subjects)
    files = await services.files.last_versions(caller, subjects)
    books |= await services.library.books(caller, {version.book_id for version in files.values()})
    await context.load_titles(files)
    names = {
        **{token: user.email for token, user in users.items()},
        **{token: book.title for token, book in books.items()},
        **{
            token: " · ".join(
                filter(None, [books[file.book_id].title, context.titles.get(token), file.path])
            )
            for token, file in files.items()
            if file.book_id in books
        },
    }
    return context.render(
        "audit",
        page=page,
        names=names,
        members=[(one, names[one]) for one in members if one in names],
    )
