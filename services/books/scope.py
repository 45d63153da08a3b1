"""The scope of a search: a book or a team, and the filters on its files."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from models.kinds import BookKind
from services.arguments import Argument
from services.errors import Invalid, NotFound
from services.reasons import Reason
from services.text.paths import clean_path, composed, extension, file_type, reading_order

ONE_BOOK_ONLY = "before_path", "from_path", "through_path", "with_name"
RANGE_FIELDS = "beforePath", "fromPath", "throughPath"


@dataclass(frozen=True)
class Scope:
    """The books and files to search: one book, or all of a team's that the caller may read.

    A filter that is left empty excludes nothing.
    """

    book_id: Annotated[str | None, Argument("The book to search.", "book_token", is_id=True)] = None
    team_id: Annotated[
        str | None,
        Argument(
            "In place of a book: search all of this team's books that you may read.",
            "team_token",
            is_id=True,
        ),
    ] = None
    kinds: Annotated[Sequence[BookKind], Argument("Only books of these kinds.", "book_kinds")] = ()
    folder: Annotated[str | None, Argument("Only files under this folder, at any depth.")] = None
    file_types: Annotated[
        Sequence[str], Argument("Only these extensions: md, .md and markdown mean the same.")
    ] = ()
    before_path: Annotated[
        str | None, Argument("Only the files that come before this one in reading order.")
    ] = None
    from_path: Annotated[str | None, Argument("Only this file and those after it.")] = None
    through_path: Annotated[str | None, Argument("Only this file and those before it.")] = None
    with_name: Annotated[
        str | None,
        Argument("Only scenes that mention this character or place from the book's names."),
    ] = None

    def __post_init__(self) -> None:
        if (self.book_id is None) == (self.team_id is None):
            raise Invalid(Reason.BOOK_OR_TEAM, "bookToken")
        if self.before_path is not None and self.book_id is None:
            raise Invalid(Reason.BEFORE_PATH_NEEDS_BOOK, "beforePath")
        for field, value in (*self._paths.items(), ("withName", self.with_name)):
            if value is not None and self.book_id is None:
                raise Invalid(Reason.NEEDS_A_BOOK, field)
        _, (_, first, last) = self._prefix, self._bounds
        if last and first > last:
            raise Invalid(Reason.RANGE_REVERSED, "fromPath")

    @property
    def narrows_files(self) -> bool:
        return bool(self._prefix or self.file_types or self._paths)

    def admits_kind(self, kind: str) -> bool:
        return not self.kinds or BookKind(kind) in self.kinds

    def admits_path(self, path: str) -> bool:
        return (
            f"{path}/".startswith(self._prefix)  # The "folder" may also be one file.
            and (not self._types or extension(path) in self._types)
            and (not self._paths or self._is_in_range(reading_order(path)))
        )

    def check_folder(self, paths: Iterable[str]) -> None:
        """Raise NotFound if none of `paths` is in the scope's folder.

        Otherwise a mistyped folder would just give an empty result.
        """
        if self._prefix and not any(f"{path}/".startswith(self._prefix) for path in paths):
            raise NotFound(Reason.NO_SUCH_FOLDER, "folder", folder=self._prefix[:-1])

    def check_range(self, present: Collection[str]) -> None:
        """Raise NotFound if a path that bounds the scope's range of files is not in `present`."""
        for field, path in self._paths.items():
            if composed(path) not in present:
                raise NotFound(Reason.NO_FILE_AT_PATH, field, path=path[:200])

    def fingerprint(self) -> list[object]:
        """Return the scope in a canonical form, for recognising a repeated request."""
        kinds = sorted({kind.value for kind in self.kinds})
        before, *others = *self._bounds, self.with_name
        end = [before, *others] if any(others) else [before] if before else []
        return [self.book_id, self.team_id, kinds, self._prefix, sorted(self._types), *end]

    def _is_in_range(self, place: str) -> bool:
        before, first, last = self._bounds
        return first <= place and (not before or place < before) and (not last or place <= last)

    @cached_property
    def _paths(self) -> dict[str, str]:
        """The bounds of the range that were given, by argument name."""
        paths = zip(
            RANGE_FIELDS, (self.before_path, self.from_path, self.through_path), strict=True
        )
        return {field: path for field, path in paths if path is not None}

    @cached_property
    def _bounds(self) -> list[str]:
        """The sort key of each bound, or an empty string if it was not given."""
        return [
            reading_order(clean_path(self._paths[field][:1000], field))
            if field in self._paths
            else ""
            for field in RANGE_FIELDS
        ]

    @cached_property
    def _prefix(self) -> str:
        folder = (self.folder or "").strip("/")
        return f"{clean_path(folder, 'folder')}/" if folder else ""

    @cached_property
    def _types(self) -> set[str]:
        return set(map(file_type, self.file_types))
