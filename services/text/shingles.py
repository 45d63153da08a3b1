"""A text as hashes of its runs of words, by which two texts are compared.

The fingerprints of confidential files are stored as these. Changing them needs a migration.
"""

import re
import zlib

import numpy as np
from numpy.typing import NDArray

from services.text.characters import HAN

WORDS_IN_A_SHINGLE = 5
WORD = re.compile(rf"[^\W_{HAN}]+|[^\W_]")  # Each Han character is a word.
MULTIPLIER = np.uint32(0x9E3779B1)

Shingles = NDArray[np.int32]


def shingles(text: str) -> Shingles:
    """One hash for each five words in a row, in order. Case and punctuation do not count."""
    hashes = (zlib.crc32(word[0].encode()) for word in WORD.finditer(text.casefold()))
    words = np.fromiter(hashes, np.uint32)
    found = np.zeros(max(0, len(words) - WORDS_IN_A_SHINGLE + 1), np.uint32)
    for step in range(WORDS_IN_A_SHINGLE):
        found = found * MULTIPLIER + words[step : step + len(found)]
    return found.view(np.int32)
