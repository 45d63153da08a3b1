"""The names of a book's characters and places, with their aliases and excluded phrases.

An excluded phrase contains a name but does not count as a mention of it. This module stores,
suggests, exports and imports names.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BaseModel
from sqlalchemy import delete, func, select

from models.annotations import Name, NameKind
from models.base import new_token
from models.books import Book, File, FileVersion
from models.database import Database, Transaction
from models.identities import Caller
from models.index import PROSE, Passage
from models.queues import Work
from models.teams import Role
from services.access import visible_book
from services.arguments import Argument
from services.books.books import within_storage_limit
from services.books.locking import LockedBook, locked_book
from services.deadline import Deadline
from services.errors import Conflict, Invalid, Message, NotFound, Refusal
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.reasons import Reason
from services.text.characters import unwrap
from services.text.names import Forms, Suggestion, plain, suggest, with_namesakes_excluded
from services.text.structure import ParagraphKind
from services.validation import check_alternatives, clean_label, read_sidecar

LONGEST_NAME = 100
SUGGESTION_BYTES = 4_000_000  # Suggestions read this many bytes from the start of the book.
NAMES = Listing(Name, Name.book_id, Name.id)

MOST_REFUSALS_LISTED = 10

ALIASES = "Its other names. Each matches whole words, but not text that is all lower case."
EXCLUDING = "Phrases that contain one of its names but mean something else, such as Virgen María."


@dataclass(frozen=True)
class NewName:
    name: Annotated[
        str,
        Argument("The main name. If the book has it, the other fields are added to that entry."),
    ]
    kind: Annotated[
        NameKind | None,
        Argument("If omitted, a new name is a CHARACTER, and others are unchanged."),
    ] = None
    aliases: Annotated[Sequence[str], Argument(ALIASES)] = ()
    excluding: Annotated[Sequence[str], Argument(EXCLUDING)] = ()
    replaces: Annotated[
        str | None, Argument("The token of an existing name to replace entirely.", is_id=True)
    ] = None


@dataclass(frozen=True)
class Names:
    db: Database
    limits: Limits

    async def pages(
        self, caller: Caller, book_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[Name]]:
        async with self.db.transaction(caller) as tx:
            return await NAMES.pages(tx, book_ids, request, self.limits)

    async def of_book(self, caller: Caller, book_id: str) -> "NameList":
        async with self.db.transaction(caller) as tx:
            return await NameList.of(tx, await visible_book(tx, book_id))

    async def put(self, caller: Caller, book_id: str, entries: Sequence[NewName]) -> list[Name]:
        """Store all of these names, or none."""
        self.limits.check("max_book_names", len(entries), Reason.TOO_MANY_NAMES, "names")
        async with locked_book(self.db, caller, book_id, Role.WRITER) as locked:
            names = await NameList.of(locked.tx, locked.book)
            stored = await asyncio.to_thread(
                lambda: [names.put(one, self.limits) for one in entries]
            )
            await names.save(locked, self.limits)
        return [name for name in stored if name.id in names.by_id]

    async def remove(self, caller: Caller, book_id: str, name_id: str) -> None:
        async with locked_book(self.db, caller, book_id, Role.WRITER) as locked:
            names = await NameList.of(locked.tx, locked.book)
            names.take(name_id)
            await names.save(locked, self.limits)

    async def suggestions(
        self, caller: Caller, book_id: str, request: PageRequest, deadline: Deadline
    ) -> Page[Suggestion]:
        """Suggest names from the book's text that are not yet in its list of names.

        Confidential files are not read, since they have no passages.
        """
        names = await self.of_book(caller, book_id)
        order = FileVersion.reading_order, Passage.number
        so_far = func.sum(func.octet_length(PROSE)).over(order_by=order) - func.octet_length(PROSE)
        prose = (
            select(
                Passage.file_id,
                func.left(PROSE, SUGGESTION_BYTES).label("text"),
                so_far.label("start"),
            )
            .join(FileVersion, FileVersion.file_id == Passage.file_id)
            .where(Passage.team_id == names.book.team_id, Passage.book_id == book_id)
            .where(Passage.until.is_(None), FileVersion.current_at(None))
            .where(Passage.kind.not_in([ParagraphKind.HEADING, ParagraphKind.CODE]))
            .subquery()
        ).c
        async with self.db.turn(Work.READ, names.book.team_id):
            async with self.db.transaction(caller) as tx:
                wanted = select(prose.file_id, prose.text).where(prose.start < SUGGESTION_BYTES)
                rows = (await tx.execute(wanted)).all()
            found = await deadline.run(
                lambda check: suggest([unwrap(row.text) for row in rows], check), timed=False
            )
        async with self.db.transaction(caller) as tx:
            marked = select(File.id).filter_by(book_id=book_id, confidential=True)
            marked_since = {row.file_id for row in rows} & set(await tx.scalars(marked))
        if marked_since:
            return await self.suggestions(caller, book_id, request, deadline)
        new = [
            replace(one, aliases=[alias for alias in one.aliases if not names.holder_of(alias)])
            for one in found
            if not names.holder_of(one.name)
        ]
        return Page.of_list("suggested names", new.__getitem__, len(new), request, self.limits)


class NameList:
    """All of one book's names, in memory. No two names may share a spelling or an alias."""

    def __init__(self, book: Book, names: Sequence[Name]) -> None:
        self.book, self.by_id = book, {name.id: name for name in names}
        self._stored = dict(self.by_id)
        self._holders = {plain(phrase): name for name in names for phrase in name.phrases}

    @classmethod
    async def of(cls, tx: Transaction, book: Book) -> "NameList":
        names = select(Name).filter_by(team_id=book.team_id, book_id=book.id).order_by(Name.id)
        return cls(book, (await tx.scalars(names)).all())

    def holder_of(self, phrase: str) -> Name | None:
        """Return the name that has `phrase` as its main form or as an alias, or None."""
        return self._holders.get(plain(phrase[: 2 * LONGEST_NAME]))

    def find(self, asked: str, field: str) -> Name:
        """Find a name by its id, its main form or an alias, or raise NotFound."""
        if (name := self.by_id.get(asked) or self.holder_of(asked)) is None:
            raise NotFound(Reason.NO_SUCH_NAME, field, name=asked[:LONGEST_NAME])
        return name

    def forms(self) -> dict[str, Forms]:
        """Return the phrases to match and to exclude for each name, by the name's id.

        A name also excludes other names' longer phrases that contain it.
        """
        own = (Forms(tuple(one.phrases), tuple(one.excluding)) for one in self.by_id.values())
        return dict(zip(self.by_id, with_namesakes_excluded(tuple(own)), strict=True))

    def take(self, name_id: str) -> Name:
        """Remove a name from the list, and return it."""
        if (name := self.by_id.get(name_id)) is None:
            raise Conflict(Reason.NAME_CHANGED, "replaces")
        del self.by_id[name_id]
        for phrase in name.phrases:
            self._holders.pop(plain(phrase), None)
        return name

    def put(self, entry: NewName, limits: Limits) -> Name:
        """Add, extend or replace a name. A refusal leaves the list unchanged."""
        for field, phrases in (("aliases", entry.aliases), ("excluding", entry.excluding)):
            limits.check("max_alternatives", len(phrases), Reason.TOO_MANY_ALTERNATIVES, field)
        phrases = [_clean(entry.name, "name"), *(_clean(one, "aliases") for one in entry.aliases)]
        excluding = [_clean(one, "excluding") for one in entry.excluding]
        old = (
            self.holder_of(phrases[0]) if entry.replaces is None else self.by_id.get(entry.replaces)
        )
        if entry.replaces is not None and old is None:
            raise Conflict(Reason.NAME_CHANGED, "replaces")
        if old and entry.replaces is None:
            # If the old entry has a phrase as a name or alias and the new entry excludes it, or the
            # reverse, the exclusion is dropped.
            had, given = (set(map(plain, one)) for one in (old.phrases, phrases))
            kept = [phrase for phrase in old.excluding if plain(phrase) not in given]
            excluding = kept + [phrase for phrase in excluding if plain(phrase) not in had]
            phrases = old.phrases + phrases
        (main, *aliases), excluding = _distinct(phrases), _distinct(excluding)
        check_alternatives(aliases, limits, "aliases")
        check_alternatives(excluding, limits, "excluding")
        self._check_free([main, *aliases], excluding, old)
        kind = entry.kind or (old.kind if old else NameKind.CHARACTER)
        values = {"name": main, "kind": kind, "aliases": aliases, "excluding": excluding}
        if old and all(getattr(old, key) == value for key, value in values.items()):
            return old
        limits.check("max_book_names", len(self.by_id) + (old is None), Reason.TOO_MANY_NAMES)
        if old:
            self.take(old.id)
        name = Name(team_id=self.book.team_id, book_id=self.book.id, id=new_token("nm"), **values)
        self.by_id[name.id] = name
        self._holders |= dict.fromkeys(map(plain, name.phrases), name)
        return name

    def _check_free(self, phrases: list[str], excluding: list[str], old: Name | None) -> None:
        for phrase in phrases:
            if (holder := self.holder_of(phrase)) and holder is not old:
                raise Conflict(Reason.NAME_TAKEN, phrase=phrase, name=holder.name)
            if plain(phrase) in map(plain, excluding):
                raise Invalid(Reason.NAME_EXCLUDES_ITSELF, "excluding", phrase=phrase)

    async def save(self, locked: LockedBook, limits: Limits) -> None:
        gone = [name for name_id, name in self._stored.items() if name_id not in self.by_id]
        new = [name for name_id, name in self.by_id.items() if name_id not in self._stored]
        tx, key = locked.tx, {"team_id": self.book.team_id, "book_id": self.book.id}
        async with within_storage_limit(tx, self.book.team_id, _size(new), limits, _size(gone)):
            await tx.execute(
                delete(Name).filter_by(**key).where(Name.id.in_(one.id for one in gone))
            )
            tx.add_all(new)
            await tx.flush()


