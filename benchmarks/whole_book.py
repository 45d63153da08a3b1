"""Names, words in any order, history and echoes, beside a literal search: whole_book NOVEL.txt"""

import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.stack import Stack, compare, median_ms_in_turns, running_stack, seconds
from tests.services.importing.support import importing

NAMES, COMMITS, QUERIES = 50, 300, 60
MATCHES = "... on ContentMatches { totalCount matches { path line text before after } }"
TABLE = f"""mentionTable(first: {NAMES}) {{
    chapters {{ path }} rows {{ nodes {{ name {{ name }} total counts }} }} }}"""
ECHOES = "echoes { totalCount nodes { similarity earlier { prose } later { prose } } }"


def measure(stack: Stack, path: Path) -> None:
    api, draw = stack.api, random.Random(1)
    upload = {path.name: path.read_bytes()}
    book = importing(api, api.funded_team(), upload, splitChapters=True)["book"]["token"]
    api.wait_for_index(book)
    paths = stack.sql("SELECT path FROM file_versions")
    files = {name: api.file(book, name)["content"] for (name,) in paths}
    counts = Counter(re.findall(r"\w{4,}", " ".join(files.values()).lower()))
    words = draw.sample(sorted(word for word, count in counts.items() if count <= 200), QUERIES)
    print(f"{len(files)} files. The literal searches are for words with 1 to 200 matches.")

    def find(query: str, **options: object) -> None:
        api.call("searchContent", MATCHES, bookToken=book, query=query, **options)

    find(words[0])
    started = time.perf_counter()
    suggested = api.listed(book, f"suggestedNames(first: {NAMES})", "name kind aliases excluding")
    print(f"  suggestions: {time.perf_counter() - started:.2f} s")
    api.put_names(book, *suggested)
    print(f"  the table, the first time: {1000 * seconds(api.book, book, TABLE):.0f} ms")
    times = median_ms_in_turns(words, lambda _: api.book(book, TABLE), find)
    compare(f"the table of {len(suggested)} names, and a literal search", *times)

    paragraphs = [one for text in files.values() for one in re.split(r"\n\s*\n", text)]
    drawn = (
        sorted(set(re.findall(r"\w{4,}", one))) for one in draw.sample(paragraphs, 2 * QUERIES)
    )
    triples = [" ".join(draw.sample(one, 3)) for one in drawn if len(one) >= 3][:QUERIES]
    times = median_ms_in_turns(
        list(zip(triples, words, strict=False)),
        lambda pair: find(pair[0], allWords=True),
        lambda pair: find(pair[1]),
    )
    compare("three words of one paragraph in any order, and a literal search", *times)

    api.hits(book, words[0])
    with stack.weighing(every=0.05) as samples:
        started = time.perf_counter()
        echoes = api.book(book, ECHOES)["echoes"]
        took = time.perf_counter() - started
    print(f"  {echoes['totalCount']} echoes: {took:.2f} s, {max(samples) - samples[0]:.0f} MB more")

    for number in range(COMMITS):
        name = draw.choice(sorted(files))
        parts = files[name].split(" ")
        parts[draw.randrange(len(parts))] += f"x{number}"
        files[name] = " ".join(parts)
        api.write(book, {name: files[name]})
    api.wait_for_index(book)
    find(words[0])
    first = seconds(lambda: find(words[0], history=True))
    print(f"  history, the first time: {1000 * first:.0f} ms")
    times = median_ms_in_turns(words, lambda word: find(word, history=True), find)
    compare(f"history after {COMMITS} commits, and a literal search", *times)
    times = median_ms_in_turns(
        range(20),
        lambda number: api.write(book, {name: f"{files[name]} {number}"}),
        lambda _: api.book(book, TABLE),
    )
    print(f"  the table after an edit of one chapter: {times[1]:.0f} ms")


if __name__ == "__main__":
    with running_stack() as running:
        measure(running, Path(sys.argv[1]))
