import secrets
from datetime import UTC, datetime, timedelta

from starlette.responses import Response, StreamingResponse

from api.console.chart import UsageChart
from api.console.context import Context
from api.console.handling import Pages
from api.console.spreadsheet import ledger_csv
from api.export import download_headers
from models.teams import Role
from services.credits.ledger import Grant
from services.credits.usage import Dimension, UsageRequest
from services.errors import DatabaseUnavailable, Forbidden
from services.reasons import Reason

pages = Pages()

CREDITS = "/teams/{team}/credits"
CHART_DAYS = 30


@pages.get(CREDITS)
async def credits_page(context: Context) -> Response:
    services, caller, team = context.services, context.caller, (await context.joined()).team
    context.require(Role.ADMIN)
    today = datetime.now(UTC).date()
    days = [today - timedelta(days=back) for back in reversed(range(CHART_DAYS))]
    usage = UsageRequest(frozenset([Dimension.DAY, Dimension.MEMBER]), days[0], today)
    spending = await context.whole_list(
        lambda caller, teams, request: services.usage.pages(caller, teams, usage, request), team.id
    )
    page = (await services.ledger.pages(caller, [team.id], context.page))[team.id]
    user_ids = {one.user_id or "" for one in spending} | {
        one.user_id or "" for one in page.items.values()
    }
    book_ids = {entry.book_id for entry in page.items.values() if entry.book_id}
    return context.render(
        "credits",
        page=page,
        expiring=await services.ledger.expiring(caller, team.id),
        chart=UsageChart(days, spending),
        users=await services.users.by_id(caller, user_ids),
        books=await services.library.books(caller, book_ids),
        allowance=(await services.budget.allowances(caller, [team.id])).get(team.id),
        key=_retry_key(context),
    )


@pages.get(f"{CREDITS}.csv")
async def ledger_file(context: Context) -> Response:
    team = (await context.joined()).team
    context.require(Role.ADMIN)
    headers = download_headers(f"{team.name}.csv")
    return StreamingResponse(ledger_csv(context, team.id), headers=headers, media_type="text/csv")


@pages.post(CREDITS, credits_page)
async def grant_here(context: Context) -> Response:
    await _grant(context, context["team"])
    return context.go(context.request.url.path, "granted")


@pages.get("/operator")
async def operator_page(context: Context) -> Response:
    """An operator need not be in a team to grant to it."""
    if not context.caller.is_operator:
        raise Forbidden(Reason.OPERATORS_ONLY)
    return context.render("operator", key=_retry_key(context))


@pages.post("/operator", operator_page)
async def grant_anywhere(context: Context) -> Response:
    await _grant(context, context.form["teamToken"].strip())
    return context.go("/operator", "granted")


@pages.post("/operator/allowance", operator_page)
async def set_allowance(context: Context) -> Response:
    team_id, credits = context.form["teamToken"].strip(), context.form.number("credits") or 0
    await context.services.budget.set_allowance(context.caller, team_id, credits)
    return context.go("/operator", "saved")


@pages.post(f"{CREDITS}/warning", credits_page)
async def set_warning(context: Context) -> Response:
    below = context.form.number("warnBelow") or 0
    await context.services.budget.set_warning(context.caller, context["team"], below)
    return context.go(CREDITS.format(team=context["team"]), "saved")


def _retry_key(context: Context) -> str:
    """A grant whose answer was lost may have been made, so its form keeps its key."""
    is_in_doubt = isinstance(context.refusal, DatabaseUnavailable)
    return context.form["key"] if is_in_doubt else secrets.token_hex(8)


async def _grant(context: Context, team_id: str) -> None:
    grant = Grant(team_id, context.form.number("amount") or 0, context.form.end_of_day("expiresAt"))
    await context.services.ledger.grant(context.caller, grant, context.form["key"])
