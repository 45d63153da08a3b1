"""Helpers that declare described fields, inputs and enums, and Relay connections."""

from collections.abc import Callable, Collection
from enum import Enum
from operator import attrgetter
from typing import Annotated, Any, Generic, TypeVar, cast

import strawberry
from graphql import (
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    InlineFragmentNode,
    SelectionNode,
)
from strawberry.types.field import StrawberryField

from services.arguments import REQUIRED, Function, Parameter, parameters_of, with_parameters
from services.paging import Page, PageRequest

Resolver = TypeVar("Resolver")
Input = TypeVar("Input")
Item = TypeVar("Item")
Row = TypeVar("Row")

FOR_CACHES = "For client caches. Arguments take `token`."

First = Annotated[int | None, strawberry.argument(description="The page size. By default, 20.")]
After = Annotated[str | None, strawberry.argument(description="The previous page's `endCursor`.")]

# Maps each request dataclass to the first GraphQL input type that was declared for it.
_INPUT_TYPES: dict[type, type] = {}


def described(description: str, cost: int | None = None, **options: Any) -> Any:
    """Declare a field with a description. `cost` is its points in a query's cost, by default 1."""
    return strawberry.field(description=description, metadata={"cost": cost}, **options)


def resolved(description: str, **options: Any) -> Callable[[Resolver], Resolver]:
    """Declare a field whose value the decorated method returns."""
    return cast(Callable[[Resolver], Resolver], described(description, **options))


def field_of(
    kind: Any, description: str, cost: int | None = None
) -> Callable[[Resolver], Resolver]:
    """Add the decorated function as a field of `kind`, like GraphQL's `extend type`.

    This avoids a circular import when two types refer to each other: the module that is imported
    later adds the field to the other module's type.
    """

    def extend(resolver: Resolver) -> Resolver:
        field = described(description, cost, resolver=resolver)
        field.origin = kind
        kind.__strawberry_definition__.fields.append(field)
        return resolver

    return extend


def input_for(
    *request_types: type, description: str, omit: Collection[str] = ()
) -> Callable[[type[Input]], type[Input]]:
    """Make the decorated class a GraphQL input type.

    Its fields are the parameters of `request_types`, except `omit`, plus those that the class
    declares itself.
    """

    def declare(kind: type[Input]) -> type[Input]:
        own, derived = dict(vars(kind).get("__annotations__", {})), {}
        for request_type in request_types:
            for one in parameters_of(request_type, [*omit, *own]):
                default = {} if one.default is REQUIRED else {"default": one.default}
                setattr(kind, one.name, described(one.description, **default))
                derived[one.name] = _annotation(one)
        kind.__annotations__ = derived | own
        _INPUT_TYPES.setdefault(request_types[0], kind)
        return strawberry.input(kind, description=description)

    return declare


def takes(request_type: type, omit: Collection[str] = ()) -> Callable[[Function], Function]:
    """Add the parameters of `request_type` to a resolver, which receives them as `**given`."""
    added = {
        one.name: (
            Annotated[_annotation(one), strawberry.argument(description=one.description)],
            one.default,
        )
        for one in parameters_of(request_type, omit)
    }
    return lambda resolver: with_parameters(resolver, added)


def _annotation(parameter: Parameter) -> Any:
    item_type = _INPUT_TYPES.get(parameter.item_type, parameter.item_type)
    return parameter.annotation(strawberry.ID if parameter.is_id else item_type)


class Column(StrawberryField):
    """A field with no resolver, which saves Strawberry building an Info for each value."""

    read: Callable[[Any], Any]

    def get_result(self, source: Any, info: Any, args: list[Any], kwargs: Any) -> Any:
        return self.read(source.row)


def column(name: str, description: str) -> Any:
    """Declare a field that reads an attribute of the object's `row`."""
    field = Column(description=description)
    field.read, field.init = attrgetter(name), False
    return field


@strawberry.interface(description="An object that the `node` query can fetch by its `id`.")
class Node:
    id: strawberry.ID = column("id", FOR_CACHES)


def describe_enum(
    kind: type[Enum], description: str, name: str | None = None, **values: str
) -> None:
    """Add an enum from the services to the schema. `values` must describe every member."""
    registered: Any = strawberry.enum(kind, name=name, description=description)
    for value in registered.__strawberry_definition__.values:
        value.description = values[value.name]


@strawberry.type(description="Where a page stands in its list.")
class PageInfo:
    has_next_page: bool = described("Whether more items follow.")
    has_previous_page: bool = described("Always false: lists page forwards.")
    start_cursor: str | None = described("The first item's cursor.")
    end_cursor: str | None = described("Give it as `after` for the next page.")


@strawberry.type(description="An item and its place in a list.")
class Edge(Generic[Item]):
    cursor: str = described("Give it as `after` for the items that follow.")
    node: Item = described("The item.")


@strawberry.type(description="A page of a list.")
class Connection(Generic[Item]):
    edges: list[Edge[Item]] = described("The items, with their cursors.")
    nodes: list[Item] = described("The items alone.")
    page_info: PageInfo = described("Where the page stands.")
    total_count: int = described("How many items the whole list has.")


def page_request(
    info: strawberry.Info[Any, Any], first: int | None, after: str | None
) -> PageRequest:
    """Make a page request, which counts the list only if the query selects `totalCount`."""
    raw = info._raw_info

    def selects_count(node: FieldNode | InlineFragmentNode | FragmentDefinitionNode) -> bool:
        return any(map(is_count, node.selection_set.selections if node.selection_set else ()))

    def is_count(selection: SelectionNode) -> bool:
        if isinstance(selection, FieldNode):
            return selection.name.value == "totalCount"
        if isinstance(selection, FragmentSpreadNode):
            return selects_count(raw.fragments[selection.name.value])
        return selects_count(cast(InlineFragmentNode, selection))

    return PageRequest(first, after, counted=any(map(selects_count, raw.field_nodes)))


def connection(page: Page[Row] | None, node: Callable[[Row], Item]) -> Connection[Item]:
    """Convert a page to a Relay connection. A `page` of None gives an empty connection."""
    page = page or Page({}, has_next=False)
    edges = [Edge(cursor=cursor, node=node(item)) for cursor, item in page.items.items()]
    return Connection(
        edges=edges,
        total_count=page.total,
        nodes=[edge.node for edge in edges],
        page_info=PageInfo(
            has_next_page=page.has_next,
            has_previous_page=False,
            start_cursor=edges[0].cursor if edges else None,
            end_cursor=edges[-1].cursor if edges else None,
        ),
    )
