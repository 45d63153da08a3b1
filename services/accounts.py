"""Users and their bearer tokens."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import select, text
from sqlalchemy.dialects.postgresql import insert

from models.accounts import AccessToken, User
from models.base import new_token
from models.database import Caller, Database, Transaction
from services.errors import Conflict, NotFound, Unauthenticated
from services.secrets import hash_secret, new_secret
from services.validation import clean_email

AUTHENTICATE = text("SELECT token_id, user_id, is_operator FROM authenticate(:hash)")


@dataclass(frozen=True)
class Accounts:
    db: Database

    async def authenticate(self, secret: str) -> Caller:
        async with self.db.acting_as(None) as tx:
            found = (await tx.execute(AUTHENTICATE, {"hash": hash_secret(secret)})).first()
        if found is None:
            raise Unauthenticated("This access token is unknown. Check it, or ask for a new one.")
        return Caller(*found)

    async def users(self, caller: Caller, user_ids: Collection[str]) -> dict[str, User]:
        async with self.db.acting_as(caller) as tx:
            users = await tx.scalars(select(User).where(User.id.in_(user_ids)))
            return {user.id: user for user in users}

    async def create_user(self, email: str, *, is_operator: bool = False) -> str:
        """For the operator's command line. Returns the secret of the user's first token."""
        email = clean_email(email)
        user = insert(User).values(id=new_token("us"), email=email, is_operator=is_operator)
        async with self.db.as_owner() as tx:
            user_id = await tx.scalar(user.on_conflict_do_nothing().returning(User.id))
            if user_id is None:
                raise Conflict(
                    f"{email} already has an account. `pasaje user token` gives it a new token."
                )
            return _add_token(tx, user_id)

    async def issue_token(self, email: str) -> str:
        """For the operator's command line."""
        email = clean_email(email)
        async with self.db.as_owner() as tx:
            user_id = await tx.scalar(select(User.id).filter_by(email=email))
            if user_id is None:
                raise NotFound(f"{email} has no account. `pasaje user create` makes one.")
            return _add_token(tx, user_id)

    async def any_exist(self) -> bool:
        async with self.db.as_owner() as tx:
            return await tx.scalar(select(User.id).limit(1)) is not None


def _add_token(tx: Transaction, user_id: str) -> str:
    secret = new_secret("pasaje")
    tx.add(AccessToken(id=new_token("at"), user_id=user_id, secret_hash=hash_secret(secret)))
    return secret
