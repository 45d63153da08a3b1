"""Keeps the links between an import's pages, whose paths change as they are converted."""

import posixpath
import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from services.importing.notion import id_of
from services.text.paths import composed

DESTINATION = re.compile(r"(?<=\]\()(?:[^\s()]|\([^\s()]*+\)){1,2000}+(?=\))")
NOT_IN_A_DESTINATION = re.compile(r"[\s()<>]")


def resolve(base: str, href: str) -> tuple[str, str]:
    """The path and the fragment that a link in the file at `base` leads to."""
    path, _, fragment = map(unquote, href.partition("#"))
    joined = posixpath.normpath(posixpath.join(posixpath.dirname(base), path))
    return composed(joined.lstrip("/")) if path else base, fragment


def as_destination(href: str) -> str:
    return NOT_IN_A_DESTINATION.sub(lambda found: quote(found[0]), href)


def retargeted(text: str, was: str, path: str, moves: Mapping[str, str]) -> str:
    """For the text that came from `was` to `path`. `moves` says the same of every source.

    It also has Notion's pages by their ids.
    """

    def destination(found: re.Match[str]) -> str:
        target = resolve(was, found[0])[0]
        target = target if target in moves else id_of(target)
        if target == was or target not in moves:
            return found[0]
        relative = posixpath.relpath(f"/{moves[target]}", posixpath.dirname(f"/{path}"))
        return as_destination(relative.replace("%", "%25").replace("#", "%23"))

    return DESTINATION.sub(destination, text)
