"""Reads HTML, with its notes and equations. EPUBs and pandoc's output also pass through here."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from bs4 import BeautifulSoup, CData, Tag
from bs4.dammit import EncodingDetector
from bs4.element import NavigableString

from services.errors import Invalid, Message
from services.importing.archives import Document, Shown, UploadedFile, dropped, guessed
from services.importing.formats.css import Rule, remove_hidden, simplify
from services.importing.formats.markdown import HEADINGS, MarkdownWriter
from services.importing.formats.office import fill_page
from services.importing.losses import hidden
from services.importing.sources import resolve
from services.reasons import Reason
from services.text.decoding import decode

# KaTeX, MathJax and MediaWiki wrap an equation together with a drawing of it.
EQUATION_WRAPPERS = ["katex", "MathJax", "MathJax_CHTML", "MathJax_SVG", "mwe-math-element"]

CALLS_A_NOTE = re.compile(r"noteref|(foot|end)note-?(ref|anc)|fnanchor", re.IGNORECASE)
NOTE_MARKER = re.compile(r"[\[(]?(\d{1,5}|[ivxlc]{1,7}|[*†‡↑↩\ufe0e\ufe0f]{1,3})[\])]?\.?")
NOTE_WRAPPER = re.compile(r"(sdfootnote|sdendnote|ftn|edn)\d+$")  # LibreOffice's and Word's.
NOTE_BLOCKS = {"p", "li", "div", "aside", "dd"}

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
CHART_PLACEHOLDER = re.compile(
    r'<span class="(chart|diagram)">\[[A-Z]+\]</span>'
)  # Pandoc writes this in place of a chart or a diagram.
CONFLUENCE_FRAME = "#page > #footer, #breadcrumb-section"


def write_equations(file: UploadedFile, pages: Iterable[BeautifulSoup]) -> None:
    """Rewrite the pages' equations as TeX between dollar signs."""
    pages = list(pages)
    in_mathml = [tag for page in pages for tag in page.find_all(["math", "m:math", "mml:math"])]
    for equation in in_mathml:
        if (drawing := equation.find_parent(class_=EQUATION_WRAPPERS)) and drawing.parent:
            drawing.replace_with(equation)
        for tag in (equation, *equation.find_all(True)):
            tag.name = tag.name.rpartition(":")[2]
    if in_mathml:
        html = "".join(f"<div>{equation}</div>" for equation in in_mathml)
        converted = BeautifulSoup(file.as_html(html.encode(), "html"), "lxml").find_all("div")
        for equation, written in zip(in_mathml, converted, strict=True):
            # If pandoc cannot read an equation, keep its symbols with spaces between them, so that
            # 1 over 2 does not become 12.
            equation.replace_with(written.find(class_="math") or equation.get_text(" ", strip=True))
    for page in pages:
        for span in page.find_all("span", class_="math"):
            if (tex := span.get_text().strip()).startswith(("\\(", "\\[")):
                span.replace_with(f"${' '.join(tex[2:-2].split())}$")


def mark_notes(pages: Mapping[str, BeautifulSoup]) -> dict[str, list[str]]:
    """Rename each footnote reference's tag to <noteref>, and each footnote's tag to <note>.

    Return, for each page, the labels of the footnotes that are first referred to on that page.
    """
    tags = [(path, tag) for path, page in pages.items() for tag in page.find_all(True)]
    anchors = {
        (path, str(tag[attribute])): (position, tag)
        for position, (path, tag) in enumerate(tags)
        for attribute in ("name", "id")
        if tag.has_attr(attribute)
    }
    called: dict[str, list[str]] = {path: [] for path in pages}
    count = 0
    for position, (path, link) in enumerate(tags):
        if link.name != "a" or not (found := anchors.get(resolve(path, str(link.get("href"))))):
            continue
        target_position, target = found
        if target_position < position:
            if NOTE_MARKER.fullmatch(link.get_text(strip=True)) and link.find_parent("note"):
                link.name = "unseen"  # This is the back link from a footnote to its reference.
        elif _is_call(link) and (note := _note_at(target, link)):
            if note.name != "note":
                count += 1
                note.name, note["label"] = "note", str(count)
                called[path].append(str(count))
            link.name, link["label"] = "noteref", note["label"]
    return called


def _is_call(link: Tag) -> bool:
    if CALLS_A_NOTE.search(str([link.get(name) for name in ("epub:type", "role", "class")])):
        return True
    text = link.get_text(strip=True)
    is_raised = link.find("sup") is not None or link.find_parent("sup") is not None
    return NOTE_MARKER.fullmatch(text) is not None and (is_raised or text.startswith("["))


