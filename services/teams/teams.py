"""Teams, and their members' roles and weekly caps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Executable, delete, func, select, tuple_, update

from models.base import new_token
from models.database import Database, Transaction, lift_time_limit, lock
from models.engine import constraint_errors
from models.identities import Caller
from models.index import BookIndex
from models.teams import Membership, Role, Team
from services.access import (
    Permissions,
    no_such_member,
    no_such_team,
    permissions_in,
    require_full_access,
)
from services.credits.ledger import settle_credits
from services.errors import Conflict, Invalid
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.reasons import Reason
from services.validation import check_seen, clean_label

MEMBERSHIPS = Listing(Membership, Membership.user_id, Membership.team_id)

MEMBERS = Listing(Membership, Membership.team_id, Membership.user_id)


@dataclass(frozen=True)
class JoinedTeam:
    """A team, with the caller's permissions in it."""

    team: Team
    permissions: Permissions


@dataclass(frozen=True)
class Teams:
    db: Database
    limits: Limits

    async def create(self, caller: Caller, name: str) -> JoinedTeam:
        require_full_access(caller)
        team_id, name = new_token("tm"), clean_label(name, "name")
        async with self.db.transaction(caller) as tx:
            await check_room_for_a_team(tx, caller, self.limits)
            await tx.execute(select(func.create_team(team_id, name)))
            return await joined_team(tx, caller, team_id)

    async def find(self, caller: Caller, team_id: str) -> JoinedTeam | None:
        return (await self.by_id(caller, [team_id])).get(team_id)

    async def by_id(self, caller: Caller, team_ids: Collection[str]) -> dict[str, JoinedTeam]:
        async with self.db.transaction(caller) as tx:
            await settle_credits(tx, team_ids)
            return await _joined_teams(tx, caller, team_ids)

    async def mine(self, caller: Caller, request: PageRequest) -> Page[JoinedTeam]:
        async with self.db.transaction(caller) as tx:
            pages = await MEMBERSHIPS.pages(tx, [caller.user_id], request, self.limits)
        page = pages[caller.user_id]
        teams = await self.by_id(caller, [joined.team_id for joined in page.items.values()])
        return page.mapped(lambda joined: teams.get(joined.team_id))

    async def only(self, caller: Caller) -> Team:
        """Return the caller's only team. Raise Invalid if the caller has no team or several."""
        teams = [one.team for one in (await self.mine(caller, PageRequest())).items.values()]
        if not teams:
            raise Invalid(Reason.IN_NO_TEAM)
        if len(teams) > 1:
            listed = "; ".join(f"{team.id} ({team.name})" for team in teams)
            raise Invalid(Reason.IN_SEVERAL_TEAMS, teams=listed)
        return teams[0]

    async def rename(
        self, caller: Caller, team_id: str, name: str, seen: str | None = None
    ) -> JoinedTeam:
        async with self.db.transaction(caller) as tx:
            joined = await joined_team(tx, caller, team_id)
            joined.permissions.require(Role.ADMIN)
            check_seen(seen, joined.team.name, name, "name")
            joined.team.name = clean_label(name, "name")
        return joined

    async def delete(self, caller: Caller, team_id: str) -> None:
        """Delete a team, with its books, its ledger and its audit log."""
        async with self.db.transaction(caller) as tx:
            (await permissions_in(tx, caller, team_id)).require(Role.OWNER)
            await lift_time_limit(tx)
            books = select(BookIndex.book_id).filter_by(team_id=team_id).order_by(BookIndex.book_id)
            # Locking these rows waits for book commits in progress.
            await tx.execute(books.with_for_update())
            await tx.execute(delete(Team).filter_by(id=team_id))


async def check_room_for_a_team(tx: Transaction, caller: Caller, limits: Limits) -> None:
    await lock(tx, f"teams of {caller.user_id}")
    count = select(func.count()).select_from(Membership).filter_by(user_id=caller.user_id)
    teams = (await tx.scalars(count)).one() + 1
    limits.check("max_user_teams", teams, Reason.TOO_MANY_TEAMS)


async def joined_team(tx: Transaction, caller: Caller, team_id: str) -> JoinedTeam:
    await settle_credits(tx, [team_id])
    teams = await _joined_teams(tx, caller, [team_id])
    if not teams:
        raise no_such_team()
    return teams[team_id]


