"""Idempotency keys: a repeat of a request makes no second ledger entry."""

import hashlib
import json
from dataclasses import dataclass

from sqlalchemy import bindparam, func, select
from sqlalchemy.dialects.postgresql import insert

from models.credits import IdempotencyKey
from models.database import Runner
from models.direct import Statement
from models.identities import Caller
from services.errors import Conflict
from services.reasons import Reason
from services.validation import clean_label

FIELD = "idempotencyKey"

_HAS_LAPSED = func.key_has_lapsed(IdempotencyKey.created_at)
_WHOSE: dict[str, object] = {
    "team_id": bindparam("team"),
    "user_id": bindparam("user"),
    "key": bindparam("name"),
}
_FRESH = {
    "arguments_hash": bindparam("hash"),
    "entry_id": bindparam("entry"),
    "created_at": func.now(),
}
EARLIER = Statement(
    select(IdempotencyKey.entry_id, IdempotencyKey.arguments_hash, IdempotencyKey.hits)
    .filter_by(**_WHOSE)
    .where(~_HAS_LAPSED)
)
_INSERT = insert(IdempotencyKey).values(**_WHOSE, **_FRESH)
CLAIM = Statement(
    _INSERT.on_conflict_do_update(
        constraint="idempotency_keys_pkey",
        set_={name: _INSERT.excluded[name] for name in _FRESH},
        where=_HAS_LAPSED,
    ).returning(IdempotencyKey.entry_id)
)


@dataclass(frozen=True)
class RetryKey:
    name: str
    arguments_hash: bytes
    hits: int | None = None  # For a search that came with no key.

    @classmethod
    def of(cls, key: str | None, *arguments: object) -> "RetryKey | None":
        if key is None:
            return None
        return cls(clean_label(key, FIELD), _hashed(arguments))

    @classmethod
    def for_further_hits(cls, hits: int, *arguments: object) -> "RetryKey":
        """A client's key is trimmed, so none can start with this space."""
        return cls(f" {_hashed(arguments).hex()[:32]}", b"", hits)

    async def earlier_entry(self, tx: Runner, caller: Caller, team_id: str) -> str | None:
        """The ledger entry that this request has already made, if any."""
        for entry_id, arguments_hash, hits in await EARLIER.rows(
            tx, team=team_id, user=caller.user_id, name=self.name
        ):
            if self.hits is not None and self.hits <= hits:
                return None
            if arguments_hash != self.arguments_hash:
                raise Conflict(Reason.IDEMPOTENCY_KEY_REUSED, FIELD)
            return str(entry_id)
        return None

    async def claim(self, tx: Runner, caller: Caller, team_id: str, entry_id: str) -> str:
        """The entry that the key stands for: this one, unless another request got there first.

        A repeat that arrives with the first waits here until the first commits or fails.
        """
        whose = {"team": team_id, "user": caller.user_id, "name": self.name}
        if await CLAIM.value(tx, **whose, hash=self.arguments_hash, entry=entry_id):
            return entry_id
        return await self.earlier_entry(tx, caller, team_id) or entry_id


def _hashed(arguments: object) -> bytes:
    return hashlib.sha256(json.dumps(arguments).encode()).digest()
