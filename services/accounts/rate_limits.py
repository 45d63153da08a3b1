"""Counts attempts in the database, so that a limit holds across processes."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import func, select, update

from models.accounts import RateCounter
from models.database import Database, Transaction
from models.identities import SIGNING_IN
from services.errors import RateLimited
from services.reasons import Reason
from services.secrets import hash_secret


@dataclass(frozen=True)
class RateLimit:
    """A rate limit: how many attempts are allowed in a period."""

    reason: Reason  # The error to report after the attempts are used up.
    attempts: int
    period: timedelta

    def key(self, whose: str) -> bytes:
        return hash_secret(f"{self.reason.name} {whose}")


PER_ACCOUNT = RateLimit(Reason.TOO_MANY_WRONG_PASSWORDS, 10, timedelta(minutes=15))
PER_ADDRESS = RateLimit(Reason.TOO_MANY_SIGN_INS, 100, timedelta(minutes=15))


async def count_attempt(db: Database, allowance: RateLimit, whose: str) -> None:
    """Count an attempt, and raise RateLimited if it exceeds the limit.

    The count has its own transaction, so that it is kept even if the attempt fails.
    """
    count = func.count_attempt(allowance.key(whose), allowance.attempts, allowance.period)
    async with db.transaction(SIGNING_IN) as tx:
        wait = await tx.scalar(select(count))
    if wait:
        raise RateLimited(allowance.reason, wait)


async def forgive_attempt(tx: Transaction, allowance: RateLimit, whose: str) -> None:
    """Subtract a successful attempt from the count, so that only failures use up the limit."""
    counter = update(RateCounter).filter_by(key=allowance.key(whose))
    await tx.execute(counter.values(count=RateCounter.count - 1))
