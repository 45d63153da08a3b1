"""The commands that work on a book through the API: import, export, sync and synopses."""

import base64
import enum
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Annotated, Any

import typer

from models.kinds import BookKind
from pasaje.cli.options import TeamOption, flag, listed, only_team, takes, values_for, variables_of
from pasaje.client import Client, Refused
from pasaje.errors import CommandError
from pasaje.settings import read_settings
from pasaje.terminal import both_texts, counted, follow_index, printable, program, progress_of, say
from services.arguments import build
from services.importing.manuscript import ImportOptions, UpdateOptions
from services.text.conflicts import Side
from services.text.paths import SIDECARS, clean_path

commands = typer.Typer()

SYNOPSIS_PROGRESS = "synopsisProgress { total described leftToModel price cost auto pause }"


@commands.command("import")
@takes(UpdateOptions, "With --book")
@takes(ImportOptions, omit=["folder"])
def import_book(
    path: Annotated[
        Path, typer.Argument(help="A text, document, PDF, sheet or slides; a folder or a zip.")
    ],
    team: TeamOption = None,
    title: Annotated[str | None, typer.Option(help="By default, its own or its name.")] = None,
    book: Annotated[str | None, typer.Option(help="Merge into this book, as one commit.")] = None,
    wait: Annotated[
        bool | None, typer.Option(help="Follow the indexing. By default, only in a terminal.")
    ] = None,
    **given: Any,
) -> None:
    """Make a book from files, or update one, and print its token."""
    from services.importing.selection import read_uploads

    update = values_for(UpdateOptions, given)
    if (book and title) or (not book and any(update.values())):
        raise CommandError(f"{listed(update)} go with --book, and --title without it.")
    settings = read_settings()
    client = Client.from_settings(settings)
    kind = BookKind(client.book(book, "kind")["kind"]) if book else given["kind"]
    if kind and given["kind"] not in (None, kind):
        raise CommandError(f"This book is a {kind.name}, and that cannot change. Leave out --kind.")
    uploads, options, left = read_uploads(path, build(ImportOptions, given, kind=kind), settings)
    values = variables_of(vars(options) | update | {"kind": not book and kind})
    values["files"] = [
        {"path": one.path, "base64": base64.b64encode(one.data).decode()} for one in uploads
    ]
    if book:
        done = _merge(client, bookToken=book, **values)
    else:
        team = team or only_team(client)
        done = client.upload("importBook", teamToken=team, title=title, **values)
    done["left"] += sum(line.left for line in left)
    _report([*({**vars(line), "note": line.note} for line in left), *done["report"]], done)
    _follow(client, done["book"], sys.stderr.isatty() if wait is None else wait)


def _merge(client: Client, **values: object) -> dict[str, Any]:
    """Import into an existing book, and show both texts of each paragraph that conflicts."""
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
    """Report the indexing progress, wait for the index if `wait`, and print the book's id."""
    try:
        index = book["index"]
        if wait and not index["deferred"]:
            index = follow_index(client, book["token"])
        if index["deferred"]:
            say("It will be indexed at its first search.")
        elif index["state"] != "READY":
            say(f"Indexing goes on in the background: {progress_of(index)} so far.")
    finally:  # The book exists even if the wait is interrupted.
        say(f'Search it with: {program()} search "your question" --book {book["token"]}')
        print(book["token"])


@commands.command()
def export(
    book: Annotated[str, typer.Argument(help="The book's token.")],
    target: Annotated[
        Path, typer.Argument(help="A new or empty folder, or a new .zip, .docx or .epub file.")
    ],
    commit: Annotated[str | None, typer.Option(help="By default, the last.")] = None,
) -> None:
    """Write a book's files, byte for byte, with its synopses and names; or one document."""
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise CommandError(f"{target} is in the way, and nothing is overwritten. Name a new one.")
    client = Client.from_settings(read_settings())
    suffix = "" if target.is_dir() else target.suffix.lower()
    is_document = suffix in (".docx", ".epub")
    with tempfile.TemporaryFile() as download:
        client.download(book, commit, download, suffix[1:] if is_document else "zip")
        with zipfile.ZipFile(download) as archive:
            if is_document or suffix == ".zip":
                target.parent.mkdir(parents=True, exist_ok=True)
                download.seek(0)
                with target.open("xb") as copy:
                    shutil.copyfileobj(download, copy)
            else:
                _unpack(archive, target)
            files = [name for name in archive.namelist() if name not in SIDECARS]
            more = " and ".join(Path(one).stem for one in SIDECARS if one in archive.namelist())
            also = f", with {more}," if more else ""
            what = "the book" if is_document else counted(len(files), "file") + also
            say(f"Exported {what} to {target}.")
            if archive.comment:
                say(archive.comment.decode())


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in archive.namelist():
        path = folder / clean_path(name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:  # Two paths may collide on a disk that ignores case.
                file.write(archive.read(name))
        except OSError as error:
            raise CommandError(
                f"{path} cannot be written: {error.strerror}. The export is incomplete. "
                "A .zip can hold any name."
            ) from None


class SyncSide(enum.StrEnum):
    SOURCE = "folder"
    BOOK = "book"


@commands.command("sync")
def sync_folder(
    folder: Annotated[
        Path,
        typer.Argument(exists=True, file_okay=False, resolve_path=True, help="It may be empty."),
    ],
    book: Annotated[str | None, typer.Option(help="Its token. Needed the first time.")] = None,
    message: Annotated[str, typer.Option(help="For the commit.")] = "Sync a folder",
    dry_run: Annotated[
        bool, flag("--dry-run", "Say what would change, and change nothing.")
    ] = False,
    watch: Annotated[bool, flag("--watch", "Go on, as either side changes.")] = False,
    prefer: Annotated[
        SyncSide | None,
        typer.Option(case_sensitive=False, help="Whose text settles each conflict."),
    ] = None,
) -> None:
    """Keep a folder and a book the same, both ways, with merges."""
    from pasaje.sync.options import Options
    from pasaje.sync.syncing import run

    if watch and (dry_run or prefer):
        raise CommandError("--watch goes with neither --dry-run nor --prefer.")
    client = Client.from_settings(read_settings())
    side = Side[prefer.name] if prefer else None
    run(client, folder, Options(book, message, dry_run, side), watch=watch)


@commands.command()
def synopses(
    book: Annotated[str, typer.Argument(help="The book's token.")],
    auto: Annotated[
        bool | None, typer.Option(help="Have the server's chat model write them, for credits.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Accept the cost without asking.")] = False,
) -> None:
    """Show how many of a book's scenes have a synopsis, and what the rest would cost."""
    client = Client.from_settings(read_settings())
    progress = client.book(book, SYNOPSIS_PROGRESS)["synopsisProgress"]
    print(f"Scenes with a synopsis: {progress['described']:,} of {progress['total']:,}.")
    if progress["price"] is not None:
        print(
            f"Left to the chat model: {counted(progress['leftToModel'], 'scene')}, at "
            f"{counted(progress['price'], 'credit')} each: {counted(progress['cost'], 'credit')}."
        )
    if auto and progress["price"] is not None and not (yes or progress["auto"]):
        typer.confirm("Send it the book's open text, now and as it changes?", abort=True)
    if auto is not None:
        client.set_auto_synopses(book, enabled=auto)
    is_on = progress["auto"] if auto is None else auto
    print(f"The chat model is {'on' if is_on else 'off'} for this book.")
    if is_on and progress["pause"]:
        print(printable(f"It is waiting. {progress['pause']}"))
