"""`pasaje ask` and `pasaje answers`, which work through the API."""

from typing import Annotated

import typer

from pasaje.cli.options import (
    BeforeOption,
    BookOption,
    FolderOption,
    FromOption,
    HistoryOption,
    JsonOption,
    KindsOption,
    NameOption,
    TeamOption,
    ThroughOption,
    TypesOption,
    only_team,
    scope_of,
)
from pasaje.cli.search import when_indexed
from pasaje.client import Client
from pasaje.errors import CommandError
from pasaje.settings import read_settings
from pasaje.terminal import counted, say, show_answer, show_json, warn_of_indexing

commands = typer.Typer()

STATE = "query($team: ID!) { team(token: $team) { answersEnabled } prices { answer } }"


@commands.command()
def ask(
    question: Annotated[str, typer.Argument(help="In any language.")],
    book: BookOption = None,
    team: TeamOption = None,
    kind: KindsOption = None,
    folder: FolderOption = None,
    file_type: TypesOption = None,
    history: HistoryOption = False,
    before: BeforeOption = None,
    first: FromOption = None,
    through: ThroughOption = None,
    with_name: NameOption = None,
    as_json: JsonOption = False,
) -> None:
    """Have the chat model answer a question, with its sources. It costs credits."""
    client = Client.from_settings(read_settings())
    scope = scope_of(client, book, team, kind, folder, file_type, before, first, through, with_name)
    answer = when_indexed(client, client.answer, **scope, question=question, history=history)
    if as_json:
        show_json(answer)
        return
    if answer["verdict"]:
        show_answer(answer)
    warn_of_indexing(client, answer)
    read = counted(answer["paragraphsRead"], "paragraph")
    say(f"The chat model read {read}, for {counted(answer['creditsCharged'], 'credit')}.")


@commands.command()
def answers(
    enabled: Annotated[
        bool | None,
        typer.Option("--on/--off", help="Let the chat model be sent the team's open text."),
    ] = None,
    team: TeamOption = None,
) -> None:
    """Show whether a team has answers on, or turn them on or off."""
    client = Client.from_settings(read_settings())
    team = team or only_team(client)
    if enabled is not None:
        client.call("mutation", "setAnswers", "__typename", {"teamToken": team, "enabled": enabled})
    state = client.query(STATE, team=team)
    if state["team"] is None:
        raise CommandError("You are in no such team. Check the token.")
    if (price := state["prices"]["answer"]) is None:
        print("This server has no chat model. Its operator adds one with PASAJE_CHAT_URL.")
    else:
        is_on = "on" if state["team"]["answersEnabled"] else "off"
        print(f"Answers are {is_on} for this team. Each costs {counted(price, 'credit')}.")
