"""Extracts the lines of text from a PDF page, with their positions."""

import ctypes
import heapq
import itertools
import math
import re
import statistics
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pypdfium2
import pypdfium2.raw as pdfium

from services.text.characters import is_han, length

# PDFium returns this in place of a hyphen at a line's end and the line break after it.
HYPHEN = "\ufffe"
LINE = re.compile(f"[^\\s{HYPHEN}][^\r\n{HYPHEN}]*+{HYPHEN}?")
WORD = re.compile(r"\S+")
CHARACTER = re.compile(f"\\S{HYPHEN}?")
BULLET = re.compile(r"[•◦▪■●○‣\uf0a7\uf0b7]\s*|[▫◆◇❖⁃∙➢➤►▶✓✔](?:\s+|$)|(?=[✗☑☒])")
ENDS_A_SENTENCE = re.compile(r"[.!?…:。！？：][\"'”’»)\]_*」』）]*+\d{0,3}\s*+$")
SYMBOL_FONT = re.compile(rb"(?i)dings|dingbats|(?<!ui)(?<!math)symbol")
WINGDINGS_MARKS = {0xFB: "✗", 0xFC: "✓", 0xFD: "☒", 0xFE: "☑"}
LINES_PROBED = 5
LONGEST_STAMP = 60  # Characters. A longer line's colour is not looked up.

CharacterRange = tuple[int, int]  # The offsets of a first and a last character in a page's text.


@dataclass(slots=True, eq=False)
class Line:
    """A line of text. Its position is measured with the page rotated so the line is horizontal."""

    text: str
    page: int
    left: float
    right: float
    height: float  # Of its baseline, above the foot of the page.
    size: float
    place: float  # `height` as a share of the page's height.
    page_width: float
    angle: int  # In degrees.
    is_pale: bool
    # True if the line's ends are off its baseline, as when PDFium has merged two lines.
    is_crooked: bool
    # The line's parts, if it has gaps wide enough to separate table cells.
    pieces: Sequence["Line"] = ()
    # The rows of cells, if this object represents a whole table.
    rows: Sequence[Sequence[Sequence["Line"]]] = ()


def lines_of(page: pypdfium2.PdfPage, number: int) -> list[Line]:
    layer = page.get_textpage()
    lines = TextLayer(layer, page.get_bbox(), number).lines()
    layer.close()
    return _with_bullets_attached(lines)


def is_speaker(line: Line, below: Line) -> bool:
    """Say whether a line is a screenplay's speaker: a name indented over the speech."""
    name = line.text.strip()
    is_name = len(name) <= 40 if name.isupper() else len(name) <= 8 and is_han(name[0])
    return (
        is_name
        and line.page == below.page
        and 0.5 < (line.height - below.height) / line.size < 1.6
        and 2.5 < (line.left - below.left) / line.size < 14
    )


