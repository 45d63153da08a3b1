"""What is printed on a PDF's pages beside its text: watermarks, running heads and page numbers."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from services.importing.formats.pdf_lines import Line, is_speaker
from services.importing.formats.pdf_tables import full_rows
from services.text.headings import CHAPTER

NUMBER = re.compile(r"\d{1,6}")
ROMAN = "(?=[ivxl])(?:xl|l?x{0,3})(?:ix|iv|v?i{0,3})"
NUMERAL = rf"(?:\d{{1,4}}|{ROMAN}|[〇零一二三四五六七八九十百]{{1,6}})"
BARE_NUMBER = re.compile(rf"\W*+(\d{{1,4}}|{ROMAN})\W*+")
PAGE_NUMBER = re.compile(
    rf"(?i)\W*+(?:(?P<label>page|p[aá]gina|p[aá]g\.?|p\.|第)\s*+|[A-Z\d]{{1,2}}[-–])?"
    rf"(?P<number>{NUMERAL})(?:\s*+[页頁])?"
    rf"(?:[\s，,]*+(?P<total>of|de|/\s*+共?|共)\s*+{NUMERAL}(?:\s*+[页頁])?)?\W*+"
)
MARGIN = 0.15  # Of a page's height.
DEEPEST_FOOT = 0.35  # TeX leaves much of a large sheet empty below the page number.


def watermarks(pages: Sequence[Sequence[Line]], body_size: float) -> set[Line]:
    """Find the lines that have two signs of one. Any sign alone may be a title's or a label's."""
    times = Counter(_stamp(line) for lines in pages for line in lines)
    found = set()
    for lines in filter(None, pages):
        letters = Counter[int]()
        for line in lines:
            letters[line.angle] += len(line.text)
        usual = max(letters, key=lambda angle: (angle % 90 == 0, letters[angle]))
        for line in lines:
            is_large, is_turned = line.size >= 1.8 * body_size, line.angle != usual
            if not (is_large or is_turned or line.is_pale):
                continue
            is_repeated = times[_stamp(line)] > max(1, len(pages) / 2)
            if is_turned:
                is_mark = is_large or is_repeated or line.is_pale
            elif is_large:
                is_amid = MARGIN < line.place < 0.7
                is_faint = line.is_pale and line.size >= 3 * body_size and len(lines) > 4
                is_mark = _covers_text(line, lines) or (is_amid and (is_repeated or is_faint))
            else:
                is_mark = is_repeated and MARGIN < line.place < 1 - MARGIN
            if is_mark:
                found.add(line)
        slanted = Counter(line.text.strip() for line in lines if line.angle % 90)
        found.update(line for line in lines if line.angle % 90 and slanted[line.text.strip()] > 2)
    stamps = set(map(_stamp, found))
    return {line for lines in pages for line in lines if stamps and _stamp(line) in stamps}


def _stamp(line: Line) -> tuple[str, float, int]:
    return line.text.strip(), line.size, round(line.height)


def _covers_text(mark: Line, lines: Sequence[Line]) -> bool:
    return len(mark.text.strip()) > 1 and any(
        line.size < mark.size
        and 0 <= line.height - mark.height < 0.6 * mark.size
        and min(line.right, mark.right) - max(line.left, mark.left) > mark.size
        for line in lines
    )


def running_heads(pages: Sequence[Sequence[Line]], body_size: float) -> set[Line]:
    """Lines at a height in the margin where most say the same as on other pages, or count pages."""
    by_height = defaultdict[int, list[Line]](list)
    for lines in filter(None, pages):
        for line in _at_the_edges(lines):
            if line.size <= 1.15 * body_size or (line.place < 0.5 and _page_number(line)):
                by_height[round(line.height)].append(line)
    at_height = Counter(round(line.height) for lines in pages for line in lines)
    found = set()
    for height, lines in by_height.items():
        times = Counter(form for line in lines for form in set(_forms(line)))
        repeated = [line for line in lines if any(times[form] > 1 for form in _forms(line))]
        if 2 * len(repeated) > at_height[height]:
            found.update(lines)
        found.update(filter(_is_plainly_a_page_number, lines))
    return found


def _at_the_edges(lines: Sequence[Line]) -> list[Line]:
    heights = sorted({round(line.height) for line in lines})
    edges = {*heights[:2], *heights[-2:]}
    gap = heights[1] - heights[0] if heights[1:] else lines[0].page_width

    def is_a_foot(line: Line) -> bool:
        is_last = round(line.height) == heights[0] and line.place < DEEPEST_FOOT
        if is_last and _page_number(line):
            return gap > 1.5 * line.size
        return is_last and gap > 2.5 * line.size and line.place < 1.5 * MARGIN

    in_tables = full_rows(lines)
    return [
        line
        for line, below in itertools.zip_longest(lines, lines[1:])
        if round(line.height) in edges
        and (not MARGIN < line.place < 1 - MARGIN or is_a_foot(line))
        and line not in in_tables
        and not (below and is_speaker(line, below))
    ]


def _page_number(line: Line) -> re.Match[str] | None:
    return PAGE_NUMBER.fullmatch(line.text.strip())


def _is_plainly_a_page_number(line: Line) -> bool:
    """Whether it is one even though no other page has its like."""
    found = _page_number(line)
    if not found:
        return False
    if found["label"] or (line.place < MARGIN / 2 and BARE_NUMBER.fullmatch(found[0])):
        return True
    return line.place < 0.5 and found["number"] in (str(line.page), "i")


def _forms(line: Line) -> Iterator[str]:
    """As it is, and with each number as its distance from the page's."""
    text = line.text.strip()
    yield text
    for number in () if CHAPTER.fullmatch(text) else NUMBER.finditer(text):
        yield f"{text[: number.start()]}{int(number[0]) - line.page:+}{text[number.end() :]}"
    # At the top, numerals in capitals or in Chinese are more often a chapter's.
    if _page_number(line) and (line.place < 0.5 or text.islower()):
        yield "a page number"
    for one, other in itertools.pairwise(line.pieces):
        if other.left - one.right > 5 * line.size:  # The title beside it may change on each page.
            numbers = (NUMBER.fullmatch(piece.text.strip()) for piece in (one, other))
            yield from (f"{int(number[0]) - line.page:+}" for number in numbers if number)
