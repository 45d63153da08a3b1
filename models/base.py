"""What the tables share: their base class, their column types and bulk inserts."""

import base64
import re
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    DateTime,
    Dialect,
    Insert,
    LargeBinary,
    MetaData,
    TableValuedAlias,
    Text,
    TypeDecorator,
    bindparam,
    func,
    insert,
    select,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, class_mapper, mapped_column

WELL_FORMED_TOKEN = re.compile(r"[a-z]{2,3}_[0-9a-v]{24}")

CreatedAt = Annotated[datetime, mapped_column(server_default=func.now())]
Rows = Sequence[Mapping[str, Any]]


def new_token(prefix: str) -> str:
    """Generate an id. Ids sort by creation time, so ordering by id orders by age."""
    microseconds = time.time_ns() // 1000
    unique = microseconds.to_bytes(7, "big") + secrets.token_bytes(8)
    return f"{prefix}_{base64.b32hexencode(unique).decode().lower()}"


class TokenType(TypeDecorator[str]):
    """The column type of an id.

    A malformed id is sent as an empty string, so it matches no row and causes no database error.
    """

    impl = Text(collation="C")
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value if value is None or WELL_FORMED_TOKEN.fullmatch(value) else ""


class Utf8(TypeDecorator[str]):
    """Text stored as UTF-8 bytes.

    PostgreSQL can then read an excerpt at a byte offset without scanning the text before it.
    """

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else value.decode()


Token = Annotated[str, mapped_column(TokenType)]


class Base(DeclarativeBase):
    """The base class of all tables.

    A team's tables have keys that start with `team_id`. Foreign key checks bypass row security, so
    this is what keeps a row from referring to another team's row.
    """

    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
            "ck": "%(table_name)s_%(constraint_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {str: Text, datetime: DateTime(timezone=True)}
    # Do not fetch defaults with RETURNING: it needs the right to read the new row, which the
    # inserting role may lack.
    __mapper_args__: ClassVar[dict[str, Any]] = {"eager_defaults": False}  # type: ignore[misc]


def within_days(
    moment: Mapped[datetime], first: date | None, last: date | None
) -> Iterator[ColumnElement[bool]]:
    """Yield SQL conditions that `moment` is from day `first` to day `last`, inclusive, in UTC."""
    if first:
        yield moment >= datetime.combine(first, datetime.min.time(), UTC)
    if last:
        yield moment <= datetime.combine(last, datetime.max.time(), UTC)


def as_table(model: type[Base], rows: Rows) -> TableValuedAlias:
    """Turn `rows`, which must not be empty, into a table expression for use in a query.

    Each column takes the type of the `model` column of the same name.
    """
    columns = class_mapper(model).columns
    arrays = [
        bindparam(None, [row[name] for row in rows], ARRAY(columns[name].type, dimensions=1))
        for name in rows[0]
    ]
    return func.unnest(*arrays).table_valued(*rows[0]).render_derived()


def insert_all(model: type[Base], rows: Rows, **shared: Any) -> Insert:
    """Build one INSERT for many rows, since row security forbids COPY.

    `shared` gives the values of the columns that are the same in every row.
    """
    columns = class_mapper(model).columns
    constants = [bindparam(None, value, columns[name].type) for name, value in shared.items()]
    source = select(*as_table(model, rows).c, *constants)
    return insert(model).from_select([*rows[0], *shared], source)
