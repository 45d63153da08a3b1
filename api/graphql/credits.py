from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.books import Book, load_book
from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import FOR_CACHES, column, described, resolved
from api.graphql.users import User, load_user
from models import credits
from models.credits import EntryKind

strawberry.enum(EntryKind, name="LedgerEntryKind", description="Why a balance changed.")


@strawberry.type(description="One change to a team's credits. It is never altered.")
class LedgerEntry:
    row: strawberry.Private[credits.LedgerEntry]

    id: ID = column("id", FOR_CACHES)
    token: ID = column("id", "Starts with le_.")
    kind: EntryKind = column("kind", "Why the balance changed.")
    amount: int = column("amount", "Positive for a grant, negative for a charge.")
    balance_after: int = column("balance_after", "The team's balance with this entry.")
    created_at: datetime = column("created_at", "When it was posted.")

    @resolved("Who searched or granted. Null if the caller may not see them.")
    async def user(self, info: Info) -> User | None:
        return await load_user(info, self.row.user_id)

    @resolved("The book that was searched.")
    async def book(self, info: Info) -> Book | None:
        return await load_book(info, self.row.book_id) if self.row.book_id else None


LedgerEntryResult = Annotated[
    LedgerEntry | UserError,
    strawberry.union("LedgerEntryResult", description="A ledger entry, or why not."),
]


@strawberry.input(description="Credits for a team.")
class GrantCreditsInput:
    team_token: ID = described("The team. The operator need not be in it.")
    amount: int = described("At least 1.")
    idempotency_key: str | None = described("A repeat within 24 hours adds nothing.", default=None)


@strawberry.type
class CreditMutations:
    @refusable("For operators.")
    async def grant_credits(self, info: Info, input: GrantCreditsInput) -> LedgerEntryResult:
        row = await info.context.services.credits.grant(
            info.context.caller, input.team_token, input.amount, input.idempotency_key
        )
        return LedgerEntry(row=row)
