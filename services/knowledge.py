"""A team's rules, memories and skills, kept as files in folders of its knowledge books."""

import asyncio
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from sqlalchemy import LargeBinary, func, select

from models.accounts import User
from models.books import Book, Commit, Content, FileVersion
from models.database import Transaction
from models.identities import Caller
from models.kinds import BookKind
from models.queues import Work
from models.teams import Role
from services.access import no_such_book, permissions_in, require_full_access, visible_book
from services.arguments import Argument
from services.books.contents import content_subquery, read_content
from services.books.files import file_at, latest_version, no_such_version, version_at
from services.commits.changes import Change
from services.commits.commits import Commits
from services.commits.operations import FileOperations
from services.commits.requests import NewBook, WriteRequest
from services.errors import Conflict, Invalid
from services.paging import Page, PageRequest
from services.reasons import Reason
from services.text import front_matter
from services.text.front_matter import LONGEST, with_fields
from services.text.house_rules import EntryText, Shelf
from services.validation import clean_label

LONGEST_TEXT = 20_000
# Commit messages use these nouns in place of a path, since a new file's path would reveal its
# title.
NOUNS = {Shelf.RULES: "rule", Shelf.MEMORIES: "memory"}
HEAD = content_subquery(FileVersion, func.substr(Content.text, 1, LONGEST + 1, type_=LargeBinary))


@dataclass(frozen=True)
class Entry:
    """A rule, a memory or a skill, with what its front matter says."""

    version: FileVersion
    said: EntryText | None  # None for a confidential file, even if the caller may read it.

    @property
    def title(self) -> str:
        return self.said.title if self.said else self.version.path

    @property
    def binds(self) -> bool:
        """Whether it is a mandatory rule that has not been retired."""
        return bool(self.said and self.said.is_mandatory and not self.said.is_retired)


@dataclass(frozen=True)
class NewEntry:
    """A new rule, or a decision to remember."""

    team_id: Annotated[str, Argument("The team.", "team_token", is_id=True)]
    title: Annotated[str, Argument("A few words, of up to 200 characters. They name the file.")]
    text: Annotated[str, Argument("What was decided, and why, in Markdown.")]
    book_id: Annotated[
        str | None,
        Argument(
            "The knowledge book to add to. Required if any knowledge book is restricted. By "
            "default, the oldest, or a new one if the team has none.",
            "book_token",
            is_id=True,
        ),
    ] = None


