"""A paragraph's markup, as a tree whose leaves point into its text.

The module also has regular expressions for Markdown's markup characters and link addresses. Find
and replace uses them to preserve markup around replaced words, because it sees only a few words
rather than a parsed paragraph.
"""

import bisect
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import regex

from services.text.chunks import Span

HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
TICKS = {True: "☑ ", False: "☐ "}
INLINE = frozenset(
    {"a", "wikilink", "call", "br", "code", "del", "em", "strong", "sub", "sup", "u"}
)

MARKS = "*_~`^\\[]=>"
# U+0640 is the tatweel, which only lengthens an Arabic word.
INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}\u0640]")
# One of MARKS where it is markup, and not as in snake_case, 2*3, a * b, x=y or x>y.
MARK = regex.compile(
    r"(?!(?<=[^\W_])_(?=[^\W_])|(?<=\d)[*^](?=\d)|(?<=\s)[*_~^](?=\s))[*_~`^\\\[\]]"
    r"|=(?==)|(?<==)=|(?<=[\r\n][ \t>]{0,12})>"
)

NOTE_CALL = r"\[\^[^\[\]\s]{1,40}+\]"
INLINE_ADDRESS = r"\]\((?:[^()\r\n]++|\([^()\r\n]*+\))*+\)"
# Markup that contains letters but is not displayed: a footnote reference, an inline link's address,
# a reference link's label, a wikilink's target, or an HTML tag.
HIDDEN = re.compile(
    rf"{NOTE_CALL}(?!:)|{INLINE_ADDRESS}|\]\[[^\[\]\r\n]*+\]|\[\[[^\[\]|\r\n]++\|"
    r"|</?[a-zA-Z]{1,6}+>"
)

DEFINITION = re.compile(
    r"^ {0,3}\[(?P<label>(?!\^)[^\[\]\r\n]++)\]:[ \t]*+"
    r"""(?:\r?\n[ \t]*+)?(?P<address><[^<>\r\n]*+>|\S++)(?=[ \t]*+(?:["'(\r]|$))""",
    re.MULTILINE,
)
LABEL = re.compile(r"\[([^\[\]\r\n]++)\](?!\(|\[[^\]])")
# Each pattern in `ADDRESSES` starts with literal characters, which are fast to search for. The
# group `head` captures the part of the address before those characters.
_URL_PATH = r"""[^\s<>"\]—”»，。；！？、）」]++"""
ADDRESSES = [
    regex.compile(pattern)
    for pattern in (
        NOTE_CALL,
        INLINE_ADDRESS,
        r"\[\[[^\[\]|\r\n]++(?=\||\]\])",
        r"""=(?<=(?P<head>href|src)=)(?:"[^"<>]*+"|'[^'<>]*+')""",
        r"<[a-zA-Z][a-zA-Z0-9+.-]{1,31}+:[^\s<>]*+>",
        rf"://(?<=(?P<head>[a-zA-Z]{{2,12}})://){_URL_PATH}",
        rf"www\.{_URL_PATH}",
        r"@(?<=(?P<head>[a-zA-Z0-9._+-]{1,64})@)[a-zA-Z0-9-]++(?:\.[a-zA-Z0-9-]++)++",
    )
]


class Run(NamedTuple):
    """A range of offsets in the paragraph's Markdown source."""

    start: int
    stop: int
    text: str | None = None  # The displayed text, if different from the source: `&` for `&amp;`.


class Element(NamedTuple):
    """A markup node.

    `tag` is an HTML tag, `wikilink`, `call` (a footnote reference) or `note` (a footnote). `value`
    depends on the tag. A link has its address. A list item or a footnote has its number. A `call`
    has the footnote's number and the number of the paragraph that holds the footnote. A table cell
    has its column's name and alignment.
    """

    tag: str
    children: list["Node"]
    value: Any = None
    continued: bool = False  # True if the element began in an earlier paragraph, as a list can.


Node = Run | Element


def unmarked(text: str) -> list[Element]:
    """Make the elements of a paragraph that has no markup."""
    return [Element("p", [Run(0, len(text))])]


def to_json(elements: Sequence[Element]) -> str:
    return json.dumps(elements, ensure_ascii=False, separators=(",", ":"))


def from_json(stored: str) -> list[Element]:
    def element(tag: str, children: list[Any], value: Any, continued: bool) -> Element:
        nodes = [Run(*one) if isinstance(one[0], int) else element(*one) for one in children]
        return Element(tag, nodes, value, continued)

    return [element(*one) for one in json.loads(stored)]


def find_all(nodes: Iterable[Node], *tags: str) -> Iterator[Element]:
    """Yield the elements that have one of the tags, at any depth."""
    for node in nodes:
        if isinstance(node, Element):
            if node.tag in tags:
                yield node
            yield from find_all(node.children, *tags)


def calls_outside_notes(elements: Iterable[Element]) -> Iterator[Element]:
    return find_all((one for one in elements if one.tag != "note"), "call")


