"""The credits ledger. The database keeps the balance equal to its sum, and never negative."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import insert, select

from models.base import new_token
from models.credits import EntryKind, LedgerEntry
from models.database import Caller, Database, Transaction, explained
from models.teams import Team
from services.access import managed, no_such_team, role_in_team
from services.errors import Forbidden, InsufficientCredits, Invalid, TooLarge
from services.idempotency import RetryKey
from services.limits import Limits
from services.paging import Listing, Page, PageRequest

LARGEST_BALANCE = 2**31 - 1  # GraphQL's Int holds no more.
LEDGER = Listing(LedgerEntry, LedgerEntry.team_id, LedgerEntry.number, newest_first=True)


@dataclass(frozen=True)
class Credits:
    db: Database
    limits: Limits

    async def grant(
        self, caller: Caller, team_id: str, amount: int, idempotency_key: str | None = None
    ) -> LedgerEntry:
        async with self.db.acting_as(caller) as tx:
            if not caller.is_operator:
                await role_in_team(tx, caller, team_id)
                raise Forbidden("Only an operator grants credits. Ask who runs this server.")
            key = RetryKey.of(idempotency_key, "grant", amount)
            return await _grant(tx, caller, team_id, amount, key)

    async def grant_from_command_line(self, team_id: str, amount: int) -> LedgerEntry:
        async with self.db.as_owner() as tx:
            return await _grant(tx, None, team_id, amount, None)

    async def ledgers(
        self, caller: Caller, team_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[LedgerEntry]]:
        """By team, for those whose ledger the caller may read."""
        async with self.db.acting_as(caller) as tx:
            return await LEDGER.pages(tx, await managed(tx, team_ids), request, self.limits)


async def check_affordable(
    tx: Transaction, caller: Caller, team_id: str, price: int, key: RetryKey | None
) -> None:
    """Spares the model a search that `charge` would refuse."""
    # The balance is read first: if a twin of this request has spent it, its key is there by now.
    balance = await tx.scalar(select(Team.credit_balance).filter_by(id=team_id)) or 0
    is_repeat = key is not None and await key.earlier_entry(tx, caller, team_id) is not None
    if balance < price and not is_repeat:
        raise _cannot_afford(price)


async def charge(
    tx: Transaction, caller: Caller, team_id: str, book_id: str, price: int, key: RetryKey | None
) -> int:
    """What was charged: the price, or nothing for a repeat."""
    entry_id = new_token("le")
    if price == 0 or (key and await key.claim(tx, caller, team_id, entry_id) != entry_id):
        return 0
    with explained(teams_balance_is_not_negative=_cannot_afford(price)):
        await _post(tx, caller, team_id, entry_id, EntryKind.SEARCH, -price, book_id=book_id)
    return price


async def _grant(
    tx: Transaction, caller: Caller | None, team_id: str, amount: int, key: RetryKey | None
) -> LedgerEntry:
    too_much = TooLarge(f"A balance holds {LARGEST_BALANCE:,} credits. Grant fewer.", "amount")
    if amount < 1:
        raise Invalid("A grant is at least 1 credit.", "amount")
    if amount > LARGEST_BALANCE:
        raise too_much
    entry_id = new_id = new_token("le")
    with explained(
        teams_balance_fits=too_much,
        ledger_entries_team_id_fkey=no_such_team(),
        idempotency_keys_team_id_fkey=no_such_team(),
    ):
        if caller and key:
            entry_id = await key.claim(tx, caller, team_id, new_id)
        if entry_id == new_id:
            await _post(tx, caller, team_id, new_id, EntryKind.GRANT, amount)
    return (await tx.scalars(select(LedgerEntry).filter_by(id=entry_id))).one()


async def _post(
    tx: Transaction,
    caller: Caller | None,
    team_id: str,
    entry_id: str,
    kind: EntryKind,
    amount: int,
    **details: Any,
) -> None:
    user_id = caller.user_id if caller else None
    entry = {"team_id": team_id, "id": entry_id, "kind": kind, "amount": amount, "user_id": user_id}
    await tx.execute(insert(LedgerEntry).values(**entry, **details).inline())


def _cannot_afford(price: int) -> InsufficientCredits:
    return InsufficientCredits(
        f"This search costs {price} credits, and the team has fewer. "
        "Ask an operator for more, or use literal search, which is free."
    )
