"""What a tool is: its arguments, its hints, and the function that answers it."""

import enum
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, TypeVar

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


# The arguments that tools call by another name.
TOOL_NAMES = {"after": "cursor", "message": "commit_message"}
# A misspelt base_commit must not pass for none.
STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


@dataclass(frozen=True)
class Call:
    services: Services
    caller: Caller
    hung_up: Callable[[], Awaitable[bool]]
    site: str

    @cached_property
    def deadline(self) -> Deadline:
        return Deadline(self.services.limits, self.hung_up)


class Reply(NamedTuple):
    lines: list[str]
    data: dict[str, Any]

    def continued(self, page: Page[Any]) -> "Reply":
        if (cursor := page.next_cursor) is None:
            return self
        more = f"There is more: call again with cursor={cursor}"
        return Reply([*self.lines, more], {**self.data, "next_cursor": cursor})


class Effect(enum.Enum):
    READS = enum.auto()
    SPENDS = enum.auto()  # It changes nothing but the balance.
    ADDS = enum.auto()
    REPLACES = enum.auto()


Answer = TypeVar("Answer", bound=Callable[..., Awaitable[Reply]])


class Tool:
    """Its name, description and arguments are its function's, after the `Call`."""

    def __init__(self, answer: Callable[..., Awaitable[Reply]], effect: Effect) -> None:
        self._answer = answer
        self._signature = func_metadata(answer, skip_names=["call"], structured_output=False)
        self._signature.arg_model.model_config.update(STRICT)
        self._signature.arg_model.model_rebuild(force=True)
        title = answer.__name__.replace("_", " ").capitalize()
        self.listing = types.Tool(
            name=answer.__name__,
            title=title,
            description=" ".join((answer.__doc__ or "").split()),
            input_schema=_flat(self._signature.arg_model.model_json_schema()),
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
        return await self._answer(call, **arguments)


class Toolbox(list[Tool]):
    def add(self, effect: Effect) -> Callable[[Answer], Answer]:
        def register(answer: Answer) -> Answer:
            self.append(Tool(answer, effect))
            return answer

        return register


def takes(
    *request_types: type, omit: Collection[str] = (), **defaults: Any
) -> Callable[[Function], Function]:
    """Give a tool these requests' arguments, which it receives as `**given`."""
    added = {
        TOOL_NAMES.get(one.name, one.name): _field(one, defaults.get(one.name, one.default))
        for request_type in request_types
        for one in parameters_of(request_type, omit)
    }
    return lambda tool: with_parameters(tool, added)


def request_of(request_type: type[Request], given: Mapping[str, Any], **fixed: Any) -> Request:
    """Make a request from the arguments that `takes` gave a tool."""
    renamed = {name: given.get(tools_name) for name, tools_name in TOOL_NAMES.items()}
    return build(request_type, {**given, **renamed}, **fixed)


def model_of(request_type: Any) -> Any:
    """Describe a request that is an item of a list."""
    fields: dict[str, Any] = {
        one.name: _field(one, ... if one.default is REQUIRED else one.default)
        for one in parameters_of(request_type)
    }
    return create_model(request_type.__name__, __config__=STRICT, **fields)


def _field(parameter: Parameter, default: Any) -> tuple[Any, Any]:
    kind = (
        model_of(parameter.item_type) if is_dataclass(parameter.item_type) else parameter.item_type
    )
    return Annotated[parameter.annotation(kind), Field(description=parameter.description)], default


def _flat(schema: dict[str, Any], models: dict[str, Any] | None = None) -> dict[str, Any]:
    """Some models refuse `anyOf`, `$ref` and `additionalProperties`."""
    properties, models = {}, models or schema.get("$defs", {})
    for name, field in schema["properties"].items():
        merged = {**field.get("anyOf", [{}])[0], **field}
        if reference := merged.get("items", {}).get("$ref"):
            merged["items"] = _flat(models[reference.rpartition("/")[2]], models)
        properties[name] = {
            key: value
            for key, value in merged.items()
            if key not in ("anyOf", "title") and value is not None
        }
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}


def full_page(call: Call, cursor: str | None = None) -> PageRequest:
    return PageRequest(call.services.limits.max_page_items, cursor)


async def chosen_team(call: Call, team_token: str | None) -> str:
    return team_token or (await call.services.teams.only(call.caller)).id
