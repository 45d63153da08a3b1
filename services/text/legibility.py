"""How much a text looks like Spanish, English or Chinese, and not like bytes misread."""

import re
from collections import Counter
from functools import lru_cache

from services.text.characters import HAN, is_han

USUAL = frozenset(
    "áéíóúüñÁÉÍÓÚÑ¿¡«»—–…“”‘’€\u00a0\u3000，。、；：？！「」『』（）《》"
    "的一是不了在人有我他她你这這个個们們中来來上大为為和国國地到以说說时時要就出会會可也对對"
    "生能而子那得于於着著下自之年过過发發后後里裡道行所然家事成方多么麼去如都同起看天分还還"
    "好小心前开開但只从從想日无無又十见見没沒很把第章回二三四五六七八九文本书書记記"
)
OCCASIONAL = frozenset("àâãäåæçèêëìîïòôõöøùûßœÀÂÄÇÈÊÖÜºª°·•£©®™§½")
# Two bytes of a Western word make one Han character, which is then stuck to the other letters.
HAN_IN_A_WORD = re.compile(f"(?<=[A-Za-z])[{HAN}](?![{HAN}])|(?<![{HAN}])[{HAN}](?=[A-Za-z])")
# A Han character makes two Western ones, which pile up or change case in mid-word.
JUMBLE = re.compile("[À-ÿ]{3,}|[a-zß-ÿ][À-Þ]|[À-ÿ][¡¿][À-ÿ]")


def legibility(text: str, *, counting_ascii: bool = False) -> float:
    """From 0 to 1. ASCII reads the same in most encodings, so by default it is no evidence."""
    counts = {
        character: count
        for character, count in Counter(text).items()
        if counting_ascii or not character.isascii()
    }
    if not counts:
        return 0
    score = sum(_weight(character) * count for character, count in counts.items())
    misplaced = sum(map(len, HAN_IN_A_WORD.findall(text) + JUMBLE.findall(text)))
    return max(score - misplaced / 2, 0) / sum(counts.values())


@lru_cache(maxsize=16_384)
def _weight(character: str) -> float:
    if character.isascii():
        return character.isprintable() or character.isspace()
    if character in USUAL:
        return 1
    if is_han(character):
        return 0.85 if _is_everyday_han(character) else 0.2
    return 0.6 if character in OCCASIONAL else 0


def _is_everyday_han(character: str) -> bool:
    """GB2312 and Big5 each keep their few thousand commonest characters in one range."""
    return (
        b"\xb0\xa1" <= character.encode("gb2312", "ignore") <= b"\xd7\xf9"
        or b"\xa4\x40" <= character.encode("big5", "ignore") <= b"\xc6\x7e"
    )
