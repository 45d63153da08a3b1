"""Which account a person from the identity provider gets, and what a team asks of its members."""

from dataclasses import dataclass

from sqlalchemy import delete, func, select, update

from models.accounts import Identity, Password, User
from models.database import Database, Transaction, lock
from models.identities import SIGNING_IN, Caller
from models.teams import Role
from services.accounts.provider import IdentityProvider, Person
from services.accounts.sessions import Session, open_sso_session
from services.accounts.tokens import lock_tokens
from services.accounts.users import add_user
from services.errors import Conflict, Forbidden, Invalid
from services.limits import Limits
from services.reasons import Reason
from services.teams.teams import JoinedTeam, joined_team
from services.validation import check_seen, clean_email, clean_optional


@dataclass(frozen=True)
class SingleSignOn:
    db: Database
    limits: Limits
    provider: IdentityProvider | None
    open_sign_up: bool

    def required_provider(self) -> IdentityProvider:
        if self.provider is None:
            raise Invalid(Reason.NO_SSO)
        return self.provider

    async def sign_in(self, person: Person, already: Caller | None) -> tuple[Session, bool]:
        """Signs in, and says whether the account's earlier password and tokens were revoked."""
        async with self.db.transaction(SIGNING_IN) as tx:
            await lock(tx, f"identity of {person.subject!a}")
            known = await tx.get(Identity, (person.issuer, person.subject))
            user = (
                await tx.get_one(User, known.user_id) if known else await self._account(tx, person)
            )
            has_ended = not known and await _join(tx, person, user, already)
            identities = update(Identity).filter_by(user_id=user.id)
            await tx.execute(identities.values(domain=person.domain))
            session = await open_sso_session(tx, user)
            await tx.become(session.caller)
            await tx.execute(select(func.join_by_domain(self.limits.max_user_teams)))
        return session, has_ended

    async def awaiting(self, caller: Caller) -> list[str]:
        """The names of the caller's teams that this token does not reach for want of it."""
        async with self.db.transaction(caller) as tx:
            return list(await tx.scalars(select(func.teams_awaiting_sso())))

    async def set_for_team(
        self,
        caller: Caller,
        team_id: str,
        domain: str | None,
        *,
        required: bool,
        seen: tuple[bool, str | None] | None = None,
    ) -> JoinedTeam:
        domain = clean_optional((domain or "").strip().lstrip("@").lower(), "domain")
        async with self.db.transaction(caller) as tx:
            joined = await joined_team(tx, caller, team_id)
            joined.permissions.require(Role.OWNER)
            check_seen(
                seen, (joined.team.requires_sso, joined.team.domain), (required, domain), "required"
            )
            if required or domain:
                self.required_provider()
                if not await tx.scalar(select(func.caller_is_vouched())):
                    raise Forbidden(Reason.TRY_SSO_FIRST, "required")
            own = await tx.scalar(select(func.caller_domain()))
            if domain not in (None, own, joined.team.domain):
                raise Forbidden(Reason.NOT_YOUR_DOMAIN, "domain")
            await tx.execute(select(func.set_single_sign_on(team_id, required, domain)))
            await tx.refresh(joined.team)
        return joined

    async def _account(self, tx: Transaction, person: Person) -> User:
        if person.verified_email is None:
            raise Forbidden(Reason.SSO_ADDRESS_UNVERIFIED)
        email = clean_email(person.verified_email)
        if user := await tx.scalar(select(User).filter_by(email=email)):
            return user
        is_expected = select(func.is_expected(email, person.domain))
        if not (self.open_sign_up or await tx.scalar(is_expected)):
            raise Forbidden(Reason.SSO_NOT_EXPECTED, email=email)
        if (user := await add_user(tx, email)) is None:
            raise Conflict(Reason.ACCOUNT_EXISTS, email=email)
        user.is_proved = True
        return user


async def _join(tx: Transaction, person: Person, user: User, already: Caller | None) -> bool:
    """Whoever can invite can make an account for any address, and may still hold its password."""
    await lock_tokens(tx, user.id)
    if await tx.scalar(select(Identity).filter_by(user_id=user.id, issuer=person.issuer)):
        raise Conflict(Reason.SSO_OTHER_IDENTITY, email=user.email)
    is_theirs = user.is_proved or bool(
        already and already.user_id == user.id and already.full_access
    )
    if not is_theirs:
        await tx.execute(delete(Password).filter_by(user_id=user.id))
        await tx.execute(select(func.end_access(user.id, True)))
    user.is_proved = True
    tx.add(Identity(issuer=person.issuer, subject=person.subject, user_id=user.id))
    return not is_theirs
