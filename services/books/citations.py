"""Reads a cited paragraph at the cited commit, and finds that paragraph in the current text."""

import asyncio
import math
import re
from dataclasses import dataclass

from sqlalchemy import Select, false, func, or_, select

from models.books import Book, FileVersion
from models.database import Database, Transaction
from models.identities import Caller
from models.index import Passage
from models.queues import Work
from services.access import Permissions, permissions_in, visible_book
from services.books.contents import read_content
from services.books.files import (
    commit_at,
    commit_number,
    latest_version,
    split,
    split_cited_file,
    version_at,
)
from services.books.paragraphs import indexed_excerpts
from services.errors import NotFound
from services.reasons import Reason
from services.text.alignment import Alignment
from services.text.words import best_match_index

# This pattern matches what `citation` writes. The commit number is optional.
CITATION = r"\[\[§(?P<number>\d{1,9})@(?P<file>\w+)(?::(?P<commit>\d{1,9}))?\]\]"
# Assistants may leave out the brackets or the §.
LOOSE_CITATION = re.compile(r"(?:\[\[)?§?(\d{1,9})@([\w:]+)(?:\]\])?")

MOST_STEPS = 20
# A paragraph shorter than this may recur by chance. So a copy counts as the same paragraph only if
# one commit both added the copy and removed the original.
DISTINCTIVE_LENGTH = 40
# To narrow the search, a candidate must contain one of the cited paragraph's `CLUES` longest words.
CLUE, CLUES = re.compile(r"\w{1,12}"), 4
MOST_COMPARED = 2000


@dataclass(frozen=True)
class CitedParagraph:
    version: FileVersion
    paragraph: int
    text: str


@dataclass(frozen=True)
class Citation:
    """A cited paragraph, as it was then and as it is now."""

    commit_id: str  # The commit at which the cited paragraph was read.
    cited: CitedParagraph
    present: CitedParagraph | None  # None if the paragraph is gone.


@dataclass(frozen=True)
class Citations:
    db: Database

    async def follow(
        self, caller: Caller, file_id: str, commit_id: str | None, paragraph: int
    ) -> Citation:
        """Read the cited paragraph, and find where it is in the book now."""
        async with self.db.transaction(caller) as tx:
            file_id, pinned = split_cited_file(file_id)
            latest = await latest_version(tx, file_id)
            if latest is None:
                raise NotFound(Reason.NO_SUCH_FILE, "fileToken")
            book = await visible_book(tx, latest.book_id)
            number = await commit_number(tx, book.id, commit_id, "commit") or pinned
            version = await version_at(tx, book, file_id, number)
            commit = await commit_at(tx, book, min(number or book.head_number, book.head_number))
            indexed = await indexed_excerpts(tx, [version], range(paragraph, paragraph + 1))
        if (found := indexed.get(version)) and paragraph in found.blocks:
            cited = CitedParagraph(version, paragraph, found.blocks[paragraph].text)
            return Citation(commit.id, cited, cited)
        async with self.db.turn(Work.READ, book.team_id), self.db.transaction(caller) as tx:
            tracer = ParagraphTracer(tx, book, await permissions_in(tx, caller, book.team_id))
            texts = await tracer.paragraphs(version)
            if not 1 <= paragraph <= len(texts):
                raise NotFound(
                    Reason.NO_SUCH_PARAGRAPH,
                    "paragraph",
                    path=version.path,
                    paragraph=paragraph,
                    last=len(texts),
                )
            cited = CitedParagraph(version, paragraph, texts[paragraph - 1])
            return Citation(commit.id, cited, await tracer.present_place(cited, latest))


def citation(file_id: str, paragraph: int | None, commit_number: int) -> str:
    """Format a citation. The commit number lets the paragraph be traced through later edits."""
    return f"[[§{paragraph}@{file_id}:{commit_number}]]"


