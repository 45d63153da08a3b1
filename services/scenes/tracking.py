"""Keeps each synopsis attached to the paragraphs it describes as commits edit the files."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import undefer

from models.annotations import Synopsis
from models.books import Book, File
from models.database import Transaction
from services.books.edits import Edit
from services.books.files import paragraphs_in, split
from services.scenes.synopses import discard, place, store, unplace
from services.text.alignment import each_word
from services.text.scenes import is_body_text
from services.text.tracking import ParagraphTracker

# A commit tries to reattach at most this many detached synopses from files that it does not edit.
MOST_STRAYS = 200


async def follow_synopses(tx: Transaction, book: Book, edits: Sequence[Edit]) -> None:
    """Move the edited files' synopses along with the text that they describe.

    A synopsis whose text is removed is detached. It is reattached if that text reappears in the
    same file, or in another file when neither file is confidential. Failing that, a synopsis that a
    person wrote is attached to whatever text replaced the original.
    """
    of_book = (
        select(Synopsis)
        .filter_by(team_id=book.team_id, book_id=book.id, sealed=False)
        .options(undefer(Synopsis.described), undefer(Synopsis.last_text))
        .order_by(Synopsis.id.desc())
    )
    is_edited = Synopsis.file_id.in_([edit.file_id for edit in edits if edit.known])
    is_open = select(File.id).where(File.id == Synopsis.file_id, ~File.confidential).exists()
    strays = of_book.where(Synopsis.first_paragraph.is_(None), ~is_edited, is_open).limit(
        MOST_STRAYS
    )
    gone, by_file = list(await tx.scalars(strays)), defaultdict[str, list[Synopsis]](list)
    for synopsis in await tx.scalars(of_book.where(is_edited)):
        by_file[synopsis.file_id].append(synopsis)
    followed = []
    for edit in edits:
        if synopses := by_file.get(edit.file_id):
            old = await paragraphs_in(tx, book, edit.before)
            revision = ParagraphTracker(old, await _paragraphs_after(tx, book, edit))
            before = {synopsis: synopsis.numbers for synopsis in synopses if synopsis.numbers}
            is_confidential = edit.was_confidential or edit.confidential
            await asyncio.to_thread(_follow, synopses, revision, is_confidential)
            if not is_confidential:
                followed.append((synopses, before, revision))

    opened = [edit for edit in edits if not edit.confidential]
    # No synopsis moves out of a file that stops being confidential in this commit, since text
    # removed from that file stays confidential.
    sources = (by_file[edit.file_id] for edit in opened if not edit.was_confidential)
    gone += [one for synopses in sources for one in synopses if not one.numbers]
    for edit in opened:
        if gone and edit.path:
            revision = ParagraphTracker([], await _paragraphs_after(tx, book, edit))
            if arrivals := await asyncio.to_thread(
                _find_returned, gone, by_file[edit.file_id], revision
            ):
                by_file[edit.file_id] += await _move_to(
                    tx, book, edit.file_id, arrivals, revision.new
                )
                gone = [synopsis for synopsis in gone if synopsis not in arrivals]
    for synopses, before, revision in followed:
        left = [synopsis for synopsis in synopses if synopsis in tx]
        await asyncio.to_thread(_keep_on_rewritten_text, left, before, revision)
    await tx.flush()


async def seal_synopses(tx: Transaction, book: Book, edits: Sequence[Edit]) -> None:
    """When a file stops being confidential, seal the synopses of text that it no longer has.

    A sealed synopsis stays confidential.
    """
    for edit in (one for one in edits if one.opens):
        of_file = select(Synopsis).filter_by(file_id=edit.file_id)
        synopses = (await tx.scalars(of_file.options(undefer(Synopsis.described)))).all()
        paragraphs = await _paragraphs_after(tx, book, edit) if synopses else []
        for synopsis in synopses:
            present = _at(synopsis.numbers, paragraphs)
            synopsis.sealed = not edit.opens_history and (
                not present or bool(_words(synopsis.described) - _words(present))
            )
            if synopsis.sealed and present:
                unplace(synopsis, present)
    await tx.flush()


async def _paragraphs_after(tx: Transaction, book: Book, edit: Edit) -> list[str]:
    return await split(book, edit.path or "", await edit.new_text(tx))


def _follow(synopses: list[Synopsis], revision: ParagraphTracker, is_confidential: bool) -> None:
    """Update one file's synopses to its new paragraph numbers, detaching any whose text is gone."""
    for synopsis in (one for one in synopses if one.numbers):
        numbers = revision.follow(synopsis.numbers)
        was, left = _at(synopsis.numbers, revision.old), _at(numbers, revision.new)
        is_gone = not any(map(is_body_text, left)) and any(map(is_body_text, was))
        # Words removed from a confidential file may be a secret, which the synopsis may repeat.
        is_redacted = is_confidential and _words(was) - _words(left)
        if numbers is None or is_gone or is_redacted:
            unplace(synopsis, was)
        else:
            place(synopsis, numbers, revision.new)
    astray = [synopsis for synopsis in synopses if synopsis.stale or not synopsis.numbers]
    for synopsis, numbers in _find_returned(astray, synopses, revision).items():
        _displace(synopses, numbers, revision)
        place(synopsis, numbers, revision.new)


