"""Spells out the characters that JSON and YAML escape, so that their words can be found."""

import json
import re
from contextlib import suppress

import yaml

from services.text.splices import spliced
from services.text.structured import TOKEN, is_json

ESCAPE = re.compile(r"\\[xuU][0-9a-fA-F]|\\/")


def unescaped(text: str, suffix: str) -> str:
    """The data stays the same. A file that does not parse is left as it is."""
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
    return spliced(text, [(span, _quoted(value)) for span, value in escaped])


def _quoted(value: str) -> str:
    """What cannot be seen stays escaped."""
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(one if one.isprintable() else json.dumps(one)[1:-1] for one in quoted)
