"""Repairs office documents where pandoc would misread them, and writes form controls as text.

The documents are zips of XML. The controls are those of Word, OpenDocument and HTML.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeAlias
from zipfile import ZipFile

import soupsieve
from bs4 import BeautifulSoup, Tag
from lxml import etree

from services.errors import Message
from services.importing.archives import Archive, dropped
from services.importing.sources import resolve
from services.reasons import Reason
from services.text.paths import extension

Element: TypeAlias = etree._Element
Mend = Callable[[str, Element], None]

GAPS = "tab", "ptab", "br", "cr", "sym", "noBreakHyphen", "rt", "rubyBase"
CHART = re.compile(r"\w+/charts/chart(Ex)?\d*\.xml")

BOXES = {True: "☒", False: "☐"}
TASKS = soupsieve.compile(
    ".inline-task-list > li, [data-task-state], [data-checked], "  # Confluence, and web editors.
    "[aria-checked]:not(input), .checkbox-on, .checkbox-off, en-todo"  # Docs, Notion, Evernote.
)
DONE = {"checked", "checkbox-on", "done", "true"}
STATES = "class", "data-task-state", "data-checked", "aria-checked", "checked"
NO_ANSWER = {"password", "hidden", "submit", "button", "reset", "image", "file"}
SYMBOL_FONTS = {"wingdings", "wingdings 2", "symbol"}


def parse(data: bytes, *, strict: bool = True) -> Element:
    """Parse XML without resolving entities, since an external entity could read a local file."""
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True, recover=not strict)
    root = etree.fromstring(data.lstrip() or b"<empty/>", parser)
    if root is None:
        return etree.Element("empty")
    etree.strip_elements(root, etree.Entity, etree.Comment, with_tail=False)
    return root


def part(archive: Archive, path: str) -> Element:
    """Parse an optional part of a document. A missing one reads as empty."""
    member = archive.find(path)
    return parse(archive.read(member) if member else b"", strict=False)


def repacked(
    archive: Archive, mend: Mend, is_text: Callable[[str], object], defaults: Mapping[str, str]
) -> bytes:
    """Zip the document again, with `mend` applied to each XML part and pictures left empty.

    Only the parts for which `is_text` is true must be well-formed XML. `mend` gets the body first,
    then the footnotes and endnotes, and then the rest, because hidden text in the body can hide the
    notes and charts that it refers to.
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
    """Yield the text of each paragraph in any part of a Word or PowerPoint file."""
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
    """Return the paths of the parts, such as charts, that `elements` in part `path` refer to."""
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
    """Make the warnings for the embedded files and charts, which are dropped."""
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
    """Get an attribute in any namespace, since strict and transitional documents differ."""
    attributes = {} if element is None else element.attrib
    return next((value for key, value in attributes.items() if key.endswith("}" + name)), None)


def qualified(element: Element, name: str) -> str:
    """Qualify a name with the element's namespace."""
    return "".join(str(element.tag).rpartition("}")[:2]) + name


def is_on(setting: Element | None) -> bool:
    """Say whether a Word on/off element, such as <w:vanish>, is present and not set to off."""
    return setting is not None and attribute(setting, "val") not in ("0", "false", "off")


def fill_page(page: BeautifulSoup) -> None:
    """Replace an HTML page's form controls and task boxes with their answers."""
    for tag in page.find_all(_is_control):
        if tag.name == "select":
            chosen = (option.get_text(strip=True) for option in _chosen(tag))
            _replace_with_answer(tag, ", ".join(chosen))
        elif tag.name == "datalist":  # A <datalist> holds suggestions, not answers.
            tag.clear()
        elif tag.name == "img":  # An emoji, such as a tick in a table.
            _replace_with_answer(tag, str(tag.get("data-emoji-fallback") or tag.get("alt") or ""))
        elif tag.name == "input":
            _replace_with_answer(tag, _input_answer(tag))
        elif TASKS.match(tag) and not tag.find("input", type=["checkbox", "radio"]):
            states = {one.lower() for name in STATES for one in tag.get_attribute_list(name)}
            box = _task_box(bool(states & DONE))
            if tag.name == "li" or tag.get_text(strip=True):
                (tag.find("p", recursive=False) or tag).insert(0, box)
            else:
                _replace_with_answer(tag, box)


def _replace_with_answer(control: Tag, answer: str) -> None:
    """Replace a form control with the text `answer`, separated by a space from adjacent words."""
    before = control.previous_sibling.text[-1:] if control.previous_sibling else ""
    after = control.next_sibling.text[:1] if control.next_sibling else ""
    if after.isspace() or after.isalnum():
        answer = answer.rstrip() + " " * after.isalnum()
    control.name, control.attrs = "span", {}
    control.string = f" {answer}" if before.isalnum() or before == ":" else answer


