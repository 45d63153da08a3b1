"""Many rows in one statement. COPY is not an option: row security forbids it."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ARRAY, Insert, TableValuedAlias, bindparam, func, insert, select
from sqlalchemy.orm import class_mapper

from models.base import Base

Rows = Sequence[Mapping[str, Any]]


def as_table(model: type[Base], rows: Rows) -> TableValuedAlias:
    """The rows, of which there is at least one, typed as the model's columns of the same names."""
    columns = class_mapper(model).columns
    arrays = [
        bindparam(None, [row[name] for row in rows], ARRAY(columns[name].type, dimensions=1))
        for name in rows[0]
    ]
    return func.unnest(*arrays).table_valued(*rows[0]).render_derived()


def insert_all(model: type[Base], rows: Rows, **shared: Any) -> Insert:
    """`shared` gives the columns that are the same in every row."""
    columns = class_mapper(model).columns
    constants = [bindparam(None, value, columns[name].type) for name, value in shared.items()]
    source = select(*as_table(model, rows).c, *constants)
    return insert(model).from_select([*rows[0], *shared], source)
