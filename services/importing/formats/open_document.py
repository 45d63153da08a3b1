"""Reads .odt."""

import re
from collections.abc import Iterator
from functools import cache

from lxml import etree

from services.errors import Invalid
from services.importing.archives import Document, Shown, UploadedFile, dropped
from services.importing.formats import office
from services.importing.formats.html import from_pandoc
from services.importing.formats.office import Element, attribute, fill_open_document, name_of
from services.importing.formats.word import LONGEST_INHERITANCE, PAGE_NUMBER
from services.importing.losses import hidden
from services.reasons import Reason

TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
UNSEEN = ("{*}tracked-changes", "{*}annotation", "{*}note-citation", "{*}desc", "{*}binary-data")
PARAGRAPHS = {"p", "h"}
GAPS = {"s", "tab", "line-break", "ruby-text"}
# pandoc skips any other element in a paragraph, such as a field, and its text with it.
KNOWN = {*PARAGRAPHS, *GAPS, "span", "a", "note", "note-body", "list", "list-item"}
INDENT = re.compile(r"\}(margin-left|text-indent)$")

Styles = dict[tuple[str | None, str | None], Element]  # By family and name.


def read(file: UploadedFile) -> Document:
    archive = file.archive()
    if office.part(archive, "META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
        raise Invalid(Reason.ARCHIVE_ENCRYPTED, path=file.name)
    shown, warnings, hidden_texts = [], [], []
    common_styles = _styles(office.part(archive, "styles.xml"))

    def mend(path: str, root: Element) -> None:
        if path == "content.xml":
            warnings.extend(dropped(len(root.findall(".//{*}annotation")), Reason.COMMENTS_DROPPED))
        etree.strip_elements(root, *UNSEEN, with_tail=False)
        hidden_texts.extend(_remove_hidden(root, common_styles | _styles(root)))
        if path == "content.xml":
            fill_open_document(root)
            shown.append(Shown(path, list(_paragraphs(root))))
            _plain_paragraphs(root)
        elif path == "styles.xml":  # styles.xml holds the headers and footers.
            texts = (text for text in _paragraphs(root) if not PAGE_NUMBER.fullmatch(text))
            shown.append(Shown(path, list(dict.fromkeys(texts))))
        for properties in root.iter("{*}paragraph-properties"):
            for name in filter(INDENT.search, properties.keys()):
                del properties.attrib[name]  # Pandoc would read an indent as a block quote.

    data = office.repacked(archive, mend, "content.xml".__eq__, {})
    objects = sum(member.path.endswith("/content.xml") for member in archive.members)
    warnings += dropped(objects, Reason.EMBEDDED_DROPPED) + hidden(hidden_texts)
    title = office.part(archive, "meta.xml").findtext(".//{*}title")
    return from_pandoc(file, data, "odt", shown, title, warnings)


def _styles(root: Element) -> Styles:
    return {
        (attribute(style, "family"), attribute(style, "name")): style
        for style in root.iterfind("*/{*}style")
    }


def _remove_hidden(root: Element, styles: Styles) -> list[str]:
    """Remove hidden sections, paragraphs, spans and fields, and return their text."""

    @cache
    def display(family: str, name: str | None) -> str | None:
        for _ in range(LONGEST_INHERITANCE):
            if (style := styles.get((family, name))) is None:
                break
            if value := attribute(style.find("{*}text-properties"), "display"):
                return value
            name = attribute(style, "parent-style-name")
        return None

    found = []
    for element in root.iter(f"{TEXT}*"):
        name = name_of(element)
        family = "paragraph" if name in PARAGRAPHS else "text"
        shown_as = element.get(f"{TEXT}display") if name == "section" else None
        if (shown_as or display(family, element.get(f"{TEXT}style-name"))) == "none":
            found.append(element)
        elif element.get(f"{TEXT}is-hidden") == "true":  # A field may hide its whole paragraph.
            around = element.iterancestors(f"{TEXT}p", f"{TEXT}h")
            found.append(next(around, element) if name == "hidden-paragraph" else element)
    # These cells are covered by a merged cell.
    found += root.iterfind(".//{*}covered-table-cell/*")
    texts = []
    for element in dict.fromkeys(reversed(found)):
        office.remove(element)
        texts.append(" ".join(map(str, element.itertext())))
    return texts


def _paragraphs(root: Element) -> Iterator[str]:
    open_ones: list[list[str]] = []
    for event, element in etree.iterwalk(root, events=("start", "end")):
        name = name_of(element)
        if name in PARAGRAPHS and event == "start":
            open_ones.append([])
        elif name in PARAGRAPHS:
            yield "".join(open_ones.pop())
        if open_ones:
            text = element.text if event == "start" else element.tail
            is_caption = event == "start" and name == "title" and not element.tag.startswith(TEXT)
            open_ones[-1] += [" " if name in GAPS else "", "" if is_caption else text or ""]


def _plain_paragraphs(root: Element) -> None:
    """Unwrap the elements that pandoc would skip together with their text."""
    etree.strip_elements(root, f"{TEXT}ruby-text", with_tail=False)
    inline = {
        element.tag
        for paragraph in root.iter(f"{TEXT}p", f"{TEXT}h")
        for element in paragraph.iterdescendants(f"{TEXT}*")
        if name_of(element) not in KNOWN
    }
    etree.strip_tags(root, *inline, f"{TEXT}section")
    for header in root.iter(f"{TEXT}list-header"):
        header.tag = f"{TEXT}list-item"
