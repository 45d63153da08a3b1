"""Merges an import with a book, as one commit."""

import asyncio
from collections import defaultdict

from models.base import new_token
from models.books import FileVersion, ImportedFile
from services.books.edits import Edit
from services.books.files import commit_at, format_in, tree_at
from services.commits.changes import Change, clean_changes
from services.commits.conflicts import MergeConflict, written_by_others
from services.commits.steps import Committer, Outcome
from services.importing.bases import EarlierSource
from services.importing.pairing import Pairing, Part
from services.importing.placing import Arrangement
from services.messages import Message
from services.reasons import Reason
from services.text.merging import Clash
from services.text.recognition import Version, is_related
from services.text.reconciling import Dispute, Side, carry_edits, keeps_its_words, reconcile

MOST_CAUSES = 10  # That a refusal's message names.


class Update:
    def __init__(self, committer: Committer, pairing: Pairing) -> None:
        self._committer, self.pairing = committer, pairing
        self._bases, self._options = pairing.identified.bases, pairing.identified.options
        self._texts = self._bases.texts
        self.edits: dict[str, Edit] = {}  # By a part's path as the import gives it.
        self.notes = defaultdict[str, list[Message]](list)  # Likewise.
        self.deletions: list[Edit] = []
        self.kept: list[FileVersion] = []  # Files that the import lacks, and does not delete.
        self.chosen: dict[str, ImportedFile] = {}  # The imports that are bases, by file.
        self._named: dict[str, FileVersion] = {}  # Bases among the book's own versions, by file.
        self._causes = [] if self._options.prefer else list(pairing.doubts.values())
        self._clashes: dict[str, list[Clash]] = {}

    async def commit(self, message: str) -> Outcome:
        """Any conflict refuses the whole import."""
        committer, pairing = self._committer, self.pairing
        await self._load()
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
        if changes and self._bases.versions:  # The two sides together may pass a limit.
            await asyncio.to_thread(clean_changes, changes, committer.limits)
        return await committer.record_permitted(message, edits)

    async def _load(self) -> None:
        """Finds the bases that are versions of the book, and reads the imported ones together."""
        committer, pairing, parts = self._committer, self.pairing, self.pairing.all_parts()
        if number := await committer.number_of(self._options.base_commit_id):
            named = set((await tree_at(committer.tx, committer.book, number)).values())
        else:  # What no import has given needs no base, if the caller's token wrote it last.
            named = {part.file for part in parts if part.file and not part.earlier}
            named |= {file for file, earlier in pairing.lacking.items() if not earlier}
            matches = pairing.identified.matches
            named |= {file for path, file in pairing.wholes.items() if path not in matches}
            caller = committer.permissions.caller
            named -= set(await written_by_others(committer.tx, committer.book, caller, named))
        self._named = {version.file_id: version for version in named}
        await self._texts.load(
            one
            for part in parts
            if part.file and part.earlier
            for one in part.earlier.candidates(part.file.file_id)
        )

    async def _base_of(
        self, file: FileVersion, earlier: EarlierSource | None, text: str
    ) -> str | None:
        """The text that the import's was made from, if that is known."""
        if file.file_id in self._named or earlier is None:
            return await self._texts.of(self._named.get(file.file_id))
        if file.file_id in earlier.removed and file.until is not None:
            return None
        chosen = await earlier.base_for(file.file_id, text, self._texts)
        given = await self._texts.of(chosen)
        if chosen is None or given is None:
            return None
        self.chosen[file.file_id] = chosen
        if earlier.own(file.file_id) or self._options.prefer is Side.SOURCE:
            return given
        # Someone's first copy may be the older one, so it takes no colleague's words away unasked.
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
        if self._is_withheld(file):  # The commit skips it, and names it.
            self.edits[part.path] = Edit(file.file_id, file, file.path, text, confidential=True)
            return
        base, is_there = await self._base_of(file, earlier, text), file.until is None
        result = None
        if earlier and file.file_id in earlier.removed and not is_there and not file.erased:
            result = text  # The caller's own import took it out, and this one puts it back.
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
        """An erased chapter has no text to be known by, so any new one may be it."""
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
        """Without `prune`, a file stays unless a `seen` import had it, or the caller's own."""
        is_settled = earlier is not None and file.file_id in earlier.removed
        if file.until is not None or (is_settled and not self._options.prune):
            return
        own = earlier.own(file.file_id) if earlier else None
        base = await self._texts.of(self._named.get(file.file_id) or own)
        was_seen = own or (earlier and earlier.imports_with(file.file_id) & seen)
        goes = bool(was_seen or base is not None or self._options.prune)
        if goes and not self._is_withheld(file):
            goes = await self._reconciled(file, base, None, await self._texts.of(file)) is None
        if goes:
            self.deletions.append(Edit(file.file_id, file, None, None, file.marked))
        else:
            self.kept.append(file)

    async def _split(self, whole: FileVersion, parts: list[Part]) -> None:
        """A file that was whole gives way to its chapters, which take the edits made to it."""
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
            except Dispute as dispute:
                self._note(dispute)
        for part, text in zip(parts, texts, strict=True):
            self._add(part, text)

    async def _reconciled(self, file: FileVersion, *texts: str | None) -> str | None:
        """The text that the file is to have, from its base's, the import's and the book's."""
        base, source, book = (None if one is None else Version(file.path, one) for one in texts)
        file_format, prefer = format_in(self._committer.book, file.path), self._options.prefer
        try:
            result = await asyncio.to_thread(reconcile, base, source, book, file_format, prefer)
        except Dispute as dispute:
            self._note(dispute)
            result = book
        return result and result.text

    def _note(self, dispute: Dispute) -> None:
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
        """All of the edits, with no two at one path, and each chapter told of its siblings."""
        arrangement = Arrangement(self._bases.present, [*self.edits.values(), *self.deletions])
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
