"""Idempotency keys: a repeat of a request makes no second ledger entry."""

import hashlib
import json
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert

from models.credits import IdempotencyKey
from models.database import Caller, Transaction
from services.errors import Conflict
from services.validation import clean_label

FIELD = "idempotencyKey"
HAS_LAPSED = func.key_has_lapsed(IdempotencyKey.created_at)


@dataclass(frozen=True)
class RetryKey:
    key: str
    arguments_hash: bytes

    @classmethod
    def of(cls, key: str | None, *arguments: object) -> "RetryKey | None":
        if key is None:
            return None
        clean_label(key, FIELD)
        return cls(key, hashlib.sha256(json.dumps(arguments).encode()).digest())

    async def earlier_entry(self, tx: Transaction, caller: Caller, team_id: str) -> str | None:
        """The ledger entry that this request has already made, if any."""
        earlier = await tx.scalar(
            select(IdempotencyKey)
            .filter_by(team_id=team_id, user_id=caller.user_id, key=self.key)
            .where(~HAS_LAPSED)
        )
        if earlier and earlier.arguments_hash != self.arguments_hash:
            raise Conflict("This key was used with other arguments. Use a new key.", FIELD)
        return earlier.entry_id if earlier else None

    async def claim(self, tx: Transaction, caller: Caller, team_id: str, entry_id: str) -> str:
        """The entry that the key stands for: this one, unless another request got there first.

        A repeat that arrives with the first waits here until the first commits or fails.
        """
        fresh = {
            "arguments_hash": self.arguments_hash,
            "entry_id": entry_id,
            "created_at": func.now(),
        }
        claimed = await tx.scalar(
            insert(IdempotencyKey)
            .values(team_id=team_id, user_id=caller.user_id, key=self.key, **fresh)
            .on_conflict_do_update(constraint="idempotency_keys_pkey", set_=fresh, where=HAS_LAPSED)
            .returning(IdempotencyKey.entry_id)
        )
        return claimed or await self.earlier_entry(tx, caller, team_id) or entry_id
