"""Writes a paragraph as HTML, with its links resolved to the web or to the book's files.

Every tag comes from this module, and all text is escaped.
"""

import bisect
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from statistics import median
from typing import NamedTuple
from urllib.parse import unquote, urlencode

from services.text.characters import HAN_RUN, LINE_ENDING, is_han, length
from services.text.chunks import Span
from services.text.elements import HEADINGS, TICKS, Element, Node, Run, find_all
from services.text.paths import composed

WEB_ADDRESS = re.compile(r"(?:https?://|mailto:)[^\x00-\x1f]++", re.IGNORECASE | re.ASCII)
# A URL in plain text, without the sentence's punctuation after it. Chinese has no spaces to end a
# URL, so Han characters are part of the URL only after `/` or `=`.
BARE_ADDRESS = re.compile(
    r"(?<![a-zA-Z])https?://(?:[.,;:!?'’]{0,3}+"
    r"(?:[a-zA-Z0-9_À-ɏ/%#&=+@~*$-]++|(?<=[/=])\w++|\([\w%.,'-]*+\)))++"
)

# In columns. If most lines are shorter than this, the line breaks are intentional, as in verse.
NARROWEST_PROSE = 55
NARROWEST_CHINESE_PROSE = 30
WRAP = re.compile(r"(?<![^\S\r\n])[^\S\r\n]*+[\r\n]\s*+")


class Target(NamedTuple):
    url: str
    path: str


class BookFiles:
    """The files that a book's links can lead to."""

    def __init__(self, book_id: str, ids_by_path: Mapping[str, str]) -> None:
        self.book_id, self.ids_by_path = book_id, ids_by_path

    @cached_property
    def paths_by_name(self) -> dict[str, str]:
        """Maps each case-folded path suffix that a wikilink may use to a file's full path.

        If several paths share a suffix, the shortest path wins.
        """
        found: dict[str, str] = {}
        for path in sorted(self.ids_by_path, key=len, reverse=True):
            folders = _wikilink_name(path).split("/")
            found |= {"/".join(folders[at:]): path for at in range(len(folders))}
        return found

    def url(self, file_id: str) -> str:
        return f"/books/{self.book_id}/files/{file_id}"


@dataclass(frozen=True)
class LinkResolver:
    """Resolves the links of one file to pages of the console."""

    files: BookFiles
    file_id: str
    path: str
    # Set when showing an earlier version, so that footnote links point into that version.
    commit_id: str | None = None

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
        return self.files.paths_by_name.get(_wikilink_name(name)) if by_name else None


def is_web_address(address: str) -> bool:
    return WEB_ADDRESS.fullmatch(address) is not None


def links_to_files(elements: Sequence[Element]) -> bool:
    return not all(is_web_address(link.value) for link in find_all(elements, "a", "wikilink"))


def slug(heading: str) -> str:
    """Reduce a heading to its letters and digits, since sites' anchors differ in the rest."""
    return "".join(filter(str.isalnum, heading.casefold()))


def _wikilink_name(path: str) -> str:
    return path.casefold().removesuffix(".md")


def to_html(
    text: str,
    nodes: Sequence[Node],
    links: LinkResolver | None = None,
    marks: Sequence[Span] = (),
    *,
    top_heading: int = 1,
) -> str:
    """Write a paragraph as HTML, highlighting the spans in `marks`, which must be sorted.

    If `links` is None, links to the book's files become plain text, and only web links are kept.
    """
    return "".join(Writer(text, links, marks, top_heading).nodes(nodes))


