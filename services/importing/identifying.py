"""Decides, for each source of an import, whether it is a newer copy of an earlier one.

Text decides. Where it cannot tell a newer copy from a similar document, the names may. Where they
cannot either, the source is in doubt, and the caller is asked.
"""

import asyncio
import enum
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import select

from models.books import Commit
from services.books.contents import content_key, in_batches, open_sizes
from services.books.locking import LockedBook
from services.importing.bases import Bases, EarlierSource, Texts
from services.importing.manuscript import Converted, Manuscript, UpdateOptions
from services.importing.naming import are_in_a_series, name_their_texts, without_version
from services.text.recognition import (
    RELATED,
    SAME_DOCUMENT,
    Version,
    features_of,
    has_all_of,
    is_related,
    recognise,
    share_among,
)
from services.text.shingles import Shingles, shingles

LONG_ENOUGH_TO_TELL = 200  # A shorter text may share nothing with its own next version.
MOST_OF_A_BOOK = 0.75  # A copy under another name that has less may be a sample.


class Verdict(enum.Enum):
    SAME = enum.auto()
    OTHER = enum.auto()
    IN_DOUBT = enum.auto()


class Copy(NamedTuple):
    """The copy of an earlier source that is most like the import."""

    source: EarlierSource
    text: str
    share: float  # How much of it the import has.


class Match(NamedTuple):
    earlier: EarlierSource
    verdict: Verdict
    is_related: bool  # Otherwise only its name is the same.


