"""Lists the texts that a literal search reads, prepares them and caches them.

A text is a current file, either as written or as the text values of its JSON. In a search of
history, a text may also be the paragraphs that one commit removed from a file.
"""

import asyncio
import itertools
import sys
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from asyncpg import Record
from sqlalchemy import Integer, bindparam, case, func, literal_column, null, select, tuple_

from models.base import TokenType
from models.books import Book, Content, FileVersion
from models.database import Database, Transaction
from models.identities import Caller
from models.index import Passage
from models.kinds import BookKind
from services.books.books import ScopedStatement
from services.books.contents import KEY_COLUMNS, ContentKey, content_subquery, read_open_contents
from services.books.scope import Scope
from services.deadline import Deadline
from services.search.cache import Cache
from services.text.characters import LINE_ENDING
from services.text.chunks import Span
from services.text.paragraphs import paragraphs, text_values
from services.text.paths import Format, format_of
from services.text.sketches import Occurrence, SearchableText
from services.text.structure import unseen_runs

ROWS_AT_ONCE = 500

# Row-level security on `contents` makes `bytes` NULL for a confidential file.
_FILES = (
    select(
        *(getattr(FileVersion, name) for name in KEY_COLUMNS),
        FileVersion.path,
        FileVersion.since,
        Book.kind,
        content_subquery(FileVersion, Content.bytes).label("bytes"),
        null().label("paragraphs"),
    )
    .join(Book, Book.id == FileVersion.book_id)
    .order_by(FileVersion.book_id, FileVersion.reading_order)
)
FILES = ScopedStatement(
    _FILES.add_columns(Book.head_number.label("commit_number")).where(FileVersion.current_at(None))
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
# This matches removed passages. It needs no check for confidentiality, since a confidential file
# has no passages, and neither do a file's earlier confidential versions.
_IS_EARLIER = Passage.until > literal_column("0")
_ENDED = (
    select(Passage.file_id, Passage.until, func.count().label("paragraphs"))
    .add_columns(func.sum(func.octet_length(Passage.text)).label("bytes"))
    .where(Passage.book_id == Book.id, _IS_EARLIER, Passage.until <= _COMMIT)
    .group_by(Passage.file_id, Passage.until)
    .lateral()
)
_LAST_PATH = (
    select(FileVersion.path)
    .where(FileVersion.file_id == _ENDED.c.file_id, FileVersion.since < _ENDED.c.until)
    .order_by(FileVersion.since.desc())
    .limit(1)
)
EARLIER = ScopedStatement(
    select(
        Book.team_id, Book.id.label("book_id"), _ENDED.c.file_id, _ENDED.c.until.label("written_in")
    )
    .add_columns(_LAST_PATH.label("path"), (_ENDED.c.until - 1).label("since"), Book.kind)
    .add_columns(_ENDED.c.bytes, _ENDED.c.paragraphs, _COMMIT.label("commit_number"))
    .join_from(Book, _ENDED, _ENDED.c.bytes > 0)
    .order_by(Book.id, _ENDED.c.until.desc(), _ENDED.c.file_id)
)


@dataclass(frozen=True)
class ParseOptions:
    """The options with which a text is parsed, which are part of its cache key."""

    format: Format
    raw_json: bool


class Match(NamedTuple):
    occurrence: Occurrence
    pointer: str | None = None


class EarlierParagraph(NamedTuple):
    number: int
    pointer: str | None
    text: str


class SearchableFile:
    def __init__(self, content: str, reading: ParseOptions) -> None:
        values = text_values(content) if reading.format is Format.STRUCTURED else None
        self.is_structured = values is not None
        # The line number and the JSON pointer of each text value.
        self._values: list[tuple[int, str]] = []
        if values is None:
            lines = [paragraph.line for paragraph in paragraphs(content, reading.format)]
        elif reading.raw_json:
            lines = []
        else:
            content, lines = _as_paragraphs([value.text for value in values])
            self._values = [(value.line, value.pointer) for value in values]
        self.text = SearchableText(content, lines, unseen_runs(content, reading.format))
        self.size = self.text.size + sum(sys.getsizeof(one) + 100 for _, one in self._values)

    def quote(self, span: Span) -> Match:
        found = self.text.quote(span)
        if not self._values:
            return Match(found)
        line, pointer = self._values[(found.paragraph or 1) - 1]
        return Match(found._replace(line=line, file_start=None, file_end=None), pointer)


class EarlierText:
    """The paragraphs that one commit took out of one file."""

    def __init__(self, paragraphs: Sequence[EarlierParagraph], reading: ParseOptions) -> None:
        self.is_structured = paragraphs[0].pointer is not None
        self._places = [(one.number, one.pointer) for one in paragraphs]
        content, lines = _as_paragraphs([one.text for one in paragraphs])
        self.text = SearchableText(content[:-1], lines, unseen_runs(content, reading.format))
        self.size = self.text.size + sum(150 + len(one.pointer or "") for one in paragraphs)

    def quote(self, span: Span) -> Match:
        """Quote a match, counting lines from the start of its paragraph.

        The rest of the file is not loaded, so the line number in the file is unknown.
        """
        found = self.text.quote(span, alone=True)
        number, pointer = self._places[(found.paragraph or 1) - 1]
        return Match(found._replace(paragraph=number, file_start=None, file_end=None), pointer)


Searchable = SearchableFile | EarlierText


def _as_paragraphs(values: Sequence[str]) -> tuple[str, list[int]]:
    """Join values with blank lines, and return the text with the line at which each starts."""
    texts = [LINE_ENDING.sub("\n", value) + "\n\n" for value in values]
    starts = itertools.accumulate((text.count("\n") for text in texts[:-1]), initial=1)
    return "".join(texts)[:-1], list(starts)


@dataclass(frozen=True)
class Texts:
    db: Database
    cache: Cache

    async def listed(
        self,
        caller: Caller,
        scope: Scope,
        pinned: tuple[str, int] | None = None,
        *,
        history: bool = False,
    ) -> list[Record]:
        """List the texts to search in each book, without reading them.

        A book's non-confidential files come first, in reading order. With `history`, its removed
        text follows, newest first. `pinned` is a book id and the commit number at which to read
        that book.
        """
        tx, (book, commit) = self.db.autocommit(caller), pinned or (None, None)
        if pinned:
            rows = await FILES_AT_CURSOR.rows(tx, scope, book=book, commit=commit)
        else:
            rows = await FILES.rows(tx, scope)
        if scope.narrows_files:
            scope.check_range({row["path"] for row in rows})
        if history:
            # Use the same commit as the files above, or text that a newer commit removed would
            # count twice.
            if scope.book_id and rows:
                book, commit = scope.book_id, rows[0]["commit_number"]
            rows += await EARLIER.rows(tx, scope, book=book, commit=commit)
            rows.sort(key=lambda row: row["book_id"])
        scope.check_folder(row["path"] for row in rows)
        return [row for row in rows if row["bytes"] and scope.admits_path(row["path"])]

    async def read(
        self, caller: Caller, rows: Sequence[Record], deadline: Deadline, *, raw_json: bool = False
    ) -> list[tuple[Record, Searchable]]:
        """Fetch the rows' texts, leaving out any that has since become confidential.

        The text for a cache key never changes, so cached texts are never stale.
        """
        keys = [cache_key(row, raw_json=raw_json) for row in rows]
        found = [self.cache.get(key, _kind(row)) for key, row in zip(keys, rows, strict=True)]
        if missing := [at for at, text in enumerate(found) if text is None]:
            await deadline.stop_if_abandoned()
            wanted = [rows[at] for at in missing]
            async with self.db.transaction(caller) as tx:
                present = [_content_key(row) for row in wanted if is_present(row)]
                contents = await read_open_contents(tx, present)
                earlier = await _earlier(tx, [row for row in wanted if not is_present(row)])

            def prepare(row: Record) -> Searchable | None:
                key, reading = _content_key(row), _parse_options(row, raw_json)
                if is_present(row):
                    return SearchableFile(contents[key], reading) if contents.get(key) else None
                return EarlierText(earlier[key], reading) if key in earlier else None

            prepared = await asyncio.to_thread(list, map(prepare, wanted))
            for at, text in zip(missing, prepared, strict=True):
                found[at] = text
                if text:
                    await self.cache.keep(keys[at], text)
        return [(row, text) for row, text in zip(rows, found, strict=True) if text]


def is_present(row: Record) -> bool:
    return row["paragraphs"] is None


def is_in_a_script(row: Record) -> bool:
    return bool(row["kind"] == BookKind.SCRIPT.value)


def cache_key(row: Record, *, raw_json: bool = False) -> tuple[Hashable, ...]:
    return _content_key(row), _parse_options(row, raw_json), row["paragraphs"]


def _kind(row: Record) -> type[Searchable]:
    return SearchableFile if is_present(row) else EarlierText


def _content_key(row: Record) -> ContentKey:
    """Return a row's content key. For removed text, `written_in` is the commit that removed it."""
    return row["team_id"], row["book_id"], row["file_id"], row["written_in"]


def _parse_options(row: Record, raw_json: bool) -> ParseOptions:
    file_format = format_of(row["path"], in_script_book=is_in_a_script(row))
    return ParseOptions(file_format, raw_json and file_format is Format.STRUCTURED)


async def _earlier(
    tx: Transaction, rows: Sequence[Record]
) -> dict[ContentKey, list[EarlierParagraph]]:
    found = defaultdict[ContentKey, list[EarlierParagraph]](list)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        ends = [(row["file_id"], row["written_in"]) for row in rows[start : start + ROWS_AT_ONCE]]
        passages = (
            select(Passage.team_id, Passage.book_id, Passage.file_id, Passage.until)
            .add_columns(Passage.number, Passage.pointer, Passage.text)
            .where(tuple_(Passage.file_id, Passage.until).in_(ends))
            .order_by(Passage.number)
        )
        for *key, number, pointer, text in await tx.execute(passages):
            found[tuple(key)].append(EarlierParagraph(number, pointer, text))
    return found
