"""Bytes to text: Unicode, Windows-1252, GB18030 or Big5, whichever reads most like writing."""

import codecs
import re
from collections.abc import Iterable

from services.errors import Invalid
from services.text.legibility import legibility

BYTE_ORDER_MARKS = {  # UTF-32's come first, since one of them starts with UTF-16's.
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
    codecs.BOM_UTF8: "UTF-8",
}
LEGACY = ("Windows-1252", "GB18030", "Big5")
# Programs that name one of these encodings write its superset.
SUPERSETS = {"iso8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950"}
BEYOND_ASCII = re.compile(rb"[\x80-\xff]+")
SAMPLE_BYTES = 16_384
CONVINCING = 0.7


def decode(data: bytes, name: str, encoding: str | None = None) -> tuple[str, str | None]:
    """The text, and the name of the encoding if that was a guess.

    `encoding` replaces the guess. What is plainly Unicode stays so, since a folder may be mixed.
    """
    if encoding:
        check_encoding(encoding)
    for mark, marked_as in BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return _strictly(data, marked_as, name), None
    if encoding:
        is_plainly_utf8 = is_utf8(data) and legibility(_sample(data, "UTF-8")) >= CONVINCING
        return _strictly(data, "UTF-8" if is_plainly_utf8 else encoding, name), None
    guess = _guess(data)
    return _strictly(data, guess, name), None if guess == "UTF-8" else guess


def check_encoding(encoding: str) -> None:
    try:
        b"text".decode(encoding, "replace")
    except (LookupError, ValueError):
        raise Invalid(
            f"--encoding {encoding[:40]!r} is not a known encoding. "
            "Give one such as utf-8, utf-16le, windows-1252, gb18030 or big5.",
            "encoding",
        ) from None


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def likeliest(data: bytes, encodings: Iterable[str]) -> str:
    """The earlier one wins a tie."""
    return max(encodings, key=lambda encoding: legibility(_sample(data, encoding)))


def codec_of(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    return SUPERSETS.get(name, name)


def _guess(data: bytes) -> str:
    has_nul = b"\0" in data
    if not has_nul and is_utf8(data):
        return "UTF-8"
    legacy = likeliest(data, LEGACY)
    as_legacy = legibility(_sample(data, legacy))
    as_wide, wide = max((_as_utf16(data, order), order) for order in ("UTF-16LE", "UTF-16BE"))
    if as_wide >= CONVINCING and (has_nul or as_wide > as_legacy):
        return wide
    if is_utf8(data) or (as_legacy < CONVINCING and _is_mostly_utf8(data)):
        return "UTF-8"
    return legacy


def _sample(data: bytes, encoding: str) -> str:
    """From where the encodings start to differ, which a long preface in English can put off."""
    first = BEYOND_ASCII.search(data)
    start = max(first.start() - 1, 0) if first else 0
    return data[start : start + SAMPLE_BYTES].decode(codec_of(encoding), "replace")


def _as_utf16(data: bytes, order: str) -> float:
    if len(data) < 4:  # Any two bytes are some character.
        return 0
    return legibility(data[:SAMPLE_BYTES].decode(order, "replace"), counting_ascii=True)


def _is_mostly_utf8(data: bytes) -> bool:
    """Then it is UTF-8 with damage, and another encoding would garble every accent."""
    runs = BEYOND_ASCII.findall(data)
    readable = sum(len(run.decode(errors="ignore").encode()) for run in runs)
    return readable > 0.6 * sum(map(len, runs))


def _strictly(data: bytes, encoding: str, name: str) -> str:
    codec = codec_of(encoding)
    try:
        return data.decode(codec).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(codec, "replace").count("\n") + 1
        raise Invalid(
            f"{name!r} has a byte that is not {encoding.upper()} on line {line}. "
            "Save it as UTF-8, or name its encoding with --encoding."
        ) from None
