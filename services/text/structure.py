"""Parses a file into paragraphs, each with its kind, its headings and its text without markup.

Indexing, reading, splitting and exporting all use this module.
"""

import enum
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from services.text import markdown
from services.text.characters import unwrap
from services.text.chunks import Span, whole_sentences
from services.text.elements import (
    HEADINGS,
    MARKS,
    NOTE_CALL,
    Element,
    Prose,
    Run,
    find_all,
    first_branch,
    runs_in,
    unmarked,
)
from services.text.headings import LONGEST_HEADING, SCENE_BREAK, Heading, heading_of, title_after
from services.text.hidden import picture_spans, shown_spans
from services.text.paragraphs import each_text_value, is_json, paragraph_spans
from services.text.paths import Format

LONGEST_LEAD_IN = 300
MEANINGFUL = re.compile(r"[^\W_]")
MAY_HIDE_LETTERS = re.compile(r"[\[<&]|%%")


class ParagraphKind(enum.StrEnum):
    TEXT = "TEXT"
    HEADING = "HEADING"
    LIST_ITEM = "LIST_ITEM"
    TABLE_ROW = "TABLE_ROW"
    QUOTE = "QUOTE"
    CODE = "CODE"
    BREAK = "BREAK"
    HIDDEN = "HIDDEN"


KINDS = {"pre": ParagraphKind.CODE, "tr": ParagraphKind.TABLE_ROW, "li": ParagraphKind.LIST_ITEM}


@dataclass(slots=True)
class Block:
    """A parsed paragraph."""

    text: str  # As written, trimmed.
    elements: list[Element]
    prose: str  # The text without markup. Empty if it has no letter or digit.
    kind: ParagraphKind = ParagraphKind.TEXT
    span: Span = (0, 0)  # In the file.
    # The headings that the paragraph is under, outermost first. For a heading, the last entry is
    # the heading itself.
    headings: tuple[str, ...] = ()
    opens_section: bool = False
    lead_in: str | None = None
    pointer: str | None = None  # For a value of a structured file.

    @property
    def headings_above(self) -> tuple[str, ...]:
        is_among_them = self.opens_section or self.kind is ParagraphKind.HEADING
        return self.headings[:-1] if is_among_them else self.headings


def read(content: str, file_format: Format) -> Iterator[Block]:
    """Yield one block for each §."""
    if file_format is Format.STRUCTURED and is_json(content):
        for value in each_text_value(content):
            block = read_alone(value.text.strip(), Format.STRUCTURED)
            block.pointer = value.pointer
            yield block
        return
    spans = list(paragraph_spans(content, file_format))
    is_markdown = file_format is Format.MARKDOWN
    parsed = markdown.parse(content, spans) if is_markdown else _plain(content, spans)
    sections, lead_ins = _Sections(content, spans, is_markdown), _LeadIns()
    for at, (span, elements) in enumerate(zip(spans, parsed, strict=True)):
        block = _block(content[span[0] : span[1]], span, elements)
        sections.place(at, block)
        lead_ins.introduce(block)
        yield block


def read_alone(text: str, file_format: Format) -> Block:
    """Parse one paragraph or line on its own, without the context of its file."""
    span, is_markdown = (0, len(text)), file_format is Format.MARKDOWN
    block = _block(text, span, next((markdown.parse if is_markdown else _plain)(text, [span])))
    if file_format is not Format.STRUCTURED:
        _Sections(text, [span], is_markdown).place(0, block)
    return block


def unseen_runs(content: str, file_format: Format) -> Iterator[Run]:
    """Yield the runs of a Markdown file that are not displayed as written.

    These are hidden text such as link addresses and comments, and HTML entities such as `&eacute;`.
    """
    if file_format is not Format.MARKDOWN or not MAY_HIDE_LETTERS.search(content):
        return
    spans = list(paragraph_spans(content, file_format))
    for (origin, end), elements in zip(spans, markdown.parse(content, spans), strict=True):
        if MAY_HIDE_LETTERS.search(text := content[origin:end]):
            unseen = [*Prose(text, elements, explained=False).unseen()]
            unseen += _calls_with_no_note(text, elements)
            for start, stop, shown in sorted(unseen, key=lambda run: run[:2]):
                if len(shown or "") < 2 and text[start:stop].strip(MARKS + " \t\r\n"):
                    yield Run(origin + start, origin + stop, shown)


def _calls_with_no_note(text: str, elements: list[Element]) -> Iterator[Run]:
    """Yield the references to footnotes that do not exist.

    They are displayed as text, but a phrase search skips over them.
    """
    for run in runs_in(elements) if "[^" in text else ():
        for call in re.compile(NOTE_CALL).finditer(text, run.start, run.stop):
            yield Run(*call.span(), "")


def _plain(content: str, spans: Sequence[Span]) -> Iterator[list[Element]]:
    shown = shown_spans(spans, list(picture_spans(content)))
    for (origin, _), parts in zip(spans, shown, strict=True):
        yield [Element("p", [Run(start - origin, stop - origin) for start, stop in parts])]