class Writer:
    """Renders elements as pieces of HTML. Each opening or closing tag is a separate piece."""

    def __init__(
        self,
        text: str,
        links: LinkResolver | None = None,
        marks: Sequence[Span] = (),
        top_heading: int = 1,
    ) -> None:
        self._text, self._links, self._top_heading = text, links, top_heading
        self._edges = [edge for mark in marks for edge in mark]
        self._keeps_lines: bool | None = None

    def nodes(self, nodes: Sequence[Node], around: tuple[str, ...] = ()) -> Iterator[str]:
        for node in nodes:
            if isinstance(node, Run):
                yield from self._run(node, around)
            else:
                opening, closing = self.tags(node, around)
                yield opening
                yield from self.nodes(node.children, (*around, node.tag))
                yield closing

    def tags(self, element: Element, around: tuple[str, ...]) -> tuple[str, str]:
        tag, value, attributes = element.tag, element.value, {}
        match tag:
            case "br" | "hr":
                return f"<{tag}>", ""
            case "pre":
                return "<pre><code>", "</code></pre>"
            case "call":
                return self._call(*value, is_in_link="a" in around), ""
            case "note":
                number = "" if element.continued else f"<sup>{value:d}</sup> "
                return f'<div class="note">{number}', "</div>"
            case "a" | "wikilink":
                tag, attributes = "a", self._link(element)
                if not attributes:
                    return "", ""
            case "ol" if isinstance(first := element.children[0], Element) and first.value != 1:
                attributes = {"start": str(first.value)}
            case "li" if element.continued:
                attributes = {"class": "continued"}
            case "li" if _is_a_task(element):
                attributes = {"class": "task"}
            case "td" | "th":
                attributes = {"data-label": value[0], "align": value[1]}
            case _ if tag in HEADINGS:
                tag = f"h{min(int(tag[1]) + self._top_heading - 1, 6)}"
        return _opening(tag, attributes), f"</{tag}>"

    def _link(self, link: Element) -> dict[str, str]:
        if link.tag == "a" and is_web_address(link.value):
            return {"href": link.value, "rel": "noreferrer"}
        target = self._links and self._links.target(link.value, by_name=link.tag == "wikilink")
        return {"href": target.url, "data-path": target.path} if target else {}

    def _call(self, number: int, paragraph: int | None, *, is_in_link: bool) -> str:
        if not (self._links and paragraph) or is_in_link:
            return f"<sup>{number:d}</sup>"
        link = {"href": self._links.to_paragraph(paragraph), "data-paragraph": str(paragraph)}
        return f"<sup>{_opening('a', link)}{number:d}</a></sup>"

    def _run(self, run: Run, around: tuple[str, ...]) -> Iterator[str]:
        start, is_code = run.start, "pre" in around
        if run.text is not None:
            is_marked = bisect.bisect(self._edges, start) % 2
            yield f"<mark>{escape(run.text)}</mark>" if is_marked else escape(run.text)
            return
        may_link = not {"a", "wikilink", "code", "pre"}.intersection(around)
        has_address = may_link and self._text.find("://", start, run.stop) >= 0
        for address in BARE_ADDRESS.finditer(self._text, start, run.stop) if has_address else ():
            yield from self._highlighted(start, address.start(), is_code)
            yield _opening("a", {"href": address[0], "rel": "noreferrer"})
            yield from self._highlighted(*address.span(), is_code)
            yield "</a>"
            start = address.end()
        yield from self._highlighted(start, run.stop, is_code)

    def _highlighted(self, start: int, stop: int, is_code: bool) -> Iterator[str]:
        passed = bisect.bisect(self._edges, start)
        while start < stop:
            end = min(stop, self._edges[passed]) if passed < len(self._edges) else stop
            words = escape(self._text[start:end], False) if is_code else self._lines(start, end)
            yield f"<mark>{words}</mark>" if passed % 2 and words else words
            start, passed = end, passed + 1

    def _lines(self, start: int, stop: int) -> str:
        """Join wrapped lines with a space, or with none in Chinese. Verse keeps its lines."""
        text, parts = self._text, list[str]()
        if text.find("\n", start, stop) < 0 and text.find("\r", start, stop) < 0:
            return escape(text[start:stop], False)
        if self._keeps_lines is None:
            self._keeps_lines = _is_verse(text)
        if not (self._keeps_lines or HAN_RUN.search(text)):  # The usual case, and far quicker.
            first, *middle, last = LINE_ENDING.split(text[start:stop])
            lines = first.rstrip(), *filter(None, map(str.strip, middle)), last.lstrip()
            return escape(" ".join(lines), False)
        for wrap in WRAP.finditer(text, start, stop):
            neighbours = (
                text[max(0, wrap.start() - 1) : wrap.start()],
                text[wrap.end() : wrap.end() + 1],
            )
            joint = "<br>" if self._keeps_lines else "" if any(map(is_han, neighbours)) else " "
            parts += escape(text[start : wrap.start()], False), joint
            start = wrap.end()
        return "".join(parts) + escape(text[start:stop], False)


def _opening(tag: str, attributes: dict[str, str]) -> str:
    given = (f' {name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<{tag}{''.join(given)}>"


def _is_a_task(item: Element) -> bool:
    first = item.children[0] if item.children else None
    return isinstance(first, Run) and first.text in TICKS.values()


def _is_verse(text: str) -> bool:
    lines = LINE_ENDING.split(text)[:-1]
    widths = [length(line, han_counts=2) for line in lines]
    is_cut_in_words = any(is_han(line[-1:]) and line[-1].isalpha() for line in lines)
    # Classical Chinese verse has even lines too, but they are short and have no full stops.
    is_prose = min(widths) >= NARROWEST_CHINESE_PROSE or any(stop in text for stop in "。！？．.")
    if is_cut_in_words and is_prose and max(widths) - min(widths) <= 4:
        return False
    return median(widths) < NARROWEST_PROSE
