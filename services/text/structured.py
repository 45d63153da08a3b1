"""The text in a structured (JSON) file."""

import json
import re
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
    if not _is_json(source):
        return None
    values, line = [], 1
    inside = [Container("", is_under_id=False)]  # The first stands for the top level.
    for token in TOKEN.finditer(source):
        if token["string"]:
            text = UNSTORABLE.sub("\ufffd", json.loads(token["string"]))  # Escapes can spell them.
            if token["colon"]:
                inside[-1].step = text
                line += token["colon"].count("\n")
            elif text.strip() and not inside[-1].hides_its_value:
                values.append(TextValue(text, line, _pointer(inside[1:]), token.span("string")))
        elif token[0] in "{[":
            inside.append(Container("" if token[0] == "{" else 0, inside[-1].hides_its_value))
        elif token[0] in "}]":
            inside.pop()
        elif token[0] != ",":
            line += 1
        elif isinstance(inside[-1].step, int):
            inside[-1].step += 1
    return values


def _pointer(inside: list[Container]) -> str:
    """Cut short in a file whose keys or depth would make each one larger than the text."""
    steps = (
        str(one.step)[:LONGEST_POINTER].replace("~", "~0").replace("/", "~1") for one in inside[:50]
    )
    return "".join(f"/{step}" for step in steps)[:LONGEST_POINTER]


def _names_an_id(key: str) -> bool:
    return key == "id" or key.endswith(("Id", "_id"))


def _is_json(source: str) -> bool:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    try:
        json.loads(source.removeprefix("\ufeff"), parse_int=str, parse_constant=refuse)
    except (ValueError, RecursionError):
        return False
    return True
