"""Finds and reads a book's files, at the last commit or an earlier one.

An assistant gets a long file in pages, and the pages that it has read are recorded.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Select, delete, func, select, tuple_
from sqlalchemy.dialects.postgresql import distinct_on, insert
from sqlalchemy.orm import aliased

from models.books import Book, Commit, File, FileVersion, PageRead
from models.database import Database, Transaction
from models.identities import Caller
from models.kinds import BookKind
from models.teams import Role
from services.access import permissions_in, visible_book
from services.books.contents import (
    ContentKey,
    check_answer_size,
    read_content,
    read_contents,
    text_of,
)
from services.errors import Invalid, NotFound
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.reasons import Reason
from services.text.characters import UNSTORABLE
from services.text.chunks import Span, page_spans
from services.text.paragraphs import paragraphs
from services.text.paths import Format, composed, format_of

Tree = dict[str, FileVersion]  # By path.
Place = tuple[str, str]  # A book and a path in it.

PINNED = re.compile(r"(\w+):([1-9]\d{0,8})", re.ASCII)
FILES = Listing(FileVersion, FileVersion.book_id, FileVersion.reading_order)
BY_FILE = Listing(FileVersion, FileVersion.book_id, FileVersion.file_id)
LAST_VERSIONS = (
    select(FileVersion)
    .ext(distinct_on(FileVersion.file_id))
    .order_by(FileVersion.file_id, FileVersion.since.desc())
)

# The size of a page in characters, where a Han character counts as 3. It is about 8,000 model
# tokens, which every MCP client accepts in one reply.
PAGE_WEIGHT = 30_000


@dataclass(frozen=True)
class LocatedFile:
    book: Book
    version: FileVersion
    commit_id: str  # The commit at which the file was looked up.

    @property
    def format(self) -> Format:
        return format_in(self.book, self.version.path)


@dataclass(frozen=True)
class OpenFile(LocatedFile):
    content: str


@dataclass(frozen=True)
class Files:
    db: Database
    limits: Limits

    async def open(
        self,
        caller: Caller,
        book_id: str,
        *,
        path: str | None = None,
        file_id: str | None = None,
        commit_id: str | None = None,
    ) -> OpenFile:
        """Read one file with its text, or raise a refusal that says why not."""
        async with self.db.transaction(caller) as tx:
            found = await _find_file(tx, book_id, path, file_id, commit_id)
            permissions = await permissions_in(tx, caller, found.book.team_id)
            content = await read_content(tx, permissions, found.version)
        return OpenFile(found.book, found.version, found.commit_id, content)

    async def find(
        self, caller: Caller, book_id: str, file_id: str, commit_id: str | None
    ) -> LocatedFile:
        """Find one file without reading its text."""
        async with self.db.transaction(caller) as tx:
            return await _find_file(tx, book_id, None, file_id, commit_id)

    async def at_path(
        self, caller: Caller, book_ids: Sequence[str], path: str, number: int | None
    ) -> dict[str, FileVersion]:
        """Return each book's file at this path and commit, if it has one."""
        async with self.db.transaction(caller) as tx:
            found = await tx.scalars(_at_path(book_ids, path, number))
            return {version.book_id: version for version in found}

    async def by_id(
        self, caller: Caller, file_id: str, commit_id: str | None
    ) -> FileVersion | None:
        async with self.db.transaction(caller) as tx:
            file_id, pinned = split_cited_file(file_id)
            latest = await latest_version(tx, file_id)
            if latest is None:
                return None
            number = await commit_number(tx, latest.book_id, commit_id, "commit") or pinned
            return await tx.scalar(_latest(file_id).where(FileVersion.current_at(number)))

    async def page(
        self, caller: Caller, book_id: str, request: PageRequest, number: int | None
    ) -> Page[FileVersion]:
        return (await self.pages(caller, [book_id], request, number))[book_id]

    async def pages(
        self, caller: Caller, book_ids: Sequence[str], request: PageRequest, number: int | None
    ) -> dict[str, Page[FileVersion]]:
        async with self.db.transaction(caller) as tx:
            is_there = FileVersion.current_at(number)
            return await FILES.pages(tx, book_ids, request, self.limits, is_there)

    async def in_order(self, caller: Caller, book_id: str) -> list[FileVersion]:
        """List all the files that a book has now, in reading order."""
        files = _files_at(book_id, None).order_by(FileVersion.reading_order)
        async with self.db.transaction(caller) as tx:
            return list(await tx.scalars(files))

    async def deleted(
        self, caller: Caller, book_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[FileVersion]]:
        """List each book's deleted files, giving the last version of each file."""
        later = aliased(FileVersion)
        has_later = (
            select(later)
            .where(later.file_id == FileVersion.file_id, later.since > FileVersion.since)
            .exists()
        )
        is_gone = FileVersion.until.is_not(None), ~has_later
        async with self.db.transaction(caller) as tx:
            return await BY_FILE.pages(tx, book_ids, request, self.limits, *is_gone)

    async def last_version(self, caller: Caller, file_id: str) -> FileVersion | None:
        return (await self.last_versions(caller, [file_id])).get(file_id)

    async def last_versions(
        self, caller: Caller, file_ids: Collection[str]
    ) -> dict[str, FileVersion]:
        """Return each file's last version, even if the file has been deleted."""
        async with self.db.transaction(caller) as tx:
            found = await tx.scalars(LAST_VERSIONS.where(FileVersion.file_id.in_(file_ids)))
            return {version.file_id: version for version in found}

    async def namesakes(
        self, caller: Caller, places: Collection[Place]
    ) -> dict[Place, list[FileVersion]]:
        """For each (book id, path), list the last version of every file that ever had the path.

        Purged files are left out.
        """
        async with self.db.transaction(caller) as tx:
            found = await files_ever_at(tx, places)
        return {place: [one for one in found[place] if not one.erased] for place in places}

    async def has_sealed_history(self, caller: Caller, file_id: str) -> bool:
        async with self.db.transaction(caller) as tx:
            return await has_sealed_history(tx, file_id)

    async def neighbours(
        self, caller: Caller, version: FileVersion
    ) -> tuple[FileVersion | None, FileVersion | None]:
        """Return the readable files before and after this one, at the last commit."""
        order = FileVersion.reading_order
        files = select(FileVersion).filter_by(book_id=version.book_id, until=None).limit(1)
        async with self.db.transaction(caller) as tx:
            if not (await permissions_in(tx, caller, version.team_id)).handles_confidential:
                files = files.where(~FileVersion.confidential)
            return (
                await tx.scalar(files.where(order < version.reading_order).order_by(order.desc())),
                await tx.scalar(files.where(order > version.reading_order).order_by(order)),
            )

    async def commit_numbers(
        self, caller: Caller, keys: Collection[tuple[str, str]]
    ) -> dict[tuple[str, str], int]:
        """Return commits' numbers by book id and commit id."""
        wanted = select(Commit).where(Commit.id.in_({commit_id for _, commit_id in keys}))
        async with self.db.transaction(caller) as tx:
            return {
                (commit.book_id, commit.id): commit.number for commit in await tx.scalars(wanted)
            }

    async def contents(self, caller: Caller, keys: Collection[ContentKey]) -> dict[ContentKey, str]:
        async with self.db.transaction(caller) as tx:
            await check_answer_size(tx, keys, self.limits)
            return await read_contents(tx, keys)

    def paragraph_range(self, first: int, last: int | None) -> range:
        """Validate and return the range of paragraph numbers from `first` to `last`.

        If `last` is None, the range has as many paragraphs as a page allows.
        """
        if last is None:
            last = first + self.limits.max_page_items - 1
        if not 1 <= first <= last:
            raise Invalid(Reason.BAD_PARAGRAPH_RANGE, "from")
        self.limits.check_page(last - first + 1, "to")
        return range(first, last + 1)


