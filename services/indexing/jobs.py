"""Jobs to embed a book. They carry ids, never text."""

from collections.abc import Sequence
from typing import NamedTuple

from pgqueuer import Queries

from models.database import Transaction, driver_connection

ENTRYPOINT = "embed_book"


class Turn(NamedTuple):
    """One job's work on a book.

    The queue takes each turn once, and the worker ends a turn under the book's lock. So a book has
    one job at a time, and a commit that lands as a job finishes still gets another.
    """

    book_id: str
    team_id: str
    number: int

    @property
    def key(self) -> str:
        return f"{self.book_id} {self.team_id} {self.number}"

    @classmethod
    def from_key(cls, key: str) -> "Turn":
        book_id, team_id, number = key.split()
        return cls(book_id, team_id, int(number))


async def enqueue(tx: Transaction, turns: Sequence[Turn]) -> None:
    """In the caller's transaction: the job exists if and only if that commits."""
    await Queries.from_asyncpg_connection(await driver_connection(tx)).enqueue(
        [ENTRYPOINT] * len(turns),
        [turn.key.encode() for turn in turns],
        [0] * len(turns),
        dedupe_key=[turn.key for turn in turns],
        on_conflict="skip",
    )
