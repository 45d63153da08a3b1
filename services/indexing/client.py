"""A client for model servers, and for OpenAI's embeddings protocol on top of it."""

import asyncio
import functools
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx
import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from services import metrics
from services.indexing.transports import UNREACHABLE, Reply, transport_for

MAX_BATCH = 32
MOST_DIMENSIONS = 16_000  # pgvector stores no more.
LONGEST_PAUSE_SECONDS = 30
REFUSES_THE_INPUT = (400, 413, 422, 424)  # The last is Text Embeddings Inference's.
LLAMA_CPP_REFUSAL = b"too large to process"

Vector = NDArray[np.float32]


class Embeddings(NamedTuple):
    vectors: list[Vector]  # One of unit length for each text, in order.
    revision: str | None  # Of the model, if the server is the bundled one.


class ModelError(Exception):
    """The call failed, and may work later. Never quotes the reply, which may quote the input."""

    def __init__(
        self, cause: str, status: int = 0, retry_after: float = 0, body: bytes = b""
    ) -> None:
        super().__init__(cause)
        self.status, self.retry_after, self.body = status, retry_after, body


class InputRefused(ModelError):
    """Sending the same texts again will not help."""


class UnusableVector(InputRefused):
    """The model is at fault, though perhaps only for one of the texts."""


def back_off(attempt: int) -> float:
    return float(min(LONGEST_PAUSE_SECONDS, 0.5 * 2 ** min(attempt, 10)))


class ModelServer:
    """`url` ends in /v1, or in what the routes follow. It may have a query."""

    def __init__(self, url: str, model: str | None, api_key: str | None = None) -> None:
        self.model = model
        self.url = httpx.URL(url)
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        if api_key and "api-version" in self.url.params:  # Azure's older routes.
            headers["api-key"] = api_key
        self._address = functools.cache(self._with_route)
        self._http = transport_for(self.url, headers)

    async def post(self, route: str, request: Mapping[str, object], seconds: float) -> Any:
        outcome, started = "error", time.perf_counter()
        try:
            reply = await self._post(route, request, seconds)
            outcome = "ok"
            return reply
        finally:
            metrics.MODEL_CALLS.labels(route, outcome).observe(time.perf_counter() - started)

    async def _post(self, route: str, request: Mapping[str, object], seconds: float) -> Any:
        named = {"model": self.model} if self.model else {}
        try:
            async with asyncio.timeout(seconds):
                response = await self._http.post(self._address(route), {**named, **request})
        except TimeoutError:
            raise ModelError(f"it did not answer within {seconds:g} s") from None
        except UNREACHABLE as error:
            raise ModelError(f"it cannot be reached: {type(error).__name__}") from None
        if response.status != 200:
            is_too_long = response.status == 500 and LLAMA_CPP_REFUSAL in response.content
            is_refusal = is_too_long or response.status in REFUSES_THE_INPUT
            failure = InputRefused if is_refusal else ModelError
            cause = (
                f"it answered {response.status} {httpx.codes.get_reason_phrase(response.status)}"
            )
            raise failure(cause, response.status, _retry_after(response), response.content)
        try:
            return from_json(response.content)
        except ValueError:
            raise ModelError("its reply is not JSON") from None

    def _with_route(self, route: str) -> httpx.URL:
        base = self.url.path.rstrip("/").removesuffix(f"/{route}")
        return self.url.copy_with(path=f"{base}/{route}")

    async def aclose(self) -> None:
        await self._http.aclose()


class EmbeddingClient(ModelServer):
    async def embed(self, texts: Sequence[str], seconds: float) -> Embeddings:
        reply = await self.post("embeddings", {"input": texts}, seconds)
        try:
            return Embeddings(_vectors(reply["data"], len(texts)), reply.get("pasaje_revision"))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError("its reply is not one embedding for each input") from None


def _vectors(data: Any, count: int) -> list[Vector]:
    by_index = {item.get("index", 0): item["embedding"] for item in data}  # Gemini omits 0.
    matrix = np.array([by_index[index] for index in range(count)], dtype=np.float64)
    if len(data) != count or matrix.ndim != 2 or not matrix.size:
        raise ValueError("wrong shape")
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    if not (np.isfinite(norms).all() and norms.all()):
        raise UnusableVector("it gave a vector that is zero or not finite")
    if matrix.shape[1] > MOST_DIMENSIONS:
        raise ModelError(f"its vectors have over {MOST_DIMENSIONS:,} dimensions")
    return list((matrix / norms).astype(np.float32))


def _retry_after(response: Reply) -> float:
    value = response.headers.get("retry-after", "0")
    try:
        if value.isdecimal():
            return float(value)
        return max(0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return 0