async def _find_file(
    tx: Transaction, book_id: str, path: str | None, file_id: str | None, commit_id: str | None
) -> LocatedFile:
    book = await visible_book(tx, book_id)
    number = await commit_number(tx, book.id, commit_id, "commit") or book.head_number
    if file_id is None:
        version = await file_at(tx, book, path or "", number)
    else:
        version = await version_at(tx, book, file_id, number)
    return LocatedFile(book, version, (await commit_at(tx, book, number)).id)


def split_cited_file(cited: str) -> tuple[str, int | None]:
    """Split the part of a citation after @ into a file id and a commit number, if it has one."""
    pinned = PINNED.fullmatch(cited)
    return (pinned[1], int(pinned[2])) if pinned else (cited, None)


def format_in(book: Book, path: str) -> Format:
    return format_of(path, in_script_book=book.kind is BookKind.SCRIPT)


async def split(book: Book, path: str, content: str) -> list[str]:
    """Split a file's text into paragraphs, in a thread."""
    found = await asyncio.to_thread(paragraphs, content, format_in(book, path))
    return [paragraph.text for paragraph in found]


async def paragraphs_in(tx: Transaction, book: Book, version: FileVersion | None) -> list[str]:
    return await split(book, version.path, await text_of(tx, version)) if version else []


