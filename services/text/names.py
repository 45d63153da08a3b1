"""Finds the names of characters and places in a text, and suggests new ones without a model.

In Spanish and English, a name is a run of words that are capitalized in mid-sentence. Chinese has
no capitals, so a Chinese name is a word that often comes before a verb of speech, or a place that
often follows a verb of motion.
"""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

from services.text.chunks import Span
from services.text.folding import Folding, simplified
from services.text.layout import spliced
from services.text.matching import PLACES_AT_ONCE, DeadlineCheck, never_stop
from services.text.sketches import SketchedText, sketch_of
from services.text.spellings import Spellings

MOST_NAMESAKES, MOST_COMPARED = 50, 200

FEWEST_MENTIONS = 3  # A name with fewer is not suggested.
MOST_NAMES, MOST_ALIASES = 200, 8

MENS_TITLE = r"Mr\.?|Sr\.|Sir|Lord|Colonel|Captain|Uncle|D\.|[Dd]on|[Ff]ray|[Tt]ío"
WOMENS_TITLE = r"(?:Ms|Srta|Sra|Dra|Dña)\.|Miss|Lady|Aunt|[Dd]oña|[Ss]or|[Tt]ía"
# "Mrs. Bennet" or "San Pedro" is not the person who is called just "Bennet" or "Pedro".
OTHERS_TITLE = r"Mrs\.?|St\.|San|Santa"
TITLE = rf"{OTHERS_TITLE}|{MENS_TITLE}|{WOMENS_TITLE}|Dr\."
CAPITALIZED = r"(?:\p{Lu}['’])?\p{Lu}\p{Ll}+(?:-?\p{Lu}\p{Ll}+)?"
PARTICLE = r"de la|del|de|van|von"
NEXT_WORD = rf" (?:(?:{PARTICLE}) )?(?!(?:{TITLE}) ){CAPITALIZED}"
CAPITALIZED_RUN = regex.compile(
    rf"(?<![\w'’])(?:(?:{TITLE}) )?{CAPITALIZED}(?:{NEXT_WORD}){{0,3}}(?!\w)"
)
IS_TITLE, IS_PARTICLE = regex.compile(TITLE), regex.compile(r"de|la|del|van|von")
# A word is in mid-sentence if a lower-case letter or a comma comes before it.
WORD_BEFORE = regex.compile(r"(?r)(\p{L}*\p{Ll})(,?) [*_]?\Z")
SMALL_WORD = regex.compile(r"(?<!\w)\p{Ll}+")
WEEKDAY = re.compile("(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day")
BEFORE_A_PLACE = {"in", "at", "from", "near", "en", "desde", "hacia", "hasta"}
ARTICLES = {"the", "a", "an", "el", "la", "los", "las", "un", "una", "al", "del"}

# These patterns use simplified characters, because the text is converted to simplified first.
SPEAKS = "(?:[忙便又也因只就才冷微]{0,2}(?:笑道|说道|问道|道|说|问|听了|听说|见了|笑着|答))"
FUNCTION_CHARACTERS = (
    "的了着著是不在有和与我你他她它们这那一又也便就都还只才因忙笑说道问听见想知看来去到把被向对个些么呢"
    "吗吧啊谁何怎什且却再可如若而于以所为要会能没别正已等叫请让回答叹骂哭劝喊之其此今二两三四几各每"
)
NAME_CHARACTER = f"[^\\W\\x00-\\u33ff{FUNCTION_CHARACTERS}]"
SPEAKER = re.compile(f"(?<![\u3400-\u9fff])({NAME_CHARACTER}{{2,4}}?){SPEAKS}")
DESTINATION = re.compile(
    f"[到往在至进]了?({NAME_CHARACTER}{{2,3}}[府院园馆寺庵观村城州山镇宫县市街楼])"
)
NOT_NAMES = re.compile(
    "众人|人人|大家|自己|[口嘴心][里内中下]|[忽突]然|然后|[低轻大连]声|[点摇回]头|[嘱吩]咐|俗语|常言"
)
SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘蒋蔡余杜叶程苏魏吕丁"
    "任沈姚卢姜崔钟谭陆汪范金石廖贾夏韦傅方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵钱严武戴莫孔"
)


