"""Rewrites what a page says through CSS and layout as the plain tags that Markdown has."""

import copy
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

from bs4 import BeautifulSoup, Tag

from services.importing.formats.markdown import HEADINGS
from services.importing.formats.tables import is_label
from services.text.numerals import ROMAN

CONTAINERS = ["address", "aside", "body", "center", "figure", "footer", "header", "main", "nav"]
CONTAINERS += ["details", "summary", "form", "fieldset", "legend"]
CLASS_SELECTOR = re.compile(r"\s*\w*\.([\w-]+)\s*")
COMMENT = re.compile(r"/\*.*?(\*/|\Z)", re.DOTALL)
EMPHASES = {
    "em": re.compile(r"font-style\s*:\s*(italic|oblique)", re.IGNORECASE),
    "strong": re.compile(r"font-weight\s*:\s*(bold|[6-9]00)", re.IGNORECASE),
    "s": re.compile(r"text-decoration[\w-]*\s*:[^;]*line-through", re.IGNORECASE),
}
PAGE_MARKER = re.compile(r"pagebreak|page-?num", re.IGNORECASE)
PAGE_NUMBER = re.compile(r"\W*(p\w{0,5}\W*)?(\d{1,5}|[ivxlc]{1,8})\W*", re.IGNORECASE)
WIDEST_SPAN, LONGEST_CELL = 100, 2000


def class_styles(css: str) -> dict[str, str]:
    """The declarations of each lone class. Word processors export emphasis in that way."""
    styles: dict[str, str] = defaultdict(str)
    for rule in COMMENT.sub("", css).split("}"):
        selectors, _, declarations = rule.rpartition("{")
        for selector in selectors.rpartition(";")[2].split(","):
            if found := CLASS_SELECTOR.fullmatch(selector):
                styles[found[1]] += f"{declarations};"
    return dict(styles)


def simplify(page: BeautifulSoup, linked_styles: dict[str, str]) -> None:
    styles = linked_styles | class_styles("".join(tag.text for tag in page.find_all("style")))
    for tag in page.find_all(True):
        if _marks_a_page(tag):
            tag.name = "unseen"
        elif tag.name in CONTAINERS:
            tag.name = "div"
        elif tag.name == "span":
            _emphasise(page, tag, styles)
        elif tag.name == "ol":
            number = _number(tag, "start")
            for item in tag.find_all("li", recursive=False):
                number = _number(item, "value") if item.has_attr("value") else number
                item["value"] = _label(number, str(tag.get("type")))
                number += 1
        elif tag.name == "table":
            _straighten(page, tag)
        elif tag.name in ("p", "li", "td", "font", "label") and tag.attrs:
            _strike(page, tag, styles)


def _marks_a_page(tag: Tag) -> bool:
    """The number of a page in print, which e-readers hide. Some makers leave the tag open."""
    kind = str([tag.get(name) for name in ("epub:type", "role", "class")]) if tag.attrs else ""
    return bool(PAGE_MARKER.search(kind) and PAGE_NUMBER.fullmatch(tag.get_text(strip=True)))


def _label(number: int, kind: str) -> str:
    if kind.lower() == "a" and 0 < number <= 26:
        return chr(ord(kind) + number - 1)
    if kind.lower() == "i" and 0 < number < len(ROMAN):
        return ROMAN[number] if kind == "I" else ROMAN[number].lower()
    return str(number)


def _style_of(tag: Tag, styles: dict[str, str]) -> str:
    declared = [styles.get(name, "") for name in tag.get_attribute_list("class")]
    return ";".join([*declared, str(tag.get("style", ""))])


def _strike(page: BeautifulSoup, tag: Tag, styles: dict[str, str]) -> None:
    """Markdown can strike words through, but not the blocks that hold them."""
    if EMPHASES["s"].search(_style_of(tag, styles)) and not tag.find(["p", "div", "li", "s"]):
        struck = page.new_tag("s")
        struck.extend(tag)
        tag.append(struck)


def _emphasise(page: BeautifulSoup, span: Tag, styles: dict[str, str]) -> None:
    style = _style_of(span, styles)
    names = [name for name, pattern in EMPHASES.items() if pattern.search(style)]
    if names:
        span.name = names[0]
    for name in names[1:]:
        span.wrap(page.new_tag(name))


def _straighten(page: BeautifulSoup, table: Tag) -> None:
    """Give each row a cell in each column, since Markdown merges none."""
    rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
    cells = [row.find_all(["td", "th"], recursive=False) for row in rows]
    if _is_for_layout(table, cells):  # As a row, its paragraphs would all become one.
        for tag in (table, *rows, *itertools.chain(*cells)):
            tag.name = "div"
        return
    for inner in table.find_all("table"):
        if inner.name == "table":
            _flatten(inner)
    tall: dict[int, tuple[Tag | None, int]] = {}  # By column: a cell, and the row where it ends.
    for number, (row, own) in enumerate(zip(rows, cells, strict=True)):
        if row.parent is not rows[number - 1].parent:  # No cell reaches out of its head or body.
            tall.clear()
        column, waiting = 0, own[::-1]
        while (is_covered := tall.get(column, (None, 0))[1] > number) or waiting:
            if is_covered:
                label = tall[column][0]
                filler = copy.copy(label) if label else page.new_tag("td")
                filler.attrs = {}
                row.insert(row.index(waiting[-1]) if waiting else len(row), filler)
                column += 1
                continue
            cell = waiting.pop()
            height = _number(cell, "rowspan") or len(rows)
            label = cell if height > 1 and is_label(cell.text) else None
            for nth in range(min(_number(cell, "colspan") or 1, WIDEST_SPAN)):
                tall[column] = None if nth else label, number + height
                column += 1


def _is_for_layout(table: Tag, rows: Sequence[Sequence[Tag]]) -> bool:
    """A table with others or headings inside holds data if it is a grid of short cells."""
    cells = list(itertools.chain(*rows))
    if len(cells) < 2 or table.get("role") == "presentation":
        return True
    return table.find([*HEADINGS, "table"]) is not None and (
        sum(len(row) > 1 for row in rows) < 2 or any(map(_holds_a_section, cells))
    )


def _holds_a_section(cell: Tag) -> bool:
    text, heading = cell.get_text(strip=True), cell.find(HEADINGS)
    return len(text) > LONGEST_CELL or bool(heading and heading.get_text(strip=True) != text)


def _flatten(table: Tag) -> None:
    """Write a table that is in a cell as one line: commas part its cells, and semicolons rows."""
    for tag in table.find_all(["tr", "td", "th"]):
        if tag.find_next_sibling(["tr", "td", "th"]):
            words = [text for text in tag.find_all(string=True) if text.strip()]
            for last in words[-1:]:
                last.replace_with(last.rstrip() + (";" if tag.name == "tr" else ","))
    for tag in (table, *table.find_all(["table", "tr", "td", "th"])):
        tag.name = "div"


def _number(tag: Tag, attribute: str) -> int:
    value = str(tag.get(attribute, ""))
    return int(value) if value.isdecimal() and len(value) < 10 else 1