class TextLayer:
    """Reads the lines of one page from PDFium, with their positions and sizes."""

    def __init__(self, layer: pypdfium2.PdfTextPage, box: Sequence[float], number: int) -> None:
        self._raw, self._box, self._number = layer.raw, box, number
        self._text: str = layer.get_text_range(errors="replace")
        self._is_one_to_one = len(self._text) == layer.count_chars()
        self._doubles = [ctypes.c_double() for _ in range(2)]
        self._colour = [ctypes.c_uint() for _ in range(4)]
        self._matrix, self._rect = pdfium.FS_MATRIX(), pdfium.FS_RECTF()

    def lines(self) -> list[Line]:
        spans = [
            (found.start(), found.start() + len(found[0].rstrip()) - 1)
            for found in LINE.finditer(self._text)
        ]
        lines = {span: self._line(*span) for span in spans}
        has_gaps = any(len(self._pieces(span, WORD)) > 1 for span in _loosest(lines))
        found: list[Line] = []
        for span, line in lines.items():
            if line.is_crooked:
                found += self._split_by_baseline(span, CHARACTER)
            else:
                found += self._split_by_baseline(span, WORD) if has_gaps else [line]
        return found

    def _line(self, first: int, last: int) -> Line:
        text = self._text[first : last + 1 + self._text.startswith(" \r", last + 1)]
        # Measure at a middle character, since the first may be a drop cap and the last a footnote
        # number.
        middle = first + len(self._text[first : (first + last) // 2 + 1].rstrip()) - 1
        if text[1:2].isspace():
            middle = min(last, max(middle, first + 2))
        if not text[1:2].strip():
            text = self._as_bullet(first, last) + text[1:]
        size, angle = self._size_and_angle(middle)
        left, first_height = self._origin(first, angle)
        _, height = self._origin(middle, angle)
        page_left, foot, page_right, top = _turned_box(self._box, angle)
        place = (height - foot) / (top - foot or 1)
        _, low, right, high = self._character_box(last, angle)
        ends_level = low - 1 < height < high and height - low < size and high - low < 2.5 * size
        is_crooked = abs(first_height - height) > 0.45 * size or not ends_level
        is_pale = len(text) <= LONGEST_STAMP and self._is_pale(middle)
        width = page_left + page_right
        return Line(
            text, self._number, left, right, height, size, place, width, angle, is_pale, is_crooked
        )

    def _split_by_baseline(self, span: CharacterRange, unit: re.Pattern[str]) -> Iterator[Line]:
        """Split a span of text into lines, one for each run of pieces that share a baseline."""
        runs: list[list[tuple[CharacterRange, Line]]] = []
        for part in self._pieces(span, unit):
            piece = self._line(*part)
            if not runs or not is_beside(runs[-1][-1][1], piece):
                runs.append([])
            runs[-1].append((part, piece))
        for run in runs:
            spans, pieces = zip(*run, strict=True)
            whole = (spans[0][0], spans[-1][1])
            yield replace(self._line(*whole), pieces=pieces) if pieces[1:] else pieces[0]

    def _pieces(self, span: CharacterRange, unit: re.Pattern[str]) -> list[CharacterRange]:
        """Split a line at the gaps that are wider than a space between words."""
        units = itertools.pairwise(unit.finditer(self._text, span[0], span[1] + 1))
        size, angle = self._size_and_angle(span[0])
        gaps = {}
        for one, other in units:
            last, following = one.end() - 1, other.start()
            if unit is CHARACTER:
                size, angle = self._size_and_angle(following)
                if self._leaves_the_line(last, following):
                    gaps[last, following] = math.inf
                    continue
            if following > last + 1:
                left, _ = self._origin(following, angle)
                gaps[last, following] = (left - self._character_box(last, angle)[2]) / size
        spaces = [gap for (last, _), gap in gaps.items() if gap < 0.45 or self._is_typed(last + 1)]
        cuts = [at for at, gap in gaps.items() if self._is_wide(at[0], gap, spaces)]
        ends = [span[0], *itertools.chain(*cuts), span[1]]
        return list(zip(ends[::2], ends[1::2], strict=True))

    def _leaves_the_line(self, last: int, following: int) -> bool:
        (size, angle), (next_size, next_angle) = (
            self._size_and_angle(last),
            self._size_and_angle(following),
        )
        (left, height), (next_left, next_height) = (
            self._origin(offset, angle) for offset in (last, following)
        )
        if is_han(self._text[last]) and abs(left - next_left) < 0.3 * size and angle == next_angle:
            return False  # Chinese may be written downwards.
        is_leftward = unicodedata.bidirectional(self._text[last]) in ("R", "AL")
        goes_back = left - next_left > min(size, next_size) and not is_leftward
        goes_down = height - next_height > 0.8 * max(size, next_size)
        return angle != next_angle or goes_back or goes_down or next_size > 2.5 * size

    def _is_wide(self, last: int, gap: float, spaces: Sequence[float]) -> bool:
        """Say whether a gap, measured in ems, separates table cells.

        A narrow gap counts only if it is not a space character and few of the line's `spaces` have
        about the same width.
        """
        if gap > 1.5 or gap < 0.2 or self._is_typed(last + 1):
            return gap > 1.5
        if gap > 0.9 or is_han(self._text[last]):
            return gap > (0.9 if not self._text[last].isalnum() else 0.4)
        return self._has_typed_spaces and sum(abs(gap - one) < 0.06 for one in spaces) < 4

    @cached_property
    def _has_typed_spaces(self) -> bool:
        """Whether the page contains real space characters, which TeX's output does not.

        If the page has them, a gap without a space character is not an ordinary gap between words.
        """
        return any(self._is_typed(found.start()) for found in re.finditer(" ", self._text))

    def _as_bullet(self, first: int, last: int) -> str:
        """Return a line's first character, or "•" if that is a symbol font's bullet."""
        character, font = self._text[first], self._font(first)
        code = ord(character) - 0xF000 * ("\uf000" <= character <= "\uf0ff")
        if b"wingdings" in font.lower() and code in WINGDINGS_MARKS:
            return WINGDINGS_MARKS[code]
        is_formula = "Α" <= character <= "ω" or character in "+−±×=<>≤≥≈≠∈∞√∂∏∑∫([{"
        if SYMBOL_FONT.search(font):
            is_bullet = b"ding" in font.lower() or not (is_formula or character.isdigit())
        elif character == "o":  # Word's second-level bullet is an "o" in Courier.
            is_bullet = b"Courier" in font and b"Courier" not in self._font(last)
        else:  # Symbol fonts have private codes, and TeX's bitmap fonts give 0x88.
            is_bullet = code != ord(character) or character == "\x88"
        return "•" if is_bullet and not BULLET.match(character) else character

    def _index(self, offset: int) -> int:
        if self._is_one_to_one:
            return offset
        units = len(self._text[:offset].encode("utf-16-le")) // 2
        return max(0, int(pdfium.FPDFText_GetCharIndexFromTextIndex(self._raw, units)))

    def _size_and_angle(self, offset: int) -> tuple[float, int]:
        """Return a character's font size and angle. A slight tilt, as in a scan, counts as 0."""
        index, matrix = self._index(offset), self._matrix
        pdfium.FPDFText_GetMatrix(self._raw, index, matrix)
        size = pdfium.FPDFText_GetFontSize(self._raw, index) * math.hypot(matrix.c, matrix.d)
        angle = round(math.degrees(math.atan2(matrix.b, matrix.a)))
        return max(1, round(size * 2) / 2), angle if abs(angle) > 5 else 0

    def _origin(self, offset: int, angle: int) -> tuple[float, float]:
        x, y = self._doubles
        pdfium.FPDFText_GetCharOrigin(self._raw, self._index(offset), x, y)
        return _turned(x.value, y.value, angle)

    def _character_box(self, offset: int, angle: int) -> Sequence[float]:
        rect = self._rect
        pdfium.FPDFText_GetLooseCharBox(self._raw, self._index(offset), rect)
        return _turned_box((rect.left, rect.bottom, rect.right, rect.top), angle)

    def _is_pale(self, offset: int) -> bool:
        """Say whether a character is pale or translucent.

        White does not count as pale, because white text is printed on a dark background.
        """
        if not pdfium.FPDFText_GetFillColor(self._raw, self._index(offset), *self._colour):
            return False
        red, green, blue, opacity = self._colour
        return opacity.value < 160 or 450 < red.value + green.value + blue.value < 750

    def _is_typed(self, offset: int) -> bool:
        return not pdfium.FPDFText_IsGenerated(self._raw, self._index(offset))

    def _font(self, offset: int) -> bytes:
        name = ctypes.create_string_buffer(256)
        pdfium.FPDFText_GetFontInfo(self._raw, self._index(offset), name, len(name), None)
        return name.value


def is_beside(one: Line, other: Line) -> bool:
    """Say whether `other` is further along the same baseline."""
    return (
        (one.page, one.angle) == (other.page, other.angle)
        and other.left > one.right - min(one.size, other.size)
        and other.size < 2.5 * one.size
        and abs(one.height - other.height) < 0.45 * max(one.size, other.size)
    )


def _loosest(lines: dict[CharacterRange, Line]) -> list[CharacterRange]:
    """Choose the few lines most likely to have wide gaps: the widest for their number of letters.

    Only these lines are probed for gaps, since measuring every word is slow.
    """
    measures = {
        span: ((line.right - line.left) / line.size, length(line.text, han_counts=2))
        for span, line in lines.items()
        if " " in line.text.rstrip()
    }
    usual = statistics.median([ems / letters for ems, letters in measures.values()] or [0])
    excess = {
        span: (ems - usual * letters) / math.sqrt(letters)
        for span, (ems, letters) in measures.items()
    }
    loosest = heapq.nlargest(LINES_PROBED, excess, key=excess.__getitem__)
    return loosest[:1] + [span for span in loosest[1:] if excess[span] > 0.2]


def _with_bullets_attached(lines: list[Line]) -> list[Line]:
    """Join each bullet to its text, since some programs draw them apart."""
    bullets = {round(line.height): line for line in lines if BULLET.fullmatch(line.text)}
    attached = set()
    for line in lines if bullets else ():
        for height in range(round(line.height) - 2, round(line.height) + 3):
            bullet = bullets.get(height)
            if bullet and 0 < line.left - bullet.left < 4 * line.size:
                line.text, line.left = f"• {line.text}", bullet.left
                attached.add(bullets.pop(height))
    return [line for line in lines if line not in attached]


def _turned(x: float, y: float, angle: int) -> tuple[float, float]:
    if not angle:
        return x, y
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return x * cos + y * sin, y * cos - x * sin


def _turned_box(box: Sequence[float], angle: int) -> Sequence[float]:
    if not angle:
        return box
    xs, ys = zip(*(_turned(x, y, angle) for x in box[::2] for y in box[1::2]), strict=True)
    return min(xs), min(ys), max(xs), max(ys)
