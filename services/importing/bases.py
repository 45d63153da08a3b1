"""What earlier imports gave for each file of a book, from which the next one is merged."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from sqlalchemy import delete, select

from models.books import FileVersion, ImportedFile
from services.books.contents import ContentKey, content_key, read_contents
from services.books.files import LAST_VERSIONS
from services.books.locking import LockedBook
from services.text.paths import reading_order
from services.text.recognition import builds_on

MOST_LATER_IMPORTS = 20  # Of other people's, that a copy is compared with.

Stored = FileVersion | ImportedFile


@dataclass
class EarlierSource:
    """A document that has been imported, under whatever names."""

    last: ImportedFile
    files: dict[str, ImportedFile] = field(default_factory=dict)  # The last of each, by its token.

    @property
    def path(self) -> str:
        return self.last.source_path


class Bases:
    def __init__(
        self, held: LockedBook, imported: Iterable[ImportedFile], versions: Iterable[FileVersion]
    ) -> None:
        self._tx, self._book, self._user_id = held.tx, held.book, held.permissions.caller.user_id
        self._texts: dict[ContentKey, str | None] = {}
        self.versions = {version.file_id: version for version in versions}  # Deleted files' too.
        self.sources: dict[str, EarlierSource] = {}
        self._by_file = defaultdict[str, list[ImportedFile]](list)
        for one in imported:
            source = self.sources.setdefault(one.source_id, EarlierSource(one))
            source.last = source.files[one.file_id] = one
            self._by_file[one.file_id].append(one)

    @classmethod
    async def of(cls, held: LockedBook) -> "Bases":
        key = {"team_id": held.book.team_id, "book_id": held.book.id}
        imported = select(ImportedFile).filter_by(**key).order_by(ImportedFile.id)
        versions = await held.tx.scalars(LAST_VERSIONS.filter_by(**key))
        return cls(held, await held.tx.scalars(imported), versions)

    def imports_of(self, file_id: str) -> list[ImportedFile]:
        """Oldest first."""
        return self._by_file.get(file_id, [])

    def own(self, file_id: str) -> ImportedFile | None:
        """What the caller's last import gave for the file."""
        mine = (one for one in reversed(self.imports_of(file_id)) if one.user_id == self._user_id)
        return next(mine, None)

    async def read(self, wanted: Iterable[Stored]) -> None:
        """Reads each text once, since reading a confidential one is audited."""
        keys = set(map(content_key, wanted)) - self._texts.keys()
        self._texts |= dict.fromkeys(keys) | await read_contents(self._tx, keys)

    def text(self, stored: Stored) -> str | None:
        """Of one that has been read. None if it is withheld from the caller."""
        return self._texts[content_key(stored)]

    def withholds(self, source: EarlierSource) -> bool:
        """Whether the caller may not read all of its copies, which have been asked for."""
        return any(self.text(one) is None for copy in self.copies_of(source) for one in copy)

    def copies_of(self, source: EarlierSource) -> list[list[ImportedFile]]:
        """The source as the caller last gave it, as it was first given, and all that it has now."""
        imports = [one for file_id in source.files for one in self.imports_of(file_id)]
        imports = [one for one in imports if one.source_id == source.last.source_id]
        own = {one.file_id: one for one in imports if one.user_id == self._user_id}
        first = min(one.id for one in imports)
        copies = own.values(), [one for one in imports if one.id == first], source.files.values()
        ordered = (sorted(copy, key=lambda one: reading_order(one.path)) for copy in copies if copy)
        return [list(copy) for copy in dict.fromkeys(map(tuple, ordered))]

    async def read_given(self, imported: Iterable[ImportedFile]) -> None:
        """Reads what `given` needs."""
        imported = list(imported)
        await self.read(imported)
        await self.read(self.versions[one.file_id] for one in imported if self.text(one) is None)

    def given(self, *imported: ImportedFile) -> str:
        """Their text, to recognise them by. A file's own stands in for one that is withheld."""
        texts = ((self.text(one), self.versions[one.file_id]) for one in imported)
        return "\n".join(self.text(file) or "" if text is None else text for text, file in texts)

    def drop_texts(self, read: Iterable[Stored]) -> None:
        for stored in read:
            self._texts.pop(content_key(stored), None)

    def candidates(self, file_id: str) -> list[ImportedFile]:
        """The caller's own last import of the file, or else its first, and the latest since."""
        imports, own = self.imports_of(file_id), self.own(file_id)
        start = imports.index(own) if own else 0
        return [*imports[start : start + 1], *imports[start + 1 :][-MOST_LATER_IMPORTS:]]

    async def choose(self, file_id: str, text: str) -> ImportedFile | None:
        """Returns the import that the text was made from. Its candidates have been read.

        A colleague's later import counts only if the text has what that one added. Otherwise a
        stale copy would seem to delete it.
        """
        candidates = self.candidates(file_id)
        base = candidates[0] if candidates and self.text(candidates[0]) is not None else None
        for one in candidates[1:]:
            given, earlier = self.text(one), self.text(base) if base else None
            is_newer = given == text and (earlier is None or self.own(file_id) is None)
            if given and earlier is not None and not is_newer:
                is_newer = await asyncio.to_thread(builds_on, text, given, earlier)
            base = one if is_newer else base
        return base

    async def forget(self, file_ids: Collection[str]) -> None:
        """For files that an import deletes. If a later one has them again, they are new."""
        if known := [file_id for file_id in file_ids if file_id in self._by_file]:
            await self._tx.execute(
                delete(ImportedFile)
                .filter_by(team_id=self._book.team_id, book_id=self._book.id)
                .where(ImportedFile.file_id.in_(known))
            )
