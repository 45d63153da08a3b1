"""Indexing and both searches, each beside its peer: speed [--chroma PROGRAM] NOVEL.txt..."""

import argparse
import itertools
import random
import re
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.peers import ChromaCollection, chroma_server, ripgrep
from benchmarks.stack import (
    Api,
    Assistant,
    Stack,
    compare,
    median_ms_in_turns,
    running_stack,
    seconds,
)
from services.model_client import MAX_BATCH
from services.text.characters import HAN
from services.text.chunks import chunk_spans, model_text, weight, window_spans
from services.text.decoding import decode
from services.text.paragraphs import paragraphs
from services.text.paths import Format

QUESTIONS = 200
QUESTION_WEIGHT = 60
CLIENTS = 16


class Novel:
    def __init__(self, path: Path) -> None:
        self.name, (self.content, _) = path.name, decode(path.read_bytes(), path.name)
        self.paragraphs = [found.text for found in paragraphs(self.content, Format.PLAIN)]
        chunks = (
            model_text(text[start:stop])
            for text in self.paragraphs
            for start, stop in [*chunk_spans(text), *window_spans(text)]
        )
        self.texts = list(dict.fromkeys(chunks))
        long = [text for text in self.texts if weight(text) > QUESTION_WEIGHT]
        self.questions = [
            text[: QUESTION_WEIGHT * len(text) // weight(text)]
            for text in random.Random(1).sample(long, QUESTIONS)
        ]

    def words(self) -> list[str]:
        """Some that occur from 1 to 200 times, drawn by how often they do."""
        lower = self.content.lower()
        found = re.findall(f"[{HAN}](?<=\\w)[{HAN}](?<=\\w)|[^\\W\\d_{HAN}]{{4,}}", lower)
        counts = Counter(found)
        drawn = random.Random(1).sample([word for word in found if counts[word] <= 200], 200)
        return [word for word in drawn if lower.count(word) <= 200][:100]


def embed_bare(stack: Stack, texts: list[str]) -> list[list[float]]:
    batches = (texts[start : start + MAX_BATCH] for start in range(0, len(texts), MAX_BATCH))
    return [vector for batch in batches for vector in stack.embed(batch)]


def first_index(stack: Stack, novel: Novel, share: int) -> str:
    """The peer embeds one text in `share`, half before and half after, against drift."""
    sample = novel.texts[::share]
    bare = seconds(embed_bare, stack, sample[::2])
    started = time.perf_counter()
    book = stack.api.new_book(stack.api.funded_team(), {novel.name: novel.content})
    stack.api.wait_for_index(book)
    ours = len(novel.texts) / (time.perf_counter() - started)
    peer = len(sample) / (bare + seconds(embed_bare, stack, sample[1::2]))
    compare("first index", ours, peer, "texts/s")
    return book


def semantic_searches(stack: Stack, novel: Novel, book: str, chroma_port: int) -> None:
    api = stack.api
    print(f"  first semantic search, which loads the book: {seconds(api.hits, book, 'a'):.2f} s")
    chroma = ChromaCollection(chroma_port, *stack.stored_vectors(book))
    ours, peer, model = median_ms_in_turns(
        novel.questions,
        lambda text: api.hits(book, text),
        lambda text: chroma.nearest(stack.embed([text])[0]),
        lambda text: stack.embed([text]),
    )
    compare("semantic search, and model then Chroma", ours, peer)
    compare("semantic search, and the bare model", ours, model)


def literal_searches(api: Api, novel: Novel, book: str) -> None:
    print(f"  first literal search, which loads the book: {seconds(api.count, book, 'a'):.2f} s")
    with tempfile.NamedTemporaryFile() as copy:  # In UTF-8, which is what ripgrep reads.
        Path(copy.name).write_bytes(novel.content.encode())
        rivals = (lambda word: api.count(book, word), lambda word: ripgrep(word, Path(copy.name)))
        compare("literal search, and ripgrep", *median_ms_in_turns(novel.words(), *rivals))


def over_mcp(stack: Stack, novel: Novel, book: str) -> None:
    assistant = Assistant(stack.port, stack.token)
    for tool, graphql, queries in (
        ("semantic_search", stack.api.hits, novel.questions),
        ("search_content", stack.api.count, novel.words()),
    ):
        rivals = (
            lambda text, tool=tool: assistant.call(tool, book_token=book, query=text),
            partial(graphql, book),
        )
        compare(f"{tool} over MCP, and over GraphQL", *median_ms_in_turns(queries, *rivals))


def rate_of(stack: Stack, book: str, questions: list[str]) -> float:
    def client(_: int) -> None:
        api = Api(stack.port, stack.token)
        for text in questions:
            api.hits(book, text)

    with ThreadPoolExecutor(CLIENTS) as pool:
        return CLIENTS * len(questions) / seconds(list, pool.map(client, range(CLIENTS)))


def many_clients(stack: Stack, novel: Novel, book: str, other: Path | None) -> None:
    if other is None:
        print(f"  {CLIENTS} clients: {rate_of(stack, book, novel.questions[:50]):.0f} a second")
        return
    with running_stack(other) as peer:
        its_book = peer.api.new_book(peer.api.funded_team(), {novel.name: novel.content})
        peer.api.wait_for_index(its_book)
        rivals = (stack, book), (peer, its_book)
        firsts = [seconds(one.another_api().hits, its, "a") for one, its in rivals]
        compare("the first search after a start, and the other version's", *firsts, "s")
        rates = [[rate_of(*rival, novel.questions[:20]) for rival in rivals] for _ in range(5)]
    medians = map(statistics.median, zip(*rates, strict=True))
    compare(f"{CLIENTS} clients, and with the other version", *medians, "searches/s")


def edits(stack: Stack, novel: Novel, book: str) -> None:
    chapter, numbers = novel.paragraphs[200:240], itertools.count()

    def edit_until_found(_: str) -> None:
        changed = f"{chapter[20]} Edit{next(numbers)}."
        stack.api.write(book, {"chapter.txt": "\n\n".join([*chapter[:20], changed, *chapter[21:]])})
        while all(hit["passage"] != changed for hit in stack.api.hits(book, changed[-60:])):
            pass

    edit_until_found("")
    rivals = (edit_until_found, lambda text: stack.api.hits(book, text))
    compare(
        "an edit until it is found, and a search",
        *median_ms_in_turns(novel.questions[:20], *rivals),
    )


def beside_other_teams(stack: Stack, novel: Novel, book: str) -> None:
    def search_ms() -> float:
        return median_ms_in_turns(novel.questions, lambda text: stack.api.hits(book, text))[0]

    idle, team = search_ms(), stack.api.funded_team()
    stack.api.new_book(team, {novel.name: novel.content})
    busy = search_ms()
    stack.api.call("deleteTeam", "__typename", teamToken=team)
    time.sleep(1)
    compare("search while another team is indexed, and idle", busy, (idle + search_ms()) / 2)


def literal_search_alone(novels: list[Path]) -> None:
    with running_stack(index_on="search") as stack:
        for novel in map(Novel, novels):
            print(novel.name)
            book = stack.api.new_book(stack.api.funded_team(), {novel.name: novel.content})
            literal_searches(stack.api, novel, book)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("novels", nargs="+", type=Path)
    parser.add_argument("--chroma", type=Path, help="its program. Without it, only literal search")
    parser.add_argument("--share", type=int, default=8, help="the bare model embeds one text in N")
    parser.add_argument("--against", type=Path, help="another version's `pasaje` program")
    arguments = parser.parse_args()
    if arguments.chroma is None:
        literal_search_alone(arguments.novels)
        return
    with running_stack() as stack, chroma_server(arguments.chroma) as chroma_port:
        for novel in map(Novel, arguments.novels):
            print(f"{novel.name}: {len(novel.paragraphs):,} paragraphs, {len(novel.texts):,} texts")
            with stack.weighing() as memory:
                book = first_index(stack, novel, arguments.share)
            semantic_searches(stack, novel, book, chroma_port)
            literal_searches(stack.api, novel, book)
            over_mcp(stack, novel, book)
            many_clients(stack, novel, book, arguments.against)
            edits(stack, novel, book)
            beside_other_teams(stack, novel, book)
            print(f"  peak memory: {max(*memory, stack.megabytes()):.0f} MB", flush=True)


if __name__ == "__main__":
    main()
