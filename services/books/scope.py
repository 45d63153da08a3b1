"""Where a search looks."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from asyncpg import Record
from sqlalchemy import Select, bindparam, select

from models.base import TokenType
from models.books import Book, BookKind
from models.database import Runner, Statement
from models.teams import Team
from services.access import no_such_book, no_such_team
from services.books.files import no_such_file
from services.errors import Invalid, NotFound
from services.reasons import Reason
from services.text.paths import clean_path, composed, extension, file_type, reading_order

RANGE_FIELDS = "beforePath", "fromPath", "throughPath"
TOKEN = bindparam("token", type_=TokenType)
BOOK_EXISTS = Statement(select(Book.id).where(Book.id == TOKEN))
TEAM_EXISTS = Statement(select(Team.id).where(Team.id == TOKEN))


@dataclass(frozen=True)
class Scope:
    """One book, or all of a team's that the caller may read. An empty filter lets all through."""

    book_id: str | None = None
    team_id: str | None = None
    kinds: Sequence[BookKind] = ()
    folder: str | None = None
    file_types: Sequence[str] = ()
    # These three are places in reading order. The last two are inside the scope.
    before_path: str | None = None
    from_path: str | None = None
    through_path: str | None = None
    with_name: str | None = None  # Only the scenes that mention this character or place.

    def __post_init__(self) -> None:
        if (self.book_id is None) == (self.team_id is None):
            raise Invalid(Reason.BOOK_OR_TEAM, "bookToken")
        if self.before_path is not None and self.book_id is None:
            raise Invalid(Reason.BEFORE_PATH_NEEDS_BOOK, "beforePath")
        for field, value in (*self._paths.items(), ("withName", self.with_name)):
            if value is not None and self.book_id is None:
                raise Invalid(Reason.NEEDS_A_BOOK, field)
        _, (_, first, last) = self._prefix, self._places
        if last and first > last:
            raise Invalid(Reason.RANGE_REVERSED, "fromPath")

    @property
    def narrows_files(self) -> bool:
        return bool(self._prefix or self.file_types or self._paths)

    def admits_kind(self, kind: str) -> bool:
        return not self.kinds or BookKind(kind) in self.kinds

    def admits_path(self, path: str) -> bool:
        return (
            f"{path}/".startswith(self._prefix)  # A file is as good as a folder.
            and (not self._types or extension(path) in self._types)
            and (not self._paths or self._is_in_range(reading_order(path)))
        )

    def check_folder(self, paths: Iterable[str]) -> None:
        """Refuse a folder that none of these paths is in: it would look like a search in vain."""
        if self._prefix and not any(f"{path}/".startswith(self._prefix) for path in paths):
            raise NotFound(Reason.NO_SUCH_FOLDER, "folder", folder=self._prefix[:-1])

    def check_range(self, present: Collection[str]) -> None:
        """Refuse an end of the range that is none of these paths."""
        for field, path in self._paths.items():
            if composed(path) not in present:
                raise no_such_file(path, field)

    def fingerprint(self) -> list[object]:
        kinds = sorted({kind.value for kind in self.kinds})
        before, *others = *self._places, self.with_name
        end = [before, *others] if any(others) else [before] if before else []
        return [self.book_id, self.team_id, kinds, self._prefix, sorted(self._types), *end]

    def _is_in_range(self, place: str) -> bool:
        before, first, last = self._places
        return first <= place and (not before or place < before) and (not last or place <= last)

    @cached_property
    def _paths(self) -> dict[str, str]:
        """Those of the range that are given, by argument."""
        paths = zip(
            RANGE_FIELDS, (self.before_path, self.from_path, self.through_path), strict=True
        )
        return {field: path for field, path in paths if path is not None}

    @cached_property
    def _places(self) -> list[str]:
        """Each is empty if it is not given."""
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


class ScopedStatement:
    """A select that has `Book` in it, run over a scope's books."""

    def __init__(self, statement: Select[*tuple[Any, ...]]) -> None:
        self._for_book = Statement(statement.where(Book.id == TOKEN))
        self._for_team = Statement(statement.where(Book.team_id == TOKEN))

    async def rows(self, tx: Runner, scope: Scope, **values: object) -> list[Record]:
        """Raises NotFound if the book or the team is not the caller's."""
        if scope.book_id is not None:
            statement, exists, missing = self._for_book, BOOK_EXISTS, no_such_book
        else:
            statement, exists, missing = self._for_team, TEAM_EXISTS, no_such_team
        token = scope.book_id if scope.team_id is None else scope.team_id
        rows = await statement.rows(tx, token=token, **values)
        if not rows and not await exists.value(tx, token=token):
            raise missing()
        return [row for row in rows if scope.admits_kind(row["kind"])]
