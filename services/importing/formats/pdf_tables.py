"""Finds a PDF's tables, from the places of its lines and the order in which they are drawn.

Typesetters draw a table cell by cell and row by row, whether or not the table has borders.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from services.importing.formats.pdf_lines import BULLET, ENDS_A_SENTENCE, Line, is_beside
from services.text.characters import is_han, length

MARKER = re.compile(r"\W{1,2}|[(\[（]?(\d{1,3}(\.\d+)*|[ivxIVX]{1,4}|\w)[.)\]）、]?")
DIGIT = re.compile(r"\d")
PROSE_LINE = 24  # A column of prose has lines of at least this many characters.
TALLEST_CELL = 8  # In lines. A taller cell may really be a column of a multi-column page.

Cell = list[Line]
Row = list[Cell]


class Extent(NamedTuple):
    left: float
    right: float


@dataclass
class Tables:
    lines: list[Line]  # All the lines, with each table replaced by one `Line` that has `rows`.
    unclear: list[int]  # The pages of the tables whose columns could not be told apart.


def find_tables(lines: Sequence[Line]) -> Tables:
    pieces = [piece for line in lines for piece in line.pieces or [line]]
    replacements: dict[Line, list[Line]] = {}
    unclear = []
    for rows in _groups(pieces):
        if grid := _grid(rows):
            made = _blocks(grid)
        elif len(rows) > 2 and all(map(_has_wide_gaps, rows)) and not _is_justified(rows):
            made = [_table([[_flat([row])]]) for row in rows]
            unclear.append(made[0].page)
        else:
            continue
        taken = _flat(rows)
        replacements |= {piece: [] for piece in taken} | {taken[0]: made}
    result = []
    for line in lines:
        parts = line.pieces or [line]
        if any(piece in replacements for piece in parts):
            result += [made for piece in parts for made in replacements.get(piece, [piece])]
        else:
            result.append(line)
    return Tables(result, unclear)


def full_rows(lines: Sequence[Line]) -> set[Line]:
    """Find the lines in table rows that have no empty cell.

    This keeps a table header that repeats on each page from being removed as a running header.
    """
    if not any(line.pieces for line in lines):
        return set()
    tables = (line.rows for line in find_tables(lines).lines if len(line.rows) > 2)
    starts = {cell[0] for rows in tables for row in rows if all(row) for cell in row}
    return {line for line in lines if starts.intersection(line.pieces or [line])}


def _groups(pieces: Sequence[Line]) -> Iterator[list[Row]]:
    """Yield each group of consecutive rows that may form a table."""
    rows: list[Row] = []
    at = free = 0  # The pieces before `free` belong to rows.
    while at < len(pieces):
        above = rows[-1] if rows and at - free <= TALLEST_CELL else None
        row, end = _row(pieces, at, above)
        if len(row) < 2:
            if rows and at == free and _ends_a_cell(pieces[at], rows):
                rows.append(row)
                free += 1
            at += 1
            continue
        start = at
        while start > free and _is_in_first_cell(pieces[start - 1], pieces[start], row):
            start -= 1
        row[0] = list(pieces[start : at + 1])
        if _is_columns_of_a_page(row):
            at += 1
            continue
        between = [[[piece]] for piece in pieces[free:start]]
        if rows and len(between) <= TALLEST_CELL and _continues(rows, [*between, row]):
            rows += [*between, row]
        else:
            if rows:
                yield _by_baseline(rows)
            rows = [row]
        at = free = end
    if rows:
        yield _by_baseline(rows)


def _row(pieces: Sequence[Line], start: int, above: Row | None) -> tuple[Row, int]:
    """Read the row whose first cell ends with `pieces[start]`.

    Return the row, and the index of the first piece after it.
    """
    first = pieces[start]
    row, end = [[first]], start + 1
    right, edge, bottom = first.right, first.left, first.height
    while end < len(pieces):
        piece, last = pieces[end], row[-1][-1]
        if (piece.page, piece.angle) != (first.page, first.angle):
            break
        drop = (last.height - piece.height) / piece.size
        if piece.left > right and piece.height > bottom - 0.7 * piece.size:
            if above and _bottom(above) > first.height and _reaches(piece, above):
                break
            row.append([piece])
            edge = right
        elif len(row) == 1 or piece.left <= edge:
            break
        elif _is_item(row) and MARKER.fullmatch(piece.text.strip()):
            break  # A list within a list.
        elif is_beside(last, piece):
            if len(row[-1]) > TALLEST_CELL:
                return [[first]], start + 1
            row[-1].append(piece)
        elif 0.5 < drop < (2.6 if piece.height > bottom - 1 else 1.6) and piece.left < right:
            row[-1].append(piece)
        else:
            break
        right, bottom, end = max(right, piece.right), min(bottom, piece.height), end + 1
    following = pieces[min(end, len(pieces) - 1)]
    is_alongside = following.left > first.right and following.height > first.height - 1
    if is_alongside and end < len(pieces) and following.page == first.page and len(row) > 2:
        return [[first]], start + 1  # The first piece is prose, with a table continuing beside it.
    return row, end


def _ends_a_cell(piece: Line, rows: Sequence[Row]) -> bool:
    """Say whether a line is the rest of a long cell, in a table that is drawn line by line."""
    return (
        piece.page == rows[-1][0][0].page
        and 0.5 < (_bottom(rows[-1]) - piece.height) / piece.size < 1.5
        and any(abs(piece.left - cell[0].left) < 1 for cell in rows[0][1:])
    )


def _reaches(piece: Line, row: Row) -> bool:
    return piece.page == row[0][0].page and piece.height > _bottom(row) - 1


def _is_in_first_cell(piece: Line, below: Line, row: Row) -> bool:
    """Say whether a piece is in the first cell, which may be top-aligned or centred."""
    overhang = max(0, _bottom(row[1:]) - row[0][-1].height)
    return (
        piece.page == below.page
        and piece.right < row[1][0].left
        and 0.5 < (piece.height - below.height) / piece.size < 2.6
        and piece.height < _top(row[1:]) + overhang + 0.3 * piece.size
    )


def _is_columns_of_a_page(row: Row) -> bool:
    return max(map(len, row)) > TALLEST_CELL and max(map(_letters, row[0])) >= PROSE_LINE


def _continues(rows: Sequence[Row], more: Sequence[Row]) -> bool:
    """Say whether the rows in `more` continue the table in `rows`.

    Only the last row in `more` has several cells.
    """
    if _is_item(more[-1]) != _is_item(rows[0]) and not _is_under(more[-1], rows[0]):
        return False
    for above, row in itertools.pairwise([rows[-1], *more]):
        last, first = above[0][0], row[0][0]
        if last.angle != first.angle or abs(last.size - first.size) > 0.25 * first.size:
            return False
        if len(row) == 1 and sum(_overlaps(row[0], cell) for cell in more[-1]) > 1:
            return False
        if last.page == first.page:
            widest = 3.2 if len(row) > 1 and len(above) > 1 else 2.2
            if not 0.5 < (_bottom(above) - _top(row)) / first.size < widest:
                return False
        elif len(more) > 1 or not any(_is_under(row, one) for one in (above, rows[0])):
            return False
    return True


def _is_item(row: Row) -> bool:
    return len(row) == 2 and _is_list([row]) and not row[0][0].text.strip().isalnum()


def _is_under(row: Row, other: Row) -> bool:
    return len(row) <= len(other) and all(
        any(_is_aligned(cell, one) for one in other) for cell in row
    )


def _by_baseline(rows: list[Row]) -> list[Row]:
    """Split a table into rows if it was drawn column by column and so looks like one tall row."""
    pieces = _flat(rows[:1])
    is_terse = sum(map(_letters, pieces)) < PROSE_LINE * len(pieces)
    has_figures = any(all(DIGIT.search(one.text) for one in cell[1:]) for cell in rows[0][1:])
    if rows[1:] or len(rows[0][0]) < 3 or not is_terse or not (rows[0][2:] or has_figures):
        return rows
    by_height = defaultdict[int, Row](list)
    for piece in pieces:
        by_height[round(piece.height)].append([piece])
    is_level = len(by_height) == len(rows[0][0])
    is_prose = 2 * sum(piece.text[0].islower() for piece in pieces) > len(pieces)
    return list(by_height.values()) if is_level and not is_prose else rows


def _grid(rows: Sequence[Row]) -> list[Row] | None:
    """Assign each cell to a column. Return None for a list, justified prose or unclear columns."""
    most = max(map(len, rows))
    if sum(len(row) > 1 for row in rows) < 2 or _is_list(rows) or _is_justified(rows):
        return None
    fullest = zip(*(row for row in rows if len(row) == most), strict=True)
    by_order = [_extent(_flat([list(cells)])) for cells in fullest]
    for columns in by_order, _overlapping(rows):
        gaps = _gaps(columns)
        grid = [_placed(row, columns) for row in rows]
        if not gaps or min(gaps) <= 0 or not all(grid):
            continue
        is_wide = min(gaps) > 2 * rows[0][0][0].size
        if is_wide or _has_straight_columns(grid):
            return grid
    return None


def _is_list(rows: Sequence[Row]) -> bool:
    """Say whether each row is a bullet or number and then text, as in lists, notes or headings."""
    marks = [row[0][0].text.strip() for row in rows if len(row) > 1]
    is_narrow = 2 * sum(len(row) > 2 for row in rows) < len(marks)
    return all(BULLET.match(mark) or (is_narrow and MARKER.fullmatch(mark)) for mark in marks)


def _is_justified(rows: Sequence[Row]) -> bool:
    """Say whether the rows are justified prose, whose words stand far apart and evenly."""
    for row in rows:
        gaps = _gaps([_extent(cell) for cell in row])
        if gaps and max(gaps) - min(gaps) > 1:
            return False
    cells = [cell for row in rows if row[1:] for cell in row]
    is_flush = all(abs(row[-1][0].right - rows[0][-1][0].right) < 1 for row in rows if row[1:])
    are_words = all(" " not in cell[0].text.strip() for cell in cells)
    return (
        is_flush and are_words and 2 * sum(cell[0].text[0].islower() for cell in cells) > len(cells)
    )


def _gaps(extents: Sequence[Extent]) -> list[float]:
    return [other.left - one.right for one, other in itertools.pairwise(extents)]


def _overlapping(rows: Sequence[Row]) -> list[Extent]:
    columns: list[Extent] = []
    for extent in sorted(_extent(cell) for row in rows for cell in row):
        if columns and extent.left < columns[-1].right:
            columns[-1] = Extent(columns[-1].left, max(columns[-1].right, extent.right))
        else:
            columns.append(extent)
    return columns


def _placed(row: Row, columns: Sequence[Extent]) -> Row:
    """Put each cell in the first column that it spans.

    Return [] if two cells get the same column.
    """
    placed: Row = [[] for _ in columns]
    for cell in row:
        left, right = _extent(cell)
        distances = [max(0, one.left - right, left - one.right) for one in columns]
        at = distances.index(min(distances))
        if placed[at]:
            return []
        placed[at] = cell
    return placed


def _has_straight_columns(grid: Sequence[Row]) -> bool:
    columns = [list(filter(None, column)) for column in zip(*grid, strict=True)]
    pairs = [pair for cells in columns[1:] for pair in itertools.pairwise(cells)]
    if all(_letters(piece) <= PROSE_LINE / 2 for piece in _flat(grid)):
        return True
    # Justified lines always end at the same place, so compare only where the cells start.
    if len(grid) == 2:
        return any(abs(one[0].left - other[0].left) < 0.5 for one, other in pairs)
    return len(pairs) > 1 and 2 * sum(_is_aligned(*pair) for pair in pairs) >= len(pairs)


def _is_aligned(cell: Cell, other: Cell) -> bool:
    left, right = (
        ours - theirs for ours, theirs in zip(_extent(cell), _extent(other), strict=True)
    )
    return min(abs(left), abs(right), abs(left + right) / 2) < 1


def _overlaps(cell: Cell, other: Cell) -> bool:
    ours, theirs = _extent(cell), _extent(other)
    return ours.left < theirs.right and theirs.left < ours.right


def _has_wide_gaps(row: Row) -> bool:
    gaps = _gaps([_extent(cell) for cell in row])
    return max(gaps, default=0) > 3 * row[0][0].size and not _is_list([row])


def _blocks(grid: list[Row]) -> list[Line]:
    """Convert a grid to a table, leaving out a first or last column that is really prose.

    Such prose is returned as ordinary lines. If every column is prose, no table is returned.
    """
    columns = [list(column) for column in zip(*grid, strict=True)]
    prose = [_is_prose(column) for column in columns]
    if all(prose):
        return sorted(_flat(columns), key=lambda line: line.page)
    start, end = int(prose[0]), len(columns) - prose[-1]
    if end - start < 2:
        start, end = 0, len(columns)
    rows = [row[start:end] for row in grid if any(row[start:end])]
    return [*_flat(columns[:start]), _table(_unwrapped(rows)), *_flat(columns[end:])]


def _is_prose(column: Sequence[Cell]) -> bool:
    """Say whether a column's lines are long, and read on from one to the next."""
    lines = _flat([list(column)])
    if len(lines) > 2 * sum(map(bool, column)) + TALLEST_CELL * (len(column[-1]) > 1):
        return False
    left, right = _extent(lines)
    full = [line for line in lines if line.right - line.left > 0.7 * (right - left)]
    open_ended = [line for line in lines[:-1] if not ENDS_A_SENTENCE.search(line.text)]
    reading_on = sum(line.text[0].islower() or is_han(line.text[0]) for line in lines)
    return (
        lines[0] in full
        and max(map(_letters, lines)) >= PROSE_LINE
        and 3 * reading_on >= len(lines)
        and 2 * len(open_ended) >= len(lines) - 1
        and len(set(open_ended) & set(full)) >= 0.8 * len(open_ended)
    )


