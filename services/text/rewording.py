"""Fits a replacement to the words that it replaces: their capitals, quotes, markup and lines."""

import re
from dataclasses import dataclass

import regex

from services.text.characters import HAN, LINE_ENDING
from services.text.elements import HIDDEN, INVISIBLE, MARKS, as_read
from services.text.folding import DOUBLE_QUOTES, SINGLE_QUOTES

QUOTE = re.compile(f"[{SINGLE_QUOTES}{DOUBLE_QUOTES}]")
_SPACE = r"\s*[\r\n][\s>]*|\s+"
_WORD = rf"{_SPACE}|[^\W_{HAN}]+(?:[\p{{Cf}}][^\W_{HAN}]+)*|\X"
WORD = regex.compile(_WORD)
MARKUP_OR_WORD = regex.compile(rf"(?P<markup>{HIDDEN.pattern}|[{regex.escape(MARKS)}])|{_WORD}")


@dataclass
class Word:
    """A word, a space or a sign, with the markup that opens before it and closes after it."""

    text: str
    opening: str = ""
    closing: str = ""

    @property
    def is_space(self) -> bool:
        return self.text[:1].isspace()

    def written(self, text: str | None = None) -> str:
        return self.opening + (self.text if text is None else text) + self.closing


def capitalized(text: str) -> str:
    """Capitalize the first letter, unless the first word has capitals of its own (iPhone)."""
    word = regex.search(r"\w+", text)
    if word is None or not word[0].islower():
        return text
    return text[: word.start()] + text[word.start()].title() + text[word.start() + 1 :]


def reworded(found: str, find: str, replacement: str) -> str | None:
    """Adapt `replacement` to the capitals, quotes and markup of the matched text `found`.

    Return None if the markup in `found` cannot be carried over.
    """
    new = _with_quotes_of(found, find, _with_capitals_of(as_read(found), find, replacement))
    if any(mark in find for mark in MARKS):  # The user is editing the markup itself.
        return new if _marks(found) == _marks(find) else None
    keeps_spaces = find.split(" ") == find.split()  # Otherwise the spaces are being edited.
    return _with_markup_of(_words(found), WORD.findall(new), keeps_spaces)


def _with_capitals_of(found: str, find: str, replacement: str) -> str:
    capitals = sum(map(str.isupper, found))
    if found.isupper() and capitals > 1 and not find.isupper():
        return replacement.upper()
    if _first_letter(find).islower() and _first_letter(found).isupper():
        return capitalized(replacement)
    return replacement


def _first_letter(text: str) -> str:
    return next(filter(str.isalpha, text), "")


def _with_quotes_of(found: str, find: str, replacement: str) -> str:
    """Keep the text's style of quotes, if the replacement has the same quotes as `find`."""
    asked, written = QUOTE.findall(find), QUOTE.findall(HIDDEN.sub("", found))
    if QUOTE.findall(replacement) != asked or len(written) != len(asked):
        return replacement
    return QUOTE.sub(lambda _: written.pop(0), replacement)


def _marks(text: str) -> list[str]:
    """List the markup characters in `text`, except the `>` that starts each line of a quotation."""
    return [character for character in text if character in MARKS and character != ">"]


def _words(found: str) -> list[Word]:
    words: list[Word] = []
    opening = ""
    for token in MARKUP_OR_WORD.finditer(found):
        if not token["markup"] and not INVISIBLE.fullmatch(token[0]):
            words.append(Word(token[0], opening))
            opening = ""
        elif token["markup"] and words and not words[-1].is_space:
            words[-1].closing += token[0]
        elif token["markup"]:
            opening += token[0]
    return words


def _with_markup_of(old: list[Word], new: list[str], keeps_spaces: bool) -> str | None:
    def written(word: Word, text: str) -> str:
        is_kept = text == " " and (keeps_spaces or LINE_ENDING.search(word.text))
        return word.written(None if is_kept else text)

    def is_same(word: Word, text: str) -> bool:
        return word.text == text or (word.is_space and text.isspace())

    if [word.is_space for word in old] == [text.isspace() for text in new]:
        return "".join(map(written, old, new))
    head = tail = ""
    while old and new and is_same(old[0], new[0]):
        head += written(old.pop(0), new.pop(0))
    while old and new and is_same(old[-1], new[-1]):
        tail = written(old.pop(), new.pop()) + tail
    middle = _in_place_of(old, "".join(new))
    return None if middle is None else head + middle + tail


def _in_place_of(old: list[Word], new: str) -> str | None:
    """Wrap `new` in the markup of the `old` words, or return None if the markup does not fit.

    A single opening or closing marker between the old words moves to the start or the end of `new`.
    """
    openings = [at for at, word in enumerate(old) if word.opening]
    closings = [at for at, word in enumerate(old) if word.closing]
    if not openings and not closings:
        return new
    is_around = openings in ([], [0]) and closings in ([], [len(old) - 1])
    is_one_mark = len(openings) + len(closings) == 1 and all(
        word.is_space for at in closings for word in old[at + 1 : at + 2]
    )
    if not (is_around or is_one_mark) or not new or new != new.strip():
        return None
    return "".join(word.opening for word in old) + new + "".join(word.closing for word in old)
