"""Operations on files: create, rewrite, append, move a folder and purge. Each is one commit.

A purge erases a file's text from every commit, with all that was derived from it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select

from models.books import Book, Commit, FileVersion
from models.database import Transaction, lift_time_limit
from models.identities import Caller
from models.teams import Role
from services.books.contents import content_key, read_content, read_open_contents
from services.books.files import (
    file_at,
    files_ever_at,
    find_version,
    maybe_file_at,
    no_such_file,
    page_count,
    pages_read,
    tree_at,
)
from services.commits.changes import Change, written_by_others
from services.commits.commits import Commits, Committer, Outcome
from services.commits.planning import path_is_taken
from services.commits.requests import WriteRequest
from services.errors import Conflict, Message, NotFound
from services.indexing.jobs import record_index_change
from services.reasons import Reason
from services.text.paths import clean_path, composed
from services.validation import check_storable

MOST_CANDIDATES_LISTED = 20


@dataclass(frozen=True)
class FileOperations:
    commits: Commits

    async def create(self, caller: Caller, write: WriteRequest, file: Change) -> Commit:
        """Create a file, or refuse if the path is taken."""
        async with self.commits.editing(caller, write.book_id) as committer:
            if existing := await maybe_file_at(committer.tx, committer.book, file.path):
                if existing.confidential:
                    committer.permissions.require_confidential(file.path)
                raise path_is_taken(file.path, "path")
            return await committer.commit(write.message or f"Create {file.path}", [file])

    async def rewrite(self, caller: Caller, write: WriteRequest, path: str, text: str) -> Commit:
        """Replace a file's whole text. For a long file, the caller must have read every page."""
        async with self.commits.editing(caller, write.book_id) as committer:
            base = await committer.number_of(write.base_commit_id)
            if version := await maybe_file_at(committer.tx, committer.book, path, base):
                await _check_read_whole(committer, version)
            change = Change(path, text, merge=write.merge)
            message = write.message or f"Write {path}"
            return await committer.commit_from(write.base_commit_id, message, [change])

    async def append(self, caller: Caller, write: WriteRequest, path: str, text: str) -> Commit:
        async with self.commits.editing(caller, write.book_id) as committer:
            base = await committer.number_of(write.base_commit_id)
            version = await file_at(committer.tx, committer.book, path, base)
            content = await read_content(committer.tx, committer.permissions, version) + text
            change = Change(version.path, content, merge=write.merge)
            return await committer.commit(
                write.message or f"Append to {version.path}", [change], base
            )

    async def move_folder(
        self, caller: Caller, write: WriteRequest, folder: str, to: str
    ) -> Outcome:
        """Move every file under a folder. An empty `to` means the top of the book."""
        source = f"{clean_path(folder.rstrip('/'), 'path')}/"
        target = f"{clean_path(to.rstrip('/'), 'newPath')}/" if to.strip("/") else ""
        async with self.commits.editing(caller, write.book_id) as committer:
            base = await committer.number_of(write.base_commit_id)
            moves = [
                Change(path, new_path=target + path.removeprefix(source), merge=write.merge)
                for path in await tree_at(committer.tx, committer.book, base)
                if path.startswith(source)
            ]
            if not moves:
                raise NotFound(Reason.NO_FOLDER_AT_PATH, "path", path=folder)
            message = write.message or f"Move {source} to {target or 'the top'}"
            return await committer.commit_permitted(message, moves, base)


async def _check_read_whole(committer: Committer, version: FileVersion) -> None:
    """Refuse to replace a long file unless the caller's access token has read all its pages.

    An access token that has read no page may still replace text that it wrote itself.
    """
    tx, caller = committer.tx, committer.permissions.caller
    content = (await read_open_contents(tx, [content_key(version)])).get(content_key(version), "")
    pages, read = page_count(content), await pages_read(tx, caller, version)
    is_own = not read and not await written_by_others(tx, committer.book, caller, [version])
    if pages > 1 and read < pages and not is_own:
        raise Conflict(Reason.FILE_NOT_READ_WHOLE, path=version.path, pages=pages, read=read)


@dataclass(frozen=True)
class Purger:
    commits: Commits

    async def purge(
        self,
        caller: Caller,
        book_id: str,
        path: str,
        file_id: str | None,
        also: Sequence[str] = (),
    ) -> Book:
        """Erase the file whose last path is `path`, and the files whose ids are in `also`."""
        async with self.commits.editing(caller, book_id, Role.ADMIN) as committer:
            tx, book = committer.tx, committer.book
            files = [await _file_to_purge(tx, book, path, file_id)]
            files += [await find_version(tx, book, None, one) for one in also]
            files = list(dict.fromkeys(files))
            await lift_time_limit(tx)
            deletions = [Change(one.path, delete=True) for one in files if one.until is None]
            await committer.record(
                f"Purge {path}", await committer.plan(deletions) if deletions else []
            )
            for file in files:
                await tx.execute(select(func.purge_file(file.file_id)))
            await record_index_change(tx, book, 0, wanted=committer.index_on_commit)
        return book


async def _file_to_purge(
    tx: Transaction, book: Book, path: str, file_id: str | None
) -> FileVersion:
    """Find the file, deleted or not, whose last path is `path`.

    Raise Conflict if several files have had that path and `file_id` does not choose one.
    """
    check_storable(path, "path")
    place = book.id, composed(path)
    found = [
        one for one in (await files_ever_at(tx, [place]))[place] if file_id in (None, one.file_id)
    ]
    found = [one for one in found if not one.erased] or found[:1]
    if len(found) > 1:
        candidates = list(map(_describe_candidate, found[:MOST_CANDIDATES_LISTED]))
        raise Conflict(Reason.SEVERAL_FILES_HAD_PATH, "fileToken", path=path, files=candidates)
    if not found or found[0].path != composed(path):
        raise no_such_file(path)
    return found[0]


def _describe_candidate(last: FileVersion) -> Message:
    if last.until is None:
        return Message.of(Reason.FILE_NOW_AT, token=last.file_id, path=last.path)
    return Message.of(Reason.FILE_DELETED_IN, token=last.file_id, path=last.path, number=last.until)
