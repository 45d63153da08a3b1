"""Recognises renamed or edited files by their text. Import and sync both use this module.

Texts are compared by shingles, which are hashes of runs of words. The fingerprints of confidential
files are stored as shingles, so changing them needs a migration.
"""

import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from services.text.characters import HAN

WORDS_IN_A_SHINGLE = 5
WORD = re.compile(rf"[^\W_{HAN}]+|[^\W_]")  # Each Han character is a word.
ACCENT = re.compile("[\u0300-\u036f]")
PIECE = 1000  # Normalising a long run of accents at once takes quadratic time.
MULTIPLIER = np.uint32(0x9E3779B1)

Shingles = NDArray[np.int32]

# How alike two texts must be, from 0 to 1.
SAME_DOCUMENT = 0.5  # Enough to be the same document without other evidence.
RELATED = 0.2  # Enough to be the same file, if the old file is known to be gone or changed.
FILLED_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")


def shingles(text: str) -> Shingles:
    """Hash every run of five consecutive words, ignoring case, accents and punctuation."""
    pieces = (text[at : at + PIECE] for at in range(0, len(text), PIECE))
    plain = "".join(ACCENT.sub("", unicodedata.normalize("NFKD", one)).casefold() for one in pieces)
    hashes = (zlib.crc32(word[0].encode()) for word in WORD.finditer(plain))
    words = np.fromiter(hashes, np.uint32)
    found = np.zeros(max(0, len(words) - WORDS_IN_A_SHINGLE + 1), np.uint32)
    for step in range(WORDS_IN_A_SHINGLE):
        found = found * MULTIPLIER + words[step : step + len(found)]
    return found.view(np.int32)


class Version(NamedTuple):
    path: str
    text: str


def recognise(
    known: Mapping[str, Version], arrived: Mapping[str, str], least: float = RELATED
) -> dict[str, str]:
    """Map each key of `known` to the path in `arrived` that holds the same file's new version.

    The most similar texts are paired first. The remaining files are paired by equal paths.
    """
    unchanged = {path: key for key, (path, text) in known.items() if arrived.get(path) == text}
    found = {key: path for path, key in unchanged.items()}
    old = {key: version for key, version in known.items() if key not in found}
    new = {path: text for path, text in arrived.items() if path not in unchanged}
    same_paths = {version.path for version in old.values()} == new.keys()
    if old and new and not (same_paths and len(old) == 1):
        # Ignore text that unchanged files also contain, such as a template, since it cannot
        # identify a file.
        usual = [] if same_paths else [features(arrived[path]) for path in unchanged]
        for _, key, path in sorted(_candidates(old, new, usual, least), reverse=True):
            if key not in found and new.pop(path, None) is not None:
                found[key] = path
    for key, (path, _) in old.items():
        if key not in found and new.pop(path, None) is not None:
            found[key] = path
    return found


def is_related(old: str, new: str) -> bool:
    """Say whether the new text can be an edit of the old one, and not just a replacement."""
    if old == new:
        return True
    before, after = features(old), features(new)
    return _likeness(len(np.intersect1d(before, after)), len(before), len(after)) >= RELATED


def has_all_of(new: str, old: str) -> bool:
    """Say whether the new text only adds words before or after the old one's."""
    return bool(np.isin(shingles(old), shingles(new)).all())


def builds_on(text: str, later: str, earlier: str) -> bool:
    """Say whether `text` contains every line that `later` added to `earlier`, perhaps edited."""
    old_lines, known, held = set(FILLED_LINE.findall(earlier)), features(earlier), features(text)
    added = [
        new
        for line in set(FILLED_LINE.findall(later)) - old_lines
        if len(new := (own := features(line))[~_are_in(known, own)])
    ]
    return bool(added) and all(2 * _are_in(held, new).sum() > len(new) for new in added)


def features_of(texts: Iterable[str]) -> Shingles:
    return np.unique(np.concatenate([features(""), *map(features, texts)]))


def share_among(text: str, wanted: Shingles) -> float:
    """Measure the share of a text's features that are in `wanted`, which is sorted."""
    own = features(text)
    return float(_are_in(wanted, own).mean()) if len(own) else 0


class Coverage:
    """Measures what share of each of `texts` occurs in other texts, given in batches to `add`."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._each = list(map(features, texts))
        self._all = np.unique(np.concatenate(self._each))
        self._found = np.zeros(len(self._all), bool)

    def add(self, others: Iterable[str]) -> None:
        self._found |= _are_in(features_of(others), self._all)

    def shares(self) -> list[float]:
        found = (self._found[np.searchsorted(self._all, own)] for own in self._each)
        return [one.sum() / max(1, len(one)) for one in found]


def features(text: str) -> Shingles:
    """Return a text's features: the sorted, distinct hashes of its shingles and of its lines.

    Line hashes let texts that are too short for shingles be compared.
    """
    lines = (zlib.crc32(line[0].encode()) for line in FILLED_LINE.finditer(text))
    return np.union1d(shingles(text), np.fromiter(lines, np.uint32).view(np.int32))


def _candidates(
    old: Mapping[str, Version], new: Mapping[str, str], usual: list[Shingles], least: float
) -> Iterator[tuple[tuple[bool, float, bool], str, str]]:
    """Yield each possible pair's rank, key and path.

    A file that is still similar and at the same path ranks highest, so that a backup copy is not
    mistaken for the file.
    """
    by_text = defaultdict[str, list[str]](list)
    for path, text in new.items():
        by_text[text].append(path)
    for key, (was, text) in old.items():
        if text.strip() and (same := by_text[text]):
            same.sort(key=lambda path: _name(path) == _name(was))
            yield (False, 1, True), key, same.pop()
    for key, path, likeness in _likenesses(old, new, usual):
        stays = old[key].path == path
        if likeness >= least:
            yield (stays and likeness >= SAME_DOCUMENT, likeness, stays), key, path


def _likenesses(
    old: Mapping[str, Version], new: Mapping[str, str], usual: list[Shingles]
) -> Iterator[tuple[str, str, float]]:
    """Score the pairs that share a feature which only one of the old texts has."""
    keys, held = list(old), [features(version.text) for version in old.values()]
    holders = np.repeat(np.arange(len(held) + len(usual)), list(map(len, held + usual)))
    values, firsts, counts = np.unique(
        np.concatenate(held + usual), return_index=True, return_counts=True
    )
    # For each feature, the index of the only old text that has it. The value is len(keys) if
    # several texts have the feature, or an unchanged file has it.
    owners = np.where(counts == 1, np.minimum(holders[firsts], len(keys)), len(keys))
    sizes = np.bincount(owners, minlength=len(keys) + 1)
    for path, text in new.items() if len(values) else ():
        own = features(text)
        places = np.searchsorted(values, own).clip(max=len(values) - 1)
        shared = np.bincount(owners[places[values[places] == own]], minlength=len(keys) + 1)
        for at in np.flatnonzero(shared[:-1]):
            yield keys[at], path, _likeness(shared[at], sizes[at], len(own) - shared[-1])


def _likeness(shared: int, old: int, new: int) -> float:
    """Score the similarity of two texts from their feature counts, from 0 to 1.

    A text that has been extended still scores high, but a short excerpt scores low.
    """
    return shared / max(1, old, (old + new) / 2)


def _are_in(ordered: Shingles, values: Shingles) -> NDArray[np.bool_]:
    return np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values)


def _name(path: str) -> str:
    return path.rpartition("/")[2]
