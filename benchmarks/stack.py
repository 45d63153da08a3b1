"""A real installation on a new data folder, and ways to time and weigh it."""

import asyncio
import http.client
import json
import math
import socket
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from tests.support.client import User
from tests.support.installation import fetch
from tests.support.program import PASAJE, Program, reachable_folder
from tests.support.words import fresh_word

HITS = """... on SemanticHits {
    creditsCharged index { state } hits { fileToken path commitToken paragraph passage score }
}"""


class JsonConnection:
    """Kept alive, and thin enough that the client adds little to what is timed."""

    def __init__(self, port: int, path: str, token: str = "", **headers: str) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self._path, self._used = path, 0.0
        self._headers = {"Content-Type": "application/json", **headers}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    def post(self, body: object) -> Any:
        if time.monotonic() - self._used > 2:  # The server may have closed it.
            self._connection.close()
        self._used = 0  # So that a call that fails leaves it to be opened again.
        self._connection.request("POST", self._path, json.dumps(body).encode(), self._headers)
        response = self._connection.getresponse()
        reply, self._used = json.loads(response.read()), time.monotonic()
        if response.status >= 300 or (isinstance(reply, dict) and reply.get("errors")):
            raise RuntimeError(f"{response.status}: {reply}")
        return reply


class Api(User):
    """The tests' user, on a connection that adds little to what is timed."""

    def __init__(self, port: int, token: str) -> None:
        super().__init__(f"http://127.0.0.1:{port}", token)
        self.port, self._connection = port, JsonConnection(port, "/graphql", token)

    def query(self, query: str, timeout: object = None, **variables: object) -> dict[str, Any]:
        return self._connection.post({"query": query, "variables": variables})["data"]

    def funded_team(self, credits: int = 10**9) -> str:
        self.grant(team := self.new_team(), credits)
        return team

    def wait_for_index(self, book: str) -> None:
        """Asks seldom, so as to leave the cores to the work."""
        while self.index(book)["state"] != "READY":
            time.sleep(0.25)

    def hits(self, book: str, question: str, **options: object) -> list[dict[str, Any]]:
        return self.call("semanticSearch", HITS, bookToken=book, query=question, **options)["hits"]

    def count(self, book: str, phrase: str) -> int:
        selection = "... on ContentMatches { totalCount matches { path line text before after } }"
        return self.call("searchContent", selection, bookToken=book, query=phrase)["totalCount"]


class Assistant:
    def __init__(self, port: int, token: str) -> None:
        headers = {"Accept": "application/json, text/event-stream"}
        headers["MCP-Protocol-Version"] = "2025-06-18"
        self._connection = JsonConnection(port, "/mcp", token, **headers)

    def call(self, tool: str, **arguments: object) -> None:
        params = {"name": tool, "arguments": arguments}
        reply = self._connection.post(
            {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        )
        if reply["result"]["isError"]:
            raise RuntimeError(reply)


class Stack:
    """The model server runs apart, so that a benchmark can also call it bare."""

    def __init__(
        self, folder: Path, exits: ExitStack, settings: Mapping[str, str], command: Path
    ) -> None:
        # Requests are counted, as by default, but never reach the limit.
        self._program = program = Program(folder, rate_limit=10**6, log_format="text")
        program.command, self._exits = command, exits
        model = exits.enter_context(program.serving("model-server"))
        urls = dict.fromkeys(("embedding_url", "rerank_url"), f"{model.url}/v1")
        self._settings = urls | dict(settings)
        server = exits.enter_context(program.serving("serve", **self._settings))
        self.database_url = f"postgresql://pasaje@/postgres?host={program.data / 'postgres'}"
        self.port, self.model_port = (urlsplit(one.url).port for one in (server, model))
        self.token = program.new_operator("benchmark@example.org")
        self._processes = [
            *(psutil.Process(one.pid) for one in (model, server)),
            program.postmaster(),
        ]
        self.api = Api(self.port, self.token)
        self._model = JsonConnection(self.model_port, "/v1/embeddings")

    def another_api(self, **settings: object) -> Api:
        """A process of its own on the same database, with nothing in its cache."""
        chosen = self._settings | {"database_url": self.database_url} | settings
        server = self._exits.enter_context(self._program.serving("serve", "--no-worker", **chosen))
        return Api(urlsplit(server.url).port, self.token)

    def another_user(self) -> Api:
        return Api(self.port, self._program.new_operator(f"{fresh_word()}@example.org"))

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [item["embedding"] for item in self._model.post({"input": texts})["data"]]

    def sql(self, statement: str, *arguments: object) -> list[Any]:
        return asyncio.run(fetch(self.database_url, statement, *arguments))

    def stored_vectors(self, book: str) -> tuple[list[str], list[list[float]]]:
        """Each chunk's paragraph and vector, for a peer to search the same."""
        rows = self.sql(
            "SELECT text, embedding::real[] FROM pieces JOIN passages ON passage_id = id "
            "WHERE pieces.book_id = $1",
            book,
        )
        return [text for text, _ in rows], [vector for _, vector in rows]

    def megabytes(self) -> float:
        return megabytes(self._processes)

    @contextmanager
    def weighing(self, every: float = 1, most: float = math.inf) -> Iterator[list[float]]:
        """Past `most` megabytes, it kills `serve`."""
        samples, done = [self.megabytes()], threading.Event()

        def sample() -> None:
            while not done.wait(every):
                samples.append(self.megabytes())
                if samples[-1] > most:
                    self._processes[1].kill()

        thread = threading.Thread(target=sample)
        thread.start()
        try:
            yield samples
        finally:
            done.set()
            thread.join()


@contextmanager
def running_stack(command: Path = PASAJE, **settings: str) -> Iterator[Stack]:
    with reachable_folder() as folder, ExitStack() as exits:
        yield Stack(folder, exits, settings, command)


def megabytes(parents: Sequence[psutil.Process]) -> float:
    """With their children. Proportional set size, which counts memory that they share once."""
    total = 0
    for process in {
        one for parent in parents for one in [parent, *parent.children(recursive=True)]
    }:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def median_ms_in_turns(inputs: Sequence[Any], *rivals: Callable[[Any], object]) -> list[float]:
    """Each input goes to every rival before the next does, so that all meet the same noise."""
    times = [[seconds(rival, one) for rival in rivals] for one in inputs]
    return [1000 * statistics.median(column) for column in zip(*times, strict=True)]


def compare(what: str, ours: float, peer: float, unit: str = "ms") -> None:
    print(f"  {what}: {ours:,.2f} and {peer:,.2f} {unit}, ratio {ours / peer:.2f}", flush=True)
