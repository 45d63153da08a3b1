"""How a file is read, which its path and the kind of its book decide."""

import enum

from services.text.paths import extension

STRUCTURED = {"beats", "timeline", "script", "map", "geomap"}
STRUCTURED_IN_SCRIPTS = {"character", "scene", "storyline", "note", "location"}
SCRIPT_FOLDER = ".script_studio"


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
