"""Follows a book as it changes, by polling.

Each poll is a separate query under row security. A subscription therefore sees changes made by any
process, and raises NotFound after the caller loses access. Unless it is the first poll, a poll that
meets a database outage is simply retried.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TypeVar

from sqlalchemy import func, select

from models.annotations import Comment, Thread
from models.books import Commit
from models.database import Database
from models.engine import is_outage
from models.identities import Caller
from models.queues import Overloaded
from services.access import visible_book
from services.books.contents import audit_reads
from services.books.files import commit_number
from services.indexing.status import Indexes, IndexStatus
from services.limits import Limits
from services.reasons import Reason

POLL_SECONDS = 0.5
# Each poll looks back this far, because a comment's timestamp is the start of its transaction, but
# the comment is not visible until that transaction commits.
COMMENT_LOOKBACK = timedelta(minutes=2)

Seen = TypeVar("Seen")


class BookWatcher:
    def __init__(self, db: Database, indexes: Indexes, limits: Limits) -> None:
        self._db, self._indexes, self._limits = db, indexes, limits
        self._open = Counter[str]()

    async def index(self, caller: Caller, book_id: str) -> AsyncGenerator[IndexStatus, None]:
        """Yield the index's status now, and each time that it changes."""
        last = None
        with self.counted(caller):
            async for status in _keep_polling(lambda: self._indexes.status(caller, book_id)):
                if status != last:
                    yield (last := status)

    async def commits(
        self, caller: Caller, book_id: str, after: str | None
    ) -> AsyncGenerator[Commit, None]:
        """Yield each commit after the commit `after`, in order.

        With None, yield only new commits.
        """
        last: int | None = None

        async def poll() -> list[Commit]:
            nonlocal last
            async with self._db.transaction(caller) as tx:
                book = await visible_book(tx, book_id)
                if last is None:
                    last = await commit_number(tx, book.id, after, "after") or book.head_number
                later = select(Commit).filter_by(book_id=book.id).where(Commit.number > last)
                page = later.order_by(Commit.number).limit(self._limits.max_page_items)
                return list(await tx.scalars(page))

        with self.counted(caller):
            async for commits in _keep_polling(poll):
                for commit in commits:
                    last = commit.number
                    yield commit

    async def comments(
        self, caller: Caller, book_id: str
    ) -> AsyncGenerator[tuple[Comment, Thread], None]:
        """Yield each new comment, with its thread."""
        seen: set[str] | None = None
        last_poll: datetime | None = None

        async def poll() -> list[tuple[Comment, Thread]]:
            nonlocal seen, last_poll
            async with self._db.transaction(caller) as tx:
                book = await visible_book(tx, book_id)
                now = (await tx.scalars(select(func.now()))).one()
                is_recent = Comment.created_at > (last_poll or now) - COMMENT_LOOKBACK
                recent = select(Comment.id).filter_by(book_id=book.id).where(is_recent)
                ids = set(await tx.scalars(recent))
                new = set() if seen is None else ids - seen
                wanted = select(Comment, Thread).join(Thread).where(Comment.id.in_(new))
                found = (await tx.execute(wanted.order_by(Comment.id))).all() if new else []
                await audit_reads(tx, {thread.file_id for _, thread in found})
            seen, last_poll = ids, now  # This comes last, so a failed poll loses nothing.
            return [(comment, thread) for comment, thread in found]

        with self.counted(caller):
            async for found in _keep_polling(poll):
                for comment, thread in found:
                    yield comment, thread

    @contextmanager
    def counted(self, caller: Caller) -> Iterator[None]:
        """Count the block as one of the user's open subscriptions."""
        count = self._open[caller.user_id] + 1
        self._limits.check("max_user_subscriptions", count, Reason.TOO_MANY_SUBSCRIPTIONS)
        self._open[caller.user_id] = count
        try:
            yield
        finally:
            self._open -= Counter([caller.user_id])


async def _keep_polling(poll: Callable[[], Awaitable[Seen]]) -> AsyncIterator[Seen]:
    yield await poll()
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            seen = await poll()
        except Exception as error:
            # Overloaded is retried too, since an outage fills the pool with waiting requests.
            if not is_outage(error) and not isinstance(error, Overloaded):
                raise
        else:
            yield seen