def no_such_commit(field: str) -> NotFound:
    return NotFound(Reason.NO_SUCH_COMMIT, field)


async def commit_number(
    tx: Transaction, book_id: str, commit_id: str | None, field: str
) -> int | None:
    if commit_id is None:
        return None
    number = await tx.scalar(select(Commit.number).filter_by(book_id=book_id, id=commit_id))
    if number is None:
        raise no_such_commit(field)
    return number


async def commit_at(tx: Transaction, book: Book, number: int) -> Commit:
    return await tx.get_one(Commit, (book.team_id, book.id, number))


async def tree_at(tx: Transaction, book: Book, commit_number: int | None) -> Tree:
    """Return a book's files by path, at `commit_number`, or at the last commit if that is None."""
    found = await tx.scalars(_files_at(book.id, commit_number).filter_by(team_id=book.team_id))
    return {version.path: version for version in found}


async def file_at(tx: Transaction, book: Book, path: str, number: int | None = None) -> FileVersion:
    version = await maybe_file_at(tx, book, path, number)
    if version is None:
        raise no_such_file(path)
    return version


async def maybe_file_at(
    tx: Transaction, book: Book, path: str, number: int | None = None
) -> FileVersion | None:
    return await tx.scalar(_at_path([book.id], path, number))


async def version_at(tx: Transaction, book: Book, file_id: str, number: int | None) -> FileVersion:
    version = await tx.scalar(
        _latest(file_id).filter_by(book_id=book.id).where(FileVersion.current_at(number))
    )
    if version is None:
        raise no_such_version()
    return version


async def latest_version(tx: Transaction, file_id: str) -> FileVersion | None:
    """Return a file's last version, even if the file has been deleted."""
    return await tx.scalar(_latest(file_id))


def no_such_version() -> NotFound:
    return NotFound(Reason.NO_SUCH_VERSION, "fileToken")


def no_such_file(path: str, field: str = "path") -> NotFound:
    return NotFound(Reason.NO_FILE_AT_PATH, field, path=path[:200])


async def find_version(
    tx: Transaction, book: Book, path: str | None, file_id: str | None
) -> FileVersion:
    """Return the current version of the file at `path`, or the last version of `file_id`.

    A file given by `file_id` is found even if it has been deleted.
    """
    if file_id is None:
        version = await maybe_file_at(tx, book, path or "")
    else:
        version = await tx.scalar(_latest(file_id).filter_by(book_id=book.id))
    if version is None:
        raise NotFound(Reason.NO_SUCH_FILE, "path" if file_id is None else "fileToken")
    return version


