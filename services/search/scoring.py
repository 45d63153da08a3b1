"""Scores books against a question, matching its words while the model embeds it."""

import asyncio
import itertools
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TypeVar

from models.database import Database
from models.identities import Caller
from models.queues import Work
from services.errors import ModelUnavailable
from services.indexing.model import Model
from services.indexing.status import IndexedBook
from services.model_client import Vector
from services.reasons import Reason
from services.search.loading import IndexLoader, LoadedIndex
from services.search.memory_index import Cosines, Selection
from services.search.postings import Mask
from services.search.ranking import BookScores, Candidate, Ranking, score_words
from services.search.requests import HitGroup
from services.search.spelling import Corrections
from services.text.folding import Script, written_in
from services.text.names import with_other_names

# Scoring runs without a thread while the number of chunks times the number of wordings is at most
# this. A long wording counts as several.
QUICK_WORK = 50_000
SHORT_WORDING = 200
MOST_WORDINGS = 5

Result = TypeVar("Result")
Batch = list[tuple[LoadedIndex, Mask]]  # Books, each with the passages that may be hits.


class ModelChanged(ModelUnavailable):
    """Raised when the question and the books were embedded by different models."""

    pass


class Scorer:
    """Scores the books of one search. Close it to cancel the model calls that it did not need."""

    def __init__(
        self,
        db: Database,
        model: Model,
        wordings: Sequence[str],
        group_by: HitGroup | None,
        hits: int,
    ) -> None:
        self._hits = hits
        self._db, self._model, self._wordings, self._group_by = db, model, wordings, group_by
        self.corrections, self._is_corrected = Corrections(wordings[0]), False
        self._calls: dict[str, asyncio.Task[tuple[int, Vector]]] = {}
        self._measured: list[list[BookScores]] = []
        self._ranking: Ranking | None = None
        self._team_id, self._work = "", 0
        # Whether the last book scored is in Simplified Chinese, Traditional Chinese or neither.
        self.script = Script.NEITHER

    def begin(self, script: Script, model_id: int) -> list[asyncio.Task[tuple[int, Vector]]]:
        """Start embedding each wording of the question, and return the tasks.

        Each wording is its own request, since the server may queue a batch behind indexing work.
        """
        texts = [written_in(script, text) for text in self._wordings]
        for text in set(texts) - self._calls.keys():
            self._calls[text] = asyncio.create_task(self._model.embed_question(text, model_id))
        return [self._calls[text] for text in texts]

    def add_other_names(self, books: Sequence[IndexedBook]) -> None:
        """Add wordings of the question in which each name is replaced by its aliases."""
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
        """Score the books a batch at a time, so that a team's books need not all fit in memory."""
        left, self._team_id = books, books[0].team_id
        while left:
            loaded, left = await loader.load_batch(
                caller, left, with_scenes=self._group_by is HitGroup.SCENE
            )
            self.script = loaded[-1].index.script
            self._work += sum(len(one.index.chunks) for one in loaded) * sum(
                1 + len(one) // SHORT_WORDING for one in self._wordings
            )
            batch = await self._run(partial(self._searched, loaded, only, history))
            if not left and self._add_correction() and self._measured:
                self._measured, left = [], books  # The earlier batches lack the new wording.
                continue
            measured, cosines = await asyncio.gather(
                self._run(partial(self._words, batch, history, is_last=not left)),
                self._cosines([one for one, _ in batch]),
            )
            for one, its_cosines in zip(measured, cosines, strict=True):
                one.cosines = its_cosines

    async def best(self, most: int, groups: int) -> list[Candidate]:
        return await self._run(lambda: self._ranked().best(most, groups))

    async def members(self, groups: Collection[int], most: int) -> list[Candidate]:
        return await self._run(lambda: self._ranked().members(groups, most))

    def _ranked(self) -> Ranking:
        self._ranking = self._ranking or Ranking(self._measured, self._hits)
        return self._ranking

    def _searched(self, books: list[LoadedIndex], only: Selection, history: bool) -> Batch:
        """Pair each book with a mask of the passages that may be hits, dropping books with none.

        This also checks the question's spelling against the words of those passages.
        """
        masks = [(book, book.index.eligible(only, history=history)) for book in books]
        batch = [(book, eligible) for book, eligible in masks if eligible.any()]
        for book, eligible in batch if not self._is_corrected else ():
            self.corrections.consult(book.index.vocabulary, book.index.words, eligible)
        return batch

    def _add_correction(self) -> bool:
        """Add a wording with the misspelt words corrected, and say whether there were any."""
        if self._is_corrected or not self.corrections.found():
            return False
        self._wordings = list(dict.fromkeys([*self._wordings, self.corrections.corrected()]))
        self._is_corrected = True
        return True

    def _words(self, batch: Batch, history: bool, *, is_last: bool) -> list[BookScores]:
        """Compute keyword scores for each book and wording, ordered by book and then by wording."""
        measured = []
        for book, eligible in batch:
            index, arrangement = book.index, None if history else book.arrangement
            groups = {
                HitGroup.FILE: index.passages["file"],
                HitGroup.SCENE: book.scenes,
                None: None,
            }
            about = book.book_id, index, arrangement, book.sections, eligible
            measured.append(
                [BookScores(*about, text, groups[self._group_by]) for text in self._wordings]
            )
        self._measured += measured
        for same_wording in zip(*self._measured, strict=True) if is_last else ():
            score_words(same_wording)
        return [one for book in measured for one in book]

    async def _cosines(self, books: list[LoadedIndex]) -> list[Cosines]:
        """Compute cosines for each book and wording, ordered by book and then by wording."""
        kinds = {(book.index.script, book.model_id) for book in books}
        calls, vectors = {kind: self.begin(*kind) for kind in kinds}, {}
        for (script, model_id), its_calls in calls.items():
            replies = [await call for call in its_calls]
            if any(answering != model_id for answering, _ in replies):
                raise ModelChanged(Reason.MODEL_CHANGED)
            vectors[script] = [vector for _, vector in replies]
        return await self._run(
            lambda: [
                book.index.cosines(one) for book in books for one in vectors[book.index.script]
            ]
        )

    async def _run(self, work: Callable[[], Result]) -> Result:
        """Call `work` directly if the search is small, or else in a thread via the team's queue."""
        if self._work <= QUICK_WORK:
            return work()
        async with self._db.turn(Work.RANK, self._team_id):
            return await asyncio.to_thread(work)
