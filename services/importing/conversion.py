"""Converts uploads to text. The `isolation` module runs this code in a child process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module

from services.errors import Invalid, Message, Refusal
from services.importing.archives import Document, Unpacker, UploadedFile, guessed
from services.importing.chapters import split_chapters
from services.importing.losses import losses
from services.importing.manuscript import (
    Converted,
    ReportLine,
    UniquePaths,
    Upload,
    without_extension,
)
from services.importing.selection import DATA, NOT_TEXTS, READERS, check_size, left_out
from services.importing.sources import (
    NOTION_RELATION,
    Source,
    SourceFilter,
    notion_id_of,
    resolve,
    retargeted,
    without_notion_ids,
)
from services.limits import Limits
from services.pandoc import Pandoc, PandocMissing
from services.reasons import Reason
from services.text.characters import UNSTORABLE
from services.text.decoding import codec_of, decode
from services.text.paths import Format, clean_path, extension, format_of, reading_order

XML_OUT_OF_MEMORY = 2  # libxml2's code.
WITH_CHAPTERS = {"md", "txt", *READERS} - {"csv", "tsv"}


@dataclass(frozen=True)
class Job:
    """What the child process is asked to convert, and how."""

    uploads: Sequence[Upload]
    encoding: str | None
    split_chapters: bool
    in_script_book: bool
    limits: Limits
    pandoc: Pandoc
    # Files to split even without `split_chapters`, by uploaded name or by converted path.
    also_split: frozenset[str] = frozenset()
    skip_unreadable: bool = False


class Conversion:
    """Converts a job's uploads, and reports on each file that it leaves out."""

    def __init__(self, job: Job, announce: Callable[[str], None]) -> None:
        """`announce` is called with each file's name before the file is read.

        The parent process can then name the file that caused a crash.
        """
        self._job, self._limits, self._announce = job, job.limits, announce
        self._unpacker = Unpacker(job.limits)
        self._names = UniquePaths()
        self._files = self._bytes = 0
        # Maps each source's path to the same path without Notion's ids.
        self._places: dict[str, str] = {}
        self._notion_ids: set[str] = set()
        self._unreadable: list[ReportLine] = []
        self._has_others = len(job.uploads) > 1

    def run(self) -> Iterator[Converted | ReportLine]:
        job, listing = self._job, SourceFilter(self._unpacker, self._unless_unreadable)
        if job.encoding:
            codec_of(job.encoding)  # Refuse an unknown encoding, even if no file needs it.
        sources = listing.sources(job.uploads, in_script_book=job.in_script_book)
        yield from listing.left
        sources.sort(key=_precedence)
        paths = [source.path for source in sources]
        self._places = dict(zip(paths, paths, strict=True)) | without_notion_ids(paths)
        self._notion_ids = set(map(notion_id_of, paths)) - {""}
        self._has_others = len(sources) > 1
        for source in sources:
            check_size(source.name, source.size, self._limits, split_chapters=self._splits(source))

        # A file that needs no conversion keeps its path. A converted or unpacked file is renamed if
        # its path is already taken.
        owners: dict[str, Source] = {}
        for source in sources:
            if extension(source.path) not in NOT_TEXTS:
                owners.setdefault(self._places[source.path], source)
                self._names.reserve(self._places[source.path])
        taken = []
        for source in sources:
            with self._unless_unreadable(source.name):
                result = self._convert(source, owners.get(self._places[source.path]) is source)
                if isinstance(result, ReportLine):
                    yield result
                else:
                    self._check_storable(result)
                    taken.append((source.path, result))
        yield from self._unreadable
        yield from self._with_links_retargeted(taken)

    @contextmanager
    def _unless_unreadable(self, name: str) -> Iterator[None]:
        """Refuse the import if the file cannot be read, or skip the file with `skip_unreadable`."""
        try:
            with self._reading(name):
                yield
        except Invalid as refusal:
            why = refusal.why
            if self._job.skip_unreadable:
                line = left_out(name, Reason.UNREADABLE, why)
                self._unreadable.append(replace(line, warning=True))
            else:
                advice = {"advice": Message.of(Reason.MAY_SKIP)} if self._has_others else {}
                raise Invalid(why.reason, refusal.field, **why.values, **advice) from None

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        self._announce(name)
        try:
            yield
        except (Refusal, MemoryError, ImportError, PandocMissing):
            raise
        except RecursionError:
            raise Invalid(Reason.NESTED_TOO_DEEPLY, path=name) from None
        except Exception as error:  # Parsers raise all kinds of exceptions on damaged files.
            if getattr(error, "code", None) == XML_OUT_OF_MEMORY:
                raise MemoryError from None
            raise Invalid(Reason.DOCUMENT_DAMAGED, path=name, type=extension(name)) from None

    def _convert(self, source: Source, owns_its_path: bool) -> Converted | ReportLine:
        place, suffix = self._places[source.path], extension(source.path)
        if suffix == "scrivx":
            return self._convert_project(source)
        document = self._read(source)
        if not document.parts:
            is_scan = any(note.reason is Reason.SCAN for note in document.warnings)
            why, more = (Reason.SCAN, []) if is_scan else (Reason.NO_TEXT, document.warnings)
            return replace(left_out(source.name, why, *more), warning=bool(document.warnings))
        ending, warnings = _ending(place), [*source.warnings, *document.warnings]
        chapters = dict(enumerate(document.parts, 1)) if suffix == "epub" else {}
        is_split = False
        if self._splits(source) and suffix in WITH_CHAPTERS:
            text, is_markdown = "\n".join(document.parts), suffix != "txt"
            front, found = split_chapters(text, is_markdown=is_markdown)
            if is_split := len(found) > len(chapters):
                chapters = {number: text for number, text in enumerate([front, *found]) if text}
            warnings += [] if chapters else [Message.of(Reason.NOT_SPLIT)]
        if chapters:
            folder = self._names.beside(place, "")
            path, files = folder + ending, _numbered(folder, chapters, ending)
        else:
            path = place if owns_its_path else self._names.beside(place, ending)
            files = {path: document.parts[0]}
        aliases = [source.path, place, without_extension(place) + ending]
        return Converted(
            source.name, path, aliases, files, warnings, document.title, is_split=is_split
        )

    def _splits(self, source: Source) -> bool:
        place = self._places[source.path]
        names = source.name, without_extension(place) + _ending(place)
        return self._job.split_chapters or not self._job.also_split.isdisjoint(names)

    def _convert_project(self, source: Source) -> Converted | ReportLine:
        from services.importing.scrivener import COMMENT_LINK, Binder

        if not source.members:
            return left_out(source.name, Reason.PROJECT_WITHOUT_FILES)
        project = Binder(source.members, partial(self._read, own_links=(COMMENT_LINK,))).read(
            source.read()
        )
        if not project.files:
            return left_out(source.name, Reason.NO_TEXT)
        around = source.path.rpartition("/")[0]
        place = around if extension(around) == "scriv" else source.path
        folder, title = self._names.beside(place, ""), without_extension(place).rpartition("/")[2]
        files, cards = (
            {f"{folder}/{path}": text for path, text in texts.items()}
            for texts in (project.files, project.cards)
        )
        return Converted(
            source.name, f"{folder}.md", [source.path], files, project.notes(), title, cards
        )

    def _read(self, source: Source, own_links: tuple[str, ...] = ()) -> Document:
        """Convert one file to text.

        Links that start with a prefix in `own_links` are kept in the text, for the caller to
        process.
        """
        name, data, job, suffix = source.name, source.read(), self._job, extension(source.path)
        if not (reader := READERS.get(suffix)):
            text, guess = decode(data, name, job.encoding)
            if suffix in DATA and format_of(source.path, in_script_book=True) is Format.PLAIN:
                from services.importing.formats.escapes import unescaped

                text = unescaped(text, suffix)
            return Document([text], warnings=guessed(guess))

        def leads_to_page(href: str) -> bool:
            target = resolve(source.path, href)[0]
            is_imported = target in self._places or notion_id_of(target) in self._notion_ids
            return href.startswith(own_links) or (is_imported and target != source.path)

        file = UploadedFile(
            name, data, job.encoding, leads_to_page, self._unpacker, job.pandoc, job.limits
        )
        # Load each format's module on demand, since loading it takes longer than converting most
        # files.
        document: Document = import_module(f"services.importing.formats.{reader}").read(file)
        lost = losses(document.shown, "\n".join(document.parts))
        return Document(document.parts, document.title, [*document.warnings, *lost])

    def _with_links_retargeted(self, taken: list[tuple[str, Converted]]) -> Iterator[Converted]:
        """Rewrite the links between imported files to point to the files' new paths.

        This applies to converted files, and to text files whose paths had Notion's ids removed.
        """
        moves = {was: next(iter(result.files)) for was, result in taken}
        moves |= {notion_id_of(was): path for was, path in moves.items() if notion_id_of(was)}
        for was, result in taken:
            if extension(was) in READERS or self._places[was] != was:
                linked = {
                    path: retargeted(
                        NOTION_RELATION.sub("", text) if notion_id_of(was) else text,
                        was,
                        path,
                        moves,
                    )
                    for path, text in result.files.items()
                }
                yield replace(result, files=linked)
            else:
                yield result

    def _check_storable(self, converted: Converted) -> None:
        check, name = self._limits.check, converted.source
        for path, text in converted.files.items():
            if UNSTORABLE.search(text):
                raise Invalid(Reason.NOT_TEXT, path=name)
            size = len(text.encode())
            self._files += 1
            self._bytes += size
            path_bytes = len(clean_path(path).encode())
            check("max_path_bytes", path_bytes, Reason.PATH_TOO_LONG, path=path[:40])
            reason = Reason.FILE_TOO_LARGE if path == name else Reason.CONVERTED_FILE_TOO_LARGE
            check("max_file_bytes", size, reason, path=path, source=name)
            check("max_commit_files", self._files, Reason.TOO_MANY_CONVERTED_FILES, path=name)
            check("max_commit_bytes", self._bytes, Reason.TOO_MUCH_CONVERTED_TEXT, path=name)


def _precedence(source: Source) -> tuple[bool, str]:
    return source.name != source.path, reading_order(source.name)


def _ending(path: str) -> str:
    """Return the extension, with its dot, of the text that a source becomes."""
    return ".md" if extension(path) in READERS else "." + path.rpartition(".")[2]


def _numbered(folder: str, chapters: dict[int, str], ending: str) -> dict[str, str]:
    """Name chapters by number alone, since a title may be confidential and a path never is."""
    return {f"{folder}/{number:03}{ending}": text for number, text in chapters.items()}
