"""Imports, indexes and searches one novel, beside the bare model: main_job NOVEL.txt"""

import random
import sys
import time
from pathlib import Path

from benchmarks.stack import Stack, median_ms_in_turns, running_stack, seconds
from services.indexing.client import MAX_BATCH
from services.text.decoding import decode
from services.text.formats import Format
from services.text.paragraphs import paragraphs
from services.text.pieces import model_text, piece_spans

QUESTIONS = 300
QUESTION_CHARACTERS = 60


def embed_bare(stack: Stack, texts: list[str]) -> None:
    for start in range(0, len(texts), MAX_BATCH):
        stack.embed(texts[start : start + MAX_BATCH])


def main(novel: Path) -> None:
    content, _ = decode(novel.read_bytes(), novel.name)
    found = paragraphs(content, Format.PLAIN)
    pieces = (text[start:stop] for text in found for start, stop in piece_spans(text))
    texts = list(dict.fromkeys(map(model_text, pieces)))
    long_enough = [text for text in texts if len(text) > QUESTION_CHARACTERS]
    questions = [
        text[:QUESTION_CHARACTERS] for text in random.Random(1).sample(long_enough, QUESTIONS)
    ]

    with running_stack() as stack:
        api = stack.api
        team = api.new_team()
        # Half of the peer's work comes before and half after, in case the machine's speed drifts.
        bare = seconds(embed_bare, stack, texts[::2])
        with stack.weighing() as memory:
            started = time.perf_counter()
            book = api.new_book(team, {novel.name: content})
            committed = time.perf_counter() - started
            api.wait_for_index(book)
            indexed = time.perf_counter() - started
        bare += seconds(embed_bare, stack, texts[1::2])
        search, model = median_ms_in_turns(
            questions, lambda text: api.ask(book, text), lambda text: stack.embed([text])
        )
        (literal,) = median_ms_in_turns(questions[:50], lambda text: api.find(book, text[:20]))
        memory.append(stack.megabytes())

    print(f"{novel.name}: {len(found):,} paragraphs, {len(texts):,} distinct texts")
    print(f"commit           {committed:6.2f} s")
    rate = bare / indexed
    print(f"commit to READY  {indexed:6.1f} s   bare model {bare:.1f} s   {rate:.0%} of its rate")
    print(
        f"semantic search  {search:6.1f} ms  bare model {model:.1f} ms  {search / model:.1f} times"
    )
    print(f"literal search   {literal:6.1f} ms")
    print(f"peak memory      {max(memory):6.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
