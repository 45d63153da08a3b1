"""Traces each paragraph of a new text to the old ones, through rewrites, splits and joins."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from services.text.alignment import Alignment, each_word

PHRASE_WORDS = 3  # Text is traced from one paragraph to another by phrases of this length.
ENOUGH_PHRASES = 4  # Unrelated paragraphs may share fewer phrases than this by chance.

Place = tuple[int, int]  # A version (0 is the base, 1 theirs and 2 mine) and a paragraph, from 0.


class Lineage:
    """Maps the paragraphs of a file's old version to its new version. Indexes start at 0."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self.old, self.new = old, new
        self._alignment = Alignment(old, new)
        self.successors = self._alignment.successors

    def rewrites(self) -> Iterator[tuple[list[int], list[int]]]:
        """Yield the old paragraphs that are gone from each place, and the new ones now there."""
        inherited = set(self.successors.values())
        fixed = [(-1, -1), *self._alignment.in_place.items(), (len(self.old), len(self.new))]
        for (old_start, new_start), (old_stop, new_stop) in itertools.pairwise(fixed):
            if old_stop - old_start > 1 and new_stop - new_start > 1:
                yield (
                    [at for at in range(old_start + 1, old_stop) if at not in self.successors],
                    [at for at in range(new_start + 1, new_stop) if at not in inherited],
                )

    @cached_property
    def origins(self) -> dict[int, int]:
        """Maps each new paragraph to the old paragraph that it came from.

        A completely rewritten paragraph maps to the old paragraph whose place it took.
        """
        origins = {now: was for was, now in self.successors.items()}
        for removed, added in self.rewrites():
            origins.update(zip(added, removed, strict=False))
        return origins

    @cached_property
    def heirs(self) -> dict[int, int]:
        """Maps each old paragraph to the new paragraph that it became."""
        return {was: now for now, was in self.origins.items()}

    def changes(self, at: int) -> bool:
        """Say whether an old paragraph was edited or deleted."""
        return at not in self.heirs or self.old[at] != self.new[self.heirs[at]]

    @cached_property
    def transfers(self) -> set[tuple[int, int]]:
        """The (old, new) index pairs where words moved from one paragraph into a different one."""
        old, new = (
            Changes(self.old, self.new, self.heirs),
            Changes(self.new, self.old, self.origins),
        )
        if not (old.edited and new.edited):
            return set()
        splits = {(was, now) for now, was in _between_neighbours(new, old)}
        return {*splits, *_between_neighbours(old, new), *_over_a_distance(old, new)}


class Changes:
    """Finds the phrases that each paragraph has but its counterpart in the other version lacks."""

    def __init__(
        self, texts: Sequence[str], others: Sequence[str], counterparts: Mapping[int, int]
    ) -> None:
        self._texts, self._others, self.counterparts = texts, others, counterparts
        # The word count of each paragraph that differs from its counterpart.
        self.edited = {
            at: sum(1 for _ in each_word(text))
            for at, text in enumerate(texts)
            if text != self._counterpart(at)
        }
        self._phrases: dict[tuple[int, int], set[int]] = {}

    def phrases(self, at: int, length: int = PHRASE_WORDS) -> set[int]:
        """Hash the `length`-word phrases that paragraph `at` has and its counterpart lacks."""
        if (at, length) not in self._phrases:
            counts = Counter(_phrases(self._texts[at], length))
            counts.subtract(_phrases(self._counterpart(at), length))
            self._phrases[at, length] = set(+counts)
        return self._phrases[at, length]

    def _counterpart(self, at: int) -> str:
        return self._others[self.counterparts[at]] if at in self.counterparts else ""


def _phrases(text: str, length: int) -> Iterator[int]:
    copies = itertools.tee(each_word(text), length)
    shifted = (itertools.islice(words, skip, None) for skip, words in enumerate(copies))
    return map(hash, zip(*shifted, strict=False))


def _between_neighbours(ours: Changes, theirs: Changes) -> Iterator[tuple[int, int]]:
    """Yield pairs of paragraphs between which words moved in a split or a join.

    Each edited paragraph in `ours` is paired with its neighbour's counterpart in `theirs`, if the
    two share words. A paired paragraph offers the same counterpart to its own next neighbour, so
    that a split into many paragraphs is found.
    """
    for step in (1, -1):
        passed: dict[int, int] = {}
        for at in list(ours.edited)[::step]:
            for other in {passed.get(at - step), ours.counterparts.get(at - step)}:
                is_candidate = other in theirs.edited and other != ours.counterparts.get(at)
                if other is not None and is_candidate and _share_words(ours, at, theirs, other):
                    passed[at] = other
                    yield at, other


