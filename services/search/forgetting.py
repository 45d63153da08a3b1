"""Empties this process's cache of a book when any process purges a file of it."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from sqlalchemy import select

from models.books import Purge
from models.database import Database
from models.identities import WORKER
from services.search.cache import Cache

SECONDS = 5
TIMES = 2  # A search that was under way may put back what it had read.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Forgetting:
    """No answer waits for this: Postgres has the last word on each."""

    db: Database
    cache: Cache
    forget_answers: Callable[[set[str]], None]  # It is given the books.

    async def run(self) -> None:
        seen = Counter[tuple[str, int]]()
        while True:
            await asyncio.sleep(SECONDS)
            try:
                async with self.db.transaction(WORKER) as tx:
                    purges = (await tx.execute(select(Purge.book_id, Purge.number))).all()
            except Exception as error:
                log.debug("Purges could not be read: %r", error)
                continue
            seen = Counter({(book, number): seen[book, number] + 1 for book, number in purges})
            if books := {book for (book, _), times in seen.items() if times <= TIMES}:
                self.forget_answers(books)
                await self.cache.erase([key for key in self.cache.held() if _book_of(key) in books])


def _book_of(key: Hashable) -> object:
    """An index is kept under its book, and a text under its content and how that is read."""
    return key[0][1] if isinstance(key, tuple) else key
