"""`pasaje search`, which works through the API.

`pasaje ask` and `pasaje answers`, which work through the API.
"""

import enum
from collections.abc import Callable
from typing import Annotated, Any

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
    flag,
    only_team,
    scope_of,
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

commands = typer.Typer()


class Group(enum.Enum):
    SCENE = "scene"
    FILE = "file"


@commands.command()
def search(
    query: Annotated[str, typer.Argument(help="A question, or with --literal the words to find.")],
    book: BookOption = None,
    team: TeamOption = None,
    kind: KindsOption = None,
    folder: FolderOption = None,
    file_type: TypesOption = None,
    history: HistoryOption = False,
    precise: Annotated[bool, flag("--precise", "Rerank, at a higher price.")] = False,
    literal: Annotated[bool, flag("--literal", "Find every occurrence. Free.")] = False,
    whole_word: Annotated[bool, flag("--whole-word", "With --literal.")] = False,
    match_case: Annotated[bool, flag("--match-case", "With --literal.")] = False,
    exact: Annotated[bool, flag("--exact", "With --literal: only these very characters.")] = False,
    loose: Annotated[
        bool, flag("--loose", "With --literal: also ignore the query's own accents, and ñ.")
    ] = False,
    structured: Annotated[
        bool, flag("--structured", "With --literal: also a script's structured files.")
    ] = False,
    limit: Annotated[int | None, typer.Option(help="How many results to show.")] = None,
    as_json: JsonOption = False,
    rephrase: Annotated[
        list[str] | None, typer.Option(help="Another wording, up to four times. No extra charge.")
    ] = None,
    before: BeforeOption = None,
    first: FromOption = None,
    through: ThroughOption = None,
    with_name: NameOption = None,
    in_order: Annotated[bool, flag("--in-order", "Sort the best into reading order.")] = False,
    scene: Annotated[bool, flag("--scene", "Show each passage's whole scene.")] = False,
    group_by: Annotated[
        Group | None, typer.Option(case_sensitive=False, help="One result for each scene or file.")
    ] = None,
    also: Annotated[
        list[str] | None, typer.Option("--also", help="With --literal: another phrase to find.")
    ] = None,
    fuzzy: Annotated[bool, flag("--fuzzy", "With --literal: also one typing slip away.")] = False,
    all_words: Annotated[bool, flag("--all-words", "With --literal: in any order.")] = False,
    excluding: Annotated[
        list[str] | None, typer.Option(help="With --literal: not inside this phrase.")
    ] = None,
    mentions: Annotated[
        bool, flag("--mentions", "With --literal: the query is one of the book's names.")
    ] = False,
) -> None:
    """Search by meaning, which costs credits, or literally."""
    by_meaning: dict[str, Any] = {"precise": precise, "with_scenes": scene}
    given = {"rephrasings": rephrase, "order": in_order and "READING"}
    given["groupBy"] = group_by and group_by.name
    by_meaning |= {name: value for name, value in given.items() if value}
    by_letter: dict[str, Any] = {"wholeWord": whole_word, "matchCase": match_case, "loose": loose}
    by_letter |= {"alternatives": also, "fuzzy": fuzzy, "exact": exact}
    by_letter |= {"includeStructured": structured or None, "excluding": excluding}
    by_letter |= {"allWords": all_words, "mentions": mentions}
    if any((by_meaning if literal else by_letter).values()):
        raise CommandError(
            "--whole-word, --match-case, --exact, --loose, --structured, --also, --fuzzy, "
            "--all-words, --excluding and --mentions go with --literal, and --precise, "
            "--rephrase, --in-order, --group-by and --scene go without it."
        )
    client = Client.from_settings(read_settings())
    values: dict[str, Any] = {
        **scope_of(client, book, team, kind, folder, file_type, before, first, through, with_name),
        "query": query,
        "history": history,
        **({} if limit is None else {"limit": limit}),
    }
    result = (
        client.find(**values, **by_letter)
        if literal
        else when_indexed(client, client.search, **values, **by_meaning)
    )
    if as_json:
        show_json(result)
        return
    found = result["matches" if literal else "hits"]
    titles = {} if book else client.titles({one["bookToken"] for one in found})
    for one in found:
        (show_match if literal else show_hit)(one, titles.get(one["bookToken"]))
    if literal:
        _sum_up_matches(result)
        for spelling in result["spellings"] if also or fuzzy else []:
            say(f"{spelling['count']:>7,}  {spelling['text']}")
    else:
        warn_of_indexing(client, result)
        _sum_up_hits(result)


def when_indexed(
    client: Client, ask: Callable[..., dict[str, Any]], **values: Any
) -> dict[str, Any]:
    """A team's other books would answer in place of one that has just been imported, so wait."""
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
