"""Bytes to text: UTF-8, UTF-16 with a byte order mark, or Windows-1252."""

import codecs
import re

from services.errors import Invalid

BEYOND_ASCII = re.compile(rb"[\x80-\xff]+")


def decode(data: bytes, name: str) -> tuple[str, str | None]:
    """The text, and the name of the encoding if that was a guess."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return _strictly(data, "utf-16", name), None
    try:
        return data.decode("utf-8-sig"), None
    except UnicodeDecodeError:
        pass
    runs = BEYOND_ASCII.findall(data)
    if data.startswith(codecs.BOM_UTF8) or _is_mostly_utf8(runs):
        return _strictly(data, "utf-8", name), None
    if _is_mostly_long(runs):
        raise Invalid(f"{name!r} is in neither UTF-8 nor Windows-1252. Save it as UTF-8.")
    return _strictly(data, "windows-1252", name), "Windows-1252"


def _is_mostly_utf8(runs: list[bytes]) -> bool:
    """Then it is UTF-8 with damage, and Windows-1252 would garble every accent."""
    readable = sum(len(run.decode(errors="ignore").encode()) for run in runs)
    return readable > 0.6 * sum(map(len, runs))


def _is_mostly_long(runs: list[bytes]) -> bool:
    """Western text has a few such bytes in a row, or one repeated. Chinese has whole sentences."""
    return sum(len(run) for run in runs if len(set(run)) > 4) > 0.2 * sum(map(len, runs))


def _strictly(data: bytes, encoding: str, name: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(
            f"{name!r} has a byte that is not {encoding.upper()} on line {line}. Save it as UTF-8."
        ) from None
