"""Decides which files start confidential. Every commit comes through here, from any door."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import aliased

from models.books import Book, BookKind, FileVersion
from models.database import Transaction
from services.books.edits import Edit
from services.books.locking import LockedBook
from services.commits.fingerprints import add_fingerprints, confidential_copies
from services.errors import Forbidden
from services.reasons import Reason
from services.text.paths import folders_of, is_in_skills_folder


async def with_marks(held: LockedBook, edits: Sequence[Edit]) -> list[Edit]:
    """Returns the edits, with those that start confidential marked."""
    tx, book, is_admin = held.tx, held.book, held.permissions.handles_confidential
    edits = list(edits)
    if any(_arrives(edit) for edit in edits):
        places = await SecretPlaces.of(tx, book, edits)
        edits = [_marked(held, edit, places.why(edit)) for edit in edits]
    secrets = [edit for edit in edits if edit.confidential and is_admin]
    await add_fingerprints(tx, book, secrets)  # First, for a copy that comes with its original.
    compared = [
        edit
        for edit in edits
        if edit.content and not edit.confidential and not (is_admin and edit.asks_to_be_open)
    ]
    copies = await confidential_copies(held, compared, secrets)
    copied = {edit.path for edit in compared if edit.file_id in copies}
    decided = [_marked(held, edit, _why_as_copy(edit, copied)) for edit in edits]
    found = [new for old, new in zip(edits, decided, strict=True) if new is not old and is_admin]
    await add_fingerprints(tx, book, found)
    return decided


def _why_as_copy(edit: Edit, copied: set[str | None]) -> Reason | None:
    """A copy's new chapters go with it, though some may be too short to tell."""
    if edit.path in copied:
        return Reason.MARKED_AS_COPY
    is_sibling = edit.known is None and not edit.siblings.isdisjoint(copied)
    return Reason.MARKED_WITH_ITS_DOCUMENT if is_sibling else None


@dataclass(frozen=True)
class SecretPlaces:
    """What makes a file confidential because of where or when it arrives."""

    present: frozenset[str]  # The paths of the confidential files.
    deleted: frozenset[str]  # Where confidential files were when they were deleted.
    is_one_leaving: bool  # Whether this commit deletes one.

    @classmethod
    async def of(cls, tx: Transaction, book: Book, edits: Iterable[Edit] = ()) -> "SecretPlaces":
        later = aliased(FileVersion)
        succeeded = select(later).where(
            later.file_id == FileVersion.file_id, later.since > FileVersion.since
        )
        last_places = select(FileVersion.path, FileVersion.until).where(
            FileVersion.team_id == book.team_id,
            FileVersion.book_id == book.id,
            FileVersion.marked,
            ~succeeded.exists(),
        )
        found = (await tx.execute(last_places)).all()
        leaving = {edit.named for edit in edits if edit.path is None and edit.confidential}
        return cls(
            frozenset(path for path, until in found if until is None),
            frozenset(leaving.union(path for path, until in found if until)),
            bool(leaving),
        )

    def why(self, edit: Edit) -> Reason | None:
        if edit.path is None or not _arrives(edit):
            return None
        if edit.path in self.deleted or (edit.known is None and edit.path in self.present):
            return Reason.MARKED_FOR_ITS_PATH
        if edit.known is None and self.is_one_leaving:  # It may be that one, rewritten.
            return Reason.MARKED_AS_SUCCESSOR
        if edit.known is None and not self.present.isdisjoint(edit.siblings):
            return Reason.MARKED_WITH_ITS_DOCUMENT
        origin = edit.before or edit.known
        was_a_skill = origin is not None and is_in_skills_folder(origin.path)
        return (
            Reason.MARKED_AS_SKILL if is_in_skills_folder(edit.path) and not was_a_skill else None
        )


def _arrives(edit: Edit) -> bool:
    """Whether the file is new, or comes to another path than it had."""
    origin = edit.before or edit.known
    return edit.path is not None and (origin is None or edit.path != origin.path)


def _marked(held: LockedBook, edit: Edit, why: Reason | None) -> Edit:
    is_anyones_choice = why is Reason.MARKED_AS_SKILL and held.book.kind is not BookKind.KNOWLEDGE
    may_be_open = held.permissions.handles_confidential or is_anyones_choice
    if why is None or edit.confidential or (edit.asks_to_be_open and may_be_open):
        return edit
    return replace(edit, confidential=True, why_marked=why)


def needs_an_admin(edit: Edit) -> bool:
    return edit.confidential or edit.opens


def refusal_of(book: Book, edit: Edit) -> Forbidden:
    """For a caller who may not make or change a confidential file."""
    if edit.why_marked is Reason.MARKED_AS_COPY:
        return Forbidden(Reason.CONFIDENTIAL_COPY, path=edit.named)
    if edit.why_marked is Reason.MARKED_AS_SKILL and book.kind is not BookKind.KNOWLEDGE:
        return Forbidden(Reason.SKILLS_START_CONFIDENTIAL, path=edit.named)
    return Forbidden(Reason.CONFIDENTIAL_FILE, path=edit.named)


def without_confidential(
    edits: Sequence[Edit], held_paths: Iterable[str] = ()
) -> tuple[list[Edit], list[Edit]]:
    """Splits off the edits that need an admin, and those that such a file is in the way of.

    `held_paths` are of files that stay where they are in any case.
    """
    edits, skipped = list(edits), list[Edit]()
    while True:
        held = {*held_paths, *(edit.before.path for edit in skipped if edit.before)}
        folders = {folder for path in held for folder in folders_of(path)}
        blocked = {
            edit.file_id
            for edit in edits
            if needs_an_admin(edit)
            or (edit.path and (edit.path in folders or held & {edit.path, *folders_of(edit.path)}))
        }
        if not blocked:
            return edits, skipped
        skipped += [edit for edit in edits if edit.file_id in blocked]
        edits = [edit for edit in edits if edit.file_id not in blocked]
