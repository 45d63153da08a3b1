"""Splits a long text into chapters, keeping each footnote with the chapter that refers to it."""

import bisect
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from services.importing.chapter_rules import (
    CHAPTER_HEADING,
    LONE_NUMERAL,
    NUMBER_AND_TITLE,
    OUTSIDE_THE_CHAPTERS,
)
from services.text import front_matter, markdown
from services.text.characters import is_han, length
from services.text.chunks import Span
from services.text.elements import HEADINGS, Element, Prose, calls_outside_notes, find_all, runs_in
from services.text.headings import LONGEST_HEADING, is_a_sentence, value_of
from services.text.hidden import is_inside
from services.text.paragraphs import LINE, paragraph_spans
from services.text.paths import Format

Parsed = Sequence[tuple[Span, list[Element]]]  # Each paragraph of a text.

BLANK_LINES = re.compile(r"(?:[ \t\r]*+\n)*+")

# The kind of a heading that has a numeral but no word such as "chapter" or "part".
NUMBERED = "number"
SENTENCE_ENDS = tuple(".!?…:\"'”’»)。！？」』")
# In characters. A heading with less text under it may be an entry in a table of contents.
SHORTEST_CHAPTER = 200


def cut_with_footnotes(text: str, starts: list[int], parsed: Parsed) -> list[str]:
    """Split `text` at the offsets `starts`, and move footnotes to the pieces that refer to them.

    A footnote stays in its own piece if that piece refers to it. Otherwise it moves to the first
    piece that does.
    """
    callers = defaultdict[int, dict[int, None]](dict)
    for (origin, _), elements in parsed:
        for call in calls_outside_notes(elements):
            callers[call.value[0]][bisect.bisect(starts, origin) - 1] = None
    kept: list[list[str]] = [[] for _ in starts]
    arrivals: list[list[str]] = [[] for _ in starts]
    done, ends = list(starts), [*starts[1:], len(text)]
    for number, (start, stop) in _footnote_spans(text, parsed):
        own, calling = bisect.bisect(starts, start) - 1, callers.get(number)
        if calling and own not in calling and stop <= ends[own]:
            arrivals[next(iter(calling))].append(text[start:stop].rstrip())
            kept[own].append(text[done[own] : start])
            done[own] = BLANK_LINES.match(text, stop, ends[own]).end()  # type: ignore[union-attr]
    return [
        _append_notes(notes, "".join(parts) + text[start:stop])
        for notes, parts, start, stop in zip(arrivals, kept, done, ends, strict=True)
    ]


def _footnote_spans(text: str, parsed: Parsed) -> list[tuple[int, Span]]:
    """List each footnote's number and span.

    A footnote may cover several paragraphs, or only part of a paragraph.
    """
    found: list[tuple[int, Span]] = []
    for (origin, end), elements in parsed:
        searched = origin
        for at, element in enumerate(elements):
            runs = list(runs_in([element]))
            words_end = text.find("\n", origin + runs[-1].stop, end) if runs else -1
            stop = end if words_end < 0 or at == len(elements) - 1 else words_end
            if element.tag == "note" and element.continued and found:
                found[-1] = element.value, (found[-1][1][0], stop)
            elif element.tag == "note" and (start := text.find("[^", searched, stop)) >= 0:
                found.append((element.value, (start, stop)))
            searched = stop
    return found


def _append_notes(notes: list[str], piece: str) -> str:
    ending = "\r\n" if "\r\n" in piece else "\n"
    return (2 * ending).join([piece.rstrip(), *notes]) + ending if notes else piece


@dataclass(frozen=True)
class ChapterHeading:
    start: int
    end: int
    label: str  # Such as "chapter 4". Empty for a Markdown heading that has no such words.
    level: int = 0  # The Markdown heading level, or 0 for a line without heading markup.
    body: int = 0  # Characters before the next heading.
    # True for a numeral followed by words, which could also be a list item.
    is_titled: bool = False
    reads_as_prose: bool = False

    @property
    def kind(self) -> str:
        """The word in the label that gives the type of division, such as "part" or "chapter"."""
        if is_han(self.label[0]):
            return self.label[-1] if self.label[0] == "第" else self.label[0]
        return "part" if self.label.endswith((" part", " parte")) else self.label.split()[0]

    @property
    def number(self) -> int | None:
        return value_of(self.label.strip("第章回 ").split()[-1])


