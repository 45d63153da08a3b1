"""Finds what a Markdown file does not display: front matter, comments and Base64 image data.

Comments (`%% %%` and `<!-- -->`) are called asides here. The module also pairs code fences, so that
an unmatched fence does not turn the rest of a chapter into code.
"""

import bisect
import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from services.text import front_matter
from services.text.chunks import Span

# What may precede a line's text: indentation, `>`, list markers and footnote labels.
MARGIN = r"^[ \t>]*+(?:(?:[-*+]|\d{1,9}[.)]|\[\^[^\]\s]{1,100}\]:)[ \t][ \t>]*+){0,9}+"
FENCE = re.compile(rf"{MARGIN}(?P<fence>`{{3,}}+(?!.*`)|~{{3,}}+)(?P<info>.*)", re.MULTILINE)
INDENT = re.compile(r"^[ \t>]*+(?=\S)", re.MULTILINE)
HASH = re.compile(r"^[ \t>]*+#", re.MULTILINE)
ENDS_IN_A_BLANK_LINE = re.compile(r"\n[^\S\n]*\n\Z")
ENDS_IN_AN_INTRODUCTION = re.compile(r"(?:[:：]|^#.*)[^\S\n]*\n\Z", re.MULTILINE)
FILLED_NEXT_LINE = re.compile(r"\n[^\S\n]*+\S")

FenceMatch = re.Match[str]

INLINE_DATA = (
    r"data:[\w.+-]{1,60}/[\w.+=;-]{1,200};base64,[\w+/=%-]*+"
    r"(?:\r?\n[\w+/=]{40,}+|\r?\n[\w+/=]++(?=[)>\"]))*+"  # It may be wrapped.
)
BASE64_DATA = re.compile(INLINE_DATA, re.ASCII)
PICTURE = re.compile(
    rf"!\[(?P<caption>[^\[\]]*+)\]\(<?{INLINE_DATA}[^()\r\n]*+\)?"
    rf"|^\[[^\[\]]*+\]: *+<?{INLINE_DATA}>?"
    rf"|<img\b(?=[^<>]*+>)[^<>]*?{INLINE_DATA}[^<>]*+>|{INLINE_DATA}",
    re.ASCII | re.MULTILINE,
)
# Inline code is matched too, so that a comment marker inside code is skipped.
ASIDE_MARK = re.compile(
    r"(?<!`)(?P<ticks>`{1,3}+)(?!`)[^\r\n]{1,1000}?(?<!`)(?P=ticks)(?!`)|(?P<mark>%%|<!--)"
)
ENDS_IN_A_MARGIN = re.compile(rf"{MARGIN}\Z", re.MULTILINE)
BLANK_LINE = re.compile(r"\n[^\S\n]*+\n|\Z")
ASIDE_CLOSERS = {"%%": "%%", "<!--": "-->"}


class Fences(NamedTuple):
    code: list[Span]
    # The fences that start no code block, and the `#` of code comments between such fences.
    strays: list[Span]


def pair_fences(content: str) -> Fences:
    """Find the fenced code in a file, and the stray fences that open none."""
    found = Fences([], [])
    marks = list(FENCE.finditer(content)) if "```" in content or "~~~" in content else []
    opening, inside = None, list[FenceMatch]()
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


def _may_open(content: str, marks: list[FenceMatch]) -> Iterator[bool]:
    """For each fence, from last to first, say whether it can open a code block.

    It can if a later fence closes it and it is not a scene break.
    """
    longest_closer, next_tildes = {"`": 0, "~": 0}, None
    for mark in reversed(marks):
        sign, length = mark["fence"][0], len(mark["fence"])
        is_break = sign == "~" and _is_scene_break(content, mark, next_tildes)
        yield longest_closer[sign] >= length and not is_break
        if not mark["info"].strip():
            longest_closer[sign] = max(longest_closer[sign], length)
        next_tildes = mark if sign == "~" else next_tildes


def _is_scene_break(content: str, mark: FenceMatch, following: FenceMatch | None) -> bool:
    """Say whether a line of tildes is a scene break rather than a code fence.

    A real fence names a language, or has no blank line between itself and its code.
    """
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


