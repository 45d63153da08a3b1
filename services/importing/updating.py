"""Merges an import with a book as one commit, records it, and reports on each file.

The imported text is stored, because it is the merge base for the next import.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from models.base import insert_all, new_token
from models.books import Content, FileVersion, ImportedFile
from services.books.books import within_storage_limit
from services.books.edits import Edit
from services.books.files import commit_at, format_in, tree_at
from services.commits.changes import Change, MergeConflict, clean_changes, written_by_others
from services.commits.commits import Committer, Outcome
from services.errors import Message
from services.importing.bases import EarlierSource
from services.importing.manuscript import Converted, ReportLine
from services.importing.matching import Pairing, Part
from services.importing.placing import PathAssigner
from services.reasons import Reason
from services.text.conflicts import Clash, Side
from services.text.paths import reading_order
from services.text.recognition import Version, is_related
from services.text.reconciling import FileConflict, carry_edits, keeps_its_words, reconcile

MOST_CAUSES = 10  # A merge conflict's error message lists at most this many causes.

ROUTINE_NOTES = {Reason.MARKED, Reason.MARKED_AS_SKILL, Reason.RENAMED, Reason.MERGED}


class Update:
    """Merges each part of an import with its file in the book."""

    def __init__(self, committer: Committer, pairing: Pairing) -> None:
        self._committer, self.pairing = committer, pairing
        self._bases, self._options = pairing.identified.bases, pairing.identified.options
        self._texts = self._bases.texts
        self.edits: dict[str, Edit] = {}  # By a part's path as the import gives it.
        self.notes = defaultdict[str, list[Message]](list)  # Keyed like `edits`.
        self.deletions: list[Edit] = []
        self.kept: list[FileVersion] = []  # Files that the import lacks, and does not delete.
        # The earlier import chosen as each file's merge base, by file id.
        self.chosen: dict[str, ImportedFile] = {}
        self._book_bases: dict[
            str, FileVersion
        ] = {}  # Merge bases from the book's history, by file id.
        self._causes = [] if self._options.prefer else list(pairing.doubts.values())
        self._clashes: dict[str, list[Clash]] = {}

    async def commit(self, message: str) -> Outcome:
        """Commit the merged files. Any conflict refuses the whole import."""
        committer, pairing = self._committer, self.pairing
        await self._load_bases()
        for path, parts in pairing.parts.items():
            if path in pairing.wholes:
                await self._split(pairing.wholes[path], parts)
            else:
                for part in parts:
                    await self._merge(part)
        seen = {one.id for one in self.chosen.values()}
        for file, earlier in pairing.lacking.items():
            await self._delete(file, earlier, seen)
        if self._causes:
            raise await self._refusal()
        edits = self._arranged()
        changes = [Change(one.named, one.content) for one in edits if one.content]
        # A merged file may exceed a limit that neither version did.
        if changes and self._bases.versions:
            await asyncio.to_thread(clean_changes, changes, committer.limits)
        return await committer.record_permitted(message, edits)

    async def _load_bases(self) -> None:
        """Find the merge bases in the book's history, and preload those from earlier imports."""
        committer, pairing, parts = self._committer, self.pairing, self.pairing.all_parts()
        if number := await committer.number_of(self._options.base_commit_id):
            named = set((await tree_at(committer.tx, committer.book, number)).values())
        else:  # A never-imported file is its own base if the caller's access token last wrote it.
            named = {part.file for part in parts if part.file and not part.earlier}
            named |= {file for file, earlier in pairing.lacking.items() if not earlier}
            matches = pairing.identified.matches
            named |= {file for path, file in pairing.wholes.items() if path not in matches}
            caller = committer.permissions.caller
            named -= set(await written_by_others(committer.tx, committer.book, caller, named))
        self._book_bases = {version.file_id: version for version in named}
        await self._texts.load(
            one
            for part in parts
            if part.file and part.earlier
            for one in part.earlier.candidates(part.file.file_id)
        )

    async def _base_of(
        self, file: FileVersion, earlier: EarlierSource | None, text: str
    ) -> str | None:
        """Return the merge base (the earlier text that `text` was edited from), or None."""
        if file.file_id in self._book_bases or earlier is None:
            return await self._texts.of(self._book_bases.get(file.file_id))
        if file.file_id in earlier.removed and file.until is not None:
            return None
        chosen = await earlier.base_for(file.file_id, text, self._texts)
        given = await self._texts.of(chosen)
        if chosen is None or given is None:
            return None
        self.chosen[file.file_id] = chosen
        if earlier.own(file.file_id) or self._options.prefer is Side.SOURCE:
            return given
        # This is the caller's first import of the file, and their copy may be older than the
        # colleague's. Use the colleague's import as the base only if the merge would not delete the
        # colleague's words.
        file_format = format_in(self._committer.book, file.path)
        is_safe = await asyncio.to_thread(
            lambda: is_related(given, text) and keeps_its_words(given, text, file_format)
        )
        return given if is_safe else None

    def _is_withheld(self, file: FileVersion) -> bool:
        return file.marked and not self._committer.permissions.handles_confidential

    async def _merge(self, part: Part) -> None:
        file, text, earlier = part.file, part.text, part.earlier
        if file is None:
            if not self._may_be_erased(part):
                self._add(part, text)
            return
        if self._is_withheld(file):  # The commit skips this file, and reports it as withheld.
            self.edits[part.path] = Edit(file.file_id, file, file.path, text, confidential=True)
            return
        base, is_there = await self._base_of(file, earlier, text), file.until is None
        result = None
        if earlier and file.file_id in earlier.removed and not is_there and not file.erased:
            # The caller's earlier import deleted the file, and this import restores it.
            result = text
        elif base != text or file.erased:
            present = await self._texts.of(file) if is_there else None
            result = await self._reconciled(
                file, "" if base is None and not is_there else base, text, present
            )
        if not is_there and result is None:
            self.notes[part.path].append(Message.of(Reason.STAYS_DELETED))
        elif file.erased:
            self._add(part, text)
        else:
            is_same = result is None or result == await self._texts.of(file)
            self.edits[part.path] = Edit(
                file.file_id,
                file if is_there else None,
                part.target,
                None if is_same else result,
                file.marked or bool(part.source.confidential),
                restores=None if is_there else file,
            )
            if result not in (None, text):
                self.notes[part.path].append(Message.of(Reason.MERGED))

    def _may_be_erased(self, part: Part) -> bool:
        """Hold back a new chapter, and return True, if it could be a chapter that was erased.

        An erased chapter has no text left to compare with.
        """
        earlier = self.pairing.identified.earlier(part.source)
        files = earlier.files.keys() - earlier.removed if earlier else ()
        erased = [file for one in files if (file := self._bases.versions[one]).erased]
        if not erased or self._options.prefer is Side.SOURCE:
            return False
        if self._options.prefer:
            self.notes[part.path].append(Message.of(Reason.LEFT_IN_DOUBT))
        else:
            why = Message.of(Reason.MAY_BE_ERASED, path=part.path, old=erased[0].path)
            self._causes.append(why)
        return True

    def _add(self, part: Part, text: str) -> None:
        asked = part.source.confidential
        self.edits[part.path] = Edit(
            new_token("fl"), None, part.target, text, bool(asked), asks_to_be_open=asked is False
        )

    async def _delete(
        self, file: FileVersion, earlier: EarlierSource | None, seen: set[str]
    ) -> None:
        """Delete a file that the import lacks, or note that it is kept.

        Without `prune`, the file is kept unless the caller imported it before, one of the imports
        whose ids are in `seen` contained it, or its merge base is known.
        """
        is_settled = earlier is not None and file.file_id in earlier.removed
        if file.until is not None or (is_settled and not self._options.prune):
            return
        own = earlier.own(file.file_id) if earlier else None
        base = await self._texts.of(self._book_bases.get(file.file_id) or own)
        was_seen = own or (earlier and earlier.imports_with(file.file_id) & seen)
        goes = bool(was_seen or base is not None or self._options.prune)
        if goes and not self._is_withheld(file):
            goes = await self._reconciled(file, base, None, await self._texts.of(file)) is None
        if goes:
            self.deletions.append(Edit(file.file_id, file, None, None, file.marked))
        else:
            self.kept.append(file)

    async def _split(self, whole: FileVersion, parts: list[Part]) -> None:
        """Replace a whole file with its chapters, and carry the book's edits into them."""
        source, texts = parts[0].source, [part.text for part in parts]
        present = await self._texts.of(whole) if whole.until is None else None
        if whole.until is None:
            self.deletions.append(Edit(whole.file_id, whole, None, None, whole.marked))
        if present is not None:
            earlier, prefer = self.pairing.identified.earlier(source), self._options.prefer
            base = await self._base_of(whole, earlier, source.text)
            file_format = format_in(self._committer.book, whole.path)
            try:
                sides = base, Version(whole.path, present), texts
                texts = await asyncio.to_thread(carry_edits, *sides, file_format, prefer)
            except FileConflict as dispute:
                self._note_conflict(dispute)
        for part, text in zip(parts, texts, strict=True):
            self._add(part, text)

    async def _reconciled(self, file: FileVersion, *texts: str | None) -> str | None:
        """Merge `texts` (the base, imported and book versions), and record any conflict."""
        base, source, book = (None if one is None else Version(file.path, one) for one in texts)
        file_format, prefer = format_in(self._committer.book, file.path), self._options.prefer
        try:
            result = await asyncio.to_thread(reconcile, base, source, book, file_format, prefer)
        except FileConflict as dispute:
            self._note_conflict(dispute)
            result = book
        return result and result.text

    def _note_conflict(self, dispute: FileConflict) -> None:
        self._causes.append(dispute.why)
        if dispute.clashes:
            self._clashes[dispute.path] = dispute.clashes

    async def _refusal(self) -> MergeConflict:
        book, causes = self._committer.book, self._causes
        head = await commit_at(self._committer.tx, book, book.head_number)
        return MergeConflict(
            self._clashes,
            head.id,
            Reason.IMPORT_CONFLICT,
            "prefer",
            count=len(causes),
            causes=causes[:MOST_CAUSES],
        )

    def _arranged(self) -> list[Edit]:
        """Return all the edits, with path collisions resolved and each chapter's `siblings` set."""
        arrangement = PathAssigner(self._bases.present, [*self.edits.values(), *self.deletions])
        for parts in self.pairing.parts.values():
            source = parts[0].source
            own = [self.edits[part.path].file_id for part in parts if part.path in self.edits]
            if source.has_chapters:
                earlier = self.pairing.identified.earlier(source)
                former = [file.path for file in earlier.files.values()] if earlier else []
                if earlier and not self.pairing.has_withheld(earlier):
                    arrangement.number(own)
                arrangement.relate(own, [source.path, *former])
        edits = arrangement.edits()
        self.edits = {path: edits[edit.file_id] for path, edit in self.edits.items()}
        return list(edits.values())


