"""Spells out the characters that JSON and YAML escape, so that their words can be found."""

import json
import re
import unicodedata
from contextlib import suppress

import yaml

from services.text.layout import spliced
from services.text.paragraphs import TOKEN, is_json

ESCAPE = re.compile(r"\\[xuU][0-9a-fA-F]|\\/")


def unescaped(text: str, suffix: str) -> str:
    """Unescape the strings without changing the data. A file that does not parse is left alone."""
    strings = []
    if ESCAPE.search(text) and suffix == "json" and is_json(text):
        found = (one for one in TOKEN.finditer(text) if one["string"])
        strings = [(one.span("string"), json.loads(one["string"])) for one in found]
    elif ESCAPE.search(text) and suffix != "json":
        with suppress(yaml.YAMLError):
            strings = [
                ((token.start_mark.index, token.end_mark.index), token.value)
                for token in yaml.scan(text)
                if isinstance(token, yaml.ScalarToken) and token.style == '"'
            ]
    escaped = ((span, value) for span, value in strings if ESCAPE.search(text, *span))
    return spliced(text, [(span, _quoted(value, suffix)) for span, value in escaped])


def _quoted(value: str, suffix: str) -> str:
    return "".join(
        _escape_if_unprintable(one, suffix) for one in json.dumps(value, ensure_ascii=False)
    )


def _escape_if_unprintable(character: str, suffix: str) -> str:
    """Escape an unprintable character, except a space, whose escape would join the next word."""
    if character.isprintable() or unicodedata.category(character) == "Zs":
        return character
    if suffix != "json" and ord(character) > 0xFFFF:  # YAML would read JSON's pair as two.
        return f"\\U{ord(character):08x}"
    return json.dumps(character)[1:-1]
