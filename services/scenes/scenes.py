"""Divides files into scenes, and lists and reads them.

Scenes are worked out from passages, so a confidential file has none.
"""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, SQLColumnExpression, func, select

from models.annotations import Synopsis
from models.books import File, FileVersion
from models.database import Database, Transaction
from models.identities import Caller
from models.index import PROSE, Passage
from services.access import visible_book
from services.books.files import commit_at
from services.books.locking import queued_read
from services.books.paragraphs import BLOCK_COLUMNS, json_rows, stored_block
from services.errors import Invalid
from services.indexing.chunks import among
from services.limits import Limits
from services.paging import Listing, Page, PageRequest, cursor_at, position_of
from services.reasons import Reason
from services.text.hidden import without_inline_data
from services.text.scenes import OPENING, SHORTEST_SCENE, Outline, scene_ranges
from services.text.structure import Block

MOST_FILES_AT_ONCE = 32
LIST_NAME = "scenes"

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
).where(FileVersion.current_at(None))

SYNOPSES = Listing(Synopsis, Synopsis.book_id, Synopsis.id)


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
    has_narrative: bool  # The scene has more than a heading.
    may_grow: bool  # The scene is short, follows a scene that has a synopsis, and ends its file.
    synopsis: SceneSynopsis | None

    @property
    def needs_synopsis(self) -> bool:
        return self.synopsis.stale if self.synopsis else self.has_narrative

    @property
    def needs_automatic_synopsis(self) -> bool:
        """Whether the chat model should write a synopsis for this scene.

        The scene must have more than a heading, and either no synopsis or a stale one that the chat
        model wrote.
        """
        old = self.synopsis
        return self.has_narrative and (old is None or (old.stale and old.by_model))

    def near(self, number: int, most: int) -> "Scene":
        """Narrow the scene to at most `most` paragraphs around paragraph `number`."""
        start = max(0, min(number - self.numbers.start - most // 2, len(self.numbers) - most))
        part = slice(start, start + most)
        return replace(self, numbers=self.numbers[part], passage_ids=self.passage_ids[part])

    @property
    def cursor(self) -> str:
        return cursor_at(LIST_NAME, f"{self.numbers[-1]} {self.reading_order}")


async def scenes_of_file(tx: Transaction, file_id: str) -> list[Scene]:
    return await scenes_where(tx, FileVersion.file_id == file_id)


async def scenes_where(tx: Transaction, condition: ColumnElement[bool]) -> list[Scene]:
    """List the scenes of the files that match `condition`. Each file's scenes are in order."""
    files = await tx.execute(FILES.where(condition))
    return await asyncio.to_thread(list, _scenes(files.all()))


async def scenes_of_book(
    tx: Transaction, book_id: str, after: str | None = None
) -> AsyncIterator[Scene]:
    """Yield a book's scenes in reading order, starting after the cursor `after`.

    Files are fetched in growing batches, so little is wasted if the caller stops early.
    """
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
    """Read a scene's paragraphs. There are none if its file has since become confidential."""
    passages = select(Passage.id, column).filter_by(team_id=scene.team_id, book_id=scene.book_id)
    rows = await tx.execute(passages.where(among(Passage.id, list(scene.passage_ids))))
    texts = dict(rows.all())
    return [texts[passage_id] for passage_id in scene.passage_ids if passage_id in texts]


async def blocks_of(tx: Transaction, scene: Scene) -> list[Block]:
    """Read a scene's parsed blocks. There are none if its file has since become confidential."""
    passages = select(*BLOCK_COLUMNS).filter_by(team_id=scene.team_id, book_id=scene.book_id)
    passages = passages.where(among(Passage.id, list(scene.passage_ids)))
    rows = await tx.execute(passages.order_by(Passage.number))
    return [stored_block(row, scene.path) for row in rows.mappings()]


def _scenes(files: Sequence[Row[*tuple[Any, ...]]]) -> Iterator[Scene]:
    for *file, paragraphs, synopses in files:
        if not paragraphs:
            continue
        outlines = [Outline(*outline) for _, _, _, *outline in paragraphs]
        described = {
            range(first, last + 1): SceneSynopsis(*rest) for first, last, *rest in synopses or ()
        }
        tail = range(max(one.stop for one in described), len(outlines) + 1) if described else None
        for numbers in scene_ranges(outlines, list(described)):
            part = slice(numbers.start - 1, numbers.stop - 1)
            if numbers in described or any(outline.size for outline in outlines[part]):
                narrative = [
                    n - 1 for n in numbers if n <= len(outlines) and outlines[n - 1].has_narrative
                ]
                size = sum(outlines[at].size for at in narrative)
                yield Scene(  # type: ignore[misc]
                    *file,
                    numbers=numbers,
                    passage_ids=tuple(passage_id for _, passage_id, *_ in paragraphs[part]),
                    heading=paragraphs[narrative[0] if narrative else part.start][2],
                    has_narrative=bool(narrative),
                    may_grow=numbers == tail and size < SHORTEST_SCENE,
                    synopsis=described.get(numbers),
                )


def _position(cursor: str) -> tuple[str, int]:
    number, _, order = position_of(cursor, LIST_NAME, str).partition(" ")
    if not (number.isascii() and number.isdigit() and len(number) < 10):
        raise Invalid(Reason.BAD_CURSOR, "after")
    return order, int(number)


@dataclass(frozen=True)
class Scenes:
    db: Database
    limits: Limits

    async def page(
        self, caller: Caller, book_id: str, request: PageRequest, *, needing_synopsis: bool = False
    ) -> Page[Scene]:
        size, found = request.size(self.limits), dict[str, Scene]()
        async with queued_read(self.db, caller, book_id=book_id) as tx:
            book = await visible_book(tx, book_id)
            async for scene in scenes_of_book(tx, book.id, request.after):
                if scene.needs_synopsis or not needing_synopsis:
                    found[scene.cursor] = scene
                if len(found) > size:
                    break
            total = 0
            if request.counted:
                async for scene in scenes_of_book(tx, book.id, None):
                    total += scene.needs_synopsis or not needing_synopsis
        return Page.cut(found, size, total)

    async def page_at_commit(
        self, caller: Caller, book_id: str, request: PageRequest, *, needing_synopsis: bool
    ) -> tuple[str | None, Page[Scene]]:
        """List scenes, with the id of a commit at which their paths and § numbers are valid."""
        while True:
            async with self.db.transaction(caller) as tx:
                book = await visible_book(tx, book_id)
                head = await commit_at(tx, book, book.head_number) if book.head_number else None
            page = await self.page(caller, book_id, request, needing_synopsis=needing_synopsis)
            if all(scene.since <= book.head_number for scene in page.items.values()):
                return head.id if head else None, page

    async def unplaced(
        self, caller: Caller, book_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[Synopsis]]:
        """List each book's synopses that are no longer attached to any paragraphs.

        Synopses that the chat model wrote, and those of confidential files, are left out.
        """
        is_open = select(File.id).where(File.id == Synopsis.file_id, ~File.confidential).exists()
        wanted = Synopsis.first_paragraph.is_(None), ~Synopsis.by_model, is_open
        async with self.db.transaction(caller) as tx:
            return await SYNOPSES.pages(tx, book_ids, request, self.limits, *wanted)

    async def around(
        self, caller: Caller, places: Collection[tuple[str, int]]
    ) -> dict[tuple[str, int], Scene]:
        """Return the scene that contains each (file id, passage id), omitting removed passages."""
        found = {}
        for file_id in {file_id for file_id, _ in places}:
            async with queued_read(self.db, caller, file_id=file_id) as tx:
                wanted = {passage_id for file, passage_id in places if file == file_id}
                for scene in await scenes_of_file(tx, file_id):
                    for passage_id in wanted.intersection(scene.passage_ids):
                        found[file_id, passage_id] = scene
        return found

    async def at(self, caller: Caller, file_id: str, paragraph: int) -> Scene | None:
        async with queued_read(self.db, caller, file_id=file_id) as tx:
            scenes = await scenes_of_file(tx, file_id)
        return next((scene for scene in scenes if paragraph in scene.numbers), None)

    async def paragraphs_in(self, caller: Caller, scene: Scene) -> list[str]:
        return (await self.paragraphs(caller, [scene]))[scene]

    async def paragraphs(self, caller: Caller, scenes: Collection[Scene]) -> dict[Scene, list[str]]:
        """Read each scene's paragraphs as written, without inline image data."""
        found, size = {}, 0
        async with self.db.transaction(caller) as tx:
            for scene in scenes:
                found[scene] = list(map(without_inline_data, await paragraphs_of(tx, scene)))
                size += sum(map(len, found[scene]))
                self.limits.check("max_answer_characters", size, Reason.ANSWER_TOO_LARGE)
        return found

    async def blocks(self, caller: Caller, scenes: Collection[Scene]) -> dict[Scene, list[Block]]:
        """Read each scene's paragraphs as parsed blocks."""
        found, size = {}, 0
        async with self.db.transaction(caller) as tx:
            for scene in scenes:
                found[scene] = await blocks_of(tx, scene)
                size += sum(len(block.text) for block in found[scene])
                self.limits.check("max_answer_characters", size, Reason.ANSWER_TOO_LARGE)
        return found
