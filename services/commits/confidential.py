"""Decides which files a commit makes confidential, in `mark_confidential_edits`.

A file can become confidential because of its path, or because it copies a confidential text. The
database keeps a fingerprint of each confidential text: its shingles, or hashed runs of words. The
database also does the comparison, so the text is shown to nobody.
"""

import asyncio
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sqlalchemy import select, text
from sqlalchemy.orm import aliased

from models.books import Book, File, FileVersion
from models.database import Statement, Transaction
from models.kinds import BookKind
from services.books.contents import (
    ContentKey,
    content_key,
    in_batches,
    open_texts_in_batches,
    read_contents,
)
from services.books.edits import Edit
from services.books.files import tree_at
from services.books.locking import LockedBook
from services.errors import Forbidden
from services.reasons import Reason
from services.text.paths import folders_of, is_in_skills_folder
from services.text.recognition import WORDS_IN_A_SHINGLE, Shingles, shingles

# Shorter text is not compared, or a writer could guess a short secret by trial and error.
FEWEST_CHARACTERS = 200
RECENT_VERSIONS = 50
UPDATE_FINGERPRINT = Statement(text("SELECT update_fingerprint(:book, :file, :given, :are_secret)"))
COPIES = Statement(text("SELECT confidential_copies(:book, :given, :starts, :fewest, :halves)"))
SEALED = Statement(text("SELECT has_sealed_words(:book, :file, :given)"))

Texts = Mapping[str, tuple[str, str]]  # Each file's old text and new text, by file id.


class Addition(NamedTuple):
    """The text that an edit adds to its file."""

    shingles: Shingles
    fewest: int  # About how many words of this text make up `FEWEST_CHARACTERS` characters.
    half: int  # Half of the words of the whole file.


async def add_fingerprints(tx: Transaction, book: Book, edits: Sequence[Edit]) -> None:
    """Store the shingles of the files that are confidential after these edits."""
    for edit in edits:
        if edit.changes_confidentiality:
            await _add_history(tx, book, edit)
        if edit.path and (edit.content is not None or edit.changes_confidentiality):
            await _update_fingerprint(
                tx, book, edit.file_id, await edit.new_text(tx), are_secret=True
            )


async def _add_history(tx: Transaction, book: Book, edit: Edit) -> None:
    """Fingerprint a file's recent versions too, since they become confidential with it."""
    keys = await _recent_versions(tx, book, edit.file_id)
    if len(keys) <= 1 and not edit.rewrites:
        return
    lines: dict[str, None] = {}
    async for batch in open_texts_in_batches(tx, keys):
        lines |= dict.fromkeys(line for old in batch for line in old.splitlines())
    await _update_fingerprint(tx, book, edit.file_id, "\n".join(lines), are_secret=True)


async def trim_fingerprints(tx: Transaction, book: Book, edits: Sequence[Edit]) -> None:
    """Remove the current text from the fingerprint of a file that stops being confidential.

    The shingles of its earlier texts remain, since those texts stay confidential.
    """
    for edit in edits:
        if edit.opens and edit.path and not edit.opens_history:
            await _update_fingerprint(
                tx, book, edit.file_id, await edit.new_text(tx), are_secret=False
            )


async def _update_fingerprint(
    tx: Transaction, book: Book, file_id: str, content: str, *, are_secret: bool
) -> None:
    given = await asyncio.to_thread(lambda: np.unique(shingles(content)).tolist())
    await UPDATE_FINGERPRINT.rows(
        tx, book=book.id, file=file_id, given=given, are_secret=are_secret
    )


