"""What changed: a file's versions, and the differences between two commits."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import select, tuple_

from models.books import Book, Commit, FileVersion
from models.database import Database, Transaction
from models.identities import Caller
from models.queues import Work
from services.access import visible_book
from services.books.contents import check_answer_size, content_key, read_open_contents
from services.books.files import commit_number, format_in
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.text.alignment import ChangeKind, ParagraphChange, paragraph_changes
from services.text.paragraphs import paragraphs

VERSIONS = Listing(FileVersion, FileVersion.file_id, FileVersion.since, newest_first=True)


@dataclass(frozen=True)
class FileChange:
    book: Book
    old: FileVersion | None
    new: FileVersion | None
    file: FileVersion  # The new version, or the old one if the file was removed.

    @property
    def kind(self) -> ChangeKind:
        if self.old is None or self.new is None:
            return ChangeKind.REMOVED if self.old else ChangeKind.ADDED
        return ChangeKind.MOVED if self.old.written_in == self.new.written_in else ChangeKind.EDITED


@dataclass(frozen=True)
class History:
    db: Database
    limits: Limits

    async def versions(
        self, caller: Caller, file_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[FileVersion]]:
        async with self.db.transaction(caller) as tx:
            return await VERSIONS.pages(tx, file_ids, request, self.limits)

    async def commits_of_file(
        self, caller: Caller, file_id: str, request: PageRequest
    ) -> Page[Commit]:
        """List the commits that made a file's versions."""
        versions = (await self.versions(caller, [file_id], request))[file_id]
        keys = [(version.book_id, version.since) for version in versions.items.values()]
        async with self.db.transaction(caller) as tx:
            found = await tx.scalars(
                select(Commit).where(tuple_(Commit.book_id, Commit.number).in_(keys))
            )
            commits = {commit.number: commit for commit in found}
        return versions.mapped(lambda version: commits.get(version.since))

    async def deletions(
        self, caller: Caller, ends: Collection[tuple[str, int]]
    ) -> dict[tuple[str, int], bool]:
        """For each (file id, number of a commit that ended a version), say if it was a deletion."""
        start = FileVersion.file_id, FileVersion.since
        async with self.db.transaction(caller) as tx:
            succeeded = set(await tx.execute(select(*start).where(tuple_(*start).in_(ends))))
        return {end: end not in succeeded for end in ends}

    async def changed_files(
        self,
        caller: Caller,
        book_id: str,
        from_id: str | None,
        to_id: str | None,
        request: PageRequest,
        only_file_id: str | None = None,
    ) -> Page[FileChange]:
        """List the files that differ between two commits, in reading order.

        By default, `to_id` is the last commit and `from_id` is the commit before `to_id`.
        """
        async with self.db.transaction(caller) as tx:
            book = await visible_book(tx, book_id)
            last = await commit_number(tx, book.id, to_id, "to") or book.head_number
            first = await commit_number(tx, book.id, from_id, "from") or last - 1
            old, new = await _only_in(tx, book, first, last), await _only_in(tx, book, last, first)
        changes = [
            FileChange(book, old.get(file_id), new.get(file_id), version)
            for file_id, version in (old | new).items()
            if only_file_id in (None, file_id) and not _is_same(old.get(file_id), new.get(file_id))
        ]
        changes.sort(key=lambda change: (change.file.reading_order, change.file.file_id))
        return Page.of_list(
            "changed files", changes.__getitem__, len(changes), request, self.limits
        )

    async def changed_paragraphs(
        self, caller: Caller, change: FileChange, request: PageRequest
    ) -> Page[ParagraphChange] | None:
        """List a file's changed paragraphs. Return None if either version is confidential."""
        async with self.db.turn(Work.READ, change.book.team_id):
            found = await self._compared(caller, change)
        if found is None:
            return None
        return Page.of_list(
            "changed paragraphs", found.__getitem__, len(found), request, self.limits
        )

    async def _compared(self, caller: Caller, change: FileChange) -> list[ParagraphChange] | None:
        keys = [content_key(version) for version in (change.old, change.new) if version]
        async with self.db.transaction(caller) as tx:
            await check_answer_size(tx, keys, self.limits)
            texts = await read_open_contents(tx, keys)
        if not texts.keys() >= set(keys):
            return None

        def split(version: FileVersion | None) -> list[str]:
            if version is None:
                return []
            found = paragraphs(texts[content_key(version)], format_in(change.book, version.path))
            return [paragraph.text.replace("\r\n", "\n") for paragraph in found]

        return await asyncio.to_thread(
            lambda: paragraph_changes(split(change.old), split(change.new))
        )


async def _only_in(tx: Transaction, book: Book, number: int, other: int) -> dict[str, FileVersion]:
    """Return the versions that commit `number` has and commit `other` lacks, by file id."""
    versions = select(FileVersion).filter_by(team_id=book.team_id, book_id=book.id)
    only_there = FileVersion.current_at(number), ~FileVersion.current_at(other)
    return {version.file_id: version for version in await tx.scalars(versions.where(*only_there))}


def _is_same(old: FileVersion | None, new: FileVersion | None) -> bool:
    return bool(old and new and (old.path, old.written_in) == (new.path, new.written_in))
