"""Literal search: every occurrence, for free, with no need of the index or the model."""

import asyncio
import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Row, select

from models.books import Book, BookKind, FileVersion
from models.database import Caller, Database
from services.access import visible_book
from services.books.contents import open_text
from services.books.files import format_in
from services.errors import TooLarge
from services.limits import Limits
from services.text.characters import LINE_ENDING
from services.text.formats import Format
from services.text.matching import Occurrence, Phrase
from services.text.paths import extension, file_type
from services.text.structured import TextValue, text_values
from services.validation import check_query, named_book

FILES_IN_MEMORY = 32


@dataclass(frozen=True)
class LiteralQuery:
    book_id: str | None
    text: str
    limit: int = 20
    file_types: Sequence[str] = ()
    include_structured: bool | None = None
    raw_json: bool = False


@dataclass(frozen=True)
class FileMatches:
    book_id: str
    file_id: str
    path: str
    count: int
    occurrences: list[Occurrence]  # Those within the limit.


@dataclass(frozen=True)
class LiteralSearch:
    db: Database
    limits: Limits

    async def find(self, caller: Caller, query: LiteralQuery) -> list[FileMatches]:
        """Every file with a match, in reading order."""
        check_query(query.text, self.limits)
        self.limits.check_page(query.limit, "limit")
        async with self.db.acting_as(caller) as tx:
            book = await visible_book(tx, named_book(query.book_id))
            scan = Scan(book, query, await asyncio.to_thread(Phrase, query.text))
            files = await tx.stream(
                select(FileVersion.file_id, FileVersion.path, open_text(FileVersion))
                .where(FileVersion.book_id == book.id, FileVersion.standing_at(None))
                .order_by(FileVersion.reading_order)
            )
            async for some in files.partitions(FILES_IN_MEMORY):
                await asyncio.to_thread(scan.read, some)
        return scan.found


class Scan:
    def __init__(self, book: Book, query: LiteralQuery, phrase: Phrase) -> None:
        self.found: list[FileMatches] = []
        self._book, self._query, self._phrase = book, query, phrase
        self._room = query.limit
        self._types = set(map(file_type, query.file_types))
        self._include_structured = query.include_structured
        if self._include_structured is None:
            self._include_structured = book.kind is not BookKind.SCRIPT

    def read(self, files: Sequence[Row[str, str, str | None]]) -> None:
        for file_id, path, content in files:
            if content is None or (self._types and extension(path) not in self._types):
                continue
            try:
                count, occurrences = self._search(path, content.removeprefix("\ufeff"))
            except TimeoutError:
                raise TooLarge(
                    f"Searching {path!r} for this took too long. Try a more distinctive phrase.",
                    "query",
                ) from None
            if count:
                self.found.append(FileMatches(self._book.id, file_id, path, count, occurrences))
                self._room -= len(occurrences)

    def _search(self, path: str, content: str) -> tuple[int, list[Occurrence]]:
        is_structured = format_in(self._book, path) is Format.STRUCTURED
        values = text_values(content) if is_structured else None
        if values is not None and not self._include_structured:
            return 0, []
        if values is None or self._query.raw_json:
            return self._phrase.find(content, self._room)
        return self._search_values(values)

    def _search_values(self, values: list[TextValue]) -> tuple[int, list[Occurrence]]:
        """Reads them as paragraphs. A match's line is the one where its value is in the file."""
        texts = [LINE_ENDING.sub("\n", value.text) + "\n\n" for value in values]
        count, occurrences = self._phrase.find("".join(texts)[:-1], self._room)
        last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
        return count, [
            replace(found, line=values[bisect.bisect_left(last_lines, found.line)].line)
            for found in occurrences
        ]
