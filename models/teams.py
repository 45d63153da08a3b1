"""The tables of teams: members, invitations, groups, the audit log and credits."""

import enum
from datetime import datetime

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Enum,
    FetchedValue,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    UniqueConstraint,
    false,
)
from sqlalchemy.orm import Mapped, mapped_column

from models.accounts import User
from models.base import Base, CreatedAt, Token


class Role(enum.IntEnum):
    """A member's role in a team.

    Each role can do everything that the lower roles can. The database's enum has the same order.
    """

    EDITOR = 1
    WRITER = 2
    ADMIN = 3
    OWNER = 4


RoleType = Enum(Role, name="team_role")


class Team(Base):
    __tablename__ = "teams"
    __table_args__ = (CheckConstraint("credit_balance >= 0", name="balance_is_not_negative"),)

    id: Mapped[Token] = mapped_column(primary_key=True)
    name: Mapped[str]
    # Only the ledger's trigger changes `credit_balance` and `ledger_length`.
    credit_balance: Mapped[int] = mapped_column(server_default="0")
    ledger_length: Mapped[int] = mapped_column(BigInteger, server_default="0")
    created_at: Mapped[CreatedAt]
    requires_sso: Mapped[bool] = mapped_column(server_default=false())
    # Users whose single sign-on confirms this email domain may join the team.
    domain: Mapped[str | None] = mapped_column(index=True)
    warn_below: Mapped[int] = mapped_column(server_default="20")
    was_warned: Mapped[bool] = mapped_column(server_default=false())
    answers_enabled: Mapped[bool] = mapped_column(server_default=false())

    @property
    def credits_are_low(self) -> bool:
        return self.ledger_length > 0 and self.credit_balance < self.warn_below


def team_key() -> Mapped[str]:
    return mapped_column(ForeignKey(Team.id, ondelete="CASCADE"), primary_key=True)


class Membership(Base):
    __tablename__ = "memberships"

    team_id: Mapped[Token] = team_key()
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id), primary_key=True, index=True)
    role: Mapped[Role] = mapped_column(RoleType)
    weekly_cap: Mapped[int | None]
    created_at: Mapped[CreatedAt]


def part_of_membership(user_column: str) -> ForeignKeyConstraint:
    """Make a foreign key that deletes the row when its user leaves the team."""
    return ForeignKeyConstraint(
        ["team_id", user_column], [Membership.team_id, Membership.user_id], ondelete="CASCADE"
    )


class Departure(Base):
    """Someone who left or was removed from a team, and so cannot rejoin by email domain."""

    __tablename__ = "departures"

    team_id: Mapped[Token] = team_key()
    address_hash: Mapped[str] = mapped_column(primary_key=True)


class MailStatus(enum.Enum):
    WAITING = "WAITING"
    SENT = "SENT"
    FAILED = "FAILED"


class Invitation(Base):
    """An invitation to a team. The row is deleted when the invitation is accepted or revoked."""

    __tablename__ = "invitations"
    __table_args__ = (part_of_membership("invited_by"),)

    team_id: Mapped[Token] = team_key()
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    email: Mapped[str]
    role: Mapped[Role] = mapped_column(RoleType)
    secret_hash: Mapped[bytes] = mapped_column(unique=True)
    mailed_hash: Mapped[bytes | None] = mapped_column(unique=True)
    invited_by: Mapped[Token]
    expires_at: Mapped[datetime]
    mail_status: Mapped[MailStatus | None] = mapped_column(Enum(MailStatus, name="mail_status"))
    mail_failure: Mapped[str | None]  # The mail server's final refusal.


class Group(Base):
    __tablename__ = "groups"
    __table_args__ = (UniqueConstraint("team_id", "name"),)

    team_id: Mapped[Token] = team_key()
    id: Mapped[Token] = mapped_column(primary_key=True, unique=True)
    name: Mapped[str]


def part_of_group() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["team_id", "group_id"], [Group.team_id, Group.id], ondelete="CASCADE"
    )


class GroupMember(Base):
    __tablename__ = "group_members"
    __table_args__ = (part_of_group(), part_of_membership("user_id"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    group_id: Mapped[Token] = mapped_column(primary_key=True)
    user_id: Mapped[Token] = mapped_column(primary_key=True, index=True)


class AuditEvent(Base):
    """An entry in a team's audit log. Only the database's own functions write these."""

    __tablename__ = "audit_events"

    team_id: Mapped[Token] = team_key()
    id: Mapped[int] = mapped_column(BigInteger, Identity(), primary_key=True)
    action: Mapped[str]
    actor_id: Mapped[Token | None] = mapped_column(ForeignKey(User.id), index=True)
    subject: Mapped[Token | None]
    # The name of a subject that may no longer exist: an access token, or a deleted book or its
    # file.
    subject_name: Mapped[str | None]
    detail: Mapped[str | None]
    created_at: Mapped[CreatedAt]


class EntryKind(enum.Enum):
    GRANT = "GRANT"
    SEARCH = "SEARCH"
    EXPIRY = "EXPIRY"
    SYNOPSIS = "SYNOPSIS"
    ANSWER = "ANSWER"


class LedgerEntry(Base):
    """A change to a team's credits. Entries are never updated.

    On insert, a trigger updates the team's balance and fills in `number` and `balance_after`.
    """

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
    """The part of a team's balance that expires at one time. The ledger's trigger maintains it."""

    __tablename__ = "expiring_credits"

    team_id: Mapped[Token] = team_key()
    expires_at: Mapped[datetime] = mapped_column(primary_key=True)
    remaining: Mapped[int]


class IdempotencyKey(Base):
    """Links a request to its ledger entry, so that repeating the request adds no second entry."""

    __tablename__ = "idempotency_keys"
    __table_args__ = (Index(None, "created_at"),)

    team_id: Mapped[Token] = team_key()
    user_id: Mapped[Token] = mapped_column(ForeignKey(User.id), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    arguments_hash: Mapped[bytes]
    entry_id: Mapped[Token]
    created_at: Mapped[CreatedAt]
    # For a search, the number of hits asked for so far. Repeating the search for more hits is free.
    hits: Mapped[int | None]


class Allowance(Base):
    """A team's monthly credits.

    The database grants them in the same step in which it deducts expired credits.
    """

    __tablename__ = "allowances"

    team_id: Mapped[Token] = team_key()
    credits: Mapped[int]
    # The credits granted so far this month.
    granted: Mapped[int] = mapped_column(server_default="0")
    ends_at: Mapped[CreatedAt]
