"""Lists the files in an import's uploads and zips, and keeps the links between them working.

Links need rewriting because paths change as files are converted. In a Notion export, the id at the
end of each name is also removed. Notion exports each database twice, so the partial view is
skipped.
"""

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import quote, unquote

from services.errors import Invalid, Message
from services.importing.archives import Archive, Unpacker
from services.importing.manuscript import ReportLine, Upload, without_extension
from services.importing.selection import Projects, left_out, reason_to_skip, reason_unsupported
from services.reasons import Reason
from services.text.paths import clean_path, composed, extension, is_in_skills_folder

NOTION_NAME = re.compile(r"(?P<title>.+?) (?P<id>[0-9a-f]{32})(_all)?(?P<ending>\.\w+)?")
# Notion puts each download in folders with a unique name.
NOTION_EXPORT = re.compile(r"([0-9a-f-]{36}_)?Export(Block)?-[0-9a-f-]{36}(-Part-\d+)?( \(\d+\))?")
NOTION_ID_IN_A_LINK = re.compile(r"[ /-]([0-9a-f]{32})(_all)?(\.\w+|\?[^/]*)?$")
# A Notion relation is the other page's title, and then its address in brackets.
NOTION_RELATION = re.compile(
    r" \((?:[^\s()]|\([^\s()]*+\)){0,2000}?[0-9a-f]{32}(?:(?:_all)?\.(?:md|csv|html)|\?pvs=21)\)"
)

LINK_DESTINATION = re.compile(r"(?<=\]\()(?:[^\s()]|\([^\s()]*+\)){1,2000}+(?=\))")
NOT_IN_A_DESTINATION = re.compile(r"[\s()<>]")

DEEPEST_ZIP = 3


def without_notion_ids(paths: Collection[str]) -> dict[str, str]:
    """Map each path that contains Notion's ids to the same path without them.

    Pages with the same title in one folder get a number, as in `Title (2).md`.
    """
    ids = defaultdict[tuple[str, str], dict[str, str]](dict)
    renamed = {}
    for path in sorted(paths):
        new = ""
        *folders, name = path.split("/")
        for segment in (*itertools.filterfalse(NOTION_EXPORT.fullmatch, folders), name):
            if found := NOTION_NAME.fullmatch(segment):
                known = ids[new, found["title"].casefold()]
                number = known.setdefault(found["id"], f" ({len(known) + 1})" if known else "")
                segment = f"{found['title']}{number}{found['ending'] or ''}"
                segment = found[0] if segment.startswith(".") else segment
            new += f"/{segment}"
        if new[1:] != path:
            renamed[path] = new[1:]
    return renamed


def full_database_path(path: str) -> str | None:
    """Return the path of the `_all.csv` file that goes with a Notion database view, or None.

    That file has all the database's rows. None means that `path` is not named like a view.
    """
    is_view = path.endswith(".csv") and NOTION_NAME.fullmatch(path.rpartition("/")[2])
    return path.removesuffix(".csv") + "_all.csv" if is_view else None


def notion_id_of(path: str) -> str:
    """Return the Notion id in a path or a link, even one to notion.so, or else ""."""
    found = NOTION_ID_IN_A_LINK.search(path[-200:])
    return found[1] if found else ""


def resolve(base: str, href: str) -> tuple[str, str]:
    """Return the path and the fragment that a link in the file at `base` leads to."""
    path, _, fragment = map(unquote, href.partition("#"))
    joined = posixpath.normpath(posixpath.join(posixpath.dirname(base), path))
    return composed(joined.lstrip("/")) if path else base, fragment


def as_destination(href: str) -> str:
    return NOT_IN_A_DESTINATION.sub(lambda found: quote(found[0]), href)


def retargeted(text: str, was: str, path: str, moves: Mapping[str, str]) -> str:
    """Rewrite the links of a text that has moved from `was` to `path`.

    `moves` maps each source's old path, and each Notion page's id, to its new path.
    """

    def destination(found: re.Match[str]) -> str:
        target = resolve(was, found[0])[0]
        target = target if target in moves else notion_id_of(target)
        if target == was or target not in moves:
            return found[0]
        relative = posixpath.relpath(f"/{moves[target]}", posixpath.dirname(f"/{path}"))
        return as_destination(relative.replace("%", "%25").replace("#", "%23"))

    return LINK_DESTINATION.sub(destination, text)


