"""Small changes that are worked out from the book as it stands. Each is one commit."""

from dataclasses import dataclass

from models.books import Commit, FileVersion
from models.identities import Caller
from services.books.contents import content_key, read_content, read_open_contents
from services.books.files import file_at, maybe_file_at, tree_at
from services.books.pages import page_count, pages_read
from services.commits.changes import Change
from services.commits.commits import Commits
from services.commits.conflicts import written_by_others
from services.commits.planning import path_is_taken
from services.commits.steps import Committer, Outcome
from services.errors import Conflict, NotFound
from services.reasons import Reason
from services.text.paths import clean_path


@dataclass(frozen=True)
class Intent:
    """What every operation is told about the commit that it makes."""

    book_id: str
    message: str | None = None
    base_commit_id: str | None = None
    merge: bool = False


@dataclass(frozen=True)
class FileOperations:
    commits: Commits

    async def create(self, caller: Caller, intent: Intent, file: Change) -> Commit:
        """Refuses to replace a file."""
        async with self.commits.editing(caller, intent.book_id) as committer:
            if existing := await maybe_file_at(committer.tx, committer.book, file.path):
                if existing.confidential:
                    committer.permissions.require_confidential(file.path)
                raise path_is_taken(file.path, "path")
            return await committer.commit(intent.message or f"Create {file.path}", [file])

    async def rewrite(self, caller: Caller, intent: Intent, path: str, text: str) -> Commit:
        """Replaces a whole file, for an assistant that is given long files in pages."""
        async with self.commits.editing(caller, intent.book_id) as committer:
            base = await committer.number_of(intent.base_commit_id)
            if version := await maybe_file_at(committer.tx, committer.book, path, base):
                await _check_read_whole(committer, version)
            change = Change(path, text, merge=intent.merge)
            message = intent.message or f"Write {path}"
            return await committer.commit_from(intent.base_commit_id, message, [change])

    async def append(self, caller: Caller, intent: Intent, path: str, text: str) -> Commit:
        async with self.commits.editing(caller, intent.book_id) as committer:
            base = await committer.number_of(intent.base_commit_id)
            version = await file_at(committer.tx, committer.book, path, base)
            content = await read_content(committer.tx, committer.permissions, version) + text
            change = Change(version.path, content, merge=intent.merge)
            return await committer.commit(
                intent.message or f"Append to {version.path}", [change], base
            )

    async def move_folder(self, caller: Caller, intent: Intent, folder: str, to: str) -> Outcome:
        """`to` may be empty, for the top of the book."""
        source = f"{clean_path(folder.rstrip('/'), 'path')}/"
        target = f"{clean_path(to.rstrip('/'), 'newPath')}/" if to.strip("/") else ""
        async with self.commits.editing(caller, intent.book_id) as committer:
            base = await committer.number_of(intent.base_commit_id)
            moves = [
                Change(path, new_path=target + path.removeprefix(source), merge=intent.merge)
                for path in await tree_at(committer.tx, committer.book, base)
                if path.startswith(source)
            ]
            if not moves:
                raise NotFound(Reason.NO_FOLDER_AT_PATH, "path", path=folder)
            message = intent.message or f"Move {source} to {target or 'the top'}"
            return await committer.commit_permitted(message, moves, base)


async def _check_read_whole(committer: Committer, version: FileVersion) -> None:
    """A token that has read no page may still replace the text that it wrote itself."""
    tx, caller = committer.tx, committer.permissions.caller
    content = (await read_open_contents(tx, [content_key(version)])).get(content_key(version), "")
    pages, read = page_count(content), await pages_read(tx, caller, version)
    is_own = not read and not await written_by_others(tx, committer.book, caller, [version])
    if pages > 1 and read < pages and not is_own:
        raise Conflict(Reason.FILE_NOT_READ_WHOLE, path=version.path, pages=pages, read=read)
