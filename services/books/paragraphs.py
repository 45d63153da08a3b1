"""Reads a file's paragraphs from the index where it has them, and otherwise parses the file."""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    JSON,
    ColumnElement,
    LargeBinary,
    SQLColumnExpression,
    any_,
    bindparam,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by

from models.base import TokenType
from models.books import Book, Content, FileVersion
from models.database import Database, Transaction
from models.identities import Caller
from models.index import Passage
from models.queues import Work
from services.access import permissions_in, visible_book
from services.books.contents import check_answer_size, content_key, content_subquery, read_content
from services.books.files import OpenFile, format_in
from services.limits import Limits
from services.text import front_matter
from services.text.elements import from_json, unmarked
from services.text.html import BookFiles
from services.text.layout import Layout
from services.text.paths import Format, format_of
from services.text.structure import Block, ParagraphKind, read, read_alone

# The columns of `passages` that `stored_block` needs.
BLOCK_COLUMNS: tuple[Any, ...] = (
    *(Passage.text, Passage.prose, Passage.markup, Passage.kind, Passage.headings),
    *(Passage.opens_section, Passage.lead_in, Passage.pointer, Passage.outdated),
)

_IS_WANTED = Passage.number.between(bindparam("first"), bindparam("last"))

_HEAD = func.substr(Content.text, 1, front_matter.LONGEST, type_=LargeBinary)


class Section(NamedTuple):
    """An entry of a file's outline."""

    paragraph: int
    level: int  # 1 for a heading that comes under no other.
    title: str


class Excerpt(NamedTuple):
    """Some of a file's paragraphs, with its outline and front matter."""

    blocks: dict[int, Block]  # By § number.
    total: int
    outline: list[Section]  # Of the whole file.
    front_matter: str  # The raw front matter, including its two delimiter lines.


@dataclass(frozen=True)
class Paragraphs:
    db: Database
    limits: Limits

    async def of(self, caller: Caller, version: FileVersion, numbers: range) -> Excerpt:
        """Read the paragraphs of a version that have these § numbers.

        Raise a refusal if the caller may not read the version.
        """
        async with self.db.transaction(caller) as tx:
            if found := (await indexed_excerpts(tx, [version], numbers)).get(version):
                return found
        async with self.db.turn(Work.READ, version.team_id):
            async with self.db.transaction(caller) as tx:
                book = await visible_book(tx, version.book_id)
                permissions = await permissions_in(tx, caller, book.team_id)
                content = await read_content(tx, permissions, version)
            return await asyncio.to_thread(_parsed, content, format_in(book, version.path), numbers)

    async def indexed(
        self, caller: Caller, versions: Collection[FileVersion], numbers: range
    ) -> dict[FileVersion, Excerpt]:
        """Read paragraphs from the index, leaving out the versions that have to be parsed."""
        async with self.db.transaction(caller) as tx:
            await check_answer_size(tx, list(map(content_key, versions)), self.limits)
            return await indexed_excerpts(tx, versions, numbers)

    async def parsed(self, book: Book, path: str, content: str, numbers: range) -> Excerpt:
        async with self.db.turn(Work.READ, book.team_id):
            return await asyncio.to_thread(_parsed, content, format_in(book, path), numbers)

    async def line_of(self, file: OpenFile, paragraph: int) -> int:
        """Return the line on which a paragraph starts. Past the end, use the last paragraph."""
        layout = Layout(file.content, file.format)
        async with self.db.turn(Work.READ, file.book.team_id):
            spans = await asyncio.to_thread(lambda: layout.spans[: max(0, paragraph)])
            return await asyncio.to_thread(layout.line_at, spans[-1][0]) if spans else 1

    async def at_line(self, book: Book, layout: Layout, line: int) -> int:
        """Return the number of the paragraph at `line`. The text need not be committed."""
        if line <= 1:
            return 1
        offset = len(layout.content) - len(layout.content.split("\n", line - 1)[-1])
        async with self.db.turn(Work.READ, book.team_id):
            return await asyncio.to_thread(layout.paragraph_at, offset) or 1

    async def link_targets_in(self, caller: Caller, book_id: str) -> BookFiles:
        return (await self.link_targets(caller, [book_id]))[book_id]

    async def link_targets(self, caller: Caller, book_ids: Collection[str]) -> dict[str, BookFiles]:
        """Return each book's present files, for resolving the links between them."""
        present = select(FileVersion.book_id, FileVersion.path, FileVersion.file_id).where(
            FileVersion.book_id.in_(book_ids), FileVersion.current_at(None)
        )
        found = {book_id: dict[str, str]() for book_id in book_ids}
        if book_ids:
            async with self.db.transaction(caller) as tx:
                for book_id, path, file_id in await tx.execute(present):
                    found[book_id][path] = file_id
        return {book_id: BookFiles(book_id, ids) for book_id, ids in found.items()}


