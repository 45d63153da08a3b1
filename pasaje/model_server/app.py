"""The HTTP server of `pasaje model-server`, and the threads that run its models.

It serves the bundled models at /v1/embeddings, in OpenAI's protocol, and at /v1/rerank.
"""

import asyncio
import base64
import logging
import math
import os
import socket
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, PositiveInt, ValidationError, field_validator
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from pasaje.errors import CommandError
from pasaje.http import local_url, serving
from pasaje.lifetime import forever, in_thread
from pasaje.model_server.models import CrossEncoder, Encoder, load_encoder
from pasaje.model_server.weights import EMBEDDER, HubModel, chosen_reranker, download
from pasaje.settings import BUNDLED_MODEL, Settings

LOADING_PATIENCE_SECONDS = 5
SEARCHING_SECONDS = 3
BATCH_NICENESS = 5  # On a busy core a batch still gets a quarter of the time.

Text = Annotated[str, Field(min_length=1, max_length=100_000)]
Texts = Annotated[list[Text], Field(min_length=1, max_length=2048)]

log = logging.getLogger(__name__)


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LazyReranker:
    """The reranker, whose model is downloaded and loaded at its first use."""

    def __init__(self, model: HubModel, cache_dir: Path, encoder: Encoder) -> None:
        self._tokenizer = encoder.tokenizer if model.has_embedders_vocabulary else None
        self._model, self._cache_dir = model, cache_dir
        self._loading: asyncio.Task[CrossEncoder] | None = None
        self._threads = ThreadPoolExecutor(count_cores())

    async def scores(self, question: str, passages: list[str]) -> list[float] | None:
        """Score the passages, or return None while the model is loading.

        If loading fails, raise CommandError. The next call tries again.
        """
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
    # On other systems, `nice` affects the whole process, not one thread.
    if sys.platform == "linux":
        os.nice(BATCH_NICENESS)


class EmbeddingPools:
    """The thread pools that embed texts.

    Requests for a single text, such as a search query, have their own pool, so they never wait
    behind a book's indexing. Batches run at a low priority. They use every core, or all cores but
    one while people are searching.
    """

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self._width = encoder, count_cores()
        self._questions = ThreadPoolExecutor(max(2, self._width))
        self._all_cores = ThreadPoolExecutor(self._width, initializer=_lower_priority)
        self._all_but_one = ThreadPoolExecutor(max(1, self._width - 1), initializer=_lower_priority)
        # The times of the last two single-text requests.
        self._asked_at = deque([-math.inf] * 2, maxlen=2)

    def _pool_for(self, texts: int) -> ThreadPoolExecutor:
        if texts == 1:
            return self._questions
        # It takes two recent single-text requests to show that people are searching, since the
        # worker also sends one to check the model.
        is_searched = time.monotonic() - self._asked_at[0] < SEARCHING_SECONDS
        return self._all_but_one if is_searched else self._all_cores

    async def embed(self, texts: list[list[int]]) -> list[NDArray[np.float32]]:
        if len(texts) == 1:
            self._asked_at.append(time.monotonic())
        # Limit each request's queued texts, so that concurrent batches take turns.
        share = asyncio.Semaphore(self._width + 1)

        async def one(tokens: list[int]) -> NDArray[np.float32]:
            async with share:
                pool = self._pool_for(len(texts))
                return await asyncio.wrap_future(pool.submit(self._encoder.embed, tokens))

        # The longest texts go first, so that no core idles at the end while another finishes a long
        # text.
        order = sorted(range(len(texts)), key=lambda at: -len(texts[at]))
        vectors = await asyncio.gather(*(one(texts[at]) for at in order))
        return [vectors[at] for at in np.argsort(order)]


class RerankRequest(BaseModel):
    query: Text
    documents: Texts
    top_n: PositiveInt | None = None


class EmbeddingRequest(BaseModel):
    input: Texts
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: None = None

    @field_validator("input", mode="before")
    @classmethod
    def one_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


def create_app(encoder: Encoder, settings: Settings) -> Starlette:
    reranker = chosen_reranker(settings)
    pools, reranking = EmbeddingPools(encoder), LazyReranker(reranker, settings.cache_dir, encoder)

    async def rerank(request: Request) -> Response:
        asked = RerankRequest.model_validate_json(await request.body())
        try:
            scores = await reranking.scores(asked.query, asked.documents)
        except CommandError as error:
            log.error("%s", error)
            return _error(str(error), 502)
        if scores is None:
            loading = _error("The reranker is being downloaded or loaded.", 503)
            loading.headers["Retry-After"] = "1"
            return loading
        best = sorted(enumerate(scores), key=lambda scored: -scored[1])[: asked.top_n]
        results = [{"index": index, "relevance_score": score} for index, score in best]
        return _json({"model": reranker.name, "results": results})

    async def embeddings(request: Request) -> Response:
        asked = EmbeddingRequest.model_validate_json(await request.body())
        texts = [encoder.tokenize(text) for text in asked.input]
        data = [
            {
                "object": "embedding",
                "index": index,
                "embedding": _encode(vector, asked.encoding_format),
            }
            for index, vector in enumerate(await pools.embed(texts))
        ]
        usage = dict.fromkeys(["prompt_tokens", "total_tokens"], sum(map(len, texts)))
        about = {"model": BUNDLED_MODEL, "pasaje_revision": EMBEDDER.revision}
        return _json({"object": "list", "data": data, "usage": usage, **about})

    async def readyz(_: Request) -> Response:
        return PlainTextResponse("ready\n")

    return Starlette(
        routes=[
            Route("/v1/embeddings", embeddings, methods=["POST"]),
            Route("/v1/rerank", rerank, methods=["POST"]),
            Route("/readyz", readyz),
        ],
        exception_handlers={ValidationError: _bad_request},
    )


async def _bad_request(_: Request, error: Any) -> Response:
    fault = error.errors()[0]
    return _error(f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}", 400)


def _error(message: str, status: int) -> Response:
    return _json({"error": {"message": message}}, status)


def _encode(vector: NDArray[np.float32], encoding: str) -> object:
    if encoding == "base64":
        return base64.b64encode(vector.astype("<f4").tobytes()).decode()
    return vector.tolist()


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


async def serve_model(settings: Settings, listener: socket.socket, *, is_child: bool) -> None:
    """Serve the bundled models until cancelled or, in a child process, until the parent ends."""
    encoder = load_encoder(await in_thread(download, settings.cache_dir))
    async with serving(create_app(encoder, settings), listener):
        if is_child:
            await in_thread(os.read, sys.stdin.fileno(), 1)  # Returns once the parent is gone.
        else:
            log.info("Serving embeddings at %s/v1", local_url(listener))
            await forever()
