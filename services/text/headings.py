"""Recognises scene breaks, numerals, and headings that have no markup, such as `Chapter 3`."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from services.text.characters import LINE_ENDING, length, unwrap

_TENS = ("", "X", "XX", "XXX", "XL", "L", "LX", "LXX", "LXXX", "XC")
_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
ROMAN = [
    "C" * hundreds + tens + units for hundreds in range(4) for tens in _TENS for units in _UNITS
]

_DIGITS = ("", *"一二三四五六七八九")
CHINESE = [
    tens + units for tens in ("", "十", *(f"{n}十" for n in _DIGITS[2:])) for units in _DIGITS
]

_VALUES = {numeral: value for kind in (ROMAN, CHINESE) for value, numeral in enumerate(kind)}

# A pattern, for either letter case, of one word of a number in English or Spanish.
IN_WORDS = (
    "(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred"
    "|(?:thir|four|fif|six|seven|eigh|nine)teen(?:th)?|(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y|ieth)"
    "|first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf)th|last"
    "|uno|dos|tres|cuatro|cinco|seis|siete|ocho|nueve|diez|once|doce|trece|catorce|quince|cien(?:to)?"
    r"|(?:dieci|veinti)\w{3,6}|veinte|treinta|(?:cuar|cincu|ses|set|och|nov)enta"
    "|(?:d[eé]cimo)?(?:primer|segund|tercer|cuart|quint|sext|s[eé]ptim|octav|noven)[oa]"
    r"|\w{0,3}d[eé]cim[oa]|\w{2,7}g[eé]sim[oa]|[uú]ltim[oa]|final)"
)

LONGEST_HEADING = 120

# The ranks of headings without markup, which nest inside Markdown's six levels.
PART_RANK, CHAPTER_RANK, NUMERAL_RANK = 7, 8, 9

# "Chapter" may be followed by any one word; "part" and "book" start too many sentences for that.
CHAPTER = re.compile(
    r"((?i:chapter|cap[ií]tulo)\s+\w+|(?P<part>(?i:part|book|parte|libro)\s+(\d+|[IVXLCDM]+)))"
    r"\s*([.:—–-]|$)"
    r"|第[〇零一二三四五六七八九十百千两兩\d]+([章回节節]|(?P<volume>[卷部]))(\s|[：:、]|$)"
)
LONE_NUMERAL = re.compile(
    r"[-—–（(]?\s*([IVXLC]{1,8}|(?P<digits>\d{1,3})|[一二三四五六七八九十]{1,3})\s*[-—–.）)、]?"
)
SMALL_WORD = re.compile(r"\s[a-záéíóúñ]++\b")
SCENE_BREAK = re.compile(r"(?:\\?[-*_~=#·•◇◆○●§⁂※＊—]\s*+){3,}+|[#*⁂※§]")
# Text files are often written with Markdown's two kinds of heading.
HASHES = re.compile(r"(?P<hashes>#{1,6})\s+(?P<title>.*?)(\s+#+)?")
UNDERLINE = re.compile(r"=+|-{2,}")

# A quick test that rules out most paragraphs before the slower checks.
MAY_BE_A_HEADING = re.compile(
    rf"#|{CHAPTER.pattern}|{LONE_NUMERAL.pattern}\Z|[^\r\n]*+\s++[-=]", re.MULTILINE
)


def value_of(numeral: str) -> int | None:
    """Read a number in digits or in Roman or Chinese numerals."""
    if numeral.isdecimal() and len(numeral) < 6:
        return int(numeral)
    return _VALUES.get(numeral.upper())


class Heading(NamedTuple):
    title: str
    rank: int  # 1 is the top level. A heading closes open sections of the same or a deeper rank.
    # The span of the heading's words, or None if the paragraph also contains other text.
    span: tuple[int, int] | None
    is_bare: bool = False  # True for a heading like "Chapter 3", whose title may follow.


def heading_of(text: str, *, is_first: bool = False, is_plain: bool = False) -> Heading | None:
    """Return the heading that starts the paragraph `text`, or None.

    A paragraph of digits alone is a heading only if `is_first`, which means that it opens the file.
    """
    if not MAY_BE_A_HEADING.match(text):
        return None
    first, *rest = (
        line.strip() for line in LINE_ENDING.split(text[: 4 * LONGEST_HEADING], maxsplit=2)
    )
    if is_plain and (marked := HASHES.fullmatch(first)):
        return Heading(
            marked["title"], len(marked["hashes"]), None if rest else marked.span("title")
        )
    if len(first) > LONGEST_HEADING:
        return None
    chapter = CHAPTER.match(first)
    rank = PART_RANK if chapter and (chapter["part"] or chapter["volume"]) else CHAPTER_RANK
    if is_plain and rest and UNDERLINE.fullmatch(rest[0]) and not SCENE_BREAK.fullmatch(first):
        rank = rank if chapter else 1 if "=" in rest[0] else 2
        return Heading(first, rank, None if rest[1:] else (0, len(first)))
    if chapter:
        is_wrapped_title = len(text.encode()) <= 2 * len(first.encode()) + 10
        goes_on_as_a_sentence = text[chapter.end() :].lstrip()[:1].islower()
        if not is_wrapped_title or goes_on_as_a_sentence or is_a_sentence(unwrap(text)):
            return Heading(first, rank, None)
        return Heading(unwrap(text), rank, (0, len(text)), is_bare=chapter.end() == len(text))
    numeral = LONE_NUMERAL.fullmatch(text)
    if numeral and (is_first or not numeral["digits"]):
        return Heading(text, NUMERAL_RANK, (0, len(text)), is_bare=True)
    return None


def title_after(texts: Sequence[str]) -> int | None:
    """Return the index in `texts` of the title that belongs to a bare heading, or None.

    `texts` are the two paragraphs after a heading such as "Chapter 3". A scene break may come
    before the title.
    """
    at = 1 if texts and SCENE_BREAK.fullmatch(texts[0]) else 0
    if at >= len(texts) or not texts[at].lstrip("¿¡«“")[:1].isalnum():
        return None
    text = texts[at]
    is_one_line = not LINE_ENDING.search(text)
    return at if is_one_line and is_like_a_title(text) and not heading_of(text) else None


def is_a_sentence(line: str) -> bool:
    """Say whether a line looks like a sentence, by its final punctuation and lower-case words."""
    if line.endswith(tuple("。”」")):
        return True
    return line.endswith(tuple('.,;"»')) and len(SMALL_WORD.findall(line)) >= 3


def is_like_a_title(line: str) -> bool:
    """Say whether a line could be a title: short, and in capitals or without final punctuation."""
    is_short = length(line, han_counts=2) <= LONGEST_HEADING * 2 // 3
    return is_short and (line[-1].isalnum() or line.isupper())


def breadcrumb(titles: Iterable[str | None]) -> list[str]:
    """List a search result's book, file and heading titles, dropping consecutive duplicates.

    A file often has the same title as its first heading.
    """
    return [title for title, _ in itertools.groupby(filter(None, titles))]
