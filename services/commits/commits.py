"""Makes commits. Everything that changes a book starts here.

A commit is one transaction under the book's lock, and includes the update of the index.
`Committer.record` runs a commit's checks, and `Committer._write` runs its steps in order.
"""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy import select

from models.base import new_token
from models.books import Book, Commit, FileVersion
from models.database import Database, Transaction
from models.identities import Caller
from models.index import BookIndex
from models.kinds import BookKind
from models.queues import Work
from models.teams import Role
from services.access import Permissions, permissions_in
from services.books.books import within_storage_limit
from services.books.contents import content_key, read_open_contents
from services.books.edits import Edit
from services.books.files import find_version, has_sealed_history, tree_at
from services.books.locking import LockedBook, locked_book
from services.comments import anchor_unsealed, move_anchors
from services.commits.changes import Change, check_write_without_base, clean_changes
from services.commits.confidential import (
    add_fingerprints,
    mark_confidential_edits,
    needs_an_admin,
    refusal_of,
    trim_fingerprints,
    without_confidential,
)
from services.commits.planning import check_paths_are_free, plan
from services.commits.requests import NewBook, WriteRequest
from services.commits.versions import add_commit, freed_by, pack_replaced, set_marks, write_versions
from services.errors import Forbidden, Invalid
from services.indexing.jobs import record_index_change
from services.indexing.passages import index_paragraphs, index_unmarked_synopses
from services.limits import Limits
from services.reasons import Reason
from services.scenes.tracking import follow_synopses, seal_synopses
from services.text.front_matter import LONGEST
from services.text.house_rules import EntryText, Shelf
from services.validation import clean_label, clean_optional

LONGEST_MESSAGE = 10_000

LONGEST_DESCRIPTION = 10_000


async def check_binding(locked: LockedBook, edits: Sequence[Edit]) -> None:
    """Refuse to change a mandatory rule or a settled memory without the right to do so.

    These bind the team, so an assistant must not edit them as ordinary files. Each file is checked
    both as it was and as it would be.
    """
    if locked.book.kind is not BookKind.KNOWLEDGE or locked.permissions.handles_confidential:
        return
    for edit in edits:
        if edit.supersedes and edit.before:
            await _check_rule_or_memory(
                locked.tx, locked.permissions, edit.before.path, edit.before
            )
        if edit.supersedes and edit.path:
            text = edit.known if edit.content is None else edit.content
            await _check_rule_or_memory(locked.tx, locked.permissions, edit.path, text or "")


async def _check_rule_or_memory(
    tx: Transaction, permissions: Permissions, path: str, text: FileVersion | str
) -> None:
    shelf = Shelf.of(path)
    if shelf not in (Shelf.RULES, Shelf.MEMORIES):
        return
    if isinstance(text, FileVersion):
        text = (await read_open_contents(tx, [content_key(text)])).get(content_key(text), "")
    statement = await asyncio.to_thread(EntryText.read, path, text[:LONGEST].encode())
    if shelf is Shelf.RULES and statement.is_mandatory:
        raise Forbidden(Reason.MANDATORY_RULE, path=path)
    if shelf is Shelf.MEMORIES and statement.settled_by and not permissions.caller.full_access:
        raise Forbidden(Reason.SETTLED_MEMORY, path=path)


@dataclass(frozen=True)
class Outcome:
    """The result of a change to many files."""

    commit: Commit | None  # None if there was nothing to change.
    skipped: list[str]  # The paths of the files that were skipped because they are confidential.
    edits: Sequence[Edit] = ()  # The edits that were made.

    @cached_property
    def made(self) -> dict[str, Edit]:
        return {edit.file_id: edit for edit in self.edits}

    def skips(self, edit: Edit) -> bool:
        return (edit.supersedes or edit.changes_confidentiality) and edit.file_id not in self.made


@dataclass(frozen=True)
class Committer(LockedBook):
    """Plans and makes commits in a locked book."""

    limits: Limits
    index_on_commit: bool

    async def commit(
        self, message: str, changes: Sequence[Change], base: int | None = None
    ) -> Commit:
        return await self.record(message, await self.plan(changes, base))

    async def commit_from(
        self, base_commit_id: str | None, message: str, changes: Sequence[Change]
    ) -> Commit:
        """Commit changes that a caller made against `base_commit_id`, which may be out of date."""
        base = await self.number_of(base_commit_id)
        edits = await self.plan(changes, base)
        changes_nothing = not any(edit.supersedes or edit.changes_confidentiality for edit in edits)
        if base and changes_nothing and (first := await self._sent_before(base, message, changes)):
            return first
        return await self.record(message, edits, is_blind=base_commit_id is None)

    async def _sent_before(
        self, base: int, message: str, changes: Sequence[Change]
    ) -> Commit | None:
        """Find the caller's earlier commit of these changes, in case this request is a retry."""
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
        """Check planned edits and commit them. Only an admin may change a confidential file."""
        edits = await mark_confidential_edits(self, edits)
        if not self.permissions.handles_confidential:
            for edit in filter(needs_an_admin, edits):
                raise refusal_of(self.book, edit)
        await check_binding(self, edits)
        # This check comes last, since sending a base commit would not fix the errors above.
        if is_blind:
            await check_write_without_base(self, edits)
        return await self._write(message, edits)

    async def record_permitted(
        self, message: str, edits: Sequence[Edit], withheld: Collection[str] = ()
    ) -> Outcome:
        """Commit the edits, skipping and listing confidential files that the caller may not change.

        `withheld` has the paths of files that were skipped before planning.
        """
        edits = await mark_confidential_edits(
            self, [one for one in edits if one.supersedes or one.changes_confidentiality]
        )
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
        # A restore decompresses a text, which takes storage, so the limit must be checked.
        size += any(edit.restores for edit in edits)
        rewritten = [edit for edit in edits if edit.changes_paragraphs(book)]

        await check_paths_are_free(tx, book, edits)
        commit = await add_commit(tx, book, self.permissions.caller.user_id, message)
        async with within_storage_limit(
            tx, book.team_id, size, self.limits, await freed_by(tx, edits)
        ):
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
            # This also queues the embedding job.
            await record_index_change(tx, book, grown, wanted=self.index_on_commit)
        return commit

    async def mark(self, edit: Edit) -> None:
        """Make a file confidential, which needs no commit."""
        await add_fingerprints(self.tx, self.book, [edit])
        await set_marks(self.tx, self.book, [edit])
        await record_index_change(self.tx, self.book, 0, wanted=self.index_on_commit)

    async def commit_permitted(
        self, message: str, changes: Sequence[Change], base: int | None = None
    ) -> Outcome:
        """Plan and commit changes, skipping confidential files that the caller may not change.

        Unlike `record_permitted`, this skips those files before any of their text is compared.
        """
        withheld: set[str] = set()
        if not self.permissions.handles_confidential:
            head = await tree_at(self.tx, self.book, None)
            withheld = {one.path for one in changes if one.path in head and head[one.path].marked}
        permitted = [change for change in changes if change.path not in withheld]
        edits = await self.plan(permitted, base) if permitted else []
        return await self.record_permitted(message, edits, withheld)


