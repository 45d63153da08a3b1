"""Short ways to declare a field with its description."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar, cast

import strawberry

Resolver = TypeVar("Resolver")

FOR_CACHES = "For client caches. Arguments take `token`."


def described(description: str, **options: Any) -> Any:
    return strawberry.field(description=description, **options)


def resolved(description: str, **options: Any) -> Callable[[Resolver], Resolver]:
    """A field that the decorated method works out."""
    return cast(Callable[[Resolver], Resolver], described(description, **options))


def column(name: str, description: str) -> Any:
    """A field that reads an attribute of the object's `row`."""
    read = attrgetter(name)

    def resolve(root: Any):  # type: ignore[no-untyped-def]  # The field's annotation is its type.
        return read(root.row)

    return strawberry.field(resolve, description=description)
