"""One pass of a literal search over the texts in memory."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from asyncpg import Record

from models.books import BookKind
from services.books.scope import Scope
from services.search.searchable import Match, SearchableFile
from services.text.folding import Folding
from services.text.matching import Check
from services.text.spellings import Spellings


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


@dataclass
class FileMatches:
    book_id: str
    file_id: str
    path: str
    count: int
    since: int  # The commit that made the version that was searched.
    matches: list[Match] = field(default_factory=list)  # Those on the page.
    # By the phrase that was asked for, or None for a slip, and by how the text has it.
    forms: Counter[tuple[str | None, str]] = field(default_factory=Counter)


class Scan:
    """Counts every occurrence, and quotes those on the page."""

    def __init__(self, query: LiteralQuery, page: range) -> None:
        self._query, self._page = query, page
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
            file = self._matches(row, searchable, self._page if is_wanted else range(0), check)
            if file.count and is_wanted:
                self.files.append(file)
                self.count += file.count
            elif file.count:
                self.left_out.append(file)
            self._unread.popleft()

    def _matches(
        self, row: Record, searchable: SearchableFile, page: range, check: Check
    ) -> FileMatches:
        file = FileMatches(row["book_id"], row["file_id"], row["path"], 0, row["since"])
        source, forms = searchable.text.source, dict[tuple[str | None, str], int]()
        found = self._wanted.spans(searchable.text, check)
        for number, (start, stop, phrase) in enumerate(found, self.count):
            if number in page:
                file.matches.append(searchable.quote((start, stop)))
            form = phrase, source[start:stop]
            forms[form] = forms.get(form, 0) + 1
        file.count, file.forms = sum(forms.values()), Counter(forms)
        return file
