"""One pass of a literal search over the texts in memory."""

import re
import sys
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from asyncpg import Record

from models.books import BookKind
from services.books.scope import Scope
from services.errors import Invalid
from services.paging import cursor_at, position_of
from services.reasons import Reason
from services.search.searchable import Match, SearchableFile
from services.text.folding import Folding
from services.text.matching import Check
from services.text.spellings import Spellings

LIST_NAME = "matches"
POSITION = re.compile(r"(\w+) (\d{1,9}) (\d{1,18})", re.ASCII)


@dataclass(frozen=True)
class LiteralQuery:
    scope: Scope
    text: str
    limit: int = 20
    after: str | None = None
    folding: Folding = field(default_factory=Folding)
    whole_word: bool = False
    include_structured: bool | None = None
    raw_json: bool = False
    alternatives: Sequence[str] = ()
    fuzzy: bool = False

    @property
    def phrases(self) -> list[str]:
        return [self.text, *self.alternatives]


class Cursor(NamedTuple):
    """A place among the matches. The pages after it read that book as it was at that commit."""

    book_id: str
    commit_number: int
    matches: int  # Of that book, up to here.

    @classmethod
    def read(cls, cursor: str) -> "Cursor":
        if found := POSITION.fullmatch(position_of(cursor, LIST_NAME, str)):
            return cls(found[1], int(found[2]), int(found[3]))
        raise Invalid(Reason.BAD_CURSOR, "after")

    def written(self) -> str:
        return cursor_at(LIST_NAME, f"{self.book_id} {self.commit_number} {self.matches}")


@dataclass
class FileMatches:
    book_id: str
    file_id: str
    path: str
    count: int
    since: int  # The commit that made the version that was searched.
    matches: list[Match] = field(default_factory=list)  # Those on the page.
    cursors: list[Cursor] = field(default_factory=list)  # One for each of them.
    # By the phrase that was asked for, or None for a slip, and by how the text has it.
    forms: Counter[tuple[str | None, str]] = field(default_factory=Counter)


class Scan:
    """Counts every occurrence, and quotes those on the page."""

    def __init__(self, query: LiteralQuery, after: Cursor | None) -> None:
        self._query, self._after = query, after or Cursor("", 0, 0)
        self._book_id, self._before_book = "", 0
        self.skipped = 0  # The matches before the page.
        self._wanted = Spellings(
            query.phrases, query.folding, whole_word=query.whole_word, fuzzy=query.fuzzy
        )
        self._unread = deque[tuple[Record, SearchableFile]]()
        self.count = 0
        self.files: list[FileMatches] = []
        self.left_out: list[FileMatches] = []  # Structured files that have matches.

    def add(self, files: Iterable[tuple[Record, SearchableFile]]) -> None:
        self._unread.extend(files)

    def read(self, check: Check) -> None:
        """If `check` stops it, the next call starts again at the file that it was in."""
        while self._unread:
            row, searchable = self._unread[0]
            include_structured = self._query.include_structured
            if include_structured is None:
                include_structured = row["kind"] != BookKind.SCRIPT.value
            is_wanted = include_structured or not searchable.is_structured
            if row["book_id"] != self._book_id:
                self._book_id, self._before_book = row["book_id"], self.count
            file = self._matches(row, searchable, self._page() if is_wanted else range(0), check)
            if file.count and is_wanted:
                self.files.append(file)
                self.count += file.count
                self.skipped = min(self.count, self._page().start)
            elif file.count:
                self.left_out.append(file)
            self._unread.popleft()

    def _page(self) -> range:
        """Number the page's matches, as far as the books that have been read can tell."""
        if self._book_id < self._after.book_id:
            return range(sys.maxsize, sys.maxsize)
        is_its_book = self._book_id == self._after.book_id
        start = self._before_book + self._after.matches if is_its_book else self.skipped
        return range(start, start + self._query.limit)

    def _matches(
        self, row: Record, searchable: SearchableFile, page: range, check: Check
    ) -> FileMatches:
        file = FileMatches(row["book_id"], row["file_id"], row["path"], 0, row["since"])
        shown, forms = searchable.text.shown, dict[tuple[str | None, str], int]()
        found = self._wanted.spans(searchable.text, check)
        for number, (start, stop, phrase) in enumerate(found, self.count):
            if number in page:
                file.matches.append(searchable.quote((start, stop)))
                place = number + 1 - self._before_book
                file.cursors.append(Cursor(row["book_id"], row["commit_number"], place))
            form = phrase, shown(start, stop)
            forms[form] = forms.get(form, 0) + 1
        file.count, file.forms = sum(forms.values()), Counter(forms)
        return file
