"""What a team's searches, answers and synopses have cost, by day, member or book."""

import enum
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Date, Executable, Text, cast, func, null, select

from models.base import within_days
from models.credits import EntryKind, LedgerEntry
from models.database import Database
from models.identities import Caller
from services.access import managed
from services.limits import Limits
from services.paging import Page, PageRequest, cursor_at, position_of

CHARGES = EntryKind.SEARCH, EntryKind.SYNOPSIS, EntryKind.ANSWER


class Dimension(enum.Enum):
    DAY = "DAY"
    MEMBER = "MEMBER"
    BOOK = "BOOK"


COLUMNS: dict[Dimension, ColumnElement[Any]] = {
    Dimension.DAY: cast(func.timezone("UTC", LedgerEntry.created_at), Date),
    Dimension.MEMBER: LedgerEntry.user_id.expression,
    Dimension.BOOK: LedgerEntry.book_id.expression,
}


@dataclass(frozen=True)
class UsageRequest:
    by: frozenset[Dimension]
    first_day: date | None
    last_day: date | None


@dataclass(frozen=True)
class Spending:
    """The dimensions that were not asked for are None."""

    day: date | None
    user_id: str | None
    book_id: str | None
    searches: int
    credits: int
    synopses: int = 0
    answers: int = 0


@dataclass(frozen=True)
class Usage:
    db: Database
    limits: Limits

    async def pages(
        self, caller: Caller, team_ids: Sequence[str], usage: UsageRequest, request: PageRequest
    ) -> dict[str, Page[Spending]]:
        """By team, for those that the caller manages."""
        size, list_name = (
            request.size(self.limits),
            f"usage by {sorted(by.name for by in usage.by)}",
        )
        after = position_of(request.after, list_name, str) if request.after is not None else None
        async with self.db.transaction(caller) as tx:
            found: dict[str, dict[str, Spending]] = {
                team: {} for team in await managed(tx, team_ids)
            }
            for team_id, key, *spending in await tx.execute(
                _totals(list(found), usage, after, size + 1)
            ):
                found[team_id][cursor_at(list_name, key)] = Spending(*spending)
            every = (
                await tx.scalars(_totals(list(found), usage, None, 2**31 - 1))
                if request.counted
                else ()
            )
            totals = Counter[str](every)
        return {team_id: Page.cut(rows, size, totals[team_id]) for team_id, rows in found.items()}


def _totals(team_ids: list[str], usage: UsageRequest, after: str | None, most: int) -> Executable:
    columns = [(COLUMNS[by] if by in usage.by else null()).label(by.name) for by in Dimension]
    charges = select(LedgerEntry.team_id, LedgerEntry.kind, LedgerEntry.amount, *columns).where(
        LedgerEntry.team_id.in_(team_ids),
        LedgerEntry.kind.in_(CHARGES),
        *within_days(LedgerEntry.created_at, usage.first_day, usage.last_day),
    )
    entry = charges.subquery().c
    group = [entry[by.name] for by in Dimension]
    key = func.concat_ws(" ", *group, type_=Text).collate("C")
    place = func.row_number().over(partition_by=entry.team_id, order_by=key).label("place")
    searches, synopses, answers = (func.count().filter(entry.kind == kind) for kind in CHARGES)
    figures = searches, -func.sum(entry.amount), synopses, answers
    totals = select(place, entry.team_id, key.label("key"), *group, *figures)
    if after is not None:
        totals = totals.where(key > after)
    place_of_row, *row = totals.group_by(entry.team_id, *group).subquery().c
    return select(*row).where(place_of_row <= most).order_by(place_of_row)