def _share_words(ours: Changes, at: int, theirs: Changes, other: int) -> bool:
    """Say whether words moved between paragraph `at` of `ours` and `other` of `theirs`.

    They did if the changes to the two paragraphs share a long phrase, most of the shorter
    paragraph, or all their words.
    """
    if not (words := min(ours.edited[at], theirs.edited[other])):
        return False
    length = min(words, PHRASE_WORDS)
    shared = len(ours.phrases(at, length) & theirs.phrases(other, length))
    if shared >= ENOUGH_PHRASES or 2 * shared >= words - length + 1:
        return True
    return bool(ours.phrases(at, 1)) and ours.phrases(at, 1) == theirs.phrases(other, 1)


def _over_a_distance(old: Changes, new: Changes) -> Iterator[tuple[int, int]]:
    """Yield (old, new) pairs, at any distance, where one paragraph is mostly the other's words."""
    if len(old.edited) == len(new.edited) == 1 and old.counterparts.keys() >= old.edited.keys():
        return  # Only one paragraph changed, so skip hashing what may be a very long text.
    holders = {phrase: at for at in new.edited for phrase in new.phrases(at)}
    for was in old.edited:
        votes = Counter(holders[phrase] for phrase in old.phrases(was) if phrase in holders)
        for now, shared in votes.items():
            if (
                shared >= ENOUGH_PHRASES
                and 2 * shared >= min(old.edited[was], new.edited[now]) - PHRASE_WORDS + 1
            ):
                yield was, now


def merge_groups(their: Lineage, my: Lineage) -> list[list[range]]:
    """Find the groups of paragraphs that a merge must treat as a unit, because of splits or joins.

    Each group is three ranges of paragraphs: in the base, in their version and in my version.
    Groups do not overlap.
    """
    sides = {1: their, 2: my}
    transfers = defaultdict[Place, list[Place]](list)
    for version, side in sides.items():
        for was, now in side.transfers:
            transfers[0, was].append((version, now))
            transfers[version, now].append((0, was))

    def relatives(place: Place) -> list[Place]:
        version, at = place
        if version:
            same = [(0, sides[version].origins.get(at))]
        else:
            same = [(number, side.heirs.get(at)) for number, side in sides.items()]
        return [*transfers.get(place, ()), *((v, one) for v, one in same if one is not None)]

    families, seen = [], set[Place]()
    for place in sorted(transfers):
        if place not in seen:
            seen |= (family := _family(place, relatives))
            sources = [at for version, at in family if version == 0]
            is_contested = all(any(map(side.changes, sources)) for side in sides.values())
            # Keep the parts of a split paragraph together too, in case the other side moved the
            # paragraph or inserted text next to it.
            is_split = len(sources) == 1 and sum(map(len, _ranges(family))) == len(family)
            if is_contested or is_split:
                families.append(family)

    runs: dict[Place, list[range]] = {}
    taken = set[Place]()
    for family in sorted(families, key=lambda one: -sum(map(len, _ranges(one)))):
        if not family <= taken:
            whole = _with_all_between(family, relatives)
            for enclosed in whole & taken:
                runs.pop(enclosed, None)
            runs[min(whole)] = _ranges(whole)
            taken |= whole
    return list(runs.values())


def _family(first: Place, relatives: Callable[[Place], list[Place]]) -> set[Place]:
    family, waiting = {first}, [first]
    while waiting:
        found = set(relatives(waiting.pop())) - family
        family |= found
        waiting += found
    return family


def _with_all_between(family: set[Place], relatives: Callable[[Place], list[Place]]) -> set[Place]:
    """Extend a set of related paragraphs until it has no gaps in any version.

    Each paragraph that fills a gap brings its own `relatives` too.
    """
    whole, bounds, waiting = set[Place](), dict[int, range](), list(family)
    while waiting:
        if (place := waiting.pop()) not in whole:
            whole.add(place)
            version, at = place
            known = bounds.get(version, range(at, at + 1))
            between = itertools.chain(range(at + 1, known.start), range(known.stop, at))
            waiting += [*relatives(place), *((version, one) for one in between)]
            bounds[version] = range(min(known.start, at), max(known.stop, at + 1))
    return whole


def _ranges(places: set[Place]) -> list[range]:
    by_version = ([at for version, at in places if version == wanted] for wanted in range(3))
    return [range(min(found), max(found) + 1) if found else range(0) for found in by_version]
