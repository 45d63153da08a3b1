"""Replaces escape sequences in JSON and YAML strings with characters, so that search finds them."""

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
    """Escape a character if it is unprintable.

    Unicode spaces are left as they are, because an escape would run into the next word.
    """
    if character.isprintable() or unicodedata.category(character) == "Zs":
        return character
    # YAML would read JSON's surrogate pair as two characters.
    if suffix != "json" and ord(character) > 0xFFFF:
        return f"\\U{ord(character):08x}"
    return json.dumps(character)[1:-1]