def _block(text: str, span: Span, elements: list[Element]) -> Block:
    if elements == unmarked(text) and MEANINGFUL.search(text):
        return Block(text, elements, text, span=span)
    prose = Prose(text, elements).text
    tags = [element.tag for element in first_branch(elements)]
    is_meaningful = MEANINGFUL.search(prose) is not None
    looks_like_a_break = tags == ["hr"] or (elements and SCENE_BREAK.fullmatch(prose or text))
    if looks_like_a_break and not (is_meaningful or "pre" in tags or "tr" in tags):
        return Block(text, [Element("hr", [])], "", ParagraphKind.BREAK, span)
    if not prose and all(one.continued for one in find_all(elements, "tr", "li", "call")):
        return Block(text, [], "", ParagraphKind.HIDDEN, span)
    kind = next((KINDS[tag] for tag in reversed(tags) if tag in KINDS), ParagraphKind.TEXT)
    if tags[0] == "blockquote":
        kind = ParagraphKind.QUOTE
    return Block(text, elements, prose if is_meaningful else "", kind, span)


@dataclass
class _Sections:
    """Tells headings from text, and gives each paragraph the headings that it comes under."""

    content: str
    spans: Sequence[Span]
    is_markdown: bool
    _ranks: list[int] = field(default_factory=list)
    _headings: tuple[str, ...] = ()
    _has_begun: bool = False
    _title_at: int = -1  # The index of the title that follows a bare heading such as "Chapter 3".

    def place(self, at: int, block: Block) -> None:
        if at == self._title_at and block.kind is ParagraphKind.TEXT:
            self._show_as_heading(block, (0, len(block.text)))
        elif block.kind is ParagraphKind.TEXT and (heading := self._heading(block)):
            self._open(self._with_title(at, heading))
            block.opens_section = True
            if heading.span:
                self._show_as_heading(block, heading.span)
        block.headings = self._headings
        self._has_begun = self._has_begun or bool(block.prose)

    def _heading(self, block: Block) -> Heading | None:
        first, *rest = block.elements
        if first.tag in HEADINGS:
            title = unwrap(Prose(block.text, [first], explained=False).text)
            words = None if rest else (0, len(block.text))
            return Heading(title, int(first.tag[1]), words) if title else None
        if first.tag != "p" or rest:
            return None
        return heading_of(block.prose, is_first=not self._has_begun, is_plain=not self.is_markdown)

    def _with_title(self, at: int, heading: Heading) -> Heading:
        if not heading.is_bare:
            return heading
        following = [self.content[start:stop] for start, stop in self.spans[at + 1 : at + 3]]
        if (found := title_after(following)) is None:
            return heading
        title = read_alone(following[found], Format.MARKDOWN if self.is_markdown else Format.PLAIN)
        if title.kind is not ParagraphKind.TEXT:
            return heading
        self._title_at = at + 1 + found
        return heading._replace(title=f"{heading.title} {title.prose}")

    def _open(self, heading: Heading) -> None:
        kept = sum(rank < heading.rank for rank in self._ranks)
        self._ranks[kept:] = [heading.rank]
        self._headings = (*self._headings[:kept], _shortened(heading.title, LONGEST_HEADING))

    def _show_as_heading(self, block: Block, words: Span) -> None:
        block.kind = ParagraphKind.HEADING
        first = block.elements[0]
        if first.tag in HEADINGS:
            return
        if not self.is_markdown and block.prose == block.text:
            first, block.prose = Element("p", [Run(*words)]), block.text[slice(*words)]
        block.elements = [Element(f"h{min(len(self._headings), 6)}", first.children)]


@dataclass
class _LeadIns:
    """Sets `lead_in` of each list item and table row to the text that introduces it.

    That is the parent item, or else the last sentence before the list or table.
    """

    _before: str = ""  # The prose of the paragraph before this list or table.
    _sentence: str | None = None
    _items: list[str] = field(default_factory=list)  # The open list items, outermost first.

    def introduce(self, block: Block) -> None:
        if block.kind is ParagraphKind.HIDDEN:
            return
        branch = first_branch(block.elements)
        if branch[0].tag not in ("ul", "ol", "table"):
            self._before = (
                block.prose if block.kind in (ParagraphKind.TEXT, ParagraphKind.QUOTE) else ""
            )
            return
        if not branch[0].continued:
            self._sentence, self._before = _last_sentence(self._before), ""
        items = [element for element in branch if element.tag == "li"]
        parents = self._items[: sum(item.continued for item in items)]
        block.lead_in = (parents[-1] if parents else self._sentence) or None
        own = _shortened(unwrap(block.prose[: 2 * LONGEST_LEAD_IN]), LONGEST_LEAD_IN)
        self._items = parents + [own] * (len(items) - len(parents))


def _last_sentence(prose: str) -> str | None:
    end = prose[-2 * LONGEST_LEAD_IN :]
    sentence = unwrap(end[slice(*whole_sentences(end)[-1])]) if end.strip() else ""
    return sentence if len(sentence) <= LONGEST_LEAD_IN else f"…{sentence[1 - LONGEST_LEAD_IN :]}"


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
