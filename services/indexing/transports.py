"""Two ways to post JSON to a model server.

Every search waits for one such call. A server on this machine is called over a bare connection,
which takes a millisecond less than httpx does.
"""

import asyncio
import time
from collections.abc import Mapping
from typing import NamedTuple

import httptools
import httpx
from pydantic_core import to_json

from services.loopback import is_loopback

IDLE_SECONDS = 4  # Under the five after which many servers close a connection.

UNREACHABLE = (httpx.HTTPError, httptools.HttpParserError, OSError)


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]  # Their names are in lower case.
    content: bytes


class Remote:
    """Calls a server through whatever proxy and certificates the environment names."""

    def __init__(self, url: httpx.URL, headers: Mapping[str, str]) -> None:
        unproxied = httpx.AsyncHTTPTransport() if is_loopback(str(url)) else None
        self._http = httpx.AsyncClient(headers=headers, timeout=None, transport=unproxied)

    async def post(self, url: httpx.URL, body: object) -> Reply:
        response = await self._http.post(url, json=body)
        return Reply(response.status_code, response.headers, response.content)

    async def aclose(self) -> None:
        await self._http.aclose()


class Local:
    """Calls a server on this machine, in plain HTTP, and keeps its connections open."""

    def __init__(self, url: httpx.URL, headers: Mapping[str, str]) -> None:
        given = {"Host": url.netloc.decode(), "Content-Type": "application/json", **headers}
        lines = (f"{name}: {' '.join(value.split())}\r\n" for name, value in given.items())
        self._headers, self._address = "".join(lines).encode(), (url.host, url.port or 80)
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter, float]] = []

    async def post(self, url: httpx.URL, body: object) -> Reply:
        reader, writer = await self._connection()
        content, response = to_json(body), Response()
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


class Response:
    """Reads one reply. The parser calls the methods whose names start with `on_`."""

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._headers, self._parts = dict[str, str](), list[bytes]()
        self._is_complete = self.leaves_connection_open = False

    async def read(self, reader: asyncio.StreamReader) -> Reply:
        while not self._is_complete and (data := await reader.read(2**16)):
            self._parser.feed_data(data)
        has_length = self._headers.keys() & {"content-length", "transfer-encoding"}
        if not self._is_complete and (has_length or not self._parts):
            raise ConnectionResetError
        return Reply(self._parser.get_status_code(), self._headers, b"".join(self._parts))

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)

    def on_message_complete(self) -> None:
        self._is_complete = self._parser.get_status_code() >= 200
        self.leaves_connection_open = self._is_complete and self._parser.should_keep_alive()


def transport_for(url: httpx.URL, headers: Mapping[str, str]) -> Local | Remote:
    is_plain = url.scheme == "http" and not url.userinfo
    return (Local if is_plain and is_loopback(str(url)) else Remote)(url, headers)
