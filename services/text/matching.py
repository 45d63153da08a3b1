"""Finds a phrase in a text, for literal search and for edits that replace a string.

Candidate matches come from the text's sketch, a simplified copy with one byte per letter (see
`sketches`). Each candidate is then checked against the original text.
"""

import functools
import heapq
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

import regex
import stringzilla

from services.text.characters import HAN, LINE_ENDING, is_han, unwrap
from services.text.chunks import Span
from services.text.elements import INVISIBLE, MARK, MARKS
from services.text.folding import ATTACHED, DASHES, LETTER, Folding
from services.text.layout import Layout
from services.text.sketches import Sketch, SketchedText, sketch_of

DeadlineCheck = Callable[[], None]  # Called every few milliseconds. It raises to stop a scan.

PLACES_AT_ONCE = 500
BYTES_AT_ONCE = 2**19
MOST_UNSEEN = 5000  # A match may be this many characters longer than its query.
MOST_MARKS_AT_AN_EDGE = 6
MOST_REMEMBERED = 2000

# A line break with the spaces around it, or a letter with its accents.
UNIT = re.compile(rf"(?P<break>(?<![^\S\r\n])[^\S\r\n]*+(?:\r\n|\r|\n)[^\S\r\n]*+)|{LETTER}")
BLANK_LINE = re.compile(r"(?>\r\n|\r|\n)(?:[^\S\r\n]|>)*+[\r\n]")
UNSPACED = re.compile(f"[{HAN}…—“”‘’\"'.,-]")
ACCENTS_AFTER = re.compile(f"[{ATTACHED}]{{1,30}}")

# Chinese, Japanese, Thai, Lao, Burmese and Khmer have no spaces to end their words at.
IN_A_WORD = regex.compile(rf"[^\W_{HAN}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\ufe00-\ufe0f]")
# Don't and O'Brien are one word each, while Ana is a word in Ana's and in d'Ana.
APOSTROPHE_IN_A_WORD = re.compile(r"(?<=[nN]).[tT]\b|(?<=\bO).(?=[A-Z])")
UNSEEN_IN_A_WORD = frozenset("*_\u00ad\u2060")

LONGEST_WRAPPED = 5000


def never_stop() -> None:
    """Do nothing. This is the `DeadlineCheck` for a scan that has no deadline."""


