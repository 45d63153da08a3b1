"""Matches each uploaded document (a "source") to an earlier import, and its files to the book's.

Text similarity decides whether a source is a newer copy of an earlier document. If the text is
inconclusive, the file names decide. If both are inconclusive, the source is "in doubt", and the
caller must choose what happens to it.
"""

import asyncio
import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select

from models.books import Commit, FileVersion
from services.books.contents import content_key, in_batches, open_sizes, open_texts_in_batches
from services.books.locking import LockedBook
from services.errors import Message
from services.importing.bases import Bases, ContentCache, EarlierSource
from services.importing.manuscript import (
    Converted,
    Manuscript,
    UpdateOptions,
    are_in_a_series,
    are_named_for_their_texts,
    without_extension,
    without_version,
)
from services.importing.placing import Placed, chapter_places, within_folder
from services.reasons import Reason
from services.text.conflicts import Side
from services.text.paths import extension
from services.text.recognition import (
    RELATED,
    SAME_DOCUMENT,
    Coverage,
    Shingles,
    Version,
    features_of,
    has_all_of,
    is_related,
    recognise,
    share_among,
    shingles,
)

LONG_ENOUGH_TO_TELL = 200  # A shorter text may share nothing with its own next version.
# A renamed copy with less than this share of the earlier text may be only an excerpt.
MOST_OF_A_BOOK = 0.75

# If the book already has this share of a new document, importing it would duplicate text.
NEARLY_ALL = 0.9


class MatchVerdict(enum.Enum):
    SAME = enum.auto()
    OTHER = enum.auto()
    IN_DOUBT = enum.auto()


class Copy(NamedTuple):
    """The version of a previously imported document that is most similar to the new upload."""

    source: EarlierSource
    text: str
    share: float  # The share of `text` that the new upload contains.


class SourceMatch(NamedTuple):
    earlier: EarlierSource
    verdict: MatchVerdict
    is_related: bool  # True if the texts are similar, and False if only the names match.