def _note_at(target: Tag, link: Tag) -> Tag | None:
    """Return the block element around a link's `target`, if the block can be a footnote.

    Return None if the block is a heading, contains a heading, or contains `link` itself.
    """
    around = (target, *target.parents)
    block = target.find_parent(id=NOTE_WRAPPER) or next(
        (tag for tag in around if tag.name in {*NOTE_BLOCKS, *HEADINGS, "note"}), None
    )
    if block is None or block.name in HEADINGS or block.find(HEADINGS):
        return None
    return None if any(block is parent for parent in link.parents) else block


def read(file: UploadedFile) -> Document:
    text, guess = decode_page(file.data, file.name, file.encoding)
    if "\0" in text:
        raise Invalid(Reason.NOT_TEXT, path=file.name)
    if text.lstrip().startswith("<?xml"):
        page = parse_well_formed(text)
    else:
        page = BeautifulSoup(text, "lxml", huge_tree=True)  # lxml closes unclosed tags.
    title = page.title.get_text() if page.title else None
    if page.body and "aui-theme-default" in page.body.get_attribute_list("class"):
        for frame in page.select(CONFLUENCE_FRAME):
            frame.extract()
    deletions = [tag.extract() for tag in page.find_all("del") if _is_tracked(tag)]
    warnings = guessed(guess) + dropped(len(deletions), Reason.DELETIONS_DROPPED)
    return to_document(file, {"text": page}, title, warnings)


def _is_tracked(deletion: Tag) -> bool:
    """Say whether a <del> is a tracked change: it has a date, or is next to an <ins>.

    Any other <del> is ordinary struck-through text.
    """
    neighbours = (
        next((one for one in side if isinstance(one, Tag) or one.text.strip()), None)
        for side in (deletion.previous_siblings, deletion.next_siblings)
    )
    return deletion.has_attr("datetime") or any(
        isinstance(one, Tag) and one.name == "ins" for one in neighbours
    )


def from_pandoc(
    file: UploadedFile,
    data: bytes,
    source_format: str,
    shown: Sequence[Shown],
    title: str | None,
    warnings: list[Message],
    mend: Callable[[str], str] = str,
) -> Document:
    """Convert a file to HTML with pandoc, and read that. `mend` may correct the HTML first."""
    html = mend(CHART_PLACEHOLDER.sub("", file.as_html(data, source_format)))
    html = html.replace("🗹", "☑").replace("🗷", "☒")  # Few fonts have Wingdings' own boxes.
    page = BeautifulSoup(html, "lxml", huge_tree=True)
    return replace(to_document(file, {"text": page}, title, warnings), shown=shown)


def decode_page(data: bytes, name: str, encoding: str | None = None) -> tuple[str, str | None]:
    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    # If the encoding declaration was readable as ASCII, the page cannot really be in UTF-16.
    if declared and not encoding and not declared.startswith("utf-16"):
        with suppress(Invalid):
            return decode(data, name, declared)
    return decode(data, name, encoding)


def parse_well_formed(text: str) -> BeautifulSoup:
    """Parse XHTML. A browser's parser would let <title/> and <a/> swallow what follows."""
    return BeautifulSoup(text, "html.parser")


def to_document(
    file: UploadedFile,
    pages: Mapping[str, BeautifulSoup],
    title: str | None,
    warnings: list[Message],
    styles: dict[str, str] | None = None,
    linked_rules: Mapping[str, list[Rule]] | None = None,
) -> Document:
    """Convert HTML pages to a Markdown document, with one part for each page that has text.

    Each part ends with the footnotes that its page refers to.
    """
    called = mark_notes(pages)
    warnings = [*warnings, *hidden(remove_hidden(pages, linked_rules or {}))]
    write_equations(file, pages.values())
    writer = MarkdownWriter(file.leads_to_page)
    bodies, shown = {}, []
    for path, page in pages.items():
        fill_page(page)
        simplify(page, styles or {})
        shown.append(Shown(path, "".join(_visible(page)).split("\0")))
        # Drop the horizontal rule above the footnotes.
        bodies[path] = writer.write(page).removesuffix("\n\n---")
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
    """Yield the text that a reader sees, with a NUL between paragraphs."""
    for child in tag.children:
        if isinstance(child, Tag) and child.name not in UNSEEN:
            edge = "\0" if child.name in BLOCKS else " " if child.name in GAPS else ""
            yield from (edge, *_visible(child), edge)
        elif isinstance(child, CData) or (isinstance(child, NavigableString) and not child.PREFIX):
            yield child.replace("\0", "")
