"""Which threads run which model."""

import asyncio
import math
import os
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pasaje.errors import CommandError
from pasaje.lifetime import in_thread
from pasaje.model_server.cross_encoder import CrossEncoder
from pasaje.model_server.encoder import Encoder
from pasaje.model_server.weights import Published, download

LOADING_PATIENCE_SECONDS = 5
SEARCHING_SECONDS = 3
BATCH_NICENESS = 5  # On a busy core a batch still gets a quarter of the time.


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Reranking:
    """Its model is downloaded and loaded when it is first asked for."""

    def __init__(self, model: Published, cache_dir: Path, encoder: Encoder) -> None:
        self._tokenizer = encoder.tokenizer if model.has_embedders_vocabulary else None
        self._model, self._cache_dir = model, cache_dir
        self._loading: asyncio.Task[CrossEncoder] | None = None
        self._threads = ThreadPoolExecutor(count_cores())

    async def scores(self, question: str, passages: list[str]) -> list[float] | None:
        """None while it is loading. If that fails, raises CommandError and starts over."""
        loading = self._loading = self._loading or asyncio.create_task(in_thread(self._load))
        if not (await asyncio.wait([loading], timeout=LOADING_PATIENCE_SECONDS))[0]:
            return None
        if loading.exception():
            self._loading = None
        model = loading.result()
        work = (self._threads.submit(model.relevance, question, text) for text in passages)
        return await asyncio.gather(*map(asyncio.wrap_future, work))

    def _load(self) -> CrossEncoder:
        folder = download(self._cache_dir, self._model)
        try:
            return CrossEncoder(folder, self._tokenizer)
        except (ValueError, LookupError) as error:
            raise CommandError(
                f"{self._model.name} is not a cross-encoder of the BERT or RoBERTa family, or is "
                f"damaged ({error!r}). Check PASAJE_RERANK_MODEL, or delete {folder}."
            ) from None


def _lower_priority() -> None:
    if sys.platform == "linux":  # Elsewhere a priority is the whole process's, and not a thread's.
        os.nice(BATCH_NICENESS)


class Lanes:
    """A lone text, as a question is, has threads of its own, so it never waits behind a book.

    Batches run at a low priority. They use every core, or all but one while people are searching.
    """

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self._width = encoder, count_cores()
        self._questions = ThreadPoolExecutor(max(2, self._width))
        self._all_cores = ThreadPoolExecutor(self._width, initializer=_lower_priority)
        self._all_but_one = ThreadPoolExecutor(max(1, self._width - 1), initializer=_lower_priority)
        self._asked_at = deque([-math.inf] * 2, maxlen=2)  # The last two questions.

    def _lane(self, texts: int) -> ThreadPoolExecutor:
        if texts == 1:
            return self._questions
        # One lone text is no sign of a search: the worker also sends one, to check the model.
        is_searched = time.monotonic() - self._asked_at[0] < SEARCHING_SECONDS
        return self._all_but_one if is_searched else self._all_cores

    async def embed(self, texts: list[list[int]]) -> list[NDArray[np.float32]]:
        if len(texts) == 1:
            self._asked_at.append(time.monotonic())
        share = asyncio.Semaphore(self._width + 1)  # So that batches take turns, text by text.

        async def one(tokens: list[int]) -> NDArray[np.float32]:
            async with share:
                lane = self._lane(len(texts))
                return await asyncio.wrap_future(lane.submit(self._encoder.embed, tokens))

        # The longest go first, so that no core idles at the end while another finishes one.
        order = sorted(range(len(texts)), key=lambda at: -len(texts[at]))
        vectors = await asyncio.gather(*(one(texts[at]) for at in order))
        return [vectors[at] for at in np.argsort(order)]
