"""How long a text is, as writers count."""

from typing import NamedTuple

import regex

from services.text.words import HAN_LETTERS

_LETTERS = rf"[^\W_{HAN_LETTERS}]++"
# Chinese is counted by the character. "Don't", "well-known" and "3.14" are one word each.
WORD = regex.compile(rf"[{HAN_LETTERS}〇]|{_LETTERS}(?:(?:['’-]|(?<=\d)[.,:](?=\d)){_LETTERS})*+")
MARK = regex.compile(r"\p{Mn}")  # It is part of the character before it.
SEPARATORS = "\x1c\x1d\x1e\x1f"  # `split` takes them for white space, which they are not.


class Counts(NamedTuple):
    words: int
    characters: int  # With punctuation, and without white space.


def count(text: str) -> Counts:
    pieces = text.split()
    # Most pieces are one plain word, which needs no pattern.
    others = [piece for piece in pieces if not (piece.isascii() and piece.isalnum())]
    rest = " ".join(others)
    marks = 0 if rest.isascii() else len(MARK.findall(rest))
    return Counts(
        len(pieces) - len(others) + len(WORD.findall(rest)),
        sum(map(len, pieces)) + sum(map(text.count, SEPARATORS)) - marks,
    )
