"""Replaces a phrase in one file. In a structured (JSON) file, only the text values change."""

import bisect
import enum
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from services.arguments import Argument
from services.text.characters import UNSTORABLE
from services.text.chunks import Span
from services.text.elements import HIDDEN, addresses, as_read, hidden_runs
from services.text.folding import PLAIN_QUOTES, Folding
from services.text.layout import Layout, Splice, spliced
from services.text.matching import (
    DeadlineCheck,
    Phrase,
    is_in_a_word,
    joins_paragraphs,
    never_stop,
    touches_a_word,
)
from services.text.paragraphs import text_values
from services.text.paths import Format
from services.text.rewording import capitalized, reworded
from services.text.sketches import SketchedText, mask
from services.text.spellings import Exclusions, Spellings
from services.text.wrapping import WrappedText

CONTEXT = 60
BETWEEN_VALUES = "\n\n"
EMPHASIS = ("*", "_", "~")
# What comes before a sentence's first word: the end of a sentence or a block, then opening marks.
BEFORE_A_SENTENCE = re.compile(
    r"(?:\A\ufeff?|(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<!\bSr)(?<!\bSra)"
    r"[.!?…][\"'”’»)*_]*\s|[。！？¿¡|“«]|\s\"|(?>\r\n|\r|\n)(?:\s*[\r\n]|\t)"
    r"|(?m:^) *(?:#+|[-*+]|\d+[.)]) |(?m:^)[—–]|(?m:^)#.*[\r\n])"
    r"[\s\"'‘(*_~>—–-]*\Z"
)
LOOK_BACK = 120


@dataclass(frozen=True)
class Pair:
    find: Annotated[str, Argument("A word or phrase.")]
    replacement: Annotated[str, Argument("What takes its place.")]


@dataclass(frozen=True)
class Substitution:
    find: Annotated[
        str,
        Argument(
            "The text to find, with no wildcards. Emphasis and the style of quotes and spaces are "
            "ignored."
        ),
    ]
    replacement: Annotated[
        str, Argument("The new text, taken literally, but capitalized like the text it replaces.")
    ]
    whole_word: Annotated[bool, Argument("Skips matches inside a longer word.")] = True
    match_case: Annotated[
        bool,
        Argument(
            "Matches only the given letter case, all capitals, or a sentence's initial capital."
        ),
    ] = True
    alternatives: Annotated[
        Sequence[str], Argument("More phrases to replace with the same replacement.")
    ] = ()
    exact: Annotated[
        bool,
        Argument(
            "Matches the exact characters, even in link addresses, and inserts the replacement "
            "unchanged."
        ),
    ] = False
    pairs: Annotated[
        Sequence[Pair],
        Argument(
            "More phrases, each with its own replacement. Of two that overlap, the longer wins."
        ),
    ] = ()
    excluding: Annotated[
        Sequence[str], Argument("Leaves alone a match that lies inside one of these phrases.")
    ] = ()
    # If True, a capitalized phrase in `excluding` is a name, and does not match in lower case.
    is_rename: bool = False

    @property
    def replacements(self) -> dict[str, str]:
        """The replacement for each phrase that is to be found."""
        pairs = {pair.find: pair.replacement for pair in self.pairs}
        return dict.fromkeys([self.find, *self.alternatives], self.replacement) | pairs


class NearMiss(enum.Enum):
    """Why text that resembles the phrase was not replaced."""

    IN_A_WORD = enum.auto()
    OTHER_CASE = enum.auto()
    OTHER_ACCENTS = enum.auto()
    IN_AN_ADDRESS = enum.auto()
    FORMATTING = enum.auto()
    EXCLUDED = enum.auto()


@dataclass(frozen=True)
class ReplacementPreview:
    """A match, with the text on either side and what takes its place."""

    start: int  # In the text that was searched.
    paragraph: int
    line: int
    before: str
    found: str
    after: str
    replacement: str


class LinkedText(SketchedText):
    """A sketched text that also knows where the addresses of its links are."""

    def __init__(self, source: str) -> None:
        super().__init__(source, hidden_runs(source))
        self.in_an_address = mask(len(source), addresses(source))


