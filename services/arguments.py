"""Declares an operation's arguments once, for GraphQL, MCP, the console and the command line.

An operation's request is a dataclass. Each field annotated with `Argument` is a public argument. A
field whose type is another request dataclass contributes that class's arguments. Any other field is
internal.
"""

import dataclasses
import enum
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeVar, cast, get_args, get_origin, get_type_hints

Request = TypeVar("Request")
Function = TypeVar("Function", bound=Callable[..., Any])

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Argument:
    description: str
    name: str | None = None  # The public name, in snake case, if it differs from the field's name.
    is_id: bool = False  # The value is an id, or a list of ids.


class Parameter(NamedTuple):
    """The description of one argument, from which each interface builds its own parameter."""

    name: str
    description: str
    item_type: Any  # The type of the value, or of each item of a list.
    is_list: bool
    is_id: bool
    default: Any

    def annotation(self, item_type: Any) -> Any:
        """Return the parameter's type annotation, given the interface's type for a single item."""
        whole = list[item_type] if self.is_list else item_type
        return whole | None if self.default is None else whole


def parameters_of(request_type: type, omit: Iterable[str] = ()) -> list[Parameter]:
    """List a request class's arguments, including those of nested request classes."""
    found, omitted = [], set(omit)
    for _, declared in _fields(request_type):
        found += [declared] if isinstance(declared, Parameter) else parameters_of(declared)
    return [one for one in found if one.name not in omitted]


def build(request_type: type[Request], given: Mapping[str, Any], **fixed: Any) -> Request:
    """Build a request from `given`, which maps public argument names to values.

    A value of None selects the default.

    `fixed` sets fields directly, by field name rather than public name.
    """
    values = dict(fixed)
    for field, declared in _fields(cast(type, request_type)):
        if field in fixed:
            continue
        if not isinstance(declared, Parameter):
            values[field] = build(declared, given)
        elif (value := given.get(declared.name)) is not None:
            convert = functools.partial(_converted, declared.item_type)
            values[field] = list(map(convert, value)) if declared.is_list else convert(value)
    return request_type(**values)


def with_parameters(function: Function, added: Mapping[str, tuple[Any, Any]]) -> Function:
    """Replace `**given` in a function's signature with the keyword parameters in `added`.

    `added` maps each name to an (annotation, default) pair.

    Strawberry, Typer and the MCP SDK all read signatures. If the function already declares a
    parameter, the entry of that name in `added` is ignored.
    """
    own = inspect.signature(function)
    kept = [one for one in own.parameters.values() if one.kind is not one.VAR_KEYWORD]
    new = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for name, (kind, default) in added.items()
        if name not in own.parameters
    ]
    function.__annotations__ |= {one.name: one.annotation for one in new}
    vars(function)["__signature__"] = own.replace(parameters=[*kept, *new])
    return function


@functools.cache
def _fields(request_type: Any) -> Sequence[tuple[str, Parameter | type]]:
    return list(_declared_fields(request_type))


def _declared_fields(request_type: Any) -> Iterator[tuple[str, Parameter | type]]:
    hints = get_type_hints(request_type, include_extras=True)
    for field in dataclasses.fields(request_type):
        if get_origin(hint := hints[field.name]) is Annotated:
            yield field.name, _parameter(field, *get_args(hint))
        elif isinstance(hint, type) and dataclasses.is_dataclass(hint):
            yield field.name, hint


def _parameter(field: dataclasses.Field[Any], kind: Any, argument: Argument) -> Parameter:
    """Convert a dataclass field to a `Parameter`.

    An optional list defaults to None, whatever the field's own default is.
    """
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    is_list = get_origin(kind) is Sequence
    item_type = get_args(kind)[0] if is_list else kind
    default = None if is_list else field.default
    default = REQUIRED if field.default is dataclasses.MISSING else default
    name = argument.name or field.name
    return Parameter(name, argument.description, item_type, is_list, argument.is_id, default)


def _converted(kind: Any, value: Any) -> Any:
    if dataclasses.is_dataclass(kind):
        return build(kind, vars(value))  # type: ignore[arg-type]
    return kind(value) if issubclass(kind, enum.Enum) else value
