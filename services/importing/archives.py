"""Opens zips, .docx and .epub included, within one allowance for the whole import."""

import io
import re
import stat
from dataclasses import dataclass
from zipfile import BadZipFile, ZipFile, ZipInfo

from services.errors import Invalid
from services.limits import Limits
from services.text.decoding import codec_of, is_utf8, likeliest
from services.text.paths import composed, extension

ENCRYPTED_FLAG = 0x1
UTF8_FLAG = 0x800
OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"  # Holds an old .doc, or a .docx with a password.
NAME_ENCODINGS = ("CP850", "CP437", "Windows-1252", "GB18030", "Big5")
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
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        if data.startswith(OFFICE_CONTAINER):
            raise Invalid(
                f"{name!r} is encrypted with a password, or is an old .doc under a new name. "
                "Save it as .docx without a password."
            )
        try:
            self._zip = ZipFile(io.BytesIO(data))
        except BadZipFile:
            raise Invalid(
                f"{name!r} is damaged, cut short, or not really a .{extension(name)}. "
                "Save or export it again."
            ) from None
        entries = self._zip.infolist()
        unflagged = b"\n".join(_raw_name(e) for e in entries if not e.flag_bits & UTF8_FLAG)
        self.guessed_names = None if is_utf8(unflagged) else likeliest(unflagged, NAME_ENCODINGS)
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
                # Asking for the declared size keeps a header that lies from inflating more.
                return file.read(member.info.file_size + 1)
        except NotImplementedError:
            raise Invalid(
                f"{self.name!r} compresses {member.path!r} in a way that is not supported. "
                "Zip it again with Deflate."
            ) from None

    def read_part(self, path: str) -> bytes:
        if member := self.find(path):
            return self.read(member)
        raise Invalid(f"{self.name!r} is damaged: it lacks {path!r}. Save or export it again.")

    def _path(self, entry: ZipInfo) -> str:
        path = entry.orig_filename
        if not entry.flag_bits & UTF8_FLAG:
            path = _raw_name(entry).decode(codec_of(self.guessed_names or "UTF-8"), "replace")
        # Only after decoding: in Big5 and GBK, a backslash's byte can be half of a character.
        path = composed(path).replace("\\", "/")
        if LEAVES_ITS_FOLDER.search(path):
            raise Invalid(
                f"{self.name!r} has a path that leaves its folder: {path[:200]!r}. "
                "Zip the files again from inside their folder."
            )
        if entry.flag_bits & ENCRYPTED_FLAG:
            raise Invalid(f"{self.name!r} is encrypted. Save it without a password.")
        return re.sub(r"(?<![^/])\.?/", "", path)  # Drops ./ and doubled slashes.


def _raw_name(entry: ZipInfo) -> bytes:
    return entry.orig_filename.encode("cp437")  # Undoes zipfile's reading of an unflagged name.


class Unpacker:
    """Counts what archives declare, so that a bomb is refused before any of it is inflated."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._bytes = 0

    def open(self, name: str, data: bytes) -> Archive:
        archive = Archive(name, data)
        self._bytes += sum(member.info.file_size for member in archive.members)
        check, remedy = self._limits.check, "Leave out large images, or import it in parts."
        check("max_import_files", len(archive.members), repr(name), remedy)
        check("max_import_bytes", self._bytes, f"With {name!r} unpacked, the import", remedy)
        for member in archive.members:
            if extension(member.path) in MARKUP:
                what = f"Unpacked, {member.path!r} in {name!r}"
                check("max_commit_bytes", member.info.file_size, what, "Import it in parts.")
        return archive
