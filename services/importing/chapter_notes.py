"""Keeps a Markdown footnote with the chapter that calls it."""

import bisect
import re
from collections import defaultdict
from collections.abc import Sequence

from services.text.elements import Element, calls_outside_notes, runs_in
from services.text.sentences import Span

Parsed = Sequence[tuple[Span, list[Element]]]  # Each paragraph of a text.

BLANK_LINES = re.compile(r"(?:[ \t\r]*+\n)*+")


def with_their_notes(text: str, starts: list[int], parsed: Parsed) -> list[str]:
    """Cut the text. A footnote moves to the first piece that calls it, unless its own does."""
    callers = defaultdict[int, dict[int, None]](dict)
    for (origin, _), elements in parsed:
        for call in calls_outside_notes(elements):
            callers[call.value[0]][bisect.bisect(starts, origin) - 1] = None
    kept: list[list[str]] = [[] for _ in starts]
    arrivals: list[list[str]] = [[] for _ in starts]
    done, ends = list(starts), [*starts[1:], len(text)]
    for number, (start, stop) in _notes(text, parsed):
        own, calling = bisect.bisect(starts, start) - 1, callers.get(number)
        if calling and own not in calling and stop <= ends[own]:
            arrivals[next(iter(calling))].append(text[start:stop].rstrip())
            kept[own].append(text[done[own] : start])
            done[own] = BLANK_LINES.match(text, stop, ends[own]).end()  # type: ignore[union-attr]
    return [
        _ending_in(notes, "".join(parts) + text[start:stop])
        for notes, parts, start, stop in zip(arrivals, kept, done, ends, strict=True)
    ]


def _notes(text: str, parsed: Parsed) -> list[tuple[int, Span]]:
    """List each footnote's number and place. One may be several paragraphs, or part of one."""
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


def _ending_in(notes: list[str], piece: str) -> str:
    ending = "\r\n" if "\r\n" in piece else "\n"
    return (2 * ending).join([piece.rstrip(), *notes]) + ending if notes else piece
