"""Which files an import takes, and why it leaves the rest."""

from collections.abc import Iterable, Sequence

from services.errors import Invalid
from services.importing.manuscript import ReportLine
from services.limits import Limits
from services.messages import Message
from services.reasons import Reason
from services.text.formats import SCRIPT_FOLDER, Format, format_of
from services.text.paths import extension, folders_of, sidecar_of

# The module in `formats` that reads each.
READERS = {
    **{"docx": "word", "epub": "epub", "html": "pages", "htm": "pages", "xhtml": "pages"},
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


class Projects:
    """The Scrivener projects among some paths."""

    def __init__(self, paths: Iterable[str]) -> None:
        binders = (
            path for path in paths if extension(path) == "scrivx" and not reason_to_skip(path)
        )
        self._by_folder = {path[: path.rfind("/") + 1]: path for path in sorted(binders)}

    def holding(self, path: str) -> tuple[str, str] | None:
        """The project's .scrivx, and the path within the project."""
        for folder in ("", *(f"{one}/" for one in folders_of(path))) if self._by_folder else ():
            if folder in self._by_folder and path.startswith(SCRIVENERS_OWN, len(folder)):
                return self._by_folder[folder], path[len(folder) :]
        return None


def reason_to_skip(path: str) -> Reason | None:
    """For what nobody means to import, be it a file or a folder."""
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
    name = printable(source)
    return ReportLine(name, (), [Message.of(reason, type=extension(name)), *notes], left=True)


def printable(name: str) -> str:
    """A name that was never checked may hold control characters, or bytes that are not UTF-8."""
    return "".join(c if c.isprintable() or c in "\u00a0\u3000" else "\ufffd" for c in name)


def check_size(path: str, size: int, limits: Limits, *, split_chapters: bool) -> None:
    """Refuses, before it is read, a text that could not be stored."""
    if extension(path) not in NOT_TEXTS:
        limit = "max_commit_bytes" if split_chapters else "max_file_bytes"
        limits.check(limit, size, Reason.FILE_TOO_LARGE, path=path)
