"""Works out files' scenes from their passages, of which a confidential file has none."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, SQLColumnExpression, func, select

from models.books import FileVersion
from models.database import Transaction
from models.index import PROSE, Passage
from models.synopses import Synopsis
from services.books.paragraphs import BLOCK_COLUMNS, json_rows, stored_block
from services.errors import Invalid
from services.indexing.chunks import among
from services.paging import cursor_at, position_of
from services.reasons import Reason
from services.text.scenes import OPENING, SHORTEST_SCENE, Outline, scene_ranges
from services.text.structure import Block

MOST_FILES_AT_ONCE = 32
LIST_NAME = "scenes"


class SceneSynopsis(NamedTuple):
    id: str
    text: str
    stale: bool
    by_model: bool


@dataclass(frozen=True)
class Scene:
    team_id: str
    book_id: str
    file_id: str
    since: int  # The commit that made the file's version.
    path: str
    reading_order: str
    numbers: range
    passage_ids: tuple[int, ...]
    heading: str | None
    tells_something: bool  # It is more than a heading.
    may_grow: bool  # It is short, and goes on from a described scene to the end of its file.
    synopsis: SceneSynopsis | None

    @property
    def needs_synopsis(self) -> bool:
        return self.synopsis.stale if self.synopsis else self.tells_something

    @property
    def is_for_the_model(self) -> bool:
        told = self.synopsis
        return self.tells_something and (told is None or (told.stale and told.by_model))

    def near(self, number: int, most: int) -> "Scene":
        """So many of its paragraphs at most, around that one."""
        start = max(0, min(number - self.numbers.start - most // 2, len(self.numbers) - most))
        part = slice(start, start + most)
        return replace(self, numbers=self.numbers[part], passage_ids=self.passage_ids[part])

    @property
    def cursor(self) -> str:
        return cursor_at(LIST_NAME, f"{self.numbers[-1]} {self.reading_order}")


# One statement, so that paths, § numbers and synopses agree even if a commit has just landed.
FILES = select(
    *(FileVersion.team_id, FileVersion.book_id, FileVersion.file_id, FileVersion.since),
    *(FileVersion.path, FileVersion.reading_order),
    select(
        json_rows(
            *(Passage.number, Passage.id, func.split_part(Passage.headings, "\n", -1)),
            *(func.left(Passage.text, OPENING), func.octet_length(PROSE)),
            *(Passage.kind, Passage.opens_section),
        )
    )
    .where(Passage.file_id == FileVersion.file_id, Passage.until.is_(None))
    .label("paragraphs"),
    select(
        json_rows(
            *(Synopsis.first_paragraph, Synopsis.last_paragraph),
            *(Synopsis.id, Synopsis.text, Synopsis.stale, Synopsis.by_model),
        )
    )
    .where(Synopsis.file_id == FileVersion.file_id, Synopsis.first_paragraph.is_not(None))
    .label("synopses"),
).where(FileVersion.standing_at(None))


async def scenes_of_file(tx: Transaction, file_id: str) -> list[Scene]:
    return await scenes_where(tx, FileVersion.file_id == file_id)


async def scenes_where(tx: Transaction, condition: ColumnElement[bool]) -> list[Scene]:
    """List the scenes of some files in one statement. Each file's are in order."""
    files = await tx.execute(FILES.where(condition))
    return await asyncio.to_thread(list, _scenes(files.all()))


async def scenes_of_book(
    tx: Transaction, book_id: str, after: str | None = None
) -> AsyncIterator[Scene]:
    """In reading order. It reads little more of the book than the caller takes."""
    order, number = ("", 0) if after is None else _position(after)
    in_order = FILES.where(FileVersion.book_id == book_id).order_by(FileVersion.reading_order)
    rest, at_once = FileVersion.reading_order >= order, 1
    while files := (await tx.execute(in_order.where(rest).limit(at_once))).all():
        for scene in await asyncio.to_thread(list, _scenes(files)):
            if (scene.reading_order, scene.numbers[-1]) > (order, number):
                yield scene
        rest = FileVersion.reading_order > files[-1].reading_order
        at_once = min(2 * at_once, MOST_FILES_AT_ONCE)


async def paragraphs_of(
    tx: Transaction, scene: Scene, column: SQLColumnExpression[str] = Passage.text
) -> list[str]:
    """There are none if its file has since been marked."""
    passages = select(Passage.id, column).filter_by(team_id=scene.team_id, book_id=scene.book_id)
    rows = await tx.execute(passages.where(among(Passage.id, list(scene.passage_ids))))
    texts = dict(rows.all())
    return [texts[passage_id] for passage_id in scene.passage_ids if passage_id in texts]


async def blocks_of(tx: Transaction, scene: Scene) -> list[Block]:
    """There are none if its file has since been marked."""
    passages = select(*BLOCK_COLUMNS).filter_by(team_id=scene.team_id, book_id=scene.book_id)
    passages = passages.where(among(Passage.id, list(scene.passage_ids)))
    rows = await tx.execute(passages.order_by(Passage.number))
    return [stored_block(row, scene.path) for row in rows.mappings()]


def _scenes(files: Sequence[Row[*tuple[Any, ...]]]) -> Iterator[Scene]:
    for *file, paragraphs, synopses in files:
        if not paragraphs:
            continue
        outlines = [Outline(*outline) for _, _, _, *outline in paragraphs]
        told = {
            range(first, last + 1): SceneSynopsis(*rest) for first, last, *rest in synopses or ()
        }
        tail = range(max(one.stop for one in told), len(outlines) + 1) if told else None
        for numbers in scene_ranges(outlines, list(told)):
            part = slice(numbers.start - 1, numbers.stop - 1)
            if numbers in told or any(outline.size for outline in outlines[part]):
                telling = [
                    n - 1 for n in numbers if n <= len(outlines) and outlines[n - 1].tells_something
                ]
                size = sum(outlines[at].size for at in telling)
                yield Scene(  # type: ignore[misc]
                    *file,
                    numbers=numbers,
                    passage_ids=tuple(passage_id for _, passage_id, *_ in paragraphs[part]),
                    heading=paragraphs[telling[0] if telling else part.start][2],
                    tells_something=bool(telling),
                    may_grow=numbers == tail and size < SHORTEST_SCENE,
                    synopsis=told.get(numbers),
                )


def _position(cursor: str) -> tuple[str, int]:
    number, _, order = position_of(cursor, LIST_NAME, str).partition(" ")
    if not (number.isascii() and number.isdigit() and len(number) < 10):
        raise Invalid(Reason.BAD_CURSOR, "after")
    return order, int(number)
