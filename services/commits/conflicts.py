"""The conflicts that keep a write from taking away someone else's words."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import select

from models.books import Book, Commit, FileVersion
from models.database import Transaction
from models.identities import Caller
from services.books.edits import Edit
from services.books.files import commit_at
from services.books.locking import LockedBook
from services.errors import Conflict
from services.reasons import Reason
from services.text.merging import Clash


class MergeConflict(Conflict):
    """A merge that needs the writer to choose."""

    def __init__(
        self,
        clashes: Mapping[str, list[Clash]],
        commit_id: str,
        reason: Reason = Reason.MERGE_CONFLICT,
        field: str = "baseCommit",
        **values: object,
    ) -> None:
        """`clashes` are by path, and `commit_id` is the last commit, which has their side."""
        self.clashes, self.commit_id = clashes, commit_id
        for path, first in list(clashes.items())[:1]:
            count = sum(map(len, clashes.values()))
            values = {"count": count, "path": path, "paragraph": first[0].paragraph, **values}
        super().__init__(reason, field, commit=commit_id, **values)


async def check_not_blind(held: LockedBook, edits: Sequence[Edit]) -> None:
    """For a write that names no base. It may replace or delete only what its token wrote last."""
    replaced = [edit.before for edit in edits if edit.before and edit.rewrites]
    if others := await written_by_others(held.tx, held.book, held.permissions.caller, replaced):
        head = await commit_at(held.tx, held.book, held.book.head_number)
        raise Conflict(Reason.BASE_NEEDED, "baseCommit", path=others[0].path, commit=head.id)


async def written_by_others(
    tx: Transaction, book: Book, caller: Caller, versions: Collection[FileVersion]
) -> list[FileVersion]:
    """Returns the versions that another access token wrote, moved or restored."""
    numbers = {number for version in versions for number in (version.since, version.written_in)}
    mine = select(Commit.number).filter_by(book_id=book.id, token_id=caller.token_id)
    own = set(await tx.scalars(mine.where(Commit.number.in_(numbers)))) if numbers else set()
    return [version for version in versions if not {version.since, version.written_in} <= own]
