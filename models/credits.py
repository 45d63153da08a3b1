import enum
from datetime import datetime

from sqlalchemy import BigInteger, CheckConstraint, Enum, FetchedValue, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from models.accounts import User
from models.base import Base, CreatedAt, Token
from models.teams import team_key


class EntryKind(enum.Enum):
    GRANT = "GRANT"
    SEARCH = "SEARCH"
    EXPIRY = "EXPIRY"
    SYNOPSIS = "SYNOPSIS"
    ANSWER = "ANSWER"


class LedgerEntry(Base):
    """Never changed. On insert, a trigger moves the balance and fills in the number after it."""

    __tablename__ = "ledger_entries"
    __table_args__ = (
        CheckConstraint("amount <> 0 AND (amount > 0) = (kind = 'GRANT')", name="sign_fits_kind"),
        Index(None, "team_id", "created_at"),
    )

    team_id: Mapped[Token] = team_key()
    number: Mapped[int] = mapped_column(BigInteger, primary_key=True, server_default=FetchedValue())
    id: Mapped[Token] = mapped_column(unique=True)
    kind: Mapped[EntryKind] = mapped_column(Enum(EntryKind, name="entry_kind"))
    amount: Mapped[int]
    balance_after: Mapped[int] = mapped_column(server_default=FetchedValue())
    user_id: Mapped[Token | None] = mapped_column(ForeignKey(User.id))
    book_id: Mapped[Token | None]  # No foreign key: the entry outlives the book.
    expires_at: Mapped[datetime | None]
    created_at: Mapped[CreatedAt]


class ExpiringCredits(Base):
    """The part of a balance that expires at one moment. The ledger's trigger keeps it."""

    __tablename__ = "expiring_credits"

    team_id: Mapped[Token] = team_key()
    expires_at: Mapped[datetime] = mapped_column(primary_key=True)
    remaining: Mapped[int]


class IdempotencyKey(Base):
    __tablename__ = "idempotency_keys"
    __table_args__ = (Index(None, "created_at"),)

    team_id: Mapped[Token] = team_key()
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    arguments_hash: Mapped[bytes]
    entry_id: Mapped[Token]
    created_at: Mapped[CreatedAt]
    hits: Mapped[int | None]  # How many a search has been given. Asking it for more is free.


class Allowance(Base):
    """The database grants it, as it posts expiries."""

    __tablename__ = "allowances"

    team_id: Mapped[Token] = team_key()
    credits: Mapped[int]
    granted: Mapped[int] = mapped_column(server_default="0")  # In the month that `ends_at`.
    ends_at: Mapped[CreatedAt]
