"""Reads .docx, with tracked changes accepted and without hidden text."""

import re
from functools import cache
from itertools import islice

from lxml import etree

from services.importing.archives import Archive, Document, Shown, UploadedFile, dropped
from services.importing.formats import office
from services.importing.formats.html import from_pandoc
from services.importing.formats.office import (
    Element,
    attribute,
    fill_word,
    is_on,
    name_of,
    qualified,
)
from services.importing.losses import hidden
from services.reasons import Reason

TEXT = re.compile(r"word/(document\d*|footnotes|endnotes)\.xml")
ALSO_SHOWN = re.compile(r"word/(header\d*|footer\d*|diagrams/data\d*|charts/chart\d*)\.xml")
PAGE_NUMBER = re.compile(r"(?i)(\W|\d|page|p[aá]gina|of|de|[第页頁共])*+")
QUOTATIONS = {"quote", "intense quote", "quotations", "block text"}
LONGEST_INHERITANCE = 20  # Styles can be based on each other in a circle.
SCHEMAS = "http://schemas.openxmlformats.org"
DEFAULTS = {
    "_rels/.rels": f"""<Relationships xmlns="{SCHEMAS}/package/2006/relationships">
        <Relationship Id="d" Target="word/document.xml"
        Type="{SCHEMAS}/officeDocument/2006/relationships/officeDocument"/></Relationships>""",
    "word/styles.xml": f'<w:styles xmlns:w="{SCHEMAS}/wordprocessingml/2006/main"/>',
}


def read(file: UploadedFile) -> Document:
    archive = file.archive()
    word = DocxRepairer(archive)
    data = office.repacked(archive, word.mend, TEXT.fullmatch, DEFAULTS)
    warnings = [
        *dropped(len(office.part(archive, "word/comments.xml")), Reason.COMMENTS_DROPPED),
        *dropped(word.numbered_headings, Reason.HEADING_NUMBERS_DROPPED),
        *office.embedded(archive),
        *hidden(word.hidden_texts),
    ]
    return from_pandoc(file, data, "docx", word.shown, office.title_of(archive), warnings)


