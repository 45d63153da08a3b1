"""The ways in which a character or a place is named, and finding them in a text."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from services.text.folding import Folding
from services.text.sketches import SketchedText, sketch_of
from services.text.spellings import Spellings
from services.text.splices import spliced

MOST_NAMESAKES, MOST_COMPARED = 50, 200


class Forms(NamedTuple):
    phrases: tuple[str, ...]  # Its name, and then its aliases.
    excluding: tuple[str, ...]  # The phrases that have one of those, and are not it.

    def spellings(self, *, loose: bool = False) -> Spellings:
        """With `loose`, it is also found without its accents."""
        return Spellings(
            self.phrases,
            Folding(loose=loose),
            whole_word=True,
            excluding=self.excluding,
            are_names=True,
        )


@functools.lru_cache(20_000)
def plain(phrase: str) -> str:
    """Two phrases with the same plain form are one name."""
    return " ".join(Folding().plain(phrase).split())


@functools.lru_cache(64)
def told_apart(names: tuple[Forms, ...]) -> tuple[Forms, ...]:
    """Have each name exclude the longer ones of the others, as Panza excludes Teresa Panza.

    Its own exclusions are put in small letters, so that they are found in any letter case.
    """
    holders: dict[str, list[tuple[int, str, str]]] = {}
    for at, name in enumerate(names):
        for phrase in name.phrases:
            for unit in set(_units(phrase)):
                holders.setdefault(unit, []).append((at, phrase, plain(phrase)))

    def namesakes(at: int) -> Iterator[str]:
        for phrase in names[at].phrases:
            rarest = min((holders[unit] for unit in _units(phrase)), key=len, default=[])
            own = plain(phrase)
            yield from (
                longer
                for other, longer, folded in rarest[:MOST_COMPARED]
                if other != at and own in folded
            )

    def excluding(at: int) -> tuple[str, ...]:
        own = map(str.lower, names[at].excluding)
        return tuple(dict.fromkeys([*own, *itertools.islice(namesakes(at), MOST_NAMESAKES)]))

    return tuple(Forms(name.phrases, excluding(at)) for at, name in enumerate(names))


def with_other_names(question: str, names: tuple[Forms, ...], most: int) -> list[str]:
    """Reword a question with the other forms of the names in it, in the order of their aliases."""
    if not names:
        return []
    text = SketchedText(question)
    likely = [at for at, name in enumerate(names) if _may_have(text, name)]
    found = sorted(
        ((start, stop), _other_forms(name, phrase or ""))
        for name in (told_apart(names)[at] for at in likely)
        for start, stop, phrase in name.spellings(loose=True).spans(text)
    )
    apart, end = [], 0
    for span, others in found:
        if span[0] >= end and others:
            apart.append((span, others))
            end = span[1]
    count = min(most, max((len(others) for _, others in apart), default=0))
    return [
        spliced(question, [(span, others[min(nth, len(others) - 1)]) for span, others in apart])
        for nth in range(count)
    ]


def _may_have(text: SketchedText, name: Forms) -> bool:
    return any(_sketch(phrase) in text.sketches[0].data for phrase in name.phrases)


@functools.lru_cache(20_000)
def _sketch(phrase: str) -> bytes:
    return b"".join(map(sketch_of, phrase))


def _other_forms(name: Forms, asked: str) -> list[str]:
    """Leave out those that add no word, as Nela adds none to la Nela."""
    seen, others = set(_units(asked)), []
    for phrase in name.phrases:
        if not seen.issuperset(_units(phrase)):
            seen.update(_units(phrase))
            others.append(phrase)
    return others


def _units(phrase: str) -> list[str]:
    """List its words, and its Han characters one by one."""
    return re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+", plain(phrase))