def split_chapters(text: str, *, is_markdown: bool) -> tuple[str, list[str]]:
    """Return the text before the first chapter, and the list of chapters.

    If fewer than two chapters are found, return the whole text and an empty list.
    """
    spans = list(paragraph_spans(text, Format.MARKDOWN)) if is_markdown else []
    parsed = list(zip(spans, markdown.parse(text, spans), strict=True)) if spans else []
    starts = _chapter_starts(text, parsed)
    if len(starts) < 2:
        return text, []
    if not text[: starts[0]].strip():
        starts[0] = 0
    front, *chapters = cut_with_footnotes(text, [0, *starts], parsed)
    return front, chapters


def _chapter_starts(text: str, parsed: Parsed) -> list[int]:
    marked = list(_marked_headings(text, parsed))
    chosen = _at_chapter_level(marked)
    if sum(heading.body > 0 for heading in _with_body_lengths(chosen, text)) < 2:
        chosen = []  # The headings are only a title page and a repeat of the title.
    skipped = sorted([*((one.start, one.end) for one in marked), *_code_and_asides(parsed)])
    plain = _without_prose(list(_unmarked_headings(text, skipped)))
    named = _without_contents([heading for heading in plain if heading.kind != NUMBERED], text)
    if sum(not OUTSIDE_THE_CHAPTERS.match(heading.label) for heading in named) < 2:
        # Bare numerals usually number scenes, so treat them as chapters only as a last resort.
        named = named if chosen else _by_numerals(plain, text)
    if len(named) > len(chosen):
        chosen = sorted([*chosen, *named], key=lambda heading: heading.start)
    if len(chosen) > 2 and not chosen[0].label and chosen[1].label:
        del chosen[0]  # The book's title, which is front matter.
    chosen = _with_body_lengths(chosen, text)
    # A part heading with no text under it goes into the same file as its first chapter.
    return [h.start for h in chosen[:1]] + [
        heading.start
        for above, heading in itertools.pairwise(chosen)
        if above.body or 0 < heading.level <= above.level
    ]


def _marked_headings(text: str, parsed: Parsed) -> Iterator[ChapterHeading]:
    for (start, stop), elements in parsed:
        if elements and elements[0].tag in HEADINGS and stop - start <= 3 * LONGEST_HEADING:
            title = Prose(text[start:stop], elements[:1], explained=False).text
            margin = text[max(0, start - 3) : start]
            line_start = start - len(margin) + len(margin.rstrip(" "))
            yield ChapterHeading(line_start, stop, _label(title), int(elements[0].tag[1]))


def _code_and_asides(parsed: Parsed) -> Iterator[Span]:
    for (origin, end), elements in parsed:
        if not elements:
            yield origin, end
        for code in find_all(elements, "pre"):
            if runs := list(runs_in([code])):
                yield origin + runs[0].start, origin + runs[-1].stop


def _unmarked_headings(text: str, skipped: list[Span]) -> Iterator[ChapterHeading]:
    end, above = front_matter.length(text), ""
    for whole_line, below in itertools.pairwise([*LINE.findall(text, end), ""]):
        start, end, line = end, end + len(whole_line), whole_line.strip()
        if 0 < len(line) <= 3 * LONGEST_HEADING and not is_inside(
            skipped, start + whole_line.index(line)
        ):
            if label := _label(line):
                # Check the line above, to rule out a wrapped sentence in which a line happens to
                # start with "chapter 3."
                if not above or is_han(line[0]) or _may_precede_heading(above, line):
                    is_prose = _reads_as_prose(line, below.strip())
                    yield ChapterHeading(start, end, label, reads_as_prose=is_prose)
            elif not above and (numeral := LONE_NUMERAL.match(line.strip("*_"))):
                yield ChapterHeading(start, end, f"{NUMBERED} {numeral[1]}")
            elif numeral := _number_and_title(above, line, below.strip()):
                yield ChapterHeading(start, end, f"{NUMBERED} {numeral[1]}", is_titled=True)
        above = line


def _may_precede_heading(above: str, line: str) -> bool:
    return not line[0].islower() and (above.endswith(SENTENCE_ENDS) or bool(_label(above)))


def _reads_as_prose(line: str, below: str) -> bool:
    return is_a_sentence(f"{line} {below}" if below[:1].islower() else line)


def _number_and_title(above: str, line: str, below: str) -> re.Match[str] | None:
    stands_apart = (not above or above.endswith(SENTENCE_ENDS)) and not below[:1].islower()
    is_short = length(line, han_counts=2) <= LONGEST_HEADING * 2 // 3
    return NUMBER_AND_TITLE.fullmatch(line.strip("*_")) if stands_apart and is_short else None