def _clean(phrase: str, field: str) -> str:
    cleaned = " ".join(clean_label(phrase, field, LONGEST_NAME).split())
    if not any(map(str.isalnum, cleaned)):
        raise Invalid(Reason.NAME_HAS_NO_LETTER, field, phrase=cleaned)
    return cleaned


def _distinct(phrases: Sequence[str]) -> list[str]:
    """Keep the first of any phrases that differ only in their letter case."""
    kept: dict[str, str] = {}
    for phrase in phrases:
        kept.setdefault(phrase.casefold(), phrase)
    return list(kept.values())


def _size(names: Sequence[Name]) -> int:
    return sum(len("".join([*name.phrases, *name.excluding]).encode()) for name in names)


class ExportedName(BaseModel):
    name: str
    kind: NameKind | None = None
    aliases: list[str] = []
    excluding: list[str] = []


class NamesFile(BaseModel):
    names: list[ExportedName]


async def export_names(tx: Transaction, book: Book) -> str | None:
    """Return a book's names as JSON, or None if it has none."""
    names = (await NameList.of(tx, book)).by_id.values()
    entries = [ExportedName.model_validate(name, from_attributes=True) for name in names]
    return NamesFile(names=entries).model_dump_json(indent=1) if entries else None


async def import_names(
    locked: LockedBook, path: str, content: str, limits: Limits
) -> list[Message]:
    """Add the names in an exported file to the book's names, removing none.

    Return messages that say how many were imported, and which were left out and why.
    """
    entries = read_sidecar(NamesFile, path, content).names
    limits.check("max_book_names", len(entries), Reason.TOO_MANY_NAMES)
    names, left_out = await NameList.of(locked.tx, locked.book), []
    for entry in entries:
        kind = None if names.holder_of(entry.name) else entry.kind
        try:
            names.put(NewName(entry.name, kind, entry.aliases, entry.excluding), limits)
        except Refusal as refusal:
            left_out.append(
                Message.of(Reason.NAME_LEFT_OUT, name=entry.name[:100], why=refusal.why)
            )
    await names.save(locked, limits)
    put_back = Message.of(
        Reason.NAMES_PUT_BACK, count=len(entries) - len(left_out), total=len(entries)
    )
    return [put_back, *left_out[:MOST_REFUSALS_LISTED]]
