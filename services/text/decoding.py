"""Decodes bytes to text, guessing the encoding where it must."""

import codecs
import re
from collections.abc import Iterable

import chardet

from services.errors import Invalid
from services.reasons import Reason

# The encodings that may be guessed. Only one Latin code page is listed, because with several the
# guess would often be wrong for a text with few accents.
LIKELY = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"),
    *("gb18030", "big5", "shift_jis", "cp932", "euc-jp", "euc-kr", "cp949", "cp1251", "koi8-r"),
)
# All but plain UTF-8 are recognised by a byte order mark.
UNMISTAKABLE = {"utf-8", "utf-8-sig", "utf-16", "utf-32"}
# Programs that declare one of these encodings really write its superset.
SUPERSETS = {"iso8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950"}
# An accent in a word, or a quote or a dash, in UTF-8. Windows-1252 would show "Ã±" or "â€™".
UTF_8_IN_LATIN = re.compile(rb"[a-z]\xc3[\x80-\xbf]|[\xc2\xc3][\x80-\xbf][a-z]|\xe2\x80[\x80-\xbf]")


def decode(data: bytes, name: str, encoding: str | None = None) -> tuple[str, str | None]:
    """Return the text, and the name of the encoding if that was a guess.

    If `encoding` is given, it is used instead of a guess. Data that is clearly Unicode is still
    decoded as Unicode, since one folder may mix encodings.
    """
    found = "utf-8" if not encoding and _is_mostly_utf_8(data) else detect(data)
    is_unicode = codec_of(found) in UNMISTAKABLE and not data.isascii()
    chosen = found if is_unicode else encoding or found
    if codec_of(chosen) == "cp1252" and UTF_8_IN_LATIN.search(data):
        chosen = "utf-8"
    try:
        text = data.decode(codec_of(chosen)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(codec_of(chosen), "replace").count("\n") + 1
        raise Invalid(
            Reason.WRONG_ENCODING, path=name, encoding=chosen.upper(), line=line
        ) from None
    return text, None if is_unicode or encoding or text.encode() == data else found


def _is_mostly_utf_8(data: bytes) -> bool:
    """Say whether `data` has at least as many valid non-ASCII UTF-8 characters as invalid bytes.

    chardet rules out UTF-8 after one invalid byte, and any other encoding would garble all the
    valid characters.
    """
    if b"\0" in data or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    text = data.decode("utf-8", "ignore")
    return len(data) - len(text.encode()) <= len(text) - len(text.encode("ascii", "ignore"))


def detect(data: bytes, among: Iterable[str] = LIKELY) -> str:
    found = chardet.detect(
        data, max_bytes=len(data) + 1, prefer_superset=True, include_encodings=among
    )["encoding"]
    # chardet reports both Windows' Big5 and Hong Kong's as big5hkscs. They differ in some
    # punctuation.
    return "Big5" if found == "big5hkscs" else found or "utf-8"


def codec_of(encoding: str) -> str:
    """Return the Python codec for `encoding` or its superset. Raise `Invalid` if it is unknown."""
    try:
        b"text".decode(encoding, "replace")
    except (LookupError, ValueError):
        raise Invalid(Reason.UNKNOWN_ENCODING, "encoding", encoding=encoding[:40]) from None
    name = codecs.lookup(encoding).name
    return SUPERSETS.get(name, name)