class Phrase:
    """A query, prepared for finding it in texts."""

    def __init__(self, query: str, folding: Folding, *, whole_word: bool = False) -> None:
        self._folding = folding
        self._wanted = _wanted(query, folding)
        self._is_chinese = any(map(is_han, self._wanted))
        self._verdicts: dict[str, bool] = {}
        composed = unicodedata.normalize("NFC", self._wanted)
        self._starts_a_word = whole_word and is_in_a_word(composed[:1])
        self._ends_a_word = whole_word and is_in_a_word(composed[-1:])
        self._sketch = b"".join(map(sketch_of, composed))
        # The spaces, dashes and markup at the start and end of the query, which its sketch omits.
        self._lead, self._trail = "", composed
        if kept := [at for at, character in enumerate(composed) if sketch_of(character)]:
            first, last = kept[0], kept[-1]
            self._lead, self._trail = composed[:first], composed[letter_end(composed, last + 1) :]

    def spans(
        self,
        text: SketchedText,
        check: DeadlineCheck = never_stop,
        paragraphs: Sequence[int] | None = None,
    ) -> Iterator[Span]:
        """Yield the matches in order. They do not overlap, and never hold part of a character.

        If `paragraphs` (sorted paragraph numbers) is given, matches in other paragraphs may be
        omitted.
        """
        source, verdicts, end = text.source, self._verdicts, 0
        longest = len(self._wanted) + MOST_UNSEEN
        looks_through = len(text.sketches) > 1 and not self._folding.exact
        for start, stop in self._candidates(text, check, paragraphs):
            if start < end or stop - start > longest:
                continue
            if source[stop : stop + 1] >= "\u0300":
                stop = letter_end(source, stop)
            if self._lead or self._trail:
                start, stop = self._with_edges(source, start, stop, check)
                if start < end or stop > len(source):
                    continue
            written = source[start:stop]
            is_match = (
                verdicts.get(written)
                or self._cached_match(written, check)
                or (looks_through and self._cached_match(text.shown(start, stop), check))
            )
            if (
                is_match
                and not (self._starts_a_word and touches_a_word(source, start - 1, -1))
                and not (self._ends_a_word and touches_a_word(source, stop, 1))
            ):
                end = stop
                yield start, stop

    def matches(self, written: str) -> bool:
        """Say whether the whole of `written` matches the phrase."""
        if written != written.strip("\r\n") or BLANK_LINE.search(written):
            return False
        return self._is_spelled_by(written)

    def _cached_match(self, written: str, check: DeadlineCheck) -> bool:
        if (is_match := self._verdicts.get(written)) is None:
            check()
            if len(self._verdicts) >= MOST_REMEMBERED:
                self._verdicts.clear()
            is_match = self._verdicts[written] = self.matches(written)
        return is_match

    def _is_spelled_by(self, written: str) -> bool:
        wanted, done = self._wanted, 0
        for unit in UNIT.finditer(written):
            for form in (" ",) if unit["break"] else self._folding.forms(unit[0]):
                if wanted.startswith(form, done):
                    done += len(form)
                    break
            else:
                if not (done and self._may_pass_over(unit, done)):
                    return False
        return done == len(wanted)

    def _may_pass_over(self, unit: re.Match[str], done: int) -> bool:
        """Say whether an unmatched character or line break in the text may be skipped.

        `done` is the number of characters of the query that have matched so far.
        """
        folding, around = self._folding, self._wanted[done - 1 : done + 1]
        if unit[0].isspace():
            if self._is_chinese and (unit["break"] or folding.loose) and UNSPACED.search(around):
                return True
            return not folding.exact and around[0].isspace()
        if folding.exact:
            return False
        if unit[0] in DASHES:
            return around[0] == "-" and not folding.match_letters
        if folding.loose and unit[0] == "_":
            return True
        return bool(INVISIBLE.match(unit[0]) or MARK.match(unit.string, unit.start()))

    def _candidates(
        self, text: SketchedText, check: DeadlineCheck, paragraphs: Sequence[int] | None
    ) -> Iterator[Span]:
        if not self._sketch:
            return self._places_of_first_character(text.source, check)
        as_written = self._places_in(text.sketches[0], check, paragraphs)
        if self._folding.exact or len(text.sketches) == 1:
            return as_written
        as_read = self._places_in(text.sketches[1], check, paragraphs)
        return heapq.merge(
            as_written, ((start, text.character_end(stop)) for start, stop in as_read)
        )

    def _places_in(
        self, sketch: Sketch, check: DeadlineCheck, paragraphs: Sequence[int] | None
    ) -> Iterator[Span]:
        data, needle, bounds = sketch.data, self._sketch, sketch.bounds
        places: list[int] = []
        stretches = (
            [(0, len(data))] if paragraphs is None else [bounds[n : n + 2] for n in paragraphs]
        )
        for position, end in stretches:
            while position < end:
                check()
                limit = min(end, position + BYTES_AT_ONCE)
                while len(places) < PLACES_AT_ONCE:
                    found = stringzilla.find(data, needle, position, limit + len(needle) - 1)
                    if found < 0:
                        position = limit
                        break
                    places.append(found)
                    position = found + 1
                if len(places) == PLACES_AT_ONCE:
                    yield from self._in_the_text(sketch, places)
                    places = []
        if places:
            yield from self._in_the_text(sketch, places)

    def _in_the_text(self, sketch: Sketch, places: list[int]) -> Iterator[Span]:
        starts, lasts = sketch.offsets([places, [at + len(self._sketch) - 1 for at in places]])
        return zip(starts.tolist(), (lasts + 1).tolist(), strict=True)

    def _places_of_first_character(self, source: str, check: DeadlineCheck) -> Iterator[Span]:
        """Yield an empty span wherever the query's first character occurs.

        These are the candidates for a query of only spaces, dashes and markup, whose sketch is
        empty.
        """
        if not self._trail:
            return
        first = self._trail[0]
        forms = {" ": r"\s", "-": DASHES}.get(first) or re.escape(first)
        full_width = chr(ord(first) + 0xFEE0) if first in MARKS else ""
        for count, found in enumerate(re.finditer(f"[{forms}{full_width}]", source)):
            if count % PLACES_AT_ONCE == 0:
                check()
            yield found.start(), found.start()

    def _with_edges(self, source: str, start: int, stop: int, check: DeadlineCheck) -> Span:
        if len(self._lead) + len(self._trail) > MOST_MARKS_AT_AN_EDGE:
            check()
        before = _step_over_edge(source, start - 1, self._lead[::-1], -1)
        return before + 1, _step_over_edge(source, stop, self._trail, 1)


