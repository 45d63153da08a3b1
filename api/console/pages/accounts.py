"""The pages for signing in and out, single sign-on, and recovering and managing an account."""

import hmac
from datetime import timedelta
from urllib.parse import parse_qsl, urlencode

from starlette.responses import Response

from api.console.context import SESSION_COOKIE, Context, Pages
from api.console.pages.credits import operator_page
from api.console.pages.teams import MEMBERS, members_page
from models.accounts import User
from services.errors import Refusal, Unauthenticated
from services.jobs import MailKind
from services.reasons import Reason

pages = Pages()

# The cookie ties the identity provider's callback to the browser that began the sign-in.
SSO_COOKIE, SSO_CALLBACK = "pasaje_sso", "/sso/callback"


@pages.get("/sign-in", public=True)
async def sign_in_page(context: Context) -> Response:
    return context.render("sign_in")


@pages.post("/sign-in", sign_in_page, public=True)
async def sign_in(context: Context) -> Response:
    form = context.form
    session = await context.services.sessions.sign_in(
        form["email"], form["password"], context.address
    )
    return await context.redirect_signed_in(form["next"], session)


@pages.get("/sign-in/{secret}", public=True)
async def link_page(context: Context) -> Response:
    """Show a button that signs in with the link.

    The GET itself must not consume the single-use link, since mail scanners open links.
    """
    return context.render("sign_in_link")


@pages.post("/sign-in/{secret}", link_page, public=True)
async def follow_link(context: Context) -> Response:
    session = await context.services.sessions.follow_link(context["secret"], context.address)
    return await context.redirect_signed_in("/", session)


@pages.post("/sign-up", sign_in_page, public=True)
async def sign_up(context: Context) -> Response:
    form = context.form
    session = await context.services.sessions.sign_up(
        form["email"], form["password"], context.address
    )
    return await context.redirect_signed_in("/", session)


@pages.post("/sign-out", None)
async def sign_out(context: Context) -> Response:
    await context.services.tokens.revoke(context.caller, context.caller.token_id)
    response = context.redirect("/sign-in")
    response.delete_cookie(SESSION_COOKIE)
    return response


@pages.get("/invitations/{secret}", public=True)
async def invitation_page(context: Context) -> Response:
    offer, has_account = await context.services.sessions.invited(context["secret"])
    mine = (await own_user(context)).email if context.signed_in else None
    return context.render(
        "invitation", offer=offer, has_account=has_account, is_mine=mine == offer.email
    )


@pages.post("/invitations/{secret}", invitation_page, public=True)
async def accept_invitation(context: Context) -> Response:
    services, secret = context.services, context["secret"]
    if "password" in context.form:
        session = await services.sessions.join(secret, context.form["password"], context.address)
        return await context.redirect_signed_in("/", session)
    joined = await services.invitations.accept(context.caller, secret)
    return context.redirect(f"/teams/{joined.team.id}", "joined")


@pages.get("/account")
async def account_page(context: Context) -> Response:
    return context.render("account", user=await own_user(context))


@pages.post("/account/name", account_page)
async def set_name(context: Context) -> Response:
    await context.services.users.rename(context.caller, context.form["displayName"])
    await context.services.users.set_language(context.caller, context.form["language"])
    return context.redirect("/account", "saved")


@pages.post("/account/password", account_page)
async def change_password(context: Context) -> Response:
    current, new = context.form["currentPassword"], context.form["newPassword"]
    await context.services.sessions.change_password(context.caller, current, new)
    return context.redirect("/account", "password")


async def own_user(context: Context) -> User:
    user_id = context.caller.user_id
    user = await context.services.users.find(context.caller, user_id)
    assert user
    return user


@pages.get("/reset", public=True)
async def forgotten_page(context: Context) -> Response:
    return context.render("forgotten")


@pages.post("/reset", forgotten_page, public=True)
async def request_reset(context: Context) -> Response:
    await context.services.links.request_reset(
        context.form["email"], context.address, context.language
    )
    return context.redirect("/sign-in", "reset_sent")


@pages.get("/reset/{secret}", public=True)
async def reset_page(context: Context) -> Response:
    await context.services.links.check(context["secret"], MailKind.RESET)
    return context.render("reset")


@pages.post("/reset/{secret}", reset_page, public=True)
async def reset(context: Context) -> Response:
    session = await context.services.links.reset(
        context["secret"], context.form["password"], context.address
    )
    return await context.redirect_signed_in("/teams", session, "password")


@pages.post("/account/proof", account_page)
async def request_proof(context: Context) -> Response:
    await context.services.links.request_proof(context.caller, context.address, context.language)
    return context.redirect("/account", "proof_sent")


@pages.get("/proof/{secret}")
async def proof_page(context: Context) -> Response:
    await context.services.links.check(context["secret"], MailKind.PROOF)
    return context.render("proof")


@pages.post("/proof/{secret}", proof_page)
async def prove(context: Context) -> Response:
    await context.services.links.prove(context.caller, context["secret"])
    return context.redirect("/account", "saved")


@pages.post("/account/delete", account_page)
async def delete_account(context: Context) -> Response:
    await context.services.account_closure.delete(context.caller, context.form["email"])
    response = context.redirect("/sign-in", "deleted")
    response.delete_cookie(SESSION_COOKIE)
    return response


@pages.post("/operator/accounts", operator_page)
async def set_disabled(context: Context) -> Response:
    disabled = "enable" not in context.form
    await context.services.account_closure.set_disabled(
        context.caller, context.form["email"], disabled=disabled
    )
    return context.redirect("/operator", "saved")


@pages.get("/sso", public=True)
async def begin_sso(context: Context) -> Response:
    try:
        attempt = await context.services.single_sign_on.required_provider().begin(
            context.site + SSO_CALLBACK
        )
    except Refusal as refusal:
        return _sso_refused(context, refusal)
    response = context.redirect(attempt.pop("url"))
    attempt["next"] = context.query["next"][:2000]
    context.set_cookie(response, SSO_COOKIE, urlencode(attempt), timedelta(minutes=15))
    return response


@pages.get(SSO_CALLBACK, public=True)
async def finish_sso(context: Context) -> Response:
    service, query = context.services.single_sign_on, context.query
    attempt = dict(parse_qsl(context.request.cookies.get(SSO_COOKIE, "")))
    state_matches = "state" in attempt and hmac.compare_digest(
        attempt["state"].encode(), query["state"].encode()
    )
    if not (state_matches and query["code"]):
        return _sso_refused(context, Unauthenticated(Reason.SSO_FAILED))
    try:
        person = await service.required_provider().finish(
            context.site + SSO_CALLBACK, query["code"], attempt
        )
        session, password_ended = await service.sign_in(person, context.signed_in)
    except Refusal as refusal:
        return _sso_refused(context, refusal)
    url = attempt.get("next", "/teams" if password_ended else "/")
    notice = "password_ended" if password_ended else None
    response = await context.redirect_signed_in(url, session, notice)
    response.delete_cookie(SSO_COOKIE)
    return response


@pages.post("/teams/{team}/sso", members_page)
async def set_team_sso(context: Context) -> Response:
    form = context.form
    seen = bool(form["requiredShown"]), form["domainShown"] or None
    await context.services.single_sign_on.set_for_team(
        context.caller, context["team"], form["domain"], required="required" in form, seen=seen
    )
    return context.redirect(MEMBERS.format(team=context["team"]), "saved")


def _sso_refused(context: Context, refusal: Refusal) -> Response:
    context.refusal = refusal
    return context.render("sign_in")
