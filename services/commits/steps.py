"""The way of a commit, from top to bottom. All of it is one transaction, under the book's lock."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import select

from models.books import Commit
from services.books.edits import Edit
from services.books.files import tree_at
from services.books.locking import LockedBook
from services.books.storage import room_for
from services.comments.anchors import anchor_unsealed, move_anchors
from services.commits.binding import check_binding
from services.commits.changes import Change, clean_changes
from services.commits.conflicts import check_not_blind
from services.commits.fingerprints import add_fingerprints, trim_fingerprints
from services.commits.marks import needs_an_admin, refusal_of, with_marks, without_confidential
from services.commits.packing import freed_by, pack_replaced
from services.commits.planning import check_paths_are_free, plan
from services.commits.versions import add_commit, set_marks, write_versions
from services.indexing.bookkeeping import take_stock
from services.indexing.following import index_paragraphs, index_unmarked_synopses
from services.limits import Limits
from services.scenes.following import follow_synopses, seal_synopses
from services.validation import clean_label

LONGEST_MESSAGE = 10_000


@dataclass(frozen=True)
class Outcome:
    """Of a change to many files."""

    commit: Commit | None  # None if there was nothing to change.
    skipped: list[str]  # The paths that were left alone for being confidential.
    edits: Sequence[Edit] = ()  # Those that were made.

    @cached_property
    def made(self) -> dict[str, Edit]:
        return {edit.file_id: edit for edit in self.edits}

    def skips(self, edit: Edit) -> bool:
        return (edit.supersedes or edit.flips_mark) and edit.file_id not in self.made


@dataclass(frozen=True)
class Committer(LockedBook):
    limits: Limits
    index_on_commit: bool

    async def commit(
        self, message: str, changes: Sequence[Change], base: int | None = None
    ) -> Commit:
        return await self.record(message, await self.plan(changes, base))

    async def commit_from(
        self, base_commit_id: str | None, message: str, changes: Sequence[Change]
    ) -> Commit:
        """Commits whole texts that a caller sends, which may be older than the book's."""
        base = await self.number_of(base_commit_id)
        edits = await self.plan(changes, base)
        is_made = not any(edit.supersedes or edit.flips_mark for edit in edits)
        if base and is_made and (first := await self._sent_before(base, message, changes)):
            return first
        return await self.record(message, edits, is_blind=base_commit_id is None)

    async def _sent_before(
        self, base: int, message: str, changes: Sequence[Change]
    ) -> Commit | None:
        """Find the caller's commit that made these changes, whose answer may have been lost."""
        head = await tree_at(self.tx, self.book, None)
        written = [head[one.target].since for one in changes if one.target and one.target in head]
        same = select(Commit).filter_by(
            book_id=self.book.id,
            author_id=self.permissions.caller.user_id,
            message=clean_label(message, "message", LONGEST_MESSAGE),
        )
        since = same.where(Commit.number >= max([base + 1, *written]))
        return await self.tx.scalar(since.order_by(Commit.number).limit(1))

    async def plan(self, changes: Sequence[Change], base: int | None = None) -> list[Edit]:
        cleaned = await asyncio.to_thread(clean_changes, changes, self.limits)
        return await plan(self.tx, self.book, self.permissions, cleaned, base, self.limits)

    async def record(
        self, message: str, edits: Sequence[Edit], *, is_blind: bool = False
    ) -> Commit:
        """Makes the commit. It is refused if a file is confidential and the caller no admin."""
        edits = await with_marks(self, edits)
        if not self.permissions.handles_confidential:
            for edit in filter(needs_an_admin, edits):
                raise refusal_of(self.book, edit)
        await check_binding(self, edits)
        if is_blind:  # Last, since passing a base would not lift the other refusals.
            await check_not_blind(self, edits)
        return await self._write(message, edits)

    async def record_permitted(
        self, message: str, edits: Sequence[Edit], withheld: Collection[str] = ()
    ) -> Outcome:
        """Skips the confidential files, if the caller may not change them, and names them.

        `withheld` are the paths of those that have been left out already.
        """
        edits = await with_marks(self, [one for one in edits if one.supersedes or one.flips_mark])
        skipped: list[Edit] = []
        if not self.permissions.handles_confidential:
            edits, skipped = without_confidential(edits, withheld)
        await check_binding(self, edits)
        paths = {*withheld, *(edit.before.path if edit.before else edit.named for edit in skipped)}
        return Outcome(await self._write(message, edits) if edits else None, sorted(paths), edits)

    async def _write(self, message: str, edits: list[Edit]) -> Commit:
        tx, book = self.tx, self.book
        message = clean_label(message, "message", LONGEST_MESSAGE)
        size = sum(len(edit.content.encode()) for edit in edits if edit.content)
        size += any(edit.restores for edit in edits)  # Unpacking takes room too.
        rewritten = [edit for edit in edits if edit.changes_paragraphs(book)]

        await check_paths_are_free(tx, book, edits)
        commit = await add_commit(tx, book, self.permissions.caller.user_id, message)
        async with room_for(tx, book.team_id, size, self.limits, await freed_by(tx, edits)):
            await set_marks(tx, book, edits)
            await write_versions(tx, book, [edit for edit in edits if edit.supersedes])
            await trim_fingerprints(tx, book, edits)
            await move_anchors(tx, book, rewritten)
            await anchor_unsealed(tx, book, edits)
            await follow_synopses(tx, book, rewritten)
            await seal_synopses(tx, book, edits)
            await index_unmarked_synopses(tx, edits)
            grown = await index_paragraphs(tx, book, edits, self.limits)
            await pack_replaced(tx, edits)
            await take_stock(tx, book, grown, wanted=self.index_on_commit)  # Queues the job.
        return commit

    async def mark(self, edit: Edit) -> None:
        """Making a file confidential takes no commit."""
        await add_fingerprints(self.tx, self.book, [edit])
        await set_marks(self.tx, self.book, [edit])
        await take_stock(self.tx, self.book, 0, wanted=self.index_on_commit)

    async def commit_permitted(
        self, message: str, changes: Sequence[Change], base: int | None = None
    ) -> Outcome:
        """As `record_permitted`. A confidential file is left out before any text is compared."""
        withheld: set[str] = set()
        if not self.permissions.handles_confidential:
            head = await tree_at(self.tx, self.book, None)
            withheld = {one.path for one in changes if one.path in head and head[one.path].marked}
        permitted = [change for change in changes if change.path not in withheld]
        edits = await self.plan(permitted, base) if permitted else []
        return await self.record_permitted(message, edits, withheld)
