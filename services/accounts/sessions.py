"""Password sign-up and sign-in, and the links that reset a password or confirm an address."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, and_, delete, func, select, update

from models.accounts import AccessToken, AccountLink, Password, RateCounter, TokenOrigin, User
from models.database import Database, Transaction
from models.identities import OWNER, SIGNING_IN, Caller
from services.access import require_full_access
from services.accounts.passwords import check_length, hash_password, store_password, verify_password
from services.accounts.rate_limits import (
    PER_ACCOUNT,
    PER_ADDRESS,
    RateLimit,
    count_attempt,
    forgive_attempt,
)
from services.accounts.tokens import NewToken, add_token, lock_tokens
from services.accounts.users import LINK_NAME, add_user, user_id_of
from services.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from services.jobs import MailKind, queue_mail
from services.reasons import Reason
from services.secrets import hash_secret, new_secret
from services.teams.invitations import Offer, require_offer, use_invitation
from services.validation import clean_email

SESSION_LIFETIME = timedelta(days=30)
# Single sign-on sessions are short, since the provider does not tell Pasaje when it removes a user.
SSO_LIFETIME = timedelta(hours=12)

RESET_LINK_LIFETIME = timedelta(hours=1)
MAILS_PER_MAILBOX = RateLimit(Reason.TOO_MANY_MAILS_TO_ADDRESS, 5, timedelta(hours=1))
MAILS_PER_IP_ADDRESS = RateLimit(Reason.TOO_MANY_MAILS, 50, timedelta(hours=1))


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
        if await verify_password(password, stored) and user:
            async with self.db.transaction(SIGNING_IN) as tx:
                # With the password row locked, a concurrent password reset either comes first and
                # prevents this session, or waits and then revokes it.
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
        """Create an account for the invited address and accept the invitation, atomically."""
        await count_attempt(self.db, PER_ADDRESS, address)
        password_hash = await hash_password(password)
        async with self.db.transaction(SIGNING_IN) as tx:
            offer = await require_offer(tx, secret)
            if offer.requires_sso:
                raise Forbidden(Reason.TEAM_REQUIRES_SSO)
            session = await _open_account(tx, offer.email, password_hash)
            await forgive_attempt(tx, PER_ADDRESS, address)
            await tx.set_identity(session.caller)
            await use_invitation(tx, secret)
        return session

    async def invited(self, secret: str) -> tuple[Offer, bool]:
        """Return an invitation's details, and whether the invited address has an account."""
        async with self.db.transaction(SIGNING_IN) as tx:
            offer = await require_offer(tx, secret)
            return offer, await tx.scalar(select(User.id).filter_by(email=offer.email)) is not None

    async def follow_link(self, secret: str, address: str) -> Session:
        """Sign in with the secret of a single-use link that the operator issued."""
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
        """Change the password, and end the user's other sessions.

        `current` is not needed if the account has no password yet.
        """
        require_full_access(caller)
        async with self.db.transaction(SIGNING_IN) as tx:
            user = await tx.get_one(User, caller.user_id)
            stored = await tx.scalar(select(Password.hash).filter_by(user_id=user.id))
        check_length(new, "newPassword")
        await count_attempt(self.db, PER_ACCOUNT, user.email)
        wrong = Invalid(Reason.WRONG_CURRENT_PASSWORD, "currentPassword")
        if stored and not await verify_password(current or "", stored):
            raise wrong
        new_hash = await hash_password(new)
        async with self.db.transaction(SIGNING_IN) as tx:
            if await _lock_password(tx, user.id) != stored:
                raise wrong
            await forgive_attempt(tx, PER_ACCOUNT, user.email)
            await store_password(tx, user.id, new_hash)
            sessions = delete(AccessToken).filter_by(user_id=user.id, origin=TokenOrigin.SIGN_IN)
            await tx.execute(sessions.where(AccessToken.id != caller.token_id))
            # Switch to the caller's identity to check that their access token has not just been
            # revoked, which the sign-in role cannot tell.
            await tx.set_identity(caller)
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
    ends = datetime.now(UTC) + SESSION_LIFETIME
    return Session(
        user,
        await add_token(
            tx, user.id, "Sign-in", TokenOrigin.SIGN_IN, expires_at=ends, is_vouched=is_vouched
        ),
    )


async def open_sso_session(tx: Transaction, user: User) -> Session:
    """Open a short session after a single sign-on.

    This also restarts the 30-day validity of the user's other access tokens that stem from single
    sign-on.
    """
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


