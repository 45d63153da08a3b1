"""Reads .epub: the pages of its spine, in order."""

from collections import defaultdict
from dataclasses import dataclass, replace

from bs4 import BeautifulSoup

from services.errors import Invalid
from services.importing.archives import Archive, Document, UploadedFile, dropped
from services.importing.formats import office
from services.importing.formats.css import Rule, class_styles, is_for_screens, rules_of
from services.importing.formats.html import decode_page, parse_well_formed, to_document
from services.importing.formats.markdown import HEADINGS
from services.importing.sources import resolve
from services.reasons import Reason


@dataclass(frozen=True)
class Item:
    path: str
    media_type: str
    is_contents: bool


def read(file: UploadedFile) -> Document:
    archive = file.archive()
    rootfile = _xml(archive, "META-INF/container.xml").find(".//{*}rootfile")
    if rootfile is None:
        raise Invalid(Reason.DOCUMENT_DAMAGED, path=archive.name, type="epub")
    package_path = rootfile.attrib["full-path"]
    package = _xml(archive, package_path)
    items = {
        item.attrib["id"]: Item(
            resolve(package_path, item.attrib["href"])[0],
            item.get("media-type", ""),
            "nav" in item.get("properties", "").split() or "dtbncx" in item.get("media-type", ""),
        )
        for item in package.iterfind("{*}manifest/{*}item[@id][@href]")
    }
    names = [entry.get("idref", "") for entry in package.iterfind("{*}spine/{*}itemref")]
    spine = [items[name] for name in names if name in items and archive.find(items[name].path)]
    if not spine:
        raise Invalid(Reason.DOCUMENT_DAMAGED, path=archive.name, type="epub")
    images = [item for item in spine if item.media_type.startswith("image/")]
    paths = [item.path for item in spine if not item.is_contents and item not in images]
    _refuse_drm(archive, paths)

    pages = {path: _page(archive, path) for path in paths}
    present = [item for item in items.values() if archive.find(item.path)]
    for path, labels in _contents(archive, present).items():
        if path in pages:
            _restore_headings(pages[path], labels)
    sheets = {
        item.path: archive.read_part(item.path).decode("utf-8-sig", "replace")
        for item in present
        if "css" in item.media_type
    }
    title = package.findtext("{*}metadata//{*}title")
    styles = class_styles("".join(sheets.values()))
    warnings = [
        *dropped(len(images), Reason.PICTURE_PAGES_DROPPED),
        *dropped(len(names) - len(spine), Reason.PAGES_MISSING),
    ]
    file = replace(file, leads_to_page=lambda _: False)
    return to_document(file, pages, title, warnings, styles, _linked_rules(pages, sheets))


def _linked_rules(pages: dict[str, BeautifulSoup], sheets: dict[str, str]) -> dict[str, list[Rule]]:
    """Map each page to the hide and show rules of the stylesheets that it links to.

    A stylesheet that no page links to applies to every page, since it may be loaded by @import.
    """
    rules = {path: rules_of(css) for path, css in sheets.items()}
    links = {
        path: {
            resolve(path, str(link["href"]))[0]: is_for_screens(link)
            for link in page.find_all("link", href=True)
        }
        for path, page in pages.items()
    }
    unlinked = dict.fromkeys(sorted(rules.keys() - set().union(*links.values())), True)
    return {
        path: [
            rule for one, used in (unlinked | own).items() if used for rule in rules.get(one, ())
        ]
        for path, own in links.items()
    }


def _xml(archive: Archive, path: str) -> office.Element:
    return office.parse(archive.read_part(path), strict=False)


def _page(archive: Archive, path: str) -> BeautifulSoup:
    text, _ = decode_page(archive.read_part(path), f"{archive.name}/{path}")
    return parse_well_formed(text)


def _refuse_drm(archive: Archive, paths: list[str]) -> None:
    """Refuse a book whose pages are encrypted. Books without DRM may still encrypt their fonts."""
    if not archive.find("META-INF/encryption.xml"):
        return
    references = _xml(archive, "META-INF/encryption.xml").iterfind(".//{*}CipherReference")
    if {resolve("", reference.get("URI", ""))[0] for reference in references} & set(paths):
        raise Invalid(Reason.DRM, path=archive.name)


def _contents(archive: Archive, items: list[Item]) -> dict[str, set[str]]:
    """Map each page to the labels of the table-of-contents entries that point into it."""
    labels = defaultdict(set)
    for item in (item for item in items if item.is_contents):
        for entry in _page(archive, item.path).find_all(["a", "content"]):
            label = entry if entry.name == "a" else entry.find_previous_sibling("navlabel")
            if label:
                path, _ = resolve(item.path, str(entry.get("href") or entry.get("src")))
                labels[path].add(" ".join(label.get_text().split()))
    return labels


def _restore_headings(page: BeautifulSoup, labels: set[str]) -> None:
    """On a page without headings, turn paragraphs that match `labels` into headings.

    `labels` come from the table of contents. Some programs write a heading as a styled paragraph.
    """
    if page.find(HEADINGS) is None:
        for paragraph in page.find_all("p"):
            if " ".join(paragraph.get_text().split()) in labels - {""}:
                paragraph.name = "h1"
