"""The ledger of credits: grants, charges, idempotency keys and the verification of balances.

A database trigger on the ledger maintains the balance, spends the soonest-expiring credits first,
and enforces members' weekly caps.
"""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ARRAY, Boolean, Integer, bindparam, func, literal, select, text
from sqlalchemy.dialects.postgresql import insert

from models.base import TokenType, new_token
from models.database import Database, Runner, Statement, Transaction
from models.engine import constraint_errors
from models.identities import OWNER, Caller
from models.teams import EntryKind, ExpiringCredits, IdempotencyKey, LedgerEntry
from services import metrics
from services.access import managed_teams, no_such_team, permissions_in
from services.errors import (
    CapReached,
    Conflict,
    Forbidden,
    InsufficientCredits,
    Invalid,
    Refusal,
    TooLarge,
)
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.reasons import Reason
from services.validation import check_future, clean_label

KEY_FIELD = "idempotencyKey"

_KEY_HAS_EXPIRED = func.key_has_lapsed(IdempotencyKey.created_at)
_KEY_COLUMNS: dict[str, object] = {
    "team_id": bindparam("team"),
    "user_id": bindparam("user"),
    "key": bindparam("name"),
}
_CLAIM_COLUMNS = {
    "arguments_hash": bindparam("hash"),
    "entry_id": bindparam("entry"),
    "created_at": func.now(),
}
EARLIER_ENTRY = Statement(
    select(IdempotencyKey.entry_id, IdempotencyKey.arguments_hash, IdempotencyKey.hits)
    .filter_by(**_KEY_COLUMNS)
    .where(~_KEY_HAS_EXPIRED)
)
_INSERT_KEY = insert(IdempotencyKey).values(**_KEY_COLUMNS, **_CLAIM_COLUMNS)
CLAIM_KEY = Statement(
    _INSERT_KEY.on_conflict_do_update(
        constraint="idempotency_keys_pkey",
        set_={name: _INSERT_KEY.excluded[name] for name in _CLAIM_COLUMNS},
        where=_KEY_HAS_EXPIRED,
    ).returning(IdempotencyKey.entry_id)
)

LARGEST_BALANCE = 2**31 - 1  # GraphQL's Int holds no more.
LEDGER = Listing(LedgerEntry, LedgerEntry.team_id, LedgerEntry.number, newest_first=True)
OBSTACLE = Statement(text("SELECT obstacle_to_charge(:team, :price)"))
_ENTRY = {
    "team_id": bindparam("team", type_=TokenType),
    "id": bindparam("entry", type_=TokenType),
    "kind": bindparam("entry_kind", type_=LedgerEntry.kind.type),
    "amount": bindparam("credits", type_=Integer),
    "user_id": bindparam("user", type_=TokenType),
    "book_id": bindparam("book", type_=TokenType),
}
_LEAVES_ENOUGH = func.obstacle_to_charge(bindparam("payer"), bindparam("price")).is_(None)
CHARGE = Statement(insert(LedgerEntry).values(_ENTRY).inline().returning(_LEAVES_ENOUGH))
_IS_NEW = func.is_new_search(
    _ENTRY["team_id"], bindparam("name"), bindparam("hits"), _ENTRY["id"], type_=Boolean
)
# Most searches have no idempotency key, and are charged by this one statement. It charges nothing
# and returns no row if the search repeats an earlier one to get more hits.
CHARGE_IF_NEW = Statement(
    insert(LedgerEntry)
    .from_select(list(_ENTRY), select(*_ENTRY.values()).where(_IS_NEW))
    .returning(_LEAVES_ENOUGH)
)

# This is one statement, so that it sees a consistent snapshot of a ledger that is in use.
LEDGER_TOTALS = text(
    """
    WITH entries AS (
        SELECT team_id, number, amount,
               balance_after <> sum(amount) OVER running
                   OR number <> row_number() OVER running AS off
        FROM ledger_entries WINDOW running AS (PARTITION BY team_id ORDER BY number)
    ), ledgers AS (
        SELECT team_id, sum(amount) AS total, count(*) AS length,
               min(number) FILTER (WHERE off) AS first_off
        FROM entries GROUP BY team_id
    )
    SELECT id, credit_balance, coalesce(total, 0), ledger_length - coalesce(length, 0), first_off,
           (SELECT coalesce(sum(remaining), 0) FROM expiring_credits WHERE team_id = teams.id)
    FROM teams LEFT JOIN ledgers ON ledgers.team_id = teams.id ORDER BY id
    """
)


