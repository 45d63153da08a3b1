"""Cuts a file into scenes, and finds a scene again in a file that was edited elsewhere."""

import bisect
import hashlib
import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from services.text.chunks import model_text
from services.text.headings import LONGEST_HEADING, SCENE_BREAK, heading_of
from services.text.structure import ParagraphKind

# In UTF-8 bytes, of which a Han character has 3. Scenes come to about 1,800.
SHORTEST_SCENE = 950
LONGEST_SCENE = 2900
OPENING = 30  # A paragraph's first characters are hashed to choose the cuts.

BOOKMARK_LENGTH = 60  # A bookmark keeps this many characters of each end.


class Outline(NamedTuple):
    """The facts about a paragraph that the cuts depend on."""

    opening: str
    size: int  # The size of the paragraph's text without markup.
    kind: str = ParagraphKind.TEXT
    opens_section: bool = False

    @property
    def has_narrative(self) -> bool:
        return self.size > 0 and self.kind != ParagraphKind.HEADING


def is_body_text(paragraph: str) -> bool:
    """Say whether a paragraph, seen alone, is neither a heading nor a break."""
    heading = heading_of(paragraph, is_plain=True)
    return bool(paragraph) and not (
        (heading and heading.span) or SCENE_BREAK.fullmatch(paragraph[:LONGEST_HEADING])
    )


def scene_ranges(paragraphs: Sequence[Outline], fixed: Sequence[range]) -> list[range]:
    """Split a file into scenes, as ordered ranges of paragraph numbers.

    Each range in `fixed` becomes a scene unchanged. The `fixed` ranges must not overlap.
    """
    offsets = np.cumsum([0, *(paragraph.size for paragraph in paragraphs)])
    marked = {0, *_marked_cuts(paragraphs), len(paragraphs)}
    ends = sorted({number - 1 for scene in fixed for number in (scene.start, scene.stop)})
    hashes = np.array([zlib.crc32(paragraph.opening.encode()) for paragraph in paragraphs])
    by_hash = {
        cut
        for start, stop in itertools.pairwise(sorted(marked))
        for cut in _hashed_cuts(start, stop, offsets, hashes)
        if not _is_too_near_an_end(cut, ends, offsets)
    }
    inside = {number - 1 for scene in fixed for number in scene[1:]}
    cuts = sorted({*marked, *by_hash, *ends} - inside)
    return [range(start + 1, stop + 1) for start, stop in itertools.pairwise(cuts)]


def _marked_cuts(paragraphs: Sequence[Outline]) -> Iterator[int]:
    """Yield the cuts before headings and after breaks, unless the scene has no text yet."""
    has_begun = False
    for at, paragraph in enumerate(paragraphs):
        if has_begun and paragraph.opens_section:
            has_begun = False
            yield at
        elif has_begun and paragraph.kind == ParagraphKind.BREAK:
            has_begun = False
            yield at + 1
        has_begun = has_begun or paragraph.has_narrative


def _hashed_cuts(
    start: int, stop: int, offsets: NDArray[np.int64], hashes: NDArray[np.int64]
) -> Iterator[int]:
    """Cut each long run before the paragraph whose first words have the lowest hash.

    Cutting by length alone would let one edit move every cut after it.
    """
    runs = [(start, stop)]
    while runs:
        start, stop = runs.pop()
        first = int(np.searchsorted(offsets, offsets[start] + SHORTEST_SCENE))
        end = int(np.searchsorted(offsets, offsets[stop] - SHORTEST_SCENE, "right"))
        if offsets[stop] - offsets[start] > LONGEST_SCENE and first < end:
            cut = first + int(hashes[first:end].argmin())
            runs += [(start, cut), (cut, stop)]
            yield cut


def _is_too_near_an_end(cut: int, ends: list[int], offsets: NDArray[np.int64]) -> bool:
    at = bisect.bisect(ends, cut)
    nearest = ends[max(0, at - 1) : at + 1]
    return any(abs(offsets[cut] - offsets[end]) < SHORTEST_SCENE / 2 for end in nearest)


class Bookmark(NamedTuple):
    """A range of paragraphs that can be found again after the file is edited.

    It stores the opening words of its first and last paragraphs.
    """

    first_paragraph: int
    last_paragraph: int
    first_words: str | None  # If None, the paragraph number is used as it is.
    last_words: str | None
    digest: str | None

    @classmethod
    def of(cls, numbers: range, paragraphs: Sequence[str]) -> "Bookmark":
        digest = hashlib.sha256("\n".join(map(model_text, paragraphs)).encode()).hexdigest()
        return cls(
            numbers[0],
            numbers[-1],
            _opening_words(paragraphs[0]),
            _opening_words(paragraphs[-1]),
            digest[:12],
        )

    @property
    def span(self) -> int:
        return self.last_paragraph - self.first_paragraph


class BookmarkFinder:
    """Finds bookmarks in a file, as ranges of paragraph numbers. An empty range means not found."""

    def __init__(self, paragraphs: Sequence[str]) -> None:
        self._count, self._numbers = len(paragraphs), defaultdict[str | None, list[int]](list)
        for number, text in enumerate(paragraphs, 1):
            self._numbers[_opening_words(text)].append(number)

    def by_both_ends(self, mark: Bookmark) -> range:
        first = self._nearest(mark.first_words, mark.first_paragraph)
        last = first and self._nearest(mark.last_words, first + mark.span)
        return range(first, last + 1) if first and last else range(0)

    def by_one_end(self, mark: Bookmark) -> range:
        """Find a bookmark by only its first or last paragraph, for when the other was rewritten.

        That paragraph's opening must be unique in the file, and must not be a heading or a scene
        break.
        """
        for words, offset in ((mark.first_words, 0), (mark.last_words, mark.span)):
            if words and is_body_text(words) and len(found := self._numbers.get(words, [])) == 1:
                first = found[0] - offset
                return range(max(1, first), min(self._count, first + mark.span) + 1)
        return range(0)

    def _nearest(self, words: str | None, expected: int) -> int | None:
        if words is None:
            return expected if 1 <= expected <= self._count else None
        alike = self._numbers.get(words, [])
        at = bisect.bisect(alike, expected)
        return min(alike[max(0, at - 1) : at + 1], key=lambda n: abs(n - expected), default=None)


def _opening_words(paragraph: str) -> str:
    return model_text(paragraph[: 4 * BOOKMARK_LENGTH])[:BOOKMARK_LENGTH]