@functools.lru_cache(maxsize=10_000)
def is_in_a_word(character: str) -> bool:
    return IN_A_WORD.match(character) is not None


def touches_a_word(text: str, offset: int, step: int) -> bool:
    """Say whether the character at `offset` is part of a word.

    Emphasis and invisible characters are skipped in the direction of `step`, which is 1 or -1.
    """
    last = offset + step * MOST_MARKS_AT_AN_EDGE
    while (character := text[offset : offset + 1]) in UNSEEN_IN_A_WORD and offset != last:
        offset += step
    if character in ("'", "’"):
        return APOSTROPHE_IN_A_WORD.match(text, offset) is not None
    return is_in_a_word(character)


def letter_end(text: str, offset: int) -> int:
    """Return the offset after any accents that are at `offset`."""
    accents = ACCENTS_AFTER.match(text, offset)
    return accents.end() if accents else offset


def _wanted(query: str, folding: Folding) -> str:
    """Return the query folded for comparison, or "" if nothing can match it."""
    if BLANK_LINE.search(query.strip()):
        return ""
    wanted = folding.decomposed(unwrap(query) if LINE_ENDING.search(query) else query)
    if folding.loose:
        return re.sub(r"([ -])\1+", r"\1", INVISIBLE.sub("", wanted) or wanted)
    return wanted


def _step_over_edge(source: str, offset: int, edge: str, step: int) -> int:
    """Move `offset` past one character of `source` for each character of `edge`.

    Markup and invisible characters in the way are skipped too. `step` is 1 or -1.
    """
    for wanted in edge:
        for _ in range(MOST_MARKS_AT_AN_EDGE):
            here = source[offset : offset + 1]
            if here == wanted or not here or not (here in MARKS or INVISIBLE.match(here)):
                break
            offset += step
        offset += step
    return offset


def with_endings_of(content: str, text: str) -> str:
    """Convert `text` to the line endings of `content`, if `content` uses only one kind."""
    endings = {found[0] for found in LINE_ENDING.finditer(content)}
    return LINE_ENDING.sub(endings.pop(), text) if len(endings) == 1 else text


def occurrences(
    text: SketchedText, layout: Layout, wanted: str, check: DeadlineCheck
) -> Iterator[Span]:
    """Yield the spans of `wanted`, even where the text wraps differently. Spans may overlap."""
    exact = _exact(text.source, wanted, check)
    if len(wanted) > LONGEST_WRAPPED or (wanted != wanted.strip() and wanted in text.source):
        return exact
    has_lines = LINE_ENDING.search(wanted) is not None
    wrapped = (
        span
        for span in Phrase(wanted, Folding(match_case=True, exact=True)).spans(text, check)
        if has_lines or not joins_paragraphs(layout, span)
    )
    both = heapq.merge(exact, wrapped, key=lambda span: span[0])
    return (next(same) for _, same in itertools.groupby(both, key=lambda span: span[0]))


def joins_paragraphs(layout: Layout, span: Span) -> bool:
    """Say whether the span starts in one § and ends in another."""
    start, stop = span
    if not LINE_ENDING.search(layout.content, start, stop):
        return False
    return layout.paragraph_at(start) != layout.paragraph_at(stop - 1)


def _exact(content: str, wanted: str, check: DeadlineCheck) -> Iterator[Span]:
    start, count = -1, 0
    while (start := content.find(wanted, start + 1)) >= 0:
        if (count := count + 1) % PLACES_AT_ONCE == 0 or len(wanted) > LONGEST_WRAPPED:
            check()
        yield start, start + len(wanted)