@dataclass(frozen=True)
class RetryKey:
    """An idempotency key, which keeps a repeated request from adding a second ledger entry."""

    name: str
    arguments_hash: bytes
    # The number of hits asked for. Set only for a search whose client sent no key.
    hits: int | None = None

    @classmethod
    def of(cls, key: str | None, *arguments: object) -> "RetryKey | None":
        if key is None:
            return None
        return cls(clean_label(key, KEY_FIELD), _hashed(arguments))

    @classmethod
    def for_further_hits(cls, hits: int, *arguments: object) -> "RetryKey":
        """Build the internal key that makes it free to repeat a search for more hits.

        The key's name starts with a space. Clients' keys are trimmed, so they cannot collide with
        it.
        """
        return cls(f" {_hashed(arguments).hex()[:32]}", b"", hits)

    async def earlier_entry(self, tx: Runner, caller: Caller, team_id: str) -> str | None:
        """Return the id of the ledger entry that this request has already made, if any."""
        for entry_id, arguments_hash, hits in await EARLIER_ENTRY.rows(
            tx, team=team_id, user=caller.user_id, name=self.name
        ):
            if self.hits is not None and self.hits <= hits:
                return None
            if arguments_hash != self.arguments_hash:
                raise Conflict(Reason.IDEMPOTENCY_KEY_REUSED, KEY_FIELD)
            return str(entry_id)
        return None

    async def claim(self, tx: Runner, caller: Caller, team_id: str, entry_id: str) -> str:
        """Claim the key for `entry_id`, and return the id of the entry that holds the key.

        If an earlier request holds the key, that request's entry id is returned.

        If two copies of a request arrive together, the second waits here until the first commits or
        fails.
        """
        whose = {"team": team_id, "user": caller.user_id, "name": self.name}
        if await CLAIM_KEY.value(tx, **whose, hash=self.arguments_hash, entry=entry_id):
            return entry_id
        return await self.earlier_entry(tx, caller, team_id) or entry_id


def _hashed(arguments: object) -> bytes:
    return hashlib.sha256(json.dumps(arguments).encode()).digest()


class Charge(NamedTuple):
    credits: int  # The credits charged: the price, or 0 for a repeated request.
    leaves_enough: bool  # True if another charge of the same price is expected to succeed.


@dataclass(frozen=True)
class Grant:
    team_id: str
    amount: int
    expires_at: datetime | None = None


@dataclass(frozen=True)
class Ledger:
    db: Database
    limits: Limits

    async def grant(
        self, caller: Caller, grant: Grant, idempotency_key: str | None = None
    ) -> LedgerEntry:
        async with self.db.transaction(caller) as tx:
            if not caller.is_operator:
                await permissions_in(tx, caller, grant.team_id)
                raise Forbidden(Reason.NOT_AN_OPERATOR)
            key = RetryKey.of(idempotency_key, "grant", grant.amount, str(grant.expires_at))
            return await _grant(tx, caller, grant, key)

    async def grant_from_command_line(self, grant: Grant) -> LedgerEntry:
        async with self.db.transaction(OWNER) as tx:
            return await _grant(tx, None, grant, None)

    async def page(self, caller: Caller, team_id: str, request: PageRequest) -> Page[LedgerEntry]:
        return (await self.pages(caller, [team_id], request))[team_id]

    async def pages(
        self, caller: Caller, team_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[LedgerEntry]]:
        """Return a page of entries for each of the teams that the caller manages."""
        async with self.db.transaction(caller) as tx:
            return await LEDGER.pages(tx, await managed_teams(tx, team_ids), request, self.limits)

    async def expiring(self, caller: Caller, team_id: str) -> Sequence[ExpiringCredits]:
        """List the credits that will expire, soonest first, if the caller manages the team."""
        parts = (
            select(ExpiringCredits).filter_by(team_id=team_id).order_by(ExpiringCredits.expires_at)
        )
        async with self.db.transaction(caller) as tx:
            return (await tx.scalars(parts)).all()


async def settle_credits(tx: Transaction, team_ids: Collection[str]) -> None:
    """Record the credit expiries and monthly allowances that are due.

    Call this before reading a team, so that its balance is current.
    """
    await tx.execute(select(func.settle_credits(literal(list(team_ids), ARRAY(TokenType())))))


async def check_affordable(
    tx: Runner, caller: Caller, team_id: str, price: int, key: RetryKey | None
) -> None:
    """Raise the error that `charge` would raise, before any model time is spent on the request."""
    # Read the idempotency key after the balance. If another copy of this request has just spent the
    # credits, its key is visible by then.
    obstacle = await OBSTACLE.value(tx, team=team_id, price=price) if price else None
    is_repeat = (
        key is not None
        and (obstacle or key.hits is None)
        and await key.earlier_entry(tx, caller, team_id) is not None
    )
    if obstacle and not is_repeat:
        raise _obstacles(price)[obstacle]


