"""Checks and orders the paths inside a book, and tells a file's format from its path."""

import enum
import re
import unicodedata

from services.errors import Invalid
from services.reasons import Reason

# The metadata files that an export contains in addition to the book's files.
SYNOPSES_PATH, NAMES_PATH = SIDECARS = ".pasaje/synopses.json", ".pasaje/names.json"
EXTENSION_ALIASES = {"markdown": "md"}

STRUCTURED = {"beats", "timeline", "script", "map", "geomap"}
STRUCTURED_IN_SCRIPTS = {"character", "scene", "storyline", "note", "location"}
SCRIPT_FOLDER = ".script_studio"


def clean_path(path: str, field: str = "path") -> str:
    """Return `path` in Unicode NFC. Raise `Invalid` if it is not a valid path."""
    if fault := _fault(path):
        raise Invalid(fault, field, path=path[:200])
    return composed(path)


def composed(path: str) -> str:
    """Normalize `path` to NFC, unless it is far too long, as NFC can take quadratic time."""
    return unicodedata.normalize("NFC", path) if len(path) < 10_000 else path


def _fault(path: str) -> Reason | None:
    segments = path.split("/")
    if not path.strip():
        return Reason.PATH_EMPTY
    if "\0" in path:
        return Reason.PATH_HAS_NUL
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in path):
        return Reason.PATH_HAS_CONTROL_CHARACTER
    if "\\" in path:
        return Reason.PATH_HAS_BACKSLASH
    if re.match(r"([A-Za-z]:)?/", path):
        return Reason.PATH_ABSOLUTE
    if ".." in segments or "." in segments:
        return Reason.PATH_HAS_DOTS
    if "" in segments:
        return Reason.PATH_HAS_EMPTY_SEGMENT
    return None


def folders_of(path: str) -> list[str]:
    """List the folders that hold a path: `a` and `a/b` for `a/b/c.md`."""
    return [path[:end] for end, character in enumerate(path) if character == "/"]


def is_in_skills_folder(path: str) -> bool:
    return "skills" in path.casefold().split("/")[:-1]


def sidecar_of(path: str) -> str:
    """Return the entry of `SIDECARS` that `path` ends with, or "" for any other file."""
    return next((one for one in SIDECARS if f"/{path}".endswith(f"/{one}")), "")


def file_type(name: str) -> str:
    """Normalize an extension: `.MD` and `markdown` both give `md`."""
    name = name.strip().lstrip(".").lower()
    return EXTENSION_ALIASES.get(name, name)


def extension(path: str) -> str:
    stem, _, suffix = path.rstrip("/").rpartition("/")[2].rpartition(".")
    return file_type(suffix) if stem else ""


def reading_order(path: str) -> str:
    """Make a unique key that sorts `2.md` before `10.md`, and `Ávila` before `Burgos`."""
    letters = unicodedata.normalize("NFD", path.casefold())
    plain = "".join(character for character in letters if not unicodedata.combining(character))
    by_value = re.sub(r"\d+", lambda digits: _length_first(int(digits[0])), plain)
    return by_value.replace("/", "\2") + "\1" + path


def _length_first(number: int) -> str:
    return f"{len(str(number)):03}{number}"


class Format(enum.Enum):
    PLAIN = enum.auto()
    MARKDOWN = enum.auto()
    STRUCTURED = enum.auto()


def format_of(path: str, *, in_script_book: bool) -> Format:
    suffix = extension(path)
    script_data = suffix in STRUCTURED_IN_SCRIPTS or (
        suffix == "json" and SCRIPT_FOLDER in path.split("/")[:-1]
    )
    if suffix in STRUCTURED or (in_script_book and script_data):
        return Format.STRUCTURED
    return Format.MARKDOWN if suffix == "md" else Format.PLAIN
