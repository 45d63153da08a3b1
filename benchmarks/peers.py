"""What Pasaje is measured against: a Chroma server, and ripgrep."""

import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.stack import JsonConnection, free_port

COLLECTIONS = "/api/v2/tenants/default_tenant/databases/default_database/collections"
ADDED_AT_ONCE = 500


class ChromaCollection:
    def __init__(self, port: int, texts: Sequence[str], vectors: Sequence[list[float]]) -> None:
        request = {"name": f"book{time.time_ns()}", "metadata": {"hnsw:space": "cosine"}}
        path = f"{COLLECTIONS}/{JsonConnection(port, COLLECTIONS).post(request)['id']}"
        adding = JsonConnection(port, f"{path}/add")
        for start in range(0, len(texts), ADDED_AT_ONCE):
            some = slice(start, start + ADDED_AT_ONCE)
            ids = [str(number) for number in range(len(texts))[some]]
            adding.post({"ids": ids, "documents": texts[some], "embeddings": vectors[some]})
        self._asking = JsonConnection(port, f"{path}/query")

    def nearest(self, vector: list[float]) -> list[str]:
        request = {
            "query_embeddings": [vector],
            "n_results": 10,
            "include": ["documents", "distances"],
        }
        return self._asking.post(request)["documents"][0]


@contextmanager
def chroma_server(program: Path) -> Iterator[int]:
    """Yields its port."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "run", "--path", folder, "--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                yield port
            finally:
                server.terminate()


def ripgrep(word: str, path: Path) -> None:
    subprocess.run(["rg", "-iFn", "-C2", "--", word, path], capture_output=True, check=True)