async def charge(
    db: Database,
    caller: Caller,
    team_id: str,
    book_id: str | None,
    price: int,
    key: RetryKey | None,
    kind: EntryKind = EntryKind.SEARCH,
) -> Charge:
    """Charge a team, unless the request is a repeat. The charge is durable once this returns."""
    if price == 0:
        return Charge(0, leaves_enough=False)
    entry_id = new_token("le")
    entry = {"team": team_id, "entry": entry_id, "user": caller.user_id, "book": book_id}
    entry |= {"entry_kind": kind.name}
    amounts = {"credits": -price, "payer": team_id, "price": price}
    with constraint_errors(**_obstacles(price)):
        if key and key.hits is not None:
            values = {"name": key.name, "hits": key.hits, **entry, **amounts}
            leaves_enough = await CHARGE_IF_NEW.value(db.autocommit(caller), **values)
            is_new = leaves_enough is not None
        else:
            async with db.transaction(caller) as tx:
                is_new = not key or await key.claim(tx, caller, team_id, entry_id) == entry_id
                leaves_enough = is_new and await CHARGE.value(tx, **entry, **amounts)
    metrics.CREDITS_CHARGED.inc(price * is_new)
    return Charge(price * is_new, bool(leaves_enough))


async def charge_for_synopsis(tx: Transaction, team_id: str, book_id: str, price: int) -> None:
    """Charge a team for a synopsis, as the worker. It counts towards no member's cap."""
    entry = {"team_id": team_id, "book_id": book_id, "kind": EntryKind.SYNOPSIS, "amount": -price}
    too_few = InsufficientCredits(Reason.TOO_FEW_CREDITS_FOR_SYNOPSIS, price=price)
    if price:
        with constraint_errors(teams_balance_is_not_negative=too_few):
            await tx.execute(insert(LedgerEntry).values(id=new_token("le"), **entry).inline())


def _obstacles(price: int) -> dict[str, Refusal]:
    """Map the name of each constraint that can stop a charge to the error to raise."""
    return {
        "ledger_entries_team_id_fkey": no_such_team(),
        "idempotency_keys_team_id_fkey": no_such_team(),
        "teams_balance_is_not_negative": InsufficientCredits(Reason.TOO_FEW_CREDITS, price=price),
        "memberships_weekly_cap": CapReached(Reason.WEEKLY_CAP_REACHED),
    }


async def _grant(
    tx: Transaction, caller: Caller | None, grant: Grant, key: RetryKey | None
) -> LedgerEntry:
    too_much = TooLarge(Reason.BALANCE_TOO_LARGE, "amount", limit=LARGEST_BALANCE)
    if grant.amount < 1:
        raise Invalid(Reason.GRANT_TOO_SMALL, "amount")
    if grant.amount > LARGEST_BALANCE:
        raise too_much
    entry_id = new_id = new_token("le")
    with constraint_errors(
        teams_balance_fits=too_much,
        ledger_entries_team_id_fkey=no_such_team(),
        idempotency_keys_team_id_fkey=no_such_team(),
    ):
        if caller and key:
            entry_id = await key.claim(tx, caller, grant.team_id, new_id)
        if entry_id == new_id:
            # A repeated request skips this check, as the expiry time may have passed since.
            check_future(grant.expires_at)
            await tx.execute(
                insert(LedgerEntry)
                .values(
                    id=new_id,
                    kind=EntryKind.GRANT,
                    user_id=caller and caller.user_id,
                    **vars(grant),
                )
                .inline()
            )
    return (await tx.scalars(select(LedgerEntry).filter_by(id=entry_id))).one()


async def verify_ledgers(db: Database) -> tuple[int, list[str]]:
    """Check every balance against its ledger. Return the number of teams, and the faults."""
    async with db.transaction(OWNER) as tx:
        teams = (await tx.execute(LEDGER_TOTALS)).all()
    faults = []
    for team_id, balance, total, missing, first_off, expiring in teams:
        if balance != total:
            faults.append(f"{team_id}: the balance is {balance}, but the ledger sums to {total}.")
        if missing:
            faults.append(f"{team_id}: the ledger's length is off by {missing}.")
        if first_off is not None:
            faults.append(f"{team_id}: entry {first_off} does not follow from those before it.")
        if expiring > balance:
            faults.append(
                f"{team_id}: {expiring} credits are to expire, of a balance of {balance}."
            )
    return len(teams), faults
