"""Matches the patterns that ask for imported files to be confidential, or open."""

import fnmatch
from collections.abc import Iterable, Mapping, Sequence

from services.errors import Invalid
from services.reasons import Reason
from services.text.paths import composed, folders_of


def matching_sources(
    patterns: Iterable[str], names: Mapping[str, Sequence[str]], option: str
) -> set[str]:
    """`names` holds every name that a source goes by, before and after conversion."""
    marked: set[str] = set()
    for pattern in patterns:
        wanted = composed(pattern).casefold().replace("\\", "/").removeprefix("./").strip("/")
        matching = {
            source for source in names if any(_matches(wanted, name) for name in names[source])
        }
        if not matching:
            raise Invalid(Reason.PATTERN_MATCHES_NOTHING, option, option=option, pattern=pattern)
        marked |= matching
    return marked


def _matches(wanted: str, path: str) -> bool:
    """Errs towards marking: any letter case, any depth, and all that is in a matching folder."""
    glob = "*/" + wanted.replace("**/", "*")
    names = [f"/{name.casefold()}" for name in (path, *folders_of(path))]
    return any(name.endswith(f"/{wanted}") or fnmatch.fnmatchcase(name, glob) for name in names)
