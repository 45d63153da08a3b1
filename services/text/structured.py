"""The text in a structured (JSON) file."""

import json
import re
from dataclasses import dataclass
from typing import NoReturn

from services.text.characters import UNSTORABLE

TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*+:)?|[{}\[\]]|\r\n?|\n')


@dataclass(frozen=True)
class TextValue:
    text: str
    line: int


def text_values(source: str) -> list[TextValue] | None:
    """The string values that are neither blank nor ids, in order. None if it is not JSON."""
    if not _is_json(source):
        return None
    values, line = [], 1
    under_id = [False]  # For each container that is open, and the top level.
    for token in TOKEN.finditer(source):
        if token["colon"]:
            under_id[-1] = under_id[-2] or _names_an_id(json.loads(token["string"]))
            line += token["colon"].count("\n")
        elif token["string"]:
            text = UNSTORABLE.sub("\ufffd", json.loads(token["string"]))  # Escapes can spell them.
            if text.strip() and not under_id[-1]:
                values.append(TextValue(text, line))
        elif token[0] in "{[":
            under_id.append(under_id[-1])
        elif token[0] in "}]":
            under_id.pop()
        else:
            line += 1
    return values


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
