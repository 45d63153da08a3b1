"""Indexing, searching and reading a novel, beside another version: versions OTHER NOVEL.txt

OTHER is that version's `pasaje` program. The novel is read as plain text, and as Markdown.
"""

import http.client
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed import CLIENTS, Novel, beside_other_teams, rate_of
from benchmarks.stack import Api, compare, median_ms_in_turns, running_stack

PAGES = [*range(1, 11)] * 4


def index(api: Api, files: dict[str, str]) -> tuple[str, float]:
    started = time.perf_counter()
    api.wait_for_index(book := api.new_book(api.funded_team(), files))
    return book, time.perf_counter() - started


def read_page(api: Api, url: str, page: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", api.port)
    headers = {"Cookie": f"pasaje_session={api.secret}"}
    connection.request("GET", f"{url}page={page}", headers=headers)
    response = connection.getresponse()
    if not response.read() or response.status != 200:
        raise RuntimeError(f"{url} answered {response.status}")


def compare_readers(what: str, apis: list[Api], urls: list[str]) -> None:
    rivals = (partial(read_page, api, url) for api, url in zip(apis, urls, strict=True))
    compare(what, *median_ms_in_turns(PAGES, *rivals))


def main() -> None:
    other, novel = Path(sys.argv[1]), Novel(Path(sys.argv[2]))
    with running_stack() as ours, running_stack(other) as theirs:
        apis = [ours.api, theirs.api]
        for path in ("novel.txt", "novel.md"):
            print(path)
            books, times = zip(*(index(api, {path: novel.content}) for api in apis), strict=True)
            compare("first index", *times, "s")
            pairs = list(zip(apis, books, strict=True))
            searches = (partial(api.hits, book) for api, book in pairs)
            compare("semantic search", *median_ms_in_turns(novel.questions, *searches))
            stacks, some = list(zip((ours, theirs), books, strict=True)), novel.questions[:20]
            rates = [[rate_of(*one, some) for one in stacks] for _ in range(3)]
            compare(f"{CLIENTS} clients", *map(median, zip(*rates, strict=True)), "searches/s")
            if path.endswith(".txt"):
                beside_other_teams(ours, novel, books[0])
            urls = [f"/books/{book}/files/{api.file(book, path)['token']}?" for api, book in pairs]
            compare_readers("a reader's page", apis, urls)
            for at, (api, book) in enumerate(pairs):
                urls[at] += f"commit={api.head(book)}&"
                api.write(book, {path: f"{novel.content}\n\nThe end."})
            compare_readers("the same, of an earlier version", apis, urls)


if __name__ == "__main__":
    main()