class DocxRepairer:
    """Repairs the parts of a .docx for pandoc, and collects its shown and hidden text."""

    def __init__(self, archive: Archive) -> None:
        self._archive, sheet = archive, office.part(archive, "word/styles.xml")
        self._styles = {attribute(style, "styleId"): style for style in sheet.iterfind("{*}style")}
        defaults = (key for key, one in self._styles.items() if _is_default_for_paragraphs(one))
        self._default_style = next(defaults, None)
        self._hides_by_default = is_on(sheet.find("{*}docDefaults//{*}vanish"))
        self._hides_in = cache(lambda style: is_on(self._inherited(style, "{*}rPr/{*}vanish")))
        self._hidden_parts: set[str] = set()
        self._hidden_notes: set[tuple[str, str | None]] = set()
        self.shown: list[Shown] = []
        self.hidden_texts: list[str] = []
        self.numbered_headings = 0

    def mend(self, path: str, root: Element) -> None:
        if path in self._hidden_parts:
            root.clear()
        elif TEXT.fullmatch(path) or ALSO_SHOWN.fullmatch(path):
            self._remove_hidden(path, root)
        if path == "word/styles.xml":
            self._restyle(root)
        elif ALSO_SHOWN.fullmatch(path):
            texts = [text for text in office.paragraphs(root) if not PAGE_NUMBER.fullmatch(text)]
            if texts not in (shown.paragraphs for shown in self.shown):
                self.shown.append(Shown(path, texts))
        elif TEXT.fullmatch(path):
            fill_word(root)
            self.shown.append(Shown(path, list(office.paragraphs(root))))
            self.numbered_headings += sum(map(self._is_numbered_heading, root.iter("{*}pPr")))
            _plain_runs(root)

    def _remove_hidden(self, path: str, root: Element) -> None:
        """Remove the hidden text runs, and the notes and charts that they refer to."""
        notes = root.iterchildren("{*}footnote", "{*}endnote")
        found = [one for one in notes if (name_of(one), attribute(one, "id")) in self._hidden_notes]
        found += filter(self._is_hidden, root.iter("{*}r"))
        found += (
            drawing
            for drawing in root.iter("{*}drawing")
            if drawing.find("*/{*}docPr[@hidden='1']") is not None
        )
        self._hidden_parts |= office.linked_parts(self._archive, path, found)
        paragraphs = {one for element in found for one in islice(element.iterancestors("{*}p"), 1)}
        for element in reversed(found):
            self.hidden_texts += office.paragraphs(element)
            for call in element.iter("{*}footnoteReference", "{*}endnoteReference"):
                kind = name_of(call).removesuffix("Reference")
                self._hidden_notes.add((kind, attribute(call, "id")))
            # A form's answer is in the field's first run, which LibreOffice does not mark hidden.
            is_instruction = element.find("{*}instrText") is not None
            for run in (element, *islice(element.itersiblings(preceding=True), is_instruction)):
                etree.strip_elements(run, "{*}ffData")
            # Keep a field's delimiters and instructions, since the field may begin in hidden text
            # and end outside it.
            element[:] = element.findall("{*}fldChar") + element.findall("{*}instrText")
            if not len(element):
                office.remove(element)
        for paragraph in paragraphs:
            # Drop the style of an emptied paragraph, to avoid an empty heading or list item.
            if paragraph.find(".//{*}t") is None:
                etree.strip_elements(paragraph, "{*}pPr")

    def _is_hidden(self, run: Element) -> bool:
        """Say whether a text run is hidden.

        The run's own setting takes precedence. Without one, the run is hidden if the document's
        defaults hide text, or if an odd number of its character, paragraph and table styles do.
        """
        if (own := run.find("{*}rPr/{*}vanish")) is not None:
            return is_on(own)
        styles = [attribute(run.find("{*}rPr/{*}rStyle"), "val")]
        for paragraph in islice(run.iterancestors("{*}p"), 1):
            styles.append(
                attribute(paragraph.find("{*}pPr/{*}pStyle"), "val") or self._default_style
            )
        for table in islice(run.iterancestors("{*}tbl"), 1):
            styles.append(attribute(table.find("{*}tblPr/{*}tblStyle"), "val"))
        return self._hides_by_default or sum(map(self._hides_in, styles)) % 2 == 1

    def _restyle(self, sheet: Element) -> None:
        """Rename the paragraph styles.

        Pandoc would take text that is styled as a title, an author or a caption out of the body.
        """
        for style in sheet.findall("{*}style"):
            style_id = attribute(style, "styleId")
            if attribute(style, "type") == "paragraph":
                sheet.remove(style)
                if style_id:
                    self._add_style(sheet, style_id)
            elif (
                attribute(base := style.find("{*}basedOn"), "val") == style_id and base is not None
            ):
                style.remove(base)
        for level in range(1, 7):
            if f"Heading{level}" not in self._styles:
                self._add_style(sheet, f"Heading{level}")
        etree.strip_elements(sheet, "{*}ind")

    def _add_style(self, sheet: Element, style_id: str) -> None:
        def add(parent: Element, name: str, **values: str) -> Element:
            attributes = {qualified(sheet, key): value for key, value in values.items()}
            return etree.SubElement(parent, qualified(sheet, name), attributes)

        style = add(sheet, "style", type="paragraph", styleId=style_id)
        level = self._level(style_id)
        is_quotation = self._name(style_id) in QUOTATIONS
        add(style, "name", val=f"heading {level}" if level else "Quote" if is_quotation else "Body")
        if not level and (number := self._setting(style_id, "{*}pPr/{*}numPr/{*}numId")):
            numbering = add(add(style, "pPr"), "numPr")
            add(numbering, "ilvl", val=self._setting(style_id, "{*}pPr/{*}numPr/{*}ilvl") or "0")
            add(numbering, "numId", val=number)

    def _level(self, style_id: str | None) -> int:
        name = self._name(style_id)
        if named := re.fullmatch(r"heading ?([1-6])|title", name):
            return int(named[1] or 1)
        outline = self._setting(style_id, "{*}pPr/{*}outlineLvl")
        return int(outline) + 1 if outline and outline in list("012345") else 0

    def _name(self, style_id: str | None) -> str:
        style = self._styles.get(style_id)
        name = None if style is None else attribute(style.find("{*}name"), "val")
        return (name or style_id or "").casefold()

    def _setting(self, style_id: str | None, path: str) -> str | None:
        return attribute(self._inherited(style_id, path), "val")

    def _inherited(self, style_id: str | None, path: str) -> Element | None:
        for _ in range(LONGEST_INHERITANCE):
            if style_id is None or (style := self._styles.get(style_id)) is None:
                break
            if (found := style.find(path)) is not None:
                return found
            style_id = attribute(style.find("{*}basedOn"), "val")
        return None

    def _is_numbered_heading(self, properties: Element) -> bool:
        style_id = attribute(properties.find("{*}pStyle"), "val")
        if not style_id or not self._level(style_id):
            return False
        own = attribute(properties.find("{*}numPr/{*}numId"), "val")
        return (own or self._setting(style_id, "{*}pPr/{*}numPr/{*}numId") or "0") != "0"


def _is_default_for_paragraphs(style: Element) -> bool:
    return attribute(style, "type") == "paragraph" and attribute(style, "default") in ("1", "true")


def _plain_runs(root: Element) -> None:
    # Pandoc would read an indent as a block quote. The other tags only waste pandoc's memory.
    noise = ("ind", "rFonts", "lang", "sz", "szCs", "color", "spacing", "proofErr", "highlight")
    etree.strip_elements(root, *(f"{{*}}{name}" for name in noise), "{*}rt", "{*}rubyPr")
    for ruby in list(root.iter("{*}ruby")):
        text = "".join(office.paragraphs(ruby)).strip()
        ruby.tag, ruby[:], ruby.text = qualified(ruby, "t"), [], text
    etree.strip_tags(root, "{*}fldSimple", "{*}smartTag", "{*}customXml", "{*}dir", "{*}bdo")
    # Pandoc drops a tracked insertion that has no author.
    etree.strip_tags(root, "{*}ins", "{*}moveTo")
    for tab in root.iter("{*}ptab"):
        tab.tag = qualified(tab, "tab")
    for line_break in root.iter("{*}br", "{*}cr"):
        line_break.tag = qualified(line_break, "br")
        line_break.attrib.clear()  # pandoc would join the words around a page break.
