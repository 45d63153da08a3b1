"""Single sign-on through an OpenID Connect provider, and a team's settings for it."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import delete, func, select, update

from models.accounts import Password, SignOnIdentity, User
from models.database import Database, Transaction, lock
from models.identities import SIGNING_IN, Caller
from models.teams import Role
from services.accounts.sessions import Session, open_sso_session
from services.accounts.tokens import lock_tokens
from services.accounts.users import add_user
from services.errors import Conflict, Forbidden, Invalid, Unauthenticated
from services.limits import Limits
from services.reasons import Reason
from services.teams.teams import JoinedTeam, joined_team
from services.validation import check_seen, clean_email, clean_optional

PROVIDER_TIMEOUT_SECONDS = 10

log = logging.getLogger(__name__)


class Person(NamedTuple):
    """Someone as the identity provider describes them."""

    issuer: str
    subject: str
    verified_email: str | None
    # Set if the address's domain belongs to an organisation that the provider manages.
    domain: str | None = None


class IdentityProvider:
    """An OpenID Connect provider, reached through Authlib."""

    def __init__(
        self, issuer: str, client_id: str | None, secret: str | None, domains: Collection[str]
    ) -> None:
        """Configure the Authlib client.

        `domains` are the email domains that, according to the operator, this provider manages.
        """
        # Imported late, since most servers have no single sign-on.
        from authlib.integrations.starlette_client import OAuth

        self._domains = domains
        self._client: Any = OAuth().register(
            "provider",
            client_id=client_id,
            client_secret=secret,
            server_metadata_url=f"{issuer}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email profile",
                "code_challenge_method": "S256",
                "timeout": PROVIDER_TIMEOUT_SECONDS,
            },
        )

    async def begin(self, callback: str) -> dict[str, str]:
        """Start a sign-in at the provider.

        Return the `url` to redirect the browser to, and the `state`, `nonce` and `code_verifier` to
        keep for `finish`.
        """
        with _provider_errors_as_refusal():
            return dict(await self._client.create_authorization_url(callback))

    async def finish(self, callback: str, code: str, kept: Mapping[str, str]) -> Person:
        """Exchange the code, and return who signed in. `kept` is what `begin` returned."""
        with _provider_errors_as_refusal():
            token = await self._client.fetch_access_token(
                callback, code=code, code_verifier=kept["code_verifier"]
            )
            claims = about = await self._client.parse_id_token(token, kept["nonce"])
            is_complete = "email" in claims and _verification(claims) is not None
            # Okta's ID token has the email address, but only its userinfo endpoint says whether the
            # address is verified.
            if not is_complete and "userinfo_endpoint" in self._client.server_metadata:
                about = await self._client.userinfo(token=token)
            return self._person(claims, about)

    def _person(self, claims: Mapping[str, Any], about: Mapping[str, Any]) -> Person:
        """Build a `Person` from an ID token's `claims`.

        The email address comes from `about`, which is either the same claims or the userinfo
        response.
        """
        if _verification(about) is None:
            log.warning("The identity provider sent neither email_verified nor xms_edov")
        is_verified = about["sub"] == claims["sub"] and _verification(about)
        if not (is_verified and (email := about.get("email"))):
            return Person(claims["iss"], claims["sub"], None)
        # A verified address proves control of a mailbox, not membership of an organisation.
        # Google's `hd` claim does name the organisation.
        domain, hosted = email.rpartition("@")[2].lower(), claims.get("hd") or about.get("hd") or ""
        is_managed = domain == hosted.lower() or domain in self._domains
        return Person(claims["iss"], claims["sub"], email, domain if is_managed else None)


def _verification(claims: Mapping[str, Any]) -> bool | None:
    """Return whether the email address is verified, or None if the claims do not say.

    Entra ID sends `xms_edov` in place of `email_verified`. Some providers send a boolean as text.
    """
    said = claims.get("email_verified", claims.get("xms_edov"))
    return None if said is None else str(said).lower() in ("true", "1")


@contextmanager
def _provider_errors_as_refusal() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Network, protocol and signature errors share no base class.
        log.warning("Single sign-on failed: %r", error)
        raise Unauthenticated(Reason.SSO_FAILED) from None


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
        """Sign `person` in.

        Return the session, and whether linking the identity revoked the account's earlier password
        and access tokens.
        """
        async with self.db.transaction(SIGNING_IN) as tx:
            await lock(tx, f"identity of {person.subject!a}")
            known = await tx.get(SignOnIdentity, (person.issuer, person.subject))
            user = (
                await tx.get_one(User, known.user_id) if known else await self._account(tx, person)
            )
            was_revoked = not known and await _link_identity(tx, person, user, already)
            identities = update(SignOnIdentity).filter_by(user_id=user.id)
            await tx.execute(identities.values(domain=person.domain))
            session = await open_sso_session(tx, user)
            await tx.set_identity(session.caller)
            await tx.execute(select(func.join_by_domain(self.limits.max_user_teams)))
        return session, was_revoked

    async def awaiting(self, caller: Caller) -> list[str]:
        """Return the names of the caller's teams that reject this token for lack of SSO."""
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
        """Find the account with the person's verified address, or make one if they may join."""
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


async def _link_identity(
    tx: Transaction, person: Person, user: User, already: Caller | None
) -> bool:
    """Link the provider's identity to `user`, and return whether credentials were revoked.

    The account's password and access tokens are revoked unless the account is known to belong to
    this person. Anyone who can invite can create an account for any address, and may still know its
    password.
    """
    await lock_tokens(tx, user.id)
    if await tx.scalar(select(SignOnIdentity).filter_by(user_id=user.id, issuer=person.issuer)):
        raise Conflict(Reason.SSO_OTHER_IDENTITY, email=user.email)
    is_theirs = user.is_proved or bool(
        already and already.user_id == user.id and already.full_access
    )
    if not is_theirs:
        await tx.execute(delete(Password).filter_by(user_id=user.id))
        await tx.execute(select(func.end_access(user.id, True)))
    user.is_proved = True
    tx.add(SignOnIdentity(issuer=person.issuer, subject=person.subject, user_id=user.id))
    return not is_theirs
