"""The text in a structured (JSON) file."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from services.text.characters import UNSTORABLE

LONGEST_POINTER = 500
TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*+:)?|[{}\[\],]|\r\n?|\n')


@dataclass(frozen=True)
class TextValue:
    text: str
    line: int
    pointer: str  # As in RFC 6901.
    span: tuple[int, int]  # Of the string in the source, with its quotes.


@dataclass
class Container:
    step: str | int  # The key or index that is being read.
    is_under_id: bool

    @property
    def hides_its_value(self) -> bool:
        return self.is_under_id or (isinstance(self.step, str) and _names_an_id(self.step))


def text_values(source: str) -> list[TextValue] | None:
    """The string values that are neither blank nor ids, in order. None if it is not JSON."""
    return list(each_text_value(source)) if is_json(source) else None


def each_text_value(source: str) -> Iterator[TextValue]:
    """Yield the text values of a source that is known to be JSON."""
    for token, line, inside in text_strings(source):
        yield TextValue(_text_of(token["string"]), line, _pointer(inside[1:]), token.span("string"))


def text_strings(source: str) -> Iterator[tuple[re.Match[str], int, list[Container]]]:
    """Yield each string that is a text value, with its line and the containers around it."""
    line = 1
    inside = [Container("", is_under_id=False)]  # The first stands for the top level.
    for token in TOKEN.finditer(source):
        string, colon = token.groups()
        if colon:
            inside[-1].step = _text_of(string)
            line += colon.count("\n")
        elif string:
            if _text_of(string).strip() and not inside[-1].hides_its_value:
                yield token, line, inside
        elif (sign := token[0]) == ",":
            if isinstance(inside[-1].step, int):
                inside[-1].step += 1
        elif sign in "{[":
            inside.append(Container("" if sign == "{" else 0, inside[-1].hides_its_value))
        elif sign in "}]":
            inside.pop()
        else:
            line += 1


def _text_of(string: str) -> str:
    if "\\" not in string:
        return string[1:-1]
    return UNSTORABLE.sub("\ufffd", json.loads(string))  # Escapes can spell them.


def _pointer(inside: list[Container]) -> str:
    """Cut short in a file whose keys or depth would make each one larger than the text."""
    steps = (
        str(one.step)[:LONGEST_POINTER].replace("~", "~0").replace("/", "~1") for one in inside[:50]
    )
    return "".join(f"/{step}" for step in steps)[:LONGEST_POINTER]


def _names_an_id(key: str) -> bool:
    return key == "id" or key.endswith(("Id", "_id"))


def is_json(source: str) -> bool:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    try:
        json.loads(source.removeprefix("\ufeff"), parse_int=str, parse_constant=refuse)
    except (ValueError, RecursionError):
        return False
    return True