class Identification:
    """Decides which of an import's sources are newer copies of earlier ones."""

    def __init__(
        self, held: LockedBook, bases: Bases, manuscript: Manuscript, options: UpdateOptions
    ) -> None:
        self._held, self.bases, self.options = held, bases, options
        self.manuscript = manuscript
        self.matches: dict[str, SourceMatch] = {}  # By the path of the import's source.

    async def run(self) -> None:
        if not self.bases.sources:
            return
        self.matches = await self._match()
        if self._is_another_folder():
            self.manuscript = self.manuscript.in_its_folder()
            self.matches = await self._match()
        if await self._were_deleted_by_caller():
            # The caller deleted the earlier files, so import the documents as new.
            self.matches = {}

    def earlier(self, source: Converted) -> EarlierSource | None:
        match = self.matches.get(source.path)
        return match.earlier if match and match.verdict is not MatchVerdict.OTHER else None

    def needing_split(self) -> set[str]:
        """Return the names of the documents that were split into chapters last time but not now."""
        return {
            source.source
            for source in self.manuscript.sources
            if (earlier := self.earlier(source)) and earlier.last.is_split and not source.is_split
        }

    async def _match(self) -> dict[str, SourceMatch]:
        known = self.bases.sources.values()
        chapters = {file.path for one in known if one.has_chapters for file in one.files.values()}
        # An upload at exactly a chapter's path is an exported chapter, not a copy of the whole
        # document.
        exported = chapters - {one.path for one in known}
        sources = {one.path: one for one in self.manuscript.sources if one.path not in exported}
        arrived = {path: source.text for path, source in sources.items()}
        wanted = await asyncio.to_thread(features_of, arrived.values())
        by_name = {without_version(path): path for path in arrived}

        def name_in_import(earlier: EarlierSource) -> str:
            is_there = earlier.path in arrived
            return earlier.path if is_there else by_name.get(without_version(earlier.path), "")

        copies = await self._closest_copies(filter(name_in_import, known), wanted, self.bases.texts)
        found_by_name = {copy.source.path for copy in copies.values() if copy.share >= RELATED}
        if found_by_name != arrived.keys():
            others = [
                one
                for one in known
                if one.id not in copies
                and (
                    one.has_chapters
                    or chapters.isdisjoint(file.path for file in one.files.values())
                )
            ]
            copies |= await self._renamed_copies(others, wanted)
        texts = {
            key: Version(name_in_import(copy.source) or copy.source.path, copy.text)
            for key, copy in copies.items()
        }
        least = RELATED if self.options.prune else SAME_DOCUMENT
        found = await asyncio.to_thread(recognise, texts, arrived, least)
        return await asyncio.to_thread(
            self._judge_all, {path: (sources[path], copies[key]) for key, path in found.items()}
        )

    async def _closest_copies(
        self, sources: Iterable[EarlierSource], wanted: Shingles, texts: ContentCache
    ) -> dict[str, Copy]:
        """Find the version of each earlier document that is most similar to the upload.

        The result is keyed by source id, with the most recently imported document first.
        """
        sources = sorted(sources, key=lambda source: source.last.id, reverse=True)
        copies = [(source, copy) for source in sources for copy in source.copies()]
        await texts.load(one for _, copy in copies for one in copy)
        given = [
            "\n".join([await self.bases.text_to_match(one, texts) for one in copy])
            for _, copy in copies
        ]
        shares = await asyncio.to_thread(list, (share_among(text, wanted) for text in given))
        best: dict[str, Copy] = {}
        for (source, _), text, share in zip(copies, given, shares, strict=True):
            if source.id not in best or share > best[source.id].share:
                best[source.id] = Copy(source, text, share)
        return best

    async def _renamed_copies(
        self, sources: list[EarlierSource], wanted: Shingles
    ) -> dict[str, Copy]:
        """Find the earlier documents that the upload may contain under another name.

        Their texts are read in batches, to limit memory use.
        """
        keys = [content_key(file) for source in sources for file in source.files.values()]
        sizes, found = await open_sizes(self._held.tx, keys), dict[str, Copy]()

        def size_of(source: EarlierSource) -> int:
            return sum(sizes.get(content_key(file), 0) for file in source.files.values())

        for batch in in_batches(sources, size_of):
            copies = await self._closest_copies(batch, wanted, ContentCache(self._held.tx))
            found |= {key: copy for key, copy in copies.items() if copy.share >= RELATED}
        return found

    def _judge_all(self, pairs: Mapping[str, tuple[Converted, Copy]]) -> dict[str, SourceMatch]:
        related = {path: is_related(copy.text, one.text) for path, (one, copy) in pairs.items()}
        are_most_related = 2 * sum(related.values()) >= len(related)
        return {
            path: SourceMatch(
                copy.source,
                self._judge_by_name(source, copy, are_most_related)
                if not related[path]
                else self._judge_by_text(source, copy),
                related[path],
            )
            for path, (source, copy) in pairs.items()
        }

    def _judge_by_name(self, source: Converted, copy: Copy, are_most_related: bool) -> MatchVerdict:
        """Decide whether an upload is a newer copy of a document that has only the same name."""
        folders = self.manuscript.folder, copy.source.last.folder
        if self.options.separate or source.path != copy.source.path:
            return MatchVerdict.OTHER
        is_from_elsewhere = all(folders) and folders[0] != folders[1]
        is_long = len(copy.text) >= LONG_ENOUGH_TO_TELL
        if not self.options.prune and (is_from_elsewhere or (is_long and not are_most_related)):
            return MatchVerdict.IN_DOUBT
        return MatchVerdict.SAME

    def _judge_by_text(self, source: Converted, copy: Copy) -> MatchVerdict:
        """Decide whether an upload is a newer copy of a document whose text it resembles."""
        earlier, old, new = copy.source, copy.source.path, source.path
        if old != new and self.options.separate:
            return MatchVerdict.OTHER
        if self.options.prune or without_version(old) == without_version(new):
            return MatchVerdict.SAME
        if earlier.has_chapters:
            return MatchVerdict.SAME if copy.share >= MOST_OF_A_BOOK else MatchVerdict.IN_DOUBT
        if are_named_for_their_texts((old, new), (copy.text, source.text)):
            return MatchVerdict.OTHER
        is_marked = any(file.marked for file in earlier.files.values())
        if self.manuscript.folder and self.manuscript.folder == earlier.last.folder:
            # The folder is the same and the old name is gone, so the file was renamed.
            return MatchVerdict.SAME
        if not len(shingles(copy.text[:1000])):  # So few words may be the same by chance.
            return (
                MatchVerdict.SAME if is_marked and copy.text == source.text else MatchVerdict.OTHER
            )
        if (is_marked or are_in_a_series(old, new)) and not has_all_of(source.text, copy.text):
            return MatchVerdict.IN_DOUBT
        return MatchVerdict.SAME

    def _is_another_folder(self) -> bool:
        """Say whether the upload is a different folder that reuses an earlier folder's file names.

        For example, two volumes of a novel may each have a `01.md`.
        """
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
        """Say whether the caller has deleted every file that the import is a copy of."""
        sources = filter(None, map(self.earlier, self.manuscript.sources))
        ends = {file.until for source in sources for file in source.files.values()}
        if None in ends or not ends:
            return False
        authors = select(Commit.author_id).filter_by(book_id=self._held.book.id)
        found = await self._held.tx.scalars(authors.where(Commit.number.in_(ends)))
        return set(found) == {self._held.permissions.caller.user_id}


