"""What a file has that no reader is shown: front matter, asides and the data of pictures."""

import bisect
import re
import sys
from collections.abc import Iterator, Sequence

from services.text import front_matter
from services.text.fences import MARGIN
from services.text.sentences import Span

INLINE_DATA = (
    r"data:[\w.+-]{1,60}/[\w.+=;-]{1,200};base64,[\w+/=%-]*+"
    r"(?:\r?\n[\w+/=]{40,}+|\r?\n[\w+/=]++(?=[)>\"]))*+"  # It may be wrapped.
)
DATA = re.compile(INLINE_DATA, re.ASCII)
PICTURE = re.compile(
    rf"!\[(?P<caption>[^\[\]]*+)\]\(<?{INLINE_DATA}[^()\r\n]*+\)?"
    rf"|^\[[^\[\]]*+\]: *+<?{INLINE_DATA}>?"
    rf"|<img\b(?=[^<>]*+>)[^<>]*?{INLINE_DATA}[^<>]*+>|{INLINE_DATA}",
    re.ASCII | re.MULTILINE,
)
# Inline code is matched too, so that a mark in it is passed over.
ASIDE_MARK = re.compile(
    r"(?<!`)(?P<ticks>`{1,3}+)(?!`)[^\r\n]{1,1000}?(?<!`)(?P=ticks)(?!`)|(?P<mark>%%|<!--)"
)
ENDS_IN_A_MARGIN = re.compile(rf"{MARGIN}\Z", re.MULTILINE)
BLANK_LINE = re.compile(r"\n[^\S\n]*+\n|\Z")
CLOSES = {"%%": "%%", "<!--": "-->"}


def without_inline_data(text: str) -> str:
    """Return the text with an ellipsis in place of each picture's Base64."""
    return DATA.sub("data:…", text)


def picture_spans(content: str) -> Iterator[Span]:
    """Yield all of each picture that is written in Base64, except its caption."""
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
    """An aside may pass a blank line if it starts a line. If it is never closed, it is text."""
    if not any(mark in content for mark in CLOSES):
        return
    last_closer = {mark: content.rfind(closer) for mark, closer in CLOSES.items()}
    position, last_end, blank_line, unclosed = body, -10, 0, dict.fromkeys(CLOSES, 0)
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
        end = content.find(CLOSES[mark], position, len(content) if may_go_on else blank_line)
        if end < 0:
            unclosed[mark] = blank_line
        else:
            position = last_end = end + len(CLOSES[mark])
            yield start, position


def is_inside(spans: Sequence[Span], offset: int) -> bool:
    """The spans are in order, and do not overlap."""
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