class Replacer:
    """A `Substitution`, compiled once for use on all the files of a book."""

    def __init__(self, wanted: Substitution) -> None:
        self._wanted, self._new = wanted, wanted.replacements
        self.exclusions = Exclusions(
            wanted.excluding, whole_word=wanted.whole_word, are_names=wanted.is_rename
        )
        asked = list(self._new)
        # If the phrase has no letter or digit, the user is editing the quotes or spaces themselves,
        # so match exactly.
        self._is_exact = wanted.exact or not any(map(str.isalnum, "".join(asked)))
        self._finds = {self._unstyled(find): find for find in asked}
        self._sentence_starts: set[str] = set()
        if wanted.match_case and not self._is_exact:
            for phrase, find in list(self._finds.items()):
                if capitalized(phrase) not in self._finds:
                    self._sentence_starts.add(capitalized(phrase))
                self._finds.setdefault(capitalized(phrase), find)
                self._finds.setdefault(phrase.upper(), find)
        folding = Folding(wanted.match_case, exact=self._is_exact, match_letters=True)
        self.matches = Spellings(list(self._finds), folding, whole_word=wanted.whole_word)
        self.near = Spellings(asked, Folding(loose=True), whole_word=False)
        any_case = Folding(exact=self._is_exact, match_letters=True)
        self._in_any_case = {find: Phrase(self._unstyled(find), any_case) for find in asked}
        self._rewordings: dict[tuple[str, str], str | None] = {}
        self._differences: dict[tuple[str, str], NearMiss] = {}

    def _unstyled(self, find: str) -> str:
        if self._is_exact:
            return find
        return re.sub(r"[^\S\r\n]", " ", find.translate(PLAIN_QUOTES))

    def replacement(self, linked: LinkedText, span: Span, phrase: str) -> str | NearMiss:
        """Return the replacement text for a match, or the reason to leave the match unchanged."""
        text, (start, stop) = linked.source, span
        find = self._finds[phrase]
        if self._wanted.exact:
            return self._new[find]
        if _is_part_of_an_address(linked, span, phrase):
            return NearMiss.IN_AN_ADDRESS
        if self._is_exact:
            return self._new[find]
        if phrase in self._sentence_starts and not _starts_a_sentence(text, start):
            return NearMiss.OTHER_CASE
        key = text[start:stop], find
        if key not in self._rewordings:
            self._rewordings[key] = reworded(*key, self._new[find])
        new = self._rewordings[key]
        return NearMiss.FORMATTING if new is None or _strands_emphasis(text, span, new) else new

    def why_not(self, text: str, span: Span, find: str) -> NearMiss:
        """Say why a place that a loose search finds is not a match."""
        start, stop = span
        if self._wanted.whole_word and (
            (touches_a_word(text, start - 1, -1) and is_in_a_word(text[start]))
            or (touches_a_word(text, stop, 1) and is_in_a_word(text[stop - 1]))
        ):
            return NearMiss.IN_A_WORD
        key = text[start:stop], find
        if key not in self._differences:
            self._differences[key] = self._difference(*key)
        return self._differences[key]

    def _difference(self, written: str, find: str) -> NearMiss:
        if self._in_any_case[find].matches(HIDDEN.sub("", written)):
            return NearMiss.OTHER_CASE
        has_other_letters = _letters(as_read(written)) != _letters(find)
        return NearMiss.OTHER_ACCENTS if has_other_letters else NearMiss.FORMATTING