@dataclass
class Part:
    """One file of an import."""

    source: Converted
    path: str  # As the import gives it.
    target: str  # Where it belongs in the book.
    file: FileVersion | None = None  # The matching file in the book, which may have been deleted.
    # The earlier document that `file` was imported from, if any.
    earlier: EarlierSource | None = None

    @property
    def text(self) -> str:
        return self.source.files[self.path]


class Pairing:
    """Pairs each file of an import with a file in the book, and chooses its path in the book."""

    def __init__(self, held: LockedBook, identified: Identification) -> None:
        self._held, self.identified = held, identified
        self._bases, self._options = identified.bases, identified.options
        # `parts`, `wholes` and `doubts` are keyed by the uploaded document's path.
        self.parts: dict[str, list[Part]] = {}
        # Book files that this import replaces with chapters.
        self.wholes: dict[str, FileVersion] = {}
        self.doubts: dict[str, Message] = {}  # Why each source that is in doubt was held back.
        # The book's files that this import omits, each with the document it was imported from.
        self.lacking: dict[FileVersion, EarlierSource | None] = {}
        # The book's files that are already paired. Two uploads can match the same file, because an
        # exported chapter also counts as a document of its own.
        self._paired: set[FileVersion] = set()

    async def run(self) -> None:
        for source in self.identified.manuscript.sources:
            parts = {path: Part(source, path, path) for path in source.files}
            match = self.identified.matches.get(source.path)
            if match and match.verdict is MatchVerdict.IN_DOUBT:
                why = Message.of(Reason.MAY_BE_ANOTHER, path=source.source, old=match.earlier.path)
                if match.earlier.path == source.path:
                    why = Message.of(Reason.NO_COMMON_BASE, path=source.source)
                if self._is_held_back(source, why):
                    continue
            if earlier := self.identified.earlier(source):
                await self._pair_within(source, earlier, parts)
            self.parts[source.path] = list(parts.values())
        self.lacking = {file: one for file, one in self.lacking.items() if file not in self._paired}
        await self._pair_by_path()
        await self._hold_back_repeats()

    def all_parts(self) -> list[Part]:
        return [part for parts in self.parts.values() for part in parts]

    def _is_held_back(self, source: Converted, why: Message) -> bool:
        """Hold back `source` for the reason `why` and return True, unless `prefer` is SOURCE."""
        if self._options.prefer is not Side.SOURCE:
            self.doubts[source.path] = why
        return source.path in self.doubts

    async def _pair_within(
        self, source: Converted, earlier: EarlierSource, parts: dict[str, Part]
    ) -> None:
        whole = earlier.files[earlier.last.file_id]
        if earlier.has_chapters:
            found = await self._pair_chapters(source, earlier)
        elif whole in self._paired:
            return
        elif source.has_chapters:
            self.wholes[source.path] = whole
            self._paired.add(whole)
            return
        else:
            found = {whole.file_id: source.path}
        for file_id, file in earlier.files.items():
            if file_id not in found:
                self.lacking[file] = earlier
            elif file not in self._paired:
                parts[found[file_id]].file, parts[found[file_id]].earlier = file, earlier
                self._paired.add(file)
        self._place(source, earlier, parts)

    async def _pair_chapters(self, source: Converted, earlier: EarlierSource) -> dict[str, str]:
        """Map the file ids of the earlier chapters to the paths of the uploaded chapters.

        Chapters are paired by similar text. A completely rewritten chapter is paired by the number
        that it had in the caller's last import.
        """
        top, known, texts = without_extension(source.path), {}, self._bases.texts
        await texts.load(map(earlier.own_or_last, earlier.files))
        for file_id, file in earlier.files.items():
            given = earlier.own_or_last(file_id)
            text = await self._bases.text_to_match(given, texts)
            is_own = earlier.own(file_id) and file_id not in earlier.removed
            has_number = file.until is None and (is_own or not text)
            known[file_id] = Version(
                f"{top}/{within_folder(given)}" if has_number else file_id, text
            )
        return await asyncio.to_thread(recognise, known, source.files)

    def _place(self, source: Converted, earlier: EarlierSource, parts: dict[str, Part]) -> None:
        known = {
            path: Placed(part.file.path, earlier.own_or_last(part.file.file_id))
            for path, part in parts.items()
            if part.file
        }
        # A document imported alone keeps its path in the book, even if the upload has a new name.
        stays = len(self.identified.manuscript.sources) == 1 and not self._options.prune
        places = {}
        if source.has_chapters and self.has_withheld(earlier):
            # Keep the current paths, since chapters cannot be renumbered around a withheld file.
            places = {path: placed.path for path, placed in known.items()}
        elif source.has_chapters:
            places = chapter_places(source, known, stays=stays or source.path == earlier.path)
        elif not earlier.has_chapters:
            present, given = known[source.path]
            is_renamed_in_book = present != given.path and not self._options.prune
            stays = stays or is_renamed_in_book or source.path == given.path
            if stays and extension(source.path) == extension(given.path):
                places = {source.path: present}
        for path, target in places.items():
            parts[path].target = target

    def has_withheld(self, earlier: EarlierSource) -> bool:
        """Say whether the source has a confidential file that the caller may not read."""
        marked = (file.marked and file.until is None for file in earlier.files.values())
        return not self._held.permissions.handles_confidential and any(marked)

    def _unclaimed(self) -> dict[str, FileVersion]:
        """Return by path the book's files that the import has not accounted for so far."""
        claimed = {part.file for part in self.all_parts()} | {*self.lacking, *self.wholes.values()}
        for path in self.doubts.keys() & self.identified.matches.keys():
            claimed.update(self.identified.matches[path].earlier.files.values())
        return {file.path: file for file in self._bases.present if file not in claimed}

    async def _pair_by_path(self) -> None:
        """Pair each remaining upload with the book's file at the same path.

        With `prune`, an upload may also be paired with a similar file at any other path.
        """
        files, texts, prune = self._unclaimed(), self._bases.texts, self._options.prune
        for path, (first, *_) in self.parts.items():
            if first.source.has_chapters and path in files and path not in self.identified.matches:
                old = await texts.of(files[path]) or ""
                if await asyncio.to_thread(is_related, old, first.source.text):
                    self.wholes[path] = files.pop(path)
        unpaired = (part for part in self.all_parts() if part.file is None)
        left = {part.target: part for part in unpaired if part.source.path not in self.wholes}
        others = [file for path, file in files.items() if left and (prune or path in left)]
        await texts.load(others)
        known = {file.path: Version(file.path, await texts.of(file) or "") for file in others}
        arrived = {path: part.text for path, part in left.items()}
        for was, path in (await asyncio.to_thread(recognise, known, arrived)).items():
            part, old = left[path], known[was].text
            # Chapters get renumbered, so a chapter must match by text as well as by path.
            needs_text = old and (part.source.has_chapters or self._options.separate)
            if not needs_text or await asyncio.to_thread(is_related, old, part.text):
                part.file = files.pop(was)
        # If another file is being renamed to a file's path, the displaced file counts as omitted
        # from the import.
        moved_to = {
            one.target for one in self.all_parts() if one.file and not one.source.has_chapters
        }
        sources = {file: one for one in self._bases.sources.values() for file in one.files.values()}
        self.lacking |= {
            file: sources.get(file) for path, file in files.items() if prune or path in moved_to
        }

    async def _hold_back_repeats(self) -> None:
        """Hold back each new document whose text the book has already, in other files."""
        new = [
            parts[0].source
            for path, parts in self.parts.items()
            if path not in self.identified.matches
            and path not in self.wholes
            and not any(part.file for part in parts)
            and len(parts[0].source.text) >= LONG_ENOUGH_TO_TELL
        ]
        keys = list(map(content_key, self._unclaimed().values()))
        if not new or not keys or self._options.separate:
            return
        coverage = await asyncio.to_thread(Coverage, [source.text for source in new])
        async for batch in open_texts_in_batches(self._held.tx, keys):
            await asyncio.to_thread(coverage.add, batch)
        for source, share in zip(new, coverage.shares(), strict=True):
            why = Message.of(Reason.ALREADY_IN_BOOK, path=source.source)
            if share >= NEARLY_ALL and self._is_held_back(source, why):
                del self.parts[source.path]
