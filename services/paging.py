"""Pages of a list, for any number of parents in one statement."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import ARRAY, ColumnElement, Integer, bindparam, func, select, true
from sqlalchemy.orm import InstrumentedAttribute, aliased

from models.base import Base, TokenType
from models.database import Transaction
from services.errors import Invalid
from services.limits import Limits
from services.text.characters import UNSTORABLE

DEFAULT_PAGE_ITEMS = 20
LARGEST_NUMBER = 2**31 - 1

Item = TypeVar("Item")
Other = TypeVar("Other")
Row = TypeVar("Row", bound=Base)


@dataclass(frozen=True)
class PageRequest:
    first: int | None = None
    after: str | None = None


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: dict[str, Item]  # By cursor, in order.
    has_next: bool

    def mapped(self, convert: Callable[[Item], Other | None]) -> "Page[Other]":
        """Leaves out the items that convert to None."""
        converted = ((cursor, convert(item)) for cursor, item in self.items.items())
        return Page({cursor: item for cursor, item in converted if item is not None}, self.has_next)


@dataclass(frozen=True)
class Listing(Generic[Row]):
    """The rows that belong to a parent, in the order of a column that is unique among them."""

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
        size = request.first
        if size is None:
            size = min(DEFAULT_PAGE_ITEMS, limits.max_page_items)
        limits.check_page(size, "first")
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
        return {parent_id: self._page(rows, size) for parent_id, rows in found.items()}

    def _page(self, rows: list[Row], size: int) -> Page[Row]:
        rows.sort(key=self._position, reverse=self.newest_first)
        return Page({self._cursor(row): row for row in rows[:size]}, has_next=len(rows) > size)

    def _cursor(self, row: Row) -> str:
        position = json.dumps([str(self.order), self._position(row)])
        return base64.urlsafe_b64encode(position.encode()).decode()

    def _position(self, row: Row) -> Any:
        return getattr(row, self.order.key)

    def _past(self, cursor: str | None) -> ColumnElement[bool]:
        if cursor is None:
            return true()
        try:
            name, position = json.loads(base64.urlsafe_b64decode(cursor))
        except (ValueError, TypeError, RecursionError):
            name = position = None
        if name != str(self.order) or not self._is_position(position):
            raise Invalid("`after` is not a cursor of this list. Use a page's endCursor.", "after")
        past: ColumnElement[bool] = (
            self.order < position if self.newest_first else self.order > position
        )
        return past

    def _is_position(self, value: object) -> bool:
        if isinstance(self.order.type, Integer):
            return type(value) is int and 0 <= value <= LARGEST_NUMBER
        return isinstance(value, str) and not UNSTORABLE.search(value)
