"""The changes that a commit is asked to make, their validation, and their conflicts."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select

from models.books import Book, Commit, FileVersion
from models.database import Transaction
from models.identities import Caller
from services.books.edits import Edit
from services.books.files import commit_at
from services.books.locking import LockedBook
from services.errors import Conflict, Invalid
from services.indexing.passages import check_paragraph_count
from services.limits import Limits
from services.reasons import Reason
from services.text.conflicts import Clash, Resolution
from services.text.paths import clean_path, format_of
from services.validation import check_storable


@dataclass(frozen=True)
class Change:
    """A request to write, move or delete one file, or to set whether it is confidential.

    `path` is the file's path before the commit.
    """

    path: str
    content: str | None = None
    new_path: str | None = None
    delete: bool = False
    confidential: bool | None = None
    merge: bool = False  # Merge with others' edits since the base commit.
    resolutions: Sequence[Resolution] = ()

    @property
    def target(self) -> str | None:
        return None if self.delete else self.new_path or self.path


def clean_changes(changes: Sequence[Change], limits: Limits) -> list[Change]:
    """Validate and normalise changes, with the checks that need no database."""
    if not changes:
        raise Invalid(Reason.NO_CHANGES, "changes")
    limits.check("max_commit_files", len(changes), Reason.TOO_MANY_COMMIT_FILES, "changes")
    cleaned = [_clean(change, limits) for change in changes]
    size = sum(len(change.content.encode()) for change in cleaned if change.content)
    limits.check("max_commit_bytes", size, Reason.COMMIT_TOO_LARGE, "changes")
    for paths in ([change.path for change in cleaned], [change.target for change in cleaned]):
        for path, count in Counter(paths).items():
            if path and count > 1:
                raise Invalid(Reason.PATH_CHANGED_TWICE, "changes", path=path, count=count)
    # The kind of book is not known here, so count paragraphs as in a script book, where each text
    # value of a JSON file is a paragraph.
    written = [
        (change.content, format_of(change.target, in_script_book=True))
        for change in cleaned
        if change.content and change.target
    ]
    check_paragraph_count(written, limits)
    return cleaned


def _clean(change: Change, limits: Limits) -> Change:
    path = checked_path(change.path, "path", limits)
    new_path = None if change.new_path is None else checked_path(change.new_path, "newPath", limits)
    writes_or_moves = change.content is not None or new_path is not None
    if change.delete and writes_or_moves:
        raise Invalid(Reason.DELETED_AND_WRITTEN, "delete", path=path)
    if not (change.delete or writes_or_moves or change.confidential is not None):
        raise Invalid(Reason.EMPTY_CHANGE, "changes", path=path)
    if change.content is not None:
        check_storable(change.content, "content", repr(path))
        size = len(change.content.encode())
        limits.check("max_file_bytes", size, Reason.FILE_TOO_LARGE, "content", path=path)
    return replace(change, path=path, new_path=new_path)


def checked_path(path: str, field: str, limits: Limits) -> str:
    path = clean_path(path, field)
    limits.check("max_path_bytes", len(path.encode()), Reason.PATH_TOO_LONG, field, path=path[:40])
    return path


class MergeConflict(Conflict):
    """Raised when edits clash in a merge, so that the writer must choose between them."""

    def __init__(
        self,
        clashes: Mapping[str, list[Clash]],
        commit_id: str,
        reason: Reason = Reason.MERGE_CONFLICT,
        field: str = "baseCommit",
        **values: object,
    ) -> None:
        """Take the clashes by path, and the id of the commit that has the conflicting text."""
        self.clashes, self.commit_id = clashes, commit_id
        for path, first in list(clashes.items())[:1]:
            count = sum(map(len, clashes.values()))
            values = {"count": count, "path": path, "paragraph": first[0].paragraph, **values}
        super().__init__(reason, field, commit=commit_id, **values)


async def check_write_without_base(held: LockedBook, edits: Sequence[Edit]) -> None:
    """Refuse to replace or delete text that another access token wrote.

    This check is for writes that give no base commit.
    """
    replaced = [edit.before for edit in edits if edit.before and edit.rewrites]
    if others := await written_by_others(held.tx, held.book, held.permissions.caller, replaced):
        head = await commit_at(held.tx, held.book, held.book.head_number)
        raise Conflict(Reason.BASE_NEEDED, "baseCommit", path=others[0].path, commit=head.id)


async def written_by_others(
    tx: Transaction, book: Book, caller: Caller, versions: Collection[FileVersion]
) -> list[FileVersion]:
    """Return the versions that another access token wrote, moved or restored."""
    numbers = {number for version in versions for number in (version.since, version.written_in)}
    mine = select(Commit.number).filter_by(book_id=book.id, token_id=caller.token_id)
    own = set(await tx.scalars(mine.where(Commit.number.in_(numbers)))) if numbers else set()
    return [version for version in versions if not {version.since, version.written_in} <= own]
