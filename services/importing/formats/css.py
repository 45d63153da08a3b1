"""Applies a page's CSS and layout: removes what is hidden, and rewrites the rest as plain tags."""

import copy
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bs4 import BeautifulSoup, Tag
from soupsieve import SelectorSyntaxError

from services.importing.formats.markdown import HEADINGS
from services.importing.formats.tables import is_label
from services.text.headings import ROMAN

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

HIDING = {"display": {"none"}, "visibility": {"hidden", "collapse"}, "mso-hide": {"all"}}
DECLARATION = re.compile(
    r"(?:^|;)\s*+(display|visibility|mso-hide)\s*+:\s*+([\w-]++)([^;]*+)", re.IGNORECASE
)
UP_TO_A_BRACE = re.compile(r"([^{}]*+)([{}]|\Z)")
SCREEN = re.compile(r"(?:^|,)\s*+(?:only\s++)?(?:screen|all)\s*+(?:,|$)", re.IGNORECASE)
SELECTOR = re.compile(r"(?:[^,(\[]++|\([^)]*+\)?|\[[^\]]*+\]?)++")
SPECIFICITY = re.compile("#"), re.compile(r"[.\[:]"), re.compile(r"(?:^|[\s>+~])[a-zA-Z]")
OF_ATTRIBUTE, INLINE = (-1,), (1000,)  # Specificities below and above any selector's.


def class_styles(css: str) -> dict[str, str]:
    """Map each class that has a simple selector, such as `.c1`, to its CSS declarations.

    Word processors export bold and italic text as such classes.
    """
    styles: dict[str, str] = defaultdict(str)
    for rule in COMMENT.sub("", css).split("}"):
        selectors, _, declarations = rule.rpartition("{")
        for selector in selectors.rpartition(";")[2].split(","):
            if found := CLASS_SELECTOR.fullmatch(selector):
                styles[found[1]] += f"{declarations};"
    return dict(styles)


def simplify(page: BeautifulSoup, linked_styles: dict[str, str]) -> None:
    """Rewrite a page's styles, lists and tables with the tags that Markdown can express."""
    styles = linked_styles | class_styles("".join(tag.text for tag in page.find_all("style")))
    for tag in page.find_all(True):
        if _is_page_number(tag):
            tag.name = "unseen"
        elif tag.name in CONTAINERS:
            tag.name = "div"
        elif tag.name == "span":
            _emphasise(page, tag, styles)
        elif tag.name == "ol":
            number = _number(tag, "start")
            for item in tag.find_all("li", recursive=False):
                number = _number(item, "value") if item.has_attr("value") else number
                item["value"] = _list_label(number, str(tag.get("type")))
                number += 1
        elif tag.name == "table":
            _unmerge_cells(page, tag)
        elif tag.name in ("p", "li", "td", "font", "label") and tag.attrs:
            _strike(page, tag, styles)


def _is_page_number(tag: Tag) -> bool:
    """Say whether a tag holds only a printed page number.

    The tag's text is checked too, because some programs leave a page marker's tag unclosed.
    """
    kind = str([tag.get(name) for name in ("epub:type", "role", "class")]) if tag.attrs else ""
    return bool(PAGE_MARKER.search(kind) and PAGE_NUMBER.fullmatch(tag.get_text(strip=True)))


def _list_label(number: int, kind: str) -> str:
    if kind.lower() == "a" and 0 < number <= 26:
        return chr(ord(kind) + number - 1)
    if kind.lower() == "i" and 0 < number < len(ROMAN):
        return ROMAN[number] if kind == "I" else ROMAN[number].lower()
    return str(number)


def _style_of(tag: Tag, styles: dict[str, str]) -> str:
    declared = [styles.get(name, "") for name in tag.get_attribute_list("class")]
    return ";".join([*declared, str(tag.get("style", ""))])


def _strike(page: BeautifulSoup, tag: Tag, styles: dict[str, str]) -> None:
    """Wrap a struck-through block's contents in <s>, since Markdown strikes only inline text."""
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


def _unmerge_cells(page: BeautifulSoup, table: Tag) -> None:
    """Split a table's merged cells so that each row has every column, as Markdown requires."""
    rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
    cells = [row.find_all(["td", "th"], recursive=False) for row in rows]
    # In a Markdown row, a cell's paragraphs would be joined into one.
    if _is_for_layout(table, cells):
        for tag in (table, *rows, *itertools.chain(*cells)):
            tag.name = "div"
        return
    for inner in table.find_all("table"):
        if inner.name == "table":
            _flatten(inner)
    # For each column: the cell that spans rows there, and the row at which the span ends.
    tall: dict[int, tuple[Tag | None, int]] = {}
    for number, (row, own) in enumerate(zip(rows, cells, strict=True)):
        if row.parent is not rows[number - 1].parent:  # A rowspan ends with its <thead> or <tbody>.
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
    """Say whether a table only lays out a page, rather than holding data in short cells."""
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
    """Flatten a nested table into one line, separating cells with "," and rows with ";"."""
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


