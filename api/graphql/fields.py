"""Short ways to declare a field with its description."""

from collections.abc import Callable
from enum import Enum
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


def describe_enum(
    kind: type[Enum], description: str, name: str | None = None, **values: str
) -> None:
    """Puts an enum of the services in the schema. Every value needs its description."""
    registered: Any = strawberry.enum(kind, name=name, description=description)
    for value in registered.__strawberry_definition__.values:
        value.description = values[value.name]
