"""Splits a file into numbered paragraphs (§), or a structured (JSON) file into its text values.

The way that files are split is called the § rule. Citations depend on it, so changing the rule
needs a new `RULE_VERSION` and a migration.
"""

import itertools
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

from services.text.characters import UNSTORABLE, length
from services.text.paths import Format

LONGEST_POINTER = 500
TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*+:)?|[{}\[\],]|\r\n?|\n')

RULE_VERSION = 1
WIDEST_WRAPPED_LINE = 100

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
FILLED_LINE = re.compile(r"[^\r\n]++[\r\n]?")
# A run of non-blank lines. Group 1 matches only if the run has more than one line.
BLOCK = re.compile(r"(?<![^\r\n])[^\S\r\n]*+\S[^\r\n]*+((?:\r\n?+|\n)[^\S\r\n]*+\S[^\r\n]*+)*+")
# After NFC, one character fills at most six columns, so a shorter line is never too wide.
MAY_BE_WIDE = re.compile(r"[^\r\n]{17,}")
# These characters may be over one column wide.
MAY_FILL_MORE_COLUMNS = re.compile("[^\0-\u033f\u2000-\u206f]")
SHORT_LINES = re.compile(rf"(?:.{{0,{WIDEST_WRAPPED_LINE}}}+(?:\n++|\Z))*+")
# A `|`, or a line that starts with Markdown markup or an indent. Starting with a single character
# class makes the search fast.
MAY_BE_MARKED = re.compile(r"[|\r\n](?:(?<=\|)|[\t\u3000]|[^\S\r\n]*+(?:[*+#=`\d]|-(?![^\s-])))")
HEADING = re.compile(r" {0,3}#{1,6}(\s|$)")
UNDERLINE = re.compile(r" {0,3}(=+|-{2,})\s*$")
LIST_ITEM = re.compile(r"\s*+([-*+]|(?P<number>\d{1,9})[.)])[^\S\r\n]")
TABLE_RULE = re.compile(r"(?=[^|]*+\|)(?=[^-]*+-)[-|:\s]++$")
FENCE = re.compile(r" {0,3}(`{3,}+)(?!.*`)")  # Not ~~~, which novels use between scenes.


@dataclass(frozen=True)
class TextValue:
    text: str
    line: int
    pointer: str  # As in RFC 6901.
    span: tuple[int, int]  # Of the string in the source, with its quotes.


@dataclass
class Container:
    step: str | int  # The key or index that is being read.
    is_under_id: bool

    @property
    def hides_its_value(self) -> bool:
        return self.is_under_id or (isinstance(self.step, str) and _names_an_id(self.step))


def text_values(source: str) -> list[TextValue] | None:
    """List the string values that are neither blank nor ids. Return None if it is not JSON."""
    return list(each_text_value(source)) if is_json(source) else None


def each_text_value(source: str) -> Iterator[TextValue]:
    """Yield the text values of a source that is known to be JSON."""
    for token, line, inside in text_strings(source):
        yield TextValue(_text_of(token["string"]), line, _pointer(inside[1:]), token.span("string"))


def text_strings(source: str) -> Iterator[tuple[re.Match[str], int, list[Container]]]:
    """Yield each string that is a text value, with its line and the containers around it."""
    line = 1
    inside = [Container("", is_under_id=False)]  # The first entry is a dummy for the top level.
    for token in TOKEN.finditer(source):
        string, colon = token.groups()
        if colon:
            inside[-1].step = _text_of(string)
            line += colon.count("\n")
        elif string:
            if _text_of(string).strip() and not inside[-1].hides_its_value:
                yield token, line, inside
        elif (sign := token[0]) == ",":
            if isinstance(inside[-1].step, int):
                inside[-1].step += 1
        elif sign in "{[":
            inside.append(Container("" if sign == "{" else 0, inside[-1].hides_its_value))
        elif sign in "}]":
            inside.pop()
        else:
            line += 1


def _text_of(string: str) -> str:
    if "\\" not in string:
        return string[1:-1]
    # Escapes can encode NUL or lone surrogates.
    return UNSTORABLE.sub("\ufffd", json.loads(string))


def _pointer(inside: list[Container]) -> str:
    """Write a JSON pointer, cut short so that long keys or deep nesting cannot outgrow the text."""
    steps = (
        str(one.step)[:LONGEST_POINTER].replace("~", "~0").replace("/", "~1") for one in inside[:50]
    )
    return "".join(f"/{step}" for step in steps)[:LONGEST_POINTER]


def _names_an_id(key: str) -> bool:
    return key == "id" or key.endswith(("Id", "_id"))


def is_json(source: str) -> bool:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    try:
        json.loads(source.removeprefix("\ufeff"), parse_int=str, parse_constant=refuse)
    except (ValueError, RecursionError):
        return False
    return True


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str  # As written, trimmed.
    line: int  # Where it starts in the file, from 1.
    pointer: str | None = None  # For a value of a structured file.


def paragraphs(content: str, file_format: Format) -> list[Paragraph]:
    """Split a file into its paragraphs. The first is §1."""
    return list(each_paragraph(content, file_format))