def _label(title: str) -> str:
    """Return the chapter label that starts `title`, such as "chapter 4", or "" if it has none."""
    title = title.strip("*_ ").replace("*", "")
    title = title.removeprefix("正文").lstrip(" \u3000【")
    matches = (pattern.match(title) for pattern in (CHAPTER_HEADING, OUTSIDE_THE_CHAPTERS))
    found = next(filter(None, matches), None)
    return " ".join(re.findall(r"\w+", found[0].casefold())) if found else ""


def _without_prose(headings: list[ChapterHeading]) -> list[ChapterHeading]:
    """Drop the headings that look like sentences.

    Such a heading is kept if most headings of its kind look like sentences, or if it has the next
    number in the sequence.
    """
    doubts = Counter((heading.kind, heading.reads_as_prose) for heading in headings)
    sure = {heading.label for heading in headings if not heading.reads_as_prose}
    kept, last = [], dict[str, int]()
    for heading in headings:
        is_the_style = doubts[heading.kind, True] > max(1, doubts[heading.kind, False])
        is_due = heading.label not in sure and heading.number == last.get(heading.kind, 0) + 1
        if not heading.reads_as_prose or is_the_style or is_due:
            kept.append(heading)
            last[heading.kind] = heading.number or 0
    return kept


def _by_numerals(headings: list[ChapterHeading], text: str) -> list[ChapterHeading]:
    """Choose the chapter headings in a text that numbers its chapters with numerals.

    Numerals followed by a title must count up from 1 through the text, which rules out most list
    items.
    """
    named = [heading for heading in headings if heading.kind != NUMBERED]
    titled: list[ChapterHeading] = []
    for heading in _without_contents([heading for heading in headings if heading.is_titled], text):
        if heading.number == len(titled) + 1:
            titled.append(heading)
    bare = _without_contents([heading for heading in headings if not heading.is_titled], text)
    if len(titled) < 2 or len(titled) <= sum(heading.kind == NUMBERED for heading in bare):
        return bare
    return sorted([*_without_contents(named, text), *titled], key=lambda heading: heading.start)


def _at_chapter_level(marked: list[ChapterHeading]) -> list[ChapterHeading]:
    """Drop the headings that are deeper than the chapter level.

    The chapter level is the deepest level with several labels such as "Chapter 3". If there is no
    such level, it is the shallowest level with several headings.
    """
    levels = Counter(heading.level for heading in marked)
    labelled = Counter(heading.level for heading in marked if heading.label)
    repeated = [level for level, count in labelled.items() if count > 1]
    deepest = max(repeated, default=0) or min((n for n in levels if levels[n] > 1), default=0)
    return [heading for heading in marked if heading.level <= deepest]


def _with_body_lengths(headings: list[ChapterHeading], text: str) -> list[ChapterHeading]:
    ends = [*(heading.start for heading in headings[1:]), len(text)]
    return [
        replace(heading, body=len(text[heading.end : end].strip()))
        for heading, end in zip(headings, ends, strict=False)
    ]


def _without_contents(headings: list[ChapterHeading], text: str) -> list[ChapterHeading]:
    """Drop a table of contents: a run of headings of one kind, with little between them."""
    headings = _with_body_lengths(headings, text)
    last = {heading.label: heading for heading in headings}

    def is_bare(heading: ChapterHeading) -> bool:
        is_dwarfed = last[heading.label].body > max(5 * heading.body, SHORTEST_CHAPTER)
        return not heading.body or (heading.body < SHORTEST_CHAPTER and is_dwarfed)

    runs: list[list[ChapterHeading]] = [[]]
    for heading in headings:
        runs[-1].append(heading)
        if not is_bare(heading):
            runs.append([])

    kept = []
    for run in filter(None, runs):
        kinds = Counter(heading.kind for heading in run)
        if max(kinds.values()) == 1:
            kept += run
            continue
        # The run ends either in the first real chapter, or in the last entry and then a preface.
        *entries, final = run
        first_of_its_kind = next(heading for heading in run if heading.kind == final.kind)
        if final.body and (last[final.label] is final or first_of_its_kind.label == final.label):
            part = entries[-1]
            opens_it = part.kind != final.kind and last[part.label] is part
            kept += [part, final] if opens_it else [final]
    return kept
