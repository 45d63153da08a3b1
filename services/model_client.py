"""The HTTP client for model servers, and OpenAI's embeddings protocol on top of it.

Every semantic search waits for one such call. A server on this machine is therefore called over a
plain asyncio connection, which takes a millisecond less than httpx does.
"""

import asyncio
import functools
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httptools
import httpx
import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from services import metrics
from services.loopback import is_loopback

IDLE_SECONDS = 4  # Many servers close an idle connection after five seconds.

UNREACHABLE = (httpx.HTTPError, httptools.HttpParserError, OSError)

MAX_BATCH = 32
MOST_DIMENSIONS = 16_000  # This is pgvector's limit.
LONGEST_PAUSE_SECONDS = 30
REFUSES_THE_INPUT = (400, 413, 422, 424)  # Hugging Face's Text Embeddings Inference uses 424.
LLAMA_CPP_REFUSAL = b"too large to process"

Vector = NDArray[np.float32]


class HttpReply(NamedTuple):
    status: int
    headers: Mapping[str, str]  # Header names are in lower case.
    content: bytes


class RemoteTransport:
    """A transport that uses whatever proxy and certificates the environment names."""

    def __init__(self, url: httpx.URL, headers: Mapping[str, str]) -> None:
        unproxied = httpx.AsyncHTTPTransport() if is_loopback(str(url)) else None
        self._http = httpx.AsyncClient(headers=headers, timeout=None, transport=unproxied)

    async def post(self, url: httpx.URL, body: object) -> HttpReply:
        response = await self._http.post(url, json=body)
        return HttpReply(response.status_code, response.headers, response.content)

    async def aclose(self) -> None:
        await self._http.aclose()


class LocalTransport:
    """A transport to a server on this machine, in plain HTTP over connections that stay open."""

    def __init__(self, url: httpx.URL, headers: Mapping[str, str]) -> None:
        given = {"Host": url.netloc.decode(), "Content-Type": "application/json", **headers}
        lines = (f"{name}: {' '.join(value.split())}\r\n" for name, value in given.items())
        self._headers, self._address = "".join(lines).encode(), (url.host, url.port or 80)
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter, float]] = []

    async def post(self, url: httpx.URL, body: object) -> HttpReply:
        reader, writer = await self._connection()
        content, response = to_json(body), ReplyReader()
        head = b"POST %s HTTP/1.1\r\nContent-Length: %d\r\n" % (url.raw_path, len(content))
        try:
            writer.write(head + self._headers + b"\r\n" + content)
            return await response.read(reader)
        finally:
            if response.leaves_connection_open:
                self._idle.append((reader, writer, time.monotonic()))
            else:
                writer.close()

    async def _connection(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while self._idle:
            reader, writer, since = self._idle.pop()
            is_closed = reader.at_eof() or writer.is_closing()
            if not is_closed and time.monotonic() - since < IDLE_SECONDS:
                return reader, writer
            writer.close()
        return await asyncio.open_connection(*self._address)

    async def aclose(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()


class ReplyReader:
    """A reader of one HTTP response. httptools calls the methods whose names start with `on_`."""

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._headers, self._parts = dict[str, str](), list[bytes]()
        self._is_complete = self.leaves_connection_open = False

    async def read(self, reader: asyncio.StreamReader) -> HttpReply:
        while not self._is_complete and (data := await reader.read(2**16)):
            self._parser.feed_data(data)
        has_length = self._headers.keys() & {"content-length", "transfer-encoding"}
        if not self._is_complete and (has_length or not self._parts):
            raise ConnectionResetError
        return HttpReply(self._parser.get_status_code(), self._headers, b"".join(self._parts))

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)

    def on_message_complete(self) -> None:
        self._is_complete = self._parser.get_status_code() >= 200
        self.leaves_connection_open = self._is_complete and self._parser.should_keep_alive()


def transport_for(url: httpx.URL, headers: Mapping[str, str]) -> LocalTransport | RemoteTransport:
    is_plain = url.scheme == "http" and not url.userinfo
    return (LocalTransport if is_plain and is_loopback(str(url)) else RemoteTransport)(url, headers)


class Embeddings(NamedTuple):
    vectors: list[Vector]  # There is one unit vector for each text, in order.
    revision: str | None  # Only the bundled server reports its model's revision.


class ModelError(Exception):
    """A call to a model server failed, and may work later.

    The message leaves out the server's reply, which may quote the input.
    """

    def __init__(
        self, cause: str, status: int = 0, retry_after: float = 0, body: bytes = b""
    ) -> None:
        super().__init__(cause)
        self.status, self.retry_after, self.body = status, retry_after, body


class InputRefused(ModelError):
    """The model rejected this input, so sending the same texts again will not help."""


class UnusableVector(InputRefused):
    """The model returned a zero or non-finite vector for at least one of the texts."""


def back_off(attempt: int) -> float:
    """Return the seconds to wait before another attempt."""
    return float(min(LONGEST_PAUSE_SECONDS, 0.5 * 2 ** min(attempt, 10)))


class ModelServer:
    """An HTTP client for a model server.

    `url` is the base URL to which routes are appended, such as one that ends in /v1. It may have a
    query string.
    """

    def __init__(self, url: str, model: str | None, api_key: str | None = None) -> None:
        self.model = model
        self.url = httpx.URL(url)
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        # Azure's older routes expect the key in this header.
        if api_key and "api-version" in self.url.params:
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
    # Gemini omits `index` when it is 0.
    by_index = {item.get("index", 0): item["embedding"] for item in data}
    matrix = np.array([by_index[index] for index in range(count)], dtype=np.float64)
    if len(data) != count or matrix.ndim != 2 or not matrix.size:
        raise ValueError("wrong shape")
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    if not (np.isfinite(norms).all() and norms.all()):
        raise UnusableVector("it gave a vector that is zero or not finite")
    if matrix.shape[1] > MOST_DIMENSIONS:
        raise ModelError(f"its vectors have over {MOST_DIMENSIONS:,} dimensions")
    return list((matrix / norms).astype(np.float32))


def _retry_after(response: HttpReply) -> float:
    value = response.headers.get("retry-after", "0")
    try:
        if value.isdecimal():
            return float(value)
        return max(0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return 0
