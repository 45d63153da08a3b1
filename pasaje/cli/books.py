"""The client commands, which work through the API."""

import asyncio
import enum
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from pasaje.cli.terminal import follow_index, program, progress_of, say, show_hit, show_match
from pasaje.client import Client
from pasaje.errors import CommandError
from pasaje.settings import read_settings

commands = typer.Typer()


class Kind(enum.StrEnum):
    MANUSCRIPT = "MANUSCRIPT"
    KNOWLEDGE = "KNOWLEDGE"
    SCRIPT = "SCRIPT"


TeamOption = Annotated[str | None, typer.Option(help="Its token; not needed if you have one team.")]


def flag(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning)


@commands.command("import")
def import_book(
    path: Annotated[
        Path, typer.Argument(help="A .md, .txt or structured file, or a folder of them.")
    ],
    team: TeamOption = None,
    kind: Annotated[
        Kind | None, typer.Option(case_sensitive=False, help="The kind of book.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="By default, the name of the path.")] = None,
    confidential: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Files to keep out of the index.")
    ] = None,
    wait: Annotated[
        bool | None, typer.Option(help="Follow the indexing. By default, only in a terminal.")
    ] = None,
) -> None:
    """Make a book from files, and print its token."""
    from models.books import BookKind
    from services.importing.folders import gather
    from services.importing.isolation import read_manuscript
    from services.importing.manuscript import ImportOptions

    settings = read_settings()
    client = Client.from_settings(settings)
    options = ImportOptions(BookKind(kind) if kind else None, confidential or [])
    uploads, options, left = gather(path, options, settings)
    manuscript = asyncio.run(read_manuscript(uploads, options, settings))
    for line in [*left, *manuscript.report]:
        if line.note:
            say(f"{line.source}: {line.note}")
    book = client.create_book(
        team or _only_team(client),
        title or (path.resolve().name if path.is_dir() else path.stem),
        manuscript.kind.value,
        [
            {"path": f.path, "content": f.content, "confidential": f.confidential}
            for f in manuscript.files
        ],
    )
    say(f"Imported {_count(len(manuscript.files), 'file')} as “{book['title']}”.")
    try:
        index = book["index"]
        if not index["deferred"] and (sys.stderr.isatty() if wait is None else wait):
            index = follow_index(client, book["token"])
        if index["deferred"]:
            say("It will be indexed at its first search.")
        elif index["state"] != "READY":
            say(f"Indexing goes on in the background: {progress_of(index)} so far.")
    finally:  # The book is there even if the wait is interrupted.
        say(f'Search it with: {program()} search "your question" --book {book["token"]}')
        print(book["token"])


@commands.command()
def search(
    query: Annotated[str, typer.Argument(help="A question, or with --literal the words to find.")],
    book: Annotated[
        str | None, typer.Option(help="A book's token. By default, the whole team.")
    ] = None,
    team: TeamOption = None,
    kind: Annotated[
        list[Kind] | None, typer.Option(case_sensitive=False, help="Only such books.")
    ] = None,
    folder: Annotated[str | None, typer.Option(help="Only files under it.")] = None,
    file_type: Annotated[
        list[str] | None, typer.Option("--type", help="Only such files: md.")
    ] = None,
    history: Annotated[bool, flag("--history", "Also text that was rewritten or removed.")] = False,
    precise: Annotated[bool, flag("--precise", "Rerank, at a higher price.")] = False,
    literal: Annotated[bool, flag("--literal", "Find every occurrence. Free.")] = False,
    whole_word: Annotated[bool, flag("--whole-word", "With --literal.")] = False,
    match_case: Annotated[bool, flag("--match-case", "With --literal.")] = False,
    loose: Annotated[
        bool, flag("--loose", "With --literal: any accents, quotes and dashes.")
    ] = False,
    limit: Annotated[int | None, typer.Option(help="How many results to show.")] = None,
    as_json: Annotated[bool, flag("--json", "Print the API's answer.")] = False,
) -> None:
    """Search by meaning, which costs credits, or literally."""
    by_meaning = {"history": history, "precise": precise}
    by_letter = {"wholeWord": whole_word, "matchCase": match_case, "loose": loose}
    if any((by_meaning if literal else by_letter).values()):
        raise CommandError(
            "--whole-word, --match-case and --loose go with --literal, "
            "and --history and --precise go without it."
        )
    client = Client.from_settings(read_settings())
    values: dict[str, Any] = {
        **({"bookToken": book} if book else {"teamToken": team or _only_team(client)}),
        **{"query": query, "bookKinds": kind, "folder": folder, "fileTypes": file_type},
        **({} if limit is None else {"limit": limit}),
    }
    result = (
        client.find(**values, **by_letter)
        if literal
        else ask_when_indexed(client, **values, **by_meaning)
    )
    if as_json:
        print(json.dumps(result, ensure_ascii=sys.stdout.encoding != "utf-8", indent=2))
        return
    found = result["matches" if literal else "hits"]
    titles = {} if book else client.titles({one["bookToken"] for one in found})
    for one in found:
        (show_match if literal else show_hit)(one, titles.get(one["bookToken"]))
    (_sum_up_matches if literal else _sum_up_hits)(result)


def ask_when_indexed(client: Client, **values: Any) -> dict[str, Any]:
    """A team's other books would answer in place of one that has just been imported, so wait."""
    for book in client.building(values["teamToken"]) if "teamToken" in values else []:
        follow_index(client, book)
    answer = client.ask(**values)
    if answer["hits"] or not answer["unindexedBooks"]:
        return answer
    for book in answer["unindexedBooks"]:
        index = follow_index(client, book)
        if index["state"] == "BUILDING":
            raise CommandError(
                f"The index is still being built, and stands at {progress_of(index)}. Nothing was "
                "charged. The server's log says if the model is down; --literal works meanwhile."
            )
    return client.ask(**values)


def _sum_up_hits(answer: dict[str, Any]) -> None:
    if books := ", ".join(answer["unindexedBooks"]):
        say(f"Still being indexed: {books}. So far, {progress_of(answer['index'])} are done.")
    say(f"{_count(len(answer['hits']), 'passage')}, {_count(answer['creditsCharged'], 'credit')}.")


def _sum_up_matches(found: dict[str, Any]) -> None:
    shown = len(found["matches"])
    summary = (
        f"{_count(found['totalCount'], 'occurrence')} in {_count(len(found['files']), 'file')}"
    )
    say(
        f"{summary}; the first {shown} are shown." if shown < found["totalCount"] else f"{summary}."
    )


def _only_team(client: Client) -> str:
    teams = client.teams()
    if len(teams) == 1:
        return teams[0]["token"]
    if not teams:
        raise CommandError("You are in no team yet. The API's createTeam makes one.")
    listed = "".join(f"\n  {team['token']}  {team['name']}" for team in teams)
    raise CommandError(f"Say which team with --team:{listed}")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
