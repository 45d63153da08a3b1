"""Markdown's marks and addresses as they are spelled, for code that has only a few words to go by.

Find and replace needs them, to put each mark back among the new words.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

import regex

from services.text.elements import Run
from services.text.sentences import Span

MARKS = "*_~`^\\[]=>"
INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}\u0640]")  # The last stretches Arabic.
# One of MARKS where it is markup, and not as in snake_case, 2*3, a * b, x=y or x>y.
MARK = regex.compile(
    r"(?!(?<=[^\W_])_(?=[^\W_])|(?<=\d)[*^](?=\d)|(?<=\s)[*_~^](?=\s))[*_~`^\\\[\]]"
    r"|=(?==)|(?<==)=|(?<=[\r\n][ \t>]{0,12})>"
)

NOTE_CALL = r"\[\^[^\[\]\s]{1,40}+\]"
INLINE_ADDRESS = r"\]\((?:[^()\r\n]++|\([^()\r\n]*+\))*+\)"
# Markup that has letters of its own: those two, a reference's label, a wikilink's target, a tag.
HIDDEN = re.compile(
    rf"{NOTE_CALL}(?!:)|{INLINE_ADDRESS}|\]\[[^\[\]\r\n]*+\]|\[\[[^\[\]|\r\n]++\|"
    r"|</?[a-zA-Z]{1,6}+>"
)

DEFINITION = re.compile(
    r"^ {0,3}\[(?P<label>(?!\^)[^\[\]\r\n]++)\]:[ \t]*+"
    r"""(?:\r?\n[ \t]*+)?(?P<address><[^<>\r\n]*+>|\S++)(?=[ \t]*+(?:["'(\r]|$))""",
    re.MULTILINE,
)
LABEL = re.compile(r"\[([^\[\]\r\n]++)\](?!\(|\[[^\]])")
# Each starts with fixed characters, which are quick to find. `head` is the part before them.
_URL_PATH = r"""[^\s<>"\]—”»，。；！？、）」]++"""
ADDRESSES = [
    regex.compile(pattern)
    for pattern in (
        NOTE_CALL,
        INLINE_ADDRESS,
        r"\[\[[^\[\]|\r\n]++(?=\||\]\])",
        r"""=(?<=(?P<head>href|src)=)(?:"[^"<>]*+"|'[^'<>]*+')""",
        r"<[a-zA-Z][a-zA-Z0-9+.-]{1,31}+:[^\s<>]*+>",
        rf"://(?<=(?P<head>[a-zA-Z]{{2,12}})://){_URL_PATH}",
        rf"www\.{_URL_PATH}",
        r"@(?<=(?P<head>[a-zA-Z0-9._+-]{1,64})@)[a-zA-Z0-9-]++(?:\.[a-zA-Z0-9-]++)++",
    )
]


def as_read(text: str) -> str:
    """A few words without their markup, on one line."""
    return " ".join(INVISIBLE.sub("", MARK.sub("", HIDDEN.sub("", text))).split())


def hidden_runs(text: str) -> Iterator[Run]:
    """Yield the markup that a replacement can look through and keep."""
    return (Run(*found.span(), "") for found in HIDDEN.finditer(text))


def addresses(text: str) -> Iterator[Span]:
    """Where the text says what a link leads to. They are in no order, and may overlap."""
    for pattern in ADDRESSES:
        for found in pattern.finditer(text):
            yield found.start(found.lastgroup or 0), found.end()
    labels = defaultdict[str, set[str]](set)
    for definition in DEFINITION.finditer(text) if "]:" in text else ():
        labels[definition["label"].casefold()].add(definition["label"])
        yield definition.span("address")
    if labels:
        yield from _labels_in_several_cases(text, labels)


def _labels_in_several_cases(text: str, labels: dict[str, set[str]]) -> Iterator[Span]:
    """A reference survives a change to its label only if its definition changes in the same way."""
    for use in LABEL.finditer(text):
        labels.get(use[1].casefold(), set()).add(use[1])
    for use in LABEL.finditer(text):
        if len(labels.get(use[1].casefold(), ())) > 1:
            yield use.span()
