"""Literal search: every occurrence, for free, with no need of the index or the model."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from models.database import Database
from models.identities import Caller
from models.queues import Work
from services import metrics
from services.books.contents import in_batches
from services.deadline import Deadline
from services.errors import Conflict, Invalid
from services.limits import Limits
from services.reasons import Reason
from services.search.mentions import Mentions
from services.search.scan import Cursor, FileMatches, LiteralQuery, Scan
from services.search.texts import Texts, cache_key
from services.text.all_words import unquoted, words_of
from services.text.folding import Folding
from services.text.markup import as_read
from services.validation import check_alternatives, check_query

MOST_SPELLINGS = 100
LIST_AGAIN_AFTER = 0.05  # In seconds. A file may be marked while a search waits or works.


@dataclass(frozen=True)
class Found:
    query: LiteralQuery
    files: list[FileMatches]  # Every text with a match, in the order in which they are listed.
    left_out: list[FileMatches]  # Structured files that were not asked for, and have matches.
    end_cursor: str | None
    has_next: bool
    skipped: int  # The matches on earlier pages.

    @property
    def cursors(self) -> list[str]:
        """One for each match on the page."""
        return [cursor.written() for file in self.files for cursor in file.cursors]

    @property
    def count(self) -> int:
        return sum(file.count for file in self.files)

    @property
    def by_file(self) -> list[FileMatches]:
        """List each file once, with the matches in its earlier text counted in."""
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
        """The phrases as asked, and the slips as first written. The most frequent are first."""
        counts, slips = Counter[str](), dict[str, str]()
        for (phrase, written), count in self._forms():
            if phrase is None:
                slip = as_read(written)
                phrase = slips.setdefault(self.query.folding.fold(slip), slip)
            counts[phrase] += count
        return dict(counts.most_common(MOST_SPELLINGS))

    @property
    def variants(self) -> list[str]:
        """The book's own spelling of the query, and then the others that may be meant for it.

        A slip counts only if it starts in the same case: "may" is no spelling of Mary.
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
        """Try the phrase, then its words in any order, and then both in earlier text too.

        Words in quotation marks stay a phrase. The result's query says what was found.
        """
        phrase = None if query.folding.exact else unquoted(query.text)
        query = replace(query, text=phrase or query.text)
        orders = {query.all_words and not phrase}
        counts = [len(words_of(one)) for one in query.phrases]
        is_phrase = phrase or query.mentions or query.folding.exact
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
        if query.folding.exact and (query.folding.loose or query.fuzzy):
            raise Invalid(Reason.EXACT_AND_INEXACT, "exact")
        if query.all_words:
            words = sum(len(words_of(phrase)) for phrase in query.phrases)
            self.limits.check("max_alternatives", words, Reason.TOO_MANY_WORDS, "query")
        options = query.all_words, query.fuzzy, query.alternatives, query.folding != Folding()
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
        if time.perf_counter() - listed_at > LIST_AGAIN_AFTER:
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