async def confidential_copies(
    held: LockedBook, edits: Sequence[Edit], secrets: Sequence[Edit]
) -> set[str]:
    """Return the ids of the edited files whose new text copies a confidential file.

    A text is a copy if most of it comes from a confidential file, or if it contains most of one.
    `secrets` are the edits of confidential files in the same commit.
    """
    tx, book, copies = held.tx, held.book, set[str]()
    edits = [edit for edit in edits if len(edit.content or "") >= FEWEST_CHARACTERS]
    if not edits:
        return copies
    files = select(File.id, File.confidential).filter_by(team_id=book.team_id, book_id=book.id)
    found = (await tx.execute(files.where(File.confidential | (File.sealed_before > 0)))).all()
    if not (found or secrets):
        return copies
    sealed = {file_id for file_id, is_marked in found if not is_marked}
    for batch in in_batches(edits, lambda edit: 4 * len(edit.content or "")):
        old = await read_contents(tx, [content_key(one.before) for one in batch if one.before])
        texts = {
            edit.file_id: (old[content_key(edit.before)] if edit.before else "", edit.content or "")
            for edit in batch
        }
        if suspects := {key: texts[key] for key in await _copies_among(tx, book, texts, set())}:
            known = await _open_lines(tx, book, suspects, {edit.file_id for edit in secrets})
            copies |= await _copies_among(tx, book, suspects, known) if known else set(suspects)
        for edit in batch if sealed and held.permissions.handles_confidential else ():
            if edit.before is None or edit.file_id in sealed:
                given = await asyncio.to_thread(_new_shingles, *texts[edit.file_id])
                if (await SEALED.rows(tx, book=book.id, file=edit.file_id, given=given))[0][0]:
                    copies.add(edit.file_id)
    return copies


async def _copies_among(tx: Transaction, book: Book, texts: Texts, known: set[str]) -> set[str]:
    added = await asyncio.to_thread(list, (_addition(*pair, known) for pair in texts.values()))
    found = await COPIES.rows(
        tx,
        book=book.id,
        given=np.concatenate([one.shingles for one in added]).tolist(),
        starts=list(itertools.accumulate((len(one.shingles) for one in added), initial=1)),
        fewest=[one.fewest for one in added],
        halves=[one.half for one in added],
    )
    file_ids = list(texts)
    return {file_ids[number - 1] for (number,) in found}


async def _open_lines(tx: Transaction, book: Book, texts: Texts, secrets: set[str]) -> set[str]:
    """Return the new texts' lines that everyone can read already, such as a template's."""
    present = (await tree_at(tx, book, None)).values()
    keys = [content_key(file) for file in present if file.file_id not in secrets]
    for file_id, (old, _) in texts.items():
        keys += await _recent_versions(tx, book, file_id) if old else []
    wanted = {line for _, new in texts.values() for line in new.splitlines() if line.strip()}
    known = set[str]()
    async for batch in open_texts_in_batches(tx, keys):
        known |= wanted.intersection(line for one in batch for line in one.splitlines())
    return known


async def _recent_versions(tx: Transaction, book: Book, file_id: str) -> set[ContentKey]:
    versions = select(FileVersion).filter_by(team_id=book.team_id, book_id=book.id, file_id=file_id)
    recent = versions.order_by(FileVersion.since.desc()).limit(RECENT_VERSIONS)
    return set(map(content_key, await tx.scalars(recent)))


def _new_shingles(old: str, new: str) -> list[int]:
    found = shingles(new)
    return list(map(int, found[~np.isin(found, shingles(old))]))


def _addition(old: str, new: str, known: set[str]) -> Addition:
    """Compute the shingles of the text that `new` adds to `old`.

    Lines in `known` are ignored, and so are shingles that also occur in the removed lines.
    """
    added, removed = new, ""
    if old or known:
        old_lines, new_lines = dict.fromkeys(old.splitlines()), dict.fromkeys(new.splitlines())
        added = "\n".join(line for line in new_lines if line not in old_lines and line not in known)
        removed = "\n".join(line for line in old_lines if line not in new_lines)
    found = shingles(added)
    words_a_character = (len(found) + WORDS_IN_A_SHINGLE - 1) / max(1, len(added))
    return Addition(
        found[~np.isin(found, shingles(removed))],
        math.floor(FEWEST_CHARACTERS * words_a_character),
        round(len(new) * words_a_character) // 2,
    )


