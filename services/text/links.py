"""Where a link leads: to the web, to a file of the book, or nowhere."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote, urlencode

from services.text.elements import Element, find_all
from services.text.paths import composed

WEB_ADDRESS = re.compile(r"(?:https?://|mailto:)[^\x00-\x1f]++", re.IGNORECASE | re.ASCII)
# It ends before the punctuation of the sentence around it.
# Chinese has no space to end one at, so a Han character is part of it only after `/` or `=`.
BARE_ADDRESS = re.compile(
    r"(?<![a-zA-Z])https?://(?:[.,;:!?'’]{0,3}+"
    r"(?:[a-zA-Z0-9_À-ɏ/%#&=+@~*$-]++|(?<=[/=])\w++|\([\w%.,'-]*+\)))++"
)


class Target(NamedTuple):
    url: str
    path: str


class BookFiles:
    """The files that a book's links can lead to."""

    def __init__(self, book_id: str, ids_by_path: Mapping[str, str]) -> None:
        self.book_id, self.ids_by_path = book_id, ids_by_path

    @cached_property
    def paths_by_name(self) -> dict[str, str]:
        """A wikilink names a file by the end of its path, in any case. The shortest path wins."""
        found: dict[str, str] = {}
        for path in sorted(self.ids_by_path, key=len, reverse=True):
            folders = _name(path).split("/")
            found |= {"/".join(folders[at:]): path for at in range(len(folders))}
        return found

    def url(self, file_id: str) -> str:
        return f"/books/{self.book_id}/files/{file_id}"


@dataclass(frozen=True)
class Links:
    """Resolves the links of one file to pages of the console."""

    files: BookFiles
    file_id: str
    path: str
    commit_id: str | None = None  # For an earlier version, whose notes are where they then were.

    def target(self, address: str, *, by_name: bool) -> Target | None:
        name, _, section = composed(address if by_name else unquote(address)).partition("#")
        path = self._path_of(name.strip(), by_name) if name else self.path
        if path is None:
            return None
        url = self.files.url(self.files.ids_by_path[path] if name else self.file_id)
        query = f"?{urlencode({'section': slug(section)})}" if slug(section) else ""
        return Target(url + query, path)

    def to_paragraph(self, number: int) -> str:
        commit = f"commit={self.commit_id}&" if self.commit_id else ""
        return f"{self.files.url(self.file_id)}?{commit}at={number}#p{number}"

    def _path_of(self, name: str, by_name: bool) -> str | None:
        beside = posixpath.normpath(posixpath.join("/", posixpath.dirname(self.path), name))[1:]
        for path in (beside, f"{beside}.md", name):
            if path in self.files.ids_by_path:
                return path
        return self.files.paths_by_name.get(_name(name)) if by_name else None


def is_web_address(address: str) -> bool:
    return WEB_ADDRESS.fullmatch(address) is not None


def links_to_files(elements: Sequence[Element]) -> bool:
    return not all(is_web_address(link.value) for link in find_all(elements, "a", "wikilink"))


def slug(heading: str) -> str:
    """Only its letters and digits, since each site has its own way with the rest."""
    return "".join(filter(str.isalnum, heading.casefold()))


def _name(path: str) -> str:
    return path.casefold().removesuffix(".md")
