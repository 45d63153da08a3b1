"""Invitations: each works once, for its addressee, until it expires or is revoked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import delete, func, select, text

from models.accounts import User
from models.base import new_token
from models.database import Database, Transaction
from models.engine import constraint_errors
from models.identities import Caller
from models.teams import AuditEvent, Invitation, MailStatus, Membership, Role, Team
from services.access import managed_teams, permissions_in, require_full_access
from services.errors import Conflict, Forbidden, Invalid, NotFound, Refusal
from services.jobs import MailKind, queue_mail
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.reasons import Reason
from services.secrets import hash_secret, new_secret
from services.teams.teams import JoinedTeam, check_room_for_a_team, joined_team, lock_members
from services.text.address_lists import listed
from services.validation import (
    check_future,
    clean_addressee,
    clean_label,
)

LIFETIME = timedelta(days=7)
LONGEST_LIST = 500_000
OFFER = text("SELECT * FROM describe_invitation(:hash)")
INVITATIONS = Listing(Invitation, Invitation.team_id, Invitation.id, newest_first=True)


class Offer(NamedTuple):
    """The details of an invitation that are shown to whoever has its secret."""

    email: str
    team: str
    role: Role
    inviter: str
    requires_sso: bool


class Invited(NamedTuple):
    """The outcome of one line in a list of people to invite."""

    line: int
    text: str
    invitation: Invitation | None = None
    secret: str | None = None
    refusal: Refusal | None = None


@dataclass(frozen=True)
class Invitations:
    db: Database
    limits: Limits
    sends_mail: bool = False

    async def create(
        self,
        caller: Caller,
        team_id: str,
        email: str,
        role: Role,
        expires_at: datetime | None,
        language: str = "en",
    ) -> tuple[Invitation, str]:
        """Invite someone, replacing any earlier invitation to the team for that address.

        Return the invitation and its secret, which cannot be retrieved later.
        """
        email, secret = clean_addressee(email), new_secret("invitation")
        check_future(expires_at)
        async with self.db.transaction(caller) as tx:
            await lock_members(tx, team_id)
            permissions = await permissions_in(tx, caller, team_id)
            permissions.require(max(role, Role.ADMIN))
            members = select(Membership).filter_by(team_id=team_id).join(User)
            if await tx.scalar(members.where(User.email == email)):
                raise Conflict(Reason.ALREADY_A_MEMBER, "email", email=email)
            earlier = select(Invitation).filter_by(team_id=team_id, email=email)
            outranks = Invitation.role > permissions.role, Invitation.expires_at > func.now()
            if await tx.scalar(earlier.where(*outranks)):
                raise Forbidden(Reason.INVITED_AS_OWNER, "email", email=email)
            await tx.execute(delete(Invitation).filter_by(team_id=team_id, email=email))
            invitation = Invitation(
                team_id=team_id,
                id=new_token("in"),
                email=email,
                role=role,
                secret_hash=hash_secret(secret),
                invited_by=caller.user_id,
                expires_at=expires_at or datetime.now(UTC) + LIFETIME,
                mail_status=MailStatus.WAITING if self.sends_mail else None,
                mail_failure=None,
            )
            tx.add(invitation)
            if self.sends_mail:
                await self._check_daily_limit(tx, caller)
                await queue_mail(tx, MailKind.INVITATION, invitation.id, language)
        return invitation, secret

    async def create_many(
        self, caller: Caller, team_id: str, people: str, role: Role, language: str
    ) -> list[Invited]:
        """Invite the person on each line of `people`, and return each line's outcome.

        A bad line does not stop the others. A line may name a role, which overrides `role`.
        """
        async with self.db.transaction(caller) as tx:
            (await permissions_in(tx, caller, team_id)).require(max(role, Role.ADMIN))
        clean_label(people, "people", LONGEST_LIST)
        lines = list(listed(people))
        self.limits.check("max_invitations", len(lines), Reason.TOO_MANY_INVITATIONS, "people")
        results, seen = [], set()
        for line, written, own_role in lines:
            try:
                if (email := clean_addressee(written)) in seen:
                    raise Invalid(Reason.LISTED_TWICE, email=email)
                seen.add(email)
                made = await self.create(
                    caller, team_id, email, Role[own_role] if own_role else role, None, language
                )
                results.append(Invited(line, email, *made))
            except Refusal as refusal:
                results.append(Invited(line, written, refusal=refusal))
        return results

    async def resend(
        self, caller: Caller, team_id: str, invitation_id: str, language: str
    ) -> Invitation:
        """Queue an invitation's mail again if it failed, or retry it now if it is still queued."""
        async with self.db.transaction(caller) as tx:
            permissions = await permissions_in(tx, caller, team_id)
            permissions.require(Role.ADMIN)
            is_open = Invitation.expires_at > func.now()
            found = select(Invitation).filter_by(team_id=team_id, id=invitation_id).where(is_open)
            if (invitation := await tx.scalar(found)) is None:
                raise NotFound(Reason.NO_SUCH_INVITATION, "invitationToken")
            permissions.require(invitation.role)
            if not self.sends_mail:
                raise Invalid(Reason.NO_MAIL_FOR_INVITATIONS)
            if invitation.mail_status is MailStatus.SENT:
                raise Conflict(Reason.INVITATION_SENT, email=invitation.email)
            await tx.execute(select(func.resend_invitation(invitation_id, language)))
            await self._check_daily_limit(tx, caller)
            return await tx.scalar(found.execution_options(populate_existing=True)) or invitation

    async def _check_daily_limit(self, tx: Transaction, caller: Caller) -> None:
        """Raise TooLarge if the caller has sent too many invitations in the last 24 hours.

        The count comes from the audit logs of the teams that the caller manages.
        """
        sent = (
            select(func.count())
            .select_from(AuditEvent)
            .filter_by(actor_id=caller.user_id)
            .where(AuditEvent.action.in_(["invitation.created", "invitation.resent"]))
        )
        count = await tx.scalar(sent.where(AuditEvent.created_at > func.now() - timedelta(days=1)))
        self.limits.check("max_invitations", count or 0, Reason.TOO_MANY_INVITATIONS)

    async def accept(self, caller: Caller, secret: str) -> JoinedTeam:
        require_full_access(caller)
        async with self.db.transaction(caller) as tx:
            await check_room_for_a_team(tx, caller, self.limits)
            team_id = await use_invitation(tx, secret)
            if await tx.get(Team, team_id) is None:
                raise Forbidden(Reason.TEAM_REQUIRES_SSO)
            return await joined_team(tx, caller, team_id)

    async def revoke(self, caller: Caller, team_id: str, invitation_id: str) -> None:
        async with self.db.transaction(caller) as tx:
            permissions = await permissions_in(tx, caller, team_id)
            permissions.require(Role.ADMIN)
            invitation = await tx.get(Invitation, (team_id, invitation_id))
            if invitation:
                permissions.require(invitation.role)
            revoke = delete(Invitation).filter_by(team_id=team_id, id=invitation_id)
            if not await tx.scalar(revoke.returning(Invitation.id)):
                raise NotFound(Reason.NO_SUCH_INVITATION, "invitationToken")

    async def page(
        self, caller: Caller, team_id: str, request: PageRequest
    ) -> Page[Invitation] | None:
        return (await self.pages(caller, [team_id], request)).get(team_id)

    async def pages(
        self, caller: Caller, team_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[Invitation]]:
        """Return a page of open invitations for each of the teams that the caller manages."""
        async with self.db.transaction(caller) as tx:
            team_ids, is_open = (
                await managed_teams(tx, team_ids),
                Invitation.expires_at > func.now(),
            )
            return await INVITATIONS.pages(tx, team_ids, request, self.limits, is_open)


async def find_offer(tx: Transaction, secret: str) -> Offer | None:
    """Return the details of the invitation with this secret, or None if it is not usable."""
    for email, team, role, *rest in await tx.execute(OFFER, {"hash": hash_secret(secret)}):
        return Offer(email, team, Role[role], *rest)
    return None


async def require_offer(tx: Transaction, secret: str) -> Offer:
    """Return the details of the invitation with this secret. Raise NotFound if it is unusable."""
    if (offer := await find_offer(tx, secret)) is None:
        raise no_such_invitation()
    return offer


async def use_invitation(tx: Transaction, secret: str) -> str:
    """Accept an invitation as the transaction's caller, and return the team's id."""
    with constraint_errors(memberships_pkey=Conflict(Reason.ALREADY_JOINED)):
        team_id: str | None = await tx.scalar(select(func.accept_invitation(hash_secret(secret))))
    if team_id is None:
        raise no_such_invitation()
    return team_id


def no_such_invitation() -> NotFound:
    return NotFound(Reason.INVITATION_UNUSABLE, "secret")
