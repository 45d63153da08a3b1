"""Word counts. They come from passages, of which a confidential file has none."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import func, or_, select, tuple_

from models.books import FileVersion
from models.database import Database
from models.identities import Caller
from models.index import Passage
from services.text.counting import Counts

TOTALS = [func.coalesce(func.sum(column), 0) for column in (Passage.words, Passage.characters)]


class Extent(NamedTuple):
    """Where a file lies in its book, in paragraphs."""

    before: int
    book_length: int

    def share_at(self, paragraph: int) -> float:
        return min(1, (self.before + paragraph) / max(1, self.book_length))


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

    async def extents(self, caller: Caller, book_ids: Collection[str]) -> dict[str, Extent]:
        """By file, for those that the books have now."""
        present = Passage.file_id == FileVersion.file_id, Passage.until.is_(None)
        last = select(func.max(Passage.number)).where(*present).scalar_subquery()
        files = (
            select(FileVersion.book_id, FileVersion.file_id, func.coalesce(last, 0))
            .where(FileVersion.book_id.in_(book_ids), FileVersion.standing_at(None))
            .order_by(FileVersion.reading_order)
        )
        starts, lengths = [], Counter[str]()
        async with self.db.transaction(caller) as tx:
            for book_id, file_id, paragraphs in await tx.execute(files):
                starts.append((book_id, file_id, lengths[book_id]))
                lengths[book_id] += paragraphs
        return {file_id: Extent(before, lengths[book]) for book, file_id, before in starts}
