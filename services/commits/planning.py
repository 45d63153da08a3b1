"""Turns a commit's requested changes into edits of the book's current files, or refuses them."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from models.base import new_token
from models.books import Book, FileVersion
from models.database import Transaction
from services.access import Permissions
from services.books.contents import ContentKey, content_key, read_contents
from services.books.edits import Edit
from services.books.files import Tree, commit_at, format_in, no_such_file, tree_at
from services.commits.changes import Change, MergeConflict, clean_changes
from services.errors import Conflict, Invalid
from services.limits import Limits
from services.reasons import Reason
from services.text.conflicts import Clash
from services.text.merging import merge
from services.text.paths import folders_of


async def plan(
    tx: Transaction,
    book: Book,
    permissions: Permissions,
    changes: list[Change],
    base_number: int | None,
    limits: Limits,
) -> list[Edit]:
    """Turn changes made against a base commit into edits of the last commit, or refuse them."""
    if base_number is None and any(change.merge for change in changes):
        raise Invalid(Reason.MERGE_NEEDS_BASE, "baseCommit")
    head = await tree_at(tx, book, None)
    base = head if base_number is None else await tree_at(tx, book, base_number)
    for change in changes:  # Check first, so that a conflict cannot reveal confidential text.
        versions = [tree[change.path] for tree in (head, base) if change.path in tree]
        if any(version.marked for version in versions):
            permissions.require_confidential(change.path)
        if any(one.confidential for one in versions) and not permissions.handles_confidential:
            raise Conflict(Reason.FILE_CHANGED, "baseCommit", path=change.path)

    comparison = Comparison(book, base, head)
    await comparison.read(tx, changes)
    changes = await asyncio.to_thread(list, filter(None, map(comparison.rebase, changes)))
    if comparison.clashes:
        raise MergeConflict(comparison.clashes, (await commit_at(tx, book, book.head_number)).id)
    if any(change.merge for change in changes):  # The merged text may exceed a limit.
        changes = await asyncio.to_thread(clean_changes, changes, limits)

    edits = []
    for change in changes:
        before = head.get(change.path)
        edit = _edit(change, before)
        unchanged = before is not None and comparison.holds(before, edit.content)
        edits.append(replace(edit, content=None) if unchanged else edit)
    return edits


class Comparison:
    """Compares the book that the writer started from with the book as it is now."""

    def __init__(self, book: Book, base: Tree, head: Tree) -> None:
        self._book, self._base, self._head = book, base, head
        self.clashes: dict[str, list[Clash]] = {}
        self._head_by_file = {version.file_id: version for version in head.values()}
        self._texts: dict[ContentKey, str] = {}

    async def read(self, tx: Transaction, changes: Iterable[Change]) -> None:
        """Read only the texts that are needed, since reading a confidential file is audited."""
        needed: list[FileVersion | None] = []
        for change in changes:
            then, now = self._base.get(change.path), self._head.get(change.path)
            if then is not now:
                needed += [then, now, self._head.get(change.target or "")]
                needed += [self._head_by_file.get(then.file_id)] if then and change.merge else []
            elif now and change.content is not None and not now.confidential:
                needed.append(now)
        self._texts = await read_contents(tx, [content_key(found) for found in needed if found])

    def holds(self, version: FileVersion, text: str | None) -> bool:
        """Say whether `version` has exactly this text."""
        return text is not None and self._text(version) == text

    def rebase(self, change: Change) -> Change | None:
        """Adapt a change to the last commit, or return None if the book already has the change."""
        then, now = self._base.get(change.path), self._head.get(change.path)
        present = self._head_by_file.get(then.file_id) if then else None
        moved = present is not None and present is not now
        if then is now or (then and now and not moved and self.holds(now, self._text(then))):
            return change
        if not self._is_applied(change, then, now, present):
            if change.merge and then:
                return self._merged(change, then, present)
            raise Conflict(Reason.FILE_CHANGED, "baseCommit", path=change.path)
        if change.target and change.confidential is not None:
            return Change(change.target, confidential=change.confidential)
        return None

    def _merged(self, change: Change, then: FileVersion, present: FileVersion | None) -> Change:
        """Merge the change with the file's present text, following the file if it was renamed."""
        if present is None:
            raise Conflict(Reason.FILE_DELETED, "path", path=change.path)
        base, theirs = self._text(then) or "", self._text(present) or ""
        both_move = change.new_path and present.path not in (change.path, change.new_path)
        if both_move or (change.delete and base != theirs):
            raise Conflict(Reason.FILE_CHANGED, "baseCommit", path=change.path)
        if change.content is None:
            return replace(change, path=present.path)
        file_format = format_in(self._book, change.new_path or present.path)
        text, clashes = merge(base, theirs, change.content, file_format, change.resolutions)
        if clashes:
            self.clashes[change.path] = clashes
        return replace(change, path=present.path, content=text)

    def _is_applied(
        self,
        change: Change,
        then: FileVersion | None,
        now: FileVersion | None,
        present: FileVersion | None,
    ) -> bool:
        """Say whether the book already has this change.

        `then` and `now` are the versions at the change's path in the base commit and the last
        commit. `present` is the current version of `then`'s file, which may have moved.
        """
        if change.delete:
            is_marked_so = then is not None and change.confidential in (None, then.confidential)
            return present is None and is_marked_so and (now is None or self._was_in_base(now))
        if change.target == change.path:
            return now is not None and present in (None, now) and self.holds(now, change.content)
        if then is None or present is None or present.path != change.target:
            return False
        return self.holds(present, self._text(then) if change.content is None else change.content)

    def _was_in_base(self, version: FileVersion) -> bool:
        """Say whether the base commit had this file, at any path.

        If so, the file was moved to its current path, and not created there.
        """
        return any(known.file_id == version.file_id for known in self._base.values())

    def _text(self, version: FileVersion) -> str | None:
        return self._texts.get(content_key(version))


def _edit(change: Change, before: FileVersion | None) -> Edit:
    if before is None and (change.content is None or change.target != change.path):
        raise no_such_file(change.path)
    confidential = change.confidential
    if confidential is None:
        confidential = before is not None and before.marked
    return Edit(
        before.file_id if before else new_token("fl"),
        before,
        change.target,
        change.content,
        confidential,
        asks_to_be_open=change.confidential is False,
    )


async def check_paths_are_free(tx: Transaction, book: Book, edits: Sequence[Edit]) -> None:
    moves = [edit for edit in edits if edit.before is None or edit.path != edit.before.path]
    targets = Counter(edit.path for edit in moves if edit.path)
    if not targets:
        return
    head = await tree_at(tx, book, None)
    staying = head.keys() - {edit.before.path for edit in moves if edit.before}
    files = staying | targets.keys()
    folders = {folder for path in files for folder in folders_of(path)}
    if taken := [path for path, count in targets.items() if count > 1 or path in staying]:
        raise path_is_taken(min(taken), "newPath")
    if both := files & folders:
        raise Conflict(Reason.BOTH_FILE_AND_FOLDER, "path", path=min(both))


def path_is_taken(path: str, field: str) -> Conflict:
    return Conflict(Reason.PATH_TAKEN, field, path=path)
