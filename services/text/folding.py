"""Normalizes ("folds") characters to remove the differences that a search ignores.

These include simplified versus traditional Chinese, so that a query in either script finds text in
both.
"""

import enum
import functools
import re
import unicodedata
from dataclasses import dataclass

from opencc import OpenCC

IDEOGRAPH = re.compile("[\u3400-\u9fff]")
ANY_IDEOGRAPH = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")
KANA = re.compile("[\u3040-\u30ff]")  # Japanese has forms of its own, which are left alone.

_TO_SIMPLIFIED, _TO_TRADITIONAL = OpenCC("t2s"), OpenCC("s2t")

# Latin, Greek and Cyrillic accents, Hebrew points and Arabic vowels.
ACCENTS = (
    "\u0300-\u0344\u0346-\u036f\u1ab0-\u1aff\u1dc0-\u1dff"
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u065f\u0670"
)
# Characters that attach to the previous character: accents, kana voicing marks, and the vowels and
# final consonants of Hangul syllables.
ATTACHED = f"{ACCENTS}\u3099\u309a\u1160-\u11ff"
LETTER = f"(?s:.)[{ATTACHED}]{{0,30}}"  # Normalizing a long run of accents takes quadratic time.
LETTERS = re.compile(LETTER)
ACCENT = re.compile(f"[{ACCENTS}]")
ACCENT_BUT_IN_ENYE = re.compile(f"(?!(?<=[nN])\u0303)[{ACCENTS}]")

DASHES = "-‐‑‒–—―−﹘﹣－"
SINGLE_QUOTES = "'‘’‚‛‹›´ʼ『』＇"
DOUBLE_QUOTES = '"“”„‟«»「」＂'
PLAIN_QUOTES = str.maketrans(dict.fromkeys(SINGLE_QUOTES, "'") | dict.fromkeys(DOUBLE_QUOTES, '"'))
# Unicode normalization does not decompose these characters.
PLAIN_LETTERS = str.maketrans(
    dict(zip("łŁøØđĐħĦŧŦ⁄", "lLoOdDhHtT/", strict=True))
    | {"æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"}
    | dict.fromkeys(DASHES, "-")
)
LIGATURES = "ﬀﬁﬂﬃﬄﬅﬆ"
LONGEST_LIGATURE = 3


class Script(enum.IntEnum):
    """The script of Chinese text.

    Summing the values over paragraphs gives a total whose sign shows the more common script.
    """

    SIMPLIFIED = -1
    NEITHER = 0
    TRADITIONAL = 1


def simplified(text: str) -> str:
    return str(_TO_SIMPLIFIED.convert(text)) if IDEOGRAPH.search(text) else text


def simplified_character(character: str) -> str:
    """Return a character's usual simplified form. OpenCC would leave 著 as it is."""
    if character == "著":
        return "着"
    return str(_TO_SIMPLIFIED.convert(character)) if ANY_IDEOGRAPH.match(character) else character


def script_of(text: str) -> Script:
    if not IDEOGRAPH.search(text) or KANA.search(text):
        return Script.NEITHER
    return Script.SIMPLIFIED if simplified(text) == text else Script.TRADITIONAL


def written_in(script: Script, text: str) -> str:
    """Convert `text` to `script` (simplified or traditional) if it is in the opposite script."""
    if script * script_of(text) >= 0:
        return text
    return simplified(text) if script is Script.SIMPLIFIED else str(_TO_TRADITIONAL.convert(text))


@dataclass(frozen=True)
class Folding:
    """The differences that a search ignores. Unicode composition (NFC or NFD) is always ignored.

    By default, a plain character in the query also matches its accented and variant forms, while an
    accented or variant character matches only itself: "e" finds "é", but "é" does not find "e".
    """

    match_case: bool = False
    exact: bool = False  # No character matches an accented or variant form.
    loose: bool = False  # Accents and variants are ignored in the query too, and ñ equals n.
    match_letters: bool = False  # Letters must match. Only quotes, spaces and ligatures may vary.

    def fold(self, text: str) -> str:
        """Remove the differences that are ignored in both the query and the searched text."""
        return unicodedata.normalize("NFC", self.decomposed(text))

    def decomposed(self, text: str) -> str:
        """Fold the text, and leave it in the form NFD."""
        return "".join(self.forms(letter)[0] for letter in LETTERS.findall(text))

    def plain(self, text: str) -> str:
        """Return the simplest query that matches `text`, such as "cafe" for "Café"."""
        letters = (self.forms(letter)[-1] for letter in LETTERS.findall(text))
        return unicodedata.normalize("NFC", "".join(letters))

    def forms(self, letter: str) -> tuple[str, ...]:
        """List the query strings that match `letter`, in NFD, with the simplest last."""
        return _forms(letter, self.match_case, self.exact, self.loose, self.match_letters)


@functools.lru_cache(maxsize=50_000)
def _forms(
    letter: str, match_case: bool, exact: bool, loose: bool, match_letters: bool
) -> tuple[str, ...]:
    itself = _cased(letter, match_case)
    if exact:
        return (itself,)
    plain = " " if letter.isspace() else itself.translate(PLAIN_QUOTES)
    if match_letters:
        return itself, unicodedata.normalize("NFKD", plain) if letter[0] in LIGATURES else plain
    plain = _cased(_without_compatibility_forms(plain), match_case)
    if plain[0].isalpha() or ACCENT.match(plain):  # The stroke of ≠ is no accent.
        plain = (ACCENT if loose else ACCENT_BUT_IN_ENYE).sub("", plain)
    plain = simplified_character(plain.translate(PLAIN_LETTERS).translate(PLAIN_QUOTES))
    if loose:
        return (plain,)
    return (itself, "--", plain) if letter == "—" else (itself, plain)


def _cased(letter: str, match_case: bool) -> str:
    letter = unicodedata.normalize("NFD", letter)
    if match_case or letter[0] in LIGATURES:  # Case folding would take a ligature apart.
        return letter
    return letter.casefold().replace("i\u0307", "i")  # The dot of Turkish İ.


def _without_compatibility_forms(letter: str) -> str:
    """Take ligatures apart, and make full-width and raised forms ordinary."""
    parts = unicodedata.normalize("NFKD", letter[0])
    is_lone_accent = parts[0] == " " and len(parts) > 1
    return letter if is_lone_accent or len(parts) > LONGEST_LIGATURE else parts + letter[1:]
