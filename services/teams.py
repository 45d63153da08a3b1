"""Teams and their members."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, func, select

from models.base import new_token
from models.database import Caller, Database, Transaction, explained
from models.teams import Membership, Role, Team
from services.access import no_such_team, require
from services.errors import Conflict, NotFound
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.validation import clean_label

MEMBERS = Listing(Membership, Membership.team_id, Membership.user_id)
MEMBERSHIPS = Listing(Membership, Membership.user_id, Membership.team_id)


@dataclass(frozen=True)
class JoinedTeam:
    """A team as one of its members sees it."""

    team: Team
    role: Role


@dataclass(frozen=True)
class Teams:
    db: Database
    limits: Limits

    async def create(self, caller: Caller, name: str) -> JoinedTeam:
        team_id, name = new_token("tm"), clean_label(name, "name")
        async with self.db.acting_as(caller) as tx:
            await tx.execute(select(func.create_team(team_id, name)))
            return await joined_team(tx, caller, team_id)

    async def by_id(self, caller: Caller, team_ids: Collection[str]) -> dict[str, JoinedTeam]:
        async with self.db.acting_as(caller) as tx:
            return await joined_teams(tx, caller, team_ids)

    async def mine(self, caller: Caller, request: PageRequest) -> Page[JoinedTeam]:
        async with self.db.acting_as(caller) as tx:
            pages = await MEMBERSHIPS.pages(tx, [caller.user_id], request, self.limits)
            page = pages[caller.user_id]
            teams = await joined_teams(
                tx, caller, [joined.team_id for joined in page.items.values()]
            )
        return page.mapped(lambda joined: teams.get(joined.team_id))

    async def members(
        self, caller: Caller, team_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[Membership]]:
        async with self.db.acting_as(caller) as tx:
            return await MEMBERS.pages(tx, team_ids, request, self.limits)

    async def remove_member(self, caller: Caller, team_id: str, user_id: str) -> JoinedTeam:
        async with self.db.acting_as(caller) as tx:
            joined = await joined_team(tx, caller, team_id)
            member = {"team_id": team_id, "user_id": user_id}
            role = await tx.scalar(select(Membership.role).filter_by(**member))
            if role is None:
                raise NotFound("That user is not in this team. Check the token.", "userToken")
            if user_id != caller.user_id:
                require(joined.role, max(role, Role.ADMIN), "remove this member")
            last_owner = Conflict("This is the team's last owner. Add another one first.")
            with explained(teams_keep_an_owner=last_owner):
                await tx.execute(delete(Membership).filter_by(**member))
        return joined


async def joined_teams(
    tx: Transaction, caller: Caller, team_ids: Collection[str]
) -> dict[str, JoinedTeam]:
    rows = await tx.execute(
        select(Team, Membership.role)
        .join(Membership)
        .where(Team.id.in_(team_ids), Membership.user_id == caller.user_id)
    )
    return {team.id: JoinedTeam(team, role) for team, role in rows}


async def joined_team(tx: Transaction, caller: Caller, team_id: str) -> JoinedTeam:
    teams = await joined_teams(tx, caller, [team_id])
    if not teams:
        raise no_such_team()
    return teams[team_id]
