"""Defines MCP tools from functions: their arguments, their annotations and their replies."""

import enum
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from mcp import types
from mcp.server.mcpserver.utilities.func_metadata import func_metadata
from pydantic import ConfigDict, Field, ValidationError, create_model

from models.identities import Caller
from services.arguments import (
    REQUIRED,
    Function,
    Parameter,
    Request,
    build,
    parameters_of,
    with_parameters,
)
from services.deadline import Deadline
from services.errors import Invalid
from services.paging import Page, PageRequest
from services.reasons import Reason
from services.registry import Services

BookToken = Annotated[str, Field(description="From list_books. Starts with bk_.")]
FilePath = Annotated[str, Field(description="From the top of the book, such as chapters/01.md.")]
Cursor = Annotated[str | None, Field(description="The last reply's next_cursor, for more.")]
TeamToken = Annotated[
    str | None, Field(description="From list_books. Needed only if you are in several teams.")
]


# Maps a request's parameter name to the name that the MCP tools use for it.
ARGUMENT_NAMES = {"after": "cursor", "message": "commit_message"}
# Unknown arguments are refused, so that a misspelt base_commit is not taken for a missing one.
STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


@dataclass(frozen=True)
class Call:
    """The context of one tool call."""

    services: Services
    caller: Caller
    deadline: Deadline
    site: str


class Reply(NamedTuple):
    """A tool's result, as lines of text for the model and as structured data."""

    lines: list[str]
    data: dict[str, Any]

    def with_cursor(self, page: Page[Any]) -> "Reply":
        """Add the next page's cursor to the reply, if there is a next page."""
        if (cursor := page.next_cursor) is None:
            return self
        more = f"There is more: call again with cursor={cursor}"
        return Reply([*self.lines, more], {**self.data, "next_cursor": cursor})


class Effect(enum.Enum):
    """What a tool does, which decides its read-only and destructive hints."""

    READS = enum.auto()
    SPENDS = enum.auto()  # The tool spends credits and changes nothing else.
    ADDS = enum.auto()
    REPLACES = enum.auto()


ToolFunction = TypeVar("ToolFunction", bound=Callable[..., Awaitable[Reply]])


class Tool:
    """An MCP tool made from a function.

    The tool takes the function's name, its docstring, and its parameters other than `call`.
    """

    def __init__(self, function: Callable[..., Awaitable[Reply]], effect: Effect) -> None:
        self._function = function
        self._signature = func_metadata(function, skip_names=["call"], structured_output=False)
        self._signature.arg_model.model_config.update(STRICT)
        self._signature.arg_model.model_rebuild(force=True)
        title = function.__name__.replace("_", " ").capitalize()
        self.listing = types.Tool(
            name=function.__name__,
            title=title,
            description=" ".join((function.__doc__ or "").split()),
            input_schema=_flatten_schema(self._signature.arg_model.model_json_schema()),
            annotations=types.ToolAnnotations(
                title=title,
                read_only_hint=effect is Effect.READS,
                destructive_hint=effect is Effect.REPLACES,
                open_world_hint=False,
            ),
        )

    async def run(self, call: Call, given: dict[str, Any]) -> Reply:
        try:
            named = {name: value for name, value in given.items() if value is not None}
            arguments = self._signature.validate_arguments(named)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc']))[:50]}: {fault['msg']}."
                for fault in error.errors()[:5]
            )
            names = ", ".join(self.listing.input_schema["properties"])
            raise Invalid(
                Reason.BAD_TOOL_ARGUMENTS, cause=" ".join(faults), arguments=names
            ) from None
        return await self._function(call, **arguments)


class Toolbox(list[Tool]):
    """The list of a module's tools. The `add` decorator adds a tool to it."""

    def add(self, effect: Effect) -> Callable[[ToolFunction], ToolFunction]:
        def register(function: ToolFunction) -> ToolFunction:
            self.append(Tool(function, effect))
            return function

        return register


def takes(
    *request_types: type, omit: Collection[str] = (), **defaults: Any
) -> Callable[[Function], Function]:
    """Add the parameters of `request_types` to a tool, which receives them as `**given`."""
    added = {
        ARGUMENT_NAMES.get(one.name, one.name): _field(one, defaults.get(one.name, one.default))
        for request_type in request_types
        for one in parameters_of(request_type, omit)
    }
    return lambda tool: with_parameters(tool, added)


def request_of(request_type: type[Request], given: Mapping[str, Any], **fixed: Any) -> Request:
    """Build a `request_type` from the arguments that the `takes` decorator added to a tool."""
    renamed = {name: given.get(tools_name) for name, tools_name in ARGUMENT_NAMES.items()}
    return build(request_type, {**given, **renamed}, **fixed)


def model_of(request_type: Any) -> Any:
    """Convert a request dataclass to a pydantic model, for use in a tool's list argument."""
    fields: dict[str, Any] = {
        one.name: _field(one, ... if one.default is REQUIRED else one.default)
        for one in parameters_of(request_type)
    }
    return create_model(request_type.__name__, __config__=STRICT, **fields)


def _field(parameter: Parameter, default: Any) -> tuple[Any, Any]:
    kind = parameter.item_type
    if is_dataclass(kind):
        kind = model_of(kind)
    elif issubclass(kind, enum.Enum):
        kind = Literal[tuple(member.value for member in kind)]
    return Annotated[parameter.annotation(kind), Field(description=parameter.description)], default


def _flatten_schema(schema: dict[str, Any], models: dict[str, Any] | None = None) -> dict[str, Any]:
    """Remove `anyOf`, `$ref` and `additionalProperties` from a schema. Some LLMs reject them."""
    properties, models = {}, models or schema.get("$defs", {})
    for name, field in schema["properties"].items():
        merged = {**field.get("anyOf", [{}])[0], **field}
        if reference := merged.get("items", {}).get("$ref"):
            merged["items"] = _flatten_schema(models[reference.rpartition("/")[2]], models)
        properties[name] = {
            key: value
            for key, value in merged.items()
            if key not in ("anyOf", "title") and value is not None
        }
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}


def full_page(call: Call, cursor: str | None = None) -> PageRequest:
    """Return a request for the largest page that is allowed."""
    return PageRequest(call.services.limits.max_page_items, cursor)


async def chosen_team(call: Call, team_token: str | None) -> str:
    """Return `team_token` if it is given, or else the id of the caller's only team."""
    return team_token or (await call.services.teams.only(call.caller)).id