class ParagraphTracer:
    """Traces a cited paragraph through later edits to its present place."""

    def __init__(self, tx: Transaction, book: Book, permissions: Permissions) -> None:
        self._tx, self._book, self._permissions = tx, book, permissions
        self._last_read: dict[FileVersion, list[str]] = {}

    async def paragraphs(self, version: FileVersion) -> list[str]:
        if version not in self._last_read:
            content = await read_content(self._tx, self._permissions, version)
            self._last_read = {version: await split(self._book, version.path, content)}
        return self._last_read[version]

    async def present_place(
        self, cited: CitedParagraph, latest: FileVersion
    ) -> CitedParagraph | None:
        if cited.version.since == latest.since and latest.until is None:
            return cited
        found = await self._step(cited, latest) if latest.until is None else None
        return (
            found
            or await self._in_another_file(cited)
            or await self._step_by_step(cited, latest)
            or await self._inside_another(cited)
        )

    async def _step(self, place: CitedParagraph, version: FileVersion) -> CitedParagraph | None:
        """Find the paragraph in another version of its file, by aligning the two versions."""
        old, new = await self.paragraphs(place.version), await self.paragraphs(version)
        at = (await asyncio.to_thread(Alignment, old, new)).successors.get(place.paragraph - 1)
        return None if at is None else CitedParagraph(version, at + 1, new[at])

    async def _step_by_step(
        self, cited: CitedParagraph, latest: FileVersion
    ) -> CitedParagraph | None:
        """Follow the paragraph version by version, in case many small edits have rewritten it."""
        later = (
            select(FileVersion).filter_by(file_id=latest.file_id).order_by(FileVersion.since.desc())
        )
        versions = (
            await self._tx.scalars(later.where(FileVersion.since > cited.version.since))
        ).all()
        versions = [one for one in versions if latest.marked or not one.confidential]
        if latest.until is not None or len(versions) < 2:
            return None
        place: CitedParagraph | None = cited
        for version in reversed(versions[:: math.ceil(len(versions) / MOST_STEPS)]):
            place = place and await self._step(place, version)
        return place

    async def _in_another_file(self, cited: CitedParagraph) -> CitedParagraph | None:
        """Find the cited paragraph in another file, as when a chapter has been split.

        Return None unless exactly one identical paragraph has been added to another file.
        """
        same = Passage.file_id != cited.version.file_id, Passage.text == cited.text
        found = (await self._tx.execute(self._added_since(cited).where(*same).limit(2))).all()
        return await self._place(*found[0]) if len(found) == 1 else None

    async def _inside_another(self, cited: CitedParagraph) -> CitedParagraph | None:
        """Find the cited text merged into another paragraph, or moved and slightly reworded."""
        clues = sorted(set(CLUE.findall(cited.text)), key=lambda word: (-len(word), word))
        has_a_clue = or_(false(), *(func.strpos(Passage.text, word) > 0 for word in clues[:CLUES]))
        arrivals = self._added_since(cited).where(has_a_clue).order_by(Passage.since)
        found = (await self._tx.execute(arrivals.limit(MOST_COMPARED))).all()
        at = await asyncio.to_thread(best_match_index, cited.text, [one.text for one in found])
        return None if at is None else await self._place(*found[at])

    def _added_since(self, cited: CitedParagraph) -> Select[str, int, str]:
        """Select the current paragraphs that were added after the cited version.

        These are the candidates for what the cited paragraph has become.
        """
        arrivals = select(Passage.file_id, Passage.number, Passage.text).where(
            Passage.team_id == self._book.team_id,
            Passage.book_id == self._book.id,
            Passage.until.is_(None),
            Passage.since > cited.version.since,
        )
        if len(cited.text) >= DISTINCTIVE_LENGTH:
            return arrivals
        left = select(Passage.until).filter_by(file_id=cited.version.file_id, text=cited.text)
        return arrivals.where(Passage.since.in_(left.correlate(None)))

    async def _place(self, file_id: str, number: int, text: str) -> CitedParagraph:
        return CitedParagraph(await version_at(self._tx, self._book, file_id, None), number, text)
