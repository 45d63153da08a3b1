"""The ledger as CSV."""

import csv
import io
from collections.abc import AsyncIterator, Iterable

from api.console.context import Context
from api.console.language import N_, translations
from api.console.records import person

# In English, these are the API's own names.
COLUMNS = (
    *(N_("time"), N_("kind"), N_("amount"), N_("balance_after")),
    *(N_("member"), N_("book"), N_("expires"), N_("token")),
)
KINDS = N_("GRANT"), N_("SEARCH"), N_("EXPIRY"), N_("SYNOPSIS"), N_("ANSWER")
FORMULA_STARTS = tuple("=+-@＝＋－＠")


async def ledger_csv(context: Context, team_id: str) -> AsyncIterator[str]:
    services, caller = context.services, context.caller
    translate = translations(context.language).gettext
    # Without the mark, Excel does not read it as UTF-8.
    yield "\ufeff" + _lines([map(translate, COLUMNS)])
    async for page in context.pages(services.ledger.pages, team_id):
        entries = page.items.values()
        users = await services.users.by_id(caller, {one.user_id or "" for one in entries})
        books = await services.library.books(caller, {one.book_id or "" for one in entries})
        yield _lines(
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


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def _as_text(cell: object) -> object:
    """So that a spreadsheet does not run a title as a formula."""
    return (
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell
    )
