"""Finds the words that are visible in a document but missing from its converted text."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from services.errors import Message
from services.importing.archives import Shown, dropped
from services.reasons import Reason
from services.text.characters import HAN

WORD = re.compile(rf"\d+|[^\W\d_{HAN}]+|[^\W_]")
WITHIN_A_WORD = re.compile("[*~\u00ad\u200b-\u200d\u2060\ufeff]")
MOST_PLACES, LONGEST_QUOTE = 5, 60


class SourceParagraph(NamedTuple):
    part: str
    number: int


class SourceWord(NamedTuple):
    text: str
    place: SourceParagraph


EDGE = SourceWord("", SourceParagraph("", 0))


def losses(shown: Sequence[Shown], result: str) -> list[Message]:
    """Return warnings that quote the words in `shown` that are missing from `result`."""
    lines = result.split("\n") if shown else []
    missing = Counter(_words(text for part in shown for text in part.paragraphs))
    kept = Counter(_words(lines))
    missing, added = missing - kept, kept - missing
    lost = _locate(shown, lines, missing, added) if missing else []
    places = [(place, list(words)) for place, words in itertools.groupby(lost, lambda w: w.place)]
    notes = [
        Message.of(Reason.TEXT_DROPPED, part=part, paragraph=number, words=_quote(words))
        for (part, number), words in places[:MOST_PLACES]
    ]
    if more := places[MOST_PLACES:]:
        count = sum(len(words) for _, words in more)
        notes.append(Message.of(Reason.MORE_TEXT_DROPPED, count=count, places=len(more)))
    return notes


def hidden(texts: Iterable[str]) -> list[Message]:
    """Return a warning with the number of hidden words in `texts`. The words are never quoted."""
    return dropped(sum(1 for _ in _words(texts)), Reason.HIDDEN_TEXT_DROPPED)


def _locate(
    shown: Sequence[Shown], lines: Sequence[str], missing: Counter[str], added: Counter[str]
) -> list[SourceWord]:
    """Find which occurrences of each missing word were lost.

    The likeliest are the occurrences that the converted `lines` no longer have next to the same
    neighbouring words.
    """
    pairs, joined = set(), set()
    for pair in itertools.pairwise(itertools.chain([""], _words(lines), [""])):
        if pair[0] in missing or pair[1] in missing:
            pairs.add(pair)
        if "".join(pair) in missing and all(pair) and (pair[0] in added or pair[1] in added):
            joined.add("".join(pair))  # The word was split in two, not lost.
    suspects = []
    for position, (before, word, after) in enumerate(_with_neighbours(shown)):
        if word.text in missing and word.text not in joined:
            sides = (before.text, word.text), (word.text, after.text)
            if any(all(side) and "".join(side) in added for side in sides):
                # The word was joined to a neighbour, like a drop cap, not lost.
                missing[word.text] -= 1
            else:
                suspects.append((sum(side in pairs for side in sides), position, word))
    lost = []
    for _, position, word in sorted(suspects):
        if missing[word.text] > 0:
            missing[word.text] -= 1
            lost.append((position, word))
    return [word for _, word in sorted(lost)]


def _with_neighbours(shown: Sequence[Shown]) -> Iterator[tuple[SourceWord, SourceWord, SourceWord]]:
    words = (
        SourceWord(text, place)
        for part, paragraphs in shown
        for number, paragraph in enumerate(filter(str.strip, paragraphs), 1)
        for place in [SourceParagraph(part, number)]
        for text in _words([paragraph])
    )
    for (before, word), (_, after) in itertools.pairwise(
        itertools.pairwise(itertools.chain([EDGE], words, [EDGE]))
    ):
        yield before, word, after


def _words(paragraphs: Iterable[str]) -> Iterator[str]:
    return itertools.chain.from_iterable(
        WORD.findall(unicodedata.normalize("NFKC", WITHIN_A_WORD.sub("", text)))
        for text in paragraphs
    )


def _quote(words: Sequence[SourceWord]) -> str:
    text = re.sub(f"(?<=[{HAN}]) (?=[{HAN}])", "", " ".join(w.text for w in words[:LONGEST_QUOTE]))
    return text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "…"
