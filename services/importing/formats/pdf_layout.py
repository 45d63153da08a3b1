"""Where a PDF's paragraphs end, from the places of its lines."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from services.importing.formats.pdf_lines import BULLET, ENDS_A_SENTENCE, HYPHEN, Line, is_speaker
from services.text.characters import HAN

NUMBERED = re.compile(r"\d{1,3}[.)]\s")
FIRST_WORD = re.compile(f"[^\\s{HAN}-]*+.?[^\\w\\s]*+")
WIDEST_LEADING = 2.6  # Times the type's size. Double spacing is about 2.3.


class Layout:
    def __init__(self, lines: Sequence[Line], body_size: float) -> None:
        self._lines, self._body_size = lines, body_size
        by_left = defaultdict[int, list[float]](list)
        for line in lines:
            by_left[round(line.left)].append(line.right)
        self._right_edges = {left: _edge(rights) for left, rights in by_left.items()}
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
        """Small type at the foot of a page comes after the paragraph that it would interrupt."""
        lines = list(self._tables_put_off(list(self._notes_put_off())))
        paragraph = lines[:1]
        for above, line, below in zip(lines, lines[1:], [*lines[2:], None], strict=False):
            if self._starts_a_paragraph(above, line, below):
                yield paragraph
                paragraph = []
            paragraph.append(line)
        if paragraph:
            yield paragraph

    def _tables_put_off(self, lines: Sequence[Line]) -> Iterator[Line]:
        """A table that stands in the middle of a sentence comes after its paragraph."""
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

    def _notes_put_off(self) -> Iterator[Line]:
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
            return False  # One line, in two pieces.
        if above.page != line.page and _opens_a_page_afresh(above, line, below):
            return True
        if not ENDS_A_SENTENCE.search(above.text):
            if line.size <= 1.12 * self._body_size and is_speaker(above, line):
                return True
            is_title = line.size > 1.12 * self._body_size
            if is_title or line.text[0].islower():
                return False
            return self._ends_early(above, line, spare=6)
        if self._ends_early(above, line) or NUMBERED.match(line.text):
            return True
        neighbours = [one for one in (above, below) if one and one.page == line.page]
        return any(0.8 < (line.left - one.left) / line.size < 6 for one in neighbours)

    def _ends_early(self, above: Line, line: Line, spare: float = 0.8) -> bool:
        """Whether the next line's first word would have fitted, with so many ems to spare."""
        word = FIRST_WORD.match(line.text)
        width = (line.right - line.left) * len(word[0] if word else "") / len(line.text)
        edge = self._right_edges[round(above.left)]
        if edge is None:  # Too few lines start there to tell: take the margins to be equal.
            edge = above.page_width - min(self._left_edges[above.page])
        return above.right + 1.15 * width + spare * line.size < edge


def _opens_a_page_afresh(above: Line, line: Line, below: Line | None) -> bool:
    """A page's end hides the space between paragraphs, so an indent or a name must show it."""
    if line.text[0].islower():
        return False
    if below and is_speaker(line, below):
        return True
    is_next_column = line.right < above.left
    if abs(line.left - above.left) > 6 * line.size and not is_next_column:
        return True
    return line.text.isupper() and not above.text.isupper() and len(line.text) <= 40


def _edge(rights: list[float]) -> float | None:
    """Where the long lines end, if several do so together."""
    rights.sort(reverse=True)
    longest = rights[len(rights) // 20 :][:3]
    return longest[0] if len(longest) == 3 and longest[2] > 0.95 * longest[0] else None
