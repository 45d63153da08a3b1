"""Reads .pptx: each slide under its title, and then its speaker's notes."""

import copy
import itertools
import re

from lxml import etree

from services.importing.archives import Archive, Document, Shown, UploadedFile, dropped
from services.importing.formats import office
from services.importing.formats.html import from_pandoc
from services.importing.formats.office import Element, qualified
from services.importing.formats.tables import is_label
from services.importing.losses import hidden
from services.importing.sources import resolve
from services.reasons import Reason

SLIDE = re.compile(r"ppt/slides/slide\d+\.xml")
ALSO_SHOWN = re.compile(r"ppt/(diagrams/data|charts/chart)\d*\.xml")


def read(file: UploadedFile) -> Document:
    archive, shown, comments = file.archive(), [], []
    hidden_parts, hidden_texts = set[str](), list[str]()

    def mend(path: str, root: Element) -> None:
        if SLIDE.fullmatch(path):
            for shapes in root.findall("{*}cSld/{*}spTree"):
                shapes.extend(_notes(archive, path))
            if root.get("show") in ("0", "false"):
                hidden_parts.add(path)
            unseen = root.findall("*/{*}spTree/*") if path in hidden_parts else _hidden_shapes(root)
            hidden_parts.update(office.linked_parts(archive, path, unseen))
            for shape in reversed(unseen):
                hidden_texts.extend(office.paragraphs(shape))
                office.remove(shape)
        elif path == "ppt/presentation.xml":
            for entry in root.findall("{*}sldIdLst/{*}sldId") if hidden_parts else ():
                if office.linked_parts(archive, path, [entry]) & hidden_parts:
                    office.remove(entry)
        if (SLIDE.fullmatch(path) or ALSO_SHOWN.fullmatch(path)) and path not in hidden_parts:
            shown.append(Shown(path, list(office.paragraphs(root))))
            _plain_shapes(root)
        comments.extend(root.iterfind("{*}cm"))

    data = office.repacked(archive, mend, SLIDE.fullmatch, {})
    warnings = dropped(len(comments), Reason.COMMENTS_DROPPED) + office.embedded(archive)
    warnings += hidden(hidden_texts)
    return from_pandoc(file, data, "pptx", shown, office.title_of(archive), warnings)


def _hidden_shapes(slide: Element) -> list[Element]:
    """Find the hidden shapes, and the text of the cells that a merged cell lies over."""
    covered = [
        run
        for cell in slide.iter("{*}tc")
        if {cell.get("hMerge"), cell.get("vMerge")} & {"1", "true"}
        for run in cell.iter("{*}r")
    ]
    return covered + [
        shape
        for shape in slide.iter("{*}sp", "{*}grpSp", "{*}graphicFrame", "{*}pic")
        if any(one.get("hidden") in ("1", "true") for one in shape.iterfind("*/{*}cNvPr"))
    ]


def _notes(archive: Archive, slide: str) -> list[Element]:
    return [
        shape
        for link in office.links_of(archive, slide)
        if link.get("Type", "").endswith("/notesSlide")
        for shape in office.part(archive, resolve(slide, link.get("Target", ""))[0]).iter("{*}sp")
        if shape.find(".//{*}ph[@type='body']") is not None
    ]


def _plain_shapes(root: Element) -> None:
    """Simplify a slide's shapes for pandoc.

    Groups are flattened, because pandoc skips them. Text runs are joined, because pandoc puts
    spaces between them.
    """
    etree.strip_tags(root, "{*}grpSp")
    for frame in root.findall(".//{*}graphicFrame"):
        # Keep only tables and diagrams. For a chart or other object, pandoc writes the type's name.
        if frame.find(".//{*}tbl") is None and frame.find(".//{*}relIds") is None:
            office.remove(frame)
    for table in root.iter("{*}tbl"):
        for above, row in itertools.pairwise(table.iterfind("{*}tr")):
            for first, cell in zip(above.iterfind("{*}tc"), row.iterfind("{*}tc"), strict=False):
                if cell.get("vMerge") in ("1", "true") and is_label("".join(first.itertext())):
                    cell[:] = copy.deepcopy(first)
    for paragraph in list(root.iter("{*}p")):
        _mark_struck(paragraph)
        text = "".join(office.paragraphs(paragraph))
        etree.strip_elements(paragraph, "{*}r", "{*}br", "{*}fld")
        run = etree.SubElement(paragraph, qualified(paragraph, "r"))
        etree.SubElement(run, qualified(paragraph, "t")).text = text


def _mark_struck(paragraph: Element) -> None:
    def is_struck(run: Element) -> bool:
        return any(one.get("strike", "noStrike") != "noStrike" for one in run.iterfind("{*}rPr"))

    for struck, runs in itertools.groupby(paragraph, is_struck):
        texts = [text for run in runs for text in run.iterfind("{*}t")] if struck else []
        whole = "".join(text.text or "" for text in texts)
        if words := whole.strip():
            for text in texts:
                text.text = ""
            texts[0].text = whole.replace(words, f"~~{words}~~", 1)
