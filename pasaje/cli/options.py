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


def flag(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning)


TeamOption = Annotated[str | None, typer.Option(help="Its token; not needed if you have one team.")]
BookOption = Annotated[str | None, typer.Option(help="A book's token. By default, the whole team.")]
KindsOption = Annotated[
    list[Kind] | None, typer.Option(case_sensitive=False, help="Only such books.")
]
FolderOption = Annotated[str | None, typer.Option(help="Only files under it.")]
TypesOption = Annotated[list[str] | None, typer.Option("--type", help="Only such files: md.")]
BeforeOption = Annotated[
    str | None, typer.Option(metavar="PATH", help="With --book: only what precedes this file.")
]
FromOption = Annotated[
    str | None,
    typer.Option("--from", metavar="PATH", help="With --book: the first file to search."),
]
ThroughOption = Annotated[
    str | None, typer.Option(metavar="PATH", help="With --book: the last file to search.")
]
NameOption = Annotated[
    str | None,
    typer.Option(help="With --book: only the scenes that mention this one of its names."),
]
HistoryOption = Annotated[bool, flag("--history", "Also text that was rewritten or removed.")]
JsonOption = Annotated[bool, flag("--json", "Print the API's answer.")]


def scope_of(
    client: Client,
    book: str | None,
    team: str | None,
    kinds: list[Kind] | None,
    folder: str | None,
    file_types: list[str] | None,
    before: str | None,
    first: str | None,
    through: str | None,
    with_name: str | None,
) -> dict[str, Any]:
    """Turn the options that say where to look into the API's arguments."""
    if not book and any((before, first, through, with_name)):
        raise CommandError(
            "--before, --from, --through and --with-name are about one book. Give --book."
        )
    where = {"bookToken": book} if book else {"teamToken": team or only_team(client)}
    filters = {"bookKinds": kinds, "folder": folder, "fileTypes": file_types, "beforePath": before}
    filters |= {"fromPath": first, "throughPath": through, "withName": with_name}
    return {**where, **{name: value for name, value in filters.items() if value}}


def only_team(client: Client) -> str:
    teams = client.teams()
    if len(teams) == 1:
        return teams[0]["token"]
    if not teams:
        raise CommandError("You are in no team yet. Make one in the console, or with createTeam.")
    listed = "".join(f"\n  {team['token']}  {team['name']}" for team in teams)
    raise CommandError(f"Say which team with --team:{listed}")
