"""Removes what an HTML page hides by an attribute or by CSS."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bs4 import BeautifulSoup, Tag
from soupsieve import SelectorSyntaxError

from services.importing.formats.styling import COMMENT

HIDING = {"display": {"none"}, "visibility": {"hidden", "collapse"}, "mso-hide": {"all"}}
DECLARATION = re.compile(
    r"(?:^|;)\s*+(display|visibility|mso-hide)\s*+:\s*+([\w-]++)([^;]*+)", re.IGNORECASE
)
UP_TO_A_BRACE = re.compile(r"([^{}]*+)([{}]|\Z)")
SCREEN = re.compile(r"(?:^|,)\s*+(?:only\s++)?(?:screen|all)\s*+(?:,|$)", re.IGNORECASE)
SELECTOR = re.compile(r"(?:[^,(\[]++|\([^)]*+\)?|\[[^\]]*+\]?)++")
SPECIFICITY = re.compile("#"), re.compile(r"[.\[:]"), re.compile(r"(?:^|[\s>+~])[a-zA-Z]")
OF_ATTRIBUTE, INLINE = (-1,), (1000,)  # Specificities below and above any selector's.


class Declaration(NamedTuple):
    """Of those for one property of an element, the greatest applies."""

    is_important: bool
    specificity: tuple[int, ...]
    position: int
    name: str
    hides: bool


Rule = tuple[str, Declaration]  # With its selector.


def rules_of(css: str) -> list[Rule]:
    """Read the rules that hide or show something on any screen."""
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
    """Say whether a <style> or a <link> applies on any screen."""
    return bool(SCREEN.search(str(sheet.get("media") or "all")))


def _always_applies(prelude: str) -> bool:
    return prelude.startswith("@layer") or bool(SCREEN.search(prelude.removeprefix("@media")))


def _declarations(block: str, specificity: tuple[int, ...]) -> Iterator[Declaration]:
    for name, value, rest in DECLARATION.findall(block.lower()):
        yield Declaration("important" in rest, specificity, 0, name, value in HIDING[name])


def remove_hidden(
    pages: Mapping[str, BeautifulSoup], linked_rules: Mapping[str, list[Rule]]
) -> list[str]:
    """Remove the hidden elements, after the notes are marked, and return their text.

    A note that is hidden until it is called stays. One that only hidden text calls goes.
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
    except (SelectorSyntaxError, NotImplementedError):  # A browser skips what it cannot read, too.
        return []


def _is_shown_later(tag: Tag) -> bool:
    """Say whether it is a whole page that waits for a script, a note, or an equation's source."""
    is_equation = tag.name == "math" or (
        tag.math is not None and tag.math.text.strip() == tag.text.strip()
    )
    is_chosen = tag.name == "option" and tag.has_attr("selected")  # Its closed menu shows it.
    return is_equation or is_chosen or tag.name in ("html", "body", "note")
