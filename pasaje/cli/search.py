"""The commands that search and answer through the API: search, ask and answers."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from pasaje.cli.options import (
    JsonOption,
    TeamOption,
    flag,
    listed,
    only_team,
    scope_of,
    takes,
    values_for,
    variables_of,
)
from pasaje.client import Client
from pasaje.errors import CommandError
from pasaje.settings import read_settings
from pasaje.terminal import (
    counted,
    follow_index,
    progress_of,
    say,
    show_answer,
    show_hit,
    show_json,
    show_match,
    warn_of_indexing,
)
from services.arguments import parameters_of
from services.books.scope import Scope
from services.search.requests import LiteralQuery, Question

commands = typer.Typer()

WHERE, LITERAL, SEMANTIC = "Where to search (by default, the team)", "With --literal", "By meaning"
# Literal and semantic search both take the arguments in SHARED. The arguments in NOT_OPTIONS get no
# command-line option.
SHARED = [one.name for one in parameters_of(Scope)] + ["query", "limit", "history"]
NOT_OPTIONS = "after", "raw_json", "idempotency_key", "order"
OMITTED = [*SHARED, *NOT_OPTIONS]

HistoryOption = Annotated[bool, flag("--history", "Also text that was rewritten or removed.")]

ANSWERS_STATE = "query($team: ID!) { team(token: $team) { answersEnabled } prices { answer } }"


@commands.command()
@takes(LiteralQuery, LITERAL, omit=OMITTED)
@takes(Question, SEMANTIC, omit=OMITTED)
@takes(Scope, WHERE)
def search(
    query: Annotated[str, typer.Argument(help="A question, or with --literal the words to find.")],
    literal: Annotated[bool, flag("--literal", "Find every occurrence. Free.")] = False,
    limit: Annotated[int | None, typer.Option(help="How many results to show.")] = None,
    history: HistoryOption = False,
    as_json: JsonOption = False,
    in_order: Annotated[
        bool, flag("--in-order", "Sort the best into reading order.", rich_help_panel=SEMANTIC)
    ] = False,
    scene: Annotated[
        bool, flag("--scene", "Show each passage's whole scene.", rich_help_panel=SEMANTIC)
    ] = False,
    **given: Any,
) -> None:
    """Search by meaning, which costs credits, or literally."""
    literal_options = values_for(LiteralQuery, given, OMITTED)
    semantic_options = values_for(Question, given, OMITTED)
    if any([*semantic_options.values(), in_order, scene] if literal else literal_options.values()):
        others = listed([*semantic_options, "in_order", "scene"])
        raise CommandError(
            f"{listed(literal_options)} go with --literal, and {others} go without it."
        )
    client = Client.from_settings(read_settings())
    options = (
        literal_options | semantic_options | {"history": history, "order": in_order and "READING"}
    )
    values = scope_of(client, given) | variables_of(options) | {"query": query}
    values |= {} if limit is None else {"limit": limit}
    result = (
        client.find(**values)
        if literal
        else when_indexed(client, client.search, **values, with_scenes=scene)
    )
    if as_json:
        show_json(result)
        return
    found = result["matches" if literal else "hits"]
    titles = {} if given["book_token"] else client.titles({one["bookToken"] for one in found})
    for one in found:
        (show_match if literal else show_hit)(one, titles.get(one["bookToken"]))
    if literal:
        _sum_up_matches(result)
        for spelling in result["spellings"] if given["alternatives"] or given["fuzzy"] else []:
            say(f"{spelling['count']:>7,}  {spelling['text']}")
    else:
        warn_of_indexing(client, result)
        _sum_up_hits(result)


def when_indexed(
    client: Client, ask: Callable[..., dict[str, Any]], **values: Any
) -> dict[str, Any]:
    """Call `ask` after waiting for books that are being indexed.

    A search of a team first waits for the team's new books, since otherwise all the results would
    come from its older books.

    If `ask` finds nothing while books are still being indexed, wait for those books and call it
    again.
    """
    for book in client.building(values["teamToken"]) if "teamToken" in values else []:
        follow_index(client, book)
    answer = ask(**values)
    if answer.get("hits") or answer.get("nearest") or not answer["unindexedBooks"]:
        return answer
    for book in answer["unindexedBooks"]:
        index = follow_index(client, book)
        if index["state"] == "BUILDING" and index["failure"]:
            raise CommandError(
                f"Indexing has stopped at {progress_of(index)}. {index['failure']} "
                "Nothing was charged, and --literal works meanwhile."
            )
        if index["state"] == "BUILDING":
            raise CommandError(
                f"The index is still being built, and stands at {progress_of(index)}. Nothing was "
                "charged, and --literal works meanwhile."
            )
    return ask(**values)


def _sum_up_hits(answer: dict[str, Any]) -> None:
    for correction in answer["corrections"]:
        say(f"“{correction['asked']}” was also tried as “{correction['tried']}”.")
    say(
        f"{counted(len(answer['hits']), 'passage')}, {counted(answer['creditsCharged'], 'credit')}."
    )


def _sum_up_matches(found: dict[str, Any]) -> None:
    shown = len(found["matches"])
    summary = (
        f"{counted(found['totalCount'], 'occurrence')} in {counted(len(found['files']), 'file')}"
    )
    say(
        f"{summary}; the first {shown} are shown." if shown < found["totalCount"] else f"{summary}."
    )
    if left_out := found["structuredCount"]:
        occurrences = counted(left_out, "occurrence")
        say(f"Structured files were left out, and have {occurrences}. Add --structured.")


@commands.command()
@takes(Scope, WHERE)
def ask(
    question: Annotated[str, typer.Argument(help="In any language.")],
    history: HistoryOption = False,
    as_json: JsonOption = False,
    **given: Any,
) -> None:
    """Have the chat model answer a question, with its sources. It costs credits."""
    client = Client.from_settings(read_settings())
    values = scope_of(client, given) | {"question": question, "history": history}
    answer = when_indexed(client, client.answer, **values)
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
    state = client.query(ANSWERS_STATE, team=team)
    if state["team"] is None:
        raise CommandError("You are in no such team. Check the token.")
    if (price := state["prices"]["answer"]) is None:
        print("This server has no chat model. Its operator adds one with PASAJE_CHAT_URL.")
    else:
        is_on = "on" if state["team"]["answersEnabled"] else "off"
        print(f"Answers are {is_on} for this team. Each costs {counted(price, 'credit')}.")
