"""Recognises a copy of a confidential text, without showing that text to anyone.

The database keeps each confidential file's shingles, and compares new text with them itself.
"""

import asyncio
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import select, text

from models.books import Book, File
from models.database import Transaction
from models.direct import Statement
from services.books.contents import content_key, in_batches, read_contents
from services.books.edits import Edit
from services.text.shingles import WORDS_IN_A_SHINGLE, Shingles, shingles

FEWEST_CHARACTERS = 200  # With fewer, a writer could guess a short secret by trying.
UPDATE = Statement(text("SELECT update_fingerprint(:book, :file, :given, :are_secret)"))
COPIES = Statement(text("SELECT confidential_copies(:book, :given, :starts, :fewest, :halves)"))


class Addition(NamedTuple):
    """The text that an edit adds to its file."""

    shingles: Shingles
    fewest: int  # How many of its words make the fewest characters that count.
    half: int  # Half of the words of the whole file.


async def add_fingerprints(tx: Transaction, book: Book, edits: Sequence[Edit]) -> None:
    """For files that are confidential after these edits."""
    for edit in edits:
        if edit.path and (edit.content is not None or edit.flips_mark):
            await _update(tx, book, edit, are_secret=True)


async def trim_fingerprints(tx: Transaction, book: Book, edits: Sequence[Edit]) -> None:
    """The text that an unmarked file has now is no longer secret. Its earlier texts still are."""
    for edit in edits:
        if edit.opens and edit.path and not edit.opens_history:
            await _update(tx, book, edit, are_secret=False)


async def _update(tx: Transaction, book: Book, edit: Edit, *, are_secret: bool) -> None:
    content = await edit.new_text(tx)
    given = await asyncio.to_thread(lambda: np.unique(shingles(content)).tolist())
    await UPDATE.rows(tx, book=book.id, file=edit.file_id, given=given, are_secret=are_secret)


async def confidential_copies(
    tx: Transaction, book: Book, edits: Sequence[Edit], *, has_new_secrets: bool
) -> set[str]:
    """Returns the files whose new text is mostly a confidential file's, or has most of one."""
    edits = [edit for edit in edits if len(edit.content or "") >= FEWEST_CHARACTERS]
    if not edits or not (has_new_secrets or await _has_secrets(tx, book)):
        return set()
    copies = set()
    for batch in in_batches(edits, lambda edit: 4 * len(edit.content or "")):
        old = await read_contents(tx, [content_key(one.before) for one in batch if one.before])
        texts = [
            (old[content_key(edit.before)] if edit.before else "", edit.content or "")
            for edit in batch
        ]
        added = await asyncio.to_thread(list, itertools.starmap(_addition, texts))
        found = await COPIES.rows(
            tx,
            book=book.id,
            given=np.concatenate([one.shingles for one in added]).tolist(),
            starts=list(itertools.accumulate((len(one.shingles) for one in added), initial=1)),
            fewest=[one.fewest for one in added],
            halves=[one.half for one in added],
        )
        copies |= {batch[number - 1].file_id for (number,) in found}
    return copies


async def _has_secrets(tx: Transaction, book: Book) -> bool:
    files = select(File).filter_by(team_id=book.team_id, book_id=book.id)
    return bool(
        await tx.scalar(select(files.where(File.confidential | (File.sealed_before > 0)).exists()))
    )


def _addition(old: str, new: str) -> Addition:
    """Only changed lines are compared, and not for the words that they had before."""
    added, removed = new, ""
    if old:
        old_lines, new_lines = dict.fromkeys(old.splitlines()), dict.fromkeys(new.splitlines())
        added = "\n".join(line for line in new_lines if line not in old_lines)
        removed = "\n".join(line for line in old_lines if line not in new_lines)
    found = shingles(added)
    words_a_character = (len(found) + WORDS_IN_A_SHINGLE - 1) / max(1, len(added))
    return Addition(
        found[~np.isin(found, shingles(removed))],
        math.floor(FEWEST_CHARACTERS * words_a_character),
        round(len(new) * words_a_character) // 2,
    )
