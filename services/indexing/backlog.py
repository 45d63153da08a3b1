"""The state of all indexing, for the operator."""

from typing import NamedTuple

from sqlalchemy import select, text

from models.database import Database
from models.identities import WORKER
from models.index import BookIndex
from services.indexing.jobs import ENTRYPOINT
from services.messages import Message, from_json

JOBS = text("""
    SELECT count(*), coalesce(extract(epoch FROM now() - min(created)), 0)
    FROM pgqueuer WHERE entrypoint = :entrypoint
""")


class Backlog(NamedTuple):
    jobs: int
    oldest_seconds: float
    failures: dict[str, Message]  # By book.


async def read_backlog(db: Database) -> Backlog:
    failing = select(BookIndex.book_id, BookIndex.failure).where(BookIndex.failure.is_not(None))
    async with db.transaction(WORKER) as tx:
        jobs, oldest = (await tx.execute(JOBS, {"entrypoint": ENTRYPOINT})).one()
        failures = {book: from_json(why or "") for book, why in await tx.execute(failing)}
    return Backlog(jobs, float(oldest), failures)