async def record_import(
    committer: Committer, update: Update, outcome: Outcome, message: str
) -> Outcome:
    """Record what was imported, as the merge base for the next import.

    An imported text is stored separately only if it differs from the book's text. Storing it needs
    a commit, so an empty commit is made if the import changed nothing.
    """
    tx, book, identified = committer.tx, committer.book, update.pairing.identified
    number, rows, texts = book.head_number + (outcome.commit is None), [], []
    for parts in update.pairing.parts.values():
        source = parts[0].source
        earlier = identified.earlier(source)
        about = {
            "source_id": earlier.id if earlier else new_token("so"),
            "folder": identified.manuscript.folder,
            "source_path": source.path,
            "is_split": source.is_split,
            "is_lacking": False,
        }
        for part in parts:
            if file_id := _file_of(part, update, outcome):
                written_in = await _stored_in(part, update, number)
                row = about | {"file_id": file_id, "path": part.path, "written_in": written_in}
                own = earlier.own(file_id) if earlier and file_id not in earlier.removed else None
                if own is None or any(getattr(own, name) != row[name] for name in row):
                    rows.append(row)
                if written_in == -number:
                    texts.append({"file_id": file_id, "text": part.text})
    rows += _lacking_rows(update, outcome)
    key = {"team_id": book.team_id, "book_id": book.id}
    user_id = committer.permissions.caller.user_id
    if texts:
        outcome = replace(outcome, commit=outcome.commit or await committer.record(message, []))
        size = sum(len(one["text"].encode()) for one in texts)
        async with within_storage_limit(tx, book.team_id, size, committer.limits):
            await tx.execute(
                insert_all(Content, texts, written_in=-number, importer_id=user_id, **key)
            )
    if rows:
        made = {
            "id": new_token("im"),
            "user_id": user_id,
            "commit_number": number if outcome.commit else 0,
        }
        await tx.execute(insert_all(ImportedFile, rows, **made, **key))
    return outcome


