"""Whole books: listing them and their commits, administering them, and counting their text.

Word counts come from passages, so confidential files are not counted. The limit on a team's storage
covers all of its history.
"""

import enum
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from asyncpg import Record
from sqlalchemy import Select, bindparam, delete, func, or_, select, tuple_

from models.base import TokenType
from models.books import Book, BookGroup, BookMember, Commit, FileVersion
from models.database import Database, Runner, Statement, Transaction, lift_time_limit, lock
from models.identities import Caller
from models.index import Passage
from models.teams import Group, Membership, Role, Team
from services.access import managed_teams, no_such_book, no_such_member, no_such_team, visible_book
from services.books.files import no_such_commit
from services.books.locking import locked_book
from services.books.scope import Scope
from services.errors import Invalid
from services.limits import Limits
from services.paging import Listing, Page, PageRequest, cursor_at, position_of
from services.reasons import Reason
from services.teams.groups import no_such_group
from services.text.folding import Folding
from services.text.paths import reading_order
from services.text.words import Counts
from services.validation import check_seen, clean_label

BOOKS = Listing(Book, Book.team_id, Book.id)
TITLE_FOLDING = Folding(loose=True)
COMMITS = Listing(Commit, Commit.book_id, Commit.number, newest_first=True)

NAMED_MEMBERS = Listing(BookMember, BookMember.book_id, BookMember.user_id)

WORD_TOTALS = [func.coalesce(func.sum(column), 0) for column in (Passage.words, Passage.characters)]

TOKEN = bindparam("token", type_=TokenType)
BOOK_EXISTS = Statement(select(Book.id).where(Book.id == TOKEN))
TEAM_EXISTS = Statement(select(Team.id).where(Team.id == TOKEN))


class BookOrder(enum.Enum):
    CREATED = enum.auto()
    TITLE = enum.auto()
    UPDATED = enum.auto()

    def place(self, book: Book) -> str:
        """Return the book's sort key, which is also what a pagination cursor stores."""
        if self is BookOrder.TITLE:
            return f"{reading_order(book.title)} {book.id}"
        if self is BookOrder.UPDATED:
            return f"{10**11 - book.updated_at.timestamp():.5f} {book.id}"
        return book.id


@dataclass(frozen=True)
class Library:
    """Reads books and their commits."""

    db: Database
    limits: Limits

    async def books(self, caller: Caller, book_ids: Collection[str]) -> dict[str, Book]:
        async with self.db.transaction(caller) as tx:
            books = await tx.scalars(select(Book).where(Book.id.in_(book_ids)))
            return {book.id: book for book in books}

    async def book(self, caller: Caller, book_id: str) -> Book:
        async with self.db.transaction(caller) as tx:
            return await visible_book(tx, book_id)

    async def every_book(self, caller: Caller, request: PageRequest) -> Page[Book]:
        """List the books of all the caller's teams."""
        size = request.size(self.limits)
        after = position_of(request.after, "books", str) if request.after else ""
        books = select(Book).where(Book.id > after).order_by(Book.id).limit(size + 1)
        async with self.db.transaction(caller) as tx:
            return Page.cut(
                {cursor_at("books", one.id): one for one in await tx.scalars(books)}, size
            )

    async def book_pages(
        self,
        caller: Caller,
        team_ids: Sequence[str],
        request: PageRequest,
        order: BookOrder = BookOrder.CREATED,
        title: str = "",
    ) -> dict[str, Page[Book]]:
        """List each team's books, or only those whose title contains `title`.

        Python sorts and filters them, since the database's collation cannot be relied on.
        """
        async with self.db.transaction(caller) as tx:
            if order is BookOrder.CREATED and not title:
                return await BOOKS.pages(tx, team_ids, request, self.limits)
            books = (await tx.scalars(select(Book).where(Book.team_id.in_(team_ids)))).all()
        size, wanted = request.size(self.limits), TITLE_FOLDING.fold(title[:200].strip())
        after = position_of(request.after, order.name, str) if request.after else ""
        places: dict[str, dict[str, Book]] = {team_id: {} for team_id in team_ids}
        for book in books:
            if wanted in TITLE_FOLDING.fold(book.title):
                places[book.team_id][order.place(book)] = book
        return {
            team_id: Page.cut(
                {cursor_at(order.name, at): shelf[at] for at in sorted(shelf) if at > after},
                size,
                len(shelf),
            )
            for team_id, shelf in places.items()
        }

    async def commit(self, caller: Caller, book_id: str, commit_id: str) -> Commit:
        async with self.db.transaction(caller) as tx:
            commit = await tx.scalar(select(Commit).filter_by(book_id=book_id, id=commit_id))
        if commit is None:
            raise no_such_commit("commit")
        return commit

    async def head(self, caller: Caller, book: Book) -> Commit | None:
        """Return a book's last commit, or None if it has none yet."""
        key = book.id, book.head_number
        return (await self.commits(caller, [key])).get(key)

    async def commits(
        self, caller: Caller, keys: Collection[tuple[str, int]]
    ) -> dict[tuple[str, int], Commit]:
        """Return commits by book id and commit number."""
        async with self.db.transaction(caller) as tx:
            wanted = tuple_(Commit.book_id, Commit.number).in_(keys)
            commits = await tx.scalars(select(Commit).where(wanted))
            return {(commit.book_id, commit.number): commit for commit in commits}

    async def commit_page(self, caller: Caller, book_id: str, request: PageRequest) -> Page[Commit]:
        return (await self.commit_pages(caller, [book_id], request))[book_id]

    async def commit_pages(
        self, caller: Caller, book_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[Commit]]:
        async with self.db.transaction(caller) as tx:
            return await COMMITS.pages(tx, book_ids, request, self.limits)


