"""Works out which of a book's files each part of an import is."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from models.books import Commit, FileVersion
from services.books.contents import content_key, in_batches, open_sizes
from services.books.locking import LockedBook
from services.importing.bases import Bases, EarlierSource
from services.importing.manuscript import Converted, Manuscript, UpdateOptions
from services.importing.naming import without_extension
from services.importing.placing import Placed, chapter_places, within_folder
from services.text.paths import extension
from services.text.recognition import (
    RELATED,
    SAME_DOCUMENT,
    Version,
    best_contained,
    features,
    is_related,
    recognise,
)
from services.text.shingles import Shingles, shingles

LONG_ENOUGH_TO_TELL = 200  # A shorter text may share nothing with its own next version.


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
        wanted = await asyncio.to_thread(_features_of, arrived.values() if known else ())
        named = [one for one in known.values() if one.path in arrived]
        texts = {key: version for key, (_, version) in (await self._closest(named, wanted)).items()}
        if self.options.separate:
            found = {key: known[key].path for key in texts}
        else:
            if arrived.keys() - await asyncio.to_thread(_related_paths, texts, arrived):
                texts |= await self._renamed(known.keys() - texts.keys(), wanted)
            least = RELATED if self.options.prune else SAME_DOCUMENT
            found = await asyncio.to_thread(recognise, texts, arrived, least)
            # Less is asked of a source that is partly withheld, since less of it can be compared.
            withheld = {
                key: texts[key] for key in texts.keys() - found if self.bases.withholds(known[key])
            }
            left = {path: arrived[path] for path in arrived.keys() - found.values()}
            found |= await asyncio.to_thread(recognise, withheld, left)
        self.earlier = {path: known[key] for key, path in found.items()}
        paired = {key: Version(path, texts[key].text) for key, path in found.items()}
        self._related = await asyncio.to_thread(_related_paths, paired, arrived)

    async def _closest(
        self, sources: Iterable[EarlierSource], wanted: Shingles
    ) -> dict[str, tuple[float, Version]]:
        """For each source, the latest first, its copy that the import has most of, and how much."""
        sources = sorted(sources, key=lambda source: source.last.id, reverse=True)
        copies, found = list(map(self.bases.copies_of, sources)), {}
        await self.bases.read_given(one for some in copies for copy in some for one in copy)
        texts = [[self.bases.given(*copy) for copy in some] for some in copies]
        best = await asyncio.to_thread(list, (best_contained(some, wanted) for some in texts))
        for source, (share, text) in zip(sources, best, strict=True):
            found[source.last.source_id] = share, Version(source.path, text)
        return found

    async def _renamed(self, tokens: Iterable[str], wanted: Shingles) -> dict[str, Version]:
        """The sources that the import may have under another name. It reads a few at a time."""
        sources, found = [self.bases.sources[token] for token in sorted(tokens)], {}
        keys = [content_key(one) for source in sources for one in source.files.values()]
        sizes = await open_sizes(self._held.tx, keys)

        def size_of(source: EarlierSource) -> int:
            return sum(sizes.get(content_key(one), 0) for one in source.files.values())

        for batch in in_batches(sources, size_of):
            for token, (share, version) in (await self._closest(batch, wanted)).items():
                source = self.bases.sources[token]
                if share >= RELATED and self._may_be_renamed(source, version.text):
                    found[token] = version
                else:
                    self.bases.drop_texts(
                        one for copy in self.bases.copies_of(source) for one in copy
                    )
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
            found = await self._pair_chapters(source, earlier)
        for file_id, path in found.items():
            parts[path].file = self.bases.versions[file_id]
            parts[path].is_in_doubt = self._is_in_doubt(earlier)
        whole = self.wholes.get(source.path)
        self.lacking += [
            one
            for one in self._versions_of(earlier)
            if one.file_id not in found and one is not whole
        ]
        self._place(source, earlier, parts)

    async def _pair_chapters(self, source: Converted, earlier: EarlierSource) -> dict[str, str]:
        """By their text; or by their numbers, in the caller's own last copy."""
        top, known = without_extension(source.path), {}
        given = {file_id: self.bases.own(file_id) or one for file_id, one in earlier.files.items()}
        await self.bases.read_given(given.values())
        for file_id, one in given.items():
            text = self.bases.given(one)
            goes_by_number = self.bases.own(file_id) or not text
            known[file_id] = Version(
                f"{top}/{within_folder(one)}" if goes_by_number else file_id, text
            )
        return await asyncio.to_thread(recognise, known, source.files)

    def _is_in_doubt(self, earlier: EarlierSource) -> bool:
        """When nothing but a name says that the import is a newer copy."""
        folders = self.manuscript.folder, earlier.last.folder
        if self._related or self.options.prune:
            return False
        if all(folders):
            return folders[0] != folders[1]
        return len(self.bases.given(*earlier.files.values())) >= LONG_ENOUGH_TO_TELL

    def _place(self, source: Converted, earlier: EarlierSource, parts: dict[str, Part]) -> None:
        known = {
            path: Placed(part.file.path, self.bases.own(token) or earlier.files[token])
            for path, part in parts.items()
            if part.file and (token := part.file.file_id)
        }
        # A lone document stays where the book has it, whatever its newer copy is called.
        stays = len(self.manuscript.sources) == 1 and not self.options.prune
        if source.has_chapters:
            stays = stays or source.path == earlier.path
            for path, target in chapter_places(source, known, stays=stays).items():
                parts[path].target = target
        elif placed := known.get(source.path):
            was_whole = placed.given.path == placed.given.source_path
            is_renamed_in_book = placed.path != placed.given.path and not self.options.prune
            stays = stays or is_renamed_in_book or source.path == placed.given.path
            if stays and was_whole and extension(source.path) == extension(placed.given.path):
                parts[source.path].target = placed.path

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


def _features_of(texts: Iterable[str]) -> Shingles:
    return np.unique(np.concatenate([features(""), *map(features, texts)]))


def _related_paths(known: Mapping[str, Version], arrived: Mapping[str, str]) -> set[str]:
    return {path for path, text in known.values() if is_related(text, arrived[path])}