def _file_of(part: Part, update: Update, outcome: Outcome) -> str | None:
    """Return the id of the part's file, or None if it is withheld from the caller or erased."""
    if edit := update.edits.get(part.path):
        return None if outcome.skips(edit) else edit.file_id
    return part.file.file_id if part.file and not part.file.erased else None


async def _stored_in(part: Part, update: Update, number: int) -> int:
    """Return the `written_in` key of the content row that holds, or will hold, the part's text.

    The result is `-number` if the text must be stored separately from the book's versions.
    """
    edit, texts = update.edits.get(part.path), update.pairing.identified.bases.texts
    if edit and edit.content == part.text:
        return number
    for stored in (update.chosen.get(part.file.file_id), part.file) if part.file else ():
        if stored and await texts.of(stored) == part.text:
            return stored.written_in
    return -number


def _lacking_rows(update: Update, outcome: Outcome) -> list[dict[str, Any]]:
    """Make an `ImportedFile` row for each file that the caller's upload no longer contains.

    The rows keep the next import from raising the same deletion again.
    """
    deleted = {edit.file_id for edit in update.deletions if not outcome.skips(edit)}
    is_complete = all(part.path in update.edits for part in update.pairing.all_parts())

    def is_settled(file: FileVersion, was_own: bool) -> bool:
        if file.erased:
            return is_complete
        return file.file_id in deleted or (was_own and not file.marked)

    return [
        {
            name: getattr(earlier.own_or_last(file.file_id), name)
            for name in ("source_id", "folder", "source_path", "is_split", "file_id", "path")
        }
        | {"is_lacking": True, "written_in": file.written_in}
        for file, earlier in update.pairing.lacking.items()
        if earlier
        and file.file_id not in earlier.removed
        and is_settled(file, earlier.own(file.file_id) is not None)
    ]


