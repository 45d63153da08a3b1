"""Character classes and measures of length.

The Unicode ranges are written out, so that a Unicode update cannot change paragraph (§) numbers.
"""

import bisect
import re

# Han, kana and their punctuation: two columns wide, and written without spaces.
HAN = "\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uff60\U00020000-\U0003ffff"
HAN_RUN = re.compile(f"[{HAN}]+")
# A quick first test: one range is several times faster to search for than `HAN`.
MAY_BE_HAN = re.compile("[\u2e80-\U0003ffff]")
LINE_ENDING = re.compile(r"\r\n|\r|\n")
TAKES_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")
UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # What Postgres refuses as text.


def is_han(character: str) -> bool:
    return HAN_RUN.match(character) is not None


def length(text: str, *, han_counts: int) -> int:
    """Measure a text, counting each Han character as `han_counts`."""
    if text.isascii() or not MAY_BE_HAN.search(text):
        return len(text)
    return len(text) + (han_counts - 1) * sum(map(len, HAN_RUN.findall(text)))


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


class Utf16:
    """Converts offsets between a text's characters and the UTF-16 units that JavaScript counts."""

    def __init__(self, text: str) -> None:
        self._length = len(text)
        self._pairs = [found.start() for found in TAKES_TWO_UNITS.finditer(text)]

    def units(self, index: int) -> int:
        return index + bisect.bisect_left(self._pairs, index)

    def index(self, units: int) -> int:
        return bisect.bisect(range(1, self._length + 1), units, key=self.units)


def unwrap(text: str) -> str:
    """Join a text into one line. A line break becomes a space, except beside a Han character."""
    if "\n" not in text and "\r" not in text:
        return text.strip()
    joined: list[str] = []
    for line in filter(None, map(str.strip, LINE_ENDING.split(text))):
        if joined and not (is_han(joined[-1][-1]) or is_han(line[0])):
            joined.append(" ")
        joined.append(line)
    return "".join(joined)
