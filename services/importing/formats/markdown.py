"""Converts HTML to Markdown that is easy to search: one line per paragraph, and few escapes."""

import re
import textwrap
from collections.abc import Callable

from bs4.element import CData, NavigableString, Tag
from markdownify import ATX, MarkdownConverter

from services.errors import Message
from services.importing.archives import dropped
from services.importing.sources import as_destination
from services.reasons import Reason
from services.text.characters import HAN

# Word processors often split an emphasised phrase into several runs. Emphasis is first written as
# control characters, which are stripped from all input, so that adjacent runs can be joined without
# touching the author's own asterisks.
ITALIC, BOLD = "\1\2", "\3\4"
SEAM = re.compile("\2( *)\1|\4( *)\3")
ASTERISKS = str.maketrans(dict.fromkeys(ITALIC, "*") | dict.fromkeys(BOLD, "**"))
RAISED = str.maketrans("0123456789+-−=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ")
LOWERED = str.maketrans("0123456789+-−=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")

INVISIBLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\u00ad\ufeff]")
WRAP_IN_HAN = re.compile(f"(?<=[{HAN}])\n(?=[{HAN}])")
BLANK_LINES = re.compile(r"\n(?:[^\S\n]*\n)+")
FALSE_MARKUP = re.compile(r"^(?=#{1,6}(\s|$)|```)", re.MULTILINE)
HEADINGS = {f"h{level}" for level in range(1, 7)}


class MarkdownWriter(MarkdownConverter):  # type: ignore[misc]
    """A converter that also collects the <note> elements that `mark_notes` has marked."""

    def __init__(self, leads_to_page: Callable[[str], bool]) -> None:
        super().__init__(heading_style=ATX, escape_asterisks=False, escape_underscores=False)
        self._leads_to_page = leads_to_page
        self.notes: dict[str, str] = {}
        self._images = 0

    def write(self, page: Tag) -> str:
        return _finished(self.process_tag(page))

    def losses(self) -> list[Message]:
        return dropped(self._images, Reason.IMAGES_DROPPED)

    def process_text(self, el: NavigableString, parent_tags: set[str]) -> str:
        # An XML declaration or a processing instruction.
        if el.PREFIX and not isinstance(el, CData):
            return ""
        text = INVISIBLE.sub("", super().process_text(el, parent_tags))
        if "pre" in parent_tags:
            return text
        text = WRAP_IN_HAN.sub("", text).replace("\n", " ")
        follows_break = isinstance(el.previous_sibling, Tag) and el.previous_sibling.name == "br"
        return text.lstrip(" ") if follows_break else text

    def convert_p(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if "_inline" not in parent_tags and not el.find([*HEADINGS, "pre"]):
            text = FALSE_MARKUP.sub(r"\\", text.strip(" "))
        return str(super().convert_p(el, text, parent_tags))

    def convert_em(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return _emphasised(text, ITALIC, needless=bool(parent_tags & {"em", "i", "_noformat"}))

    def convert_b(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        already_bold = {"b", "strong", "th", "_noformat", *HEADINGS}
        return _emphasised(text, BOLD, needless=bool(parent_tags & already_bold))

    convert_i = convert_cite = convert_em
    convert_strong = convert_b

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Keep only links to the web or to imported files. Any other would lead nowhere."""
        href = str(el.get("href", ""))
        if text.strip() and self._leads_to_page(href):
            return text.replace(text.strip(), f"[{text.strip()}]({as_destination(href)})", 1)
        is_external = href.startswith(("http://", "https://", "mailto:"))
        return str(super().convert_a(el, text, parent_tags)) if is_external else text

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        self._images += 1
        return ""

    convert_image = convert_img

    def convert_strike(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return str(self.convert_s(el, text, parent_tags))

    def convert_blockquote(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if "_inline" in parent_tags:
            return f" {text} "
        # Leave blank lines unquoted. A line of just ">" would not separate paragraphs when they are
        # numbered.
        return f"\n\n{textwrap.indent(text.strip(), '> ')}\n\n"

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if not text.strip():
            return ""
        bullet = f"{el['value']}. " if el.has_attr("value") else "- "
        if bullet[0].isalpha():  # Markdown has no lettered lists, so each item is a paragraph.
            return f"{bullet}{text.strip()}\n\n"
        return bullet + textwrap.indent(text.strip(), " " * len(bullet)).lstrip() + "\n"

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Write raised and lowered digits in Unicode, so that 10² does not become 102."""
        digits = RAISED if el.name == "sup" else LOWERED
        return text.translate(digits) if all(ord(one) in digits for one in text.strip()) else text

    convert_sub = convert_sup

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        text = re.sub(r"[ \n]+", " ", text).replace("|", r"\|")
        return str(super().convert_td(el, text, parent_tags))

    convert_th = convert_td

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"|{text}\n"

    def convert_table(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Use the first row as the header, since Markdown has no table without one."""
        lines = text.strip().split("\n")
        rows = [number for number, line in enumerate(lines) if line.startswith("|")]
        if rows:
            bars = max(lines[row].count("|") - lines[row].count(r"\|") for row in rows)
            header = lines[rows[0]]
            padding = " |" * (bars - header.count("|") + header.count(r"\|"))
            lines[rows[0]] = f"{header}{padding}\n|{' --- |' * (bars - 1)}"
        return "\n\n" + "\n".join(lines) + "\n\n"

    def convert_noteref(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"[^{el['label']}]"

    def convert_note(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        body = textwrap.indent(_finished(text), "    ").strip()
        self.notes[str(el["label"])] = f"[^{el['label']}]: {body}"
        return ""

    def convert_unseen(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return ""

    convert_title = convert_template = convert_noscript = convert_rt = convert_rp = convert_unseen


def _emphasised(text: str, marks: str, *, needless: bool) -> str:
    if needless or "\n\n" in text or not text.strip():
        return text
    words = text.strip()  # Markdown wants any space outside the marks.
    return text.replace(words, f"{marks[0]}{words}{marks[1]}", 1)


def _finished(text: str) -> str:
    for _ in (ITALIC, BOLD):  # Joining runs of one style can make runs of the other adjacent.
        text = SEAM.sub(r"\1\2", text)
    return BLANK_LINES.sub("\n\n", text.translate(ASTERISKS)).strip(" \n")
