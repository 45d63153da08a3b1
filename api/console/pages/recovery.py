"""A forgotten password, the proof of an address, and closing an account."""

from starlette.responses import Response

from api.console.context import SESSION, Context
from api.console.handling import Pages
from api.console.pages.accounts import account_page
from api.console.pages.credits import operator_page
from services.outbox import Letter

pages = Pages()


@pages.get("/reset", public=True)
async def forgotten_page(context: Context) -> Response:
    return context.render("forgotten")


@pages.post("/reset", forgotten_page, public=True)
async def request_reset(context: Context) -> Response:
    await context.services.links.request_reset(
        context.form["email"], context.address, context.language
    )
    return context.go("/sign-in", "reset_sent")


@pages.get("/reset/{secret}", public=True)
async def reset_page(context: Context) -> Response:
    await context.services.links.check(context["secret"], Letter.RESET)
    return context.render("reset")


@pages.post("/reset/{secret}", reset_page, public=True)
async def reset(context: Context) -> Response:
    session = await context.services.links.reset(
        context["secret"], context.form["password"], context.address
    )
    return await context.go_signed_in("/teams", session, "password")


@pages.post("/account/proof", account_page)
async def request_proof(context: Context) -> Response:
    await context.services.links.request_proof(context.caller, context.address, context.language)
    return context.go("/account", "proof_sent")


@pages.get("/proof/{secret}")
async def proof_page(context: Context) -> Response:
    await context.services.links.check(context["secret"], Letter.PROOF)
    return context.render("proof")


@pages.post("/proof/{secret}", proof_page)
async def prove(context: Context) -> Response:
    await context.services.links.prove(context.caller, context["secret"])
    return context.go("/account", "saved")


@pages.post("/account/delete", account_page)
async def delete_account(context: Context) -> Response:
    await context.services.closing.delete(context.caller, context.form["email"])
    response = context.go("/sign-in", "deleted")
    response.delete_cookie(SESSION)
    return response


@pages.post("/operator/accounts", operator_page)
async def set_disabled(context: Context) -> Response:
    disabled = "enable" not in context.form
    await context.services.closing.set_disabled(
        context.caller, context.form["email"], disabled=disabled
    )
    return context.go("/operator", "saved")
