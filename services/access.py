"""Checks permissions in order to raise clear errors. Row security does the real enforcing."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import func, literal, select

from models.books import Book
from models.database import Transaction
from models.identities import Caller
from models.teams import Membership, Role, RoleType
from services.errors import Forbidden, NotFound
from services.reasons import Reason


@dataclass(frozen=True)
class Permissions:
    """What a caller may do in one team, as limited by both their role and their access token."""

    caller: Caller
    role: Role

    def require(self, needed: Role) -> None:
        if self.role < needed:
            raise Forbidden(Reason.ROLE_TOO_LOW, needed=needed.name, role=self.role.name)
        if needed >= Role.ADMIN:
            require_full_access(self.caller)
        if needed >= Role.WRITER:
            require_writing_token(self.caller)

    @property
    def handles_confidential(self) -> bool:
        return self.role >= Role.ADMIN and self.caller.full_access

    def require_confidential(self, path: str) -> None:
        if not self.handles_confidential:
            raise Forbidden(Reason.CONFIDENTIAL_FILE, path=path)


def require_writing_token(caller: Caller) -> None:
    if caller.read_only:
        raise Forbidden(Reason.TOKEN_READ_ONLY)


def require_full_access(caller: Caller) -> None:
    if not caller.full_access:
        raise Forbidden(Reason.TOKEN_SCOPED)


def no_such_team() -> NotFound:
    return NotFound(Reason.NO_SUCH_TEAM, "teamToken")


def no_such_book() -> NotFound:
    return NotFound(Reason.NO_SUCH_BOOK, "bookToken")


def no_such_member(field: str = "userToken") -> NotFound:
    return NotFound(Reason.NO_SUCH_MEMBER, field)


async def permissions_in(tx: Transaction, caller: Caller, team_id: str) -> Permissions:
    role = await tx.scalar(
        select(Membership.role).filter_by(team_id=team_id, user_id=caller.user_id)
    )
    if role is None:
        raise no_such_team()
    return Permissions(caller, role)


async def managed_teams(tx: Transaction, team_ids: Collection[str]) -> list[str]:
    """Return the ids in `team_ids` of the teams where the caller acts as an owner or admin."""
    mine = await tx.scalar(select(func.my_teams(literal(Role.ADMIN, RoleType))))
    return list(set(mine or []).intersection(team_ids))


async def visible_book(tx: Transaction, book_id: str) -> Book:
    book = await tx.scalar(select(Book).filter_by(id=book_id))
    if book is None:
        raise no_such_book()
    return book


async def book_for(
    tx: Transaction, caller: Caller, book_id: str, needed: Role
) -> tuple[Book, Permissions]:
    """Return the book and the caller's permissions. Raise Forbidden if they lack `needed`."""
    book = await visible_book(tx, book_id)
    permissions = await permissions_in(tx, caller, book.team_id)
    permissions.require(needed)
    return book, permissions
