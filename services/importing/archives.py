"""Opens zips within an import's limits, and defines what a format's reader takes and returns."""

import io
import re
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

import psutil

from services.errors import Invalid, Message
from services.limits import Limits
from services.pandoc import Pandoc
from services.reasons import Reason
from services.text.decoding import codec_of, detect
from services.text.paths import composed, extension

ENCRYPTED_FLAG = 0x1
UTF8_FLAG = 0x800
# The signature of an old .doc or .xls, or of a password-protected .docx.
OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"
NAME_ENCODINGS = ("utf-8", "cp850", "cp437", "cp1252", "gb18030", "big5")
MARKUP = {"xml", "xhtml", "html", "htm"}
LEAVES_ITS_FOLDER = re.compile(r"^([A-Za-z]:)?/|(^|/)\.\.(/|$)")


@dataclass(frozen=True)
class Member:
    path: str
    info: ZipInfo

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.info.external_attr >> 16)


class Archive:
    """A zip file, or a zip-based document such as a .docx, with decoded and checked paths."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        if data.startswith(OFFICE_CONTAINER):
            raise Invalid(Reason.PASSWORD_OR_OLD_DOC, path=name, type=extension(name))
        try:
            self._zip = ZipFile(io.BytesIO(data))
        except BadZipFile:
            raise Invalid(Reason.DOCUMENT_DAMAGED, path=name, type=extension(name)) from None
        entries = self._zip.infolist()
        unflagged = b"\n".join(_raw_name(e) for e in entries if not e.flag_bits & UTF8_FLAG)
        found = detect(unflagged, NAME_ENCODINGS)
        self.guessed_names = None if found == "utf-8" or unflagged.isascii() else found
        paths = [self._path(entry) for entry in entries]
        self.members = [
            Member(path, entry)
            for path, entry in zip(paths, entries, strict=True)
            if path and not path.endswith("/")
        ]
        self._by_path = {member.path.casefold(): member for member in self.members}

    def find(self, path: str) -> Member | None:
        return self._by_path.get(composed(path).casefold())

    def read(self, member: Member) -> bytes:
        try:
            with self._zip.open(member.info) as file:
                # Read little more than the declared size, in case the header understates it.
                return file.read(member.info.file_size + 1)
        except NotImplementedError:
            raise Invalid(Reason.ARCHIVE_COMPRESSION, path=self.name, part=member.path) from None

    def read_part(self, path: str) -> bytes:
        if member := self.find(path):
            return self.read(member)
        raise Invalid(Reason.DOCUMENT_LACKS_PART, path=self.name, part=path)

    def _path(self, entry: ZipInfo) -> str:
        path = entry.orig_filename
        if not entry.flag_bits & UTF8_FLAG:
            path = _raw_name(entry).decode(codec_of(self.guessed_names or "UTF-8"), "replace")
        # Replace backslashes only after decoding: in Big5 and GBK, the byte for a backslash can be
        # half of a character.
        path = composed(path).replace("\\", "/")
        if LEAVES_ITS_FOLDER.search(path):
            raise Invalid(Reason.ARCHIVE_PATH_ESCAPES, path=self.name, part=path[:200])
        if entry.flag_bits & ENCRYPTED_FLAG:
            raise Invalid(Reason.ARCHIVE_ENCRYPTED, path=self.name)
        return re.sub(r"(?<![^/])\.?/", "", path)  # Drops ./ and doubled slashes.


def _raw_name(entry: ZipInfo) -> bytes:
    # zipfile decodes a name without the UTF-8 flag as cp437.
    return entry.orig_filename.encode("cp437")


class Unpacker:
    """Opens an import's archives, and enforces the limits on their size and number of files.

    Declared sizes are checked before anything is decompressed, to refuse zip bombs.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._bytes = self._files = 0

    def open(self, name: str, data: bytes) -> Archive:
        archive = Archive(name, data)
        self._bytes += sum(member.info.file_size for member in archive.members)
        check = self._limits.check
        check("max_import_files", len(archive.members), Reason.TOO_MANY_ARCHIVE_FILES, path=name)
        if extension(name) == "zip" and ".zip/" in name.casefold():
            self._files += len(archive.members)
            check("max_import_files", self._files, Reason.TOO_MANY_CONVERTED_FILES, path=name)
        check("max_import_bytes", self._bytes, Reason.UNPACKED_TOO_LARGE, path=name)
        for member in archive.members:
            if extension(member.path) in MARKUP:
                check(
                    "max_commit_bytes",
                    member.info.file_size,
                    Reason.ARCHIVE_PART_TOO_LARGE,
                    path=name,
                    part=member.path,
                )
        return archive


@dataclass(frozen=True)
class UploadedFile:
    """An uploaded file, with the tools that its reader may need."""

    name: str
    data: bytes
    encoding: str | None
    leads_to_page: Callable[[str], bool]  # Whether a link is to another file of the import.
    unpacker: Unpacker
    pandoc: Pandoc
    limits: Limits

    def archive(self) -> Archive:
        return self.unpacker.open(self.name, self.data)

    def as_html(self, data: bytes, source_format: str) -> str:
        """Convert with pandoc, within the memory that this process has left."""
        room = self.limits.max_import_memory_bytes - psutil.Process().memory_info().rss
        options = "--to=html", "--wrap=none", "--mathjax", "--syntax-highlighting=none"
        return self.pandoc.run(data, room, f"--from={source_format}", *options).decode()


class Shown(NamedTuple):
    """The visible paragraphs of one part of a document.

    They are extracted independently of the converter, to detect text that the conversion loses.
    """

    part: str  # The name of the part, such as word/document.xml.
    paragraphs: Sequence[str]


@dataclass(frozen=True)
class Document:
    """The text converted from one uploaded file. Only an EPUB has several `parts`."""

    parts: list[str]
    title: str | None = None
    warnings: list[Message] = field(default_factory=list)
    shown: Sequence[Shown] = ()


def guessed(encoding: str | None) -> list[Message]:
    """Return a warning that `encoding` was guessed, or an empty list if `encoding` is None."""
    return [Message.of(Reason.ENCODING_GUESSED, encoding=encoding)] if encoding else []


def dropped(count: int, reason: Reason) -> list[Message]:
    """Return a warning that `count` items were dropped, or an empty list if `count` is 0."""
    return [Message.of(reason, count=count)] if count else []