class Forms(NamedTuple):
    """The ways in which a character or a place is named."""

    phrases: tuple[str, ...]  # Its name, and then its aliases.
    excluding: tuple[str, ...]  # Phrases that contain one of `phrases` but mean something else.

    def spellings(self, *, loose: bool = False) -> Spellings:
        """Make the search for this name. With `loose`, it is also found without its accents."""
        return Spellings(
            self.phrases,
            Folding(loose=loose),
            whole_word=True,
            excluding=self.excluding,
            are_names=True,
        )


@functools.lru_cache(20_000)
def plain(phrase: str) -> str:
    """Fold a phrase to its plain form. Phrases with the same plain form count as one name."""
    return " ".join(Folding().plain(phrase).split())


@functools.lru_cache(64)
def with_namesakes_excluded(names: tuple[Forms, ...]) -> tuple[Forms, ...]:
    """Add to each name's exclusions the other names that contain it.

    For example, "Panza" excludes "Teresa Panza". A name's existing exclusions are lower-cased, so
    that they match in any letter case.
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
    """Return up to `most` rewordings of `question`, with each name replaced by its other forms.

    The rewordings follow the order of each name's aliases.
    """
    if not names:
        return []
    text = SketchedText(question)
    likely = [at for at, name in enumerate(names) if _may_have(text, name)]
    found = sorted(
        ((start, stop), _other_forms(name, phrase or ""))
        for name in (with_namesakes_excluded(names)[at] for at in likely)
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
    """List the forms of `name` other than `asked`, skipping forms that add no new word.

    For example, "Nela" adds no word to "la Nela".
    """
    seen, others = set(_units(asked)), []
    for phrase in name.phrases:
        if not seen.issuperset(_units(phrase)):
            seen.update(_units(phrase))
            others.append(phrase)
    return others


def _units(phrase: str) -> list[str]:
    """List a phrase's words, counting each Han character as a word."""
    return re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+", plain(phrase))


@dataclass
class Suggestion:
    name: str
    mentions: int
    is_place: bool = False
    aliases: list[str] = field(default_factory=list)
    excluding: list[str] = field(default_factory=list)


def suggest(paragraphs: Sequence[str], check: DeadlineCheck = never_stop) -> list[Suggestion]:
    """Suggest names, the most mentioned first. Each paragraph must be one line."""
    text = "\n".join(paragraphs)
    found = [*_capitalized_names(text, check), *_chinese_names(text, check)]
    return sorted(found, key=lambda one: (-one.mentions, one.name))[:MOST_NAMES]


class _Runs:
    """Counts the runs of capitalized words, and the words that come before them."""

    def __init__(self, text: str, check: DeadlineCheck) -> None:
        self.counts = Counter[str]()
        self.before = defaultdict[str, Counter[str]](Counter)
        runs = []
        for count, found in enumerate(CAPITALIZED_RUN.finditer(text)):
            if count % PLACES_AT_ONCE == 0:
                check()
            start = found.start()
            runs.append((found[0], WORD_BEFORE.search(text, max(0, start - 20), start)))
        self._small = Counter(SMALL_WORD.findall(text))
        self._inside = Counter(
            word for run, before in runs for word in run.split()[0 if before else 1 :]
        )
        for run, before in runs:
            if name := self._without_its_opening(run.split(), opens_a_sentence=not before):
                self.counts[name] += 1
                if before and not before[2] and name == run:
                    self.before[name][before[1].lower()] += 1

    def share_after(self, name: str, words: set[str]) -> float:
        return sum(self.before[name][word] for word in words) / self.counts[name]

    def _without_its_opening(self, words: list[str], *, opens_a_sentence: bool) -> str | None:
        """Drop a first word that is capitalized only because it opens the sentence."""
        if len(words) > 1 and IS_TITLE.fullmatch(words[0]):
            small = words[0].lower()
            is_small = IS_TITLE.fullmatch(small) and self._small[small] > self._inside[words[0]]
            return " ".join([small if is_small else words[0], *words[1:]])
        if opens_a_sentence and not self._is_proper(words[0]):
            words = words[1:]
            while words and IS_PARTICLE.fullmatch(words[0]):
                words = words[1:]
        if len(words) == 1 and (IS_TITLE.fullmatch(words[0]) or not self._is_proper(words[0])):
            return None
        return " ".join(words) or None

    def _is_proper(self, word: str) -> bool:
        return self._inside[word] > self._small[word.lower()] and not WEEKDAY.fullmatch(word)