class Declaration(NamedTuple):
    """A CSS declaration that hides or shows an element.

    Instances sort in cascade order, so the greatest declaration of each property wins.
    """

    is_important: bool
    specificity: tuple[int, ...]
    position: int
    name: str
    hides: bool


Rule = tuple[str, Declaration]  # A selector and one of its declarations.


def rules_of(css: str) -> list[Rule]:
    """Parse the CSS rules that hide or show elements, keeping those that apply on every screen."""
    rules, preludes = list[Rule](), list[str]()
    for text, brace in UP_TO_A_BRACE.findall(COMMENT.sub("", css)):
        if brace == "{":
            preludes.append(text.rpartition(";")[2].replace("<!--", "").strip())
        elif preludes:
            selectors = preludes.pop()
            if DECLARATION.search(text) and all(map(_always_applies, preludes)):
                for selector in map(str.strip, SELECTOR.findall(selectors)):
                    specificity = tuple(len(kind.findall(selector)) for kind in SPECIFICITY)
                    rules += ((selector, one) for one in _declarations(text, specificity))
    return rules


def is_for_screens(sheet: Tag) -> bool:
    """Say whether a <style> or a <link> applies on every screen, judging by its `media`."""
    return bool(SCREEN.search(str(sheet.get("media") or "all")))


def _always_applies(prelude: str) -> bool:
    return prelude.startswith("@layer") or bool(SCREEN.search(prelude.removeprefix("@media")))


def _declarations(block: str, specificity: tuple[int, ...]) -> Iterator[Declaration]:
    for name, value, rest in DECLARATION.findall(block.lower()):
        yield Declaration("important" in rest, specificity, 0, name, value in HIDING[name])


def remove_hidden(
    pages: Mapping[str, BeautifulSoup], linked_rules: Mapping[str, list[Rule]]
) -> list[str]:
    """Remove the hidden elements and return their text. Call this after `mark_notes`.

    A hidden footnote is kept if visible text refers to it. A footnote that only hidden text refers
    to is removed.
    """
    removed = []
    for path, page in pages.items():
        sheets = filter(is_for_screens, page.find_all("style"))
        rules = [*linked_rules.get(path, ()), *rules_of("".join(tag.text for tag in sheets))]
        for tag in _hidden(page, rules):
            for note in tag.find_all("note"):
                tag.insert_after(note)
            removed.append(tag.get_text(" "))
            tag.clear()
            if tag.name not in ("td", "th"):  # An empty cell keeps the others in their columns.
                tag.extract()
    called = {str(call["label"]) for page in pages.values() for call in page.find_all("noteref")}
    notes = (note for page in pages.values() for note in page.find_all("note"))
    return removed + [note.extract().get_text(" ") for note in notes if note["label"] not in called]


def _hidden(page: BeautifulSoup, rules: list[Rule]) -> Iterator[Tag]:
    """Yield the hidden elements, the innermost first."""
    tags, applied = page.find_all(True), dict[tuple[int, str], Declaration]()

    def apply(tag: Tag, declaration: Declaration) -> None:
        key = id(tag), declaration.name
        applied[key] = max(declaration, applied.get(key, declaration))

    for tag in tags:
        if tag.has_attr("hidden") and tag["hidden"] != "until-found":
            apply(tag, Declaration(False, OF_ATTRIBUTE, 0, "display", True))
        for position, declaration in enumerate(_declarations(str(tag.get("style", "")), INLINE)):
            apply(tag, declaration._replace(position=position))
    for position, (selector, declaration) in enumerate(rules):
        for tag in _selected(page, selector):
            apply(tag, declaration._replace(position=position))
    hidden = {key for (key, _), declaration in applied.items() if declaration.hides}
    return (tag for tag in reversed(tags) if id(tag) in hidden and not _is_shown_later(tag))


def _selected(page: BeautifulSoup, selector: str) -> list[Tag]:
    try:
        # In an EPUB, `[epub|type]` means the attribute that the parser calls "epub:type".
        return page.select(selector.replace("[epub|", r"[epub\:"))
    except (SelectorSyntaxError, NotImplementedError):
        # Browsers also skip selectors that they cannot parse.
        return []


def _is_shown_later(tag: Tag) -> bool:
    """Say whether a hidden element should be imported anyway.

    That is true of a whole page that a script would reveal, a footnote, an equation's MathML, and a
    selected <option>.
    """
    is_equation = tag.name == "math" or (
        tag.math is not None and tag.math.text.strip() == tag.text.strip()
    )
    is_chosen = tag.name == "option" and tag.has_attr("selected")  # A closed drop-down shows it.
    return is_equation or is_chosen or tag.name in ("html", "body", "note")
