"""Cursor pagination. One SQL statement fetches a page for each of many parent rows."""

import base64
import itertools
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Integer,
    bindparam,
    func,
    literal,
    select,
    true,
)
from sqlalchemy.orm import InstrumentedAttribute, aliased

from models.base import Base, TokenType
from models.database import Transaction
from services.errors import Invalid
from services.limits import Limits
from services.reasons import Reason
from services.text.characters import UNSTORABLE

DEFAULT_PAGE_ITEMS = 20

Item = TypeVar("Item")
Other = TypeVar("Other")
Position = TypeVar("Position", bound=int | str)
Row = TypeVar("Row", bound=Base)


@dataclass(frozen=True)
class PageRequest:
    first: int | None = None
    after: str | None = None
    # Whether to count the whole list too, in cases where counting takes extra work.
    counted: bool = False

    def size(self, limits: Limits) -> int:
        size = min(DEFAULT_PAGE_ITEMS, limits.max_page_items) if self.first is None else self.first
        limits.check_page(size, "first")
        return size


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: dict[str, Item]  # The keys are cursors, in order.
    has_next: bool
    total: int = 0  # This is the whole list's length, if the request was `counted`.

    @classmethod
    def cut(cls, items: dict[str, Item], size: int, total: int = 0) -> "Page[Item]":
        """Make a page from up to `size` + 1 items. An extra one means that there is a next page."""
        return cls(dict(itertools.islice(items.items(), size)), len(items) > size, total)

    @classmethod
    def of_list(
        cls,
        name: str,
        part: Callable[[slice], Iterable[Item]],
        total: int,
        request: PageRequest,
        limits: Limits,
    ) -> "Page[Item]":
        """Make a page of an in-memory list. `part` returns the items for a given slice."""
        size = request.size(limits)
        skip = 0 if request.after is None else min(position_of(request.after, name, int), 2**31)
        items = enumerate(part(slice(skip, skip + size + 1)), start=skip + 1)
        return cls.cut({cursor_at(name, place): item for place, item in items}, size, total)

    @property
    def next_cursor(self) -> str | None:
        return next(reversed(self.items), None) if self.has_next else None

    def mapped(self, convert: Callable[[Item], Other | None]) -> "Page[Other]":
        """Convert each item, and leave out those that convert to None."""
        converted = ((cursor, convert(item)) for cursor, item in self.items.items())
        return Page(
            {cursor: item for cursor, item in converted if item is not None},
            self.has_next,
            self.total,
        )


@dataclass(frozen=True)
class Listing(Generic[Row]):
    """A pageable list of the `model` rows that share a value in the `parent` column.

    The rows are sorted by the `order` column, which must be unique within one parent.
    """

    model: type[Row]
    parent: InstrumentedAttribute[str]
    order: InstrumentedAttribute[Any]
    newest_first: bool = False

    async def pages(
        self,
        tx: Transaction,
        parent_ids: Sequence[str],
        request: PageRequest,
        limits: Limits,
        *conditions: ColumnElement[bool],
    ) -> dict[str, Page[Row]]:
        size = request.size(limits)
        found: dict[str, list[Row]] = {parent_id: [] for parent_id in parent_ids}
        wanted = bindparam(None, list(found), ARRAY(TokenType()))
        parents = func.unnest(wanted).table_valued("id").render_derived()
        page = (
            select(self.model)
            .where(self.parent == parents.c.id, self._past(request.after), *conditions)
            .order_by(self.order.desc() if self.newest_first else self.order)
            .limit(size + 1)
            .correlate(parents)
            .lateral()
        )
        statement = select(aliased(self.model, page)).select_from(parents).join(page, true())
        for row in await tx.scalars(statement):
            found[getattr(row, self.parent.key)].append(row)
        totals: dict[str, int] = {}
        if request.counted:
            counts = select(self.parent, func.count()).where(self.parent.in_(found), *conditions)
            totals = dict((await tx.execute(counts.group_by(self.parent))).all())
        return {key: self._page(rows, size, totals.get(key, 0)) for key, rows in found.items()}

    def _page(self, rows: list[Row], size: int, total: int) -> Page[Row]:
        rows.sort(key=self._position, reverse=self.newest_first)
        return Page.cut(
            {cursor_at(str(self.order), self._position(row)): row for row in rows}, size, total
        )

    def _position(self, row: Row) -> Any:
        return getattr(row, self.order.key)

    def _past(self, cursor: str | None) -> ColumnElement[bool]:
        if cursor is None:
            return true()
        is_number = isinstance(self.order.type, Integer)
        position = position_of(cursor, str(self.order), int if is_number else str)
        value = literal(position, BigInteger) if is_number else position
        past: ColumnElement[bool] = self.order < value if self.newest_first else self.order > value
        return past


async def every_page(
    fetch: Callable[[PageRequest], Awaitable[Page[Item] | None]],
    limits: Limits,
    after: str | None = None,
) -> AsyncIterator[Page[Item]]:
    while page := await fetch(PageRequest(limits.max_page_items, after)):
        yield page
        if (after := page.next_cursor) is None:
            return


def cursor_at(list_name: str, position: int | str) -> str:
    """Encode a position in a named list as a cursor."""
    return base64.urlsafe_b64encode(json.dumps([list_name, position]).encode()).decode()


def position_of(cursor: str, list_name: str, kind: type[Position]) -> Position:
    """Decode a cursor to its position. Raise Invalid if it is malformed or from another list."""
    with suppress(ValueError, TypeError, RecursionError):
        name, position = json.loads(base64.urlsafe_b64decode(cursor))
        if name == list_name and isinstance(position, kind) and _is_storable(position):
            return position
    raise Invalid(Reason.BAD_CURSOR, "after")


def _is_storable(position: int | str) -> bool:
    return 0 <= position < 2**63 if isinstance(position, int) else not UNSTORABLE.search(position)
