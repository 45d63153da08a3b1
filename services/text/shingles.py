"""A text as hashes of its runs of words, by which two texts are compared.

The fingerprints of confidential files are stored as these. Changing them needs a migration.
"""

import re
import unicodedata
import zlib

import numpy as np
from numpy.typing import NDArray

from services.text.characters import HAN

WORDS_IN_A_SHINGLE = 5
WORD = re.compile(rf"[^\W_{HAN}]+|[^\W_]")  # Each Han character is a word.
ACCENT = re.compile("[\u0300-\u036f]")
PIECE = 1000  # Normalising a long run of accents at once takes quadratic time.
MULTIPLIER = np.uint32(0x9E3779B1)

Shingles = NDArray[np.int32]


def shingles(text: str) -> Shingles:
    """A hash for each five words in a row. Case, accents and punctuation do not count."""
    pieces = (text[at : at + PIECE] for at in range(0, len(text), PIECE))
    plain = "".join(ACCENT.sub("", unicodedata.normalize("NFKD", one)).casefold() for one in pieces)
    hashes = (zlib.crc32(word[0].encode()) for word in WORD.finditer(plain))
    words = np.fromiter(hashes, np.uint32)
    found = np.zeros(max(0, len(words) - WORDS_IN_A_SHINGLE + 1), np.uint32)
    for step in range(WORDS_IN_A_SHINGLE):
        found = found * MULTIPLIER + words[step : step + len(found)]
    return found.view(np.int32)
