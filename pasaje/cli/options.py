"""What the client commands' options share."""

import enum
from typing import Annotated, Any

import typer

from pasaje.client import Client
from pasaje.errors import CommandError


class Kind(enum.StrEnum):
    MANUSCRIPT = "MANUSCRIPT"
    KNOWLEDGE = "KNOWLEDGE"
    SCRIPT = "SCRIPT"


TeamOption = Annotated[str | None, typer.Option(help="Its token; not needed if you have one team.")]


def flag(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning)


def only_team(client: Client) -> str:
    teams = client.teams()
    if len(teams) == 1:
        return teams[0]["token"]
    if not teams:
        raise CommandError("You are in no team yet. Make one in the console, or with createTeam.")
    listed = "".join(f"\n  {team['token']}  {team['name']}" for team in teams)
    raise CommandError(f"Say which team with --team:{listed}")
