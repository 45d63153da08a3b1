"""Stores synopses, for whoever wrote them. The caller holds the book's lock."""

from collections.abc import Collection, Sequence

from sqlalchemy import select

from models.base import new_token
from models.database import Transaction
from models.synopses import Synopsis
from services.indexing.chunks import add_synopses
from services.text.following import share_changed

LONGEST_SYNOPSIS = 2000
STALE_FROM = 0.2  # The share of the described text that has changed.


def place(synopsis: Synopsis, numbers: range, paragraphs: Sequence[str]) -> None:
    """Put a synopsis on those of a file's paragraphs."""
    synopsis.last_text = []
    synopsis.first_paragraph, synopsis.last_paragraph = numbers[0], numbers[-1]
    now = paragraphs[numbers[0] - 1 : numbers[-1]]
    synopsis.stale = share_changed(synopsis.described, now) >= STALE_FROM


def unplace(synopsis: Synopsis, last_text: Sequence[str]) -> None:
    """Take a synopsis off its paragraphs. It returns when they do."""
    synopsis.first_paragraph = synopsis.last_paragraph = None
    synopsis.last_text = list(last_text)


async def store(tx: Transaction, team_id: str, book_id: str, synopses: Sequence[Synopsis]) -> None:
    """Each replaces those that it overlaps."""
    taken = {(synopsis.file_id, number) for synopsis in synopses for number in synopsis.numbers}
    known = select(Synopsis).where(Synopsis.file_id.in_({file_id for file_id, _ in taken}))
    await discard(
        tx,
        [
            old
            for old in await tx.scalars(known)
            if any((old.file_id, number) in taken for number in old.numbers)
        ],
    )
    for synopsis in synopses:
        synopsis.team_id, synopsis.book_id, synopsis.id = team_id, book_id, new_token("sy")
    tx.add_all(synopses)
    await tx.flush()
    await add_synopses(tx, synopses)


async def discard(tx: Transaction, synopses: Collection[Synopsis]) -> None:
    for synopsis in synopses:
        await tx.delete(synopsis)
    await tx.flush()
