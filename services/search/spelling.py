"""Corrects misspelt words in a question to the nearest words in the books searched."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import regex
from rapidfuzz import process
from rapidfuzz.distance import OSA

from services.search.postings import Mask, Postings, hashed
from services.text.words import HAN_LETTERS, units

# Words shorter than `SHORTEST` are not corrected, since they are one typo away from too many
# others. A word of at least `LONG` letters may have two typos.
SHORTEST, LONG = 5, 9
MOST_WORDS = 20
WORD = regex.compile(rf"(?<!\w)[^\W\d_{HAN_LETTERS}]{{{SHORTEST - 1},30}}+(?!\w)")


@dataclass(frozen=True)
class Vocabulary:
    """A book's words in lower case, as one space-separated string for each first letter."""

    by_initial: Mapping[str, str]

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Vocabulary":
        found = defaultdict[str, list[str]](list)
        for word in set(WORD.findall(" ".join(texts).lower())):
            found[word[0]].append(word)
        return cls({initial: " ".join(words) for initial, words in found.items()})

    def joined(self, other: "Vocabulary") -> "Vocabulary":
        both = dict(self.by_initial)
        for initial, words in other.by_initial.items():
            both[initial] = " ".join({*words.split(), *both.get(initial, "").split()})
        return Vocabulary(both)

    @property
    def size(self) -> int:
        return 2 * sum(map(len, self.by_initial.values()))

    def near(self, word: str) -> Iterator[tuple[str, int]]:
        """Yield each word that is one or two typos away, with the number of typos."""
        words, most = self.by_initial.get(word[0], "").split(), 1 + (len(word) >= LONG)
        for found, slips, _ in process.extract(
            word, words, scorer=OSA.distance, score_cutoff=most, limit=None
        ):
            yield found, int(slips)


class Corrections:
    """Corrects a question's spelling, leaving alone any word that a searched book contains."""

    def __init__(self, question: str) -> None:
        self._question = question
        words = dict.fromkeys(word.lower() for word in WORD.findall(question))
        # For each word, the best correction so far, as (number of typos, negated frequency,
        # corrected word).
        self._nearest: dict[str, tuple[int, int, str] | None] = {
            word: None for word in words if len(word) >= SHORTEST
        }

    def consult(self, vocabulary: Vocabulary, postings: Postings, searched: Mask) -> None:
        """Update the corrections from one book's vocabulary.

        A word that this book contains needs no correction. For the other words, look for a closer
        match than the best so far.
        """

        def frequencies(words: Iterable[str]) -> list[int]:
            return postings.frequencies(
                hashed(["".join(units(one)[:1]) for one in words]), searched
            )

        if not self._nearest:
            return
        known = zip(self._nearest.items(), frequencies(self._nearest), strict=True)
        self._nearest = {word: best for (word, best), times in known if not times}
        for word, best in list(self._nearest.items())[:MOST_WORDS]:
            found = dict(vocabulary.near(word))
            for (near, slips), times in zip(found.items(), frequencies(found), strict=True):
                if times and (best is None or (slips, -times, near) < best):
                    best = self._nearest[word] = slips, -times, near

    def found(self) -> dict[str, str]:
        return {word: best[2] for word, best in self._nearest.items() if best}

    def corrected(self) -> str:
        found = self.found()

        def correct(word: regex.Match[str]) -> str:
            near = found.get(word[0].lower())
            return word[0] if near is None else near.capitalize() if word[0].istitle() else near

        return WORD.sub(correct, self._question)
