"""`pasaje sync`, which works through the API."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from pasaje.cli.options import flag
from pasaje.client import Client
from pasaje.errors import CommandError
from pasaje.settings import read_settings

commands = typer.Typer()


class Preferred(enum.StrEnum):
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
        Preferred | None,
        typer.Option(case_sensitive=False, help="Whose text settles each conflict."),
    ] = None,
) -> None:
    """Keep a folder and a book the same, both ways, with merges."""
    from pasaje.sync.options import Options
    from pasaje.sync.running import run
    from services.text.reconciling import Side

    if watch and (dry_run or prefer):
        raise CommandError("--watch goes with neither --dry-run nor --prefer.")
    client = Client.from_settings(read_settings())
    side = Side[prefer.name] if prefer else None
    run(client, folder, Options(book, message, dry_run, side), watch=watch)
