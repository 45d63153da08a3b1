from itertools import chain

from starlette.responses import Response

from api.console.routing import Pages
from api.console.visit import Visit
from models.books import Book
from models.teams import Role

pages = Pages()

MEMBERS = "/teams/{team}/members"


@pages.get(MEMBERS)
async def members_page(visit: Visit, link: str | None = None) -> Response:
    services, caller, team = visit.services, visit.caller, (await visit.joined()).team
    page = (await services.members.pages(caller, [team.id], visit.page))[team.id]
    user_ids = [member.user_id for member in page.items.values()]
    return visit.render(
        "members",
        page=page,
        users=await services.users.by_id(caller, user_ids),
        spent=await services.members.spent_this_week(caller, [(team.id, one) for one in user_ids]),
        invitations=await visit.whole_list(services.invitations.pages, team.id),
        restricted=await _restricted_books(visit, team.id) if visit.has_role(Role.ADMIN) else [],
        link=link,
    )


@pages.post("/teams/{team}/invitations", members_page)
async def invite(visit: Visit) -> Response:
    email, role = visit.form["email"], visit.form.choice("role", Role)
    _, secret = await visit.services.invitations.create(
        visit.caller, visit["team"], email, role, None
    )
    return await members_page(visit, link=f"{visit.request.base_url}invitations/{secret}")


@pages.post("/teams/{team}/invitations/{invitation}/revoke", members_page)
async def revoke_invitation(visit: Visit) -> Response:
    team = (await visit.joined()).team
    visit.confirm("revoke invitation", back=MEMBERS.format(team=team.id))
    await visit.services.invitations.revoke(visit.caller, team.id, visit["invitation"])
    return visit.go(MEMBERS.format(team=team.id), "revoked")


@pages.post(f"{MEMBERS}/{{user}}", members_page)
async def change_member(visit: Visit) -> Response:
    members, joined, form = visit.services.members, await visit.joined(), visit.form
    whose, back = (visit.caller, joined.team.id, visit["user"]), MEMBERS.format(team=joined.team.id)
    role = form.choice("role", Role) if form.is_changed("role") else None
    if role and visit["user"] == visit.caller.user_id and role < joined.standing.role:
        visit.confirm("step down", back=back)
    if form.is_changed("weeklyCredits"):
        await members.set_cap(*whose, form.number("weeklyCredits"))
    if role:
        await members.set_role(*whose, role)
    return visit.go(back, "saved")


@pages.post(f"{MEMBERS}/{{user}}/remove", members_page)
async def remove_member(visit: Visit) -> Response:
    team, user_id = (await visit.joined()).team, visit["user"]
    back, is_self = MEMBERS.format(team=team.id), user_id == visit.caller.user_id
    if is_self:
        visit.confirm("leave", name=team.name, back=back)
    elif user := (await visit.services.users.by_id(visit.caller, [user_id])).get(user_id):
        visit.confirm("remove member", name=user.email, back=back)
    await visit.services.members.remove(visit.caller, team.id, user_id)
    return visit.go("/teams" if is_self else back, "saved")


async def _restricted_books(visit: Visit, team_id: str) -> list[tuple[Book, list[str]]]:
    """Each with the addresses of those who are named to see it."""
    services, caller = visit.services, visit.caller
    books = [
        one
        for one in await visit.whole_list(services.library.book_pages, team_id)
        if one.restricted
    ]
    fetch = services.book_administration.named_members
    named = await visit.whole_lists(fetch, [book.id for book in books])
    users = await services.users.by_id(caller, {one.user_id for one in chain(*named.values())})
    return [(book, [users[one.user_id].email for one in named[book.id]]) for book in books]
