"""Parses Markdown, with pulldown-cmark, into the elements of each paragraph."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pyromark
from pyromark import Options

from services.text.chunks import Span
from services.text.elements import TICKS, Element, Node, Prose, Run
from services.text.markdown_source import NOTE, UNMASK, ParserInput, sources

OPTIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_WIKILINKS
)
TAGS = {
    "Paragraph": "p",
    "HtmlBlock": "p",
    "BlockQuote": "blockquote",
    "CodeBlock": "pre",
    "Table": "table",
    "TableHead": "tr",
    "TableRow": "tr",
    "Emphasis": "em",
    "Strong": "strong",
    "Strikethrough": "del",
}
# The only HTML that is not shown as text.
LINE_BREAK = re.compile(r"<br\s*/?>\s*", re.IGNORECASE)
STYLES = {tag: tag for tag in ("strong", "em", "u", "sub", "sup", "code", "del")}
STYLES |= {"b": "strong", "i": "em", "mark": "strong", "ins": "u", "kbd": "code", "s": "del"}

DEEPEST = 24
LONGEST_COLUMN_NAME = 60
ITEM_NUMBER = re.compile(rb"[\s>]*+(\d{1,9})")


def parse(content: str, paragraphs: Sequence[Span]) -> Iterator[list[Element]]:
    """Yield each paragraph's elements. Their offsets count from the start of that paragraph."""
    return _Parser(content, paragraphs).paragraphs()


class _Cursor:
    """Maps the parser's UTF-8 byte offsets to character offsets in one paragraph."""

    def __init__(self, source: ParserInput, offset: int, paragraph: Span) -> None:
        self.source, self.origin = source, paragraph[0]
        self._data = source.text.encode()
        self.start = offset + len(source.margin)
        self.stop = self.start + len(self._data)
        self._byte = self._index = 0
        self._ends = list(itertools.accumulate(stop - start for start, stop in source.parts))

    def runs(self, start: int, stop: int) -> Iterator[Run]:
        """Yield the runs of the paragraph's source for the parser's bytes `start` to `stop`.

        A hidden comment inside that range splits it into two runs.
        """
        first, last = self._character(start), self._character(stop)
        at = bisect.bisect(self._ends, first)
        while first < last:
            shift = self.source.parts[at][1] - self._ends[at] - self.origin
            yield Run(first + shift, min(last, self._ends[at]) + shift)
            first, at = self._ends[at], at + 1

    def standing_for(self, start: int, stop: int, text: str) -> Run:
        runs = list(self.runs(start, stop)) or [Run(0, 0)]
        return Run(runs[0].start, runs[-1].stop, text.translate(UNMASK))

    def _character(self, offset: int) -> int:
        byte = min(max(offset, self.start), self.stop) - self.start
        if len(self._data) == len(self.source.text):
            return byte
        passed = len(self._data[min(byte, self._byte) : max(byte, self._byte)].decode())
        self._index += passed if byte > self._byte else -passed
        self._byte = byte
        return self._index


class _Notes:
    """Numbers footnotes in order of appearance.

    If a label is defined more than once, a reference points to the next definition after it.
    """

    def __init__(self, paragraphs: Sequence[ParserInput]) -> None:
        self._places = defaultdict[str, list[int]](list)
        for number, source in enumerate(paragraphs, 1):
            for note in NOTE.finditer(source.text) if "[^" in source.text else ():
                self._places[note["label"].casefold()].append(number)
        self._numbers: dict[object, int] = {}
        self._defined: set[int] = set()

    def call(self, label: str, paragraph: int) -> list[int | None]:
        """Return the note's number, and the § that it is in."""
        places = self._places[label.casefold()]
        place = (
            places[min(bisect.bisect_left(places, paragraph), len(places) - 1)] if places else None
        )
        return [self._number((label.casefold(), place)), place]

    def define(self, label: str, paragraph: int) -> int:
        number = self.call(label, paragraph)[0] or 0
        if number in self._defined:
            number = self._number(len(self._numbers))  # No reference can reach this duplicate.
        self._defined.add(number)
        return number

    def _number(self, key: object) -> int:
        return self._numbers.setdefault(key, len(self._numbers) + 1)


