"""Where a book mentions its names: by chapter, and by scene."""

from array import array
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from asyncpg import Record

from models.annotations import Name
from models.books import FileVersion
from models.database import Database
from models.identities import Caller
from models.queues import Work
from services.books.contents import in_batches
from services.books.scope import Scope
from services.deadline import Deadline
from services.errors import Invalid
from services.limits import Limits
from services.names import Names
from services.paging import Page, PageRequest
from services.reasons import Reason
from services.scenes.scenes import Scene, scenes_where
from services.search.cache import Cache
from services.search.texts import Searchable, Texts, cache_key, is_in_a_script
from services.text.matching import DeadlineCheck
from services.text.names import Forms

NOWHERE = array("I")


class Chapter(NamedTuple):
    """A file that has text and is not confidential."""

    book_id: str
    file_id: str
    path: str
    since: int


class Appearance(NamedTuple):
    chapter: Chapter
    paragraph: int


@dataclass(frozen=True)
class NameMentions:
    name: Name
    chapters: Sequence[Chapter]
    paragraphs: Sequence[Sequence[int]]  # For each chapter, the § of each mention.

    @cached_property
    def counts(self) -> list[int]:
        return list(map(len, self.paragraphs))

    @property
    def total(self) -> int:
        return sum(self.counts)

    @property
    def first(self) -> Appearance | None:
        found = zip(self.chapters, self.paragraphs, strict=True)
        return next((Appearance(chapter, at[0]) for chapter, at in found if at), None)

    @property
    def last(self) -> Appearance | None:
        found = zip(reversed(self.chapters), reversed(self.paragraphs), strict=True)
        return next((Appearance(chapter, at[-1]) for chapter, at in found if at), None)


@dataclass(frozen=True)
class MentionTable:
    chapters: list[Chapter]  # In reading order.
    rows: Page[NameMentions]  # The most mentioned first.


@dataclass(frozen=True)
class FileMentions:
    """The cached mentions in one file: for each name searched so far, each mention's § number."""

    by_name: Mapping[Forms, Sequence[int]]

    @property
    def size(self) -> int:
        return sum(120 + 4 * len(paragraphs) for paragraphs in self.by_name.values())


@dataclass(frozen=True)
class Mentions:
    db: Database
    limits: Limits
    cache: Cache
    names: Names
    texts: Texts

    async def table(
        self, caller: Caller, book_id: str, request: PageRequest, deadline: Deadline
    ) -> MentionTable:
        names = await self.names.of_book(caller, book_id)
        forms = names.forms()
        chapters, files = await self._in_files(
            caller, book_id, forms.values(), forms.values(), deadline
        )
        rows = [
            NameMentions(names.by_id[name_id], chapters, [file[one] for file in files])
            for name_id, one in forms.items()
        ]
        rows.sort(key=lambda row: (-row.total, row.name.name))
        page = Page.of_list("mentions", rows.__getitem__, len(rows), request, self.limits)
        return MentionTable(chapters, page)

    async def of_name(
        self, caller: Caller, book_id: str, asked: str, deadline: Deadline, field: str = "name"
    ) -> NameMentions:
        names = await self.names.of_book(caller, book_id)
        name, forms = names.find(asked, field), names.forms()
        own = forms[name.id]
        chapters, files = await self._in_files(caller, book_id, [own], forms.values(), deadline)
        return NameMentions(name, chapters, [file[own] for file in files])

    async def forms_of(self, caller: Caller, scope: Scope, asked: str, field: str) -> Forms:
        if scope.book_id is None:
            raise Invalid(Reason.NEEDS_A_BOOK, "mentions")
        names = await self.names.of_book(caller, scope.book_id)
        return names.forms()[names.find(asked, field).id]

    async def scenes(
        self, caller: Caller, scope: Scope, deadline: Deadline, *, history: bool
    ) -> list[Scene] | None:
        """List the scenes that mention the scope's `with_name`. Return None if it is not set."""
        if scope.with_name is None or scope.book_id is None:
            return None
        if history:
            raise Invalid(Reason.NAME_AND_HISTORY, "withName")
        found = await self.of_name(caller, scope.book_id, scope.with_name, deadline, "withName")
        by_file = {
            chapter.file_id: set(paragraphs)
            for chapter, paragraphs in zip(found.chapters, found.paragraphs, strict=True)
            if paragraphs and scope.admits_path(chapter.path)
        }
        async with self.db.turn(Work.READ, found.name.team_id), self.db.transaction(caller) as tx:
            scenes = await scenes_where(tx, FileVersion.file_id.in_(by_file))
        return [scene for scene in scenes if not by_file[scene.file_id].isdisjoint(scene.numbers)]

    async def _in_files(
        self,
        caller: Caller,
        book_id: str,
        wanted: Collection[Forms],
        kept: Collection[Forms],
        deadline: Deadline,
    ) -> tuple[list[Chapter], list[Mapping[Forms, Sequence[int]]]]:
        """Find the mentions of the `wanted` names in each file, scanning files only if not cached.

        Cached results for names that are not in `kept` are dropped from the files that are scanned.
        """
        rows = await self.texts.listed(caller, Scope(book_id))
        known = {row["file_id"]: self.cache.get(_key(row), FileMentions) for row in rows}
        files = {file_id: dict(one.by_name) if one else {} for file_id, one in known.items()}
        needed, present = set(wanted), set(kept)
        unread = [row for row in rows if not needed <= files[row["file_id"]].keys()]
        for group in in_batches(unread, lambda row: row["bytes"]):
            async with self.db.turn(Work.SCAN, group[0]["team_id"]):
                texts = await self.texts.read(caller, group, deadline)
                try:
                    await deadline.run(partial(_scan, texts, needed, files))
                # Cache the results even after a timeout, so that a retry need not repeat the work.
                finally:
                    for row, _ in texts:
                        found = files[row["file_id"]].copy()
                        by_name = {forms: found[forms] for forms in found.keys() & present}
                        await self.cache.keep(_key(row), FileMentions(by_name))
        if unread:  # A file may have become confidential meanwhile.
            still_open = {row["file_id"] for row in await self.texts.listed(caller, Scope(book_id))}
            rows = [row for row in rows if row["file_id"] in still_open]
        rows = [row for row in rows if needed <= files[row["file_id"]].keys()]
        chapters = [Chapter(*(row[name] for name in Chapter._fields)) for row in rows]
        return chapters, [files[row["file_id"]] for row in rows]


def _key(row: Record) -> tuple[object, ...]:
    return *cache_key(row), "mentions"


def _scan(
    texts: Sequence[tuple[Record, Searchable]],
    names: Collection[Forms],
    files: Mapping[str, dict[Forms, Sequence[int]]],
    check: DeadlineCheck,
) -> None:
    """Add the names' mentions to `files`.

    As in a literal search, the JSON files of a script book are skipped.
    """
    spellings = {forms: forms.spellings() for forms in names}
    for row, file in texts:
        found, text = files[row["file_id"]], file.text
        is_left_out = file.is_structured and is_in_a_script(row)
        for forms in spellings.keys() - found.keys():
            spans = () if is_left_out else spellings[forms].spans(text, check)
            found[forms] = (
                array("I", (text.paragraph_at(start) for start, _, _ in spans)) or NOWHERE
            )