def _unwrapped(rows: Sequence[Row]) -> list[Row]:
    """Drop repeated header rows, and merge each row of wrapped cell text into the row above."""
    kept = [rows[0]]
    for row in rows[1:]:
        if _texts(row) == _texts(rows[0]):
            continue
        pairs = [(above, cell) for above, cell in zip(kept[-1], row, strict=True) if cell]
        if not all(row) and all(_reads_on(above, cell, not row[0]) for above, cell in pairs):
            kept[-1] = [above + cell for above, cell in zip(kept[-1], row, strict=True)]
        else:
            kept.append(row)
    return kept


def _reads_on(above: Cell, cell: Cell, lacks_label: bool) -> bool:
    if not above or _letters(above[-1]) < 12:
        return False
    if is_han(cell[0].text[0]):
        is_full = _letters(above[-1]) >= max(20, _letters(cell[0]))
        return lacks_label and is_full and not ENDS_A_SENTENCE.search(above[-1].text)
    return cell[0].text[0].islower() and (lacks_label or not above[0].text[0].islower())


def _table(rows: Sequence[Row]) -> Line:
    pieces = _flat(rows)
    return replace(pieces[0], text=" ".join(one.text for one in pieces), rows=rows)


def _flat(rows: Sequence[Row]) -> list[Line]:
    return [piece for row in rows for cell in row for piece in cell]


def _texts(row: Row) -> list[str]:
    return [piece.text.strip() for piece in _flat([row])]


def _letters(line: Line) -> int:
    return length(line.text, han_counts=2)


def _extent(cell: Cell) -> Extent:
    return Extent(min(piece.left for piece in cell), max(piece.right for piece in cell))


def _top(row: Row) -> float:
    return max(cell[0].height for cell in row)


def _bottom(row: Row) -> float:
    return min(cell[-1].height for cell in row)
