"""Reads a file or a folder on disk as uploads."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from services.errors import Invalid
from services.importing.manuscript import ImportOptions, ReportLine, Upload
from services.importing.selection import (
    Projects,
    check_size,
    left_out,
    nothing_to_import,
    printable,
    reason_to_skip,
    reason_unsupported,
)
from services.limits import Limits
from services.reasons import Reason
from services.text.paths import SIDECARS, clean_path, composed, extension, is_in_skills_folder


def gather(
    source: Path, options: ImportOptions, limits: Limits
) -> tuple[list[Upload], ImportOptions, list[ReportLine]]:
    """The files to send, the options to send with them, and a line for each that is left."""
    try:
        if not source.exists():
            raise Invalid(Reason.NOT_ON_DISK, path=str(source))
        taken, left = _choose(source, options)
        if not taken:
            raise nothing_to_import(left)
        if source.is_dir():
            options = replace(options, folder=printable(source.resolve().name).replace("\\", " "))
        if is_under_skills(source) and not options.open:
            options = replace(options, confidential=(*options.confidential, "*"))
        _check_sizes(source, taken, options, limits)
        return [Upload(path, file.read_bytes()) for path, file in taken], options, left
    except OSError as error:
        raise Invalid(
            Reason.UNREADABLE_ON_DISK, path=str(error.filename or source), cause=error.strerror
        ) from None


def _choose(
    source: Path, options: ImportOptions
) -> tuple[list[tuple[str, Path]], list[ReportLine]]:
    root = source if source.is_dir() else source.parent
    found = list(_entries(source))
    if extension(source.name) == "scrivx" and (root / "Files").is_dir():
        found += _entries(root / "Files")
    entries = [(composed(entry.relative_to(root).as_posix()), entry) for entry in found]
    taken, left, projects = [], [], Projects(path for path, _ in entries)
    for path, entry in entries:
        was_named = entry == source
        reason = None if was_named else reason_to_skip(path)
        if not entry.is_file() or (entry.is_symlink() and not was_named):
            reason = reason or Reason.NOT_A_REGULAR_FILE
        if project := projects.holding(path):
            taken += (
                [(clean_path(path), entry)]
                if project[1].startswith("Files/") and not reason
                else []
            )
        elif reason := reason or reason_unsupported(path, in_script_book=options.is_script):
            left.append(left_out(path, reason))
        else:
            taken.append((clean_path(path), entry))
    return taken, left


def _entries(path: Path) -> Iterator[Path]:
    """Files, and the folders that are not entered."""
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        has_sidecar = any(
            (path / one).parent == entry and (path / one).exists() for one in SIDECARS
        )
        if entry.is_symlink() or (reason_to_skip(entry.name) and not has_sidecar):
            yield entry
        else:
            yield from _entries(entry)


def is_under_skills(source: Path) -> bool:
    """The book's paths start below the source, so the server cannot see a skills folder above."""
    ending = "/" if source.is_dir() else ""
    places = (source.absolute(), source.resolve())
    return any(is_in_skills_folder(place.as_posix() + ending) for place in places)


def _check_sizes(
    source: Path, taken: list[tuple[str, Path]], options: ImportOptions, limits: Limits
) -> None:
    sizes = [(path, file.stat().st_size) for path, file in taken]
    for path, size in sizes:
        check_size(path, size, limits, split_chapters=options.split_chapters)
    limits.check("max_import_files", len(sizes), Reason.TOO_MANY_IMPORT_FILES)
    limits.check("max_import_bytes", sum(size for _, size in sizes), Reason.IMPORT_TOO_LARGE)
