"""The credit ledger, usage, grants and prices."""

from datetime import date, datetime
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import Node, column, describe_enum, described, resolved
from api.graphql.types.books import Book, load_book
from api.graphql.types.users import User, load_user
from models.teams import EntryKind
from models.teams import LedgerEntry as StoredEntry
from services.credits.ledger import Grant
from services.credits.usage import Dimension, Spending

describe_enum(
    EntryKind,
    "Why a balance changed.",
    "LedgerEntryKind",
    GRANT="An operator added credits.",
    SEARCH="A semantic search was answered.",
    EXPIRY="What was left of a grant ran out.",
    SYNOPSIS="The chat model described a scene.",
    ANSWER="The chat model answered a question.",
)
describe_enum(
    Dimension,
    "What to total usage by.",
    "UsageDimension",
    DAY="The day, in UTC.",
    MEMBER="Who searched.",
    BOOK="The book that was searched.",
)


@strawberry.type(description="One change to a team's credits. It is never altered.")
class LedgerEntry(Node):
    row: strawberry.Private[StoredEntry]

    token: ID = column("id", "Starts with le_.")
    kind: EntryKind = column("kind", "Why the balance changed.")
    amount: int = column("amount", "Positive for a grant, negative for a charge or an expiry.")
    balance_after: int = column("balance_after", "The team's balance with this entry.")
    created_at: datetime = column("created_at", "When it was posted.")
    expires_at: datetime | None = column("expires_at", "When the credits expire, or expired.")

    @resolved("Who searched or granted. Null if the caller may not see them.")
    async def user(self, info: Info) -> User | None:
        return await load_user(info, self.row.user_id)

    @resolved("The book that was searched or described. Null for a search of the whole team.")
    async def book(self, info: Info) -> Book | None:
        return await load_book(info, self.row.book_id) if self.row.book_id else None


@strawberry.type(description="What was spent. Dimensions that were not asked for are null.")
class Usage:
    row: strawberry.Private[Spending]

    day: date | None = column("day", "In UTC.")
    book_token: ID | None = column(
        "book_id", "The book's token, even if the book has been deleted."
    )
    searches: int = column("searches", "How many searches were charged.")
    synopses: int = column(
        "synopses", "How many synopses the chat model wrote. They are not attributed to any member."
    )
    answers: int = column("answers", "How many answers were charged.")
    credits: int = column("credits", "What they all cost.")

    @resolved("Who searched, even if they have left.")
    async def user(self, info: Info) -> User | None:
        return await load_user(info, self.row.user_id)

    @resolved("The book, unless it is deleted.")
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
    idempotency_key: str | None = described(
        "A repeat with the same key, within 24 hours, grants nothing more.", default=None
    )
    expires_at: datetime | None = described(
        "When the credits expire. Credits that expire are spent first.", default=None
    )


@strawberry.type
class CreditMutations:
    @refusable("For operators.")
    async def grant_credits(self, info: Info, input: GrantCreditsInput) -> LedgerEntryResult:
        grant = Grant(input.team_token, input.amount, input.expires_at)
        row = await info.context.services.ledger.grant(
            info.context.caller, grant, input.idempotency_key
        )
        return LedgerEntry(row=row)


@strawberry.type(description="In credits.")
class Prices:
    search: int = described("The price of a semantic search. Literal search is free.")
    precise: int = described("The total price of a semantic search with `precise`.")
    answer: int | None = described("The price of an answer. Null if the server has no chat model.")


@strawberry.type
class PriceQueries:
    @resolved("What searches cost on this server. Null without a token.")
    def prices(self, info: Info) -> Prices | None:
        services = info.context.services
        prices = services.semantic.prices
        answer = prices.answer if services.answers.chat else None
        listed = Prices(search=prices.search, precise=prices.precise, answer=answer)
        return listed if info.context.signed_in else None