def _keep_on_rewritten_text(
    synopses: list[Synopsis], before: dict[Synopsis, range], revision: ParagraphTracker
) -> None:
    """Attach synopses that people wrote to the paragraphs that replaced their scenes' text."""
    people = [synopsis for synopsis in synopses if not synopsis.by_model]
    taken = {number for synopsis in people for number in synopsis.numbers}
    in_order = sorted(before.keys() & people, key=lambda one: before[one].start)
    for synopsis in (one for one in in_order if not one.numbers):
        if numbers := revision.find_replacement(before[synopsis], taken):
            _displace(synopses, numbers, revision)
            place(synopsis, numbers, revision.new)
            taken.update(numbers)
    taken = {number for synopsis in synopses for number in synopsis.numbers}
    for synopsis in (one for one in in_order if one.numbers and one.stale):
        taken.difference_update(synopsis.numbers)
        wider = revision.find_replacement(before[synopsis], taken)
        if wider and set(wider) > set(synopsis.numbers):
            place(synopsis, wider, revision.new)
        taken.update(synopsis.numbers)


def _find_returned(
    astray: list[Synopsis], present: list[Synopsis], revision: ParagraphTracker
) -> dict[Synopsis, range]:
    """Find paragraphs to which each of the `astray` synopses can be reattached.

    The paragraphs must match exactly the text that the synopsis described, or was last attached to.
    They must have no other synopsis, except that a person's synopsis displaces the chat model's.
    """
    holders, found = {number: one for one in present for number in one.numbers}, {}
    for synopsis in sorted(astray, key=lambda one: one.by_model):
        numbers = revision.find(synopsis.last_text) or revision.find(synopsis.described)
        others = {holders[number] for number in numbers or () if number in holders} - {synopsis}
        if numbers and all(other.by_model and not synopsis.by_model for other in others):
            found[synopsis] = numbers
            holders |= dict.fromkeys(numbers, synopsis)
    return found


def _displace(synopses: list[Synopsis], numbers: range, revision: ParagraphTracker) -> None:
    """Detach the synopses that overlap the paragraphs with these `numbers`."""
    for synopsis in synopses:
        held = synopsis.numbers
        if held and held.start < numbers.stop and numbers.start < held.stop:
            unplace(synopsis, _at(held, revision.new))


def _at(numbers: range | None, paragraphs: Sequence[str]) -> Sequence[str]:
    return paragraphs[numbers[0] - 1 : numbers[-1]] if numbers else []


def _words(paragraphs: Sequence[str]) -> Counter[str]:
    return Counter(word for text in paragraphs for word in each_word(text))


async def _move_to(
    tx: Transaction,
    book: Book,
    file_id: str,
    arrivals: dict[Synopsis, range],
    paragraphs: Sequence[str],
) -> list[Synopsis]:
    """Move synopses to another file, by deleting their rows and inserting new ones.

    New rows are needed because a synopsis is indexed, and made confidential, with its file.
    """
    moved = []
    for old, numbers in arrivals.items():
        kept = {"text": old.text, "described": old.described, "by_model": old.by_model}
        moved.append(Synopsis(file_id=file_id, **kept))
        place(moved[-1], numbers, paragraphs)
    await discard(tx, arrivals)
    await store(tx, book.team_id, book.id, moved)
    # The database recorded the caller as the author, so restore the original author.
    for old, new in zip(arrivals, moved, strict=True):
        writer = {"token_id": old.token_id, "through": old.through}
        await tx.execute(update(Synopsis).filter_by(id=new.id).values(writer))
    return moved
