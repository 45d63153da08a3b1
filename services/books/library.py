"""Reading books and their commits."""

import enum
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import select, tuple_

from models.books import Book, Commit
from models.database import Database
from models.identities import Caller
from services.access import visible_book
from services.books.files import no_such_commit
from services.limits import Limits
from services.paging import Listing, Page, PageRequest, cursor_at, position_of
from services.text.folding import Folding
from services.text.paths import reading_order

BOOKS = Listing(Book, Book.team_id, Book.id)
PLAIN = Folding(loose=True)
COMMITS = Listing(Commit, Commit.book_id, Commit.number, newest_first=True)


class BookOrder(enum.Enum):
    CREATED = enum.auto()
    TITLE = enum.auto()
    UPDATED = enum.auto()

    def place(self, book: Book) -> str:
        if self is BookOrder.TITLE:
            return f"{reading_order(book.title)} {book.id}"
        if self is BookOrder.UPDATED:
            return f"{10**11 - book.updated_at.timestamp():.5f} {book.id}"
        return book.id


@dataclass(frozen=True)
class Library:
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
        """Over all of the caller's teams."""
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
        """`title` is a part of it. Python sorts and filters, as no collation can be counted on."""
        async with self.db.transaction(caller) as tx:
            if order is BookOrder.CREATED and not title:
                return await BOOKS.pages(tx, team_ids, request, self.limits)
            books = (await tx.scalars(select(Book).where(Book.team_id.in_(team_ids)))).all()
        size, wanted = request.size(self.limits), PLAIN.fold(title[:200].strip())
        after = position_of(request.after, order.name, str) if request.after else ""
        places: dict[str, dict[str, Book]] = {team_id: {} for team_id in team_ids}
        for book in books:
            if wanted in PLAIN.fold(book.title):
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

    async def commits(
        self, caller: Caller, keys: Collection[tuple[str, int]]
    ) -> dict[tuple[str, int], Commit]:
        """By book and number."""
        async with self.db.transaction(caller) as tx:
            wanted = tuple_(Commit.book_id, Commit.number).in_(keys)
            commits = await tx.scalars(select(Commit).where(wanted))
            return {(commit.book_id, commit.number): commit for commit in commits}

    async def commit_pages(
        self, caller: Caller, book_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[Commit]]:
        async with self.db.transaction(caller) as tx:
            return await COMMITS.pages(tx, book_ids, request, self.limits)
