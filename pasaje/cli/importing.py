"""`pasaje import`, which works through the API."""

import base64
import enum
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from pasaje.cli.options import Kind, TeamOption, flag, only_team
from pasaje.client import Client, Refused
from pasaje.errors import CommandError
from pasaje.settings import read_settings
from pasaje.terminal import both_texts, counted, follow_index, program, progress_of, say

commands = typer.Typer()


class Preferred(enum.StrEnum):
    SOURCE = "source"
    BOOK = "book"


@commands.command("import")
def import_book(
    path: Annotated[
        Path, typer.Argument(help="A text, document, PDF, sheet or slides; a folder or a zip.")
    ],
    team: TeamOption = None,
    kind: Annotated[
        Kind | None, typer.Option(case_sensitive=False, help="The kind of book.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="By default, its own or its name.")] = None,
    book: Annotated[str | None, typer.Option(help="Merge into this book, as one commit.")] = None,
    prune: Annotated[bool, flag("--prune", "With --book: delete what the import lacks.")] = False,
    prefer: Annotated[
        Preferred | None,
        typer.Option(case_sensitive=False, help="With --book: whose text settles each conflict."),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="COMMIT", help="With --book: the commit that you exported."),
    ] = None,
    separate: Annotated[
        bool, flag("--separate", "With --book: it is no newer copy of a file with another name.")
    ] = False,
    confidential: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Files to keep out of the index.")
    ] = None,
    opened: Annotated[
        list[str] | None,
        typer.Option("--open", metavar="GLOB", help="New files that are not to be confidential."),
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Of text files, such as big5.")] = None,
    split: Annotated[bool, flag("--split", "Cut each file into its chapters.")] = False,
    skip_unreadable: Annotated[
        bool, flag("--skip-unreadable", "Leave out damaged files, and take the rest.")
    ] = False,
    wait: Annotated[
        bool | None, typer.Option(help="Follow the indexing. By default, only in a terminal.")
    ] = None,
) -> None:
    """Make a book from files, or update one, and print its token."""
    from models.books import BookKind
    from services.importing.folders import gather
    from services.importing.manuscript import ImportOptions

    if (book and title) or (not book and (prune or prefer or base or separate)):
        raise CommandError(
            "--prune, --prefer, --base and --separate go with --book, and --title without it."
        )
    settings = read_settings()
    client = Client.from_settings(settings)
    kind_name = client.book(book, "kind")["kind"] if book else kind
    if kind and kind != kind_name:
        raise CommandError(f"This book is a {kind_name}, and that cannot change. Leave out --kind.")
    book_kind = BookKind(kind_name) if kind_name else None
    options = ImportOptions(book_kind, confidential or [], encoding, split, opened or [])
    uploads, options, left = gather(path, options, settings)
    values = {
        "files": [
            {"path": one.path, "base64": base64.b64encode(one.data).decode()} for one in uploads
        ],
        **{"confidential": options.confidential, "encoding": encoding, "splitChapters": split},
        **{"open": options.open, "folder": options.folder, "skipUnreadable": skip_unreadable},
    }
    if book:
        update = {"prune": prune, "prefer": prefer and prefer.name, "baseCommit": base}
        done = _merge(client, bookToken=book, separate=separate, **update, **values)
    else:
        team = team or only_team(client)
        done = client.upload("importBook", teamToken=team, title=title, kind=kind, **values)
    done["left"] += sum(line.left for line in left)
    _report([*({**vars(line), "note": line.note} for line in left), *done["report"]], done)
    _follow(client, done["book"], sys.stderr.isatty() if wait is None else wait)


def _merge(client: Client, **values: object) -> dict[str, Any]:
    """Shows both texts of each paragraph that conflicts."""
    try:
        return client.upload("importFiles", **values)
    except Refused as refusal:
        for clash in refusal.clashes:
            say(
                f"{clash['path']}\n{both_texts(clash['paragraph'], clash['mine'], clash['theirs'])}"
            )
        raise


def _report(lines: list[dict[str, Any]], done: dict[str, Any]) -> None:
    for line in lines:
        paths = list(line["paths"])
        became = f" → {paths[0]}" if paths not in ([], [line["source"]]) else ""
        more = f" … {paths[-1]} ({len(paths):,} files)" if len(paths) > 1 else ""
        note = f": {line['note']}" if line["note"] else ""
        say(f"{'Warning: ' if line['warning'] else '  '}{line['source']}{became}{more}{note}")
    files, title = sum(len(line["paths"]) for line in lines), done["book"]["title"]
    if done["change"]["commit"]:
        say(f"Imported {counted(files, 'file')} as “{title}”.")
    else:
        say(f"Nothing has changed in “{title}”.")
    say(f"{counted(done['taken'], 'file')} taken, {done['left']:,} left out.")


def _follow(client: Client, book: dict[str, Any], wait: bool) -> None:
    try:
        index = book["index"]
        if wait and not index["deferred"]:
            index = follow_index(client, book["token"])
        if index["deferred"]:
            say("It will be indexed at its first search.")
        elif index["state"] != "READY":
            say(f"Indexing goes on in the background: {progress_of(index)} so far.")
    finally:  # The book is there even if the wait is interrupted.
        say(f'Search it with: {program()} search "your question" --book {book["token"]}')
        print(book["token"])
