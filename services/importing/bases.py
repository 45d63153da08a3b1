"""Finds the merge base for each re-imported file: the text that an earlier import supplied."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import select

from models.books import FileVersion, ImportedFile
from models.database import Transaction
from services.books.contents import ContentKey, content_key, read_contents
from services.books.files import LAST_VERSIONS
from services.books.locking import LockedBook
from services.text.paths import reading_order
from services.text.recognition import builds_on

# When choosing a merge base, consider at most this many later imports by other users.
MOST_LATER_IMPORTS = 20

Stored = FileVersion | ImportedFile


class ContentCache:
    """Caches file contents, because each read of a confidential file is audited."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._read: dict[ContentKey, str | None] = {}

    async def load(self, wanted: Iterable[Stored]) -> None:
        """Cache many texts with one query, so that later calls to `of` need no query."""
        if keys := set(map(content_key, wanted)) - self._read.keys():
            self._read |= dict.fromkeys(keys) | await read_contents(self._tx, keys)

    async def of(self, stored: Stored | None) -> str | None:
        """Return the text, or None if it is withheld from the caller."""
        if stored is None:
            return None
        await self.load([stored])
        return self._read[content_key(stored)]


class EarlierSource:
    """The import history of one document, across all users and all the names it has had."""

    def __init__(
        self, imported: list[ImportedFile], versions: dict[str, FileVersion], user_id: str
    ) -> None:
        self._user_id = user_id
        self._given = defaultdict[str, list[ImportedFile]](list)  # By file, oldest first.
        for one in imported:
            if not one.is_lacking:
                self._given[one.file_id].append(one)
                self.last = one
        self.id, self.path = self.last.source_id, self.last.source_path
        self.has_chapters = self.last.path != self.path
        # A whole file that was replaced by chapters no longer belongs to the source.
        self.files = {
            file_id: versions[file_id]
            for file_id, given in self._given.items()
            if (given[-1].path != given[-1].source_path) == self.has_chapters
        }
        own = {one.file_id: one for one in imported if one.user_id == user_id}
        # The files that the caller once imported, but that a later import of theirs omitted.
        self.removed = {file_id for file_id, one in own.items() if one.is_lacking}

    def own(self, file_id: str) -> ImportedFile | None:
        """Return the record of the caller's latest import of the file, or None."""
        given = reversed(self._given.get(file_id, []))
        return next((one for one in given if one.user_id == self._user_id), None)

    def own_or_last(self, file_id: str) -> ImportedFile:
        return self.own(file_id) or self._given[file_id][-1]

    def imports_with(self, file_id: str) -> set[str]:
        """Return the ids of the imports that had the file."""
        return {one.id for one in self._given.get(file_id, [])}

    def copies(self) -> list[tuple[ImportedFile, ...]]:
        """List up to three versions of the document, each as its imported files in reading order.

        They are the caller's latest import, the first import by anyone, and the latest import of
        each file that is still in the book.
        """
        first = min(given[0].id for given in self._given.values())
        copies = (
            [own for one in self.files.keys() - self.removed if (own := self.own(one))],
            [given[0] for given in self._given.values() if given[0].id == first],
            [self._given[one][-1] for one, file in self.files.items() if file.until is None],
        )
        ordered = (sorted(copy, key=lambda one: reading_order(one.path)) for copy in copies if copy)
        return list(dict.fromkeys(map(tuple, ordered)))

    def candidates(self, file_id: str) -> list[ImportedFile]:
        """List the imports that may be the file's merge base, oldest first.

        The list starts with the caller's latest import, or with the first import if the caller has
        none. The most recent of the later imports follow.
        """
        given, own = self._given[file_id], self.own(file_id)
        start = given.index(own) if own else 0
        return [given[start], *given[start + 1 :][-MOST_LATER_IMPORTS:]]

    async def base_for(self, file_id: str, text: str, texts: ContentCache) -> ImportedFile | None:
        """Return the earlier import that `text` was edited from, or None if its text is withheld.

        A colleague's later import is chosen only if `text` contains what that import added.
        Otherwise, importing an outdated copy would look like a deletion of the colleague's
        additions.
        """
        first, *later = self.candidates(file_id)
        base, earlier = first, await texts.of(first)
        for one in later:
            given = await texts.of(one)
            if given is None or given == earlier:
                continue
            is_newer = given == text and (earlier is None or self.own(file_id) is None)
            if earlier is not None and not is_newer:
                is_newer = await asyncio.to_thread(builds_on, text, given, earlier)
            if is_newer:
                base, earlier = one, given
        return None if earlier is None else base


class Bases:
    """A book's earlier imports, grouped by document, and the latest version of each book file."""

    def __init__(
        self, held: LockedBook, imported: Iterable[ImportedFile], versions: Iterable[FileVersion]
    ) -> None:
        self.texts = ContentCache(held.tx)
        # This includes deleted files.
        self.versions = {version.file_id: version for version in versions}
        user_id = held.permissions.caller.user_id
        by_source = defaultdict[str, list[ImportedFile]](list)
        for one in imported:
            by_source[one.source_id].append(one)
        self.sources = {
            source_id: EarlierSource(rows, self.versions, user_id)
            for source_id, rows in by_source.items()
            if not all(one.is_lacking for one in rows)
        }

    @classmethod
    async def of(cls, held: LockedBook) -> "Bases":
        key = {"team_id": held.book.team_id, "book_id": held.book.id}
        imported = select(ImportedFile).filter_by(**key).order_by(ImportedFile.id)
        versions = await held.tx.scalars(LAST_VERSIONS.filter_by(**key))
        return cls(held, await held.tx.scalars(imported), versions)

    @property
    def present(self) -> list[FileVersion]:
        return [version for version in self.versions.values() if version.until is None]

    async def text_to_match(self, imported: ImportedFile, texts: ContentCache) -> str:
        """Return the imported text or, if it is withheld, the text of the file's latest version."""
        if (given := await texts.of(imported)) is not None:
            return given
        return await texts.of(self.versions[imported.file_id]) or ""