class Identification:
    def __init__(
        self, held: LockedBook, bases: Bases, manuscript: Manuscript, options: UpdateOptions
    ) -> None:
        self._held, self.bases, self.options = held, bases, options
        self.manuscript = manuscript
        self.matches: dict[str, Match] = {}  # By the path of the import's source.

    async def run(self) -> None:
        if not self.bases.sources:
            return
        self.matches = await self._match()
        if self._is_another_folder():
            self.manuscript = self.manuscript.in_its_folder()
            self.matches = await self._match()
        if await self._were_deleted_by_caller():
            self.matches = {}  # They mean to start again.

    def earlier(self, source: Converted) -> EarlierSource | None:
        match = self.matches.get(source.path)
        return match.earlier if match and match.verdict is not Verdict.OTHER else None

    def left_whole(self) -> set[str]:
        """The names of the sources that were split last time, and have not been now."""
        return {
            source.source
            for source in self.manuscript.sources
            if (earlier := self.earlier(source)) and earlier.last.is_split and not source.is_split
        }

    async def _match(self) -> dict[str, Match]:
        known = self.bases.sources.values()
        chapters = {file.path for one in known if one.has_chapters for file in one.files.values()}
        # A file at the very path of a chapter comes from an export, and is no copy of the whole.
        exported = chapters - {one.path for one in known}
        sources = {one.path: one for one in self.manuscript.sources if one.path not in exported}
        arrived = {path: source.text for path, source in sources.items()}
        wanted = await asyncio.to_thread(features_of, arrived.values())
        by_name = {without_version(path): path for path in arrived}

        def name_in_import(earlier: EarlierSource) -> str:
            is_there = earlier.path in arrived
            return earlier.path if is_there else by_name.get(without_version(earlier.path), "")

        copies = await self._closest(filter(name_in_import, known), wanted, self.bases.texts)
        if {
            copy.source.path for copy in copies.values() if copy.share >= RELATED
        } != arrived.keys():
            others = [
                one
                for one in known
                if one.id not in copies
                and (
                    one.has_chapters
                    or chapters.isdisjoint(file.path for file in one.files.values())
                )
            ]
            copies |= await self._renamed(others, wanted)
        texts = {
            key: Version(name_in_import(copy.source) or copy.source.path, copy.text)
            for key, copy in copies.items()
        }
        least = RELATED if self.options.prune else SAME_DOCUMENT
        found = await asyncio.to_thread(recognise, texts, arrived, least)
        return await asyncio.to_thread(
            self._judged, {path: (sources[path], copies[key]) for key, path in found.items()}
        )

    async def _closest(
        self, sources: Iterable[EarlierSource], wanted: Shingles, texts: Texts
    ) -> dict[str, Copy]:
        """By each source's token, the latest first."""
        sources = sorted(sources, key=lambda source: source.last.id, reverse=True)
        copies = [(source, copy) for source in sources for copy in source.copies()]
        await texts.load(one for _, copy in copies for one in copy)
        given = [
            "\n".join([await self.bases.to_recognise(one, texts) for one in copy])
            for _, copy in copies
        ]
        shares = await asyncio.to_thread(list, (share_among(text, wanted) for text in given))
        best: dict[str, Copy] = {}
        for (source, _), text, share in zip(copies, given, shares, strict=True):
            if source.id not in best or share > best[source.id].share:
                best[source.id] = Copy(source, text, share)
        return best

    async def _renamed(self, sources: list[EarlierSource], wanted: Shingles) -> dict[str, Copy]:
        """Those that the import may have under another name. A few are in memory at a time."""
        keys = [content_key(file) for source in sources for file in source.files.values()]
        sizes, found = await open_sizes(self._held.tx, keys), dict[str, Copy]()

        def size_of(source: EarlierSource) -> int:
            return sum(sizes.get(content_key(file), 0) for file in source.files.values())

        for batch in in_batches(sources, size_of):
            copies = await self._closest(batch, wanted, Texts(self._held.tx))
            found |= {key: copy for key, copy in copies.items() if copy.share >= RELATED}
        return found

    def _judged(self, pairs: Mapping[str, tuple[Converted, Copy]]) -> dict[str, Match]:
        related = {path: is_related(copy.text, one.text) for path, (one, copy) in pairs.items()}
        are_most_related = 2 * sum(related.values()) >= len(related)
        return {
            path: Match(
                copy.source,
                self._by_name(source, copy, are_most_related)
                if not related[path]
                else self._by_text(source, copy),
                related[path],
            )
            for path, (source, copy) in pairs.items()
        }

    def _by_name(self, source: Converted, copy: Copy, are_most_related: bool) -> Verdict:
        """For a source that has an earlier one's name, and none of its text."""
        folders = self.manuscript.folder, copy.source.last.folder
        if self.options.separate or source.path != copy.source.path:
            return Verdict.OTHER
        is_from_elsewhere = all(folders) and folders[0] != folders[1]
        is_long = len(copy.text) >= LONG_ENOUGH_TO_TELL
        if not self.options.prune and (is_from_elsewhere or (is_long and not are_most_related)):
            return Verdict.IN_DOUBT
        return Verdict.SAME

    def _by_text(self, source: Converted, copy: Copy) -> Verdict:
        """For a source that has much of an earlier one's text."""
        earlier, old, new = copy.source, copy.source.path, source.path
        if old != new and self.options.separate:
            return Verdict.OTHER
        if self.options.prune or without_version(old) == without_version(new):
            return Verdict.SAME
        if earlier.has_chapters:
            return Verdict.SAME if copy.share >= MOST_OF_A_BOOK else Verdict.IN_DOUBT
        if name_their_texts((old, new), (copy.text, source.text)):
            return Verdict.OTHER
        is_marked = any(file.marked for file in earlier.files.values())
        if self.manuscript.folder and self.manuscript.folder == earlier.last.folder:
            return Verdict.SAME  # The old name has gone from that folder.
        if not len(shingles(copy.text[:1000])):  # So few words may be the same by chance.
            return Verdict.SAME if is_marked and copy.text == source.text else Verdict.OTHER
        if (is_marked or are_in_a_series(old, new)) and not has_all_of(source.text, copy.text):
            return Verdict.IN_DOUBT
        return Verdict.SAME

    def _is_another_folder(self) -> bool:
        """Whether its files only have the names of another folder's, as two parts of a book may."""
        folder, paths = self.manuscript.folder, {one.path for one in self.manuscript.sources}
        related = {match.earlier for match in self.matches.values() if match.is_related}
        in_the_way = [
            source.last.folder
            for source in self.bases.sources.values()
            if source.path in paths
            and source not in related
            and source.last.folder not in ("", folder)
            and any(file.until is None and not file.marked for file in source.files.values())
        ]
        others = set(in_the_way)
        shared = sum(source.last.folder in others for source in related)
        return bool(folder) and not self.options.prune and len(in_the_way) > shared

    async def _were_deleted_by_caller(self) -> bool:
        """Whether the caller has deleted, in the book, every file that the import is a copy of."""
        sources = filter(None, map(self.earlier, self.manuscript.sources))
        ends = {file.until for source in sources for file in source.files.values()}
        if None in ends or not ends:
            return False
        authors = select(Commit.author_id).filter_by(book_id=self._held.book.id)
        found = await self._held.tx.scalars(authors.where(Commit.number.in_(ends)))
        return set(found) == {self._held.permissions.caller.user_id}