class FileReplacement:
    """The replacements in one file. A structured file's values are searched as one text."""

    def __init__(self, content: str, path: str, file_format: Format) -> None:
        self._content, self._path, self._format = content, path, file_format
        self._layout = Layout(content, file_format)
        values = text_values(content) if file_format is Format.STRUCTURED else None
        self._values = None if values is None else [value.span for value in values]
        texts = [json.loads(content[slice(*span)]) + BETWEEN_VALUES for span in self._values or ()]
        self._value_starts = [0, *itertools.accumulate(map(len, texts))]
        self.text = content if values is None else "".join(texts)
        self._splices: list[Splice] = []
        self.near_misses = Counter[NearMiss]()

    @property
    def count(self) -> int:
        return len(self._splices)

    @property
    def growth(self) -> int:
        """How many characters longer the file gets."""
        return sum(len(new) - (stop - start) for (start, stop), new in self._splices)

    def search(
        self, linked: LinkedText, replacer: Replacer, most: int, check: DeadlineCheck = never_stop
    ) -> None:
        """Find the replacements to make, stopping after `most` + 1 of them.

        `linked` must have been built from `self.text`.
        """
        matched, is_excluded = bytearray(len(self.text)), replacer.exclusions.cover(linked, check)
        for start, stop, phrase in replacer.matches.spans(linked, check):
            matched[start:stop] = b"\1" * (stop - start)
            if self._values is None and joins_paragraphs(self._layout, (start, stop)):
                continue
            new: str | NearMiss = NearMiss.EXCLUDED
            if not is_excluded(start, stop):
                new = replacer.replacement(linked, (start, stop), phrase or "")
            if isinstance(new, NearMiss):
                self.near_misses[new] += 1
            else:
                self._splices.append(((start, stop), new))
            if self.count > most:
                return
        for start, stop, find in replacer.near.spans(linked, check):
            if matched.find(1, start, stop) < 0:
                self.near_misses[replacer.why_not(self.text, (start, stop), find or "")] += 1

    @property
    def starts(self) -> list[int]:
        return [start for (start, _), _ in self._splices]

    def leave_out(self, starts: set[int]) -> None:
        self._splices = [splice for splice in self._splices if splice[0][0] not in starts]

    def result(self) -> str:
        if self._values is None:
            return WrappedText(self._layout, self._path, self._format).with_splices(self._splices)
        by_value = itertools.groupby(self._splices, lambda splice: self._value_at(splice[0][0]))
        changed = (
            (self._values[index], _as_json(spliced(self.text, splices, self._bounds(index))))
            for index, splices in by_value
        )
        return spliced(self._content, changed)

    def spots(self, wanted: slice) -> Iterator[ReplacementPreview]:
        for (start, stop), new in self._splices[wanted]:
            offset, first, end = start, 0, len(self.text)
            if self._values is not None:
                index = self._value_at(start)
                offset, (first, end) = self._values[index][0] + 1, self._bounds(index)
            around = (
                self.text[max(first, start - CONTEXT) : start],
                self.text[start:stop],
                self.text[stop : min(end, stop + CONTEXT)],
                new,
            )
            yield ReplacementPreview(
                start,
                self._layout.paragraph_at(offset),
                self._layout.line_at(offset),
                *(UNSTORABLE.sub("\ufffd", part) for part in around),
            )

    def _value_at(self, offset: int) -> int:
        return bisect.bisect(self._value_starts, offset) - 1

    def _bounds(self, index: int) -> Span:
        return self._value_starts[index], self._value_starts[index + 1] - len(BETWEEN_VALUES)


def _is_part_of_an_address(text: LinkedText, span: Span, phrase: str) -> bool:
    """Say whether a match is in an address, unless the phrase is itself a URL, path or email."""
    inside = text.in_an_address
    return bool(inside[span[0]] or inside[span[1] - 1]) and not re.search(r"\w:?/+\w|\w@\w", phrase)


def _starts_a_sentence(text: str, offset: int) -> bool:
    return BEFORE_A_SENTENCE.search(text, max(0, offset - LOOK_BACK), offset) is not None


def _strands_emphasis(text: str, span: Span, new: str) -> bool:
    """Say whether replacing the match with `new` would break the emphasis around it.

    That happens if a `*`, `_` or `~` would be left next to a space, or with nothing to emphasize.
    """
    start, stop = span
    before, after = text[max(0, start - 1) : start], text[stop : stop + 1]
    opens = before in EMPHASIS and not text[start].isspace()
    closes = after in EMPHASIS and not text[stop - 1].isspace()
    return (
        (opens and closes and not new)
        or (opens and not (new + after)[:1].strip())
        or (closes and not (before + new)[-1:].strip())
    )


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, Folding().fold(text)))


def _as_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace").decode()
