"""Text without letter case or differences of composition, and the way back to the original."""

import bisect
import itertools
import unicodedata

import regex

# Ends where the next character cannot compose with the last, so chunks fold independently.
CHUNK = regex.compile(r".{1,1000}[\p{M}\u1160-\u11ff]{0,30}", regex.DOTALL)


def fold(text: str) -> str:
    caseless = unicodedata.normalize("NFD", text).casefold()
    return unicodedata.normalize("NFC", caseless.replace("i\u0307", "i"))  # The dot of Turkish İ.


class FoldedText:
    def __init__(self, source: str) -> None:
        self._chunks: list[str] = CHUNK.findall(source)
        folded = [fold(chunk) for chunk in self._chunks]
        self.text = "".join(folded)
        self._starts = [0, *itertools.accumulate(map(len, folded[:-1]))]
        self._source_starts = [0, *itertools.accumulate(map(len, self._chunks[:-1]))]

    def source_offset(self, offset: int) -> int:
        """Folding changes lengths (ß is ss), so find the longest prefix that folds to no more."""
        index = bisect.bisect(self._starts, offset) - 1
        chunk, into = self._chunks[index], offset - self._starts[index]
        ends = range(1, len(chunk) + 1)
        prefix = bisect.bisect(ends, into, key=lambda end: len(fold(chunk[:end])))
        return self._source_starts[index] + prefix
