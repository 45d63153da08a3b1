"""The client commands, which work through the API."""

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


@commands.command("import")
def import_book(
    path: Annotated[
        Path, typer.Argument(help="A .md, .txt or structured file, or a folder of them.")
    ],
    team: Annotated[
        str | None, typer.Option(help="Its token; not needed if you have one team.")
    ] = None,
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
    from services.importing import read_manuscript

    settings = read_settings()
    client = Client.from_settings(settings)
    manuscript = read_manuscript(
        path, BookKind(kind) if kind else None, confidential or [], settings
    )
    for name, note in manuscript.notes.items():
        say(f"{name}: {note}")
    book = client.create_book(
        team or _only(client.teams(), "team"),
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
    book: Annotated[str | None, typer.Option(help="The book's token.")] = None,
    literal: Annotated[
        bool, typer.Option("--literal", help="Find every occurrence. Free.")
    ] = False,
    limit: Annotated[int | None, typer.Option(help="How many results to show.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's answer.")] = False,
) -> None:
    """Search a book by meaning, which costs credits, or literally."""
    client = Client.from_settings(read_settings())
    book = book or _only(client.books(), "book")
    values: dict[str, Any] = {"bookToken": book, "query": query}
    if limit is not None:
        values["limit"] = limit
    result = client.find(**values) if literal else ask_when_indexed(client, **values)
    if as_json:
        print(json.dumps(result, ensure_ascii=sys.stdout.encoding != "utf-8", indent=2))
    elif literal:
        _show_matches(result)
    else:
        _show_hits(result)


def ask_when_indexed(client: Client, **values: Any) -> dict[str, Any]:
    answer = client.ask(**values)
    if answer["index"]["state"] != "BUILDING":
        return answer
    index = follow_index(client, values["bookToken"])
    if index["state"] == "BUILDING":
        raise CommandError(
            f"The index is still being built, and stands at {progress_of(index)}. Nothing was "
            "charged. The server's log says if the model is down; --literal works meanwhile."
        )
    return client.ask(**values)


def _show_hits(answer: dict[str, Any]) -> None:
    for hit in answer["hits"]:
        show_hit(hit)
    if answer["index"]["state"] != "READY":
        say(f"The index is catching up: this covers {progress_of(answer['index'])}.")
    say(f"{_count(len(answer['hits']), 'passage')}, {_count(answer['creditsCharged'], 'credit')}.")


def _show_matches(found: dict[str, Any]) -> None:
    for match in found["matches"]:
        show_match(match)
    shown = len(found["matches"])
    summary = (
        f"{_count(found['totalCount'], 'occurrence')} in {_count(len(found['files']), 'file')}"
    )
    say(
        f"{summary}; the first {shown} are shown." if shown < found["totalCount"] else f"{summary}."
    )


def _only(choices: list[dict[str, str]], option: str) -> str:
    if len(choices) == 1:
        return choices[0]["token"]
    if not choices:
        raise CommandError(f"You have no {option} yet. The API's create{option.title()} makes one.")
    listed = "".join(f"\n  {choice['token']}  {choice['name']}" for choice in choices)
    raise CommandError(f"Say which {option} with --{option}:{listed}")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