@dataclass(frozen=True)
class BookAdministration:
    """Renames and deletes books, and sets who may see them."""

    db: Database
    limits: Limits

    async def rename(
        self, caller: Caller, book_id: str, title: str, seen: str | None = None
    ) -> Book:
        async with self.db.transaction(caller) as tx:
            needed = role_to_rename(caller, await visible_book(tx, book_id))
        async with locked_book(self.db, caller, book_id, needed) as locked:
            check_seen(seen, locked.book.title, title, "title")
            locked.book.title = clean_label(title, "title")
            await locked.tx.flush()
            await locked.tx.refresh(locked.book)
        return locked.book

    async def delete(self, caller: Caller, book_id: str) -> None:
        """Delete a book with all its history, text and vectors."""
        async with locked_book(self.db, caller, book_id, Role.ADMIN) as locked:
            await lift_time_limit(locked.tx)
            await locked.tx.execute(delete(Book).filter_by(id=book_id))

    async def set_access(
        self,
        caller: Caller,
        book_id: str,
        user_ids: Collection[str],
        *,
        restricted: bool,
        seen: tuple[bool, set[str]] | None = None,
        group_ids: Collection[str] | None = None,
    ) -> Book:
        """Restrict a book to these members and groups, or open it to the whole team.

        With no `group_ids`, a restricted book keeps its groups. `seen` has the ids of both members
        and groups, as the caller last read them.
        """
        async with locked_book(self.db, caller, book_id, Role.ADMIN) as locked:
            tx, book = locked.tx, locked.book
            if (user_ids or group_ids) and not restricted:
                raise Invalid(Reason.BOOK_NOT_RESTRICTED, "userTokens")
            members = await tx.scalars(select(Membership.user_id).filter_by(team_id=book.team_id))
            if not set(user_ids) <= set(members):
                raise no_such_member("userTokens")
            key = {"team_id": book.team_id, "book_id": book.id}
            named = set(await tx.scalars(select(BookMember.user_id).filter_by(**key)))
            given = set(await tx.scalars(select(BookGroup.group_id).filter_by(**key)))
            groups = given if group_ids is None and restricted else set(group_ids or ())
            if not groups <= set(
                await tx.scalars(select(Group.id).filter_by(team_id=book.team_id))
            ):
                raise no_such_group("groupTokens")
            check_seen(
                seen,
                (book.restricted, named | given),
                (restricted, {*user_ids, *groups}),
                "restricted",
            )
            await tx.execute(
                delete(BookGroup).filter_by(**key).where(BookGroup.group_id.not_in(groups))
            )
            tx.add_all(BookGroup(**key, group_id=group_id) for group_id in groups - given)
            book.restricted = restricted
            await tx.execute(
                delete(BookMember).filter_by(**key).where(BookMember.user_id.not_in(user_ids))
            )
            tx.add_all(BookMember(**key, user_id=user_id) for user_id in set(user_ids) - named)
        return book

    async def named_groups(self, caller: Caller, book_ids: Sequence[str]) -> dict[str, list[Group]]:
        """List the groups given access to each book. Only the team's managers see any."""
        found: dict[str, list[Group]] = {book_id: [] for book_id in book_ids}
        groups = select(BookGroup.book_id, Group).join(Group).where(BookGroup.book_id.in_(book_ids))
        async with self.db.transaction(caller) as tx:
            for book_id, group in await tx.execute(groups.order_by(Group.id)):
                found[book_id].append(group)
        return found

    async def named_members(
        self, caller: Caller, book_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[BookMember]]:
        """List the members given access to each book, omitting books the caller cannot manage."""
        async with self.db.transaction(caller) as tx:
            books = (await tx.scalars(select(Book).where(Book.id.in_(book_ids)))).all()
            teams = await managed_teams(tx, [book.team_id for book in books])
            mine = [book.id for book in books if book.team_id in teams]
            return await NAMED_MEMBERS.pages(tx, mine, request, self.limits)


