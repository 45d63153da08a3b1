"""Exports a book's synopses, and restores them on import."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pydantic import BaseModel, ConfigDict, PositiveInt
from pydantic.alias_generators import to_camel
from sqlalchemy import select

from models.annotations import Synopsis
from models.books import Book, FileVersion
from models.database import Transaction
from services.books.files import paragraphs_in, tree_at
from services.books.locking import LockedBook
from services.errors import Message
from services.limits import Limits
from services.reasons import Reason
from services.scenes.scenes import paragraphs_of, scenes_of_book
from services.scenes.synopses import check_text, store_within_limit
from services.text.paths import SYNOPSES_PATH, composed
from services.text.scenes import Bookmark, BookmarkFinder
from services.validation import read_sidecar


class ExportedSynopsis(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    path: str
    first_paragraph: PositiveInt
    last_paragraph: PositiveInt
    text: str
    first_words: str | None = None
    last_words: str | None = None
    digest: str | None = None
    stale: bool = False
    by_model: bool = False
    token: str | None = None

    @property
    def bookmark(self) -> Bookmark:
        numbers = self.first_paragraph, self.last_paragraph
        first, last = (words and composed(words) for words in (self.first_words, self.last_words))
        return Bookmark(*numbers, first, last, self.digest)


class SynopsesFile(BaseModel):
    synopses: list[ExportedSynopsis]


async def export_synopses(tx: Transaction, book: Book) -> str | None:
    """Return the synopses of the current, non-confidential files as JSON, or None if none exist."""
    entries = []
    has_any = select(Synopsis.id).filter_by(team_id=book.team_id, book_id=book.id).exists()
    if not await tx.scalar(select(has_any)):
        return None
    async for scene in scenes_of_book(tx, book.id):
        if (synopsis := scene.synopsis) and (paragraphs := await paragraphs_of(tx, scene)):
            bookmark = Bookmark.of(scene.numbers, paragraphs)._asdict()
            about = {"text": synopsis.text, "stale": synopsis.stale, "by_model": synopsis.by_model}
            entries.append(
                ExportedSynopsis(path=scene.path, token=synopsis.id, **bookmark, **about)
            )
    return (
        SynopsesFile(synopses=entries).model_dump_json(by_alias=True, indent=1) if entries else None
    )


async def import_synopses(
    locked: LockedBook, path: str, content: str, imported: Sequence[str], limits: Limits
) -> list[Message]:
    """Put exported synopses back, and report how many were placed and why others were not."""
    entries = await asyncio.to_thread(_read, path, content)
    tree = await tree_at(locked.tx, locked.book, None)
    by_path = defaultdict[str, list[ExportedSynopsis]](list)
    strays, outcomes = [], Counter[Reason]()
    for entry in entries:
        version = tree.get(composed(path.removesuffix(SYNOPSES_PATH) + entry.path))
        if version is None:
            strays.append(entry)
        else:
            by_path[version.path].append(entry)
    # An entry whose file was renamed or split is looked for in every imported file.
    for file_path in dict.fromkeys(
        [*by_path, *(one for one in imported if strays and one in tree)]
    ):
        own = by_path[file_path]
        if tree[file_path].confidential:
            outcomes[Reason.SYNOPSES_WITHHELD] += len(own)
            continue
        paragraphs = await paragraphs_in(locked.tx, locked.book, tree[file_path])
        places = await asyncio.to_thread(_places, own, strays, BookmarkFinder(paragraphs))
        placed = {id(entry) for entry, _ in places}
        strays = [entry for entry in strays if id(entry) not in placed]
        outcomes.update(await _put_back(locked, tree[file_path], paragraphs, places, limits))
    outcomes[Reason.SYNOPSES_NOT_PLACED] = len(entries) - outcomes.total()
    return _report(outcomes)


async def import_cards(
    locked: LockedBook, cards: Mapping[str, str], limits: Limits
) -> list[Message]:
    """Store each of `cards`, a text by path, as the synopsis of that whole file."""
    tree, outcomes = await tree_at(locked.tx, locked.book, None), Counter[Reason]()
    for path, card in cards.items():
        if path not in tree or tree[path].confidential:
            outcomes[Reason.SYNOPSES_WITHHELD] += 1
        elif paragraphs := await paragraphs_in(locked.tx, locked.book, tree[path]):
            text, last = check_text(card, path), len(paragraphs)
            entry = ExportedSynopsis(path=path, first_paragraph=1, last_paragraph=last, text=text)
            places = [(entry, range(1, last + 1))]
            outcomes.update(await _put_back(locked, tree[path], paragraphs, places, limits))
    return _report(outcomes)


def _report(outcomes: Counter[Reason]) -> list[Message]:
    put_back = Message.of(Reason.SYNOPSES_PUT_BACK, count=outcomes.pop(Reason.SYNOPSES_PUT_BACK, 0))
    return [put_back, *(Message.of(why, count=count) for why, count in outcomes.items() if count)]


def _read(path: str, content: str) -> list[ExportedSynopsis]:
    entries = read_sidecar(SynopsesFile, path, content).synopses
    for entry in entries:
        whose = f"{entry.path[:200]} §{entry.first_paragraph} ({path})"
        entry.text = check_text(entry.text, whose)
    return entries


def _places(
    own: list[ExportedSynopsis], strays: list[ExportedSynopsis], finder: BookmarkFinder
) -> list[tuple[ExportedSynopsis, range]]:
    """Find the range of paragraphs that each exported synopsis describes.

    The most certain matches are listed first, so that they win where two ranges overlap.
    """
    sure = [(entry, finder.by_both_ends(entry.bookmark)) for entry in own]
    moved = [(entry, finder.by_both_ends(entry.bookmark)) for entry in strays if entry.first_words]
    guessed = [(entry, finder.by_one_end(entry.bookmark)) for entry, found in sure if not found]
    return [(entry, numbers) for entry, numbers in (*sure, *moved, *guessed) if numbers]


async def _put_back(
    locked: LockedBook,
    version: FileVersion,
    paragraphs: list[str],
    places: list[tuple[ExportedSynopsis, range]],
    limits: Limits,
) -> list[Reason]:
    """Store imported synopses, and return the outcome for each.

    A synopsis written since the export is not replaced, because synopses have no history from which
    to recover it.
    """
    known = await locked.tx.scalars(select(Synopsis).filter_by(file_id=version.file_id))
    holders = {number: synopsis for synopsis in known for number in synopsis.numbers}
    new, outcomes = [], []
    for entry, numbers in places:
        overlapped = {holders[number] for number in numbers if number in holders}
        is_there = any(one.text == entry.text for one in overlapped)
        is_free = all(entry.token and one.id == entry.token for one in overlapped)
        outcomes.append(
            Reason.SYNOPSES_PUT_BACK if is_there or is_free else Reason.SYNOPSES_IN_THE_WAY
        )
        if is_free and not is_there:
            new.append(_synopsis(version, entry, numbers, paragraphs[numbers[0] - 1 : numbers[-1]]))
            holders |= dict.fromkeys(numbers, new[-1])
    if new:
        await store_within_limit(locked, new, limits)
    return outcomes


def _synopsis(
    version: FileVersion, entry: ExportedSynopsis, numbers: range, now: list[str]
) -> Synopsis:
    stale = entry.stale or entry.digest not in (None, Bookmark.of(numbers, now).digest)
    return Synopsis(
        file_id=version.file_id,
        first_paragraph=numbers[0],
        last_paragraph=numbers[-1],
        text=entry.text,
        described=[] if stale else now,
        stale=stale,
        by_model=entry.by_model,
    )
