"""Invitations: each works once, for its addressee, until it expires."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select

from models.accounts import User
from models.base import new_token
from models.database import Caller, Database, explained
from models.teams import Invitation, Membership, Role
from services.access import require, role_in_team
from services.errors import Conflict, NotFound
from services.secrets import hash_secret, new_secret
from services.teams import JoinedTeam, joined_team
from services.validation import clean_email

LIFETIME = timedelta(days=7)


@dataclass(frozen=True)
class Invitations:
    db: Database

    async def create(
        self, caller: Caller, team_id: str, email: str, role: Role
    ) -> tuple[Invitation, str]:
        """The invitation and its secret, which cannot be had again."""
        email, secret = clean_email(email), new_secret("invitation")
        async with self.db.acting_as(caller) as tx:
            own_role = await role_in_team(tx, caller, team_id)
            require(own_role, max(role, Role.ADMIN), f"invite someone as {role.name}")
            members = select(Membership).filter_by(team_id=team_id).join(User)
            if await tx.scalar(members.where(User.email == email)):
                raise Conflict(f"{email} is already in this team.", "email")
            invitation = Invitation(
                team_id=team_id,
                id=new_token("in"),
                email=email,
                role=role,
                secret_hash=hash_secret(secret),
                expires_at=datetime.now(UTC) + LIFETIME,
            )
            tx.add(invitation)
        return invitation, secret

    async def accept(self, caller: Caller, secret: str) -> JoinedTeam:
        async with self.db.acting_as(caller) as tx:
            with explained(memberships_pkey=Conflict("You are already in this team.")):
                team_id = await tx.scalar(select(func.accept_invitation(hash_secret(secret))))
            if team_id is None:
                raise NotFound(
                    "This invitation is unknown, used, expired or for another email address. "
                    "Ask for a new one.",
                    "secret",
                )
            return await joined_team(tx, caller, team_id)
