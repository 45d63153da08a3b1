"""`pasaje export`, which works through the API."""

import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Annotated

import typer

from pasaje.client import Client
from pasaje.errors import CommandError
from pasaje.settings import read_settings
from pasaje.terminal import counted, say
from services.text.paths import SIDECARS, clean_path

commands = typer.Typer()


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
            with path.open("xb") as file:  # Two paths may be one to a disk that ignores case.
                file.write(archive.read(name))
        except OSError as error:
            raise CommandError(
                f"{path} cannot be written: {error.strerror}. The export is incomplete. "
                "A .zip can hold any name."
            ) from None
