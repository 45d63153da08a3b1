"""Groups of members, which owners and admins can give access to restricted books."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select

from models.base import new_token
from models.database import Database, Transaction
from models.engine import constraint_errors
from models.identities import Caller
from models.teams import Group, GroupMember, Membership, Role
from services.access import managed_teams, no_such_member, permissions_in
from services.errors import Conflict, NotFound
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.reasons import Reason
from services.teams.teams import lock_members
from services.validation import check_seen, clean_label

GROUPS = Listing(Group, Group.team_id, Group.id)
MEMBERS = Listing(GroupMember, GroupMember.group_id, GroupMember.user_id)


@dataclass(frozen=True)
class Groups:
    db: Database
    limits: Limits

    async def pages(
        self, caller: Caller, team_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[Group]]:
        async with self.db.transaction(caller) as tx:
            return await GROUPS.pages(tx, await managed_teams(tx, team_ids), request, self.limits)

    async def members(
        self, caller: Caller, group_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[GroupMember]]:
        async with self.db.transaction(caller) as tx:
            return await MEMBERS.pages(tx, group_ids, request, self.limits)

    async def save(
        self,
        caller: Caller,
        team_id: str,
        group_id: str | None,
        name: str,
        user_ids: Collection[str] | None,
        seen: tuple[str, set[str]] | None = None,
    ) -> Group:
        """Update a group, or create one if `group_id` is None.

        If `user_ids` is None, the group's members are left unchanged.
        """
        name = clean_label(name, "name")
        async with self.db.transaction(caller) as tx:
            await _lock_as_admin(tx, caller, team_id)
            group = (
                await _find(tx, team_id, group_id)
                if group_id
                else Group(team_id=team_id, id=new_token("gr"))
            )
            key = {"team_id": team_id, "group_id": group.id}
            present = set(await tx.scalars(select(GroupMember.user_id).filter_by(**key)))
            wanted = present if user_ids is None else set(user_ids)
            check_seen(seen, (group.name, present), (name, wanted), "name")
            if not wanted <= set(
                await tx.scalars(select(Membership.user_id).filter_by(team_id=team_id))
            ):
                raise no_such_member("userTokens")
            group.name = name
            tx.add(group)
            with constraint_errors(groups_team_id_name_key=Conflict(Reason.GROUP_EXISTS, "name")):
                await tx.flush()
            await tx.execute(
                delete(GroupMember)
                .filter_by(**key)
                .where(GroupMember.user_id.in_(present - wanted))
            )
            tx.add_all(GroupMember(**key, user_id=user_id) for user_id in wanted - present)
        return group

    async def delete(self, caller: Caller, team_id: str, group_id: str) -> None:
        async with self.db.transaction(caller) as tx:
            await _lock_as_admin(tx, caller, team_id)
            await tx.delete(await _find(tx, team_id, group_id))


def no_such_group(field: str = "groupToken") -> NotFound:
    return NotFound(Reason.NO_SUCH_GROUP, field)


async def _lock_as_admin(tx: Transaction, caller: Caller, team_id: str) -> None:
    await lock_members(tx, team_id)
    (await permissions_in(tx, caller, team_id)).require(Role.ADMIN)


async def _find(tx: Transaction, team_id: str, group_id: str) -> Group:
    if (group := await tx.get(Group, (team_id, group_id))) is None:
        raise no_such_group()
    return group
