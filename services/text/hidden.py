"""What a file has that no reader is shown: front matter, asides and the data of pictures."""

import bisect
import re
import sys
from collections.abc import Iterator, Sequence

from services.text import front_matter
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
ASIDE_MARK = re.compile(r"`[^`\r\n]++`|(?P<mark>%%|<!--|-->)")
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


def hidden_spans(content: str, paragraphs: Sequence[Span], code: Sequence[Span]) -> list[Span]:
    """List what is hidden in a Markdown file, by where it starts. The spans may overlap."""
    body = front_matter.length(content)
    return sorted([(0, body), *picture_spans(content), *_asides(content, body, paragraphs, code)])


def _asides(
    content: str, body: int, paragraphs: Sequence[Span], code: Sequence[Span]
) -> Iterator[Span]:
    """An aside may go on for paragraphs if it starts a line. If it is never closed, it is text."""
    if not any(mark in content for mark in CLOSES):
        return
    last_closer = {mark: content.rfind(closer) for mark, closer in CLOSES.items()}
    position, unclosed = body, dict.fromkeys(CLOSES, 0)
    while found := ASIDE_MARK.search(content, position):
        (start, position), mark = found.span(), found["mark"]
        if mark not in CLOSES or last_closer[mark] < position or is_inside(code, start):
            continue
        first, last = paragraphs[bisect.bisect(paragraphs, (start, len(content))) - 1]
        may_go_on = start == first or content[start - 1] == "\n"
        if not may_go_on and start < unclosed[mark]:
            continue
        end = content.find(CLOSES[mark], position, len(content) if may_go_on else last)
        if end < 0:
            unclosed[mark] = last
        else:
            yield start, (position := end + len(CLOSES[mark]))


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
