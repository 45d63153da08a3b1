"""Reads HTML, which EPUBs and all that pandoc reads also pass through."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from bs4 import BeautifulSoup, CData, Tag
from bs4.dammit import EncodingDetector
from bs4.element import NavigableString

from services.errors import Invalid
from services.importing.document import Document, File, Shown, dropped, guessed
from services.importing.formats.equations import write_equations
from services.importing.formats.footnotes import mark_notes
from services.importing.formats.forms import fill_page
from services.importing.formats.hiding import Rule, remove_hidden
from services.importing.formats.markdown import HEADINGS, MarkdownWriter
from services.importing.formats.styling import simplify
from services.importing.losses import hidden
from services.messages import Message
from services.reasons import Reason
from services.text.decoding import decode

BLOCKS = {"p", "div", "li", "dt", "dd", "tr", "pre", "blockquote", "section", "note", *HEADINGS}
GAPS = {"br", "td", "th", "rt", "caption", "figcaption", "summary", "option"}
UNSEEN = {
    "head",
    "title",
    "script",
    "style",
    "template",
    "noscript",
    "rp",
    "noteref",
    "unseen",
}
STAND_IN = re.compile(r'<span class="(chart|diagram)">\[[A-Z]+\]</span>')  # pandoc writes it.
CONFLUENCE_FRAME = "#page > #footer, #breadcrumb-section"


def read(file: File) -> Document:
    text, guess = decode_page(file.data, file.name, file.encoding)
    if "\0" in text:
        raise Invalid(Reason.NOT_TEXT, path=file.name)
    if text.lstrip().startswith("<?xml"):
        page = parse_well_formed(text)
    else:
        page = BeautifulSoup(text, "lxml", huge_tree=True)  # It closes the tags left open.
    title = page.title.get_text() if page.title else None
    if page.body and "aui-theme-default" in page.body.get_attribute_list("class"):
        for frame in page.select(CONFLUENCE_FRAME):
            frame.extract()
    deletions = [tag.extract() for tag in page.find_all("del") if _is_tracked(tag)]
    warnings = guessed(guess) + dropped(len(deletions), Reason.DELETIONS_DROPPED)
    return to_document(file, {"text": page}, title, warnings)


def _is_tracked(deletion: Tag) -> bool:
    """Say whether it is dated or next to an insertion. Any other is text that is struck through."""
    neighbours = (
        next((one for one in side if isinstance(one, Tag) or one.text.strip()), None)
        for side in (deletion.previous_siblings, deletion.next_siblings)
    )
    return deletion.has_attr("datetime") or any(
        isinstance(one, Tag) and one.name == "ins" for one in neighbours
    )


def from_pandoc(
    file: File,
    data: bytes,
    source_format: str,
    shown: Sequence[Shown],
    title: str | None,
    warnings: list[Message],
    mend: Callable[[str], str] = str,
) -> Document:
    html = mend(STAND_IN.sub("", file.as_html(data, source_format)))
    html = html.replace("🗹", "☑").replace("🗷", "☒")  # Few fonts have Wingdings' own boxes.
    page = BeautifulSoup(html, "lxml", huge_tree=True)
    return replace(to_document(file, {"text": page}, title, warnings), shown=shown)


def decode_page(data: bytes, name: str, encoding: str | None = None) -> tuple[str, str | None]:
    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    if declared and not encoding and not declared.startswith("utf-16"):
        with suppress(Invalid):
            return decode(data, name, declared)
    return decode(data, name, encoding)


def parse_well_formed(text: str) -> BeautifulSoup:
    """This parser honours <title/> and <a/>, which to a browser's would swallow what follows."""
    return BeautifulSoup(text, "html.parser")


def to_document(
    file: File,
    pages: Mapping[str, BeautifulSoup],
    title: str | None,
    warnings: list[Message],
    styles: dict[str, str] | None = None,
    linked_rules: Mapping[str, list[Rule]] | None = None,
) -> Document:
    """A part for each page with text, which ends in the notes that it calls."""
    called = mark_notes(pages)
    warnings = [*warnings, *hidden(remove_hidden(pages, linked_rules or {}))]
    write_equations(file, pages.values())
    writer = MarkdownWriter(file.leads_to_page)
    bodies, shown = {}, []
    for path, page in pages.items():
        fill_page(page)
        simplify(page, styles or {})
        shown.append(Shown(path, "".join(_visible(page)).split("\0")))
        bodies[path] = writer.write(page).removesuffix("\n\n---")  # The rule above the notes.
    notes = {
        path: [writer.notes[one] for one in called[path] if one in writer.notes] for path in pages
    }
    parts = [
        "\n\n".join([body, *notes[path]]).lstrip("\n") + "\n"
        for path, body in bodies.items()
        if body.strip() or notes[path]
    ]
    title = " ".join((title or "").split()) or None
    return Document(parts, title, [*warnings, *writer.losses()], shown)


def _visible(tag: Tag) -> Iterator[str]:
    """With a NUL between paragraphs."""
    for child in tag.children:
        if isinstance(child, Tag) and child.name not in UNSEEN:
            edge = "\0" if child.name in BLOCKS else " " if child.name in GAPS else ""
            yield from (edge, *_visible(child), edge)
        elif isinstance(child, CData) or (isinstance(child, NavigableString) and not child.PREFIX):
            yield child.replace("\0", "")
