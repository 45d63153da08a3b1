"""Pairs the fences of a Markdown file, so that a stray one turns no chapter into code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from services.text.sentences import Span

# What may stand before a line's own words: indentation, and the marks of quotes, items and notes.
MARGIN = r"^[ \t>]*+(?:(?:[-*+]|\d{1,9}[.)]|\[\^[^\]\s]{1,100}\]:)[ \t][ \t>]*+){0,9}+"
FENCE = re.compile(rf"{MARGIN}(?P<fence>`{{3,}}+(?!.*`)|~{{3,}}+)(?P<info>.*)", re.MULTILINE)
INDENT = re.compile(r"^[ \t>]*+(?=\S)", re.MULTILINE)
HASH = re.compile(r"^[ \t>]*+#", re.MULTILINE)
ENDS_IN_A_BLANK_LINE = re.compile(r"\n[^\S\n]*\n\Z")
ENDS_IN_AN_INTRODUCTION = re.compile(r"(?:[:：]|^#.*)[^\S\n]*\n\Z", re.MULTILINE)
FILLED_NEXT_LINE = re.compile(r"\n[^\S\n]*+\S")

Mark = re.Match[str]


class Fences(NamedTuple):
    code: list[Span]
    strays: list[Span]  # The fences that open no code, and the `#` of comments between them.


def pair_fences(content: str) -> Fences:
    found = Fences([], [])
    marks = list(FENCE.finditer(content)) if "```" in content or "~~~" in content else []
    opening, inside = None, list[Mark]()
    for mark, may_open in zip(marks, reversed(list(_may_open(content, marks))), strict=True):
        if opening is None and may_open:
            opening, inside = mark, []
        elif opening is None:
            found.strays.append(mark.span("fence"))
        elif not _closes(mark, opening):
            inside.append(mark)
        else:
            found.code.append((opening.start(), mark.end()))
            if not _is_indented_alike(content, opening, mark):
                found.strays.extend(one.span("fence") for one in (opening, *inside, mark))
                comments = HASH.finditer(content, opening.end(), mark.start())
                found.strays.extend((one.end() - 1, one.end()) for one in comments)
            opening = None
    found.strays.extend(one.span("fence") for one in ([opening, *inside] if opening else ()))
    found.strays.sort()
    return found


def _may_open(content: str, marks: list[Mark]) -> Iterator[bool]:
    """From the last to the first, say whether each is closed later, and is no scene break."""
    longest_closer, next_tildes = {"`": 0, "~": 0}, None
    for mark in reversed(marks):
        sign, length = mark["fence"][0], len(mark["fence"])
        is_break = sign == "~" and _is_scene_break(content, mark, next_tildes)
        yield longest_closer[sign] >= length and not is_break
        if not mark["info"].strip():
            longest_closer[sign] = max(longest_closer[sign], length)
        next_tildes = mark if sign == "~" else next_tildes


def _is_scene_break(content: str, mark: Mark, following: Mark | None) -> bool:
    """Tildes open code if they name a language, or if they stand apart and hug what they hold."""
    if info := mark["info"].strip():
        return "~" in info
    above = _above(content, mark)
    stands_apart = ENDS_IN_A_BLANK_LINE.search(above) or ENDS_IN_AN_INTRODUCTION.search(above)
    return (
        not stands_apart
        or not FILLED_NEXT_LINE.match(content, mark.end())
        or following is None
        or ENDS_IN_A_BLANK_LINE.search(_above(content, following)) is not None
    )


def _above(content: str, mark: Mark) -> str:
    """A file starts as if after a blank line."""
    return f"\n\n{content[max(0, mark.start() - 200) : mark.start()]}"


def _closes(mark: Mark, opening: Mark) -> bool:
    is_bare = mark["fence"].startswith(opening["fence"]) and not mark["info"].strip()
    return is_bare and _column(mark) < _column(opening) + 4


def _is_indented_alike(content: str, opening: Mark, closing: Mark) -> bool:
    """A line that is indented less would end the item or the quote that the code is in."""
    column = _column(opening)
    indents = INDENT.finditer(content, opening.end(), closing.end()) if column else ()
    return all(len(indent[0].expandtabs(4)) >= column for indent in indents)


def _column(mark: Mark) -> int:
    return len(mark.string[mark.start() : mark.start("fence")].expandtabs(4))
