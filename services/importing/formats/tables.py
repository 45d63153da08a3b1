"""Writes a sheet as a Markdown table, so that its rows can be found by their column names."""

from collections import Counter
from collections.abc import Iterable, Sequence

ROWS_FOR_TITLES = 20
LONGEST_LABEL = 500


def is_label(text: str) -> bool:
    """Say whether the text of a vertically merged cell is short enough to repeat in each row."""
    return len(text) <= LONGEST_LABEL


def as_markdown(sheet: Iterable[Sequence[str]]) -> str:
    """Write a sheet as a table. Rows above its header become paragraphs."""
    cleaned = ([" ".join(cell.split()) for cell in row] for row in sheet)
    rows = [row[: _extent(row)] for row in cleaned if any(row)]
    if not rows:
        return ""
    margin = min(next(at for at, cell in enumerate(row) if cell) for row in rows)
    rows = [row[margin:] for row in rows]
    header = _header(rows)
    width = max(map(len, rows[header:]))
    table = [
        rows[header] + [""] * (width - len(rows[header])),
        ["---"] * width,
        *rows[header + 1 :],
    ]
    lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in table)
    titles = (" ".join(filter(None, row)) for row in rows[:header])
    return "\n\n".join([*titles, "\n".join(lines)]) + "\n"


def _extent(row: Sequence[str]) -> int:
    return next(at for at in range(len(row), 0, -1) if row[at - 1])


def _header(rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the header: the first row with about the usual number of filled cells.

    This skips a title or a date above the table, which fills only a cell or two.
    """
    filled = [sum(map(bool, row)) for row in rows]
    several = Counter(count for count in filled if count > 1)
    usual = max(several, key=lambda count: (several[count], count), default=1)
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count == usual)
    reach = widths.most_common(1)[0][0]
    fitting = (
        at
        for at, row in enumerate(rows[:ROWS_FOR_TITLES])
        if filled[at] >= usual or (filled[at] > usual / 2 and len(row) >= reach)
    )
    return next(fitting, 0)