async def mark_confidential_edits(held: LockedBook, edits: Sequence[Edit]) -> list[Edit]:
    """Return the edits, setting `confidential` where a file's path or copied text requires it."""
    tx, book, is_admin = held.tx, held.book, held.permissions.handles_confidential
    edits = list(edits)
    if any(_has_new_path(edit) for edit in edits):
        places = await SecretPlaces.of(tx, book, edits)
        edits = [_with_mark(held, edit, places.why(edit)) for edit in edits]
    secrets = [edit for edit in edits if edit.confidential and is_admin]
    # Store these first, since one commit may add both a confidential file and a copy of it.
    await add_fingerprints(tx, book, secrets)
    compared = [
        edit
        for edit in edits
        if edit.content and not edit.confidential and not (is_admin and edit.asks_to_be_open)
    ]
    copies = await confidential_copies(held, compared, secrets)
    copied = {edit.path for edit in compared if edit.file_id in copies}
    decided = [_with_mark(held, edit, _why_as_copy(edit, copied)) for edit in edits]
    found = [new for old, new in zip(edits, decided, strict=True) if new is not old and is_admin]
    await add_fingerprints(tx, book, found)
    return decided


def _why_as_copy(edit: Edit, copied: set[str | None]) -> Reason | None:
    """Return the reason that an edit counts as a copy of confidential text, or None.

    If one file of an imported document is a copy, its other new files count too, however short.
    """
    if edit.path in copied:
        return Reason.MARKED_AS_COPY
    is_sibling = edit.known is None and not edit.siblings.isdisjoint(copied)
    return Reason.MARKED_WITH_ITS_DOCUMENT if is_sibling else None


@dataclass(frozen=True)
class SecretPlaces:
    """The paths and deletions that make a new or moved file confidential."""

    present: frozenset[str]  # The paths of the confidential files.
    deleted: frozenset[str]  # Where confidential files were when they were deleted.
    is_one_leaving: bool  # Whether this commit deletes a confidential file.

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
        """Return the reason that the edit's file becomes confidential, if there is one."""
        if edit.path is None or not _has_new_path(edit):
            return None
        if edit.path in self.deleted or (edit.known is None and edit.path in self.present):
            return Reason.MARKED_FOR_ITS_PATH
        # The new file may be a rewrite of the confidential file that this commit deletes.
        if edit.known is None and self.is_one_leaving:
            return Reason.MARKED_AS_SUCCESSOR
        if edit.known is None and not self.present.isdisjoint(edit.siblings):
            return Reason.MARKED_WITH_ITS_DOCUMENT
        origin = edit.before or edit.known
        was_a_skill = origin is not None and is_in_skills_folder(origin.path)
        return (
            Reason.MARKED_AS_SKILL if is_in_skills_folder(edit.path) and not was_a_skill else None
        )


def _has_new_path(edit: Edit) -> bool:
    """Say whether the file is new, or has a new path."""
    origin = edit.before or edit.known
    return edit.path is not None and (origin is None or edit.path != origin.path)


def _with_mark(held: LockedBook, edit: Edit, why: Reason | None) -> Edit:
    """Make the edit confidential for the reason `why`, unless `why` is None.

    The edit is unchanged if the caller asked for it not to be confidential, and may decide that.
    """
    is_anyones_choice = why is Reason.MARKED_AS_SKILL and held.book.kind is not BookKind.KNOWLEDGE
    may_be_open = held.permissions.handles_confidential or is_anyones_choice
    if why is None or edit.confidential or (edit.asks_to_be_open and may_be_open):
        return edit
    return replace(edit, confidential=True, confidential_reason=why)


def needs_an_admin(edit: Edit) -> bool:
    return edit.confidential or edit.opens


def refusal_of(book: Book, edit: Edit) -> Forbidden:
    """Build the refusal for a caller who may not make or change a confidential file."""
    if edit.confidential_reason is Reason.MARKED_AS_COPY:
        return Forbidden(Reason.CONFIDENTIAL_COPY, path=edit.named)
    if edit.confidential_reason is Reason.MARKED_AS_SKILL and book.kind is not BookKind.KNOWLEDGE:
        return Forbidden(Reason.SKILLS_START_CONFIDENTIAL, path=edit.named)
    return Forbidden(Reason.CONFIDENTIAL_FILE, path=edit.named)


def without_confidential(
    edits: Sequence[Edit], held_paths: Iterable[str] = ()
) -> tuple[list[Edit], list[Edit]]:
    """Split edits into those that a non-admin may make, and those to skip.

    An edit is skipped if it needs an admin, or if its path collides with a skipped file's.
    `held_paths` are the paths of files that were skipped already.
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
