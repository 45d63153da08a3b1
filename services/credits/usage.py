"""What a team has spent, by day, member or book, and its allowance and low-balance warning."""

import enum
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Date, Executable, Text, cast, func, null, select, update
from sqlalchemy.dialects.postgresql import insert

from models.base import within_days
from models.database import Database, Transaction
from models.engine import constraint_errors
from models.identities import OWNER, Caller
from models.teams import Allowance, EntryKind, LedgerEntry, Role, Team
from services.access import managed_teams, no_such_team, permissions_in
from services.credits.ledger import LARGEST_BALANCE
from services.errors import Forbidden, Invalid
from services.limits import Limits
from services.paging import Page, PageRequest, cursor_at, position_of
from services.reasons import Reason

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
    """One row of a usage report. `day`, `user_id` and `book_id` are None unless grouped by."""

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
        """Return a page of spending for each of the teams that the caller manages."""
        size = request.size(self.limits)
        list_name = f"usage by {sorted(by.name for by in usage.by)}"
        after = position_of(request.after, list_name, str) if request.after is not None else None
        async with self.db.transaction(caller) as tx:
            found: dict[str, dict[str, Spending]] = {
                team: {} for team in await managed_teams(tx, team_ids)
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


@dataclass(frozen=True)
class Budget:
    """A team's monthly allowance, and the balance at which its admins are warned."""

    db: Database

    async def allowance(self, caller: Caller, team_id: str) -> int | None:
        return (await self.allowances(caller, [team_id])).get(team_id)

    async def allowances(self, caller: Caller, team_ids: Collection[str]) -> dict[str, int]:
        """Return the allowances of the teams that have one and that the caller manages."""
        found = select(Allowance.team_id, Allowance.credits).where(
            Allowance.team_id.in_(team_ids), Allowance.credits > 0
        )
        async with self.db.transaction(caller) as tx:
            return dict((await tx.execute(found)).all())

    async def set_allowance(self, caller: Caller, team_id: str, credits: int) -> None:
        """Set the team's monthly allowance, or remove it with 0.

        An increase is granted at once, and a decrease applies from next month.
        """
        async with self.db.transaction(caller) as tx:
            if not caller.is_operator:
                await permissions_in(tx, caller, team_id)
                raise Forbidden(Reason.OPERATORS_ONLY)
            await _set_allowance(tx, team_id, credits)

    async def set_allowance_from_command_line(self, team_id: str, credits: int) -> None:
        async with self.db.transaction(OWNER) as tx:
            await _set_allowance(tx, team_id, credits)

    async def set_warning(self, caller: Caller, team_id: str, below: int) -> None:
        async with self.db.transaction(caller) as tx:
            (await permissions_in(tx, caller, team_id)).require(Role.ADMIN)
            _check_range(below, "warnBelow")
            await tx.execute(update(Team).filter_by(id=team_id).values(warn_below=below))


async def _set_allowance(tx: Transaction, team_id: str, credits: int) -> None:
    """Store the allowance. The database grants it when the balance is next read or spent."""
    _check_range(credits, "credits")
    row = insert(Allowance).values(team_id=team_id, credits=credits)
    with constraint_errors(allowances_team_id_fkey=no_such_team()):
        await tx.execute(
            row.on_conflict_do_update(index_elements=["team_id"], set_={"credits": credits})
        )


def _check_range(credits: int, field: str) -> None:
    if not 0 <= credits <= LARGEST_BALANCE:
        raise Invalid(Reason.OUT_OF_RANGE, field, least=0, most=LARGEST_BALANCE)
