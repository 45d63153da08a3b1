"""Getting in with a password: joining, signing up, signing in, and changing it."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, func, select

from models.accounts import AccessToken, Password, TokenOrigin, User
from models.database import Database, Transaction
from models.identities import SIGNING_IN, Caller
from services.access import require_full_access
from services.accounts.passwords import check_length, hash_password, is_right, store_password
from services.accounts.throttle import PER_ACCOUNT, PER_ADDRESS, count_attempt, forgive_attempt
from services.accounts.tokens import NewToken, add_token
from services.accounts.users import LINK_NAME, add_user
from services.errors import Conflict, Forbidden, Invalid, Unauthenticated
from services.reasons import Reason
from services.secrets import hash_secret
from services.teams.invitations import Offer, usable, use_invitation
from services.validation import clean_email

LIFETIME = timedelta(days=30)
SSO_LIFETIME = timedelta(hours=12)  # The provider does not tell us when it removes someone.


@dataclass(frozen=True)
class Session:
    user: User
    access: NewToken

    @property
    def caller(self) -> Caller:
        return Caller(self.access.token.id, self.user.id)


@dataclass(frozen=True)
class Sessions:
    db: Database
    open_sign_up: bool

    async def sign_in(self, email: str, password: str, address: str) -> Session:
        email = clean_email(email)
        await count_attempt(self.db, PER_ADDRESS, address)
        await count_attempt(self.db, PER_ACCOUNT, email)
        async with self.db.transaction(SIGNING_IN) as tx:
            user = await tx.scalar(select(User).filter_by(email=email))
            stored = await tx.scalar(select(Password.hash).join(User).where(User.email == email))
        if await is_right(password, stored) and user:
            async with self.db.transaction(SIGNING_IN) as tx:
                # Locked, so that a reset either waits and revokes this session, or prevents it.
                if await _lock_password(tx, user.id) == stored:
                    await forgive_attempt(tx, PER_ADDRESS, address)
                    await forgive_attempt(tx, PER_ACCOUNT, email)
                    return await open_session(tx, user)
        raise Unauthenticated(Reason.WRONG_CREDENTIALS)

    async def sign_up(self, email: str, password: str, address: str) -> Session:
        if not self.open_sign_up:
            raise Forbidden(Reason.SIGN_UP_CLOSED)
        email = clean_email(email)
        await count_attempt(self.db, PER_ADDRESS, address)
        password_hash = await hash_password(password)
        async with self.db.transaction(SIGNING_IN) as tx:
            return await _open_account(tx, email, password_hash)

    async def join(self, secret: str, password: str, address: str) -> Session:
        """Makes an account for an invitation's addressee and accepts it, or does neither."""
        await count_attempt(self.db, PER_ADDRESS, address)
        password_hash = await hash_password(password)
        async with self.db.transaction(SIGNING_IN) as tx:
            offer = await usable(tx, secret)
            if offer.requires_sso:
                raise Forbidden(Reason.TEAM_REQUIRES_SSO)
            session = await _open_account(tx, offer.email, password_hash)
            await forgive_attempt(tx, PER_ADDRESS, address)
            await tx.become(session.caller)
            await use_invitation(tx, secret)
        return session

    async def invited(self, secret: str) -> tuple[Offer, bool]:
        """And whether its addressee has an account."""
        async with self.db.transaction(SIGNING_IN) as tx:
            offer = await usable(tx, secret)
            return offer, await tx.scalar(select(User.id).filter_by(email=offer.email)) is not None

    async def follow_link(self, secret: str, address: str) -> Session:
        """Signs in, once, with the secret of a link that the operator made."""
        await count_attempt(self.db, PER_ADDRESS, address)
        link = delete(AccessToken).filter_by(
            secret_hash=hash_secret(secret), name=LINK_NAME, origin=TokenOrigin.SIGN_IN
        )
        async with self.db.transaction(SIGNING_IN) as tx:
            live = link.where(AccessToken.expires_at > func.now())
            if user_id := await tx.scalar(live.returning(AccessToken.user_id)):
                return await open_session(tx, await tx.get_one(User, user_id), is_vouched=True)
        raise Unauthenticated(Reason.LINK_SPENT)

    async def change_password(self, caller: Caller, current: str | None, new: str) -> User:
        """Signs out everywhere else. An account with no password yet needs no current one."""
        require_full_access(caller)
        async with self.db.transaction(SIGNING_IN) as tx:
            user = await tx.get_one(User, caller.user_id)
            stored = await tx.scalar(select(Password.hash).filter_by(user_id=user.id))
        check_length(new, "newPassword")
        await count_attempt(self.db, PER_ACCOUNT, user.email)
        wrong = Invalid(Reason.WRONG_CURRENT_PASSWORD, "currentPassword")
        if stored and not await is_right(current or "", stored):
            raise wrong
        new_hash = await hash_password(new)
        async with self.db.transaction(SIGNING_IN) as tx:
            if await _lock_password(tx, user.id) != stored:
                raise wrong
            await forgive_attempt(tx, PER_ACCOUNT, user.email)
            await store_password(tx, user.id, new_hash)
            sessions = delete(AccessToken).filter_by(user_id=user.id, origin=TokenOrigin.SIGN_IN)
            await tx.execute(sessions.where(AccessToken.id != caller.token_id))
            await tx.become(caller)  # The role above cannot tell if it still may.
            if await tx.scalar(select(func.caller_with_full_access())) != user.id:
                raise Unauthenticated(Reason.TOKEN_JUST_REVOKED)
        return user


async def _lock_password(tx: Transaction, user_id: str) -> str | None:
    return await tx.scalar(select(Password.hash).filter_by(user_id=user_id).with_for_update())


async def _open_account(tx: Transaction, email: str, password_hash: str) -> Session:
    user = await add_user(tx, email)
    if user is None:
        raise Conflict(Reason.ACCOUNT_EXISTS, email=email)
    await store_password(tx, user.id, password_hash)
    return await open_session(tx, user)


async def open_session(tx: Transaction, user: User, *, is_vouched: bool = False) -> Session:
    ends = datetime.now(UTC) + LIFETIME
    return Session(
        user,
        await add_token(
            tx, user.id, "Sign-in", TokenOrigin.SIGN_IN, expires_at=ends, is_vouched=is_vouched
        ),
    )


async def open_sso_session(tx: Transaction, user: User) -> Session:
    """Opens a short session, and renews the tokens that earlier ones made."""
    now = datetime.now(UTC)
    await tx.execute(select(func.confirm_tokens(user.id)))
    access = await add_token(
        tx,
        user.id,
        "Sign-in",
        TokenOrigin.SIGN_IN,
        expires_at=now + SSO_LIFETIME,
        is_vouched=True,
        confirmed_at=now,
    )
    return Session(user, access)
