"""What OAuth keeps: clients, and what each person has granted them. api/oauth has the protocol."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, func, select, update

from models.accounts import AccessToken, OAuthClient, OAuthGrant, TokenOrigin
from models.database import Database
from models.identities import SIGNING_IN, Caller
from services.access import require_full_access
from services.accounts.throttle import Allowance, count_attempt
from services.accounts.tokens import Scope, Tokens, add_token
from services.reasons import Reason
from services.secrets import hash_secret, new_secret

CODE_LIFETIME = timedelta(minutes=5)
SECRET_LIFETIME = timedelta(hours=1)
IDLE_LIFETIME = timedelta(days=90)  # Of a grant, and of a client that has had one.
UNUSED_LIFETIME = timedelta(days=1)  # Of any other client.
REGISTRATIONS = Allowance(Reason.TOO_MANY_REGISTRATIONS, 60, timedelta(hours=1))


class Grant(NamedTuple):
    kept: OAuthGrant
    token: AccessToken


class Renewed(NamedTuple):
    access_secret: str
    refresh_secret: str


@dataclass(frozen=True)
class Grants:
    db: Database
    tokens: Tokens

    async def register(
        self, client_id: str, registration: str, secret: str | None, address: str
    ) -> None:
        await count_attempt(self.db, REGISTRATIONS, address)
        client = OAuthClient(
            id=client_id,
            registration=registration,
            secret_hash=hash_secret(secret) if secret else None,
            expires_at=datetime.now(UTC) + UNUSED_LIFETIME,
        )
        async with self.db.transaction(SIGNING_IN) as tx:
            tx.add(client)

    async def registration(self, client_id: str) -> str | None:
        client = select(OAuthClient.registration).filter_by(id=client_id)
        async with self.db.transaction(SIGNING_IN) as tx:
            return await tx.scalar(client.where(OAuthClient.expires_at > func.now()))

    async def is_client_secret(self, client_id: str, secret: str) -> bool:
        client = select(OAuthClient.id).filter_by(id=client_id, secret_hash=hash_secret(secret))
        async with self.db.transaction(SIGNING_IN) as tx:
            return await tx.scalar(client) is not None

    async def consent(
        self, caller: Caller, client_id: str, name: str, request: str, scope: Scope
    ) -> str:
        """Returns the code. Until that is exchanged, nobody knows the token's secret."""
        require_full_access(caller)
        code, ends = new_secret("code"), datetime.now(UTC) + CODE_LIFETIME
        async with self.db.transaction(caller) as tx:
            await self.tokens.check_scope(tx, caller, scope)
            made = await add_token(
                tx, caller.user_id, name, TokenOrigin.API, scope, ends, client_id
            )
            asked = {"request": request, "may_write": not scope.read_only}
            tx.add(OAuthGrant(token_id=made.token.id, code_hash=hash_secret(code), **asked))
        return code

    async def of_code(self, code: str) -> Grant | None:
        """Also if it has been used."""
        return await self._find(OAuthGrant.code_hash == hash_secret(code))

    async def of_secret(self, secret: str) -> Grant | None:
        """An access token's, or a refresh token's, even one that has been used."""
        is_family = OAuthGrant.family_hash == hash_secret(_family(secret))
        return await self._find(is_family) or await self._find(
            AccessToken.secret_hash == hash_secret(secret)
        )

    async def renew(
        self, token_id: str, refresh_secret: str | None, *, read_only: bool
    ) -> Renewed | None:
        """For the code, or for a refresh token. One that was used before ends the grant."""
        family = _family(refresh_secret or new_secret("refresh"))
        new, now = Renewed(new_secret("pasaje"), f"{family}.{new_secret('r')}"), datetime.now(UTC)
        spent = hash_secret(refresh_secret) if refresh_secret else None
        renewal = {"secret_hash": hash_secret(new.access_secret), "read_only": read_only}
        ends = {"secret_expires_at": now + SECRET_LIFETIME, "expires_at": now + IDLE_LIFETIME}
        async with self.db.transaction(SIGNING_IN) as tx:
            token = update(AccessToken).filter_by(id=token_id).values(renewal | ends)
            client_id = await tx.scalar(token.returning(AccessToken.client_id))  # Which locks it.
            grant = await tx.scalar(select(OAuthGrant).filter_by(token_id=token_id))
            if grant is None or grant.refresh_hash != spent:
                await tx.execute(delete(AccessToken).filter_by(id=token_id))
                return None
            grant.family_hash, grant.refresh_hash = (
                hash_secret(family),
                hash_secret(new.refresh_secret),
            )
            client = update(OAuthClient).filter_by(id=client_id)
            await tx.execute(client.values(expires_at=now + IDLE_LIFETIME))
        return new

    async def end(self, token_id: str) -> None:
        async with self.db.transaction(SIGNING_IN) as tx:
            await tx.execute(delete(AccessToken).filter_by(id=token_id))

    async def _find(self, condition: ColumnElement[bool]) -> Grant | None:
        live = (
            select(OAuthGrant, AccessToken)
            .join(AccessToken)
            .where(AccessToken.expires_at > func.now())
        )
        async with self.db.transaction(SIGNING_IN) as tx:
            found = (await tx.execute(live.where(condition))).first()
        return Grant(*found) if found else None


def _family(refresh_secret: str) -> str:
    return refresh_secret.partition(".")[0]
