"""Cuts one long text into chapters at its headings."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from services.text.characters import is_han
from services.text.headings import CHAPTER, LONGEST, MARKED, UNDERLINE
from services.text.paragraphs import FENCE, LINE

# Too loose for a search result's heading, but fit to cut at when alone on a line.
ALSO_A_CHAPTER = re.compile(
    r"(?i:chapter|cap[ií]tulo)\s+(\d+|[IVXLC]+)(?=\s+[^a-z\s])"
    r"|第[〇零一二三四五六七八九十百千两兩\d]+[章回](?=[^。，！？]{1,30}$)"
)
OUTSIDE_THE_CHAPTERS = re.compile(
    r"(?i:prologue|epilogue|pr[oó]logo|ep[ií]logo|楔子|序章|尾[声聲])\.?$"
)
NUMERAL = re.compile(r"[-—–]?\s*([IVXLC]{1,8}|\d{1,3}|[一二三四五六七八九十]{1,3})\s*[-—–.]?$")
NUMBERED = "number"  # The kind of a heading that is only a numeral.
SENTENCE_ENDS = tuple(".!?…:\"'”’»)。！？」』")
SHORTEST_CHAPTER = 200  # Less may be only the rest of an entry in a table of contents.

NOTE = re.compile(
    r"^\[\^(?P<label>[^\]\s]+)\]:.*\n?"
    r"(?:(?!\[\^|#)\S.*\n?|(?:[ \t\r]*\n)*+(?: {4}|\t).*\n?)*+(?:[ \t\r]*\n)*",
    re.MULTILINE,
)
NOTE_CALL = re.compile(r"\[\^([^\]\s]{1,100})\]")


@dataclass(frozen=True)
class Heading:
    start: int
    end: int
    label: str  # Such as "chapter 4". Empty for one that is only marked as a heading.
    level: int = 0  # 0 for a line that is not marked.
    body: int = 0  # Characters before the next heading.

    @property
    def kind(self) -> str:
        """Tells a part from a chapter."""
        return self.label[-1] if is_han(self.label[0]) else self.label.split()[0]


def split_chapters(text: str, *, is_markdown: bool) -> tuple[str, list[str]]:
    """What precedes the first chapter, and the chapters: none if there would be under two."""
    starts = _starts(text, is_markdown)
    if len(starts) < 2:
        return text, []
    if not text[: starts[0]].strip():
        starts[0] = 0
    pieces = [text[start:end] for start, end in itertools.pairwise([0, *starts, len(text)])]
    front, *chapters = _with_their_notes(pieces) if is_markdown else pieces
    return front, chapters


def _starts(text: str, is_markdown: bool) -> list[int]:
    found = list(_headings(text, is_markdown))
    chosen = _at_chapter_level([heading for heading in found if heading.level])
    if sum(heading.body > 0 for heading in _measured(chosen, text)) < 2:
        chosen = []  # A title page, and the title again.
    plain = [heading for heading in found if not heading.level]
    named = _without_contents([heading for heading in plain if heading.kind != NUMBERED], text)
    if sum(not OUTSIDE_THE_CHAPTERS.match(heading.label) for heading in named) < 2:
        # Bare numerals more often number scenes, so they are the last resort.
        named = named if chosen else _without_contents(plain, text)
    if len(named) > len(chosen):
        chosen = sorted([*chosen, *named], key=lambda heading: heading.start)
    if len(chosen) > 2 and not chosen[0].label and chosen[1].label:
        del chosen[0]  # The book's title, which is front matter.
    chosen = _measured(chosen, text)
    # A part's heading, with nothing under it, opens its first chapter.
    return [h.start for h in chosen[:1]] + [
        heading.start
        for above, heading in itertools.pairwise(chosen)
        if above.body or 0 < heading.level <= above.level
    ]


def _headings(text: str, is_markdown: bool) -> Iterator[Heading]:
    lines = LINE.findall(text)
    end, in_code, above = 0, False, ""
    for whole_line, below in itertools.pairwise([*lines, ""]):
        start, end, line = end, end + len(whole_line), whole_line.strip()
        in_code ^= is_markdown and FENCE.match(whole_line) is not None
        if line and not in_code and len(line) <= 3 * LONGEST:
            if is_markdown and whole_line[0] == "#" and (marked := MARKED.fullmatch(line)):
                level = len(line) - len(line.lstrip("#"))
                yield Heading(start, end, _label(marked["title"]), level)
            elif is_markdown and not above and UNDERLINE.fullmatch(below.strip()):
                yield Heading(start, end + len(below), _label(line), 1 if "=" in below else 2)
            elif label := _label(line):
                # Otherwise it is a wrapped sentence that happens to start a line with "chapter 3."
                if not above or is_han(line[0]) or _may_precede_heading(above, line):
                    yield Heading(start, end, label)
            elif not above and (numeral := NUMERAL.match(line.strip("*_"))):
                yield Heading(start, end, f"{NUMBERED} {numeral[1]}")
        above = line


def _may_precede_heading(above: str, line: str) -> bool:
    return not line[0].islower() and (above.endswith(SENTENCE_ENDS) or bool(_label(above)))


def _label(title: str) -> str:
    title = title.strip("*_ ").replace("*", "")
    found = CHAPTER.match(title) or ALSO_A_CHAPTER.match(title) or OUTSIDE_THE_CHAPTERS.match(title)
    return " ".join(re.findall(r"\w+", found[0].casefold())) if found else ""


def _at_chapter_level(marked: list[Heading]) -> list[Heading]:
    """Down to the level that says "Chapter", or else to the first that has several headings."""
    levels = Counter(heading.level for heading in marked)
    labelled = Counter(heading.level for heading in marked if heading.label)
    repeated = [level for level, count in labelled.items() if count > 1]
    deepest = max(repeated, default=0) or min((n for n in levels if levels[n] > 1), default=0)
    return [heading for heading in marked if heading.level <= deepest]


def _measured(headings: list[Heading], text: str) -> list[Heading]:
    ends = [*(heading.start for heading in headings[1:]), len(text)]
    return [
        replace(heading, body=len(text[heading.end : end].strip()))
        for heading, end in zip(headings, ends, strict=False)
    ]


def _without_contents(headings: list[Heading], text: str) -> list[Heading]:
    """A table of contents is a run of headings of one kind, with next to nothing between them."""
    headings = _measured(headings, text)
    last = {heading.label: heading for heading in headings}

    def is_bare(heading: Heading) -> bool:
        is_dwarfed = last[heading.label].body > max(5 * heading.body, SHORTEST_CHAPTER)
        return not heading.body or (heading.body < SHORTEST_CHAPTER and is_dwarfed)

    runs: list[list[Heading]] = [[]]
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


def _with_their_notes(pieces: list[str]) -> list[str]:
    """Moves a footnote to the first piece that calls it, unless its own piece does."""
    calls = [set(NOTE_CALL.findall(NOTE.sub("", piece))) for piece in pieces]
    first_caller = {label: n for n in reversed(range(len(pieces))) for label in calls[n]}
    arrivals: list[list[str]] = [[] for _ in pieces]
    remains = []
    for piece, called in zip(pieces, calls, strict=True):
        kept, position = [], 0
        for note in NOTE.finditer(piece):
            if note["label"] in first_caller and note["label"] not in called:
                arrivals[first_caller[note["label"]]].append(note[0].rstrip())
                kept.append(piece[position : note.start()])
                position = note.end()
        remains.append("".join(kept) + piece[position:])
    return [_ending_in(notes, piece) for notes, piece in zip(arrivals, remains, strict=True)]


def _ending_in(notes: list[str], piece: str) -> str:
    ending = "\r\n" if "\r\n" in piece else "\n"
    return (2 * ending).join([piece.rstrip(), *notes]) + ending if notes else piece