async def _joined_teams(
    tx: Transaction, caller: Caller, team_ids: Collection[str]
) -> dict[str, JoinedTeam]:
    rows = await tx.execute(
        select(Team, Membership.role)
        .join(Membership)
        .where(Team.id.in_(team_ids), Membership.user_id == caller.user_id)
    )
    return {team.id: JoinedTeam(team, Permissions(caller, role)) for team, role in rows}


@dataclass(frozen=True)
class Cap:
    """A member's weekly limit on credits."""

    weekly_credits: int | None  # None means no limit.


@dataclass(frozen=True)
class Members:
    db: Database
    limits: Limits

    async def page(self, caller: Caller, team_id: str, request: PageRequest) -> Page[Membership]:
        return (await self.pages(caller, [team_id], request))[team_id]

    async def pages(
        self, caller: Caller, team_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[Membership]]:
        async with self.db.transaction(caller) as tx:
            return await MEMBERS.pages(tx, team_ids, request, self.limits)

    async def spent_this_week(
        self, caller: Caller, keys: Collection[tuple[str, str]]
    ) -> dict[tuple[str, str], int | None]:
        """Return the credits spent this week, by (team, user).

        A value is None unless the user is the caller, or the caller is an owner or admin of the
        team.
        """
        key = Membership.team_id, Membership.user_id
        async with self.db.transaction(caller) as tx:
            rows = await tx.execute(
                select(*key, func.spent_this_week(*key)).where(tuple_(*key).in_(keys))
            )
            return {(team_id, user_id): spent for team_id, user_id, spent in rows}

    async def remove(self, caller: Caller, team_id: str, user_id: str) -> JoinedTeam:
        async with self.db.transaction(caller) as tx:
            joined, role = await _lock_and_find_member(tx, caller, team_id, user_id)
            if user_id == caller.user_id:
                require_full_access(caller)
            else:
                joined.permissions.require(max(role, Role.ADMIN))
            await _execute_keeping_an_owner(
                tx, delete(Membership).filter_by(team_id=team_id, user_id=user_id)
            )
        return joined

    async def change(
        self,
        caller: Caller,
        team_id: str,
        user_id: str,
        *,
        role: Role | None = None,
        cap: Cap | None = None,
        seen: tuple[Role, Cap] | None = None,
    ) -> JoinedTeam:
        """Change a member's role, weekly cap or both, atomically. None leaves a value unchanged."""
        async with self.db.transaction(caller) as tx:
            joined, old_role = await _lock_and_find_member(tx, caller, team_id, user_id)
            joined.permissions.require(max(old_role, role, Role.ADMIN) if role else Role.ADMIN)
            member = update(Membership).filter_by(team_id=team_id, user_id=user_id)
            if seen and role:
                check_seen(seen[0], old_role, role, "role")
            if seen and cap:
                old_cap = select(Membership.weekly_cap).filter_by(team_id=team_id, user_id=user_id)
                check_seen(seen[1], Cap(await tx.scalar(old_cap)), cap, "weeklyCredits")
            if cap and (old_role is Role.OWNER or user_id == caller.user_id):
                joined.permissions.require(Role.OWNER)
            if cap and (cap.weekly_credits or 0) < 0:
                raise Invalid(Reason.NEGATIVE_CAP, "weeklyCredits")
            # Set the cap first, since a caller who lowers their own role could no longer set it.
            if cap:
                await tx.execute(member.values(weekly_cap=cap.weekly_credits))
            if role:
                await _execute_keeping_an_owner(tx, member.values(role=role))
            return await joined_team(tx, caller, team_id)


async def lock_members(tx: Transaction, team_id: str) -> None:
    """Take the lock on a team's membership, so that changes to it run one at a time.

    Each change is then checked against up-to-date roles.
    """
    await lock(tx, f"members of {team_id!a}")


async def _lock_and_find_member(
    tx: Transaction, caller: Caller, team_id: str, user_id: str
) -> tuple[JoinedTeam, Role]:
    await lock_members(tx, team_id)
    joined = await joined_team(tx, caller, team_id)
    role = await tx.scalar(select(Membership.role).filter_by(team_id=team_id, user_id=user_id))
    if role is None:
        raise no_such_member()
    return joined, role


async def _execute_keeping_an_owner(tx: Transaction, change: Executable) -> None:
    last = Conflict(Reason.LAST_OWNER)
    with constraint_errors(teams_keep_an_owner=last):
        await tx.execute(change)
