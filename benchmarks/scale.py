"""Whether a search slows with other teams, or more than its book grows: scale NOVEL.txt...

The model is a stand-in that answers at once with random vectors, so that what is timed is Pasaje.
"""

import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from zlib import crc32

import numpy as np

from benchmarks.speed import Novel
from benchmarks.stack import Stack, compare, median_ms_in_turns, running_stack

OTHER_TEAMS, THEIR_PARAGRAPHS = 1000, 200
VECTORS = [
    json.dumps(row) for row in np.random.default_rng(1).normal(size=(4096, 384)).round(3).tolist()
]

# Copies of one small team, made in SQL: through the API they would take many minutes.
# For each table, these are the columns that get the copy's number added, to keep its rows distinct.
COPIES = {
    "teams": ["id"],
    "books": ["team_id", "id"],
    "files": ["team_id", "book_id", "id"],
    "book_indexes": ["team_id", "book_id"],
    "passages": ["team_id", "book_id", "file_id"],
    "pieces": ["team_id", "book_id", "digest"],
}
COLUMNS = """
    SELECT attname FROM pg_attribute
    WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


class StandIn(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        items = (
            f'{{"index": {index}, "embedding": {VECTORS[crc32(text.encode()) % len(VECTORS)]}}}'
            for index, text in enumerate(texts)
        )
        body = f'{{"data": [{",".join(items)}]}}'.encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def stack_with_stand_in(**settings: str) -> Iterator[Stack]:
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{model.server_port}/v1"
        with running_stack(embedding_url=url, **settings) as stack:
            yield stack
        model.shutdown()


def indexed(stack: Stack, team: str, files: dict[str, str]) -> str:
    book = stack.api.new_book(team, files)
    stack.api.wait_for_index(book)
    return book


def search_ms(stack: Stack, book: str, questions: list[str]) -> float:
    return median_ms_in_turns(questions, lambda text: stack.api.hits(book, text))[0]


def add_other_teams(stack: Stack) -> None:
    team = stack.api.funded_team()
    indexed(stack, team, {"a.txt": "\n\n".join(f"Paragraph {n}." for n in range(THEIR_PARAGRAPHS))})
    for table, numbered in COPIES.items():
        values = {name: name for (name,) in stack.sql(COLUMNS, table)}
        values |= {
            name: f"{name} || {'int4send(n)' if name == 'digest' else 'n'}" for name in numbered
        }
        columns = ", ".join(values.values())
        key = "id" if table == "teams" else "team_id"
        source = f"{table}, generate_series(2, {OTHER_TEAMS}) n WHERE {key} = $1"
        stack.sql(f"INSERT INTO {table} SELECT {columns} FROM {source}", team)
    stack.sql("VACUUM ANALYZE")
    stack.sql("CHECKPOINT")


def measure(novels: list[Novel], parts: int, *, with_other_teams: bool) -> list[float]:
    """On the first of that many parts of each novel, as one book in a new installation."""
    files = {novel.name: novel.content[: len(novel.content) // parts] for novel in novels}
    questions = [question for novel in novels for question in novel.questions[:50]]
    with stack_with_stand_in() as stack:
        before = stack.megabytes()
        with stack.weighing() as memory:
            started = time.perf_counter()
            book = indexed(stack, stack.api.funded_team(), files)
            indexing = time.perf_counter() - started
            alone = search_ms(stack, book, questions)
        if with_other_teams:
            add_other_teams(stack)
            compare(
                f"search beside {OTHER_TEAMS:,} teams, and alone",
                search_ms(stack, book, questions),
                alone,
            )
    return [indexing, alone, max(memory) - before]


def main() -> None:
    novels = [Novel(Path(name)) for name in sys.argv[1:]]
    tenth, whole = (
        measure(novels, 10, with_other_teams=True),
        measure(novels, 1, with_other_teams=False),
    )
    figures = [("index", "s"), ("search", "ms"), ("memory added", "MB")]
    for (name, unit), large, small in zip(figures, whole, tenth, strict=True):
        compare(f"{name}, for all the text and for a tenth", large, small, unit)


if __name__ == "__main__":
    main()
