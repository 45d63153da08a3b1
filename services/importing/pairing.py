"""Works out which of a book's files each part of an import is, and where it belongs."""

import asyncio
from dataclasses import dataclass

from models.books import FileVersion
from services.books.contents import content_key, open_texts_in_batches
from services.books.locking import LockedBook
from services.importing.bases import EarlierSource
from services.importing.identifying import LONG_ENOUGH_TO_TELL, Identification, Verdict
from services.importing.manuscript import Converted
from services.importing.naming import without_extension
from services.importing.placing import Placed, chapter_places, within_folder
from services.messages import Message
from services.reasons import Reason
from services.text.paths import extension
from services.text.recognition import Coverage, Version, is_related, recognise
from services.text.reconciling import Side

NEARLY_ALL = 0.9  # A new document of which the book has this much would double its text.


@dataclass
class Part:
    """One file of an import."""

    source: Converted
    path: str  # As the import gives it.
    target: str  # Where it belongs in the book.
    file: FileVersion | None = None  # The book's file that it is, which may have been deleted.
    earlier: EarlierSource | None = None  # The source that gave that file before, if one did.

    @property
    def text(self) -> str:
        return self.source.files[self.path]


class Pairing:
    def __init__(self, held: LockedBook, identified: Identification) -> None:
        self._held, self.identified = held, identified
        self._bases, self._options = identified.bases, identified.options
        self.parts: dict[str, list[Part]] = {}  # By their source's path, like the next two.
        self.wholes: dict[str, FileVersion] = {}  # Files that were whole, and are now split.
        self.doubts: dict[str, Message] = {}  # What the caller has to settle, unless they have.
        # The files that the import no longer has, each with the source that gave it.
        self.lacking: dict[FileVersion, EarlierSource | None] = {}
        # An exported chapter is a source of its own too, so two sources may ask for one file.
        self._paired: set[FileVersion] = set()

    async def run(self) -> None:
        for source in self.identified.manuscript.sources:
            parts = {path: Part(source, path, path) for path in source.files}
            match = self.identified.matches.get(source.path)
            if match and match.verdict is Verdict.IN_DOUBT:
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
        """Preferring the source takes it in spite of the doubt."""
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
        """By their text. A rewritten one goes by its number in the caller's own last copy."""
        top, known, texts = without_extension(source.path), {}, self._bases.texts
        await texts.load(map(earlier.own_or_last, earlier.files))
        for file_id, file in earlier.files.items():
            given = earlier.own_or_last(file_id)
            text = await self._bases.to_recognise(given, texts)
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
        # A lone document stays where the book has it, whatever its newer copy is called.
        stays = len(self.identified.manuscript.sources) == 1 and not self._options.prune
        places = {}
        if source.has_chapters and self.has_withheld(earlier):
            places = {path: placed.path for path, placed in known.items()}  # None can move past it.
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
        marked = (file.marked and file.until is None for file in earlier.files.values())
        return not self._held.permissions.handles_confidential and any(marked)

    def _unclaimed(self) -> dict[str, FileVersion]:
        """The book's files that the import has said nothing about so far, by path."""
        claimed = {part.file for part in self.all_parts()} | {*self.lacking, *self.wholes.values()}
        for path in self.doubts.keys() & self.identified.matches.keys():
            claimed.update(self.identified.matches[path].earlier.files.values())
        return {file.path: file for file in self._bases.present if file not in claimed}

    async def _pair_by_path(self) -> None:
        """Pairs the rest with the files at their paths; or with any, if it is the whole book."""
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
            # A chapter's number says nothing of which chapter it is.
            needs_text = old and (part.source.has_chapters or self._options.separate)
            if not needs_text or await asyncio.to_thread(is_related, old, part.text):
                part.file = files.pop(was)
        # A file whose name has passed to another one is no longer in the import.
        moved_to = {
            one.target for one in self.all_parts() if one.file and not one.source.has_chapters
        }
        sources = {file: one for one in self._bases.sources.values() for file in one.files.values()}
        self.lacking |= {
            file: sources.get(file) for path, file in files.items() if prune or path in moved_to
        }

    async def _hold_back_repeats(self) -> None:
        """A new document whose text the book has already, in other files, would double it."""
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
