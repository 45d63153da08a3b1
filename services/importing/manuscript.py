"""The options and results of an import, and the rules for the names of its files."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

from models.kinds import BookKind
from services.arguments import Argument
from services.errors import Message
from services.text.conflicts import Side
from services.text.paths import extension, folders_of, is_in_skills_folder

WORD_IN_A_NAME = re.compile(r"[^\W\d_]+|\d+")
# What browsers, file managers and writers add to the name of a document's newer copy.
MARK_OF_A_VERSION = (
    r"\(\d+\)|(?<![a-z])(?:v|rev|version|versión|draft|borrador|copy|copia)[ ._-]?\d+(?:\.\d+)?"
    r"|(?<![a-z])(?:copy of|copia de|copy|copia|final|draft|borrador|revised|edited)(?![a-z])"
    r"|副本|终稿|定稿|修订版"
)
VERSION = re.compile(rf"[ ._(-]?(?:{MARK_OF_A_VERSION})\)?")


@dataclass(frozen=True)
class Upload:
    path: str  # Relative to the import's root, with / as the separator.
    data: bytes


@dataclass(frozen=True)
class ImportOptions:
    kind: Annotated[BookKind | None, Argument("The kind of book. By default, MANUSCRIPT.")] = None
    confidential: Annotated[
        Sequence[str], Argument("Globs of the files to mark confidential.")
    ] = ()
    encoding: Annotated[
        str | None, Argument("The encoding of text files, such as big5. By default, it is guessed.")
    ] = None
    split_chapters: Annotated[
        bool,
        Argument(
            "Splits each file at its chapter headings. A file that an earlier import split is "
            "always split again."
        ),
    ] = False
    open: Annotated[
        Sequence[str],
        Argument(
            "Globs of new files to leave non-confidential. Skills are confidential by default."
        ),
    ] = ()
    folder: Annotated[
        str | None,
        Argument(
            "The name of the folder that the files came from, to tell apart same-named files from "
            "different folders."
        ),
    ] = None
    skip_unreadable: Annotated[
        bool, Argument("Skips damaged or encrypted files, and imports the rest.")
    ] = False

    @property
    def is_script(self) -> bool:
        return self.kind is BookKind.SCRIPT


@dataclass(frozen=True)
class UpdateOptions:
    """The options of an import into a book that has files already."""

    prune: Annotated[bool, Argument("Deletes the book's files that are not in the import.")] = False
    prefer: Annotated[
        Side | None, Argument("Which side wins each conflict. Other changes are still merged.")
    ] = None
    base_commit_id: Annotated[
        str | None,
        Argument(
            "The commit that the files were exported from, used as the merge base.",
            "base_commit",
            is_id=True,
        ),
    ] = None
    separate: Annotated[
        bool,
        Argument(
            "Treats a file as a new document unless both its name and its text match an earlier "
            "one."
        ),
    ] = False


@dataclass(frozen=True)
class Converted:
    """The result of converting one uploaded document."""

    source: str  # The document's name in the import's report.
    # The converted file's path. For chapters, the path of their folder plus an extension.
    path: str
    # Other paths that patterns may match: the path after unzipping, and the path if not split.
    aliases: list[str]
    files: dict[str, str]
    warnings: list[Message]
    title: str | None
    # Scrivener's index cards by path. Each card is the synopsis of a whole file.
    cards: dict[str, str] = field(default_factory=dict)
    is_split: bool = False  # Whether it was cut at its headings.
    # True or False if a `confidential` or an `open` pattern matches, and otherwise None.
    confidential: bool | None = None

    @property
    def has_chapters(self) -> bool:
        return self.path not in self.files

    @property
    def text(self) -> str:
        return "\n".join(self.files.values())


@dataclass(frozen=True)
class ReportLine:
    """What an import's report says about one file."""

    source: str
    # The file's paths in the book. Empty if the file was skipped, and then `notes` says why.
    paths: tuple[str, ...]
    notes: Sequence[Message] = ()
    warning: bool = False
    left: bool = False  # True if the uploaded file was left out of the book.

    @property
    def note(self) -> str | None:
        return "; ".join(map(str, self.notes)) or None


@dataclass(frozen=True)
class Manuscript:
    """The result of converting all of an import's uploads."""

    kind: BookKind
    sources: list[Converted]
    left: list[ReportLine]
    folder: str  # The name of the folder or zip that it came in, or empty.
    # The synopses and names files from a Pasaje export, by path.
    sidecars: Mapping[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str | None:
        """The document's title, if the import has exactly one document.

        It is None for a confidential document, because every team member can see a book's title.
        """
        first, *others = self.sources
        is_secret = first.confidential or is_in_skills_folder(first.path)
        return None if others or is_secret else first.title

    def in_its_folder(self) -> "Manuscript":
        """Return a copy with the folder's name at the start of every path."""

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


def without_extension(path: str) -> str:
    return path.rpartition(".")[0]


def without_version(path: str) -> str:
    """Reduce a path to its document's name: `Novel v2 (1).md` gives `novel`."""
    folder, slash, name = without_extension(path).casefold().rpartition("/")
    return folder + slash + (VERSION.sub("", name).strip(" ._-") or name)


def are_named_for_their_texts(paths: tuple[str, str], texts: tuple[str, str]) -> bool:
    """Say whether each file name has a word that appears in its own text but not the other text.

    Such names, like `offer-ana` and `offer-luis`, suggest two different documents.
    """
    names, folded = list(map(_words, paths)), [text.casefold() for text in texts]
    return all(
        any(
            len(word) > 2 and word in folded[own] and word not in folded[other]
            for word in names[own] - names[other]
        )
        for own, other in ((0, 1), (1, 0))
    )


def are_in_a_series(one: str, other: str) -> bool:
    """Say whether two file names look like members of a series, such as `2026-01` and `2026-02`.

    They must share a word or differ only in numbers, and each must have a word that the other
    lacks.
    """
    first, second = _words(one), _words(other)
    are_numbers = all(word.isdigit() for word in first ^ second)
    return bool((first & second or are_numbers) and first - second and second - first)


def _words(path: str) -> set[str]:
    return set(WORD_IN_A_NAME.findall(without_version(path).rpartition("/")[2]))


class UniquePaths:
    """Hands out paths that no other file of the import has."""

    def __init__(self) -> None:
        # Case-folded, so that the book can be exported to a case-insensitive file system.
        self._taken: set[str] = set()

    def reserve(self, path: str) -> None:
        self._taken.update(name.casefold() for name in (path, *folders_of(path)))

    def beside(self, path: str, ending: str) -> str:
        """Reserve a free name: `a.docx` becomes `a.md`, `a (docx).md` or `a (docx 2).md`."""
        stem, suffix = without_extension(path), extension(path)
        numbered = (f" ({suffix} {number})" for number in itertools.count(2))
        names = (stem + tag + ending for tag in itertools.chain(["", f" ({suffix})"], numbered))
        name = next(name for name in names if name.casefold() not in self._taken)
        self.reserve(name)
        return name