def each_paragraph(content: str, file_format: Format) -> Iterator[Paragraph]:
    """Yield a file's paragraphs without holding them all in memory."""
    if file_format is Format.STRUCTURED and is_json(content):
        for value in each_text_value(content):
            yield Paragraph(value.text.strip(), value.line, value.pointer)
        return
    content, line, last = content.removeprefix("\ufeff"), 1, 0
    for start, stop in _spans(content, file_format):
        passed, last = content[last:start], start
        line += passed.count("\n") + passed.count("\r") - passed.count("\r\n")
        yield Paragraph(content[start:stop].strip(), line)


def paragraph_spans(content: str, file_format: Format) -> Iterator[tuple[int, int]]:
    """Yield where each paragraph's text is, in a file that is not read as JSON."""
    skipped = content.startswith("\ufeff")
    for start, stop in _spans(content[skipped:], file_format):
        lines = content[skipped + start : skipped + stop]
        start += skipped + len(lines) - len(lines.lstrip())
        yield start, start + len(lines.strip())


def have_more_paragraphs(files: Sequence[tuple[str, Format]], most: int) -> bool:
    """Say whether `files` have more than `most` paragraphs in total.

    Counting stops at `most` + 1.
    """
    # Each paragraph starts a line or a JSON string, so counting line endings and quotes gives a
    # quick upper bound.
    if sum(1 + sum(map(content.count, '\r\n"')) for content, _ in files) <= most:
        return False
    found = itertools.chain.from_iterable(
        text_strings(content)
        if file_format is Format.STRUCTURED and is_json(content)
        else _spans(content.removeprefix("\ufeff"), file_format)
        for content, file_format in files
    )
    return next(itertools.islice(found, most, None), None) is not None


def _spans(content: str, file_format: Format) -> Iterator[tuple[int, int]]:
    """Yield where each paragraph's lines start and stop."""
    markdown = MarkdownBreaks() if file_format is Format.MARKDOWN else None
    for block in BLOCK.finditer(content):
        start, stop = block.span()
        if block.lastindex is None and "`" not in block[0]:  # One line, and no fence.
            yield start, stop
            continue
        unwrapped = _has_a_wide_line(block[0])
        if unwrapped or MAY_BE_MARKED.search(f"\n{block[0]}"):
            # Include the last line's ending, because the Markdown patterns match it.
            lines, copy = itertools.tee(FILLED_LINE.finditer(content, start, stop + 1))
            texts = (line[0] for line in copy)
            marks = markdown.in_block(texts) if markdown else (False for _ in texts)
            for line, marked in zip(lines, marks, strict=True):
                if line.start() > start and (unwrapped or marked or line[0][0] in "\u3000\t"):
                    yield start, line.start()
                    start = line.start()
        yield start, stop


def _has_a_wide_line(lines: str) -> bool:
    if not MAY_FILL_MORE_COLUMNS.search(lines) and SHORT_LINES.fullmatch(lines.replace("\r", "\n")):
        return False
    return any(is_wide(line[0]) for line in MAY_BE_WIDE.finditer(lines))


def is_wide(line: str) -> bool:
    """Say whether a line is too wide to belong to a hard-wrapped paragraph."""
    # Check only the line's start, since normalizing a long run of accents takes quadratic time.
    composed = unicodedata.normalize("NFC", line.rstrip()[: 10 * WIDEST_WRAPPED_LINE])
    return length(composed, han_counts=2) > WIDEST_WRAPPED_LINE


class MarkdownBreaks:
    """Finds the lines at which Markdown markup starts a new paragraph.

    Pass the blocks of lines in file order, because a code fence can span several blocks.
    """

    def __init__(self) -> None:
        self._open_fence = ""

    def in_block(self, block: Iterable[str]) -> Iterator[bool]:
        after_whole_line = in_list = in_table = False
        pairs = itertools.pairwise(itertools.chain(block, [""]))
        for position, (line, following) in enumerate(pairs):
            if (self._open_fence or "`" in line) and self._is_code(line):
                yield after_whole_line
                after_whole_line = in_table = False
                continue
            in_table = in_table or ("|" in line and bool(TABLE_RULE.match(following)))
            whole_line = in_table or line.lstrip().startswith("|") or bool(HEADING.match(line))
            item = LIST_ITEM.match(line)
            # As in CommonMark, a wrapped line that happens to begin "1605. " starts no list.
            starts_item = item is not None and (
                in_list or position == 0 or after_whole_line or int(item["number"] or 1) == 1
            )
            yield whole_line or starts_item or after_whole_line
            in_list = in_list or starts_item
            after_whole_line = whole_line or bool(UNDERLINE.match(line))

    def _is_code(self, line: str) -> bool:
        fence = FENCE.match(line)
        if not self._open_fence:
            self._open_fence = fence[1] if fence else ""
            return fence is not None
        if fence and fence[1].startswith(self._open_fence) and not line[fence.end() :].strip():
            self._open_fence = ""
        return True
