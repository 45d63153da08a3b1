"""Three-way merges two edited versions of a text, paragraph by paragraph."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from services.text.alignment import shared_runs, shared_text
from services.text.characters import HAN, LINE_ENDING
from services.text.chunks import Span
from services.text.conflicts import Clash, Resolution
from services.text.layout import Layout, Splice, spliced
from services.text.lineage import Lineage, merge_groups
from services.text.matching import with_endings_of
from services.text.paths import Format

# Identifies a paragraph: its index in the base version, or (side, index) if one side added it.
Key = int | tuple[str, int]
FILLED_LINE = re.compile(r"[^\S\r\n]*+\S[^\r\n]*+")
# Two changes can be merged only if a word or the end of a clause separates them. Otherwise two
# edits to "1,500" could combine into a number that neither side wrote.
APART = re.compile(rf"[^\W\d]\s|\s[^\W\d]|[,.;:!?]\s|[，。；！？]|[{HAN}]{{2}}")
START, END = ("start", 0), ("end", 0)


class Merged(NamedTuple):
    text: str  # Each unresolved conflict has the text from `mine`.
    clashes: list[Clash]


def merge(
    base: str, theirs: str, mine: str, file_format: Format, resolutions: Iterable[Resolution] = ()
) -> Merged:
    """Merge `theirs` and `mine`, two edited versions of `base`.

    A conflict that `resolutions` does not resolve keeps the text from `mine`.
    """
    if base in (theirs, mine) or theirs == mine:
        return Merged(mine if base == theirs else theirs, [])
    origin, their, my = _sides(base, theirs, mine, file_format)
    settled = {(one.paragraph, _with_lf(one.theirs)): one.text for one in resolutions}
    texts, clashes = dict[Key, str | None](their.texts | my.texts), []
    for at, was in cast(dict[int, str], origin.texts).items():
        their_text, my_text = their.texts.get(at), my.texts.get(at)
        if my_text == was or (_with_lf(my_text) == _with_lf(was) != _with_lf(their_text)):
            texts[at] = their_text
        elif _with_lf(their_text) in (_with_lf(was), _with_lf(my_text)):
            texts[at] = my_text
        elif (choice := (at + 1, _with_lf(their_text))) in settled:
            texts[at] = (text := settled[choice]) and with_endings_of(theirs, text)
        else:
            clashes.append(Clash(at + 1, was, their_text, my_text))
            texts[at] = my_text
    kept = {key: text for key in _order(origin, their, my) if (text := texts[key])}
    return Merged("".join(_joined(kept, origin, their, my)), clashes)


def merge_words(clash: Clash) -> str | None:
    """Merge both sides' changes to one paragraph, word by word.

    Return None if a side deleted the paragraph, or if two changes are too close together.
    """
    if clash.theirs is None or clash.mine is None:
        return None
    splices = sorted({*_splices(clash.base, clash.theirs), *_splices(clash.base, clash.mine)})
    for ((_, end), _), ((start, _), _) in itertools.pairwise(splices):
        if not APART.search("".join(one for one in clash.base[end:start] if not one.isnumeric())):
            return None
    return spliced(clash.base, splices)


def _splices(old: str, new: str) -> Iterator[Splice]:
    """Yield the changes from old to new. Words that are changed side by side make one splice."""
    old_at = new_at = 0
    for run in shared_text(old, new):
        is_changed = run.old > old_at or run.new > new_at
        if is_changed and old[run.old : run.old + run.length].isspace():
            continue
        if is_changed:
            yield (old_at, run.old), new[new_at : run.new]
        old_at, new_at = run.old + run.length, run.new + run.length


def _sides(base: str, theirs: str, mine: str, file_format: Format) -> list["MergeSide"]:
    """Read the three versions, with paragraphs that must be merged together made into one."""
    contents = base, theirs, mine
    spans = [_spans(content, file_format) for content in contents]
    was, *now = (
        [_with_lf(content[start:stop]) or "" for start, stop in found]
        for content, found in zip(contents, spans, strict=True)
    )
    their, my = (Lineage(was, texts) for texts in now)
    keys: list[list[Key]] = [
        list(range(len(was))),
        [their.origins.get(at, ("theirs", at)) for at in range(len(their.new))],
        [my.origins.get(at, ("mine", at)) for at in range(len(my.new))],
    ]
    groups = [] if file_format is Format.STRUCTURED else merge_groups(their, my)
    sides: list[MergeSide] = []
    for version, content in enumerate(contents):
        places = dict(enumerate(zip(keys[version], spans[version], strict=True)))
        for group in groups:
            if members := group[version]:
                span = spans[version][members[0]][0], spans[version][members[-1]][1]
                places[members[0]] = group[0].start, span
                for at in members[1:]:
                    del places[at]
        sides.append(MergeSide(content, dict(places.values()), sides[0] if sides else None))
    return sides


class MergeSide:
    """One version in a merge: its paragraphs with their indentation, and the gaps between them."""

    def __init__(self, content: str, places: dict[Key, Span], base: "MergeSide | None") -> None:
        keys, spans = list(places), list(places.values())
        texts = [content[start:stop] for start, stop in spans]
        runs = shared_runs(list(base.texts) if base else keys, keys)
        self.unmoved = {key for run in runs for key in keys[run.new : run.new + run.length]}
        self.texts: dict[Key, str] = dict(zip(keys, texts, strict=True))
        edges = [0, *itertools.chain(*spans), len(content)]
        gaps = (content[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))
        self.gaps = dict(zip(itertools.pairwise([START, *keys, END]), gaps, strict=True))
        self.gap_after = {first: gap for (first, second), gap in self.gaps.items() if second != END}
        self.gap_before = {
            second: gap for (first, second), gap in self.gaps.items() if first != START
        }
        self.head, self.tail = content[: edges[1]] if spans else "", content[edges[-2] :]

    def arrivals(self, other: "MergeSide") -> defaultdict[Key, list[Key]]:
        """Map each unmoved paragraph to the paragraphs that this side added or moved after it."""
        found = defaultdict[Key, list[Key]](list)
        following = set(itertools.chain(*self.followers(other).values()))
        last: Key = START
        for key in self.texts:
            if key in self.unmoved:
                last = key
            elif key not in following:
                found[last].append(key)
        return found

    def followers(self, other: "MergeSide") -> dict[Key, list[Key]]:
        """Map each paragraph that `other` moved to the paragraphs that this side added after it.

        The added paragraphs move along with it.
        """
        found, last = defaultdict[Key, list[Key]](list), None
        for key in self.texts:
            if isinstance(key, int):
                last = key if key in other.texts and key not in other.unmoved else None
            elif last is not None:
                found[last].append(key)
        return found


def _spans(content: str, file_format: Format) -> list[Span]:
    """List the spans to merge: paragraphs, or non-blank lines for JSON.

    JSON is merged by line because its keys and brackets lie outside its paragraphs.
    """
    if file_format is Format.STRUCTURED:
        return [line.span() for line in FILLED_LINE.finditer(content)]
    spans, last = [], 0
    for start, stop in Layout(content, file_format).spans:
        gap = content[last:start]
        spans.append((last + max(map(gap.rfind, "\r\n\ufeff")) + 1, last := stop))
    return spans


def _order(base: MergeSide, their: MergeSide, my: MergeSide) -> Iterator[Key]:
    their_followers, my_followers = their.followers(my), my.followers(their)
    for key in _without_followers(base, their, my):
        yield from (key, *their_followers.get(key, ()), *my_followers.get(key, ()))


def _without_followers(base: MergeSide, their: MergeSide, my: MergeSide) -> Iterator[Key]:
    """Yield the paragraph keys in the order of `their`, with the additions and moves of `my`.

    Paragraphs that `their` deleted are still included.
    """
    their_arrivals, my_arrivals = their.arrivals(my), my.arrivals(their)
    skeleton: list[Key] = []
    for key in (START, *base.texts):
        if key in their.unmoved or key not in their.texts:
            skeleton.append(key)
        skeleton += their_arrivals[key]
    waiting: list[Key] = []
    added: list[str] = []  # The texts that `their` added at this position.
    for key in (*skeleton, END):
        if key in base.texts or key == END:
            mine = [one for one in waiting if one not in base.texts]
            twins = set(mine[: _repeated(added, [my.texts[one] for one in mine])])
            yield from (one for one in waiting if one not in twins)
            waiting, added = [], []
        elif key != START:
            added.append(their.texts[key])
        if key not in (START, END) and (key in my.unmoved or key not in my.texts):
            yield key
        waiting += my_arrivals[key]


def _repeated(theirs: list[str], mine: list[str]) -> int:
    """Count the paragraphs at the start of `mine` that `theirs` also added at the same place.

    This happens when a save is sent twice. A line that two different passages happen to share is
    kept in both.
    """
    their_text, my_text = (_with_lf("\0".join(["", *one, ""])) or "" for one in (theirs, mine))
    if my_text in their_text:
        return len(mine)
    return len(theirs) if my_text.startswith(their_text) else 0


def _joined(
    texts: dict[Key, str], base: MergeSide, their: MergeSide, my: MergeSide
) -> Iterator[str]:
    def changed(was: str | None, theirs: str | None, mine: str | None) -> str | None:
        return mine if theirs is None or mine not in (None, was) else theirs

    ending = LINE_ENDING.search("".join(my.gaps.values()) + "".join(their.gaps.values()))
    blank_line, sides = 2 * (ending[0] if ending else "\n"), (base, their, my)
    yield changed(*(side.head for side in sides)) or ""
    for first, second in itertools.pairwise([*texts, END]):
        yield texts[first]
        if second == END:
            yield changed(*(side.tail for side in sides)) or ""
        elif gap := changed(*(side.gaps.get((first, second)) for side in sides)):
            yield gap
        else:
            # The two paragraphs are not adjacent in either version. Use the widest gap next to
            # either paragraph, since a narrower gap could join them into one.
            known = [side.gap_after.get(first) for side in sides]
            known += [side.gap_before.get(second) for side in sides]
            yield max(filter(None, known), key=_line_count, default=blank_line)


def _line_count(gap: str) -> int:
    return len(LINE_ENDING.findall(gap))


def _with_lf(text: str | None) -> str | None:
    """Normalize line endings, since a change of them is no edit."""
    return text and LINE_ENDING.sub("\n", text)
