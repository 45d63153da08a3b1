"""Finds a PDF's paragraphs, watermarks, running heads and page numbers from where its lines are."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from services.importing.formats.pdf_lines import BULLET, ENDS_A_SENTENCE, HYPHEN, Line, is_speaker
from services.importing.formats.pdf_tables import full_rows
from services.text.characters import HAN
from services.text.headings import CHAPTER

NUMBERED_ITEM = re.compile(r"\d{1,3}[.)]\s")
FIRST_WORD = re.compile(f"[^\\s{HAN}-]*+.?[^\\w\\s]*+")
# The largest line spacing, as a multiple of the font size. Double spacing is about 2.3.
WIDEST_LEADING = 2.6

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
# How far up the page a footer may be, as a share of the page's height. TeX leaves much of a large
# sheet empty below the page number.
DEEPEST_FOOT = 0.35


class PdfLayout:
    """Groups a PDF's lines into paragraphs."""

    def __init__(self, lines: Sequence[Line], body_size: float) -> None:
        self._lines, self._body_size = lines, body_size
        by_left = defaultdict[int, list[float]](list)
        for line in lines:
            by_left[round(line.left)].append(line.right)
        self._right_edges = {left: _right_edge(rights) for left, rights in by_left.items()}
        self._left_edges = {
            page: Counter(round(line.left) for line in on_it)
            for page, on_it in itertools.groupby(lines, lambda line: line.page)
        }
        leadings = Counter(
            round((above.height - line.height) / line.size, 1)
            for above, line in itertools.pairwise(lines)
            if above.page == line.page
            and above.height > line.height
            and not ENDS_A_SENTENCE.search(above.text)
            and not self._ends_early(above, line)
        )
        self._leading = min(max(leadings, key=leadings.__getitem__, default=1.3), WIDEST_LEADING)

    def paragraphs(self) -> Iterator[list[Line]]:
        """Yield the paragraphs. A footnote comes after the paragraph that it would interrupt."""
        lines = list(self._defer_tables(list(self._defer_footnotes())))
        paragraph = lines[:1]
        for above, line, below in zip(lines, lines[1:], [*lines[2:], None], strict=False):
            if self._starts_a_paragraph(above, line, below):
                yield paragraph
                paragraph = []
            paragraph.append(line)
        if paragraph:
            yield paragraph

    def _defer_tables(self, lines: Sequence[Line]) -> Iterator[Line]:
        """Move a table that stands in the middle of a sentence to after its paragraph."""
        waiting: list[Line] = []
        above = None
        for line, below in itertools.zip_longest(lines, lines[1:]):
            is_open = above and not above.rows and not ENDS_A_SENTENCE.search(above.text)
            if line.rows and is_open and below and not below.rows and below.text[0].islower():
                waiting.append(line)
                continue
            if waiting and above and self._starts_a_paragraph(above, line, below):
                yield from waiting
                waiting = []
            yield (above := line)
        yield from waiting

    def _defer_footnotes(self) -> Iterator[Line]:
        waiting: list[Line] = []
        above = None
        for _, on_page in itertools.groupby(self._lines, lambda line: line.page):
            lines = list(on_page)
            end = len(lines)
            while end and lines[end - 1].size < 0.9 * self._body_size and not lines[end - 1].rows:
                end -= 1
            for line in lines[:end]:
                if waiting and (above is None or self._starts_a_paragraph(above, line, None)):
                    yield from waiting
                    waiting = []
                yield (above := line)
            waiting += lines[end:]
        yield from waiting

    def _starts_a_paragraph(self, above: Line, line: Line, below: Line | None) -> bool:
        if above.rows or line.rows:
            return True
        if above.text.endswith(HYPHEN) and line.text[0].islower():
            return False
        if abs(above.size - line.size) > 0.12 * line.size or BULLET.match(line.text):
            return True
        drop = (above.height - line.height) / line.size if above.page == line.page else 0
        if drop > self._leading + 0.25:
            return True
        if above.page == line.page and abs(drop) < 0.5:
            return False  # These are two pieces of the same line.
        if above.page != line.page and _opens_a_page_afresh(above, line, below):
            return True
        if not ENDS_A_SENTENCE.search(above.text):
            if line.size <= 1.12 * self._body_size and is_speaker(above, line):
                return True
            is_title = line.size > 1.12 * self._body_size
            if is_title or line.text[0].islower():
                return False
            return self._ends_early(above, line, spare=6)
        if self._ends_early(above, line) or NUMBERED_ITEM.match(line.text):
            return True
        neighbours = [one for one in (above, below) if one and one.page == line.page]
        return any(0.8 < (line.left - one.left) / line.size < 6 for one in neighbours)

    def _ends_early(self, above: Line, line: Line, spare: float = 0.8) -> bool:
        """Say whether the first word of `line` would have fitted at the end of `above`.

        The word must fit with `spare` ems left over.
        """
        word = FIRST_WORD.match(line.text)
        width = (line.right - line.left) * len(word[0] if word else "") / len(line.text)
        edge = self._right_edges[round(above.left)]
        # Too few lines to find the right edge, so assume equal left and right margins.
        if edge is None:
            edge = above.page_width - min(self._left_edges[above.page])
        return above.right + 1.15 * width + spare * line.size < edge