def _above(content: str, mark: FenceMatch) -> str:
    """Return the text just before a fence. A file starts as if after a blank line."""
    return f"\n\n{content[max(0, mark.start() - 200) : mark.start()]}"


def _closes(mark: FenceMatch, opening: FenceMatch) -> bool:
    is_bare = mark["fence"].startswith(opening["fence"]) and not mark["info"].strip()
    return is_bare and _column(mark) < _column(opening) + 4


def _is_indented_alike(content: str, opening: FenceMatch, closing: FenceMatch) -> bool:
    """Say whether every line of a code block is indented at least as far as the opening fence.

    A line with less indentation would end the enclosing list item or quote.
    """
    column = _column(opening)
    indents = INDENT.finditer(content, opening.end(), closing.end()) if column else ()
    return all(len(indent[0].expandtabs(4)) >= column for indent in indents)


def _column(mark: FenceMatch) -> int:
    return len(mark.string[mark.start() : mark.start("fence")].expandtabs(4))


def without_inline_data(text: str) -> str:
    """Return the text with an ellipsis in place of each picture's Base64."""
    return BASE64_DATA.sub("data:…", text)


def picture_spans(content: str) -> Iterator[Span]:
    """Yield the spans of each image that is embedded as Base64, leaving out its caption."""
    for picture in PICTURE.finditer(content) if ";base64," in content else ():
        if picture["caption"]:
            yield picture.start(), picture.start("caption")
            yield picture.end("caption"), picture.end()
        else:
            yield picture.span()


def hidden_spans(content: str, code: Sequence[Span]) -> list[Span]:
    """List what is hidden in a Markdown file, by where it starts. The spans may overlap."""
    body = front_matter.length(content)
    return sorted([(0, body), *picture_spans(content), *_asides(content, body, code)])


def _asides(content: str, body: int, code: Sequence[Span]) -> Iterator[Span]:
    """Yield the spans of the comments that have a closing marker.

    A comment may contain a blank line only if the comment starts a line or directly follows another
    comment.
    """
    if not any(mark in content for mark in ASIDE_CLOSERS):
        return
    last_closer = {mark: content.rfind(closer) for mark, closer in ASIDE_CLOSERS.items()}
    position, last_end, blank_line, unclosed = body, -10, 0, dict.fromkeys(ASIDE_CLOSERS, 0)
    while found := ASIDE_MARK.search(content, position):
        (start, position), mark = found.span(), found["mark"]
        if not mark or last_closer[mark] < position or is_inside(code, start):
            continue
        if blank_line < position and (blank := BLANK_LINE.search(content, position)):
            blank_line = blank.start()
        follows_an_aside = start == last_end or (start - 1 == last_end and content[last_end] == " ")
        may_go_on = follows_an_aside or ENDS_IN_A_MARGIN.search(content, max(0, start - 40), start)
        if not may_go_on and start < unclosed[mark]:
            continue
        end = content.find(ASIDE_CLOSERS[mark], position, len(content) if may_go_on else blank_line)
        if end < 0:
            unclosed[mark] = blank_line
        else:
            position = last_end = end + len(ASIDE_CLOSERS[mark])
            yield start, position


def is_inside(spans: Sequence[Span], offset: int) -> bool:
    """Say whether an offset is in one of the spans, which are in order and do not overlap."""
    after = bisect.bisect(spans, (offset, sys.maxsize))
    return after > 0 and offset < spans[after - 1][1]


def shown_spans(paragraphs: Sequence[Span], hidden: Sequence[Span]) -> Iterator[list[Span]]:
    """For each paragraph, yield the parts of it that are not hidden."""
    upcoming, hidden_until = 0, 0
    for start, stop in paragraphs:
        parts = []
        while upcoming < len(hidden) and hidden[upcoming][0] < stop:
            parts.append((max(start, hidden_until), hidden[upcoming][0]))
            hidden_until = max(hidden_until, hidden[upcoming][1])
            upcoming += 1
        parts.append((max(start, hidden_until), stop))
        yield [(first, last) for first, last in parts if first < last]