def runs_in(nodes: Iterable[Node]) -> Iterator[Run]:
    for node in nodes:
        yield from [node] if isinstance(node, Run) else runs_in(node.children)


def first_branch(nodes: Sequence[Node]) -> list[Element]:
    """List the elements around a paragraph's first words, outermost first."""
    branch = []
    while nodes and isinstance(first := nodes[0], Element):
        branch.append(first)
        nodes = first.children
    return branch


class Prose:
    """A paragraph's text without markup, with a map from its offsets back to the source text.

    With `explained`, the text also includes what a page would show by layout: a list item's number,
    a cell's column name, and `~~` around struck-out words.
    """

    def __init__(self, written: str, nodes: Sequence[Node], *, explained: bool = True) -> None:
        self._written, self._explained = written, explained
        self._parts: list[str] = []
        self._starts: list[int] = []  # The offset of each run in `self.text`.
        self._runs: list[Run] = []
        self._length, self._separator = 0, ""
        self._add(nodes)
        self.text = "".join(self._parts).rstrip()

    def written(self, span: Span) -> Span:
        """Map a span of `self.text` to the corresponding span of the source text.

        The result is empty if the span has no characters from the source.
        """
        start, stop = span
        first = max(0, bisect.bisect(self._starts, start) - 1)
        last = bisect.bisect_left(self._starts, stop) - 1
        if self._runs and start >= self._starts[first] + len(self._shown(self._runs[first])):
            first += 1
        if last < first:
            return 0, 0
        opening, closing = self._runs[first], self._runs[last]
        skipped = max(0, start - self._starts[first]) if opening.text is None else 0
        end = closing.start + stop - self._starts[last] if closing.text is None else closing.stop
        return opening.start + skipped, min(end, closing.stop)

    def unseen(self) -> Iterator[Run]:
        """Yield the source runs that are not displayed as written.

        These are the markup between words, and the runs that display as other text, such as
        `&amp;`.
        """
        for at, run in enumerate(self._runs):
            earlier = self._runs[at - 1] if at else None
            if earlier and self._starts[at - 1] + len(self._shown(earlier)) == self._starts[at]:
                yield Run(earlier.stop, run.start, "")
            if run.text is not None:
                yield run

    def _add(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if isinstance(node, Run):
                self._write(self._shown(node), node)
                continue
            if node.tag in ("td", "th"):
                self._separator = self._separator or ("; " if self._explained else " ")
            elif node.tag not in INLINE or node.tag == "br":
                self._separator = "\n" if self._length and self._parts[-1] != ". " else ""
            before, after = _explanation(node) if self._explained else ((), ())
            for text in before:
                self._write(text)
            self._add(node.children)
            for text in after:
                self._write(text)

    def _write(self, text: str, run: Run | None = None) -> None:
        if not self._length:
            self._separator, kept = "", text.lstrip()
            if run and run.text is None:
                run = Run(run.stop - len(kept), run.stop)
            text = kept
        if not text:
            return
        if run:
            self._starts.append(self._length + len(self._separator))
            self._runs.append(run)
        self._parts += self._separator, text
        self._length += len(self._separator) + len(text)
        self._separator = ""

    def _shown(self, run: Run) -> str:
        return self._written[run.start : run.stop] if run.text is None else run.text


def _explanation(element: Element) -> tuple[Sequence[str], Sequence[str]]:
    """Return the strings that `Prose` adds before and after an element when `explained` is set."""
    if element.tag == "del":
        return ["~~"], ["~~"]
    if element.tag == "li" and element.value is not None and not element.continued:
        return [str(element.value), ". "], ()
    if element.tag == "td" and element.children and element.value[0]:
        return [element.value[0], ": "], ()
    return (), ()


def as_read(text: str) -> str:
    """Return a few words without their markup, on one line."""
    return " ".join(INVISIBLE.sub("", MARK.sub("", HIDDEN.sub("", text))).split())


def hidden_runs(text: str) -> Iterator[Run]:
    """Yield the hidden markup, such as link addresses, that find and replace skips and keeps."""
    return (Run(*found.span(), "") for found in HIDDEN.finditer(text))


def addresses(text: str) -> Iterator[Span]:
    """Yield the spans of links' addresses. They are in no order, and may overlap."""
    for pattern in ADDRESSES:
        for found in pattern.finditer(text):
            yield found.start(found.lastgroup or 0), found.end()
    labels = defaultdict[str, set[str]](set)
    for definition in DEFINITION.finditer(text) if "]:" in text else ():
        labels[definition["label"].casefold()].add(definition["label"])
        yield definition.span("address")
    if labels:
        yield from _labels_in_several_cases(text, labels)


def _labels_in_several_cases(text: str, labels: dict[str, set[str]]) -> Iterator[Span]:
    """Yield the spans of the reference-link labels that appear in more than one letter case.

    Replacing only one spelling of such a label could break the link.
    """
    for use in LABEL.finditer(text):
        labels.get(use[1].casefold(), set()).add(use[1])
    for use in LABEL.finditer(text):
        if len(labels.get(use[1].casefold(), ())) > 1:
            yield use.span()
