"""Reads and edits front matter: YAML between two `---` lines at the start of a Markdown file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import yaml

from services.text.characters import UNSTORABLE, unwrap

START = re.compile(r"\ufeff?\s*+---[ \t]*(\r\n?|\n|\Z)")
END = re.compile(r"(?<![^\r\n])(---|\.\.\.)[ \t]*(?![^\r\n])")
KEY = re.compile(r"\s*+(#[^\r\n]*+\s++)*+[\"']?[\w-]++( [\w-]++){0,3}[\"']?:(\s|\Z)")
LONGEST = 8000  # Fields are read only from this many characters at the start of a file.
LONGEST_LABEL = 200
MOST_TAGS = 30

Fields = dict[str, str | list[str]]


def length(text: str) -> int:
    """Return the length of the front matter, or 0 if the text has none.

    Front matter must start with a YAML key, so that a scene between two `---` lines is not mistaken
    for it.
    """
    opening = START.match(text)
    end = END.search(text, opening.end()) if opening and KEY.match(text, opening.end()) else None
    return end.end() if end else 0


def fields(text: str) -> Fields:
    """Return the fields whose values are strings or lists of strings, keyed by lower-case name.

    Invalid YAML gives no fields.
    """
    head = text[:LONGEST]
    source = START.sub("", head[: length(head)], count=1).rstrip()[:-3]
    try:
        read = yaml.load(source, yaml.BaseLoader)  # BaseLoader keeps "no" a string, not False.
    except (yaml.YAMLError, RecursionError):
        return {}
    return {
        str(key).lower(): value
        for key, value in (read.items() if isinstance(read, dict) else ())
        if isinstance(value, str)
        or (isinstance(value, list) and all(isinstance(one, str) for one in value))
    }


@dataclass(frozen=True)
class Labels:
    """The front matter fields that are shown with a search result."""

    title: str | None
    tags: list[str]
    status: str | None

    @classmethod
    def of(cls, text: str) -> "Labels | None":
        found = fields(text)
        title, status = label(found.get("title")), label(found.get("status"))
        if isinstance(tags := found.get("tags", []), str):
            tags = re.split("[,，]", tags)
        tags = [tag.lstrip("#")[:LONGEST_LABEL] for tag in _listed(tags)[:MOST_TAGS]]
        return cls(title or None, tags, status or None) if title or tags or status else None

    def worded(self) -> list[str]:
        named = {"status": self.status, "title": self.title, "tags": " ".join(self.tags)}
        return [f"{name}: {value}" for name, value in named.items() if value]


def label(value: str | list[str] | None) -> str:
    """Return a field's value on one line."""
    return ", ".join(_listed(value))[:LONGEST_LABEL]


def _listed(value: str | list[str] | None) -> list[str]:
    values = [value] if isinstance(value, str) else value or []
    return [unwrap(UNSTORABLE.sub("", one)) for one in values if one.strip()]


def with_fields(text: str, changes: Mapping[str, str | None]) -> str:
    """Set the front matter keys in `changes`, removing each key whose value is None.

    All other lines stay exactly as written.
    """
    end = length(text)
    newline = "\r\n" if "\r\n" in text[:LONGEST] else "\n"
    head, body = (text[:end], text[end:]) if end else (f"---{newline}---", newline * 2 + text)
    for key in changes:
        head = re.sub(rf"(?im)^[\"']?{key}[\"']?:.*\n([ \t].*\n|- .*\n)*", "", head)
    added = {key: value for key, value in changes.items() if value is not None}
    lines = (
        yaml.safe_dump(added, allow_unicode=True, sort_keys=False, width=LONGEST) if added else ""
    )
    closing = len(head.rstrip()) - 3
    return head[:closing] + lines.replace("\n", newline) + head[closing:] + body
