"""The credits page with its usage chart and CSV ledger, and the operator's page."""

import csv
import io
import math
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from starlette.responses import Response, StreamingResponse

from api.console.context import Context, Pages
from api.console.language import N_, translations
from api.console.rendering import person
from api.export import download_headers
from models.teams import Role
from services.credits.ledger import Grant
from services.credits.usage import Dimension, Spending, UsageRequest
from services.errors import DatabaseUnavailable, Forbidden
from services.reasons import Reason

pages = Pages()

# The style sheet has this many chart colours. Any further members share the last colour.
COLOURS = 6

# In English, the CSV's column headings and entry kinds are the names that the API uses.
CSV_COLUMNS = (
    *(N_("time"), N_("kind"), N_("amount"), N_("balance_after")),
    *(N_("member"), N_("book"), N_("expires"), N_("token")),
)
# Nothing reads this tuple. It puts the ledger's kinds in the catalogue of translations.
CSV_KINDS = N_("GRANT"), N_("SEARCH"), N_("EXPIRY"), N_("SYNOPSIS"), N_("ANSWER")
FORMULA_STARTS = tuple("=+-@＝＋－＠")

CREDITS = "/teams/{team}/credits"
CHART_DAYS = 30


class Bar(NamedTuple):
    """One member's part of one day's column in the chart."""

    column: int
    spending: Spending
    colour: int
    top: float  # The bar's top edge, as a percentage of the chart's height, measured from the top.
    height: float


class UsageChart:
    """A stacked bar chart of the credits that each member spent each day."""

    def __init__(self, days: Sequence[date], spending: Sequence[Spending]) -> None:
        self.days, self._spending = days, spending
        by_member, by_day = Counter[str | None](), Counter[date | None]()
        for one in spending:
            by_member[one.user_id] += one.credits
            by_day[one.day] += one.credits
        self.totals = dict(by_member.most_common())
        self.colours = {
            user_id: min(place, COLOURS - 1) for place, user_id in enumerate(self.totals)
        }
        self.peak = max(by_day.values(), default=0)
        # Round the top of the y axis up, so that both it and its midpoint are round numbers.
        step = 2 * 10 ** max(0, len(str(self.peak // 2)) - 1)
        self.top = math.ceil(self.peak / step) * step

    def bars(self) -> Iterator[Bar]:
        columns: dict[date | None, int] = {day: column for column, day in enumerate(self.days)}
        filled = Counter[date | None]()
        for one in sorted(self._spending, key=lambda one: self.colours[one.user_id]):
            filled[one.day] += one.credits
            top, height = 100 - 100 * filled[one.day] / self.top, 100 * one.credits / self.top
            yield Bar(
                columns[one.day], one, self.colours[one.user_id], round(top, 2), round(height, 2)
            )


async def ledger_csv(context: Context, team_id: str) -> AsyncIterator[str]:
    services, caller = context.services, context.caller
    translate = translations(context.language).gettext
    # Without the byte order mark, Excel does not read the file as UTF-8.
    yield "\ufeff" + _csv_lines([map(translate, CSV_COLUMNS)])
    async for page in context.pages(services.ledger.pages, team_id):
        entries = page.items.values()
        users = await services.users.by_id(caller, {one.user_id or "" for one in entries})
        books = await services.library.books(caller, {one.book_id or "" for one in entries})
        yield _csv_lines(
            (
                *(entry.created_at.isoformat(timespec="seconds"), translate(entry.kind.value)),
                *(entry.amount, entry.balance_after),
                person(translate, users[entry.user_id].email)
                if entry.user_id in users
                else entry.user_id,
                books[entry.book_id].title if entry.book_id in books else entry.book_id,
                entry.expires_at and entry.expires_at.isoformat(timespec="seconds"),
                entry.id,
            )
            for entry in entries
        )


def _csv_lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        map(_escape_formula, row) for row in rows
    )
    return text.getvalue()


def _escape_formula(cell: object) -> object:
    """Escape a cell that a spreadsheet would run as a formula."""
    return (
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell
    )


@pages.get(CREDITS)
async def credits_page(context: Context) -> Response:
    services, caller, team = context.services, context.caller, (await context.joined_team()).team
    context.require(Role.ADMIN)
    today = datetime.now(UTC).date()
    days = [today - timedelta(days=back) for back in reversed(range(CHART_DAYS))]
    usage = UsageRequest(frozenset([Dimension.DAY, Dimension.MEMBER]), days[0], today)
    spending = await context.whole_list(
        lambda caller, teams, request: services.usage.pages(caller, teams, usage, request), team.id
    )
    page = await services.ledger.page(caller, team.id, context.page)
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
        allowance=await services.budget.allowance(caller, team.id),
        key=_idempotency_key(context),
    )


@pages.get(f"{CREDITS}.csv")
async def ledger_file(context: Context) -> Response:
    team = (await context.joined_team()).team
    context.require(Role.ADMIN)
    headers = download_headers(f"{team.name}.csv")
    return StreamingResponse(ledger_csv(context, team.id), headers=headers, media_type="text/csv")


@pages.post(CREDITS, credits_page)
async def grant_here(context: Context) -> Response:
    await _grant(context, context["team"])
    return context.redirect(context.request.url.path, "granted")


@pages.get("/operator")
async def operator_page(context: Context) -> Response:
    """Show the operator's forms. An operator can grant credits to a team without being in it."""
    if not context.caller.is_operator:
        raise Forbidden(Reason.OPERATORS_ONLY)
    return context.render("operator", key=_idempotency_key(context))


@pages.post("/operator", operator_page)
async def grant_anywhere(context: Context) -> Response:
    await _grant(context, context.form["teamToken"].strip())
    return context.redirect("/operator", "granted")


@pages.post("/operator/allowance", operator_page)
async def set_allowance(context: Context) -> Response:
    team_id, credits = context.form["teamToken"].strip(), context.form.number("credits") or 0
    await context.services.budget.set_allowance(context.caller, team_id, credits)
    return context.redirect("/operator", "saved")


@pages.post(f"{CREDITS}/warning", credits_page)
async def set_warning(context: Context) -> Response:
    below = context.form.number("warnBelow") or 0
    await context.services.budget.set_warning(context.caller, context["team"], below)
    return context.redirect(CREDITS.format(team=context["team"]), "saved")


def _idempotency_key(context: Context) -> str:
    """Return the idempotency key for the form that grants credits.

    After a database outage the grant may have been made, so the submitted key is used again.
    """
    is_in_doubt = isinstance(context.refusal, DatabaseUnavailable)
    return context.form["key"] if is_in_doubt else secrets.token_hex(8)


async def _grant(context: Context, team_id: str) -> None:
    grant = Grant(team_id, context.form.number("amount") or 0, context.form.end_of_day("expiresAt"))
    await context.services.ledger.grant(context.caller, grant, context.form["key"])
