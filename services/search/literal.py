"""Literal search: finds every occurrence, for free, without the vectors or the model."""

import itertools
import re
import sys
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

from asyncpg import Record

from models.database import Database
from models.identities import Caller
from models.queues import Work
from services import metrics
from services.books.contents import in_batches
from services.deadline import Deadline
from services.errors import Conflict, Invalid
from services.limits import Limits
from services.paging import cursor_at, position_of
from services.reasons import Reason
from services.scenes.scenes import Scene
from services.search.mentions import Mentions
from services.search.requests import LiteralQuery
from services.search.texts import Match, Searchable, Texts, cache_key, is_in_a_script, is_present
from services.text.elements import as_read
from services.text.folding import Folding
from services.text.matching import DeadlineCheck
from services.text.sketches import SearchableText
from services.text.spellings import AllWords, Spelled, Spellings, unquoted, words_of
from services.validation import check_alternatives, check_query

LIST_NAME = "matches"
CURSOR_POSITION = re.compile(r"(\w+) (\d{1,9}) (\d{1,18})", re.ASCII)

MOST_SPELLINGS = 100
# If a search takes longer than this, check again that no file has become confidential.
RECHECK_SECONDS = 0.05


def folding_of(query: LiteralQuery) -> Folding:
    return Folding(query.match_case, exact=query.exact, loose=query.loose)


def matcher_for(query: LiteralQuery) -> Spellings | AllWords:
    def spellings(*phrases: str) -> Spellings:
        return Spellings(
            phrases,
            folding_of(query),
            whole_word=query.whole_word or query.mentions,
            fuzzy=query.fuzzy,
            excluding=query.excluding,
            are_names=query.mentions,
        )

    return AllWords(query.phrases, spellings) if query.all_words else spellings(*query.phrases)


class Cursor(NamedTuple):
    """A position in the list of matches, for pagination.

    Later pages read the book `book_id` as it was at `commit_number`, so that edits do not shift the
    matches.
    """

    book_id: str
    commit_number: int
    matches: int  # How many of that book's matches precede the next page.

    @classmethod
    def read(cls, cursor: str) -> "Cursor":
        if found := CURSOR_POSITION.fullmatch(position_of(cursor, LIST_NAME, str)):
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
    # The commit that made this version. For removed text, it is the last commit that had the text.
    since: int
    current: bool = True
    matches: list[Match] = field(default_factory=list)  # Only the matches on the requested page.
    cursors: list[Cursor] = field(default_factory=list)  # One cursor for each of `matches`.
    # Counts by the phrase that was asked for (None for a typo) and its spelling in the text.
    forms: Counter[tuple[str | None, str]] = field(default_factory=Counter)


