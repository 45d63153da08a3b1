"""Erases a file's text from every commit, and all that was made from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select

from models.books import Book, FileVersion
from models.database import Transaction, lift_time_limit
from models.identities import Caller
from models.teams import Role
from services.books.files import files_that_had, find_version, no_such_file
from services.commits.changes import Change
from services.commits.commits import Commits
from services.errors import Conflict
from services.indexing.bookkeeping import take_stock
from services.messages import Message
from services.reasons import Reason
from services.text.paths import composed
from services.validation import check_storable

MOST_CANDIDATES = 20


@dataclass(frozen=True)
class Purging:
    commits: Commits

    async def purge(
        self,
        caller: Caller,
        book_id: str,
        path: str,
        file_id: str | None,
        also: Sequence[str] = (),
    ) -> Book:
        """Erases the one file whose last path that is, and those whose tokens are in `also`."""
        async with self.commits.editing(caller, book_id, Role.ADMIN) as committer:
            tx, book = committer.tx, committer.book
            files = [await _the_one_at(tx, book, path, file_id)]
            files += [await find_version(tx, book, None, one) for one in also]
            files = list(dict.fromkeys(files))
            await lift_time_limit(tx)
            deletions = [Change(one.path, delete=True) for one in files if one.until is None]
            await committer.record(
                f"Purge {path}", await committer.plan(deletions) if deletions else []
            )
            for file in files:
                await tx.execute(select(func.purge_file(file.file_id)))
            await take_stock(tx, book, 0, wanted=committer.index_on_commit)
        return book


async def _the_one_at(tx: Transaction, book: Book, path: str, file_id: str | None) -> FileVersion:
    check_storable(path, "path")
    place = book.id, composed(path)
    found = [
        one for one in (await files_that_had(tx, [place]))[place] if file_id in (None, one.file_id)
    ]
    found = [one for one in found if not one.erased] or found[:1]
    if len(found) > 1:
        candidates = list(map(_described, found[:MOST_CANDIDATES]))
        raise Conflict(Reason.SEVERAL_FILES_HAD_PATH, "fileToken", path=path, files=candidates)
    if not found or found[0].path != composed(path):
        raise no_such_file(path)
    return found[0]


def _described(last: FileVersion) -> Message:
    if last.until is None:
        return Message.of(Reason.FILE_NOW_AT, token=last.file_id, path=last.path)
    return Message.of(Reason.FILE_DELETED_IN, token=last.file_id, path=last.path, number=last.until)
