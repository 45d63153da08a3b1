"""The zips of XML that office programs save, mended where pandoc would misread them."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeAlias
from zipfile import ZipFile

from lxml import etree

from services.importing.archives import Archive
from services.importing.document import dropped
from services.importing.links import resolve
from services.messages import Message
from services.reasons import Reason
from services.text.paths import extension

Element: TypeAlias = etree._Element
Mend = Callable[[str, Element], None]

GAPS = "tab", "ptab", "br", "cr", "sym", "noBreakHyphen", "rt", "rubyBase"
CHART = re.compile(r"\w+/charts/chart(Ex)?\d*\.xml")


def parse(data: bytes, *, strict: bool = True) -> Element:
    """With no entities, which could bring in a file."""
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True, recover=not strict)
    root = etree.fromstring(data.lstrip() or b"<empty/>", parser)
    if root is None:
        return etree.Element("empty")
    etree.strip_elements(root, etree.Entity, etree.Comment, with_tail=False)
    return root


def part(archive: Archive, path: str) -> Element:
    """One that a document can do without."""
    member = archive.find(path)
    return parse(archive.read(member) if member else b"", strict=False)


def repacked(
    archive: Archive, mend: Mend, is_text: Callable[[str], object], defaults: Mapping[str, str]
) -> bytes:
    """Pictures are left empty. Only a part with the document's text has to be whole.

    The body is mended first, then the notes and then the rest, since the body may hide them.
    """
    output = io.BytesIO()
    paths = [member.path for member in archive.members]
    paths.sort(key=lambda path: (not is_text(path), path.endswith("notes.xml")))
    with ZipFile(output, "w") as package:
        for path in dict.fromkeys([*paths, *defaults]):
            if not path.endswith((".xml", ".rels")):
                package.writestr(path, b"")
                continue
            data = archive.read_part(path) if archive.find(path) else defaults[path].encode()
            root = parse(data, strict=bool(is_text(path)))
            mend(path, root)
            package.writestr(path, etree.tostring(root, encoding="utf-8"))
    return output.getvalue()


def paragraphs(root: Element) -> Iterator[str]:
    """In any part of a Word or PowerPoint file."""
    unseen = ("{*}del", "{*}moveFrom", "{*}Fallback", "{*}oMath", "{*}fld")
    hidden = {text for one in root.iter(*unseen) for text in one.iter("{*}t")}
    gaps = (f"{{*}}{name}" for name in GAPS)
    texts: list[str] = []
    for element in root.iter("{*}p", "{*}t", *gaps):
        if name_of(element) == "p":
            yield "".join(texts)
            texts = []
        elif element not in hidden:
            texts.append((element.text or "") if name_of(element) == "t" else " ")
    yield "".join(texts)


def linked_parts(archive: Archive, path: str, elements: Iterable[Element]) -> set[str]:
    """Find the other parts, such as charts, that some elements of a part refer to."""
    ids = {
        value
        for element in elements
        for one in element.iter(etree.Element)
        for name, value in one.attrib.items()
        if "/relationships}" in name
    }
    links = links_of(archive, path) if ids else []
    return {resolve(path, link.get("Target", ""))[0] for link in links if link.get("Id") in ids}


def links_of(archive: Archive, path: str) -> list[Element]:
    folder, _, name = path.rpartition("/")
    return list(part(archive, f"{folder}/_rels/{name}.rels"))


def remove(element: Element) -> None:
    """Remove an element, and keep the text that follows it."""
    parent, previous = element.getparent(), element.getprevious()
    if previous is not None:
        previous.tail = (previous.tail or "") + (element.tail or "")
    elif parent is not None:
        parent.text = (parent.text or "") + (element.tail or "")
    element.tail = None
    if parent is not None:
        parent.remove(element)


def embedded(archive: Archive) -> list[Message]:
    kinds = {
        "htm",
        "html",
        "xhtml",
        "mht",
        "txt",
        "rtf",
        "doc",
        "docx",
        "xls",
        "xlsx",
        "pdf",
        "bin",
    }
    found = [
        member
        for member in archive.members
        if extension(member.path) in kinds and "printerSettings" not in member.path
    ]
    return dropped(len(found), Reason.EMBEDDED_DROPPED) + charts(archive)


def charts(archive: Archive) -> list[Message]:
    found = [member for member in archive.members if CHART.fullmatch(member.path)]
    return dropped(len(found), Reason.CHARTS_DROPPED)


def title_of(archive: Archive) -> str | None:
    return part(archive, "docProps/core.xml").findtext("{*}title") or None


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str | None:
    """In any namespace: strict and transitional documents have different ones."""
    attributes = {} if element is None else element.attrib
    return next((value for key, value in attributes.items() if key.endswith("}" + name)), None)


def beside(element: Element, name: str) -> str:
    """The name in that element's namespace."""
    return "".join(str(element.tag).rpartition("}")[:2]) + name


def is_on(setting: Element | None) -> bool:
    """Say whether one of Word's switches is there, and not turned off."""
    return setting is not None and attribute(setting, "val") not in ("0", "false", "off")
