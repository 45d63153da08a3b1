"""What an import is given, and what it makes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from services.messages import Message
from services.text.paths import is_in_skills_folder

if TYPE_CHECKING:  # The converting process imports this module, and has no use for SQLAlchemy.
    from models.books import BookKind
    from services.text.reconciling import Side


@dataclass(frozen=True)
class Upload:
    path: str  # From the top of the import, with /.
    data: bytes


@dataclass(frozen=True)
class ImportOptions:
    kind: BookKind | None = None
    confidential: Sequence[str] = ()  # Glob patterns.
    encoding: str | None = None
    split_chapters: bool = False
    open: Sequence[str] = ()  # Glob patterns, of new files that are not to start confidential.
    folder: str | None = None  # The name of the folder that the uploads were chosen from.
    skip_unreadable: bool = False

    @property
    def is_script(self) -> bool:
        return self.kind is not None and self.kind.value == "SCRIPT"


@dataclass(frozen=True)
class UpdateOptions:
    """For an import into a book that has files already."""

    prune: bool = False  # The import is the whole book.
    prefer: Side | None = None  # Whose text settles each conflict.
    base_commit_id: str | None = None  # For the files that no import has given.
    separate: bool = False  # No source is a newer copy of one that had another name.


@dataclass(frozen=True)
class Converted:
    """What one source became."""

    source: str  # Its name in the report.
    path: str  # Its one file's; or, for chapters, their folder's with an extension.
    aliases: list[str]  # Its path once unpacked, and the name that it would have unsplit.
    files: dict[str, str]
    warnings: list[Message]
    title: str | None
    cards: dict[str, str] = field(default_factory=dict)  # Each is the synopsis of a whole file.
    is_split: bool = False  # Whether it was cut at its headings.
    confidential: bool | None = None  # As the import's patterns ask.

    @property
    def has_chapters(self) -> bool:
        return self.path not in self.files

    @property
    def text(self) -> str:
        return "\n".join(self.files.values())


@dataclass(frozen=True)
class ReportLine:
    source: str
    paths: tuple[str, ...]  # What it became. Empty if it was left, and then the notes say why.
    notes: Sequence[Message] = ()
    warning: bool = False
    left: bool = False  # A file of the import that is not in the book.

    @property
    def note(self) -> str | None:
        return "; ".join(map(str, self.notes)) or None


@dataclass(frozen=True)
class Manuscript:
    kind: BookKind
    sources: list[Converted]
    left: list[ReportLine]
    folder: str  # The name of the folder or zip that it came in, or empty.
    sidecars: Mapping[str, str] = field(default_factory=dict)  # An export's own files, by path.

    @property
    def title(self) -> str | None:
        """A lone document's own, unless it is confidential: every member sees a book's title."""
        first, *others = self.sources
        is_secret = first.confidential or is_in_skills_folder(first.path)
        return None if others or is_secret else first.title

    def in_its_folder(self) -> Manuscript:
        """The same, with the folder's name at the start of every path."""

        def moved(texts: Mapping[str, str]) -> dict[str, str]:
            return {f"{self.folder}/{path}": text for path, text in texts.items()}

        sources = [
            replace(
                one,
                path=f"{self.folder}/{one.path}",
                files=moved(one.files),
                cards=moved(one.cards),
            )
            for one in self.sources
        ]
        return replace(self, sources=sources, sidecars=moved(self.sidecars))
