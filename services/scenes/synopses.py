"""Validates and stores synopses, whether a person, an assistant or the chat model wrote them.

The functions that write expect their caller to hold the book's lock.
"""

import asyncio
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated

from sqlalchemy import delete, select
from sqlalchemy.orm import undefer

from models.annotations import Synopsis
from models.base import new_token
from models.books import Book, FileVersion
from models.database import Database, Transaction
from models.identities import Caller
from models.index import BookIndex
from models.teams import Role
from services.arguments import Argument
from services.books.books import within_storage_limit
from services.books.files import file_at, latest_version, paragraphs_in
from services.books.locking import LockedBook, locked_book
from services.errors import Conflict, Invalid, NotFound
from services.indexing.chunks import add_synopses
from services.indexing.jobs import record_rearrangement
from services.limits import Limits
from services.reasons import Reason
from services.text.characters import LINE_ENDING
from services.text.paths import composed
from services.text.tracking import ParagraphTracker, share_changed
from services.validation import check_storable

LONGEST_SYNOPSIS = 2000
# A synopsis is stale when this fraction of the text that it describes has changed.
STALE_FROM = 0.2

MOST_SYNOPSES_AT_ONCE = 100


def place(synopsis: Synopsis, numbers: range, paragraphs: Sequence[str]) -> None:
    """Attach a synopsis to the paragraphs with these `numbers`, and set whether it is stale."""
    synopsis.last_text = []
    synopsis.first_paragraph, synopsis.last_paragraph = numbers[0], numbers[-1]
    now = paragraphs[numbers[0] - 1 : numbers[-1]]
    synopsis.stale = share_changed(synopsis.described, now) >= STALE_FROM


def unplace(synopsis: Synopsis, last_text: Sequence[str]) -> None:
    """Detach a synopsis from its paragraphs, saving their text in case that text is restored."""
    synopsis.first_paragraph = synopsis.last_paragraph = None
    synopsis.last_text = list(last_text)


async def store(tx: Transaction, team_id: str, book_id: str, synopses: Sequence[Synopsis]) -> None:
    """Store and index synopses, deleting any existing synopses that cover the same paragraphs."""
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


@dataclass(frozen=True)
class NewSynopsis:
    path: Annotated[str, Argument("The file's path within the book.")]
    first: Annotated[int, Argument("The scene's first § number.", "first_paragraph")]
    last: Annotated[int, Argument("The scene's last § number.", "last_paragraph")]
    text: Annotated[str, Argument("About 60 words, and at most 2,000 characters.")]
    replaces: Annotated[
        Sequence[str] | None,
        Argument(
            "The token of each synopsis to replace. Overlapping any other synopsis is a CONFLICT, "
            "unless this is omitted and the same access token wrote that synopsis.",
            is_id=True,
        ),
    ] = None

    @property
    def scene(self) -> str:
        return f"{self.path[:200]} §{self.first}–{self.last}"


@dataclass(frozen=True)
class Synopses:
    db: Database
    limits: Limits

    async def put(
        self,
        caller: Caller,
        book_id: str,
        synopses: Sequence[NewSynopsis],
        commit_id: str | None = None,
        *,
        cleared: Sequence[NewSynopsis] = (),
    ) -> Book:
        """Store synopses, and delete those listed in the `replaces` of each entry in `cleared`.

        Paths and paragraph numbers refer to `commit_id`, and are mapped from there to the current
        text.
        """
        async with locked_book(self.db, caller, book_id, Role.WRITER) as locked:
            if synopses or not cleared:
                _check(synopses)
            number = await locked.number_of(commit_id, "commit")
            for one in cleared:
                await _clear(locked, one, number)
            rows, in_order = [], sorted(synopses, key=lambda one: one.path)
            for path, group in itertools.groupby(in_order, lambda one: one.path):
                version, new = await file_at(locked.tx, locked.book, path, number), list(group)
                placed, paragraphs = await _placed(locked, version, new)
                await _make_room(locked, dict(zip(placed, new, strict=True)), paragraphs)
                rows += placed
            await store_within_limit(locked, rows, self.limits)
        return locked.book

    async def overlapped(
        self, caller: Caller, book_id: str, new: NewSynopsis, commit_id: str | None
    ) -> Sequence[Synopsis]:
        """List the synopses that a new one would replace."""
        async with locked_book(self.db, caller, book_id, Role.WRITER) as locked:
            return await _in_the_way(locked, new, await locked.number_of(commit_id, "commit"))

    async def remove(self, caller: Caller, book_id: str, synopsis_id: str) -> Book:
        async with locked_book(self.db, caller, book_id, Role.WRITER) as locked:
            tx, book = locked.tx, locked.book
            synopsis = await tx.get(Synopsis, (book.team_id, book.id, synopsis_id))
            if synopsis is None:
                raise NotFound(Reason.NO_SUCH_SYNOPSIS, "synopsisToken")
            await tx.delete(synopsis)
            await _record_change(tx, book)
        return book


async def store_within_limit(
    locked: LockedBook, synopses: Sequence[Synopsis], limits: Limits
) -> None:
    """Store synopses within the team's storage limit, and record the change in the index."""
    tx, book = locked.tx, locked.book
    size = sum(len(synopsis.text.encode()) for synopsis in synopses)
    async with within_storage_limit(tx, book.team_id, size, limits):
        await store(tx, book.team_id, book.id, synopses)
        await _record_change(tx, book)


def clean_text(text: str) -> str:
    return LINE_ENDING.sub("\n", text.strip())


