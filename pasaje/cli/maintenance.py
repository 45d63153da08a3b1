"""The commands that look after the database as a whole."""

from pathlib import Path
from typing import Annotated

import typer

from pasaje.cli.operator import on_database
from pasaje.errors import CommandError
from pasaje.lifetime import run
from pasaje.settings import read_settings

commands = typer.Typer()


@commands.command()
def migrate() -> None:
    """Bring the database up to date, as serving does too."""
    on_database(lambda db: db.health(), may_be_new=True)
    print("The database is up to date.")


@commands.command()
def backup(path: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Copy the whole database to a file, served or not."""
    from pasaje.backup import back_up

    run(back_up(read_settings(), path))
    print(f"Backed up to {path}. It holds every team's text, confidential files too.")


@commands.command()
def restore(path: Annotated[Path, typer.Argument(help="A file from `pasaje backup`.")]) -> None:
    """Load a backup into a new data folder, or an empty database."""
    from pasaje.backup import restore

    run(restore(read_settings(), path.absolute()))
    print(f"Restored {path}.")


@commands.command()
def doctor() -> None:
    """Check the database, its policies, the model and the disk, and say what to mend."""
    from pasaje.doctor import Doctor

    checks = Doctor(read_settings())
    run(checks.run())
    if checks.faults:
        raise CommandError(f"Checks that failed: {checks.faults}.")
