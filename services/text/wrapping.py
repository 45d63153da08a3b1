"""Makes changes to a text so that each hard-wrapped paragraph stays one paragraph.

When paragraphs are numbered, one line that is too wide turns every line of its block into a
separate paragraph, and a line that is left blank splits a paragraph in two. Either would shift the
paragraph numbers that citations use.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from services.text import front_matter, markdown
from services.text.characters import HAN, LINE_ENDING, length
from services.text.chunks import Span
from services.text.elements import find_all
from services.text.layout import Layout, Splice, spliced
from services.text.paragraphs import HEADING, LINE, TABLE_RULE, WIDEST_WRAPPED_LINE, is_wide
from services.text.paths import Format, extension

PROSE = {"md", "txt", "rst", ""}  # In other files, such as CSV, a line break means something.
NARROWEST = 60
RUN_OF_LINES = re.compile(r"(?<![^\r\n])(?:[^\S\r\n]*+\S[^\r\n]*+(?:\r\n|\r|\n|\Z))++")
# What precedes a line's text: Markdown's `>` for quotes, indentation, and a list marker.
MARGIN = re.compile(r"(?P<quote>(?: {0,3}> ?)*+)(?P<indent> *+(?:(?:[-*+]|\d{1,9}[.)]) ++)?)")
# Where a line may be wrapped: at a space or between Chinese characters, unless the next line would
# then start like a list item or a heading.
BREAK = re.compile(
    r"(?<=[^\s\\]) ++(?![-*+]+(?:\s|$)|[#>|=\s]|\d{1,9}[.)](?:\s|$)|```|~~~|$)"
    rf"|(?<=[{HAN}])(?<![「『（《\u3000])(?=[{HAN}])(?=\w)"
)


class WrappedText:
    def __init__(self, layout: Layout, path: str, file_format: Format) -> None:
        self._layout, self._content, self._format = layout, layout.content, file_format
        self._is_prose = extension(path) in PROSE

    def with_splices(self, splices: Sequence[Splice]) -> str:
        """Apply the splices, which are in order, and wrap the lines that become too wide."""
        if not self._is_prose:
            return spliced(self._content, splices)
        return spliced(self._content, itertools.starmap(self._rewrapped, self._runs(splices)))

    def _runs(self, splices: Sequence[Splice]) -> Iterator[tuple[Span, Sequence[Splice]]]:
        """Group the splices by their run of lines. One splice may join several runs."""
        runs, index = (found.span() for found in RUN_OF_LINES.finditer(self._content)), 0
        run = next(runs, None)
        while index < len(splices):
            first, (start, stop) = index, splices[index][0]
            while index == first or (index < len(splices) and splices[index][0][0] < stop):
                stop, index = max(stop, splices[index][0][1]), index + 1
                while run and run[0] <= stop:
                    if run[1] > start:
                        start, stop = min(start, run[0]), max(stop, run[1])
                    run = next(runs, None)
            yield (start, stop), splices[first:index]

    def _rewrapped(self, span: Span, splices: Sequence[Splice]) -> Splice:
        old, new = self._content[slice(*span)], spliced(self._content, splices, span)
        ending = LINE_ENDING.search(old.strip())
        if ending is None:
            return span, new
        only_words_go = not any(LINE_ENDING.search(text) for _, text in splices)
        if only_words_go and _is_one_run(old) and new.strip() and not _is_one_run(new):
            new = "".join(RUN_OF_LINES.findall(new))
        if any(map(is_wide, LINE.findall(new))) and (width := self._width(span)):
            new = RUN_OF_LINES.sub(lambda run: self._wrapped(run[0], width, ending[0]), new)
        return span, new

    def _width(self, span: Span) -> int | None:
        """Find the width that a stretch was wrapped at, if it has a hard-wrapped paragraph."""
        layout = self._layout
        text = self._content[slice(*span)]
        if any(map(is_wide, LINE.findall(text))):
            return None
        first = layout.paragraph_at(span[1] - len(text.lstrip()))
        indexes = range(first - 1, layout.paragraph_at(span[1] - 1))
        if any(index in self._verbatim for index in indexes):
            return None
        wrapped = [layout.texts[at] for at in indexes if LINE_ENDING.search(layout.texts[at])]
        widths = [_columns(line) for one in wrapped for line in LINE_ENDING.split(one)]
        return min(max(NARROWEST, *widths), WIDEST_WRAPPED_LINE) if widths else None

    @cached_property
    def _verbatim(self) -> set[int]:
        """The indexes of the paragraphs that are code or front matter."""
        spans, body = self._layout.spans, front_matter.length(self._content)
        return {
            index
            for index, elements in enumerate(markdown.parse(self._content, spans))
            if spans[index][0] < body or any(find_all(elements, "pre"))
        }

    def _wrapped(self, run: str, width: int, ending: str) -> str:
        lines = LINE.findall(run)[:-1]
        if len(lines) == 1 or "```" in run:
            return run
        has_table = any(map(TABLE_RULE.match, lines))

        def must_stay_whole(line: str) -> bool:
            is_row = line.lstrip().startswith("|") or (has_table and "|" in line)
            return self._format is Format.MARKDOWN and (is_row or bool(HEADING.match(line)))

        return "".join(
            _broken(line, width, ending) if is_wide(line) and not must_stay_whole(line) else line
            for line in lines
        )


def _is_one_run(text: str) -> bool:
    return RUN_OF_LINES.fullmatch(text) is not None


def _columns(text: str) -> int:
    return length(text, han_counts=2)


def _broken(line: str, width: int, ending: str) -> str:
    """Break a line into several, each as full as the width allows."""
    margin = MARGIN.match(line)
    assert margin is not None
    indent = (margin["quote"] + " " * len(margin["indent"]))[: NARROWEST // 2]
    pieces: list[str] = []
    start, fits = 0, None
    words_end = len(line.rstrip())
    breaks = (found.span() for found in BREAK.finditer(line, margin.end() + 1, words_end))
    for place in itertools.chain(breaks, [(words_end, words_end)]):
        room = width - len(indent) if pieces else width
        if fits and _columns(line[start : place[0]]) > room:
            pieces.append(line[start : fits[0]])
            start = fits[1]
        fits = place
    return (ending + indent).join([*pieces, line[start:]])
