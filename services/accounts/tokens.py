"""Access tokens: who a request is from, and how much it may do."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete, select, text

from models.accounts import AccessToken, TokenOrigin
from models.base import new_token
from models.books import Book
from models.database import Database, Statement, Transaction, lock
from models.engine import constraint_errors
from models.identities import NOBODY, Caller
from services.access import no_such_book, require_full_access
from services.accounts.rate_limits import RateLimit, count_attempt
from services.errors import Forbidden, Invalid, NotFound, RateLimited, Unauthenticated
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.reasons import Reason
from services.secrets import hash_secret, new_secret
from services.validation import check_future, clean_label

AUTHENTICATE = Statement(text("SELECT * FROM authenticate(:hash, :rate_limit)"))
TOKENS = Listing(AccessToken, AccessToken.user_id, AccessToken.id, newest_first=True)


@dataclass(frozen=True)
class TokenScope:
    """How much a token may do."""

    full_access: bool = False
    read_only: bool = False
    book_ids: Sequence[str] | None = None


FULL_ACCESS = TokenScope(full_access=True)


@dataclass(frozen=True)
class NewToken:
    token: AccessToken
    secret: str


@dataclass(frozen=True)
class Tokens:
    db: Database
    limits: Limits

    async def authenticate(self, secret: str) -> Caller:
        """Return the caller with this secret, and count the request towards their rate limit."""
        arguments = {"hash": hash_secret(secret), "rate_limit": self.limits.rate_limit}
        found = await AUTHENTICATE.rows(self.db.autocommit(NOBODY), **arguments)
        if not found:
            raise Unauthenticated(Reason.TOKEN_INVALID)
        *caller, needs_sso, wait = found[0]
        if wait:
            raise RateLimited(Reason.TOO_MANY_REQUESTS, wait)
        if needs_sso:
            raise Forbidden(Reason.TOKEN_RESTING)
        return Caller(*caller)

    async def admit_anonymous(self, address: str) -> None:
        """Count a request that has no token towards its IP address's rate limit."""
        if self.limits.rate_limit:
            allowance = RateLimit(
                Reason.TOO_MANY_ANONYMOUS_REQUESTS, self.limits.rate_limit, timedelta(minutes=1)
            )
            await count_attempt(self.db, allowance, address)

    async def create(
        self, caller: Caller, name: str, scope: TokenScope, expires_at: datetime | None
    ) -> NewToken:
        require_full_access(caller)
        name = clean_label(name, "name")
        check_future(expires_at)
        if scope.full_access and (scope.read_only or scope.book_ids is not None):
            raise Invalid(Reason.FULL_ACCESS_WITH_LIMITS, "fullAccess")
        async with self.db.transaction(caller) as tx:
            await self.check_scope(tx, caller, scope)
            return await add_token(tx, caller.user_id, name, TokenOrigin.API, scope, expires_at)

    async def check_scope(self, tx: Transaction, caller: Caller, scope: TokenScope) -> None:
        """Prepare to add a token: lock the caller's tokens, and check the books in `scope`."""
        await lock_tokens(tx, caller.user_id)
        if scope.book_ids is not None:
            await self._check_books(tx, scope.book_ids)

    async def mine(self, caller: Caller, request: PageRequest) -> Page[AccessToken]:
        require_full_access(caller)
        async with self.db.transaction(caller) as tx:
            return (await TOKENS.pages(tx, [caller.user_id], request, self.limits))[caller.user_id]

    async def revoke(self, caller: Caller, token_id: str) -> None:
        """Revoke one of the caller's tokens. Any token may revoke itself, to sign out."""
        if token_id != caller.token_id:
            require_full_access(caller)
        async with self.db.transaction(caller) as tx:
            if not await tx.scalar(
                delete(AccessToken).filter_by(id=token_id).returning(AccessToken.id)
            ):
                raise NotFound(Reason.NO_SUCH_ACCESS_TOKEN, "token")

    async def _check_books(self, tx: Transaction, book_ids: Sequence[str]) -> None:
        if not book_ids:
            raise Invalid(Reason.NO_BOOKS_NAMED, "bookTokens")
        self.limits.check("max_page_items", len(book_ids), Reason.TOO_MANY_BOOKS_NAMED)
        if set(await tx.scalars(select(Book.id).where(Book.id.in_(book_ids)))) != set(book_ids):
            raise no_such_book()


async def lock_tokens(tx: Transaction, user_id: str) -> None:
    """Lock a user's access tokens, so that none is created while a password reset revokes them."""
    await lock(tx, f"tokens of {user_id}")


async def add_token(
    tx: Transaction,
    user_id: str,
    name: str,
    origin: TokenOrigin,
    scope: TokenScope = FULL_ACCESS,
    expires_at: datetime | None = None,
    client_id: str | None = None,
    *,
    is_vouched: bool = False,
    confirmed_at: datetime | None = None,
) -> NewToken:
    """Store a new access token, and return it with its secret.

    If the transaction runs as a caller, a trigger copies `is_vouched` and `confirmed_at` from the
    caller's own token.
    """
    secret = new_secret("pasaje")
    token = AccessToken(
        id=new_token("at"),
        user_id=user_id,
        secret_hash=hash_secret(secret),
        name=name,
        origin=origin,
        full_access=scope.full_access,
        read_only=scope.read_only,
        book_ids=None if scope.book_ids is None else sorted(set(scope.book_ids)),
        expires_at=expires_at,
        client_id=client_id,
        is_vouched=is_vouched or origin is TokenOrigin.COMMAND_LINE,
        confirmed_at=confirmed_at,
    )
    tx.add(token)
    with constraint_errors(users_is_disabled=Forbidden(Reason.ACCOUNT_DISABLED)):
        await tx.flush()
    await tx.refresh(token)
    return NewToken(token, secret)