@dataclass(frozen=True)
class Source:
    """A file to import, whose bytes are read on demand."""

    name: str  # As the report has it: novel.zip/one.docx.
    path: str  # Where it is once unpacked: novel/one.docx.
    size: int
    read: Callable[[], bytes]
    warnings: Sequence[Message] = ()
    members: Mapping[str, "Source"] = field(default_factory=dict)  # Of a Scrivener project.

    @classmethod
    def of(cls, path: str, data: bytes) -> "Source":
        return cls(path, path, len(data), partial(bytes, data))


class SourceFilter:
    """Chooses which uploaded files to import, and records in `left` why others are skipped.

    Zips are listed without decompressing their files, except for zips nested in zips.
    """

    def __init__(
        self, unpacker: Unpacker, reading: Callable[[str], AbstractContextManager[None]]
    ) -> None:
        self._unpacker, self._reading = unpacker, reading
        self.left: list[ReportLine] = []

    def sources(self, uploads: Sequence[Upload], *, in_script_book: bool) -> list[Source]:
        found: list[Source] = []
        for upload in uploads:
            path = composed(upload.path)
            is_lone = len(uploads) == 1 and "/" not in path
            if reason := reason_to_skip(path) if _is_inside(path) and not is_lone else None:
                self.left.append(left_out(path, reason))
            else:
                found += self._unpacked(Source.of(clean_path(path), upload.data), is_lone, 0)
        found, paths, sources = _with_projects(found), {source.path for source in found}, {}
        for source in found:
            reason = reason_unsupported(source.path, in_script_book=in_script_book)
            if full_database_path(source.path) in paths:
                reason = Reason.VIEW_OF_A_DATABASE
            if reason:
                self.left.append(left_out(source.name, reason))
            elif source.name in sources:
                raise Invalid(Reason.SAME_NAME_TWICE, path=source.name)
            else:
                clean_path(source.path)
                sources[source.name] = source
        return list(sources.values())

    def _unpacked(self, source: Source, is_lone: bool, depth: int) -> Iterator[Source]:
        if extension(source.path) != "zip":
            yield source
        elif depth == DEEPEST_ZIP:
            self.left.append(left_out(source.name, Reason.ZIP_IN_ZIP))
        else:
            members: list[Source] = []
            with self._reading(source.name):
                archive = self._unpacker.open(source.name, source.read())
                members += self._members(archive, f"{without_extension(source.path)}/", is_lone)
            # If a zip contains only zips, they are the parts of one export.
            are_parts = all(extension(member.path) == "zip" for member in members)
            for member in members:
                is_top = is_lone and are_parts and "/" not in member.path
                yield from self._unpacked(member, is_top, depth + 1)

    def _members(self, archive: Archive, folder: str, is_lone: bool) -> Iterator[Source]:
        if not archive.members:
            self.left.append(left_out(archive.name, Reason.EMPTY_ARCHIVE))
        for member in archive.members:
            name = f"{archive.name}/{member.path}"
            if (reason := reason_to_skip(member.path)) or member.is_link:
                self.left.append(left_out(name, reason or Reason.NOT_A_REGULAR_FILE))
                continue
            # The files in skills.zip always go in a skills folder, even if the zip does not contain
            # that folder.
            leaves_skills = is_in_skills_folder(folder) and not is_in_skills_folder(member.path)
            path = member.path if is_lone and not leaves_skills else folder + member.path
            is_guess = archive.guessed_names and not member.path.isascii()
            guess = Message.of(Reason.NAME_ENCODING_GUESSED, encoding=archive.guessed_names)
            read = partial(archive.read, member)
            yield Source(name, path, member.info.file_size, read, [guess] if is_guess else [])


def _is_inside(path: str) -> bool:
    """Say whether a path has no `.` or `..` segment.

    A path with such a segment must be refused, not skipped as a hidden file.
    """
    return not {".", ".."} & set(path.split("/"))


def _with_projects(sources: list[Source]) -> list[Source]:
    """Make the files of each Scrivener project members of its .scrivx."""
    projects = Projects(source.path for source in sources)
    members, others = defaultdict[str, dict[str, Source]](dict), []
    for source in sources:
        if project := projects.holding(source.path):
            members[project[0]][project[1]] = source
        else:
            others.append(source)
    return [replace(source, members=members.get(source.path, {})) for source in others]
