"""Literal search: every occurrence, for free, with no need of the index or the model."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from asyncpg import Record
from sqlalchemy import Integer, bindparam, case, select

from models.base import TokenType
from models.books import Book, BookKind, Content, FileVersion
from models.database import Database
from models.identities import Caller
from models.queues import Work
from services import metrics
from services.books.contents import (
    KEY_COLUMNS,
    ContentKey,
    in_batches,
    open_text,
    read_open_contents,
)
from services.books.scope import ScopedStatement
from services.deadline import Deadline
from services.errors import Invalid
from services.limits import Limits
from services.reasons import Reason
from services.search.cache import Cache
from services.search.scan import Cursor, FileMatches, LiteralQuery, Scan
from services.search.searchable import Reading, SearchableFile
from services.text.formats import Format, format_of
from services.text.markup import as_read
from services.validation import check_alternatives, check_query

MOST_SPELLINGS = 100
LIST_AGAIN_AFTER = 0.05  # In seconds. A file may be marked while a search waits or works.

# The size is read through the policy on contents, so a confidential file has none.
_FILES = (
    select(
        *(getattr(FileVersion, name) for name in KEY_COLUMNS),
        FileVersion.path,
        FileVersion.since,
        Book.kind,
        open_text(FileVersion, Content.bytes).label("bytes"),
    )
    .join(Book, Book.id == FileVersion.book_id)
    .order_by(FileVersion.book_id, FileVersion.reading_order)
)
FILES = ScopedStatement(
    _FILES.add_columns(Book.head_number.label("commit_number")).where(FileVersion.standing_at(None))
)
_COMMIT = case(
    (Book.id == bindparam("book", type_=TokenType), bindparam("commit", type_=Integer)),
    else_=Book.head_number,
)
FILES_AT_CURSOR = ScopedStatement(
    _FILES.add_columns(_COMMIT.label("commit_number")).where(
        FileVersion.since <= _COMMIT, FileVersion.until.is_(None) | (FileVersion.until > _COMMIT)
    )
)


@dataclass(frozen=True)
class Found:
    query: LiteralQuery
    files: list[FileMatches]  # Every file with a match, in reading order.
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
    cache: Cache

    async def find(self, caller: Caller, query: LiteralQuery, deadline: Deadline) -> Found:
        check_query(query.text, self.limits)
        check_alternatives(query.alternatives, self.limits)
        self.limits.check_page(query.limit, "limit")
        if query.folding.exact and (query.folding.loose or query.fuzzy):
            raise Invalid(Reason.EXACT_AND_INEXACT, "exact")
        with metrics.SEARCHES.labels("literal").time():
            return await self._find(caller, query, deadline)

    async def _find(self, caller: Caller, query: LiteralQuery, deadline: Deadline) -> Found:
        after = None if query.after is None else Cursor.read(query.after)
        rows = await self._open_files(caller, query, after)
        listed_at = time.perf_counter()
        scan = Scan(query, after)
        for group in in_batches(rows, lambda row: row["bytes"]):
            async with self.db.turn(Work.SCAN, group[0]["team_id"]):
                scan.add(await self._searchable(caller, query, group, deadline))
                await deadline.run_resumable(scan.read)
        if time.perf_counter() - listed_at > LIST_AGAIN_AFTER:
            rows = await self._open_files(caller, query, after)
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

    async def _open_files(
        self, caller: Caller, query: LiteralQuery, after: Cursor | None
    ) -> list[Record]:
        tx, scope = self.db.one_by_one(caller), query.scope
        if after:
            pinned = {"book": after.book_id, "commit": after.commit_number}
            rows = await FILES_AT_CURSOR.rows(tx, scope, **pinned)
        else:
            rows = await FILES.rows(tx, scope)
        scope.check_folder(row["path"] for row in rows)
        return [row for row in rows if row["bytes"] and scope.admits_path(row["path"])]

    async def _searchable(
        self, caller: Caller, query: LiteralQuery, rows: list[Record], deadline: Deadline
    ) -> list[tuple[Record, SearchableFile]]:
        """A content never changes, so what is kept of it cannot go stale."""
        keys = [(_content_key(row), _reading(row, query)) for row in rows]
        files = {key: self.cache.get(key, SearchableFile) for key in keys}
        if missing := [key for key, file in files.items() if file is None]:
            await deadline.stop_if_abandoned()
            async with self.db.transaction(caller) as tx:
                texts = await read_open_contents(tx, [content for content, _ in missing])
            readable = {key: texts[key[0]] for key in missing if texts.get(key[0])}
            for key, file in (await asyncio.to_thread(_prepare, readable)).items():
                files[key] = file
                await self.cache.keep(key, file)
        return [(row, file) for row, file in zip(rows, files.values(), strict=True) if file]


def _content_key(row: Record) -> ContentKey:
    return row["team_id"], row["book_id"], row["file_id"], row["written_in"]


def _reading(row: Record, query: LiteralQuery) -> Reading:
    file_format = format_of(row["path"], in_script_book=row["kind"] == BookKind.SCRIPT.value)
    return Reading(file_format, query.raw_json and file_format is Format.STRUCTURED)


def _prepare(
    texts: dict[tuple[ContentKey, Reading], str],
) -> dict[tuple[ContentKey, Reading], SearchableFile]:
    return {key: SearchableFile(text, key[1]) for key, text in texts.items()}
