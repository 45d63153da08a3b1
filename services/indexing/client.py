"""A client for any server that speaks OpenAI's embeddings protocol."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import numpy as np
from numpy.typing import NDArray

from services.loopback import is_loopback

MAX_BATCH = 32
REFUSES_THE_INPUT = (400, 413, 422)

Vector = NDArray[np.float32]


class ModelError(Exception):
    """The call failed, and may work later. Never quotes the reply, which may quote the input."""

    def __init__(self, cause: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.status = status
        self.retry_after = retry_after


class InputRefused(ModelError):
    """Sending the same texts again will not help."""


class EmbeddingClient:
    def __init__(self, url: str, model: str, api_key: str | None = None) -> None:
        self.model = model
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._http = httpx.AsyncClient(
            base_url=url, headers=headers, timeout=None, trust_env=not is_loopback(url)
        )

    async def embed(self, texts: Sequence[str], seconds: float) -> list[Vector]:
        """One unit vector for each text, in order."""
        request = {"model": self.model, "input": texts, "encoding_format": "float"}
        try:
            async with asyncio.timeout(seconds):
                response = await self._http.post("embeddings", json=request)
        except TimeoutError:
            raise ModelError(f"it did not answer within {seconds:g} s") from None
        except httpx.HTTPError as error:
            raise ModelError(f"it cannot be reached: {type(error).__name__}") from None
        if response.status_code != 200:
            failure = InputRefused if response.status_code in REFUSES_THE_INPUT else ModelError
            cause = f"it answered {response.status_code} {response.reason_phrase}"
            raise failure(cause, response.status_code, _retry_after(response))
        try:
            return _vectors(response.json()["data"], len(texts))
        except (ValueError, LookupError, TypeError):
            raise ModelError("its reply is not one embedding for each input") from None

    async def close(self) -> None:
        await self._http.aclose()


def _vectors(data: Any, count: int) -> list[Vector]:
    by_index = {item["index"]: item["embedding"] for item in data}
    matrix = np.array([by_index[index] for index in range(count)], dtype=np.float64)
    if len(data) != count or matrix.ndim != 2 or not matrix.size:
        raise ValueError("wrong shape")
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    if not (np.isfinite(norms).all() and norms.all()):
        raise InputRefused("it gave a vector that is zero or not finite")
    return list((matrix / norms).astype(np.float32))


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "0")
    try:
        if value.isdecimal():
            return float(value)
        return max(0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return 0
