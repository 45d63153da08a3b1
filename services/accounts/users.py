"""Users' accounts: creating, changing, disabling and deleting them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from models.accounts import AccessToken, RateCounter, TokenOrigin, User
from models.base import new_token
from models.database import Database, Transaction, lift_time_limit
from models.engine import constraint_errors
from models.identities import OWNER, Caller
from services.access import require_full_access
from services.accounts.passwords import hash_password, store_password
from services.accounts.rate_limits import PER_ACCOUNT
from services.accounts.tokens import TokenScope, add_token, lock_tokens
from services.errors import Conflict, Forbidden, Invalid, NotFound
from services.jobs import LANGUAGES
from services.reasons import Reason
from services.validation import clean_email, clean_optional

LINK_NAME = "Sign-in link"
LINK_LIFETIME = timedelta(hours=1)


@dataclass(frozen=True)
class Users:
    db: Database

    async def find(self, caller: Caller, user_id: str) -> User | None:
        return (await self.by_id(caller, [user_id])).get(user_id)

    async def by_id(self, caller: Caller, user_ids: Collection[str]) -> dict[str, User]:
        async with self.db.transaction(caller) as tx:
            users = await tx.scalars(select(User).where(User.id.in_(user_ids)))
            return {user.id: user for user in users}

    async def rename(self, caller: Caller, name: str | None) -> User:
        require_full_access(caller)
        name = clean_optional(" ".join((name or "").split()), "displayName", 100)
        async with self.db.transaction(caller) as tx:
            user = await tx.get_one(User, caller.user_id)
            user.name = name
        return user

    async def set_language(
        self, caller: Caller, language: str, *, unless_set: bool = False
    ) -> None:
        """Set the language of the mail that is sent to the caller."""
        require_full_access(caller)
        if language not in LANGUAGES:
            raise Invalid(Reason.UNKNOWN_LANGUAGE, "language")
        async with self.db.transaction(caller) as tx:
            user = await tx.get_one(User, caller.user_id)
            user.language = (unless_set and user.language) or language

    async def create(self, email: str, *, is_operator: bool = False) -> str:
        """Make an account from the command line, and return the secret of its first token."""
        email = clean_email(email)
        async with self.db.transaction(OWNER) as tx:
            user = await add_user(tx, email)
            if user is None:
                raise Conflict(Reason.USER_EXISTS, email=email)
            user.is_operator = is_operator
            return await _command_line_token(tx, user.id)

    async def issue_token(self, email: str) -> str:
        async with self.db.transaction(OWNER) as tx:
            return await _command_line_token(tx, await user_id_of(tx, email))

    async def issue_link(self, email: str) -> str:
        """Create the secret of a single-use sign-in link.

        It is stored as an access token limited to an empty list of books, so it gives no access to
        any book or team.
        """
        async with self.db.transaction(OWNER) as tx:
            user_id, ends = await user_id_of(tx, email), datetime.now(UTC) + LINK_LIFETIME
            nothing = TokenScope(read_only=True, book_ids=[])
            link = await add_token(tx, user_id, LINK_NAME, TokenOrigin.SIGN_IN, nothing, ends)
            return link.secret

    async def reset_password(self, email: str, password: str) -> None:
        """Set a new password, and revoke every access token except those from the command line."""
        password_hash = await hash_password(password)
        async with self.db.transaction(OWNER) as tx:
            user_id = await user_id_of(tx, email)
            await lock_tokens(tx, user_id)
            await store_password(tx, user_id, password_hash)
            tokens = delete(AccessToken).filter_by(user_id=user_id)
            await tx.execute(tokens.where(AccessToken.origin != TokenOrigin.COMMAND_LINE))
            await tx.execute(delete(RateCounter).filter_by(key=PER_ACCOUNT.key(clean_email(email))))

    async def any_exist(self) -> bool:
        async with self.db.transaction(OWNER) as tx:
            return await tx.scalar(select(User.id).limit(1)) is not None


async def add_user(tx: Transaction, email: str) -> User | None:
    """Add a user, or return None if the address already has an account."""
    user = insert(User).values(id=new_token("us"), email=email).on_conflict_do_nothing()
    return await tx.scalar(user.returning(User))


async def user_id_of(tx: Transaction, email: str) -> str:
    user_id = await tx.scalar(select(User.id).filter_by(email=clean_email(email)))
    if user_id is None:
        raise NotFound(Reason.NO_SUCH_ACCOUNT, email=email)
    return user_id


async def _command_line_token(tx: Transaction, user_id: str) -> str:
    return (await add_token(tx, user_id, "Command line", TokenOrigin.COMMAND_LINE)).secret


@dataclass(frozen=True)
class AccountClosure:
    """The disabling and deletion of accounts."""

    db: Database

    async def set_disabled(self, caller: Caller, email: str, *, disabled: bool) -> None:
        """Disable or enable an account.

        Disabling revokes the account's access tokens, but keeps its memberships and its work.
        """
        if not caller.is_operator:
            raise Forbidden(Reason.OPERATORS_ONLY)
        email = clean_email(email)
        async with self.db.transaction(caller) as tx:
            user_id = await tx.scalar(select(func.set_disabled(email, disabled)))
            if user_id is None:
                raise NotFound(Reason.NO_SUCH_ACCOUNT, "email", email=email)
            if user_id == caller.user_id:
                raise Invalid(Reason.DISABLING_ONESELF, "email")

    async def set_disabled_from_command_line(self, email: str, *, disabled: bool) -> None:
        async with self.db.transaction(OWNER) as tx:
            await tx.execute(
                update(User).filter_by(id=await user_id_of(tx, email)).values(is_disabled=disabled)
            )

    async def delete(self, caller: Caller, email: str) -> None:
        """Delete the caller's own account. As confirmation, `email` must be its address."""
        require_full_access(caller)
        async with self.db.transaction(caller) as tx:
            if (await tx.get_one(User, caller.user_id)).email != clean_email(email):
                raise Invalid(Reason.NOT_YOUR_ADDRESS, "email")
            await lift_time_limit(tx)
            with constraint_errors(teams_keep_an_owner=Conflict(Reason.LAST_OWNER_OF_A_TEAM)):
                await tx.execute(select(func.delete_account()))
