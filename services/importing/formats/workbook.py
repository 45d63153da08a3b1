"""Reads .xlsx: each sheet under its name, with the values that its cells show."""

import datetime
import io
import re
from collections.abc import Iterator
from typing import Any

from lxml import etree
from openpyxl import load_workbook

from services.importing.document import Document, File, Shown, dropped
from services.importing.formats import office
from services.importing.formats.tables import as_markdown
from services.importing.losses import hidden
from services.reasons import Reason

WIDEST = 16_384  # The columns that a sheet can have.
CURRENCY = re.compile(r"\[\$([^-\]]*)[^\]]*\]|([$€£¥￥])|\"([^\"]+)\"")


def read(file: File) -> Document:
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
        *dropped(sum("/media/" in one.path for one in archive.members), Reason.IMAGES_DROPPED),
    ]
    return Document([text] if text else [], office.title_of(archive), warnings, shown)


def _rows(sheet: Any, hidden_texts: list[str]) -> Iterator[list[str]]:
    """Yield the rows that are shown, and add the cells that are not to `hidden_texts`."""
    sheet.reset_dimensions()  # Programs misstate them.
    hidden_rows, hidden_columns = _hidden_lines(sheet)
    for number, row in enumerate(sheet.iter_rows(), 1):
        texts: list[str] = []
        for column, cell in enumerate(row, 1):
            text = "" if cell.value is None else _shown(cell.value, cell.number_format)
            is_hidden = number in hidden_rows or column in hidden_columns
            (hidden_texts if is_hidden else texts).append(text)
        yield texts


def _hidden_lines(sheet: Any) -> tuple[set[int], set[int]]:
    """Find the hidden rows and columns. openpyxl gives them only with a whole sheet in memory."""
    rows, columns, number = set(), set[int](), 0
    with sheet._get_source() as source:
        for _, line in etree.iterparse(source, tag=("{*}row", "{*}col"), resolve_entities=False):
            is_hidden = line.get("hidden") in ("1", "true")
            if office.name_of(line) == "row":
                number = int(line.get("r", number + 1))
                rows |= {number} if is_hidden else set()
            elif is_hidden:
                columns.update(range(int(line.get("min")), min(int(line.get("max")), WIDEST) + 1))
            line.clear()
    return rows, columns


def _shown(value: object, number_format: str | None) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime | datetime.time):
        return str(value.replace(microsecond=0)).removesuffix(" 00:00:00")
    if isinstance(value, int | float):
        return _number(value, (number_format or "").partition(";")[0])
    return str(value)


def _number(value: float, number_format: str) -> str:
    """In full, with the unit and the leading zeros that its format gives."""
    unit = "".join(map("".join, CURRENCY.findall(number_format))).strip()
    digits = CURRENCY.sub("", number_format)
    if "%" in digits:
        return f"{value * 100:.13g}%"
    zeros = len(digits) if re.fullmatch("0+", digits) else 1
    return f"{value:0{zeros}.15g} {unit}".strip()