def report_of(update: Update, outcome: Outcome) -> list[ReportLine]:
    """Make a report line for each source, and then one for each file that the import lacks."""
    manuscript = update.pairing.identified.manuscript
    lines = [*manuscript.left, *(_report_line(update, outcome, one) for one in manuscript.sources)]
    lines.sort(key=lambda line: reading_order(line.source))
    for edit in update.deletions:
        reason = Reason.NOT_PRUNED if outcome.skips(edit) else Reason.PRUNED
        lines.append(ReportLine(edit.named, (), [Message.of(reason)]))
    kept = [Message.of(Reason.KEPT_THOUGH_LACKING)]
    return lines + [ReportLine(file.path, (), kept, warning=True) for file in update.kept]


def _report_line(update: Update, outcome: Outcome, source: Converted) -> ReportLine:
    pairing, paths = update.pairing, []
    if source.path in pairing.doubts:
        notes = [Message.of(Reason.LEFT_IN_DOUBT)]
        return ReportLine(source.source, (), notes, warning=True, left=True)
    notes = list(_match_notes(update, outcome, source))
    for part in pairing.parts[source.path]:
        planned = update.edits.get(part.path)
        if planned and outcome.skips(planned):
            notes.append(Message.of(Reason.WITHHELD))
            continue
        if edit := planned and outcome.made.get(planned.file_id, planned):
            paths.append(edit.named)
            notes += _edit_notes(edit, source)
        notes += update.notes[part.path]
    notes = list({str(note): note for note in notes}.values())
    warning = bool(source.warnings) or any(note.reason not in ROUTINE_NOTES for note in notes)
    return ReportLine(source.source, tuple(paths), [*notes, *source.warnings], warning, not paths)


def _match_notes(update: Update, outcome: Outcome, source: Converted) -> Iterator[Message]:
    """Yield a note if `source` matched an earlier document only by name, or only by text."""
    identified, edit = update.pairing.identified, update.edits.get(source.path)
    earlier = identified.earlier(source)
    if earlier is None or identified.options.prune:
        return
    if earlier.path != source.path:
        yield Message.of(Reason.NEWER_COPY, path=earlier.path)
    elif not identified.matches[source.path].is_related and edit and edit.file_id in outcome.made:
        yield Message.of(Reason.ONLY_THE_NAME_IN_COMMON)


def _edit_notes(edit: Edit, source: Converted) -> Iterator[Message]:
    if edit.confidential:
        yield Message.of(edit.confidential_reason or Reason.MARKED)
    if edit.before and edit.before.path != edit.path and not source.has_chapters:
        yield Message.of(Reason.RENAMED, path=edit.before.path)