async def files_ever_at(
    tx: Transaction, places: Collection[Place]
) -> defaultdict[Place, list[FileVersion]]:
    """For each (book id, path), list the last version of every file that ever had the path.

    The oldest file comes first.
    """
    place = FileVersion.book_id, FileVersion.path
    holders = select(FileVersion.file_id, *place).where(tuple_(*place).in_(places)).distinct()
    rows = (await tx.execute(holders.order_by(FileVersion.file_id))).all()
    last = await tx.scalars(LAST_VERSIONS.where(FileVersion.file_id.in_({row[0] for row in rows})))
    versions = {one.file_id: one for one in last}
    found = defaultdict[Place, list[FileVersion]](list)
    for file_id, book_id, path in rows:
        found[book_id, path].append(versions[file_id])
    return found


async def has_sealed_history(tx: Transaction, file_id: str) -> bool:
    """Say whether the file stopped being confidential while its earlier versions stayed so."""
    return bool(await tx.scalar(select(File.sealed_before).filter_by(id=file_id)))


def _at_path(book_ids: Sequence[str], path: str, commit_number: int | None) -> Select[FileVersion]:
    wanted = "" if UNSTORABLE.search(path) else composed(path)
    return select(FileVersion).where(
        FileVersion.book_id.in_(book_ids),
        FileVersion.path == wanted,
        FileVersion.current_at(commit_number),
    )


def _files_at(book_id: str, number: int | None) -> Select[FileVersion]:
    return select(FileVersion).filter_by(book_id=book_id).where(FileVersion.current_at(number))


def _latest(file_id: str) -> Select[FileVersion]:
    return (
        select(FileVersion).filter_by(file_id=file_id).order_by(FileVersion.since.desc()).limit(1)
    )


class FilePage(NamedTuple):
    span: Span
    total: int  # How many pages the file has.


@dataclass(frozen=True)
class FilePages:
    """Serves a long file in pages, and records which pages a writer's access token has read."""

    db: Database

    async def read(self, caller: Caller, file: OpenFile, page: int) -> FilePage:
        spans, version = page_spans(file.content, PAGE_WEIGHT), file.version
        if page > len(spans):
            raise Invalid(Reason.PAST_LAST_PAGE, path=version.path, last=len(spans))
        if len(spans) > 1 and not caller.read_only:
            async with self.db.transaction(caller) as tx:
                if (await permissions_in(tx, caller, version.team_id)).role >= Role.WRITER:
                    await _record_page_read(tx, caller, version, page)
        return FilePage(spans[page - 1], len(spans))


def page_count(content: str) -> int:
    return len(page_spans(content, PAGE_WEIGHT))


async def pages_read(tx: Transaction, caller: Caller, version: FileVersion) -> int:
    read = select(func.count()).select_from(PageRead).filter_by(**_page_read_key(caller, version))
    return await tx.scalar(read.filter_by(written_in=version.written_in)) or 0


async def _record_page_read(
    tx: Transaction, caller: Caller, version: FileVersion, page: int
) -> None:
    """Record that the caller's access token has read this page.

    Reading page 1 again clears the record of the other pages, since an assistant has probably
    started a new conversation.
    """
    key = _page_read_key(caller, version)
    read = key | {"written_in": version.written_in, "page": page}
    forgotten = delete(PageRead).filter_by(**key)
    if not (page == 1 and await tx.scalar(select(PageRead.page).filter_by(**read))):
        forgotten = forgotten.where(PageRead.written_in != version.written_in)
    await tx.execute(forgotten)
    await tx.execute(insert(PageRead).values(read).on_conflict_do_nothing())


def _page_read_key(caller: Caller, version: FileVersion) -> dict[str, str]:
    where = {"team_id": version.team_id, "book_id": version.book_id, "file_id": version.file_id}
    return where | {"token_id": caller.token_id}
