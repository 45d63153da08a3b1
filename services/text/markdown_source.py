"""Prepares a Markdown file for the parser, so that it is read as its writer meant it.

CommonMark would join lines that Pasaje numbers as separate paragraphs, read an indented paragraph
as code, and let a stray code fence or HTML tag swallow a chapter. So the parser's input is built
paragraph by paragraph, with placeholders for the characters that would mislead it.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from services.text.chunks import Span
from services.text.hidden import MARGIN, hidden_spans, is_inside, pair_fences, shown_spans
from services.text.layout import spliced
from services.text.paragraphs import LIST_ITEM, TABLE_RULE, UNDERLINE, is_wide

LONGEST_TO_STYLE = 50_000
CODE_INDENT = 4
MOST_PADDING = 16

# Unicode keeps these code points for a program's own use.
MASKABLE, MASKS = "<[~`#", "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
MASK, UNMASK = str.maketrans(MASKABLE, MASKS), str.maketrans(MASKS, MASKABLE)

LINE_MARK = r"[^\S\n]*+(?:[-+](?!\S)|\d++[.)]|[-=]++[^\S\n]*+$)"
STARTS_WITH_MARKUP = re.compile(LINE_MARK, re.MULTILINE)
# Starting with a single character class makes the search fast. Two trailing spaces are markup too:
# they force a line break.
MAY_HAVE_MARKUP = re.compile(
    rf"[*_`\[<&\\~|#>\n](?:(?<!\n)|{LINE_MARK}|(?<=  \n)|(?<=  \r\n))", re.MULTILINE
)
MAY_BE_UNDERLINED = re.compile(r"\r?\n {0,3}[-=]")
NOT_INDENT = re.compile("[^ \t]")
NOTE = re.compile(r"^[ \t]*+\[\^(?P<label>[^\]\s]{1,100})\]:", re.MULTILINE)
ADDRESS = r"(?:<|[a-z]++://|mailto:|www\.|\.{0,2}/|#|[!-~]*?\w\.[a-z]{2,4}(?![^\s#?]))"
MISLEADING = re.compile(
    # HTML that starts a line, unless it is an address or a style with words after it.
    rf"{MARGIN}<(?![\w+.-]++[:@][^\s<>]*+>"
    r"|(?:[bius]|em|strong|su[bp]|code|del|mark|ins|kbd|br)>[ \t]*+\S)"
    # A speaker's line, which looks like the definition of a link that has no address.
    rf"|{MARGIN}\[(?=[^\^\[\]][^\[\]]*+\]:(?!\s*+{ADDRESS}))"
    # One tilde, which means "about" or a drawn-out sound more often than it strikes out.
    r"|(?<!~)~(?!~)",
    re.MULTILINE,
)
# A no-break or full-width space after a heading or list marker, as some keyboards type it.
OTHER_SPACE_AFTER_A_MARK = re.compile(r"\A(?P<mark>#{1,6}|[-*+]|\d{1,9}[.)])[\u00a0\u3000]")
STRONG = re.compile(r"\*\*(?P<words>[^\s*][^*\n]{0,500}+)\*\*")
WIDE_PUNCTUATION_AT_AN_END = re.compile(r"\A[“‘「『（《【]|[”’」』）》】：，。！？；、]\Z")
RULE_UNDER_LINES = re.compile(r"\A(?:.++\n){2,}? {0,3}(?P<rule>-{3,}+|={3,}+)\Z")


class ParserInput(NamedTuple):
    """The parser's input for one paragraph."""

    margin: str  # The line breaks and the indentation before it.
    text: str
    parts: list[Span]  # Where the text comes from, in the file.
    is_plain: bool = False  # It has no markup, so the parser need not read it.