@dataclass(frozen=True)
class AccountLinks:
    """The single-use links that reset a password or confirm an email address."""

    db: Database
    sends_mail: bool

    async def request_reset(self, email: str, address: str, language: str) -> None:
        """Queue a password reset mail.

        The account is not looked up here, so the response cannot reveal whether it exists.
        """
        await self._request(MailKind.RESET, clean_email(email), address, language)

    async def request_proof(self, caller: Caller, address: str, language: str) -> None:
        """Queue a mail that asks the caller to confirm their address."""
        require_full_access(caller)
        async with self.db.transaction(caller) as tx:
            user = await tx.get_one(User, caller.user_id)
        await self._request(MailKind.PROOF, user.email, address, language)

    async def issue_reset(self, email: str) -> str:
        """Create a password reset link and return its secret, for the operator's command line."""
        async with self.db.transaction(OWNER) as tx:
            return await add_link(tx, await user_id_of(tx, email), MailKind.RESET, was_mailed=False)

    async def check(self, secret: str, purpose: MailKind) -> None:
        """Raise NotFound if the link is no longer usable. Checking does not use the link up."""
        async with self.db.transaction(SIGNING_IN) as tx:
            if not await tx.scalar(select(AccountLink).where(_is_usable_link(secret, purpose))):
                raise NotFound(Reason.LINK_UNUSABLE, "secret")

    async def reset(self, secret: str, password: str, address: str) -> Session:
        """Set a new password with a reset link, and sign in.

        Every access token that could have been obtained with the old password is revoked.
        """
        await count_attempt(self.db, PER_ADDRESS, address)
        password_hash = await hash_password(password)
        async with self.db.transaction(SIGNING_IN) as tx:
            user, was_mailed = await _use_link(tx, secret, MailKind.RESET)
            await lock_tokens(tx, user.id)
            await store_password(tx, user.id, password_hash)
            await tx.execute(select(func.end_access(user.id, False)))
            # Update the user's row after the password's row, because a sign-in locks the two rows
            # in that order.
            user.is_proved |= was_mailed
            await tx.execute(
                update(RateCounter).filter_by(key=PER_ACCOUNT.key(user.email)).values(count=0)
            )
            await forgive_attempt(tx, PER_ADDRESS, address)
            return await open_session(tx, user)

    async def prove(self, caller: Caller, secret: str) -> User:
        """Confirm the caller's email address, with the secret of a mailed link.

        The caller must be signed in to the account. Otherwise the owner of a mailbox could be
        tricked into confirming an account that a stranger made with that address.
        """
        require_full_access(caller)
        async with self.db.transaction(SIGNING_IN) as tx:
            user, _ = await _use_link(tx, secret, MailKind.PROOF)
            if user.id != caller.user_id:
                raise NotFound(Reason.LINK_UNUSABLE, "secret")
            user.is_proved = True
        return user

    async def _request(self, letter: MailKind, email: str, address: str, language: str) -> None:
        if not self.sends_mail:
            raise Invalid(Reason.NO_MAIL)
        await count_attempt(self.db, MAILS_PER_IP_ADDRESS, address)
        await count_attempt(self.db, MAILS_PER_MAILBOX, email)
        async with self.db.transaction(SIGNING_IN) as tx:
            await queue_mail(tx, letter, email, language)


async def add_link(tx: Transaction, user_id: str, purpose: MailKind, *, was_mailed: bool) -> str:
    secret = new_secret(purpose)
    link = AccountLink(secret_hash=hash_secret(secret), user_id=user_id, purpose=purpose)
    link.was_mailed, link.expires_at = was_mailed, datetime.now(UTC) + RESET_LINK_LIFETIME
    tx.add(link)
    return secret


def _is_usable_link(secret: str, purpose: MailKind) -> ColumnElement[bool]:
    return and_(
        AccountLink.purpose == purpose,
        AccountLink.secret_hash == hash_secret(secret),
        AccountLink.expires_at > func.now(),
    )


async def _use_link(tx: Transaction, secret: str, purpose: MailKind) -> tuple[User, bool]:
    """Use up a link, and delete the account's other links for the same purpose.

    Return the link's user, and whether the link was mailed.
    """
    live = delete(AccountLink).where(_is_usable_link(secret, purpose))
    if (link := await tx.scalar(live.returning(AccountLink))) is None:
        raise NotFound(Reason.LINK_UNUSABLE, "secret")
    await tx.execute(delete(AccountLink).filter_by(purpose=purpose, user_id=link.user_id))
    return await tx.get_one(User, link.user_id), link.was_mailed