def _opens_a_page_afresh(above: Line, line: Line, below: Line | None) -> bool:
    """Say whether `line`, the first line of a page, starts a new paragraph.

    There is no vertical gap to measure across pages, so this looks at indentation, speakers' names
    and capitals.
    """
    if line.text[0].islower():
        return False
    if below and is_speaker(line, below):
        return True
    is_next_column = line.right < above.left
    if abs(line.left - above.left) > 6 * line.size and not is_next_column:
        return True
    return line.text.isupper() and not above.text.isupper() and len(line.text) <= 40


def _right_edge(rights: list[float]) -> float | None:
    """Return the text's right edge, or None unless several of the longest lines end together."""
    rights.sort(reverse=True)
    longest = rights[len(rights) // 20 :][:3]
    return longest[0] if len(longest) == 3 and longest[2] > 0.95 * longest[0] else None


def watermarks(pages: Sequence[Sequence[Line]], body_size: float) -> set[Line]:
    """Find the lines that are watermarks.

    A line needs two signs, such as being large, rotated, pale or repeated, because a title or a
    label may have one of them.
    """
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
    """Find the running headers, footers and page numbers.

    These are the margin lines at any height where most lines repeat on other pages or follow the
    page number, and any line that is clearly a page number.
    """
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
    """Say whether a line is a page number, even if no other page has one like it."""
    found = _page_number(line)
    if not found:
        return False
    if found["label"] or (line.place < MARGIN / 2 and BARE_NUMBER.fullmatch(found[0])):
        return True
    return line.place < 0.5 and found["number"] in (str(line.page), "i")


def _forms(line: Line) -> Iterator[str]:
    """Yield the keys by which a line is compared with the lines of other pages.

    One key is the line's text. Others replace a number with its difference from the page number, so
    that "Page 3" on page 3 matches "Page 4" on page 4.
    """
    text = line.text.strip()
    yield text
    for number in () if CHAPTER.fullmatch(text) else NUMBER.finditer(text):
        yield f"{text[: number.start()]}{int(number[0]) - line.page:+}{text[number.end() :]}"
    # At the top of a page, an upper-case or Chinese numeral is usually a chapter number.
    if _page_number(line) and (line.place < 0.5 or text.islower()):
        yield "a page number"
    for one, other in itertools.pairwise(line.pieces):
        # The title beside a page number may change on each page.
        if other.left - one.right > 5 * line.size:
            numbers = (NUMBER.fullmatch(piece.text.strip()) for piece in (one, other))
            yield from (f"{int(number[0]) - line.page:+}" for number in numbers if number)
