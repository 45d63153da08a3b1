"""Reads .xlsx: each sheet under its name, with the values that its cells show."""

import datetime
import functools
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lxml import etree
from openpyxl import load_workbook
from openpyxl.worksheet.cell_range import CellRange

from services.importing.archives import Document, Shown, UploadedFile, dropped
from services.importing.formats import office
from services.importing.formats.tables import as_markdown, is_label
from services.importing.losses import hidden
from services.reasons import Reason

MOST_COLUMNS = 16_384  # The columns that a sheet can have.
GENERAL = re.compile(r"(?i)general|@|")
CODE = re.compile(r'(?i)"[^"]*+"?|[\\_].|(?P<fill>\*.)|(?P<general>general)')
CONDITION = re.compile(r"\[[<>=]")
# These date formats depend on the viewer's locale, so such dates are written in ISO 8601.
LOCAL_DATE = re.compile(r"(?i)mm-dd-yy|m/d/yy h:mm|\[\$-(F[48]00|x-sys\w+)\].*")


def read(file: UploadedFile) -> Document:
    archive = file.archive()
    workbook = load_workbook(io.BytesIO(file.data), read_only=True, data_only=True)
    sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    hidden_texts: list[str] = []
    tables = ((sheet.title, as_markdown(_rows(sheet, hidden_texts))) for sheet in sheets)
    text = "\n".join(f"# {name}\n\n{table}" for name, table in tables if table)
    shown, comments, formulas = [], 0, 0
    for path in (member.path for member in archive.members):
        if re.fullmatch(r"xl/(drawings/drawing|charts/chart)\d*\.xml", path):
            shown.append(Shown(path, list(office.paragraphs(office.part(archive, path)))))
        elif re.fullmatch(r"xl/comments.*\.xml", path):
            comments += len(office.part(archive, path).findall(".//{*}comment"))
        elif path.startswith("xl/worksheets/sheet"):
            formulas += len(re.findall(rb"</f>(<v ?/>|<v></v>)?</c>", archive.read_part(path)))
    warnings = [
        *dropped(len(workbook.worksheets) - len(sheets), Reason.HIDDEN_SHEETS_DROPPED),
        *hidden(hidden_texts),
        *dropped(formulas, Reason.FORMULAS_DROPPED),
        *dropped(comments, Reason.COMMENTS_DROPPED),
        *office.charts(archive),
        *dropped(sum("/media/" in one.path for one in archive.members), Reason.IMAGES_DROPPED),
    ]
    return Document([text] if text else [], office.title_of(archive), warnings, shown)


@dataclass
class SheetLayout:
    """A sheet's hidden rows and columns, and its merged cells.

    They are read from the XML, because openpyxl would load the whole sheet to report them.
    """

    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    # Maps the first (row, column) of each merged range to its last.
    ends: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, sheet: Any) -> "SheetLayout":
        layout, number, tags = cls(), 0, ("{*}row", "{*}col", "{*}mergeCell")
        with sheet._get_source() as source:
            for _, line in etree.iterparse(source, tag=tags, resolve_entities=False):
                is_hidden = line.get("hidden") in ("1", "true")
                if office.name_of(line) == "row":
                    number = int(line.get("r", number + 1))
                    layout.hidden_rows |= {number} if is_hidden else set()
                elif office.name_of(line) == "mergeCell":
                    merged = CellRange(line.get("ref"))
                    layout.ends[merged.min_row, merged.min_col] = merged.max_row, merged.max_col
                elif is_hidden:
                    first, last = int(line.get("min")), min(int(line.get("max")), MOST_COLUMNS)
                    layout.hidden_columns.update(range(first, last + 1))
                line.clear()
        return layout


def _rows(sheet: Any, hidden_texts: list[str]) -> Iterator[list[str]]:
    """Yield the rows that are shown, and add the cells that are not to `hidden_texts`."""
    sheet.reset_dimensions()  # Some programs record a sheet's dimensions wrongly.
    layout, tall = SheetLayout.of(sheet), dict[int, tuple[str, int, int]]()
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = ["" if one.value is None else _text_of(one, hidden_texts) for one in row]
        if has_text := any(cells):
            tall = {column: label for column, label in tall.items() if label[1] >= number}
            cells += [""] * (max(tall, default=0) - len(cells))
        texts, covered_to = list[str](), 0
        for column, text in enumerate(cells, 1):
            if end := layout.ends.get((number, column)):
                tall[column], covered_to = (text if is_label(text) else "", *end), end[1]
            elif has_text and (column in tall or column <= covered_to):
                # LibreOffice keeps the text of cells that a merged cell covers.
                hidden_texts.append(text)
                text, _, covered_to = tall.get(column, ("", number, covered_to))
            is_hidden = number in layout.hidden_rows or column in layout.hidden_columns
            (hidden_texts if is_hidden else texts).append(text)
        yield texts


def _text_of(cell: Any, hidden_texts: list[str]) -> str:
    text = _shown(cell.value, cell.number_format).strip()
    if not text:  # A format such as ;;; hides the value.
        hidden_texts.append(str(cell.value))
    return f"~~{text}~~" if text and _is_struck(cell) else text


def _is_struck(cell: Any) -> bool:
    with suppress(IndexError):  # Some programs list no fonts.
        return bool(cell.font.strike)
    return False


def _shown(value: object, number_format: str | None) -> str:
    """Format a cell's value as a spreadsheet shows it.

    A number with no format keeps up to 15 digits, although a spreadsheet would round it to fit.
    """
    if isinstance(value, bool):
        return str(value).upper()
    if not GENERAL.fullmatch(number_format or "") and not LOCAL_DATE.fullmatch(number_format or ""):
        with suppress(ValueError):
            text = _formatted(value, number_format or "")
            # The formatter returns only # signs for a too-early date or a negative time.
            if set(text) != {"#"}:
                return text
    if isinstance(value, datetime.timedelta) and value.days < 0:
        return f"-{_shown(-value, number_format)}"
    if isinstance(value, datetime.datetime | datetime.time):
        return str(value.replace(microsecond=0)).removesuffix(" 00:00:00")
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _formatted(value: object, number_format: str) -> str:
    """Apply `number_format` with the SSF library, fixing its differences from a spreadsheet."""

    def rewritten(code: re.Match[str]) -> str:
        if code["general"] and isinstance(value, int | float) and "[DBNum" not in number_format:
            return f'"{abs(value):.15g}"'
        return "" if code["fill"] else code[0]

    codes = CODE.sub(rewritten, number_format)
    if isinstance(value, float) and not value.is_integer() and not CONDITION.search(codes):
        # As a float, 1.005 is slightly under 1.005, but it must still round up to 1.01.
        value += math.copysign(2 * math.ulp(value), value)
    return str(_formatter().format(codes, value))


@functools.cache
def _formatter() -> Any:
    from ssf import SSF  # It takes a fifth of a second to load.

    return SSF(locale="en-US", errors="raise")
