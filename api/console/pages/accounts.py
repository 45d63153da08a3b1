"""Getting in and out."""

import re

from starlette.responses import Response

from api.console.routing import Pages
from api.console.visit import SESSION, Visit

pages = Pages()

LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


@pages.get("/sign-in", public=True)
async def sign_in_page(visit: Visit) -> Response:
    return visit.render("sign_in")


@pages.post("/sign-in", sign_in_page, public=True)
async def sign_in(visit: Visit) -> Response:
    form = visit.form
    session = await visit.services.sessions.sign_in(form["email"], form["password"], visit.address)
    return visit.go_signed_in(form["next"] if LOCAL_PATH.fullmatch(form["next"]) else "/", session)


@pages.get("/sign-in/{secret}", public=True)
async def follow_link(visit: Visit) -> Response:
    session = await visit.services.sessions.follow_link(visit["secret"], visit.address)
    return visit.go_signed_in("/", session)


@pages.post("/sign-up", sign_in_page, public=True)
async def sign_up(visit: Visit) -> Response:
    form = visit.form
    session = await visit.services.sessions.sign_up(form["email"], form["password"], visit.address)
    return visit.go_signed_in("/", session)


@pages.post("/sign-out", None)
async def sign_out(visit: Visit) -> Response:
    await visit.services.tokens.revoke(visit.caller, visit.caller.token_id)
    response = visit.go("/sign-in")
    response.delete_cookie(SESSION)
    return response


@pages.get("/invitations/{secret}", public=True)
async def invitation_page(visit: Visit) -> Response:
    email, has_account = await visit.services.sessions.invited(visit["secret"])
    mine = await _email(visit) if visit.signed_in else None
    return visit.render("invitation", email=email, has_account=has_account, is_mine=mine == email)


@pages.post("/invitations/{secret}", invitation_page, public=True)
async def accept_invitation(visit: Visit) -> Response:
    services, secret = visit.services, visit["secret"]
    if "password" in visit.form:
        session = await services.sessions.join(secret, visit.form["password"], visit.address)
        return visit.go_signed_in("/", session)
    joined = await services.invitations.accept(visit.caller, secret)
    return visit.go(f"/teams/{joined.team.id}", "joined")


@pages.get("/account")
async def account_page(visit: Visit) -> Response:
    return visit.render("account", email=await _email(visit))


@pages.post("/account/password", account_page)
async def change_password(visit: Visit) -> Response:
    current, new = visit.form["currentPassword"], visit.form["newPassword"]
    await visit.services.sessions.change_password(visit.caller, current, new)
    return visit.go("/account", "password")


async def _email(visit: Visit) -> str:
    user_id = visit.caller.user_id
    return (await visit.services.users.by_id(visit.caller, [user_id]))[user_id].email
