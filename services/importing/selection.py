"""Chooses which files an import takes and which are confidential, and reads them from disk."""

import fnmatch
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from services.errors import Invalid, Message
from services.importing.manuscript import ImportOptions, ReportLine, Upload
from services.limits import Limits
from services.reasons import Reason
from services.text.paths import (
    SCRIPT_FOLDER,
    SIDECARS,
    Format,
    clean_path,
    composed,
    extension,
    folders_of,
    format_of,
    is_in_skills_folder,
    sidecar_of,
)

# The module in `formats` that reads each extension.
READERS = {
    **{"docx": "word", "epub": "epub", "html": "html", "htm": "html", "xhtml": "html"},
    **{"odt": "open_document", "rtf": "rich_text", "pdf": "pdf", "pptx": "slides"},
    **{"rst": "restructured", "mdx": "mdx", "xlsx": "workbook"},
    **{"csv": "separated", "tsv": "separated"},
    **{"fountain": "scripts", "spmd": "scripts", "fdx": "scripts"},
}
DATA = {"json", "yaml", "yml"}
NOT_TEXTS = {"zip", "scrivx", *READERS}
LITTER = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "icon\r"}
SCRIVENERS_OWN = ("Files/", "Settings/", "Snapshots/", "QuickLook/", "Icons/", "Mobile/")
UNSUPPORTED = {
    **dict.fromkeys(("doc", "docm", "dotx", "wpd", "wps"), Reason.UNSUPPORTED_DOCUMENT),
    **dict.fromkeys(("xls", "xlsm", "ods", "numbers"), Reason.UNSUPPORTED_SHEET),
    **dict.fromkeys(("ppt", "odp", "key"), Reason.UNSUPPORTED_SLIDES),
    **dict.fromkeys(("pages", "gdoc"), Reason.UNSUPPORTED_PROJECT),
    **dict.fromkeys(("mobi", "azw", "azw3", "fb2"), Reason.UNSUPPORTED_EBOOK),
    **dict.fromkeys(("rar", "7z", "tar", "gz", "tgz"), Reason.UNSUPPORTED_ARCHIVE),
    "": Reason.NO_EXTENSION,
}


def matching_sources(
    patterns: Iterable[str], names: Mapping[str, Sequence[str]], option: str
) -> set[str]:
    """Return the documents that match any of the glob `patterns`.

    `names` maps each document to all the paths that it can be matched by. Raise `Invalid` if a
    pattern matches nothing.
    """
    marked: set[str] = set()
    for pattern in patterns:
        wanted = composed(pattern).casefold().replace("\\", "/").removeprefix("./").strip("/")
        matching = {
            source for source in names if any(_matches(wanted, name) for name in names[source])
        }
        if not matching:
            raise Invalid(Reason.PATTERN_MATCHES_NOTHING, option, option=option, pattern=pattern)
        marked |= matching
    return marked


def _matches(wanted: str, path: str) -> bool:
    """Say whether the glob `wanted` matches `path` or one of its folders.

    The match ignores case and can start at any depth, so that a confidential file is not missed.
    """
    glob = "*/" + wanted.replace("**/", "*")
    names = [f"/{name.casefold()}" for name in (path, *folders_of(path))]
    return any(name.endswith(f"/{wanted}") or fnmatch.fnmatchcase(name, glob) for name in names)


class Projects:
    """The Scrivener projects among some paths."""

    def __init__(self, paths: Iterable[str]) -> None:
        binders = (
            path for path in paths if extension(path) == "scrivx" and not reason_to_skip(path)
        )
        self._by_folder = {path[: path.rfind("/") + 1]: path for path in sorted(binders)}

    def holding(self, path: str) -> tuple[str, str] | None:
        """Return the .scrivx of the project that holds a path, and the path within it."""
        for folder in ("", *(f"{one}/" for one in folders_of(path))) if self._by_folder else ():
            if folder in self._by_folder and path.startswith(SCRIVENERS_OWN, len(folder)):
                return self._by_folder[folder], path[len(folder) :]
        return None


def reason_to_skip(path: str) -> Reason | None:
    """Return the reason to skip a hidden or system file, such as .DS_Store, or else None."""
    for name in path.removesuffix(sidecar_of(path)).split("/"):
        if name.casefold() in LITTER or name.startswith(("._", "~$")) or name == ".DS_Store":
            return Reason.LITTER
        if name.startswith(".") and name != SCRIPT_FOLDER:
            return Reason.HIDDEN
    return None


def reason_unsupported(path: str, *, in_script_book: bool) -> Reason | None:
    suffix = extension(path)
    if suffix in {"txt", *NOT_TEXTS} or sidecar_of(path):
        return None
    if format_of(path, in_script_book=in_script_book) is not Format.PLAIN:
        return None
    if format_of(path, in_script_book=True) is Format.STRUCTURED:
        return Reason.NEEDS_SCRIPT_BOOK
    return None if suffix in DATA else UNSUPPORTED.get(suffix, Reason.UNSUPPORTED_TYPE)


def nothing_to_import(left: Sequence[ReportLine]) -> Invalid:
    causes = [Message.of(Reason.ABOUT_FILE, path=one.source, note=_cause(one)) for one in left[:5]]
    return Invalid(Reason.NOTHING_TO_IMPORT, left=causes)


def _cause(line: ReportLine) -> Message:
    return line.notes[-1 if line.notes[0].reason is Reason.UNREADABLE else 0]


def left_out(source: str, reason: Reason, *notes: Message) -> ReportLine:
    """Make the report's line for a file that is not imported."""
    name = printable(source)
    return ReportLine(name, (), [Message.of(reason, type=extension(name)), *notes], left=True)


def printable(name: str) -> str:
    """Replace the control characters and stray bytes that an unchecked name may hold."""
    return "".join(c if c.isprintable() or c in "\u00a0\u3000" else "\ufffd" for c in name)


def check_size(path: str, size: int, limits: Limits, *, split_chapters: bool) -> None:
    """Refuse a text that is too large to store, before it is read."""
    if extension(path) not in NOT_TEXTS:
        limit = "max_commit_bytes" if split_chapters else "max_file_bytes"
        limits.check(limit, size, Reason.FILE_TOO_LARGE, path=path)


def read_uploads(
    source: Path, options: ImportOptions, limits: Limits
) -> tuple[list[Upload], ImportOptions, list[ReportLine]]:
    """Read a file or folder from disk.

    Return the uploads, the options adjusted for this file or folder, and a report line for each
    skipped file.
    """
    try:
        if not source.exists():
            raise Invalid(Reason.NOT_ON_DISK, path=str(source))
        taken, left = _choose(source, options)
        if not taken:
            raise nothing_to_import(left)
        if source.is_dir():
            options = replace(options, folder=printable(source.resolve().name).replace("\\", " "))
        if is_under_skills(source):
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
            if project[1].startswith("Files/") and not reason:
                taken.append((clean_path(path), entry))
        elif reason := reason or reason_unsupported(path, in_script_book=options.is_script):
            left.append(left_out(path, reason))
        else:
            taken.append((clean_path(path), entry))
    return taken, left


def _entries(path: Path) -> Iterator[Path]:
    """Yield the files under `path`. A skipped or symlinked folder is yielded but not entered."""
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
    """Say whether the local path `source` is in a skills folder.

    The server cannot tell, because it receives only relative paths.
    """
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
