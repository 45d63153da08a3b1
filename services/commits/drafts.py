"""A member's own uncommitted text. It is never indexed, and nobody else sees it."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Select, func, select
from sqlalchemy.dialects.postgresql import insert

from models.base import new_token
from models.books import Book, Commit, Draft, DraftCounter, FileVersion
from models.database import Transaction, lock
from models.identities import Caller
from models.teams import Role
from services.access import book_for
from services.books.books import within_storage_limit
from services.books.contents import audit_reads, content_key, read_content, read_contents
from services.books.edits import Edit
from services.books.files import (
    commit_at,
    commit_number,
    file_at,
    latest_version,
    maybe_file_at,
    version_at,
)
from services.commits.changes import Change, clean_changes, written_by_others
from services.commits.commits import LONGEST_MESSAGE, Commits, Committer
from services.commits.confidential import SecretPlaces
from services.commits.restoring import plan_undelete
from services.errors import Conflict, NotFound
from services.paging import Listing, Page, PageRequest
from services.reasons import Reason
from services.text.conflicts import Resolution
from services.text.paths import clean_path
from services.validation import clean_optional

DRAFTS = Listing(Draft, Draft.book_id, Draft.id)


@dataclass(frozen=True)
class EditorText:
    """A file's text as a text editor sends it. A field that is None keeps the draft's value."""

    path: str  # The file's path at the base commit.
    text: str
    base_commit_id: str | None = None
    new_path: str | None = None  # An empty string cancels a rename.
    message: str | None = None
    # The version of the draft that this text started from, or 0 if there was no draft.
    draft_version: int | None = None


@dataclass(frozen=True)
class Drafts:
    commits: Commits

    async def save(self, caller: Caller, book_id: str, writing: EditorText) -> Draft:
        """Save a draft.

        If no base commit is given, an existing draft keeps its base, and a new draft is based on
        the book's last commit.
        """
        limits = self.commits.limits
        wanted = Change(writing.path, writing.text, writing.new_path or None)
        (change,) = await asyncio.to_thread(clean_changes, [wanted], limits)
        message = clean_optional(writing.message, "message", LONGEST_MESSAGE)
        async with self.commits.db.transaction(caller) as tx:
            book, permissions = await book_for(tx, caller, book_id, Role.WRITER)
            await _lock_drafts(tx, caller)
            base = await commit_number(tx, book.id, writing.base_commit_id, "baseCommit")
            draft = await _find(tx, book, change.path, base)
            _check_version(caller, draft, writing.draft_version)
            draft = draft or await _new_draft(tx, book, caller, change.path)
            draft.token_id, draft.is_blind = caller.token_id, draft.is_blind and base is None
            draft.saved_path, draft.base_number = change.path, base or draft.base_number
            draft.new_path = draft.new_path if writing.new_path is None else change.new_path
            draft.message = draft.message if writing.message is None else message
            with tx.no_autoflush:
                draft.version = await _next_version(tx, draft)
                if await _attach(tx, book, draft):
                    permissions.require_confidential(change.path)
            async with within_storage_limit(tx, book.team_id, len(writing.text.encode()), limits):
                draft.text, draft.saved_at = writing.text, datetime.now(UTC)
                tx.add(draft)
            await tx.flush()
            await tx.refresh(draft, ["path"])
        return draft

    async def commit(
        self,
        caller: Caller,
        book_id: str,
        path: str,
        message: str | None,
        *,
        version: int | None = None,
        merge: bool = False,
        resolutions: Sequence[Resolution] = (),
    ) -> Commit:
        """Commit a draft.

        After a CONFLICT the draft remains, and can be saved again with a later base commit.
        """
        async with self.commits.editing(caller, book_id) as committer:
            tx, book = committer.tx, committer.book
            await _lock_drafts(tx, caller)
            draft = await _existing(tx, book, path)
            if version is not None:
                _check_version(caller, draft, version)
            if draft.is_blind:
                base = await commit_at(tx, book, draft.base_number)
                raise Conflict(Reason.DRAFT_NEEDS_BASE, "path", path=draft.path, commit=base.id)
            text = (await tx.scalars(select(Draft.text).filter_by(id=draft.id))).one()
            message = (draft.message or f"Edit {draft.path}") if message is None else message
            await tx.delete(draft)
            if draft.file_id is None:
                new = Change(
                    draft.new_path or draft.path,
                    text,
                    confidential=draft.will_be_confidential or None,
                )
                return await committer.commit(message, [new], draft.base_number)
            if not merge:
                await _check_unchanged(committer, draft.base_number, draft.file_id, text)
            then = await version_at(tx, book, draft.file_id, draft.base_number)
            change = Change(then.path, text, draft.new_path, merge=True, resolutions=resolutions)
            return await committer.commit(message, [change], draft.base_number)

    async def commit_editor_text(
        self,
        caller: Caller,
        book_id: str,
        writing: EditorText,
        resolutions: Sequence[Resolution] = (),
        *,
        revive: bool = False,
    ) -> Commit | None:
        """Merge and commit the text from a text editor. Return None if nothing changes.

        The draft that the text started from is deleted, but a draft saved since then is kept. With
        `revive`, the file is restored if it has been deleted.
        """
        change = Change(
            writing.path,
            writing.text,
            writing.new_path or None,
            merge=True,
            resolutions=resolutions,
        )
        async with self.commits.editing(caller, book_id) as committer:
            tx, book = committer.tx, committer.book
            await _lock_drafts(tx, caller)
            base = await committer.number_of(writing.base_commit_id)
            then = await file_at(tx, book, writing.path, base)
            draft = await _find(tx, book, then.path, base)
            if draft and draft.version == writing.draft_version:
                await tx.delete(draft)
            last = await latest_version(tx, then.file_id) or then
            if revive and last.until is not None:
                edits = [await plan_undelete(committer, then, last, change)]
            else:
                edits = [edit for edit in await committer.plan([change], base) if edit.supersedes]
            message = writing.message or f"Edit {change.new_path or last.path}"
            return await committer.record(message, edits) if edits else None

    async def discard(
        self, caller: Caller, book_id: str, path: str, version: int | None = None
    ) -> Draft:
        async with self.commits.db.transaction(caller) as tx:
            book, _ = await book_for(tx, caller, book_id, Role.WRITER)
            await _lock_drafts(tx, caller)
            draft = await _existing(tx, book, path)
            _check_version(caller, draft, version)
            await tx.delete(draft)
        return draft

    async def pages(
        self, caller: Caller, book_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[Draft]]:
        async with self.commits.db.transaction(caller) as tx:
            return await DRAFTS.pages(tx, book_ids, request, self.commits.limits)

    async def texts(self, caller: Caller, draft_ids: Collection[str]) -> dict[str, str]:
        wanted = Draft.id.in_(draft_ids)
        async with self.commits.db.transaction(caller) as tx:
            size = await tx.scalar(select(func.sum(func.octet_length(Draft.text))).where(wanted))
            self.commits.limits.check_answer_bytes(size or 0)
            rows = (
                await tx.execute(select(Draft.id, Draft.file_id, Draft.text).where(wanted))
            ).all()
            await audit_reads(tx, {file_id for _, file_id, _ in rows if file_id})
        return {draft_id: text for draft_id, _, text in rows}


async def _lock_drafts(tx: Transaction, caller: Caller) -> None:
    await lock(tx, f"drafts of {caller.user_id}")


def _check_version(caller: Caller, draft: Draft | None, seen: int | None) -> None:
    """Raise Conflict unless the draft is still at version `seen`.

    If `seen` is None, the caller's access token must be the one that last saved the draft.
    """
    version = draft.version if draft else 0
    if seen is None and draft and draft.token_id != caller.token_id:
        raise Conflict(Reason.DRAFT_VERSION_NEEDED, "baseVersion", version=version)
    if seen not in (None, version):
        raise Conflict(Reason.DRAFT_CHANGED, "baseVersion", version=version)


async def _new_draft(tx: Transaction, book: Book, caller: Caller, path: str) -> Draft:
    key = {"team_id": book.team_id, "book_id": book.id, "user_id": caller.user_id}
    file = await maybe_file_at(tx, book, path)
    is_blind = bool(file and await written_by_others(tx, book, caller, [file]))
    return Draft(**key, id=new_token("dr"), base_number=book.head_number, is_blind=is_blind)


async def _next_version(tx: Transaction, draft: Draft) -> int:
    """Return a version number that none of the user's drafts in this book has had.

    Numbers are never reused, so a stale browser tab cannot match a newer draft.
    """
    key = {"team_id": draft.team_id, "book_id": draft.book_id, "user_id": draft.user_id}
    counter = insert(DraftCounter).values(**key, version=1)
    counted = counter.on_conflict_do_update(
        index_elements=key, set_={"version": DraftCounter.version + 1}
    )
    return (await tx.scalars(counted.returning(DraftCounter.version))).one()


async def _find(tx: Transaction, book: Book, path: str, base: int | None = None) -> Draft | None:
    """Find the draft of the file that was at `path` in commit `base`, or of a new file there."""
    file = await maybe_file_at(tx, book, path, base)
    if file and (draft := await tx.scalar(_drafts_of(book).filter_by(file_id=file.file_id))):
        return draft
    if draft := await tx.scalar(_drafts_of(book).filter_by(file_id=None, saved_path=path)):
        return draft
    if file or base is None:
        return None
    # The file may have been renamed, and the client may have sent the draft's new path with its old
    # base commit.
    return await tx.scalar(_drafts_of(book).filter_by(path=path, base_number=base))


async def _existing(tx: Transaction, book: Book, path: str) -> Draft:
    path = clean_path(path)
    draft = await _find(tx, book, path) or await tx.scalar(_drafts_of(book).filter_by(path=path))
    if draft is None:
        raise NotFound(Reason.NO_SUCH_DRAFT, "path", path=path)
    return draft


def _drafts_of(book: Book) -> Select[Draft]:
    return select(Draft).filter_by(book_id=book.id)  # Row-level security hides other users' drafts.


async def _attach(tx: Transaction, book: Book, draft: Draft) -> bool:
    """Link a draft to the file that was at its path, if any.

    Return whether that file is confidential, or a new file at that path would be.
    """
    if draft.file_id:
        version = await latest_version(tx, draft.file_id)
    else:
        version = await maybe_file_at(tx, book, draft.saved_path, draft.base_number)
    if version:
        draft.file_id, draft.will_be_confidential = version.file_id, False
        return version.marked
    new = Edit("", None, draft.saved_path, "", confidential=False)
    draft.will_be_confidential = (await SecretPlaces.of(tx, book)).why(new) is not None
    arrived = await maybe_file_at(tx, book, draft.saved_path)
    return draft.will_be_confidential or (arrived is not None and arrived.confidential)


async def _check_unchanged(committer: Committer, base: int | None, file_id: str, text: str) -> None:
    """Raise Conflict if the file was deleted or rewritten since commit `base`. A rename is fine."""
    versions = select(FileVersion).filter_by(book_id=committer.book.id, file_id=file_id)
    now, then = [
        await committer.tx.scalar(versions.where(FileVersion.current_at(number)))
        for number in (committer.book.head_number, base)
    ]
    if now is None:
        raise Conflict(Reason.FILE_DELETED, "path", path=then.path if then else file_id)
    if then is None or then.written_in != now.written_in:
        present = await read_content(committer.tx, committer.permissions, now)
        began_as = await read_contents(committer.tx, [content_key(then)] if then else [])
        if present not in (text, *began_as.values()):
            raise Conflict(Reason.DRAFT_OUTDATED, "baseCommit", path=now.path)