def _chosen(menu: Tag) -> list[Tag]:
    """List a <select>'s selected options.

    If no option is selected, return what a browser shows: the first option for a drop-down, and
    nothing for a list box.
    """
    is_open = menu.has_attr("multiple") or menu.get("size", "1") not in ("0", "1")
    chosen = menu.find_all("option", selected=True)
    return chosen if chosen or is_open else menu.find_all("option", limit=1)


def _is_control(tag: Tag) -> bool:
    """Say whether a tag may be a form control.

    On a long book, this is faster than a CSS selector.
    """
    if tag.name == "img":
        return not {"emoticon", "emoji"}.isdisjoint(tag.get_attribute_list("class"))
    return (
        tag.name in ("select", "datalist", "input", "li", "en-todo")
        or not tag.attrs.keys().isdisjoint(STATES[1:])
        or "checkbox" in tag.get_attribute_list("class")
    )


def _input_answer(field: Tag) -> str:
    kind = str(field.get("type")).lower()
    if kind in ("checkbox", "radio"):
        return _task_box(field.has_attr("checked"))
    return "" if kind in NO_ANSWER else str(field.get("value", ""))


def _task_box(is_ticked: bool) -> str:
    return "[x] " if is_ticked else "[ ] "


def fill_word(root: Element) -> None:
    """Rewrite Word's older form fields and its symbol-font characters, which pandoc misreads."""
    for data in list(root.iter("{*}ffData")):
        run = next(data.iterancestors("{*}r"), None)
        if run is not None and (answer := "".join(_word_answer(data))):
            run.addprevious(shown := etree.Element(qualified(run, "r")))
            etree.SubElement(shown, qualified(run, "t")).text = answer
    for fonts in list(root.iterfind(".//{*}r/{*}rPr/{*}rFonts")):
        if (font := attribute(fonts, "ascii") or "").lower() in SYMBOL_FONTS:
            for text in fonts.getparent().getparent().findall("{*}t"):
                if len(sign := (text.text or "").strip()) == 1 and ord(sign) >> 8 in (0, 0xF0):
                    text.tag, text.text = qualified(text, "sym"), None
                    text.set(qualified(text, "font"), font)
                    text.set(qualified(text, "char"), f"F0{ord(sign) & 0xFF:02X}")


def _word_answer(data: Element) -> Iterator[str]:
    for control in data:
        if name_of(control) == "checkBox":
            yield BOXES[is_on(_present_or_default(control, "checked"))]
        elif name_of(control) == "ddList":
            at = int(attribute(_present_or_default(control, "result"), "val") or 0)
            for entry in control.findall("{*}listEntry")[at : at + 1]:
                yield attribute(entry, "val") or ""


def _present_or_default(control: Element, name: str) -> Element | None:
    return next(iter(control.findall(f"{{*}}{name}") + control.findall("{*}default")), None)


def fill_open_document(root: Element) -> None:
    """Replace an OpenDocument's form controls with their answers."""
    controls = {attribute(one, "id"): one for one in root.iterfind(".//{*}form/*")}
    for place in list(root.iter("{*}control", "{*}fieldmark", "{*}drop-down")):
        if name_of(place) == "control":
            answer = f" {_open_document_answer(controls.get(attribute(place, 'control')))} "
        elif name_of(place) == "drop-down":  # The element's text is the chosen option.
            answer = "".join(map(str, place.itertext()))
        else:
            answer = _field_answer(place)
        place.clear(keep_tail=True)
        place.tag, place.text = "answer", answer
    for control in root.iter("{*}content-control"):
        etree.strip_elements(control, qualified(control, "list-item"), with_tail=False)
    etree.strip_tags(root, "answer", "{*}content-control")


def _open_document_answer(control: Element | None) -> str:
    if control is None or name_of(control) in NO_ANSWER:
        return ""
    if name_of(control) in ("checkbox", "radio"):
        states = attribute(control, "current-state"), attribute(control, "current-selected")
        box = BOXES["checked" in states or "true" in states]
        return f"{box} {attribute(control, 'label') or ''}".strip()
    if name_of(control) in ("fixed-text", "frame"):
        return attribute(control, "label") or ""
    chosen = (one for one in control if attribute(one, "current-selected") == "true")
    labels = (attribute(one, "label") or "" for one in chosen)
    return attribute(control, "current-value") or ", ".join(labels)


def _field_answer(field: Element) -> str:
    values = [(attribute(one, "name"), attribute(one, "value") or "") for one in field]
    if (attribute(field, "type") or "").endswith("CHECKBOX"):
        return BOXES[("Checkbox_Checked", "true") in values]
    at = int(dict(values).get("Dropdown_Selected", 0))
    return "".join([value for name, value in values if name == "Dropdown_ListEntry"][at : at + 1])
