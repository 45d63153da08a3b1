"""Commits an import: as a new book, or into one that exists."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from sqlalchemy import select

from models.books import Book, ImportedFile
from models.identities import Caller
from models.queues import Work
from models.teams import Role
from services.access import book_for
from services.commits.changes import Change, clean_changes
from services.commits.commits import Commits, Committer, Outcome, permissions_to_create
from services.commits.requests import NewBook
from services.errors import Forbidden, Invalid
from services.importing.bases import Bases
from services.importing.isolation import read_manuscript
from services.importing.manuscript import (
    ImportOptions,
    Manuscript,
    ReportLine,
    UpdateOptions,
    Upload,
)
from services.importing.matching import Identification, Pairing
from services.importing.updating import Update, record_import, report_of
from services.names import import_names
from services.pandoc import FindPandoc
from services.reasons import Reason
from services.scenes.exchange import import_cards, import_synopses
from services.text.paths import NAMES_PATH, sidecar_of


@dataclass(frozen=True)
class Imported:
    book: Book
    outcome: Outcome
    report: list[ReportLine]

    @property
    def taken(self) -> int:
        return sum(bool(line.paths) for line in self.report)

    @property
    def left(self) -> int:
        return sum(line.left for line in self.report)


@dataclass(frozen=True)
class Imports:
    """Imports files into a book.

    The caller's role is checked before the conversion, which may be slow, and again at the commit.
    """

    commits: Commits
    find_pandoc: FindPandoc

    async def as_new_book(
        self,
        caller: Caller,
        team_id: str,
        title: str | None,
        uploads: Sequence[Upload],
        options: ImportOptions,
    ) -> Imported:
        async with self.commits.db.transaction(caller) as tx:
            await permissions_to_create(tx, caller, team_id)
        manuscript = await self._read(team_id, uploads, options)
        new = NewBook(team_id, title or _title(manuscript, uploads), manuscript.kind)
        async with self.commits.creating(caller, new) as committer:
            identified = await _identify(committer, manuscript, UpdateOptions())
            imported = await _commit(committer, identified, "Import the book")
            if imported.outcome.commit is None:
                raise Forbidden(Reason.ALL_FILES_CONFIDENTIAL)
        return imported

    async def into_book(
        self,
        caller: Caller,
        book_id: str,
        uploads: Sequence[Upload],
        options: ImportOptions,
        update: UpdateOptions,
    ) -> Imported:
        """Import files into an existing book, merging each document with its earlier import.

        A document that was split into chapters before is split again.
        """
        async with self.commits.db.transaction(caller) as tx:
            book, _ = await book_for(tx, caller, book_id, Role.WRITER)
            key = {"team_id": book.team_id, "book_id": book.id}
            paths = select(ImportedFile.source_path).filter_by(**key, is_split=True).distinct()
            split = frozenset(await tx.scalars(paths))
        if options.kind not in (None, book.kind):
            raise Invalid(Reason.KIND_IS_FIXED, "kind", kind=book.kind.value)
        if options.skip_unreadable and update.prune:
            raise Invalid(Reason.SKIP_AND_PRUNE, "skipUnreadable")
        options = replace(options, kind=book.kind)
        # A renamed document is recognised only after conversion. If it turns out to need splitting,
        # convert again.
        while True:
            manuscript = await self._read(book.team_id, uploads, options, split)
            async with self.commits.editing(caller, book_id) as committer:
                identified = await _identify(committer, manuscript, update)
                if identified.needing_split() <= split:
                    return await _commit(committer, identified, "Import files")
                split |= identified.needing_split()

    async def _read(
        self,
        team_id: str,
        uploads: Sequence[Upload],
        options: ImportOptions,
        also_split: frozenset[str] = frozenset(),
    ) -> Manuscript:
        if not uploads:
            raise Invalid(Reason.NO_FILES_SENT, "files")
        async with self.commits.db.turn(Work.CONVERT, team_id):
            limits = self.commits.limits
            manuscript = await read_manuscript(
                uploads, options, limits, self.find_pandoc, also_split
            )
            # Refuse files that exceed a commit's limits now, before any comparing or merging.
            files = [
                Change(*file) for source in manuscript.sources for file in source.files.items()
            ]
            await asyncio.to_thread(clean_changes, files, limits)
        return manuscript


async def _identify(
    committer: Committer, manuscript: Manuscript, options: UpdateOptions
) -> Identification:
    identified = Identification(committer, await Bases.of(committer), manuscript, options)
    await identified.run()
    return identified


async def _commit(committer: Committer, identified: Identification, message: str) -> Imported:
    pairing = Pairing(committer, identified)
    await pairing.run()
    update = Update(committer, pairing)
    outcome = await record_import(committer, update, await update.commit(message), message)
    report = report_of(update, outcome) + await _import_sidecars(committer, update)
    return Imported(committer.book, outcome, report)


async def _import_sidecars(committer: Committer, update: Update) -> list[ReportLine]:
    """Store the synopses and the names that came with the files."""
    manuscript, lines = update.pairing.identified.manuscript, []
    places = {path: edit.named for path, edit in update.edits.items()}
    for path, content in manuscript.sidecars.items():
        if sidecar_of(path) == NAMES_PATH:
            notes = await import_names(committer, path, content, committer.limits)
        else:
            imported = list(places.values())
            notes = await import_synopses(committer, path, content, imported, committer.limits)
        lines.append(ReportLine(path, (), notes, warning=len(notes) > 1))
    for source in manuscript.sources:
        if cards := {places[path]: card for path, card in source.cards.items() if path in places}:
            notes = await import_cards(committer, cards, committer.limits)
            lines.append(ReportLine(source.source, (), notes, warning=len(notes) > 1))
    return lines


def _title(manuscript: Manuscript, uploads: Sequence[Upload]) -> str:
    named = manuscript.folder or PurePosixPath(PurePosixPath(uploads[0].path).parts[0]).stem
    return (manuscript.title or named).strip()[:200] or "Untitled"
