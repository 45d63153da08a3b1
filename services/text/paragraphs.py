"""The § rule. Citations depend on it, so a change needs a new version and a migration."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from services.text.characters import length
from services.text.formats import Format
from services.text.structured import text_values

RULE_VERSION = 1
WIDEST_WRAPPED_LINE = 100

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
HEADING = re.compile(r" {0,3}#{1,6}(\s|$)")
UNDERLINE = re.compile(r" {0,3}(=+|-{2,})\s*$")
LIST_ITEM = re.compile(r"\s*+([-*+]|(?P<number>\d{1,9})[.)])[^\S\r\n]")
TABLE_RULE = re.compile(r"(?=[^|]*+\|)(?=[^-]*+-)[-|:\s]++$")
FENCE = re.compile(r" {0,3}(`{3,}+)(?!.*`)")  # Not ~~~, which novels use between scenes.


@dataclass(frozen=True)
class Paragraph:
    text: str  # As written, trimmed.
    line: int  # Where it starts in the file, from 1.
    pointer: str | None = None  # For a value of a structured file.


def paragraphs(content: str, file_format: Format) -> list[Paragraph]:
    """The first is §1."""
    if file_format is Format.STRUCTURED and (values := text_values(content)) is not None:
        return [Paragraph(value.text.strip(), value.line, value.pointer) for value in values]
    markdown = MarkdownBreaks() if file_format is Format.MARKDOWN else None
    found: list[tuple[int, list[str]]] = []
    for first_line, block in _blocks(content.removeprefix("\ufeff")):
        unwrapped = any(map(is_wide, block))
        marked = list(markdown.in_block(block)) if markdown else [False] * len(block)
        for position, line in enumerate(block):
            if position == 0 or unwrapped or marked[position] or line[0] in "\u3000\t":
                found.append((first_line + position, []))
            found[-1][1].append(line)
    return [Paragraph("".join(lines).strip(), number) for number, lines in found]


def _blocks(content: str) -> Iterator[tuple[int, list[str]]]:
    number = 1
    for blank, group in itertools.groupby(LINE.findall(content), lambda line: not line.strip()):
        lines = list(group)
        if not blank:
            yield number, lines
        number += len(lines)


def is_wide(line: str) -> bool:
    # Its start is enough to tell, and composing a long run of accents takes quadratic time.
    composed = unicodedata.normalize("NFC", line.rstrip()[: 10 * WIDEST_WRAPPED_LINE])
    return length(composed, han_counts=2) > WIDEST_WRAPPED_LINE


class MarkdownBreaks:
    """Which lines Markdown starts a § at. Give it a file's blocks in order: fences span them."""

    def __init__(self) -> None:
        self._open_fence = ""

    def in_block(self, block: list[str]) -> Iterator[bool]:
        after_whole_line = in_list = in_table = False
        for position, (line, following) in enumerate(zip(block, [*block[1:], ""], strict=True)):
            if self._is_code(line):
                yield after_whole_line
                after_whole_line = in_table = False
                continue
            in_table = in_table or ("|" in line and bool(TABLE_RULE.match(following)))
            whole_line = in_table or line.lstrip().startswith("|") or bool(HEADING.match(line))
            item = LIST_ITEM.match(line)
            # As in CommonMark, a wrapped line that happens to begin "1605. " starts no list.
            starts_item = item is not None and (
                int(item["number"] or 1) == 1 or position == 0 or in_list or after_whole_line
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
