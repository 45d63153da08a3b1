"""Has the chat model describe the scenes of the books that it is turned on for.

It keeps apart from the queue of embedding jobs, so a slow chat model holds up no index.
"""

import asyncio
import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import case, func, or_, select, update
from sqlalchemy.orm import aliased

from models.database import Database, Transaction
from models.engine import is_outage
from models.identities import WORKER
from models.index import PROSE
from models.synopses import AutoSynopses, Synopsis
from services import metrics
from services.books.locking import locked_index
from services.chat import ChatClient
from services.credits.ledger import charge_for_synopsis
from services.errors import InsufficientCredits
from services.indexing.bookkeeping import rearranged
from services.indexing.client import InputRefused, ModelError
from services.messages import Message, from_json, to_json
from services.reasons import Reason
from services.scenes.outlines import Scene, paragraphs_of, scenes_of_book, scenes_of_file
from services.scenes.prompt import Material, describe
from services.scenes.storing import store

BOOKS_AT_ONCE = 2
LOOK_SECONDS = 1
LEASE = timedelta(seconds=20)
LONGEST_PAUSE_SECONDS = 600
MOST_FAILURES = 6  # In a row. Then the scenes that the model refuses wait for the book to change.
QUIET = timedelta(hours=1)  # Or who saves after each paragraph would pay for each.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Next:
    """What is to be done with a book after a turn."""

    wait_seconds: float | None  # None until something changes.
    resume_after: str | None = None
    failures: int = 0
    pause: Message | None = None


@dataclass(frozen=True)
class SynopsisWorker:
    db: Database
    chat: ChatClient
    price: int

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(BOOKS_AT_ONCE):
                tasks.create_task(self._keep_writing())

    async def _keep_writing(self) -> None:
        while True:
            try:
                while work := await self._claim():
                    await self._take_turn(work)
            except Exception as error:
                trace = None if is_outage(error) else error
                log.warning("Synopses wait after %s", type(error).__name__, exc_info=trace)
            await asyncio.sleep(LOOK_SECONDS)

    async def _claim(self) -> AutoSynopses | None:
        """Teams take turns, a scene at a time, however many books each has."""
        same_team = aliased(AutoSynopses)
        team_served_at = select(func.max(same_team.served_at)).where(
            same_team.team_id == AutoSynopses.team_id
        )
        is_free = or_(AutoSynopses.busy_until.is_(None), AutoSynopses.busy_until < func.now())
        first = (
            select(AutoSynopses.book_id)
            .where(AutoSynopses.due_at <= func.now(), is_free)
            .order_by(team_served_at.scalar_subquery().nulls_first(), AutoSynopses.due_at)
            .limit(1)
            .with_for_update(skip_locked=True)
        )
        async with self.db.transaction(WORKER) as tx:
            if (book_id := await tx.scalar(first)) is None:
                return None
            claim = update(AutoSynopses).filter_by(book_id=book_id).returning(AutoSynopses)
            return await tx.scalar(
                claim.values(busy_until=func.now() + LEASE, served_at=func.now())
            )

    async def _take_turn(self, work: AutoSynopses) -> None:
        mine = update(AutoSynopses).filter_by(book_id=work.book_id, served_at=work.served_at)
        turn = asyncio.create_task(self._one_scene(work))
        try:
            while not (await asyncio.wait([turn], timeout=LEASE.total_seconds() / 4))[0]:
                async with self.db.transaction(WORKER) as tx:
                    await tx.execute(mine.values(busy_until=func.now() + LEASE))
        finally:
            turn.cancel()
        then = turn.result()
        due = None if then.wait_seconds is None else func.now() + timedelta(0, then.wait_seconds)
        # A commit or a grant during the turn has moved `due_at`, and calls for another.
        due_at = case((AutoSynopses.due_at == work.due_at, due), else_=AutoSynopses.due_at)
        pause = then.pause and to_json(then.pause)
        state = {"resume_after": then.resume_after, "failures": then.failures, "pause": pause}
        async with self.db.transaction(WORKER) as tx:
            await tx.execute(mine.values(due_at=due_at, busy_until=None, **state))

    async def _one_scene(self, work: AutoSynopses) -> Next:
        async with self.db.transaction(WORKER.in_team(work.team_id)) as tx:
            scene = await _next_scene(tx, work)
        if isinstance(scene, Next):
            return scene
        try:
            await self._describe(scene)
        except InsufficientCredits as refusal:
            return Next(LONGEST_PAUSE_SECONDS, work.resume_after, pause=refusal.why)
        except ModelError as error:
            seconds = min(
                max(2 ** min(work.failures, 10), error.retry_after), LONGEST_PAUSE_SECONDS
            )
            reason = Message.of(Reason.CHAT_MODEL_FAILS, cause=str(error))
            log.warning("Book %s waits %g s. %s", work.book_id, seconds, reason)
            after = scene.cursor if isinstance(error, InputRefused) else work.resume_after
            return Next(seconds, after, work.failures + 1, reason)
        return Next(0, scene.cursor)

    async def _describe(self, scene: Scene) -> None:
        # The charge here is a trial, to spare a call that cannot be paid for.
        # The lock is so that the file is not marked, or the model turned off, just now.
        worker = WORKER.in_team(scene.team_id)
        async with locked_index(self.db, worker, scene.book_id, keep=False) as (tx, _):
            in_file = await scenes_of_file(tx, scene.file_id)
            if (now := _still_wanted(scene, in_file)) is None:
                return
            material = await _material(tx, now, in_file)
            await charge_for_synopsis(tx, scene.team_id, scene.book_id, self.price)
        await self._store(scene, await describe(self.chat, material))

    async def _store(self, scene: Scene, text: str) -> None:
        worker = WORKER.in_team(scene.team_id)
        async with locked_index(self.db, worker, scene.book_id) as (tx, index):
            now = _still_wanted(scene, await scenes_of_file(tx, scene.file_id))
            if index is None or now is None:
                return
            synopsis = Synopsis(
                file_id=now.file_id,
                first_paragraph=now.numbers[0],
                last_paragraph=now.numbers[-1],
                text=text,
                described=await paragraphs_of(tx, now),
                stale=False,
                by_model=True,
            )
            await store(tx, now.team_id, now.book_id, [synopsis])
            await charge_for_synopsis(tx, now.team_id, now.book_id, self.price)
            await rearranged(tx, index)
        metrics.CREDITS_CHARGED.inc(self.price)


