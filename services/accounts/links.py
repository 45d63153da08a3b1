"""Links that reset a password, or prove an address. Each works once."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, func, select, update

from models.accounts import AccountLink, RateCounter, User
from models.database import Database, Transaction
from models.identities import OWNER, SIGNING_IN, Caller
from services.access import require_full_access
from services.accounts.passwords import hash_password, store_password
from services.accounts.sessions import Session, open_session
from services.accounts.throttle import (
    PER_ACCOUNT,
    PER_ADDRESS,
    Allowance,
    count_attempt,
    forgive_attempt,
)
from services.accounts.tokens import lock_tokens
from services.accounts.users import id_of
from services.errors import Invalid, NotFound
from services.outbox import Letter, queue_mail
from services.reasons import Reason
from services.secrets import hash_secret, new_secret
from services.validation import clean_email

LIFETIME = timedelta(hours=1)
PER_MAILBOX = Allowance(Reason.TOO_MANY_MAILS_TO_ADDRESS, 5, timedelta(hours=1))
PER_ASKER = Allowance(Reason.TOO_MANY_MAILS, 50, timedelta(hours=1))


@dataclass(frozen=True)
class Links:
    db: Database
    sends_mail: bool

    async def request_reset(self, email: str, address: str, language: str) -> None:
        """It never looks for the account, so neither its answer nor its time can tell of one."""
        await self._request(Letter.RESET, clean_email(email), address, language)

    async def request_proof(self, caller: Caller, address: str, language: str) -> None:
        require_full_access(caller)
        async with self.db.transaction(caller) as tx:
            user = await tx.get_one(User, caller.user_id)
        await self._request(Letter.PROOF, user.email, address, language)

    async def issue_reset(self, email: str) -> str:
        """From the command line."""
        async with self.db.transaction(OWNER) as tx:
            return await add_link(tx, await id_of(tx, email), Letter.RESET, was_mailed=False)

    async def check(self, secret: str, purpose: Letter) -> None:
        """Refuse a link that can no longer be used, and leave alone one that can."""
        link = select(AccountLink).filter_by(purpose=purpose, secret_hash=hash_secret(secret))
        async with self.db.transaction(SIGNING_IN) as tx:
            if not await tx.scalar(link.where(AccountLink.expires_at > func.now())):
                raise NotFound(Reason.LINK_UNUSABLE, "secret")

    async def reset(self, secret: str, password: str, address: str) -> Session:
        """Revokes every token that someone who knew the old password could have made."""
        await count_attempt(self.db, PER_ADDRESS, address)
        password_hash = await hash_password(password)
        async with self.db.transaction(SIGNING_IN) as tx:
            user, was_mailed = await _use(tx, secret, Letter.RESET)
            await lock_tokens(tx, user.id)
            await store_password(tx, user.id, password_hash)
            await tx.execute(select(func.end_access(user.id, False)))
            user.is_proved |= was_mailed  # Only now: a sign-in locks the password, then the user.
            await tx.execute(
                update(RateCounter).filter_by(key=PER_ACCOUNT.key(user.email)).values(count=0)
            )
            await forgive_attempt(tx, PER_ADDRESS, address)
            return await open_session(tx, user)

    async def prove(self, caller: Caller, secret: str) -> User:
        """Signed in: otherwise a mailbox's owner could be led to prove a stranger's account."""
        require_full_access(caller)
        async with self.db.transaction(SIGNING_IN) as tx:
            user, _ = await _use(tx, secret, Letter.PROOF)
            if user.id != caller.user_id:
                raise NotFound(Reason.LINK_UNUSABLE, "secret")
            user.is_proved = True
        return user

    async def _request(self, letter: Letter, email: str, address: str, language: str) -> None:
        if not self.sends_mail:
            raise Invalid(Reason.NO_MAIL)
        await count_attempt(self.db, PER_ASKER, address)
        await count_attempt(self.db, PER_MAILBOX, email)
        async with self.db.transaction(SIGNING_IN) as tx:
            await queue_mail(tx, letter, email, language)


async def add_link(tx: Transaction, user_id: str, purpose: Letter, *, was_mailed: bool) -> str:
    secret = new_secret(purpose)
    link = AccountLink(secret_hash=hash_secret(secret), user_id=user_id, purpose=purpose)
    link.was_mailed, link.expires_at = was_mailed, datetime.now(UTC) + LIFETIME
    tx.add(link)
    return secret


async def _use(tx: Transaction, secret: str, purpose: Letter) -> tuple[User, bool]:
    """And whether it was mailed. The account's other links of the kind end with it."""
    links = delete(AccountLink).filter_by(purpose=purpose)
    live = links.filter_by(secret_hash=hash_secret(secret)).where(
        AccountLink.expires_at > func.now()
    )
    if (link := await tx.scalar(live.returning(AccountLink))) is None:
        raise NotFound(Reason.LINK_UNUSABLE, "secret")
    await tx.execute(links.filter_by(user_id=link.user_id))
    return await tx.get_one(User, link.user_id), link.was_mailed
