"""Reading a book's scenes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import select

from models.books import File
from models.database import Database
from models.identities import Caller
from models.synopses import Synopsis
from services.access import visible_book
from services.books.files import commit_at
from services.books.reading import reading
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.reasons import Reason
from services.scenes.outlines import Scene, blocks_of, paragraphs_of, scenes_of_book, scenes_of_file
from services.text.hidden import without_inline_data
from services.text.structure import Block

SYNOPSES = Listing(Synopsis, Synopsis.book_id, Synopsis.id)


@dataclass(frozen=True)
class Scenes:
    db: Database
    limits: Limits

    async def page(
        self, caller: Caller, book_id: str, request: PageRequest, *, needing_synopsis: bool = False
    ) -> Page[Scene]:
        size, found = request.size(self.limits), dict[str, Scene]()
        async with reading(self.db, caller, book_id=book_id) as tx:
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
        """With a commit that has them at those paths and § numbers."""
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
        """List by book the synopses that people wrote in open files, and that have no scene now."""
        is_open = select(File.id).where(File.id == Synopsis.file_id, ~File.confidential).exists()
        wanted = Synopsis.first_paragraph.is_(None), ~Synopsis.by_model, is_open
        async with self.db.transaction(caller) as tx:
            return await SYNOPSES.pages(tx, book_ids, request, self.limits, *wanted)

    async def around(
        self, caller: Caller, places: Collection[tuple[str, int]]
    ) -> dict[tuple[str, int], Scene]:
        """By file and passage, for the passages that the last commit has."""
        found = {}
        for file_id in {file_id for file_id, _ in places}:
            async with reading(self.db, caller, file_id=file_id) as tx:
                wanted = {passage_id for file, passage_id in places if file == file_id}
                for scene in await scenes_of_file(tx, file_id):
                    for passage_id in wanted.intersection(scene.passage_ids):
                        found[file_id, passage_id] = scene
        return found

    async def at(self, caller: Caller, file_id: str, paragraph: int) -> Scene | None:
        async with reading(self.db, caller, file_id=file_id) as tx:
            scenes = await scenes_of_file(tx, file_id)
        return next((scene for scene in scenes if paragraph in scene.numbers), None)

    async def paragraphs(self, caller: Caller, scenes: Collection[Scene]) -> dict[Scene, list[str]]:
        """As written, but for pictures' data."""
        found, size = {}, 0
        async with self.db.transaction(caller) as tx:
            for scene in scenes:
                found[scene] = list(map(without_inline_data, await paragraphs_of(tx, scene)))
                size += sum(map(len, found[scene]))
                self.limits.check("max_answer_characters", size, Reason.ANSWER_TOO_LARGE)
        return found

    async def blocks(self, caller: Caller, scenes: Collection[Scene]) -> dict[Scene, list[Block]]:
        """Their paragraphs as they are read."""
        found, size = {}, 0
        async with self.db.transaction(caller) as tx:
            for scene in scenes:
                found[scene] = await blocks_of(tx, scene)
                size += sum(len(block.text) for block in found[scene])
                self.limits.check("max_answer_characters", size, Reason.ANSWER_TOO_LARGE)
        return found