def role_to_rename(caller: Caller, book: Book) -> Role:
    return Role.WRITER if book.created_by == caller.user_id else Role.ADMIN


class PositionInBook(NamedTuple):
    """How many of a book's paragraphs come before a file, and how many the book has."""

    before: int
    book_length: int

    def share_at(self, paragraph: int) -> float:
        return min(1, (self.before + paragraph) / max(1, self.book_length))


@dataclass(frozen=True)
class Statistics:
    """Counts words, characters and paragraphs."""

    db: Database

    async def of_book(self, caller: Caller, book_id: str) -> Counts:
        return (await self.of_books(caller, [book_id]))[book_id]

    async def of_books(self, caller: Caller, book_ids: Collection[str]) -> dict[str, Counts]:
        """Count each book's words and characters at its last commit."""
        present = Passage.file_id == FileVersion.file_id, Passage.until.is_(None)
        totals = (
            select(FileVersion.book_id, *WORD_TOTALS)
            .where(FileVersion.book_id.in_(book_ids), FileVersion.current_at(None), *present)
            .group_by(FileVersion.book_id)
        )
        async with self.db.transaction(caller) as tx:
            found = {book_id: Counts(*sums) for book_id, *sums in await tx.execute(totals)}
        return {book_id: found.get(book_id, Counts(0, 0)) for book_id in book_ids}

    async def of_versions(
        self, caller: Caller, keys: Collection[tuple[str, int]]
    ) -> dict[tuple[str, int], Counts]:
        """Count the words and characters of file versions, keyed by (file id, `since`).

        Confidential versions are left out.
        """
        key = FileVersion.file_id, FileVersion.since
        is_in_version = (
            (Passage.file_id == FileVersion.file_id)
            & (Passage.since <= FileVersion.since)
            & or_(Passage.until.is_(None), Passage.until > FileVersion.since)
        )
        totals = (
            select(*key, *WORD_TOTALS)
            .outerjoin(Passage, is_in_version)
            .where(tuple_(*key).in_(keys), ~FileVersion.confidential)
            .group_by(*key)
        )
        async with self.db.transaction(caller) as tx:
            rows = await tx.execute(totals)
            return {(file_id, since): Counts(*sums) for file_id, since, *sums in rows}

    async def extents(self, caller: Caller, book_ids: Collection[str]) -> dict[str, PositionInBook]:
        """Return where each of the books' present files lies in its book, by file id."""
        present = Passage.file_id == FileVersion.file_id, Passage.until.is_(None)
        last = select(func.max(Passage.number)).where(*present).scalar_subquery()
        files = (
            select(FileVersion.book_id, FileVersion.file_id, func.coalesce(last, 0))
            .where(FileVersion.book_id.in_(book_ids), FileVersion.current_at(None))
            .order_by(FileVersion.reading_order)
        )
        starts, lengths = [], Counter[str]()
        async with self.db.transaction(caller) as tx:
            for book_id, file_id, paragraphs in await tx.execute(files):
                starts.append((book_id, file_id, lengths[book_id]))
                lengths[book_id] += paragraphs
        return {file_id: PositionInBook(before, lengths[book]) for book, file_id, before in starts}


@asynccontextmanager
async def within_storage_limit(
    tx: Transaction, team_id: str, size: int, limits: Limits, freed: int = 0
) -> AsyncIterator[None]:
    """Refuse a write of `size` bytes that would exceed the team's storage limit.

    The limit is checked before the write, to refuse quickly, and again afterwards, in case a
    concurrent write has used the space.
    """

    async def check(unwritten: int) -> None:
        stored = await tx.scalar(select(func.stored_bytes(team_id))) or 0
        limits.check("max_team_bytes", stored + unwritten, Reason.TEAM_STORAGE_FULL)

    if size:
        await check(size - freed)
    yield
    if size:
        await lock(tx, f"storage of {team_id}")
        await check(0)


class ScopedStatement:
    """A SELECT that involves `Book`, restricted at run time to a `Scope`'s book or team."""

    def __init__(self, statement: Select[*tuple[Any, ...]]) -> None:
        self._for_book = Statement(statement.where(Book.id == TOKEN))
        self._for_team = Statement(statement.where(Book.team_id == TOKEN))

    async def rows(self, tx: Runner, scope: Scope, **values: object) -> list[Record]:
        """Run the statement. Raise NotFound if the caller cannot see the book or the team."""
        if scope.book_id is not None:
            statement, exists, missing = self._for_book, BOOK_EXISTS, no_such_book
        else:
            statement, exists, missing = self._for_team, TEAM_EXISTS, no_such_team
        token = scope.book_id if scope.team_id is None else scope.team_id
        rows = await statement.rows(tx, token=token, **values)
        if not rows and not await exists.value(tx, token=token):
            raise missing()
        return [row for row in rows if scope.admits_kind(row["kind"])]
