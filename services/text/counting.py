"""How long a text is, as writers count."""

from typing import NamedTuple

import regex

from services.text.words import HAN_LETTERS

_LETTERS = rf"[^\W_{HAN_LETTERS}]++"
# Chinese is counted by the character. "Don't", "well-known" and "3.14" are one word each.
WORD = regex.compile(rf"[{HAN_LETTERS}〇]|{_LETTERS}(?:(?:['’-]|(?<=\d)[.,:](?=\d)){_LETTERS})*+")
NOT_A_CHARACTER = regex.compile(r"[\s\p{Mn}]+")


class Counts(NamedTuple):
    words: int
    characters: int  # With punctuation, and without white space.


def count(text: str) -> Counts:
    return Counts(len(WORD.findall(text)), len(NOT_A_CHARACTER.sub("", text)))
