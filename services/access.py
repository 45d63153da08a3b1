"""Chooses the error for what a caller may not do. Row security is what stops them."""

from collections.abc import Collection

from sqlalchemy import func, literal, select

from models.books import Book
from models.database import Caller, Transaction
from models.teams import Membership, Role, RoleType
from services.errors import Forbidden, NotFound


def no_such_team() -> NotFound:
    return NotFound("There is no such team, or you are not in it. Check the token.", "teamToken")


def no_such_book() -> NotFound:
    return NotFound("There is no such book in your teams. Check the token.", "bookToken")


async def role_in_team(tx: Transaction, caller: Caller, team_id: str) -> Role:
    role = await tx.scalar(
        select(Membership.role).filter_by(team_id=team_id, user_id=caller.user_id)
    )
    if role is None:
        raise no_such_team()
    return role


async def managed(tx: Transaction, team_ids: Collection[str]) -> list[str]:
    """Those of the teams in which the caller is an owner or admin."""
    mine = await tx.scalar(select(func.my_teams(literal(Role.ADMIN, RoleType))))
    return [team_id for team_id in mine or [] if team_id in team_ids]


async def visible_book(tx: Transaction, book_id: str) -> Book:
    book = await tx.scalar(select(Book).filter_by(id=book_id))
    if book is None:
        raise no_such_book()
    return book


def require(role: Role, needed: Role, action: str) -> None:
    if role < needed:
        raise Forbidden(
            f"It takes the role {needed.name} to {action}, and yours is {role.name}. "
            "Ask an owner of the team."
        )
