"""Everything that changes a book. Each call is one transaction, index included."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import insert, select, update

from models.base import new_token
from models.books import Book, BookKind, Commit, Content, File, FileVersion
from models.bulk import insert_all
from models.database import Caller, Database, Transaction, lift_time_limit
from models.index import BookIndex
from models.teams import Role
from services.access import Standing, standing_in, visible_book
from services.books.changes import Change, clean_changes
from services.books.contents import content_key, read_contents
from services.books.files import commit_number, find_version, format_in
from services.books.planning import Edit, plan
from services.books.storage import room_for
from services.errors import Forbidden, Invalid, NotFound
from services.indexing.bookkeeping import lock_index, take_stock
from services.indexing.passages import FileText, update_passages
from services.limits import Limits
from services.text.paths import reading_order
from services.validation import clean_label

LONGEST_MESSAGE = 10_000


@dataclass(frozen=True)
class Commits:
    db: Database
    limits: Limits
    index_on_commit: bool

    async def create_book(
        self, caller: Caller, team_id: str, title: str, kind: BookKind, files: Sequence[Change] = ()
    ) -> Book:
        """With files, the book and its first commit are made together or not at all."""
        title = clean_label(title, "title")
        changes = await asyncio.to_thread(clean_changes, files, self.limits) if files else []
        async with self.db.acting_as(caller) as tx:
            standing = await standing_in(tx, caller, team_id)
            standing.require(Role.WRITER, "create a book")
            if caller.limited_to_books:
                raise Forbidden(
                    "This access token is limited to some books, so it cannot make one."
                )
            book = Book(team_id=team_id, id=new_token("bk"), title=title, kind=kind)
            tx.add(book)
            await tx.flush()
            tx.add(BookIndex(team_id=team_id, book_id=book.id, wanted=self.index_on_commit))
            await tx.refresh(book)
            if changes:
                edits = await plan(tx, book, standing, changes, None)
                await self._record(tx, caller, book, "Create the book", edits)
        return book

    async def commit(
        self,
        caller: Caller,
        book_id: str,
        message: str,
        changes: Sequence[Change],
        base_commit_id: str | None = None,
    ) -> Commit:
        message = clean_label(message, "message", LONGEST_MESSAGE)
        changes = await asyncio.to_thread(clean_changes, changes, self.limits)
        async with self.db.acting_as(caller) as tx:
            book, standing = await lock_book(tx, caller, book_id, Role.WRITER, "change files")
            base = await commit_number(tx, book.id, base_commit_id, "baseCommit")
            edits = await plan(tx, book, standing, changes, base)
            return await self._record(tx, caller, book, message, edits)

    async def set_confidential(
        self,
        caller: Caller,
        book_id: str,
        path: str | None,
        file_id: str | None,
        confidential: bool,
    ) -> FileVersion:
        """The mark belongs to the file and its whole history, so this makes no commit."""
        if (path is None) == (file_id is None):
            raise Invalid("Name the file by either `path` or `fileToken`.", "path")
        async with self.db.acting_as(caller) as tx:
            book, _ = await lock_book(tx, caller, book_id, Role.ADMIN, "mark or unmark a file")
            version = await find_version(tx, book, path, file_id)
            if version is None:
                raise NotFound(
                    "This book has no such file. A deleted one is named by its `fileToken`.",
                    "path" if file_id is None else "fileToken",
                )
            present_path = version.path if version.until is None else None
            edits = [Edit(version.file_id, version, present_path, None, confidential)]
            await _set_marks(tx, edits)
            await self._reindex(tx, book, edits)
            await tx.refresh(version)
        return version

    async def _record(
        self, tx: Transaction, caller: Caller, book: Book, message: str, edits: list[Edit]
    ) -> Commit:
        book.head_number += 1
        commit = await tx.scalars(
            insert(Commit).returning(Commit),
            {
                "team_id": book.team_id,
                "book_id": book.id,
                "number": book.head_number,
                "id": new_token("cm"),
                "message": message,
                "author_id": caller.user_id,
            },
        )
        size = sum(len(edit.content.encode()) for edit in edits if edit.content)
        async with room_for(tx, book.team_id, size, self.limits):
            await _set_marks(tx, edits)
            await _write_versions(tx, book, [edit for edit in edits if edit.supersedes])
            await self._reindex(tx, book, edits)
        return commit.one()

    async def _reindex(self, tx: Transaction, book: Book, edits: list[Edit]) -> None:
        """Splitting here, not in the worker, keeps § numbers right however far the worker lags."""
        grown = 0
        for edit in edits:
            if edit.before and edit.before.confidential and not edit.confidential:
                grown += await self._index_history(tx, book, edit.file_id)
        changed = [edit for edit in edits if _changes_passages(book, edit)]
        kept = {
            edit.file_id: content_key(edit.before)
            for edit in changed
            if edit.before and edit.path and edit.content is None
        }
        stored = await read_contents(tx, kept.values())
        files = [
            FileText(
                edit.file_id,
                stored[kept[edit.file_id]] if edit.file_id in kept else edit.content or "",
                format_in(book, edit.path or ""),
            )
            for edit in changed
        ]
        grown += await update_passages(tx, book, book.head_number, files, self.limits)
        await take_stock(tx, book, grown, wanted=self.index_on_commit)

    async def _index_history(self, tx: Transaction, book: Book, file_id: str) -> int:
        """For a file that has lost its mark: goes through its versions as its commits did."""
        history = select(FileVersion).filter_by(file_id=file_id).order_by(FileVersion.since)
        versions = (await tx.scalars(history.execution_options(populate_existing=True))).all()
        grown = 0
        for version in versions:
            (content,) = (await read_contents(tx, [content_key(version)])).values()
            file = FileText(file_id, content, format_in(book, version.path))
            grown += await update_passages(tx, book, version.since, [file], self.limits)
        if deleted_in := versions[-1].until:
            grown += await update_passages(
                tx, book, deleted_in, [replace(file, content="")], self.limits
            )
        return grown


async def lock_book(
    tx: Transaction, caller: Caller, book_id: str, needed: Role, action: str
) -> tuple[Book, Standing]:
    await lock_index(tx, book_id)
    book = await visible_book(tx, book_id)
    standing = await standing_in(tx, caller, book.team_id)
    standing.require(needed, action)
    return book, standing


async def _set_marks(tx: Transaction, edits: list[Edit]) -> None:
    """A trigger audits each one, and removes the passages and vectors of a marked file."""
    flipped = [
        edit.file_id
        for edit in edits
        if edit.before and edit.before.confidential != edit.confidential
    ]
    if flipped:
        await lift_time_limit(tx)
        flip = update(File).where(File.id.in_(flipped)).values(confidential=~File.confidential)
        await tx.execute(flip)


async def _write_versions(tx: Transaction, book: Book, edits: list[Edit]) -> None:
    number = book.head_number
    shared = {"team_id": book.team_id, "book_id": book.id}
    if old := [edit.file_id for edit in edits if edit.before]:
        await tx.execute(
            update(FileVersion)
            .where(FileVersion.file_id.in_(old), FileVersion.standing_at(None))
            .values(until=number)
            .execution_options(synchronize_session=False)
        )
    if files := [{"id": e.file_id, "confidential": e.confidential} for e in edits if not e.before]:
        await tx.execute(insert_all(File, files, **shared))
    if texts := [{"file_id": e.file_id, "text": e.content} for e in edits if e.content is not None]:
        await tx.execute(insert_all(Content, texts, written_in=number, **shared))
    versions = [
        {
            "file_id": edit.file_id,
            "path": edit.path,
            "reading_order": reading_order(edit.path),
            "written_in": edit.before.written_in
            if edit.before and edit.content is None
            else number,
        }
        for edit in edits
        if edit.path
    ]
    if versions:
        await tx.execute(insert_all(FileVersion, versions, since=number, **shared))


def _changes_passages(book: Book, edit: Edit) -> bool:
    if edit.confidential or (edit.before and edit.before.confidential):
        return False
    if edit.before is None or edit.path is None or edit.content is not None:
        return True
    return format_in(book, edit.before.path) != format_in(book, edit.path)
