"""Plans a sync, by comparing each file in the folder, in the book and as last synced."""

from collections import Counter
from dataclasses import dataclass

from pasaje.sync.folder import Folder
from pasaje.sync.state import BookFile, RemoteBook, State, SyncedFile, digest_of
from pasaje.terminal import both_texts
from services.text.conflicts import Side
from services.text.paths import format_of
from services.text.recognition import Version, recognise
from services.text.reconciling import FileConflict, reconcile


@dataclass
class Step:
    """The plan for one file: its versions in the folder and in the book, and the result for both.

    A version of None means that the file is absent.
    """

    token: str | None
    in_folder: Version | None
    in_book: Version | None
    result: Version | None
    confidential: bool = False
    became_confidential: bool = False  # The server made the file confidential during this sync.

    @property
    def paths(self) -> list[str]:
        return [one.path for one in (self.result, self.in_folder, self.in_book) if one]


class Plan:
    """The steps of one sync, and the files that it skips as conflicting or confidential."""

    def __init__(
        self,
        folder: Folder,
        book: RemoteBook,
        files: dict[str, BookFile],
        state: State,
        prefer: Side | None,
    ) -> None:
        self._folder, self._book, self._files, self._state = folder, book, files, state
        self._prefer = prefer
        self.steps: list[Step] = []
        self.conflicts = dict(folder.unreadable)  # Maps each conflicting path to the reason.
        self.withheld: list[str] = []

        entries = {
            token: one for token, one in state.files.items() if self._is_syncable(token, one.path)
        }
        tracked = {entry.path for entry in state.files.values()}
        paths = {entry.path for entry in entries.values()}
        changed = {token: one for token, one in entries.items() if self._has_changed(token, one)}
        self._by_digest = (
            {digest_of(text): text for text in folder.texts.values()} if changed else {}
        )
        unknown = [one for one in files if one not in state.files and self._is_syncable(one)]
        book.fetch((token, entry.commit.token) for token, entry in changed.items())
        book.fetch(
            (token, book.head.token)
            for token in (*changed, *unknown)
            if token in files
            and (token in unknown or self._book_has_changed(token, changed[token]))
        )

        self._new = {
            path: text
            for path, text in folder.texts.items()
            if path in paths or path not in tracked
        }
        self._places = self._recognise(entries, changed)
        for token, entry in changed.items():
            self._plan_known(token, entry)
        for token in unknown:
            self._plan_new_in_book(token)
        self.steps += [Step(None, Version(*new), None, Version(*new)) for new in self._new.items()]
        self._hold_collisions()

    def defer_additions(self) -> bool:
        """Postpone the new files whose path another file is vacating.

        Return whether there were any.

        One commit cannot name a path twice, so those new files need a second commit.
        """
        leaving = {step.in_book.path for step in self.steps if step.in_book}
        now = [step for step in self.steps if step.in_book or leaving.isdisjoint(step.paths)]
        is_more, self.steps = len(now) < len(self.steps), now
        return is_more

    def hold(self, path: str, why: str) -> bool:
        """Record a conflict at `path`, so that the file is left unchanged on both sides.

        Return whether a planned step was dropped.
        """
        steps = [step for step in self.steps if path not in step.paths]
        was_planned, self.steps = len(steps) < len(self.steps), steps
        self.conflicts[path] = why
        return was_planned

    def _is_syncable(self, token: str, *paths: str) -> bool:
        all_paths = [*paths, *([self._files[token].path] if token in self._files else [])]
        return not any(
            self._folder.ignores(one) or one in self._folder.unreadable for one in all_paths
        )

    def _has_changed(self, token: str, entry: SyncedFile) -> bool:
        text = self._folder.texts.get(entry.path)
        return (
            text is None or digest_of(text) != entry.digest or self._book_has_changed(token, entry)
        )

    def _book_has_changed(self, token: str, entry: SyncedFile) -> bool:
        return token not in self._files or self._files[token].since > entry.commit.number

    def _recognise(
        self, entries: dict[str, SyncedFile], changed: dict[str, SyncedFile]
    ) -> dict[str, str]:
        """Map each previously synced file's id to its current path in the folder.

        The paths that match no such file stay in `_new`.
        """
        known = {
            token: Version(
                entry.path,
                self._base(token, entry) or "" if token in changed else self._new[entry.path],
            )
            for token, entry in entries.items()
        }
        places = recognise(known, self._new)
        for path in places.values():
            del self._new[path]
        # Both sides may have renamed the file to the same path.
        for token in changed.keys() - places.keys():
            if (file := self._files.get(token)) and self._new.pop(file.path, None) is not None:
                places[token] = file.path
        return places

    def _base(self, token: str, entry: SyncedFile) -> str | None:
        """Return the file's text as of the last sync, or None if neither side can supply it."""
        here = self._by_digest.get(entry.digest)
        return self._book.text(token, entry.commit.token) if here is None else here

    def _plan_known(self, token: str, entry: SyncedFile) -> None:
        file, place = self._files.get(token), self._places.get(token)
        is_open = file is not None and not file.confidential
        if not is_open and self._book.text(token, entry.commit.token) is None:
            self.withheld.append(place or entry.path)
            return
        base, theirs = self._base(token, entry), None
        if file:
            is_newer = base is None or self._book_has_changed(token, entry)
            text = self._book.text(token, self._book.head.token) if is_newer else base
            theirs = Version(file.path, text or "")
            if self._state.sent.get(file.path) == digest_of(theirs.text):
                base = theirs.text  # An interrupted sync sent this text from the folder.
        mine = Version(place, self._folder.texts[place]) if place else None
        step = Step(token, mine, theirs, None, file.confidential if file else entry.confidential)
        self._add(step, None if base is None else Version(entry.path, base))

    def _plan_new_in_book(self, token: str) -> None:
        path, confidential, _ = self._files[token]
        text, here = self._book.text(token, self._book.head.token), self._new.pop(path, None)
        if text is None:
            self.withheld += [] if here is None else [path]
            return
        theirs = Version(path, text)
        if here is None:
            self.steps.append(Step(token, None, theirs, theirs, confidential))
        else:
            is_own = self._state.sent.get(path) == digest_of(text)
            step = Step(token, Version(path, here), theirs, None, confidential)
            self._add(step, theirs if is_own else None)

    def _add(self, step: Step, base: Version | None) -> None:
        """Merge the two sides and add the step to the plan, or record a conflict if that fails."""
        path = next(iter(step.paths), "")
        file_format = format_of(path, in_script_book=self._book.is_script)
        try:
            step.result = reconcile(base, step.in_folder, step.in_book, file_format, self._prefer)
        except FileConflict as dispute:
            shown = (both_texts(one.paragraph, one.mine, one.theirs) for one in dispute.clashes)
            self.conflicts[dispute.path] = "\n".join([str(dispute).strip(), *shown])
        else:
            self.steps.append(step)

    def _hold_collisions(self) -> None:
        """Record a conflict wherever two files would end up at the same path.

        One of the two may be a file that the plan does not touch.
        """
        while True:
            planned = {step.token for step in self.steps}
            leaving = {step.in_folder.path for step in self.steps if step.in_folder}
            staying = {file.path for token, file in self._files.items() if token not in planned}
            staying |= self._folder.texts.keys() - leaving
            ends = Counter(step.result.path for step in self.steps if step.result)
            taken = [path for path, count in ends.items() if count > 1 or path in staying]
            if not taken:
                return
            for path in taken:
                self.hold(path, "Two different files would have this path. Rename one.")