def _capitalized_names(text: str, check: DeadlineCheck) -> list[Suggestion]:
    runs = _Runs(text, check)
    names = [name for name, count in runs.counts.most_common(5 * MOST_NAMES) if count > 1]
    groups = {name: [name] for name in names}
    holders = {
        name: [one for one in names if f" {name} " in f" {one} " and one != name] for name in names
    }
    for name in names:
        for longer in _same_person(name, holders[name], runs):
            if groups[longer] is not groups[name]:
                joined = groups[name] + groups[longer]
                groups |= dict.fromkeys(joined, joined)
    suggestions = []
    for group in {id(group): group for group in groups.values()}.values():
        first, *aliases = sorted(group, key=lambda name: -runs.counts[name])
        others = dict.fromkeys(one for name in group for one in holders[name] if one not in group)
        mentions = sum(runs.counts[name] for name in group)
        is_place = runs.share_after(first, BEFORE_A_PLACE) >= 0.2
        if mentions >= FEWEST_MENTIONS:
            lists = aliases[:MOST_ALIASES], list(others)[:MOST_ALIASES]
            suggestions.append(Suggestion(first, mentions, is_place, *lists))
    return suggestions


def _same_person(name: str, holders: list[str], runs: _Runs) -> Iterator[str]:
    """Yield the names in `holders` that probably refer to the same person as `name`.

    `holders` are the longer names that contain `name`. The most frequent name that starts with
    `name` is a match. So are forms with a title, such as "Mr. Darcy", if the titles are all male or
    all female. A surname may be shared by a family, so a name that ends in `name` matches only if
    it is far more frequent than the other such names.
    """
    if runs.share_after(name, BEFORE_A_PLACE) >= 0.2:
        return
    starting = [one for one in holders if one.startswith(f"{name} ")]
    yield from starting[:1]
    openings = {one: one.removesuffix(f" {name}") for one in holders if one.endswith(f" {name}")}
    men, women, others = (
        [one for one, opening in openings.items() if regex.fullmatch(title, opening)]
        for title in (MENS_TITLE, WOMENS_TITLE, OTHERS_TITLE)
    )
    ending = [
        one
        for one, opening in openings.items()
        if not IS_PARTICLE.fullmatch(opening.split()[-1]) and runs.share_after(one, ARTICLES) < 0.3
    ]
    if starting or len(men + women) == len(openings):
        yield from [] if men and women else men + women
    counts = [runs.counts[one] for one in ending]
    if ending and counts[0] >= 0.7 * sum(counts) and not (starting and ending[0] in others):
        yield ending[0]


def _chinese_names(written: str, check: DeadlineCheck) -> list[Suggestion]:
    text = simplified(written)
    # Offsets no longer match the original, so report names in simplified characters.
    if len(text) != len(written):
        written = text
    spelled: dict[str, str] = {}
    speakers, places = Counter[str](), Counter[str]()
    for pattern, counts in ((SPEAKER, speakers), (DESTINATION, places)):
        for found in pattern.finditer(text):
            check()
            counts[found[1]] += 1
            spelled.setdefault(found[1], written[slice(*found.span(1))])
    common = {
        name: text.count(name)
        for counts in (speakers, places)
        for name, count in counts.most_common(2 * MOST_NAMES)
        if count > 1 and not NOT_NAMES.fullmatch(name)
    }
    # Ordinary words sometimes come before "said" too, but in only a small share of their uses.
    names = {
        name for name, count in common.items() if 25 * (speakers[name] + places[name]) >= count
    }
    suggestions = []
    for name in names:
        if common[name] >= FEWEST_MENTIONS and not any(
            one in name and one != name for one in names
        ):
            check()
            full = Counter(written[start:stop] for start, stop in _longer_forms(name, text))
            aliases = [one for one, count in full.most_common(2) if count > 1]
            suggestions.append(Suggestion(spelled[name], common[name], name in places, aliases))
    return suggestions


def _longer_forms(name: str, text: str) -> Iterator[Span]:
    """Find where a Chinese name follows a surname, or comes before the familiar ending 儿."""
    for found in re.finditer(name, text):
        start, stop = found.span()
        if start and text[start - 1] in SURNAMES:
            yield start - 1, stop
        elif text.startswith("儿", stop):
            yield start, stop + 1
