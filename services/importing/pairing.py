"""Works out which of a book's files each part of an import is, and where it belongs."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from models.books import Commit, FileVersion, ImportedFile
from services.books.contents import content_key, in_batches, open_sizes
from services.books.locking import LockedBook
from services.importing.bases import Bases, EarlierSource
from services.importing.manuscript import Converted, Manuscript, UpdateOptions
from services.importing.naming import without_extension
from services.text.paths import extension
from services.text.recognition import (
    RELATED,
    SAME_DOCUMENT,
    Version,
    features,
    is_related,
    mostly_among,
    recognise,
)
from services.text.shingles import shingles

LONG_ENOUGH_TO_TELL = 200  # A shorter text may share nothing with its own next version.
NUMBERED = re.compile(r"\d{3,}(?: \(\d+\))?\.\w+")  # The name of a chapter.


@dataclass
class Part:
    """One file of an import."""

    source: Converted
    path: str  # As the import gives it.
    target: str  # Where it belongs in the book.
    file: FileVersion | None = None  # The book's file that it is, which may have been deleted.
    is_in_doubt: bool = False  # It has that file's name, but may be another document.

    @property
    def text(self) -> str:
        return self.source.files[self.path]


class Pairing:
    """First each source is recognised among the earlier ones, and then its chapters."""

    def __init__(
        self, held: LockedBook, bases: Bases, manuscript: Manuscript, options: UpdateOptions
    ) -> None:
        self._held, self.bases, self.options = held, bases, options
        self.manuscript = manuscript
        self.earlier: dict[str, EarlierSource] = {}  # By the path of the source that it is now.
        self.parts: list[Part] = []
        self.wholes: dict[str, FileVersion] = {}  # Files that are now split, by the source's path.
        self.lacking: list[FileVersion] = []  # Files that the import no longer has.
        self._related: set[str] = set()  # The sources that were recognised by their text.

    async def recognise_sources(self) -> None:
        await self._recognise()
        if self._is_another_folder():
            self.manuscript = self.manuscript.in_its_folder()
            await self._recognise()
        if await self._were_deleted_by_caller(self.earlier.values()):
            self.earlier = {}  # They mean to start again.

    def left_whole(self) -> set[str]:
        """The names of the sources that were split last time, and have not been now."""
        return {
            source.source
            for source in self.manuscript.sources
            if (earlier := self.earlier.get(source.path))
            and earlier.last.is_split
            and not source.is_split
        }

    async def pair_files(self) -> None:
        for source in self.manuscript.sources:
            parts = {path: Part(source, path, path) for path in source.files}
            if earlier := self.earlier.get(source.path):
                await self._pair_within(source, earlier, parts)
            self.parts += parts.values()
        await self._pair_the_rest()
        self._give_up_places()

    async def _recognise(self) -> None:
        arrived = {source.path: source.text for source in self.manuscript.sources}
        known = self.bases.sources
        chapters = {one.path for source in known.values() for one in source.files.values()}
        chapters -= {source.path for source in known.values()}
        # A file with the very path of a chapter is that chapter, as in an export.
        arrived = {path: text for path, text in arrived.items() if path not in chapters}
        texts = await self._texts_of(one for one in known.values() if one.path in arrived)
        if self.options.separate:
            found = {key: known[key].path for key in texts}
        else:
            settled = await asyncio.to_thread(_related_paths, texts, arrived)
            unknown = [text for path, text in arrived.items() if path not in settled]
            texts |= await self._texts_like(unknown, known.keys() - texts.keys())
            least = RELATED if self.options.prune else SAME_DOCUMENT
            found = await asyncio.to_thread(recognise, texts, arrived, least)
        self.earlier = {path: known[key] for key, path in found.items()}
        paired = {key: Version(path, texts[key].text) for key, path in found.items()}
        self._related = await asyncio.to_thread(_related_paths, paired, arrived)

    async def _texts_of(self, sources: Iterable[EarlierSource]) -> dict[str, Version]:
        """By the source's token, the latest first."""
        sources = sorted(sources, key=lambda source: source.last.id, reverse=True)
        await self.bases.read_last(one for source in sources for one in source.files.values())
        return {
            source.last.source_id: Version(source.path, self.bases.whole_text(source))
            for source in sources
        }

    async def _texts_like(self, texts: list[str], tokens: Iterable[str]) -> dict[str, Version]:
        """Of the earlier sources that share much with these. The book is read a part at a time."""
        if not texts:
            return {}
        wanted = await asyncio.to_thread(lambda: np.concatenate(list(map(features, texts))))
        sources = [self.bases.sources[token] for token in sorted(tokens)]
        keys = [content_key(one) for source in sources for one in source.files.values()]
        sizes, found = await open_sizes(self._held.tx, keys), {}
        for batch in in_batches(
            sources,
            lambda source: sum(sizes.get(content_key(one), 0) for one in source.files.values()),
        ):
            read = await self._texts_of(batch)
            alike = await asyncio.to_thread(mostly_among, read, wanted)
            for source in batch:
                token = source.last.source_id
                if token in alike and self._may_be_renamed(source, read[token].text):
                    found[token] = read[token]
                else:
                    self.bases.drop_texts(source.files.values())
        return found

    def _may_be_renamed(self, source: EarlierSource, text: str) -> bool:
        """Two files may share a few words by chance, so those need another sign."""
        is_same_folder = (
            bool(self.manuscript.folder) and source.last.folder == self.manuscript.folder
        )
        is_marked = any(one.marked for one in self._versions_of(source))
        return self.options.prune or is_same_folder or is_marked or len(shingles(text[:1000])) > 0

    def _is_another_folder(self) -> bool:
        """Whether its files only have the names of another folder's, as two parts of a book may."""
        folder, paths = self.manuscript.folder, {one.path for one in self.manuscript.sources}
        related = [self.earlier[path] for path in self._related]
        tokens = {source.last.source_id for source in related}
        in_the_way = [
            source.last.folder
            for token, source in self.bases.sources.items()
            if source.path in paths
            and token not in tokens
            and source.last.folder not in ("", folder)
            and any(one.until is None and not one.marked for one in self._versions_of(source))
        ]
        others = set(in_the_way)
        shared = sum(source.last.folder in others for source in related)
        return bool(folder) and not self.options.prune and len(in_the_way) > shared

    async def _were_deleted_by_caller(self, sources: Iterable[EarlierSource]) -> bool:
        ends = {one.until for source in sources for one in self._versions_of(source)}
        if None in ends or not ends:
            return False
        authors = select(Commit.author_id).filter_by(book_id=self._held.book.id)
        found = await self._held.tx.scalars(authors.where(Commit.number.in_(ends)))
        return set(found) == {self._held.permissions.caller.user_id}

    def _versions_of(self, source: EarlierSource) -> list[FileVersion]:
        return [self.bases.versions[file_id] for file_id in source.files]

    async def _pair_within(
        self, source: Converted, earlier: EarlierSource, parts: dict[str, Part]
    ) -> None:
        was_whole = earlier.last.path == earlier.path
        if was_whole and source.has_chapters:
            self.wholes[source.path] = self.bases.versions[earlier.last.file_id]
            found = {}
        elif was_whole:
            found = {earlier.last.file_id: source.path}
        else:
            # The source's folder may have another name now, so chapters go by the rest of the path.
            top = without_extension(source.path)
            known = {
                file_id: Version(f"{top}/{_within(one)}", self.bases.last_text(one))
                for file_id, one in earlier.files.items()
            }
            found = await asyncio.to_thread(recognise, known, source.files)
        for file_id, path in found.items():
            parts[path].file = self.bases.versions[file_id]
            parts[path].is_in_doubt = self._is_in_doubt(earlier)
        whole = self.wholes.get(source.path)
        self.lacking += [
            one
            for one in self._versions_of(earlier)
            if one.file_id not in found and one is not whole
        ]
        if source.has_chapters:
            self._place_chapters(source, earlier, list(parts.values()))
        elif was_whole:
            self._place_file(parts[source.path])

    def _is_in_doubt(self, earlier: EarlierSource) -> bool:
        """When nothing but a name says that the import is a newer copy."""
        folders = self.manuscript.folder, earlier.last.folder
        if self._related or self.options.prune:
            return False
        if all(folders):
            return folders[0] != folders[1]
        return len(self.bases.whole_text(earlier)) >= LONG_ENOUGH_TO_TELL

    @property
    def _keeps_place(self) -> bool:
        """A lone document stays where the book has it, whatever its newer copy is called."""
        return len(self.manuscript.sources) == 1 and not self.options.prune

    def _place_file(self, part: Part) -> None:
        assert part.file
        present = part.file.path
        given = self.bases.own(part.file.file_id) or self.bases.imports_of(part.file.file_id)[-1]
        is_renamed_in_book = present != given.path and not self.options.prune
        stays = self._keeps_place or is_renamed_in_book or part.path == given.path
        if stays and (extension(part.path) == extension(given.path)):
            part.target = present

    def _place_chapters(self, source: Converted, earlier: EarlierSource, parts: list[Part]) -> None:
        """They take the source's numbers, in the folder where the book has them."""
        top = without_extension(source.path)
        paired = [
            (
                part,
                part.file.path,
                self.bases.own(part.file.file_id) or earlier.files[part.file.file_id],
            )
            for part in parts
            if part.file
        ]
        folders = Counter(
            present.rsplit("/", _within(given).count("/") + 1)[0]
            for _, present, given in paired
            if "/" in present
        )
        stays = self._keeps_place or top == without_extension(earlier.path)
        folder = max(folders, key=folders.__getitem__) if stays and folders else top
        for part in parts:
            part.target = folder + part.path.removeprefix(top)
        for part, present, given in paired:
            has_own_name = present != given.path and not NUMBERED.fullmatch(
                present.rpartition("/")[2]
            )
            if has_own_name or (stays and part.path == f"{top}/{_within(given)}"):
                part.target = present

    async def _pair_the_rest(self) -> None:
        """With the files that are at their paths; or with any, for an import of the whole book."""
        taken = {part.file.file_id for part in self.parts if part.file}
        taken |= {one.file_id for one in (*self.lacking, *self.wholes.values())}
        left = {part.target: part for part in self.parts if part.file is None}
        others = {
            file_id: one
            for file_id, one in self.bases.versions.items()
            if one.until is None
            and file_id not in taken
            and (self.options.prune or one.path in left)
        }
        await self.bases.read(others.values() if left else ())
        known = {
            file_id: Version(one.path, self.bases.text(one) or "")
            for file_id, one in (others.items() if left else ())
        }
        arrived = {path: part.text for path, part in left.items()}
        for file_id, path in (await asyncio.to_thread(recognise, known, arrived)).items():
            part, old = left[path], known[file_id].text
            # A chapter's number says nothing of which chapter it is.
            if not (part.source.has_chapters and old) or await asyncio.to_thread(
                is_related, old, part.text
            ):
                part.file = others.pop(file_id)
        self.lacking += others.values() if self.options.prune else ()

    def _give_up_places(self) -> None:
        """A file whose name has passed to another one is no longer in the import."""
        paired = {part.file.file_id for part in self.parts if part.file}
        paired |= {one.file_id for one in (*self.lacking, *self.wholes.values())}
        taken = {part.target for part in self.parts if part.file and not part.source.has_chapters}
        self.lacking += [
            one
            for file_id, one in self.bases.versions.items()
            if one.until is None and one.path in taken and file_id not in paired
        ]


def _within(chapter: ImportedFile) -> str:
    """Its path within the folder of its source's chapters."""
    return chapter.path.removeprefix(f"{without_extension(chapter.source_path)}/")


def _related_paths(known: Mapping[str, Version], arrived: Mapping[str, str]) -> set[str]:
    return {path for path, text in known.values() if is_related(text, arrived[path])}