@dataclass(frozen=True)
class Knowledge:
    commits: Commits

    async def entries(self, caller: Caller, team_id: str, shelf: Shelf) -> list[Entry]:
        """List a team's entries of one kind, by book and in reading order."""
        db = self.commits.db
        async with db.transaction(caller) as tx:
            await permissions_in(tx, caller, team_id)
        files = (
            select(FileVersion, HEAD)
            .join(Book, Book.id == FileVersion.book_id)
            .where(Book.team_id == team_id, Book.kind == BookKind.KNOWLEDGE)
            .where(FileVersion.current_at(None), FileVersion.path.icontains(f"{shelf.value}/"))
            .order_by(FileVersion.book_id, FileVersion.reading_order)
        )
        async with db.turn(Work.READ, team_id):
            async with db.transaction(caller) as tx:
                rows = [row for row in await tx.execute(files) if Shelf.of(row[0].path) is shelf]
            return await asyncio.to_thread(lambda: [_entry(*row) for row in rows])

    async def page(
        self,
        caller: Caller,
        team_id: str,
        shelf: Shelf,
        request: PageRequest,
        *,
        with_retired: bool,
    ) -> Page[Entry]:
        """List a page of entries, with mandatory rules first."""
        entries = await self.entries(caller, team_id, shelf)
        shown = [one for one in entries if with_retired or not (one.said and one.said.is_retired)]
        shown.sort(key=lambda entry: not entry.binds)
        return Page.of_list(
            shelf.value, shown.__getitem__, len(shown), request, self.commits.limits
        )

    async def books(self, caller: Caller, team_id: str) -> list[Book]:
        """List the team's knowledge books that the caller sees, oldest first."""
        async with self.commits.db.transaction(caller) as tx:
            return await _books(tx, team_id)

    async def add_rule(self, caller: Caller, new: NewEntry, *, mandatory: bool) -> Entry:
        return await self._add(caller, new, Shelf.RULES, {"level": _level(mandatory)})

    async def propose_memory(self, caller: Caller, new: NewEntry) -> Entry:
        return await self._add(caller, new, Shelf.MEMORIES, {"status": "proposed"})

    async def set_rule(
        self,
        caller: Caller,
        file_id: str,
        seen: int | None,
        *,
        mandatory: bool | None,
        retired: bool | None,
    ) -> Entry:
        """Set whether a rule is mandatory and whether it is retired. None leaves either as is.

        `seen` is the commit number of the version that the caller last read.
        """
        changes: dict[str, str | None] = {} if mandatory is None else {"level": _level(mandatory)}
        if retired is not None:
            changes["status"] = "retired" if retired else "active"
        return await self._change(caller, file_id, seen, Shelf.RULES, changes)

    async def accept_memory(self, caller: Caller, file_id: str, seen: int | None) -> Entry:
        """Accept a proposed memory in the caller's name, unless someone has accepted it already."""
        async with self.commits.db.transaction(caller) as tx:
            if await latest_version(tx, file_id):
                require_full_access(caller)
            user = await tx.get_one(User, caller.user_id)
        # The file outlives the user's account, so do not write the full email address into it.
        who, today = user.name or user.email.partition("@")[0], f"{datetime.now(UTC):%F}"
        changes: dict[str, str | None] = {"status": "accepted", "date": today, "settled_by": who}
        return await self._change(caller, file_id, seen, Shelf.MEMORIES, changes)

    async def _add(
        self, caller: Caller, new: NewEntry, shelf: Shelf, fields: dict[str, str]
    ) -> Entry:
        title, text = clean_label(new.title, "title"), clean_label(new.text, "text", LONGEST_TEXT)
        name = re.sub(r"[\W_]+", "-", title.casefold())[:60].strip("-") or "untitled"
        content = with_fields(f"---\ntitle:\n---\n\n{text}\n", {"title": title, **fields})
        file = Change(f"{shelf.value}/{name}.md", content)
        async with self.commits.db.transaction(caller) as tx:
            (await permissions_in(tx, caller, new.team_id)).require(Role.WRITER)
            book_id = await _destination(tx, new)
        if book_id:
            write = WriteRequest(book_id, f"Add a {NOUNS[shelf]}")
            await FileOperations(self.commits).create(caller, write, file)
        else:
            base = NewBook(new.team_id, "Knowledge base", BookKind.KNOWLEDGE)
            book_id = (await self.commits.create_book(caller, base, [file])).id
        async with self.commits.db.transaction(caller) as tx:
            return await _read(tx, await file_at(tx, await visible_book(tx, book_id), file.path))

    async def _change(
        self,
        caller: Caller,
        file_id: str,
        seen: int | None,
        shelf: Shelf,
        fields: dict[str, str | None],
    ) -> Entry:
        async with self.commits.db.transaction(caller) as tx:
            if (last := await latest_version(tx, file_id)) is None:
                raise no_such_version()
        async with self.commits.editing(caller, last.book_id) as committer:
            tx, book = committer.tx, committer.book
            version = await version_at(tx, book, file_id, None)
            if book.kind is not BookKind.KNOWLEDGE or Shelf.of(version.path) is not shelf:
                raise Invalid(Reason.NOT_ON_THAT_SHELF, "fileToken", folder=shelf.value)
            if seen not in (None, version.since):
                raise Conflict(Reason.CHANGED_MEANWHILE, "version")
            content = await read_content(tx, committer.permissions, version)
            if "settled_by" in fields and _is_settled(content, version.path):
                return await _read(tx, version)
            if fields and (changed := with_fields(content, fields)) != content:
                if seen is None and await _was_rewritten_by_another(tx, caller, version):
                    raise Conflict(Reason.VERSION_NEEDED, "version", version=version.since)
                if any(
                    front_matter.fields(changed).get(key) != value for key, value in fields.items()
                ):
                    raise Invalid(Reason.BAD_FRONT_MATTER, path=version.path)
                about = ", ".join(fields[key] or "" for key in ("level", "status") if key in fields)
                message = f"Make a {NOUNS[shelf]} {about}"
                await committer.commit(message, [Change(version.path, changed)], book.head_number)
            return await _read(tx, await version_at(tx, book, file_id, None))


async def _books(tx: Transaction, team_id: str) -> list[Book]:
    books = select(Book).filter_by(team_id=team_id, kind=BookKind.KNOWLEDGE)
    return list(await tx.scalars(books.order_by(Book.id)))


async def _destination(tx: Transaction, new: NewEntry) -> str | None:
    """Return the id of the book for a new entry, or None if the team has no knowledge book yet."""
    books = await _books(tx, new.team_id)
    if new.book_id:
        if new.book_id not in {book.id for book in books}:
            raise no_such_book()
        return new.book_id
    if any(book.restricted for book in books):
        listed = "; ".join(
            f"{book.id} ({book.title}, {'restricted' if book.restricted else 'open'})"
            for book in books
        )
        raise Invalid(Reason.WHICH_KNOWLEDGE_BASE, "bookToken", books=listed)
    if books:
        return books[0].id
    if await tx.scalar(select(func.has_knowledge_base(new.team_id))):
        raise Invalid(Reason.NO_KNOWLEDGE_BASE_IN_REACH, "bookToken")
    return None


async def _was_rewritten_by_another(tx: Transaction, caller: Caller, version: FileVersion) -> bool:
    """Say whether another access token last changed the file after it was created.

    If so, the caller may not have read the current text.
    """
    earlier = select(FileVersion.since).filter_by(file_id=version.file_id)
    if await tx.scalar(earlier.where(FileVersion.since < version.since).limit(1)) is None:
        return False
    last = select(Commit.token_id).filter_by(book_id=version.book_id, number=version.since)
    return await tx.scalar(last) != caller.token_id


def _is_settled(content: str, path: str) -> bool:
    said = EntryText.read(path, content.encode()[: LONGEST + 1])
    return bool(said.settled_by) and not said.is_retired


async def _read(tx: Transaction, version: FileVersion) -> Entry:
    head = (
        select(HEAD)
        .select_from(FileVersion)
        .filter_by(file_id=version.file_id, since=version.since)
    )
    return _entry(version, await tx.scalar(head))


def _entry(version: FileVersion, head: bytes | None) -> Entry:
    return Entry(version, None if head is None else EntryText.read(version.path, head))


def _level(mandatory: bool) -> str:
    return "mandatory" if mandatory else "advisory"
