"""One pass of a literal search over the texts in memory."""

import re
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from asyncpg import Record

from services.books.scope import Scope
from services.errors import Invalid
from services.paging import cursor_at, position_of
from services.reasons import Reason
from services.scenes.outlines import Scene
from services.search.searchable import Match, Searchable
from services.search.texts import is_in_a_script, is_present
from services.text.all_words import AllWords
from services.text.folding import Folding
from services.text.matching import Check
from services.text.quoting import SearchableText
from services.text.spellings import Spelled, Spellings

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
    all_words: bool = False
    history: bool = False
    excluding: Sequence[str] = ()
    mentions: bool = (
        False  # The text is then one of the book's names, and stands for all its forms.
    )

    @property
    def phrases(self) -> list[str]:
        return [self.text, *self.alternatives]

    def matcher(self) -> Spellings | AllWords:
        def spellings(*phrases: str) -> Spellings:
            return Spellings(
                phrases,
                self.folding,
                whole_word=self.whole_word or self.mentions,
                fuzzy=self.fuzzy,
                excluding=self.excluding,
                are_names=self.mentions,
            )

        return AllWords(self.phrases, spellings) if self.all_words else spellings(*self.phrases)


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
    since: int  # The commit that made the version; or for earlier text, the last that had it.
    current: bool = True
    matches: list[Match] = field(default_factory=list)  # Those on the page.
    cursors: list[Cursor] = field(default_factory=list)  # One for each of them.
    # By the phrase that was asked for, or None for a slip, and by how the text has it.
    forms: Counter[tuple[str | None, str]] = field(default_factory=Counter)


class Scan:
    """Counts every occurrence, and quotes those on the page."""

    def __init__(
        self, query: LiteralQuery, after: Cursor | None, scenes: Sequence[Scene] | None
    ) -> None:
        """With `scenes`, only the matches in those count."""
        self._is_limited, self._paragraphs = scenes is not None, defaultdict[str, set[int]](set)
        for scene in scenes or ():
            self._paragraphs[scene.file_id].update(scene.numbers)
        # With history, an earlier match does not count if a later one reads the same.
        self._seen: set[int] = set()
        self._query, self._after = query, after or Cursor("", 0, 0)
        self._book_id, self._before_book = "", 0
        self.skipped = 0  # The matches before the page.
        self._wanted = query.matcher()
        self._unread = deque[tuple[Record, Searchable]]()
        self.count = 0
        self.files: list[FileMatches] = []
        self.left_out: list[FileMatches] = []  # Structured files that have matches.

    def add(self, files: Iterable[tuple[Record, Searchable]]) -> None:
        self._unread.extend(files)

    def read(self, check: Check) -> None:
        """If `check` stops it, the next call starts again at the file that it was in."""
        while self._unread:
            row, searchable = self._unread[0]
            include_structured = self._query.include_structured
            if include_structured is None:
                include_structured = not is_in_a_script(row)
            is_wanted = include_structured or not searchable.is_structured
            if row["book_id"] != self._book_id:
                self._book_id, self._before_book, self._seen = row["book_id"], self.count, set()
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
        self, row: Record, searchable: Searchable, page: range, check: Check
    ) -> FileMatches:
        file = FileMatches(
            row["book_id"], row["file_id"], row["path"], 0, row["since"], is_present(row)
        )
        shown, forms = searchable.text.shown, dict[tuple[str | None, str], int]()
        found, met = self._wanted.spans(searchable.text, check), set[int]()
        if self._is_limited:
            wanted = self._paragraphs[file.file_id]
            found = (one for one in found if searchable.text.paragraph_at(one[0]) in wanted)
        if self._query.history:
            found = self._unrepeated(found, searchable.text, met, file.current)
        for number, (start, stop, phrase) in enumerate(found, self.count):
            if number in page:
                file.matches.append(searchable.quote((start, stop)))
                place = number + 1 - self._before_book
                file.cursors.append(Cursor(row["book_id"], row["commit_number"], place))
            form = phrase, "" if self._query.all_words else shown(start, stop)
            forms[form] = forms.get(form, 0) + 1
        file.count, file.forms = sum(forms.values()), Counter(forms)
        self._seen |= met
        return file

    def _unrepeated(
        self, found: Iterable[Spelled], text: SearchableText, met: set[int], is_current: bool
    ) -> Iterator[Spelled]:
        for one in found:
            met.add(key := hash(text.surroundings(one[:2])))
            if is_current or key not in self._seen:
                yield one