def sources(content: str, paragraphs: Sequence[Span]) -> Iterator[ParserInput]:
    """Yield the parser's input for each paragraph."""
    content = re.sub(r"\r(?!\n)", "\n", content.replace("\ufeff", " ", content[:1] == "\ufeff"))
    code, strays = pair_fences(content)
    masks = [(span, content[slice(*span)].translate(MASK)) for span in strays]
    content = spliced(content, masks)
    in_list = may_be_code = is_plain = False
    previous, end, columns = "", 0, 0
    shown = shown_spans(paragraphs, hidden_spans(content, code))
    for (start, stop), parts in zip(paragraphs, shown, strict=True):
        gap, end = content[end:start], stop
        text = content[start:stop]
        if parts != [(start, stop)]:
            parts = _trimmed(content, parts)
            text = "".join(content[first:last] for first, last in parts)
        if not text:
            yield ParserInput("", "", [])
            continue
        indent = NOT_INDENT.sub("", gap[gap.rfind("\n") + 1 :])
        is_deep = len(indent.expandtabs(CODE_INDENT)) >= CODE_INDENT
        is_next_line, is_fenced = gap.count("\n") == 1, is_inside(code, start)
        if "|" in previous and not columns and _is_table_rule(text):
            columns = text.count("|")
        # The parser would pad a far shorter row with empty cells, each of which takes time.
        if not is_next_line or text.count("|") <= columns // MOST_PADDING:
            columns = 0
        goes_on = is_next_line and (
            columns
            or is_inside(code, start - len(gap))
            or (UNDERLINE.match(text) and not is_wide(previous))
            or _ends_open_markup(text, previous)
        )
        is_indented_code = is_deep and may_be_code and "\t" not in indent
        if is_deep and not (in_list or is_fenced or is_indented_code):
            indent = ""
            text = text.replace("#", "#".translate(MASK), text[0] == "#")  # A comment in code.
        elif not is_deep and not is_fenced:
            in_list = bool((in_list and indent) or LIST_ITEM.match(text) or NOTE.match(text))
        may_be_code = is_indented_code or (not is_deep and text.endswith((":", "：")))
        margin = ("\n" if goes_on else "\n\n") + indent
        previous = text
        was_plain, touches_code = is_plain, is_fenced or is_inside(code, stop - 1)
        is_plain = not (indent or touches_code or goes_on) and _is_plain(text, content, stop)
        if not is_plain:
            yield ParserInput(margin, _masked(text), parts)
        elif was_plain:
            yield ParserInput("", "", parts, is_plain=True)
        else:
            # A dummy paragraph, which ends any open list.
            yield ParserInput(margin, "x", parts, is_plain=True)


def _is_plain(text: str, content: str, stop: int) -> bool:
    if len(text) > LONGEST_TO_STYLE:
        return True
    may_be_underlined = MAY_BE_UNDERLINED.match(content, stop)
    return not (may_be_underlined or STARTS_WITH_MARKUP.match(text) or MAY_HAVE_MARKUP.search(text))


def _ends_open_markup(line: str, previous: str) -> bool:
    """Say whether a line closes a link or bold text that the § before it opened.

    This happens when a long URL makes one line of a wrapped paragraph too wide. Each line then
    counts as a separate paragraph (§), even in the middle of a link.
    """
    ends_a_link = "](" in line.partition("[")[0] and "[" in previous.rpartition("]")[2]
    return ends_a_link or bool(line.count("**") % 2 and previous.count("**") % 2)


def _is_table_rule(text: str) -> bool:
    return TABLE_RULE.match(text.lstrip("> ")) is not None


def _trimmed(content: str, parts: list[Span]) -> list[Span]:
    """Leave out the white space that a hidden part leaves at either end."""
    filled = [at for at, (start, stop) in enumerate(parts) if not content[start:stop].isspace()]
    parts = parts[filled[0] : filled[-1] + 1] if filled else []
    if parts:
        start, stop = parts[0]
        parts[0] = stop - len(content[start:stop].lstrip()), stop
        start, stop = parts[-1]
        parts[-1] = start, start + len(content[start:stop].rstrip())
    return parts


def _masked(text: str) -> str:
    """Replace the characters that would mislead the parser, keeping the text's length."""
    if "\n" in text and (ruled := RULE_UNDER_LINES.match(text)):
        # Several lines above `---` or `===` are a paragraph and a scene break, not a heading.
        text = text[: ruled.start("rule")] + "*" * len(ruled["rule"])
    if not text.isascii():
        text = OTHER_SPACE_AFTER_A_MARK.sub(r"\g<mark> ", text)
        text = STRONG.sub(_with_letters_at_its_ends, text)
    return MISLEADING.sub(lambda found: found[0][:-1] + found[0][-1].translate(MASK), text)


def _with_letters_at_its_ends(strong: re.Match[str]) -> str:
    """Mask Chinese punctuation at the ends of bold text, where CommonMark would want a space."""
    return f"**{WIDE_PUNCTUATION_AT_AN_END.sub('字', strong['words'])}**"
