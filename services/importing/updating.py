"""Merges an import with a book, and remembers what it gave for the next one."""

import asyncio
from collections import defaultdict
from dataclasses import replace

from models.base import new_token
from models.books import Content, FileVersion, ImportedFile
from models.bulk import insert_all
from services.books.edits import Edit
from services.books.files import commit_at, format_in, tree_at
from services.books.storage import room_for
from services.commits.changes import Change, clean_changes
from services.commits.conflicts import MergeConflict, written_by_others
from services.commits.steps import Committer, Outcome
from services.importing.bases import Stored
from services.importing.manuscript import Converted
from services.importing.pairing import Pairing, Part
from services.importing.placing import free_path, renumbered
from services.messages import Message
from services.reasons import Reason
from services.text.recognition import Version, is_related
from services.text.reconciling import Dispute, Side, carry_edits, keeps_paragraphs, reconcile

MOST_DISPUTES = 10  # That a refusal's message names.


class Update:
    def __init__(self, committer: Committer, pairing: Pairing) -> None:
        self._committer, self.pairing = committer, pairing
        self._bases, self._options = pairing.bases, pairing.options
        self.edits: dict[str, Edit] = {}  # By a part's path as the import gives it.
        self.deletions: list[Edit] = []
        self._moves: list[Edit] = []  # Of chapters that only someone else's copy has.
        self.kept: list[FileVersion] = []  # Files that the import lacks, and does not delete.
        self.notes = defaultdict[str, list[Message]](list)  # By a part's path.
        self._disputes: list[Dispute] = []
        self._chosen: dict[str, ImportedFile] = {}  # Each file's base, by its token.
        self._named: dict[str, FileVersion] = {}  # The files at the caller's base commit.
        self._texts: dict[str, str] = {}  # Parts that have taken edits from a whole file.

    async def commit(self, message: str) -> Outcome:
        """Any conflict refuses the whole import."""
        committer, pairing = self._committer, self.pairing
        await self._read()
        for source in pairing.manuscript.sources:
            if source.path in pairing.wholes:
                await self._split(source, pairing.wholes[source.path])
        for part in pairing.parts:
            await self._merge(part)
        for file in pairing.lacking:
            await self._delete(file)
        if self._disputes:
            raise await self._refusal()
        for source in pairing.manuscript.sources:
            self._renumber(source)
        self._settle_paths()
        edits = [*self.edits.values(), *self._moves, *self.deletions]
        changes = [Change(one.named, one.content) for one in edits if one.content]
        if changes and self._bases.versions:  # The two sides together may pass a limit.
            await asyncio.to_thread(clean_changes, changes, committer.limits)
        outcome = await committer.record_permitted(message, edits)
        return await self._remember(outcome, message)

    async def _read(self) -> None:
        """Reads the bases, and of the book's files only those that the import may change."""
        bases, pairing, committer = self._bases, self.pairing, self._committer
        paired = [(part.file, part.text) for part in pairing.parts if part.file]
        paired += [
            (pairing.wholes[source.path], source.text)
            for source in pairing.manuscript.sources
            if source.path in pairing.wholes
        ]
        files = [*(file for file, _ in paired), *pairing.lacking]
        await bases.read(one for file in files for one in bases.candidates(file.file_id))
        changed = [*pairing.lacking, *pairing.wholes.values()]
        for file, text in paired:
            if base := await bases.choose(file.file_id, text):
                self._chosen[file.file_id] = base
            if base is None or bases.text(base) != text:
                changed.append(file)
        if number := await committer.number_of(self._options.base_commit_id):
            tree = await tree_at(committer.tx, committer.book, number)
            self._named = {version.file_id: version for version in tree.values()}
        else:  # What the caller's token wrote last needs no base.
            unknown = [file for file in changed if not bases.imports_of(file.file_id)]
            caller = committer.permissions.caller
            others = await written_by_others(committer.tx, committer.book, caller, unknown)
            self._named = {file.file_id: file for file in set(unknown) - set(others)}
        named = (self._named[file.file_id] for file in changed if file.file_id in self._named)
        await bases.read([*changed, *named])

    async def _base_of(self, file: FileVersion, text: str, is_in_doubt: bool) -> str | None:
        """The text that the import's was made from, if that is known."""
        chosen = self._chosen.get(file.file_id)
        given = self._bases.text(chosen) if chosen else None
        if given is not None and self._bases.own(file.file_id) and not is_in_doubt:
            return given
        # A copy may be older than someone else's, so it removes none of their paragraphs unasked.
        if given is not None and await asyncio.to_thread(is_related, given, text):
            file_format = format_in(self._committer.book, file.path)
            is_preferred = self._options.prefer is Side.SOURCE
            if is_preferred or await asyncio.to_thread(keeps_paragraphs, given, text, file_format):
                return given
        return self._text(self._named.get(file.file_id))

    def _text(self, stored: Stored | None) -> str | None:
        return self._bases.text(stored) if stored else None

    def _is_withheld(self, file: FileVersion) -> bool:
        return file.marked and not self._committer.permissions.handles_confidential

    async def _merge(self, part: Part) -> None:
        file, text = part.file, self._texts.get(part.path, part.text)
        if file is None:
            self._add(part, text)
            return
        if self._is_withheld(file):  # The commit skips it, and names it.
            self.edits[part.path] = Edit(file.file_id, file, file.path, text, confidential=True)
            return
        base = await self._base_of(file, text, part.is_in_doubt)
        is_there, result = file.until is None, None
        if base != text or file.erased:
            sides = (base, text, self._text(file) if is_there else None)
            result = await self._reconciled(file, *sides)
        if not is_there and result is None:
            self.notes[part.path].append(Message.of(Reason.STAYS_DELETED))
        elif file.erased:
            self._add(part, text)
        else:
            is_same = result is None or result == self._text(file)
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

    def _add(self, part: Part, text: str) -> None:
        asked = part.source.confidential
        self.edits[part.path] = Edit(
            new_token("fl"), None, part.target, text, bool(asked), asks_to_be_open=asked is False
        )

    async def _delete(self, file: FileVersion) -> None:
        """Without `prune`, a file stays if it came after the import that this one builds on."""
        if file.until is not None:
            return
        own, imports = self._bases.own(file.file_id), {one.id for one in self._chosen.values()}
        was_seen = own or any(one.id in imports for one in self._bases.imports_of(file.file_id))
        base = self._text(own or self._named.get(file.file_id))
        if not (was_seen or base is not None or self._options.prune):
            self.kept.append(file)
            return
        if (
            self._is_withheld(file)
            or await self._reconciled(file, base, None, self._text(file)) is None
        ):
            self.deletions.append(Edit(file.file_id, file, None, None, file.marked))
        else:
            self.kept.append(file)

    async def _split(self, source: Converted, whole: FileVersion) -> None:
        """A file that was whole gives way to its chapters, which take the edits made to it."""
        if whole.until is not None:
            return
        self.deletions.append(Edit(whole.file_id, whole, None, None, whole.marked))
        present = self._text(whole)
        if present is None:
            return
        base, prefer = await self._base_of(whole, source.text, False), self._options.prefer
        try:
            if base is None and prefer is not Side.SOURCE:
                raise Dispute(Reason.NO_COMMON_BASE, path=whole.path)
            texts = await asyncio.to_thread(
                carry_edits,
                Version(whole.path, present if base is None else base),
                present,
                list(source.files.values()),
                format_in(self._committer.book, whole.path),
                prefer,
            )
            self._texts |= zip(source.files, texts, strict=True)
        except Dispute as dispute:
            self._disputes.append(dispute)

    async def _reconciled(self, file: FileVersion, *texts: str | None) -> str | None:
        """The text that the file is to have, from its base's, the import's and the book's."""
        base, source, book = (None if one is None else Version(file.path, one) for one in texts)
        file_format, prefer = format_in(self._committer.book, file.path), self._options.prefer
        if base is None and book is None:  # It has been deleted, from a text that is not known.
            base = Version(file.path, "")
        try:
            result = await asyncio.to_thread(reconcile, base, source, book, file_format, prefer)
        except Dispute as dispute:
            self._disputes.append(dispute)
            result = book
        return result and result.text

    async def _refusal(self) -> MergeConflict:
        book, disputes = self._committer.book, self._disputes
        head = await commit_at(self._committer.tx, book, book.head_number)
        return MergeConflict(
            {one.path: one.clashes for one in disputes if one.clashes},
            head.id,
            Reason.IMPORT_CONFLICT,
            "prefer",
            count=len(disputes),
            causes=[one.why for one in disputes[:MOST_DISPUTES]],
        )

    def _renumber(self, source: Converted) -> None:
        """Where two copies give one number to different chapters, all are numbered afresh."""
        earlier = self.pairing.earlier.get(source.path)
        if earlier is None or not source.has_chapters:
            return
        own = {key: self.edits[key] for key in source.files if key in self.edits}
        others = [
            Edit(file.file_id, file, file.path, None, file.marked)
            for file in self.kept
            if file.file_id in earlier.files
        ]
        if len({edit.path for edit in (*own.values(), *others)}) == len(own) + len(others):
            return
        paths = renumbered(list(own.values()), others)
        self.edits |= {key: replace(one, path=paths[one.file_id]) for key, one in own.items()}
        self._moves += [replace(one, path=paths[one.file_id]) for one in others]

    def _settle_paths(self) -> None:
        """A file whose place is taken goes beside it, and each new one is told its siblings."""
        edits = [*self.edits.values(), *self._moves, *self.deletions]
        leaving = {one.file_id for one in edits if one.before and one.path != one.before.path}
        versions = self._bases.versions.values()
        taken = {one.path for one in versions if one.until is None and one.file_id not in leaving}
        taken |= {one.named for one in self._moves}
        for key, edit in self.edits.items():
            if edit.path and (edit.before is None or edit.file_id in leaving):
                path = free_path(edit.path, taken)
                self.edits[key] = replace(edit, path=path)
                taken.add(path)
        for source in self.pairing.manuscript.sources:
            own = {key: self.edits[key] for key in source.files if key in self.edits}
            earlier = self.pairing.earlier.get(source.path)
            siblings = frozenset(
                [source.path, *(edit.named for edit in own.values())]
                + [self._bases.versions[one].path for one in (earlier.files if earlier else ())]
            )
            if source.has_chapters:
                self.edits |= {key: replace(one, siblings=siblings) for key, one in own.items()}

    async def _remember(self, outcome: Outcome, message: str) -> Outcome:
        """Stores what the import gave. Its text takes room only where the book's is another."""
        committer, made = self._committer, {edit.file_id: edit for edit in outcome.edits}
        tx, book, rows, texts = committer.tx, committer.book, [], []
        source_ids = {
            source.path: earlier.last.source_id
            if (earlier := self.pairing.earlier.get(source.path))
            else new_token("so")
            for source in self.pairing.manuscript.sources
        }
        number = book.head_number + (outcome.commit is None)
        for part in self.pairing.parts:
            edit, file = self.edits.get(part.path), part.file
            is_skipped = edit and edit.file_id not in made and (edit.supersedes or edit.flips_mark)
            if is_skipped or (
                edit is None and (file is None or file.erased or self._is_withheld(file))
            ):
                continue
            file_id = edit.file_id if edit else file.file_id if file else ""
            row = {
                "file_id": file_id,
                "source_id": source_ids[part.source.path],
                "folder": self.pairing.manuscript.folder,
                "source_path": part.source.path,
                "is_split": part.source.is_split,
                "path": part.path,
                "written_in": self._stored_in(part, edit, number),
            }
            own = self._bases.own(file_id)
            if own is None or any(getattr(own, name) != value for name, value in row.items()):
                rows.append(row)
            if row["written_in"] == -number:
                texts.append({"file_id": file_id, "text": part.text})
        key = {"team_id": book.team_id, "book_id": book.id}
        if texts:
            outcome = replace(outcome, commit=outcome.commit or await committer.record(message, []))
            size = sum(len(one["text"].encode()) for one in texts)
            async with room_for(tx, book.team_id, size, committer.limits):
                await tx.execute(insert_all(Content, texts, written_in=-number, **key))
        if rows:
            who = {"id": new_token("im"), "user_id": committer.permissions.caller.user_id}
            await tx.execute(insert_all(ImportedFile, rows, **who, **key))
        await self._bases.forget([one.file_id for one in outcome.edits if one.path is None])
        return outcome

    def _stored_in(self, part: Part, edit: Edit | None, number: int) -> int:
        """The `written_in` of a content that has the part's text, or is to have it."""
        if edit and edit.content == part.text:
            return number
        chosen = part.file and self._chosen.get(part.file.file_id)
        same = (one for one in (chosen, part.file) if one and self._bases.text(one) == part.text)
        return next((one.written_in for one in same), -number)