@dataclass(frozen=True)
class Commits:
    """Opens a `Committer` on a new or an existing book."""

    db: Database
    limits: Limits
    index_on_commit: bool

    @asynccontextmanager
    async def creating(self, caller: Caller, new: NewBook) -> AsyncIterator[Committer]:
        """Create a book and yield its committer. If the block fails, no book is created."""
        book = Book(
            team_id=new.team_id,
            id=new_token("bk"),
            kind=new.kind,
            created_by=caller.user_id,
            title=clean_label(new.title, "title"),
            author_name=clean_optional(new.author_name, "authorName"),
            description=clean_optional(new.description, "description", LONGEST_DESCRIPTION),
        )
        # Check first, so that an outsider cannot take a place in the team's queue.
        async with self.db.transaction(caller) as tx:
            await permissions_to_create(tx, caller, new.team_id)
        async with self.db.turn(Work.WRITE, new.team_id), self.db.transaction(caller) as tx:
            permissions = await permissions_to_create(tx, caller, new.team_id)
            tx.add(book)
            await tx.flush()
            tx.add(BookIndex(team_id=book.team_id, book_id=book.id, wanted=self.index_on_commit))
            await tx.refresh(book)
            yield Committer(tx, book, permissions, self.limits, self.index_on_commit)

    @asynccontextmanager
    async def editing(
        self, caller: Caller, book_id: str, needed: Role = Role.WRITER
    ) -> AsyncIterator[Committer]:
        async with locked_book(self.db, caller, book_id, needed) as locked:
            yield Committer(
                locked.tx, locked.book, locked.permissions, self.limits, self.index_on_commit
            )

    async def create_book(self, caller: Caller, new: NewBook, files: Sequence[Change] = ()) -> Book:
        async with self.creating(caller, new) as committer:
            if files:
                await committer.commit("Create the book", files)
        return committer.book

    async def commit(
        self, caller: Caller, write: WriteRequest, changes: Sequence[Change]
    ) -> Commit:
        """Commit whole files. Unlike the other writes, this has no default commit message."""
        changes = [replace(change, merge=write.merge) for change in changes]
        async with self.editing(caller, write.book_id) as committer:
            return await committer.commit_from(write.base_commit_id, write.message or "", changes)

    async def set_confidential(
        self,
        caller: Caller,
        book_id: str,
        path: str | None,
        file_id: str | None,
        confidential: bool,
        *,
        with_history: bool = False,
        also: Sequence[str] = (),
    ) -> FileVersion:
        """Make a file and its whole history confidential, or make it no longer confidential.

        Making a file confidential creates no commit. The reverse creates one, and the texts from
        before that commit stay confidential unless `with_history` is set. `also` has the ids of
        more files to change in the same way.
        """
        if (path is None) == (file_id is None):
            raise Invalid(Reason.PATH_OR_FILE_TOKEN, "path")
        async with self.editing(caller, book_id, Role.ADMIN) as committer:
            tx, book = committer.tx, committer.book
            versions = [await find_version(tx, book, path, file_id)]
            versions += [await find_version(tx, book, None, one) for one in also]
            for version in dict.fromkeys(versions):
                opens_history = with_history and not confidential
                if opens_history and not version.marked:
                    opens_history = await has_sealed_history(tx, version.file_id)
                edit = Edit(
                    version.file_id,
                    version,
                    version.path,
                    None,
                    confidential,
                    opens_history=opens_history,
                )
                if edit.opens:
                    await committer.record(f"Unmark {version.path}", [edit])
                elif edit.changes_confidentiality:
                    await committer.mark(edit)
            await tx.refresh(versions[0])
        return versions[0]


async def permissions_to_create(tx: Transaction, caller: Caller, team_id: str) -> Permissions:
    permissions = await permissions_in(tx, caller, team_id)
    permissions.require(Role.WRITER)
    if caller.limited_to_books:
        raise Forbidden(Reason.TOKEN_LIMITED_TO_BOOKS)
    return permissions
