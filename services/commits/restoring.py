"""Restores a file or a whole book to an earlier state, in a new commit."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, replace

from sqlalchemy import delete

from models.books import FileVersion, ImportedFile
from models.identities import Caller
from services.books.contents import read_content
from services.books.edits import Edit
from services.books.files import commit_at, format_in, tree_at, version_at
from services.commits.changes import (
    Change,
    MergeConflict,
    check_write_without_base,
    checked_path,
    clean_changes,
)
from services.commits.commits import Commits, Committer, Outcome
from services.commits.requests import UndoRequest, WriteRequest
from services.errors import Conflict, NotFound
from services.reasons import Reason
from services.text.conflicts import Resolution
from services.text.merging import merge, merge_words


@dataclass(frozen=True)
class Restorer:
    """Restores files and books, and undoes commits.

    A restore is refused if it would discard work done after its base commit. With no base commit,
    it may replace only text that the caller's own access token wrote last.
    """

    commits: Commits

    async def file(
        self,
        caller: Caller,
        write: WriteRequest,
        file_id: str,
        commit_id: str,
        new_path: str | None = None,
    ) -> Outcome:
        """Restore a file's text to what it was at `commit_id`.

        The file goes to `new_path` if given. Otherwise it keeps its current path, or if it has been
        deleted, returns to its path at that commit.
        """
        new_path = new_path and checked_path(new_path, "newPath", self.commits.limits)
        async with self.commits.editing(caller, write.book_id) as committer:
            number = await committer.number_of(commit_id, "commit")
            then = await version_at(committer.tx, committer.book, file_id, number)
            if then.erased:
                raise NotFound(Reason.FILE_ERASED, "fileToken", path=then.path)
            now = (await _files_at(committer, None)).get(file_id)
            edit = _restore(then, now, new_path or (now or then).path)
            await _check_seen(committer, write.base_commit_id, now.since if now else 0, [edit])
            return await committer.record_permitted(
                f"Restore {edit.path} to commit {number}", [edit]
            )

    async def book(self, caller: Caller, write: WriteRequest, commit_id: str) -> Outcome:
        """Restore every file's text and path, and delete the files that were added since."""
        async with self.commits.editing(caller, write.book_id) as committer:
            number = await committer.number_of(commit_id, "commit")
            then, now = await _files_at(committer, number), await _files_at(committer, None)
            added = [now[file_id] for file_id in now.keys() - then.keys()]
            edits = [Edit(one.file_id, one, None, None, one.marked) for one in added]
            edits += [
                _restore(version, now.get(file_id), version.path)
                for file_id, version in then.items()
                if not version.erased
            ]
            await _check_seen(committer, write.base_commit_id, committer.book.head_number, edits)
            return await committer.record_permitted(f"Restore the book to commit {number}", edits)

    async def undo(self, caller: Caller, request: UndoRequest) -> Outcome:
        """Revert one commit, keeping the changes made after it."""
        async with self.commits.editing(caller, request.book_id) as committer:
            number = await committer.number_of(request.commit_id, "commit") or 0
            old, new, now = [await _files_at(committer, at) for at in (number - 1, number, None)]
            touched = [file_id for file_id in old | new if old.get(file_id) is not new.get(file_id)]
            changes, revivals = [], []
            for file_id in touched:
                was, became = old.get(file_id), new.get(file_id)
                if became:
                    changes.append(await _reverse(committer, was, became))
                elif was and was.erased:
                    raise NotFound(Reason.FILE_ERASED, "commit", path=was.path)
                elif was and file_id not in now:
                    revivals.append(_restore(was, None, was.path))
                    if was.confidential:
                        committer.permissions.require_confidential(was.path)
            edits = (
                await _planned_by_word(committer, changes, number, request.skip_conflicts)
                if changes
                else []
            )
            await _forget_import(committer, number)
            return await committer.record_permitted(f"Undo commit {number}", edits + revivals)


async def plan_undelete(
    committer: Committer, then: FileVersion, last: FileVersion, change: Change
) -> Edit:
    """Plan an edit that restores a deleted file, with `change` merged into its last text.

    The file keeps its history and its comments, and stays confidential if it was.
    """
    tx, book = committer.tx, committer.book
    base, theirs = [await read_content(tx, committer.permissions, one) for one in (then, last)]
    sides = base, theirs, change.content or "", format_in(book, last.path)
    text, clashes = await asyncio.to_thread(merge, *sides, change.resolutions)
    if clashes:
        raise MergeConflict({change.path: clashes}, (await commit_at(tx, book, last.since)).id)
    merged = [replace(change, content=text)]
    (change,) = await asyncio.to_thread(clean_changes, merged, committer.limits)
    return replace(_restore(last, None, change.new_path or last.path), content=change.content)


async def _planned_by_word(
    committer: Committer, changes: list[Change], base: int, skip_conflicts: bool
) -> list[Edit]:
    """Plan changes, merging conflicting paragraphs word by word.

    An undo has no step at which a person could resolve the conflicts.
    """
    try:
        return await committer.plan(changes, base)
    except MergeConflict as conflict:
        settled = await asyncio.to_thread(_resolutions, conflict, skip_conflicts)
    changes = [replace(one, resolutions=settled.get(one.path, ())) for one in changes]
    return await committer.plan(changes, base)


def _resolutions(conflict: MergeConflict, skip_conflicts: bool) -> dict[str, list[Resolution]]:
    settled = defaultdict[str, list[Resolution]](list)
    for path, clashes in conflict.clashes.items():
        for clash in clashes:
            if (text := merge_words(clash)) is None and not skip_conflicts:
                raise Conflict(Reason.UNDO_CONFLICT, "commit", path=path, paragraph=clash.paragraph)
            settled[path].append(Resolution(clash.paragraph, clash.theirs, text or clash.theirs))
    return settled


async def _reverse(committer: Committer, was: FileVersion | None, became: FileVersion) -> Change:
    if was is None:
        return Change(became.path, delete=True, merge=True)
    text = await read_content(committer.tx, committer.permissions, was)
    new_path = None if was.path == became.path else was.path
    # Words that come back from a confidential version make the file confidential again.
    return Change(became.path, text, new_path, confidential=was.confidential or None, merge=True)


async def _forget_import(committer: Committer, number: int) -> None:
    """Delete the record of what the caller imported in commit `number`.

    The caller's next import is then merged as if the undone import had not happened.
    """
    book, user_id = committer.book, committer.permissions.caller.user_id
    own = {"team_id": book.team_id, "book_id": book.id, "user_id": user_id}
    await committer.tx.execute(delete(ImportedFile).filter_by(**own, commit_number=number))


async def _check_seen(
    committer: Committer, seen: str | None, last_change: int, edits: list[Edit]
) -> None:
    """Refuse a restore that would discard work done after the base commit, `seen`.

    With no base commit, refuse a restore that would discard another access token's work.
    """
    if not seen:
        may_change = committer.permissions.handles_confidential
        await check_write_without_base(
            committer, [one for one in edits if may_change or not one.confidential]
        )
    elif last_change > (await committer.number_of(seen) or 0):
        raise Conflict(Reason.CHANGED_MEANWHILE, "baseCommit")


def _restore(then: FileVersion, now: FileVersion | None, path: str) -> Edit:
    """Make the edit that restores a version. A confidential version makes its file confidential."""
    return Edit(then.file_id, now, path, None, then.confidential, restores=then)


async def _files_at(committer: Committer, number: int | None) -> dict[str, FileVersion]:
    """Return the book's files at that commit, by file id."""
    tree = await tree_at(committer.tx, committer.book, number)
    return {version.file_id: version for version in tree.values()}
