"""Simplified and traditional characters, so that a question in one finds text in the other."""

import enum
import re

from opencc import OpenCC

IDEOGRAPH = re.compile("[\u3400-\u9fff]")
ANY_IDEOGRAPH = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")
KANA = re.compile("[\u3040-\u30ff]")  # Japanese has forms of its own, which are left alone.

_SIMPLIFIER, _RESTORER = OpenCC("t2s"), OpenCC("s2t")


class Script(enum.IntEnum):
    """Summed over a book's paragraphs, the sign says which prevails."""

    SIMPLIFIED = -1
    NEITHER = 0
    TRADITIONAL = 1


def simplified(text: str) -> str:
    return str(_SIMPLIFIER.convert(text)) if IDEOGRAPH.search(text) else text


def simplified_character(character: str) -> str:
    """Its usual simplified form. 著 is also simplified as itself, which OpenCC prefers."""
    if character == "著":
        return "着"
    return str(_SIMPLIFIER.convert(character)) if ANY_IDEOGRAPH.match(character) else character


def script_of(text: str) -> Script:
    if not IDEOGRAPH.search(text) or KANA.search(text):
        return Script.NEITHER
    return Script.SIMPLIFIED if simplified(text) == text else Script.TRADITIONAL


def written_in(script: Script, text: str) -> str:
    if script * script_of(text) >= 0:
        return text
    return simplified(text) if script is Script.SIMPLIFIED else str(_RESTORER.convert(text))