class Scan:
    """One pass over the texts, which counts every occurrence and quotes those on the page."""

    def __init__(
        self, query: LiteralQuery, after: Cursor | None, scenes: Sequence[Scene] | None
    ) -> None:
        """Set up a scan. With `scenes`, only the matches in those scenes count."""
        self._is_limited, self._paragraphs = scenes is not None, defaultdict[str, set[int]](set)
        for scene in scenes or ():
            self._paragraphs[scene.file_id].update(scene.numbers)
        # Hashes of the text around each match so far. In a search of history, a match in removed
        # text is skipped if a newer match has the same text around it.
        self._seen: set[int] = set()
        self._query, self._after = query, after or Cursor("", 0, 0)
        self._book_id, self._before_book = "", 0
        self.skipped = 0  # How many matches precede the page.
        self._wanted = matcher_for(query)
        self._unread = deque[tuple[Record, Searchable]]()
        self.count = 0
        self.files: list[FileMatches] = []
        # Structured (JSON) files that have matches but are excluded from the results.
        self.left_out: list[FileMatches] = []

    def add(self, files: Iterable[tuple[Record, Searchable]]) -> None:
        self._unread.extend(files)

    def read(self, check: DeadlineCheck) -> None:
        """Scan the added files. If `check` interrupts, the next call restarts the same file."""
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
        """Return the range of match numbers on the requested page.

        The range is empty until the scan reaches the book that the cursor points into.
        """
        if self._book_id < self._after.book_id:
            return range(sys.maxsize, sys.maxsize)
        is_its_book = self._book_id == self._after.book_id
        start = self._before_book + self._after.matches if is_its_book else self.skipped
        return range(start, start + self._query.limit)

    def _matches(
        self, row: Record, searchable: Searchable, page: range, check: DeadlineCheck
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


@dataclass(frozen=True)
class Found:
    """The result of a literal search."""

    query: LiteralQuery
    files: list[FileMatches]  # Every text with a match, in the order in which they are listed.
    left_out: list[FileMatches]  # Structured files that were not asked for, and have matches.
    end_cursor: str | None
    has_next: bool
    skipped: int  # How many matches are on earlier pages.

    @property
    def cursors(self) -> list[str]:
        """A cursor for each match on the page."""
        return [cursor.written() for file in self.files for cursor in file.cursors]

    @property
    def count(self) -> int:
        return sum(file.count for file in self.files)

    @property
    def by_file(self) -> list[FileMatches]:
        """One entry for each file, whose count includes the matches in its removed text."""
        files: dict[str, FileMatches] = {}
        for file in self.files:
            first = files.get(file.file_id)
            files[file.file_id] = replace(first, count=first.count + file.count) if first else file
        return list(files.values())

    @property
    def count_left_out(self) -> int:
        return sum(file.count for file in self.left_out)

    @cached_property
    def spellings(self) -> dict[str, int]:
        """The number of matches for each spelling, most frequent first.

        A match is counted under the query phrase that it matched. A fuzzy match is counted under
        the typo, as the book first spells it.
        """
        counts, slips = Counter[str](), dict[str, str]()
        for (phrase, written), count in self._forms():
            if phrase is None:
                slip = as_read(written)
                phrase = slips.setdefault(folding_of(self.query).fold(slip), slip)
            counts[phrase] += count
        return dict(counts.most_common(MOST_SPELLINGS))

    @property
    def variants(self) -> list[str]:
        """The ways that the book spells the query, then the alternatives and typos that matched.

        A typo is included only if its first letter has the same case as the query's usual spelling,
        so that "may" is not listed as a spelling of "Mary".
        """
        own, others, slips = Counter[str](), Counter[str](), Counter[str]()
        for (phrase, written), count in self._forms():
            kind = slips if phrase is None else own if phrase == self.query.text else others
            kind[as_read(written)] += count
        ranked = sorted(own, key=lambda form: (form.isupper(), -own[form]))
        is_name = (ranked[0] if ranked else self.query.text)[:1].isupper()
        others.update({slip: n for slip, n in slips.items() if slip[:1].isupper() == is_name})
        ranked = [form for form in ranked if form[:1].isupper() == is_name]
        ranked += [form for form, _ in others.most_common()]
        return [form for form in dict.fromkeys(ranked) if form]

    def _forms(self) -> Iterator[tuple[tuple[str | None, str], int]]:
        return (form for file in self.files for form in file.forms.items())


@dataclass(frozen=True)
class LiteralSearch:
    db: Database
    limits: Limits
    texts: Texts
    mentions: Mentions

    async def find(self, caller: Caller, query: LiteralQuery, deadline: Deadline) -> Found:
        self._check(query)
        with metrics.SEARCHES.labels("literal").time():
            if query.mentions:
                forms = await self.mentions.forms_of(caller, query.scope, query.text, "query")
                name, *aliases = forms.phrases
                excluding = [*forms.excluding, *map(str.lower, query.excluding)]
                query = replace(query, text=name, alternatives=aliases, excluding=excluding)
            return await self._find(caller, query, deadline)

    async def find_nearest(self, caller: Caller, query: LiteralQuery, deadline: Deadline) -> Found:
        """Run progressively looser searches, and return the first that has matches.

        Try the query as a phrase, then its words in any order, and then both again including
        removed text. A query in quotation marks is always treated as a phrase. The result's `query`
        shows which search matched.
        """
        phrase = None if query.exact else unquoted(query.text)
        query = replace(query, text=phrase or query.text)
        orders = {query.all_words and not phrase}
        counts = [len(words_of(one)) for one in query.phrases]
        is_phrase = phrase or query.mentions or query.exact
        if not is_phrase and min(counts) > 1 and sum(counts) <= self.limits.max_alternatives:
            orders.add(True)
        times = {query.history, query.history or query.scope.with_name is None}
        first = None
        for history, all_words in itertools.product(sorted(times), sorted(orders)):
            found = await self.find(
                caller, replace(query, history=history, all_words=all_words), deadline
            )
            if found.count or found.left_out:
                return found
            first = first or found
        assert first
        return first

    def _check(self, query: LiteralQuery) -> None:
        check_query(query.text, self.limits)
        check_alternatives(query.alternatives, self.limits)
        check_alternatives(query.excluding, self.limits, "excluding")
        self.limits.check_page(query.limit, "limit")
        if query.exact and (query.loose or query.fuzzy):
            raise Invalid(Reason.EXACT_AND_INEXACT, "exact")
        if query.all_words:
            words = sum(len(words_of(phrase)) for phrase in query.phrases)
            self.limits.check("max_alternatives", words, Reason.TOO_MANY_WORDS, "query")
        options = query.all_words, query.fuzzy, query.alternatives, folding_of(query) != Folding()
        if query.mentions and any(options):
            raise Invalid(Reason.MENTIONS_AND_MATCHING, "mentions")

    async def _find(self, caller: Caller, query: LiteralQuery, deadline: Deadline) -> Found:
        after = None if query.after is None else Cursor.read(query.after)
        scenes = await self.mentions.scenes(caller, query.scope, deadline, history=query.history)
        pinned = after and (after.book_id, after.commit_number)
        list_texts = partial(self.texts.listed, caller, query.scope, pinned, history=query.history)
        rows, listed_at = await list_texts(), time.perf_counter()
        if pinned and scenes is not None:  # Only the present text has scenes.
            present = await self.texts.listed(caller, query.scope)
            if list(map(cache_key, present)) != list(map(cache_key, rows)):
                raise Conflict(Reason.SCENES_CHANGED, "after")
        scan = Scan(query, after, scenes)
        for group in in_batches(rows, lambda row: row["bytes"]):
            async with self.db.turn(Work.SCAN, group[0]["team_id"]):
                scan.add(await self.texts.read(caller, group, deadline, raw_json=query.raw_json))
                await deadline.run_resumable(scan.read)
        if time.perf_counter() - listed_at > RECHECK_SECONDS:
            rows = await list_texts()
        still_open = {row["file_id"] for row in rows}
        shown, left_out = (
            [file for file in files if file.file_id in still_open]
            for files in (scan.files, scan.left_out)
        )
        last = next((file.cursors[-1] for file in reversed(scan.files) if file.cursors), None)
        has_next = scan.count > scan.skipped + query.limit
        return Found(
            query, shown, left_out, last.written() if last else None, has_next, scan.skipped
        )