def check_text(text: str, whose: str) -> str:
    """Validate a synopsis's text, and return it as it will be stored."""
    text = clean_text(text)
    if not text:
        raise Invalid(Reason.SYNOPSIS_BLANK, "synopses", scene=whose)
    if len(text) > LONGEST_SYNOPSIS:
        raise Invalid(
            Reason.SYNOPSIS_TOO_LONG,
            "synopses",
            scene=whose,
            amount=len(text),
            limit=LONGEST_SYNOPSIS,
        )
    check_storable(text, "synopses", whose)
    return text


def _check(synopses: Sequence[NewSynopsis]) -> None:
    if not 1 <= len(synopses) <= MOST_SYNOPSES_AT_ONCE:
        raise Invalid(
            Reason.SYNOPSIS_COUNT, "synopses", amount=len(synopses), limit=MOST_SYNOPSES_AT_ONCE
        )
    for one in synopses:
        if not 1 <= one.first <= one.last:
            raise Invalid(Reason.SYNOPSIS_RANGE, "synopses", scene=one.scene)
        check_text(one.text, one.scene)
    in_order = sorted(synopses, key=lambda one: (composed(one.path), one.first))
    for one, following in itertools.pairwise(in_order):
        if composed(one.path) == composed(following.path) and following.first <= one.last:
            raise Invalid(
                Reason.SYNOPSES_OVERLAP, "synopses", scene=one.scene, other=following.scene
            )


async def _placed(
    locked: LockedBook, version: FileVersion, synopses: list[NewSynopsis]
) -> tuple[list[Synopsis], list[str]]:
    """Build rows for one file's new synopses. Return them and the file's current paragraphs."""
    tx, book = locked.tx, locked.book
    if version.confidential:
        locked.permissions.require_confidential(version.path)
        raise Invalid(Reason.SYNOPSIS_OF_CONFIDENTIAL_FILE, "synopses", path=version.path)
    then = now = await paragraphs_in(tx, book, version)
    if version.until is not None:
        latest = await latest_version(tx, version.file_id)
        now = await paragraphs_in(tx, book, latest) if latest and latest.until is None else []
    revision, rows = ParagraphTracker(then, now), []
    for one in synopses:
        if not 1 <= one.first <= one.last <= len(then):
            raise Invalid(Reason.SYNOPSIS_PAST_END, "synopses", scene=one.scene, last=len(then))
        numbers = await asyncio.to_thread(revision.follow, range(one.first, one.last + 1))
        if numbers is None:
            raise Conflict(Reason.SCENE_DELETED, "synopses", scene=one.scene)
        row = Synopsis(
            file_id=version.file_id,
            text=clean_text(one.text),
            described=then[one.first - 1 : one.last],
            by_model=False,
        )
        await asyncio.to_thread(place, row, numbers, now)
        rows.append(row)
    return rows, now


async def _make_room(
    locked: LockedBook, rows: dict[Synopsis, NewSynopsis], paragraphs: list[str]
) -> None:
    """Check that new synopses may replace the existing synopses that they overlap.

    Raise Conflict for an existing synopsis that the caller neither listed in `replaces` nor wrote.
    One that the caller wrote but did not list is shrunk to its longest run of paragraphs that no
    new synopsis covers.
    """
    unnamed, named = set[Synopsis](), set[Synopsis]()
    for row, new in rows.items():
        present = await _overlapped(locked.tx, row)
        for old in present:
            if old.id in (new.replaces or ()) or old.text == row.text:
                named.add(old)
            elif new.replaces is not None:
                raise _conflict(Reason.SYNOPSIS_CHANGED, new, present)
            elif old.token_id == locked.permissions.caller.token_id:
                unnamed.add(old)
            else:
                raise _conflict(Reason.SYNOPSIS_NEEDS_BASE, new, present)
    taken = {number for row in rows for number in row.numbers}
    for old in unnamed - named:
        runs = itertools.groupby(old.numbers, taken.__contains__)
        if rest := max((list(run) for is_taken, run in runs if not is_taken), key=len, default=[]):
            await asyncio.to_thread(place, old, range(rest[0], rest[-1] + 1), paragraphs)


async def _clear(locked: LockedBook, card: NewSynopsis, commit_number: int | None) -> None:
    """Delete the synopses listed in `card.replaces`.

    Raise Conflict if any is already gone and another synopsis now covers the card's paragraphs.
    """
    shown = set(card.replaces or ())
    removal = delete(Synopsis).where(Synopsis.book_id == locked.book.id, Synopsis.id.in_(shown))
    removed = await locked.tx.scalars(removal.returning(Synopsis.id))
    if set(removed) != shown and (present := await _in_the_way(locked, card, commit_number)):
        raise _conflict(Reason.SYNOPSIS_CHANGED, card, present)


def _conflict(reason: Reason, new: NewSynopsis, present: Sequence[Synopsis]) -> Conflict:
    return Conflict(reason, "synopses", scene=new.scene, base=", ".join(one.id for one in present))


async def _in_the_way(
    locked: LockedBook, new: NewSynopsis, commit_number: int | None
) -> Sequence[Synopsis]:
    version = await file_at(locked.tx, locked.book, new.path, commit_number)
    (row,), _ = await _placed(locked, version, [new])
    return await _overlapped(locked.tx, row)


async def _overlapped(tx: Transaction, new: Synopsis) -> Sequence[Synopsis]:
    found = select(Synopsis).where(
        Synopsis.file_id == new.file_id,
        Synopsis.first_paragraph <= new.last_paragraph,
        Synopsis.last_paragraph >= new.first_paragraph,
    )
    in_order = found.order_by(Synopsis.first_paragraph).options(undefer(Synopsis.described))
    return (await tx.scalars(in_order)).all()


async def _record_change(tx: Transaction, book: Book) -> None:
    await record_rearrangement(tx, await tx.get_one(BookIndex, (book.team_id, book.id)))