async def _next_scene(tx: Transaction, work: AutoSynopses) -> Scene | Next:
    unrest = (work.edited_at + QUIET - datetime.now(UTC)).total_seconds() if work.edited_at else 0
    otherwise = Next(None)
    async for scene in scenes_of_book(tx, work.book_id, work.resume_after):
        if scene.is_for_the_model and scene.may_grow and unrest > 0:
            otherwise = Next(unrest, pause=Message.of(Reason.SCENE_MAY_GROW))
        elif scene.is_for_the_model:
            return scene
    # Only a pass from the start shows that nothing is left.
    pause = from_json(work.pause) if work.pause else None
    wait = None if work.failures >= MOST_FAILURES else 0
    return Next(wait, None, work.failures, pause) if work.resume_after else otherwise


def _still_wanted(scene: Scene, scenes: list[Scene]) -> Scene | None:
    """None if it has been edited, described or marked, or the model has been turned off."""
    same = (now for now in scenes if now.passage_ids == scene.passage_ids and now.is_for_the_model)
    return next(same, None)


async def _material(tx: Transaction, scene: Scene, in_file: list[Scene]) -> Material:
    """From its own file alone: another might be marked later, and its secrets would stay here."""
    earlier = [other for other in in_file if other.numbers[-1] < scene.numbers[0]]
    before = await paragraphs_of(tx, earlier[-1], PROSE) if earlier else []
    return Material(
        scene.heading,
        [other.synopsis.text for other in earlier if other.synopsis],
        "\n\n".join(filter(None, before)),
        "\n\n".join(filter(None, await paragraphs_of(tx, scene, PROSE))),
    )
