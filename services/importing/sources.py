"""Lists the files in an import's uploads, those inside zips included."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial

from services.errors import Invalid
from services.importing.archives import Archive, Unpacker
from services.importing.manuscript import ReportLine, Upload
from services.importing.naming import without_extension
from services.importing.notion import whole_database
from services.importing.selection import Projects, left_out, reason_to_skip, reason_unsupported
from services.messages import Message
from services.reasons import Reason
from services.text.paths import clean_path, composed, extension, is_in_skills_folder

DEEPEST_ZIP = 3


@dataclass(frozen=True)
class Source:
    name: str  # As the report has it: novel.zip/one.docx.
    path: str  # Where it is once unpacked: novel/one.docx.
    size: int
    read: Callable[[], bytes]
    warnings: Sequence[Message] = ()
    members: Mapping[str, "Source"] = field(default_factory=dict)  # Of a Scrivener project.

    @classmethod
    def of(cls, path: str, data: bytes) -> "Source":
        return cls(path, path, len(data), partial(bytes, data))


class Listing:
    """The files to take, and a line for each of the rest. Only zips in zips are inflated yet."""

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
            if whole_database(source.path) in paths:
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
            # Zips alone in a zip are the parts of one export.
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
            # What skills.zip holds is a skills folder, whether or not that was zipped with it.
            leaves_skills = is_in_skills_folder(folder) and not is_in_skills_folder(member.path)
            path = member.path if is_lone and not leaves_skills else folder + member.path
            is_guess = archive.guessed_names and not member.path.isascii()
            guess = Message.of(Reason.NAME_ENCODING_GUESSED, encoding=archive.guessed_names)
            read = partial(archive.read, member)
            yield Source(name, path, member.info.file_size, read, [guess] if is_guess else [])


def _is_inside(path: str) -> bool:
    """A path with dots for a folder is to be refused, not skipped as hidden."""
    return not {".", ".."} & set(path.split("/"))


def _with_projects(sources: list[Source]) -> list[Source]:
    """A project's files become members of its .scrivx."""
    projects = Projects(source.path for source in sources)
    members, others = defaultdict[str, dict[str, Source]](dict), []
    for source in sources:
        if project := projects.holding(source.path):
            members[project[0]][project[1]] = source
        else:
            others.append(source)
    return [replace(source, members=members.get(source.path, {})) for source in others]
