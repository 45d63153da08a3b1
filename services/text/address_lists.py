"""Parses the email addresses that an admin pastes: one per line, a To field, or a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from services.text.characters import LINE_ENDING

CELL_BORDER = re.compile(r"[,;\t|，；、]")
WORD = re.compile(r"[^\s,;|，；、<>()\"]+")
NAMES_ADDRESSES = re.compile(r"(?i)\b(e-?mail|mail|correo)\b|邮|郵")
ROLES = {
    word: role
    for role, words in {
        "EDITOR": "editor editora 编辑",
        "WRITER": "writer escritor escritora 作者",
        "ADMIN": "admin administrator administrador administradora 管理员",
        "OWNER": "owner propietario propietaria 所有者",
    }.items()
    for word in words.split()
}
LONGEST_LINE = 100_000  # The csv module refuses cells much longer than this.


class Listed(NamedTuple):
    line: int
    text: str  # The address, or the start of a line that has none or is ambiguous.
    role: str | None


def listed(text: str) -> Iterator[Listed]:
    """Yield each address with its role, skipping empty rows and a sheet's title and header."""
    lines = LINE_ENDING.split(text)
    first = next((at for at, line in enumerate(lines) if "@" in line), 0)
    header = max((at for at in range(first) if NAMES_ADDRESSES.search(lines[at])), default=-1)
    border = CELL_BORDER.search(lines[header]) if header >= 0 else None
    column = _column(_cells(lines[header], border[0])) if border else 0
    for number, line in enumerate(lines[header + 1 :], header + 2):
        cells = [cell.strip().strip('"').casefold() for cell in CELL_BORDER.split(line)]
        role = next((ROLES[cell] for cell in cells if cell in ROLES), None)
        part = "".join(_cells(line, border[0])[column : column + 1]) if border else line
        found = [
            word.removeprefix("mailto:").strip("'.") for word in WORD.findall(part) if "@" in word
        ]
        if role and len(found) > 1:
            # With a role and several addresses, the row is ambiguous: one address may be a
            # manager's.
            found = []
        if any(cells):
            yield from (Listed(number, one, role) for one in found or [line.strip()[:100]])


def _cells(line: str, border: str) -> list[str]:
    return next(csv.reader([line[:LONGEST_LINE]], delimiter=border), [])


def _column(names: list[str]) -> int:
    """Return the index of the email column.

    If several column names mention email, the shortest wins: "Email" rather than "Manager's email".
    """
    fitting = (at for at, name in enumerate(names) if NAMES_ADDRESSES.search(name))
    return min(fitting, key=lambda at: len(names[at]), default=0)
