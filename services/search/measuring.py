"""Measures books against a question, with the model and this process at work side by side."""

import asyncio
import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import TypeVar

from models.database import Database
from models.identities import Caller
from models.queues import Work
from services.errors import ModelUnavailable
from services.indexing.client import Vector
from services.indexing.model import Model
from services.indexing.status import IndexedBook
from services.reasons import Reason
from services.search.hits import HitGroup
from services.search.loading import IndexLoader, Loaded
from services.search.memory_index import Selection
from services.search.postings import Mask
from services.search.ranking import Candidate, Measured, Ranking, score_words
from services.search.spelling import Corrections
from services.text.chinese import Script, written_in
from services.text.names import with_other_names

QUICK_WORK = 50_000  # Chunks, times short wordings. So few take milliseconds, and need no thread.
SHORT_WORDING = 200
MOST_WORDINGS = 5

Result = TypeVar("Result")


class ModelChanged(ModelUnavailable):
    pass


class Measuring:
    """One search's. Close it, to end the calls that it has begun and not needed."""

    def __init__(
        self, db: Database, model: Model, wordings: Sequence[str], group_by: HitGroup | None
    ) -> None:
        self._db, self._model, self._wordings, self._group_by = db, model, wordings, group_by
        self.corrections, self._is_corrected = Corrections(wordings[0]), False
        self._calls: dict[str, asyncio.Task[tuple[int, Vector]]] = {}
        self._measured: list[list[Measured]] = []
        self._ranking: Ranking | None = None
        self._team_id, self._work = "", 0
        self.script = Script.NEITHER  # Of the last book.

    def begin(self, script: Script, model_id: int) -> list[asyncio.Task[tuple[int, Vector]]]:
        """One call for each wording: a server may put a batch behind the books that it indexes."""
        texts = [written_in(script, text) for text in self._wordings]
        for text in set(texts) - self._calls.keys():
            self._calls[text] = asyncio.create_task(self._model.embed_question(text, model_id))
        return [self._calls[text] for text in texts]

    def add_other_names(self, books: Sequence[IndexedBook]) -> None:
        """Also measure the question as it would be with the other names of those whom it names."""
        room, question = max(1, MOST_WORDINGS - len(self._wordings)), self._wordings[0]
        more = (one for book in books for one in with_other_names(question, book.names, room))
        self._wordings = list(dict.fromkeys([*self._wordings, *itertools.islice(more, room)]))

    def close(self) -> None:
        for call in self._calls.values():
            call.cancel()
            call.add_done_callback(lambda call: call.cancelled() or call.exception())

    async def measure(
        self,
        loader: IndexLoader,
        caller: Caller,
        books: Sequence[IndexedBook],
        only: Selection,
        *,
        history: bool,
    ) -> None:
        """One book at a time, so that a team need not fit in memory.

        A question with a misspelt word is then measured again, with the correction beside it.
        """
        for book in books:
            loaded = await loader.current(
                caller, book, with_scenes=self._group_by is HitGroup.SCENE
            )
            index, self._team_id, self.script = loaded.index, book.team_id, loaded.index.script
            self._work += len(index.chunks) * sum(
                1 + len(one) // SHORT_WORDING for one in self._wordings
            )
            calls, eligible = (
                self.begin(index.script, book.model_id),
                index.eligible(only, history=history),
            )
            is_last = book is books[-1]
            measured = await self._run(
                partial(self._words, book, loaded, eligible, history, is_last)
            )
            replies = [await call for call in calls]
            if any(model_id != book.model_id for model_id, _ in replies):
                raise ModelChanged(Reason.MODEL_CHANGED)
            await self._run(partial(_meaning, measured, loaded, (vector for _, vector in replies)))
        if self.corrections.found() and not self._is_corrected:
            self._wordings = list(dict.fromkeys([*self._wordings, self.corrections.corrected()]))
            self._measured, self._is_corrected = [], True
            await self.measure(loader, caller, books, only, history=history)

    async def best(self, most: int, groups: int) -> list[Candidate]:
        return await self._run(lambda: self._ranked().best(most, groups))

    async def members(self, groups: Collection[int], most: int) -> list[Candidate]:
        return await self._run(lambda: self._ranked().members(groups, most))

    def _ranked(self) -> Ranking:
        self._ranking = self._ranking or Ranking(self._measured)
        return self._ranking

    def _words(
        self, book: IndexedBook, loaded: Loaded, eligible: Mask, history: bool, is_last: bool
    ) -> list[Measured]:
        arrangement, measured = None if history else loaded.arrangement, []
        index = loaded.index
        groups = {HitGroup.FILE: index.passages["file"], HitGroup.SCENE: loaded.scenes, None: None}
        if eligible.any():
            self.corrections.consult(index.vocabulary, index.words, eligible)
            measured = [
                Measured(
                    book.id,
                    index,
                    arrangement,
                    loaded.sections,
                    eligible,
                    text,
                    groups[self._group_by],
                )
                for text in self._wordings
            ]
            self._measured.append(measured)
        for same_wording in zip(*self._measured, strict=True) if is_last else ():
            score_words(same_wording)
        return measured

    async def _run(self, work: Callable[[], Result]) -> Result:
        if self._work <= QUICK_WORK:
            return work()
        async with self._db.turn(Work.RANK, self._team_id):
            return await asyncio.to_thread(work)


def _meaning(measured: list[Measured], loaded: Loaded, vectors: Iterable[Vector]) -> None:
    for one, vector in zip(measured, vectors, strict=False):
        one.cosines = loaded.index.cosines(vector)