class _Parser:
    """Groups pulldown-cmark's events into elements for each paragraph.

    An element that spans several paragraphs, such as a list, appears in each of them.
    """

    def __init__(self, content: str, paragraphs: Sequence[Span]) -> None:
        self._content, self._spans = content, paragraphs
        self._sources = list(sources(content, paragraphs))
        self._markdown = "".join(one.margin + one.text for one in self._sources)
        self._data = self._markdown.encode()
        self._notes = _Notes(self._sources)
        # For each open element, the length to truncate `_branch` to when the element ends.
        self._depths: list[int] = []
        self._branch: list[Element] = [Element("", [])]  # The open elements, under a dummy root.
        self._finished: list[list[Element]] = []
        self._at, self._cursor = -1, _Cursor(ParserInput("", "", []), 0, (0, 0))
        # For each open list, its latest item's number as written and as displayed.
        self._numbering: list[tuple[int, int]] = []
        self._columns: list[list[str | None]] = []
        self._is_header, self._cell_end = False, 0

    def paragraphs(self) -> Iterator[list[Element]]:
        for event, span in pyromark.events_with_range(self._markdown, options=OPTIONS):
            kind, value = _named(event)
            if kind == "End":
                self._end(value, span["end"])
            else:
                self._read(kind, value, span["start"], span["end"])
            if self._finished:
                yield from self._finished
                self._finished = []
        while self._at < len(self._spans):
            self._next_paragraph()
        yield from self._finished

    def _read(self, kind: str, value: Any, start: int, stop: int) -> None:
        if kind == "SoftBreak" and start >= self._cursor.stop:
            return
        self._advance_to(start)
        match kind:
            case "Start":
                name, details = _named(value)
                self._start(self._element(name, details, start))
            case "Html" | "InlineHtml" if LINE_BREAK.fullmatch(value):
                self._add(Element("br", []))
            case "InlineHtml" if self._is_style(value.lower(), stop):
                pass
            case "Text" | "Html" | "InlineHtml":
                self._text(value, start, stop)
            case "SoftBreak":
                self._text(self._data[start:stop].lstrip(b" \t").decode(), start, stop)
            case "Code":
                self._start(Element("code", []))
                self._text(value, start, stop)
                self._close()
            case "HardBreak" | "Rule":
                self._add(Element("hr" if kind == "Rule" else "br", []))
            case "TaskListMarker":
                self._add(self._cursor.standing_for(start, stop, TICKS[value]))
            case "FootnoteReference":
                self._add(Element("call", [], self._notes.call(value, self._at + 1)))

    def _element(self, name: str, details: Any, start: int) -> Element | None:
        match name:
            case "Heading":
                return Element(details["level"].lower(), [])
            case "Paragraph" if self._starts_an_item():
                return None
            case "Link":
                is_wikilink = "WikiLink" in details["link_type"]
                scheme = "mailto:" if details["link_type"] == "Email" else ""
                address = scheme + details["dest_url"].translate(UNMASK)
                return Element("wikilink" if is_wikilink else "a", [], address)
            case "List":
                self._numbering.append((-1, -1))
                return Element("ul" if details is None else "ol", [])
            case "Item":
                return Element("li", [], self._item_number(start))
            case "FootnoteDefinition":
                return Element("note", [], self._notes.define(details, self._at + 1))
            case "Table":
                self._columns = [[None, None if one == "None" else one.lower()] for one in details]
            case "TableHead" | "TableRow":
                self._is_header = name == "TableHead"
            case "TableCell":
                column = self._columns[min(len(self._branch[-1].children), len(self._columns) - 1)]
                return Element("th" if self._is_header else "td", [], list(column))
        return Element(TAGS[name], []) if name in TAGS else None

    def _starts_an_item(self) -> bool:
        """Say whether the parser is at the start of a list item.

        An item's first paragraph gets no <p>, even in a list with blank lines between its items.
        """
        parent = self._branch[-1]
        return parent.tag == "li" and not (parent.continued or parent.children)

    def _item_number(self, start: int) -> int | None:
        """Return the number to display for a list item, or None for a bullet.

        The written number is kept, since it may be a year, except that `1. 1. 1.` becomes 1, 2, 3.
        """
        if not (found := ITEM_NUMBER.match(self._data, start)):
            return None
        written, (last_written, last_shown) = int(found[1]), self._numbering[-1]
        self._numbering[-1] = written, last_shown + 1 if written == last_written else written
        return self._numbering[-1][1]

    def _is_style(self, tag: str, stop: int) -> bool:
        """If `tag` opens or closes an inline style such as `<b>`, apply it and return True."""
        name = tag.strip("</>")
        if name not in STYLES or len(self._branch) >= DEEPEST:
            return False
        if tag == f"</{name}>" and self._branch[-1].value == name:
            self._branch.pop()
            return True
        closer = self._data.find(f"</{name}>".encode(), stop, min(stop + 2000, self._cursor.stop))
        if tag != f"<{name}>" or closer < 0:
            return False
        self._add(style := Element(STYLES[name], [], name))
        self._branch.append(style)
        return True

    def _start(self, element: Element | None) -> None:
        self._depths.append(len(self._branch))
        if element and len(self._branch) < DEEPEST:
            self._add(element)
            self._branch.append(element)

    def _end(self, tag: Any, stop: int) -> None:
        if tag == "TableCell":
            self._cell_end = stop
        elif tag == "TableRow":
            self._keep_extra_cells(stop)
            cells = self._branch[-1].children
            while len(cells) > 1 and isinstance(cells[-1], Element) and not cells[-1].children:
                cells.pop()
        elif tag == "TableHead":
            written = self._content[slice(*self._spans[self._at])]
            for column, cell in zip(self._columns, self._branch[-1].children, strict=False):
                column[0] = Prose(written, [cell]).text[:LONGEST_COLUMN_NAME]
        elif isinstance(tag, dict) and "List" in tag:
            self._numbering.pop()
        self._close()

    def _close(self) -> None:
        del self._branch[self._depths.pop() :]

    def _keep_extra_cells(self, row_end: int) -> None:
        """Keep the cells for which the header has no column, since the library drops them."""
        rest = self._data[self._cell_end : row_end]
        if words := rest.strip(b"| \t\r\n"):
            start = self._cell_end + rest.index(words)
            runs: list[Node] = [*self._cursor.runs(start, start + len(words))]
            self._add(Element("td", runs, [None, None]))

    def _text(self, text: str, start: int, stop: int) -> None:
        data = text.encode()
        found = self._data.find(data, start, stop)
        if found < 0 or (self._data[start] == ord("&") and stop - start > len(data)):
            self._add(self._cursor.standing_for(start, stop, text))
            return
        start, stop = found, found + len(data)
        while True:  # Only a code block's text can continue into the following paragraphs.
            cursor = self._cursor
            if indent := self._data[start : min(stop, cursor.start)].rpartition(b"\n")[2]:
                self._add(Run(0, 0, indent.decode()))
            for run in cursor.runs(start, stop):
                self._add(run)
            if not self._data[cursor.stop : min(stop, cursor.stop + 200)].strip(b"\r\n"):
                return
            start = cursor.stop
            self._advance_to(start)

    def _add(self, node: Node) -> None:
        siblings = self._branch[-1].children
        last = siblings[-1] if siblings else None
        if isinstance(node, Run) and isinstance(last, Run) and _adjoin(last, node):
            siblings[-1] = Run(last.start, node.stop)
        else:
            siblings.append(node)

    def _advance_to(self, offset: int) -> None:
        while offset >= self._cursor.stop and self._at + 1 < len(self._spans):
            self._next_paragraph()

    def _next_paragraph(self) -> None:
        cursor = self._cursor
        if self._at >= 0:
            self._finished.append(self._elements_read())
        self._at += 1
        if self._at < len(self._spans):
            self._cursor = _Cursor(self._sources[self._at], cursor.stop, self._spans[self._at])
        still_open, self._branch = self._branch[1:], [Element("", [])]
        for element in still_open:
            self._add(copy := Element(element.tag, [], element.value, continued=True))
            self._branch.append(copy)

    def _elements_read(self) -> list[Element]:
        source, origin = self._cursor.source, self._cursor.origin
        if source.is_plain:
            return [
                Element("p", [Run(start - origin, stop - origin) for start, stop in source.parts])
            ]
        return [node for node in self._branch[0].children if isinstance(node, Element)]


def _named(event: Any) -> tuple[str, Any]:
    """Split an event, which is a name or a dictionary of one entry, into name and details."""
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


def _adjoin(first: Run, second: Run) -> bool:
    return first.stop == second.start and first.text is None and second.text is None
