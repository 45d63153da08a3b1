"""Notion's exports: each name ends in an id, and a database comes twice."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection

ID = re.compile(r"(?P<title>.+?) (?P<id>[0-9a-f]{32})(_all)?(?P<ending>\.\w+)?")
# Each download is in folders with a name of their own.
EXPORT = re.compile(r"([0-9a-f-]{36}_)?Export(Block)?-[0-9a-f-]{36}(-Part-\d+)?( \(\d+\))?")
ID_IN_A_LINK = re.compile(r"[ /-]([0-9a-f]{32})(_all)?(\.\w+|\?[^/]*)?$")
# A relation is the other page's title, and then its address in brackets.
RELATION = re.compile(
    r" \((?:[^\s()]|\([^\s()]*+\)){0,2000}?[0-9a-f]{32}(?:(?:_all)?\.(?:md|csv|html)|\?pvs=21)\)"
)


def without_ids(paths: Collection[str]) -> dict[str, str]:
    """Of those that have one. Pages of one title in one folder are numbered."""
    ids = defaultdict[tuple[str, str], dict[str, str]](dict)
    renamed = {}
    for path in sorted(paths):
        new = ""
        *folders, name = path.split("/")
        for segment in (*itertools.filterfalse(EXPORT.fullmatch, folders), name):
            if found := ID.fullmatch(segment):
                known = ids[new, found["title"].casefold()]
                number = known.setdefault(found["id"], f" ({len(known) + 1})" if known else "")
                segment = f"{found['title']}{number}{found['ending'] or ''}"
                segment = found[0] if segment.startswith(".") else segment
            new += f"/{segment}"
        if new[1:] != path:
            renamed[path] = new[1:]
    return renamed


def whole_database(path: str) -> str | None:
    """For the rows of one view, the file that has them all."""
    is_view = path.endswith(".csv") and ID.fullmatch(path.rpartition("/")[2])
    return path.removesuffix(".csv") + "_all.csv" if is_view else None


def id_of(path: str) -> str:
    """A link may give a page's id under another name, or at notion.so. It is empty if none."""
    found = ID_IN_A_LINK.search(path[-200:])
    return found[1] if found else ""
