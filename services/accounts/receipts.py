"""Makes form submissions idempotent: a repeat gets the first submission's response."""

import asyncio
import base64
import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta

from cryptography.fernet import Fernet
from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from models.accounts import FormReceipt
from models.database import Database
from models.identities import SIGNING_IN
from services.errors import Conflict
from services.reasons import Reason

# An import may take two minutes. A request that takes longer than this is presumed dead.
LONGEST_WAIT = timedelta(minutes=3)
PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Receipts:
    db: Database

    async def once(self, secret: bytes, act: Callable[[], Awaitable[bytes]]) -> bytes:
        """Run `act` once for a 32-byte secret, and give every repeat the same result.

        If `act` raises, no result is stored, and a repeat runs `act` again.
        """
        key, cipher = _key_and_cipher(secret)
        if sealed := await self._claim_or_wait(key):
            return cipher.decrypt(sealed)
        try:
            answer = await act()
        except Exception:
            async with self.db.transaction(SIGNING_IN) as tx:
                await tx.execute(delete(FormReceipt).filter_by(key=key))
            raise
        async with self.db.transaction(SIGNING_IN) as tx:
            await tx.execute(
                update(FormReceipt).filter_by(key=key).values(sealed=cipher.encrypt(answer))
            )
        return answer

    async def keep(self, secret: bytes, answer: bytes) -> None:
        """Store `answer` under `secret` for `kept` to read.

        It expires as a form's response does.
        """

        async def give() -> bytes:
            return answer

        await self.once(secret, give)

    async def kept(self, secret: bytes) -> bytes | None:
        """Return the response stored under `secret`, or None."""
        key, cipher = _key_and_cipher(secret)
        async with self.db.transaction(SIGNING_IN) as tx:
            sealed = await tx.scalar(select(FormReceipt.sealed).filter_by(key=key))
        return sealed and cipher.decrypt(sealed)

    async def _claim_or_wait(self, key: bytes) -> bytes | None:
        """Claim `key` and return None.

        If another request has already claimed the key, wait for that request's encrypted response
        and return it.
        """
        claim = insert(FormReceipt).values(key=key).on_conflict_do_nothing()
        is_overdue = FormReceipt.created_at < func.now() - LONGEST_WAIT
        while True:
            async with self.db.transaction(SIGNING_IN) as tx:
                if await tx.scalar(claim.returning(FormReceipt.key)):
                    return None
                first = select(FormReceipt.sealed, is_overdue).filter_by(key=key)
                sealed, has_died = (await tx.execute(first)).first() or (None, False)
            if sealed:
                return sealed
            if has_died:
                raise Conflict(Reason.FORM_IN_DOUBT)
            await asyncio.sleep(PAUSE_SECONDS)


def _key_and_cipher(secret: bytes) -> tuple[bytes, Fernet]:
    return hashlib.sha256(secret).digest(), Fernet(base64.urlsafe_b64encode(secret))