def stored_block(row: Mapping[Any, Any], path: str) -> Block:
    """Build a `Block` from a row of `passages`.

    A row that an earlier release indexed has no markup, so its prose is parsed instead.
    """
    text, prose = row["text"], row["text"] if row["prose"] is None else row["prose"]
    if row["outdated"]:
        text, file_format = prose, format_of(path, in_script_book=False)
        elements = read_alone(prose, file_format).elements
    else:
        elements = from_json(row["markup"]) if row["markup"] else unmarked(text)
    return Block(
        text,
        elements,
        prose,
        ParagraphKind(row["kind"]),
        headings=split_headings(row["headings"]),
        opens_section=row["opens_section"],
        lead_in=row["lead_in"],
        pointer=row["pointer"],
    )


def split_headings(stored: str | None) -> tuple[str, ...]:
    return tuple(stored.split("\n")) if stored else ()


def json_rows(*columns: SQLColumnExpression[Any]) -> ColumnElement[Any]:
    """Aggregate rows into one JSON array of arrays, sorted by the first column."""
    return func.json_agg(
        aggregate_order_by(func.json_build_array(*columns), columns[0]), type_=JSON
    )


_PRESENT = (
    select(
        json_rows(Passage.number, *BLOCK_COLUMNS).filter(_IS_WANTED).label("rows"),
        func.max(Passage.number).label("total"),
        json_rows(Passage.number, Passage.headings).filter(Passage.opens_section).label("outline"),
        func.bool_or(Passage.outdated).label("outdated"),
    )
    .where(Passage.file_id == FileVersion.file_id, Passage.until.is_(None))
    .lateral()
)
# One statement, so that the version is still the present one when its passages are read.
EXCERPTS = (
    select(FileVersion.file_id, FileVersion.since, FileVersion.path)
    .add_columns(_PRESENT, content_subquery(FileVersion, _HEAD).label("head"))
    .join_from(FileVersion, _PRESENT, _PRESENT.c.outdated.is_not(True))
    .where(FileVersion.file_id == any_(bindparam("files", type_=ARRAY(TokenType()))))
    .where(FileVersion.current_at(None), ~FileVersion.confidential)
)


async def indexed_excerpts(
    tx: Transaction, versions: Collection[FileVersion], numbers: range
) -> dict[FileVersion, Excerpt]:
    """Read paragraphs from the index.

    Omit file versions that are not current, are confidential, or were parsed by an earlier release.
    """
    first, last = (max(0, min(end, 2**31 - 1)) for end in (numbers.start, numbers.stop - 1))
    files = [version.file_id for version in versions if version.until is None]
    wanted = {"files": files, "first": first, "last": last}
    rows = await tx.execute(EXCERPTS, wanted) if files else ()
    found = {(row.file_id, row.since): _stored(row) for row in rows}
    return {one: found[key] for one in versions if (key := (one.file_id, one.since)) in found}


def _stored(file: Any) -> Excerpt:
    names = [column.key for column in BLOCK_COLUMNS]
    blocks = {
        number: stored_block(dict(zip(names, row, strict=True)), file.path)
        for number, *row in file.rows or ()
    }
    sections = ((number, split_headings(headings)) for number, headings in file.outline or ())
    head = (file.head or b"").decode(errors="ignore")
    opening = _front_matter(head, format_of(file.path, in_script_book=False))
    return Excerpt(blocks, file.total or 0, _outline(sections), opening)


def _parsed(content: str, file_format: Format, numbers: range) -> Excerpt:
    blocks, sections, number = {}, [], 0
    for number, block in enumerate(read(content, file_format), 1):
        if number in numbers:
            blocks[number] = block
        if block.opens_section:
            sections.append((number, block.headings))
    return Excerpt(blocks, number, _outline(sections), _front_matter(content, file_format))


def _outline(sections: Iterable[tuple[int, tuple[str, ...]]]) -> list[Section]:
    return [Section(number, len(headings), headings[-1]) for number, headings in sections]


def _front_matter(content: str, file_format: Format) -> str:
    head = content[: front_matter.LONGEST]
    return head[: front_matter.length(head)] if file_format is Format.MARKDOWN else ""
