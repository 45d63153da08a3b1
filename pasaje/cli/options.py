"""Turns the services' requests into options, and options into the API's variables."""

import enum
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

import typer
from pydantic.alias_generators import to_camel

from pasaje.client import Client
from pasaje.errors import CommandError
from services.arguments import Function, Parameter, parameters_of, with_parameters
from services.books.scope import ONE_BOOK_ONLY, Scope

# An option is named after its argument, except for these.
FLAGS = {
    "book_token": "--book",
    "team_token": "--team",
    "book_kinds": "--kind",
    "file_types": "--type",
    "before_path": "--before",
    "from_path": "--from",
    "through_path": "--through",
    "include_structured": "--structured",
    "alternatives": "--also",
    "rephrasings": "--rephrase",
    "split_chapters": "--split",
    "base_commit": "--base",
}

TeamOption = Annotated[str | None, typer.Option(help="Its token; not needed if you have one team.")]


def flag(name: str, meaning: str, **options: Any) -> Any:
    return typer.Option(name, help=meaning, **options)


JsonOption = Annotated[bool, flag("--json", "Print the API's answer.")]


def flag_of(name: str) -> str:
    return FLAGS.get(name) or f"--{name.replace('_', '-')}"


def takes(
    request_type: type, heading: str | None = None, omit: Collection[str] = ()
) -> Callable[[Function], Function]:
    """Give a command a request's arguments as options, which it receives as `**given`."""
    added = {one.name: _option(one, heading) for one in parameters_of(request_type, omit)}
    return lambda command: with_parameters(command, added)


def _option(parameter: Parameter, heading: str | None) -> tuple[Any, Any]:
    name, kind = flag_of(parameter.name), parameter.item_type
    option = flag(name, parameter.description, case_sensitive=False, rich_help_panel=heading)
    if kind is bool:
        return Annotated[bool, option], False
    return Annotated[parameter._replace(default=None).annotation(kind), option], None


def values_for(
    request_type: type, given: Mapping[str, Any], omit: Collection[str] = ()
) -> dict[str, Any]:
    """Pick a request class's arguments out of all the options that a command was given."""
    return {one.name: given[one.name] for one in parameters_of(request_type, omit)}


def variables_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """Convert options to GraphQL variables, leaving out the options that were not given."""
    return {
        to_camel(name): _variable(value)
        for name, value in given.items()
        if value is not False and value not in (None, "", [], ())
    }


def _variable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_variable, value))
    return value.name if isinstance(value, enum.Enum) else value


def scope_of(client: Client, given: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the scope's flags to GraphQL variables. The default is the caller's only team."""
    scope = values_for(Scope, given)
    if scope["book_token"]:
        return variables_of(scope | {"team_token": None})
    if any(map(scope.get, ONE_BOOK_ONLY)):
        raise CommandError(f"{listed(ONE_BOOK_ONLY)} are about one book. Give --book.")
    return variables_of(scope | {"team_token": scope["team_token"] or only_team(client)})


def listed(names: Collection[str]) -> str:
    """List the arguments' flags in prose, as in "--a, --b and --c"."""
    *others, last = map(flag_of, names)
    return f"{', '.join(others)} and {last}"


def only_team(client: Client) -> str:
    """Return the token of the caller's team, and refuse if they have none or several."""
    teams = client.teams()
    if len(teams) == 1:
        return teams[0]["token"]
    if not teams:
        raise CommandError("You are in no team yet. Make one in the console, or with createTeam.")
    lines = "".join(f"\n  {team['token']}  {team['name']}" for team in teams)
    raise CommandError(f"Say which team with --team:{lines}")
