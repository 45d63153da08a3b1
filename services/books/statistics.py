"""Word counts. They come from passages, of which a confidential file has none."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import func, or_, select, tuple_

from models.books import FileVersion
from models.database import Database
from models.identities import Caller
from models.index import Passage
from services.text.counting import Counts

TOTALS = [func.coalesce(func.sum(column), 0) for column in (Passage.words, Passage.characters)]


@dataclass(frozen=True)
class Statistics:
    db: Database

    async def of_books(self, caller: Caller, book_ids: Collection[str]) -> dict[str, Counts]:
        """At the last commit."""
        present = Passage.file_id == FileVersion.file_id, Passage.until.is_(None)
        totals = (
            select(FileVersion.book_id, *TOTALS)
            .where(FileVersion.book_id.in_(book_ids), FileVersion.standing_at(None), *present)
            .group_by(FileVersion.book_id)
        )
        async with self.db.transaction(caller) as tx:
            found = {book_id: Counts(*sums) for book_id, *sums in await tx.execute(totals)}
        return {book_id: found.get(book_id, Counts(0, 0)) for book_id in book_ids}

    async def of_versions(
        self, caller: Caller, keys: Collection[tuple[str, int]]
    ) -> dict[tuple[str, int], Counts]:
        """By file and the commit that made the version. Leaves out the confidential ones."""
        key = FileVersion.file_id, FileVersion.since
        is_in_version = (
            (Passage.file_id == FileVersion.file_id)
            & (Passage.since <= FileVersion.since)
            & or_(Passage.until.is_(None), Passage.until > FileVersion.since)
        )
        totals = (
            select(*key, *TOTALS)
            .outerjoin(Passage, is_in_version)
            .where(tuple_(*key).in_(keys), ~FileVersion.confidential)
            .group_by(*key)
        )
        async with self.db.transaction(caller) as tx:
            rows = await tx.execute(totals)
            return {(file_id, since): Counts(*sums) for file_id, since, *sums in rows}
