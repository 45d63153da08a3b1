"""A team of many novels, beside another version: library OTHER NOVEL.txt [--books N]

OTHER is that version's `pasaje` program. The novel is indexed once, and copied in SQL. Each copy
has vectors of its own: their differences from the novel's mean have other signs.
"""

import argparse
import asyncio
import statistics
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.scale import indexed
from benchmarks.speed import Novel
from benchmarks.stack import HITS, Api, Stack, compare, median_ms_in_turns, running_stack, seconds
from models.database import Database
from models.identities import OWNER
from services.books.scope import Scope
from services.indexing.status import books_in
from services.search.hits import fetch_hits
from services.search.loading import CHANGED_PASSAGES, LoadedIndex, load
from services.search.memory_index import Selection, stored_vectors
from services.search.ranking import BookScores, Ranking, score_words

TABLES = (
    "books",
    "commits",
    "files",
    "contents",
    "file_versions",
    "passages",
    "pieces",
    "book_indexes",  # Last, since it tells the worker that the book is whole.
)
COLUMNS = """
    SELECT attname, attname IN ('id', 'book_id', 'file_id') AND atttypid = 'text'::regtype
    FROM pg_attribute
    WHERE attrelid = $1::text::regclass AND attnum > 0 AND attgenerated = '' AND NOT attisdropped
"""
COPIES = """
    WITH copies AS MATERIALIZED (
        SELECT n, mean, ARRAY(
            SELECT 1 - 2 * (hashtext(n || ' ' || i) & 1)
            FROM generate_series(1, vector_dims(mean)) i
        )::halfvec AS signs
        FROM generate_series(2, $2) n, (SELECT avg(embedding) mean FROM pieces WHERE book_id = $1) m
    )
"""
REPLACED = {
    "id": "id + n * 1000000",
    "passage_id": "passage_id + n * 1000000",
    "embedding": "l2_normalize(mean + signs * (embedding - mean))",
}


def copy_book(stack: Stack, book: str, books: int) -> None:
    for table in TABLES:
        columns = dict(stack.sql(COLUMNS, table))
        values = [
            f"left({name}, 3) || left(md5({name} || n), 24)"
            if is_token
            else REPLACED.get(name, name)
            for name, is_token in columns.items()
        ]
        key = "id" if table == "books" else "book_id"
        stack.sql(
            f"{COPIES} INSERT INTO {table} ({', '.join(columns)}) SELECT {', '.join(values)} "
            f"FROM copies, {table} WHERE {key} = $1 ORDER BY n",
            book,
            books,
        )
    stack.sql("VACUUM ANALYZE")


def with_library(stack: Stack, novel: Novel, books: int) -> str:
    """Return a team that has so many copies of the novel."""
    team = stack.api.funded_team()
    copy_book(stack, indexed(stack, team, {novel.name: novel.content}), books)
    return team


def by_meaning(team: str, api: Api, text: str) -> list[dict[str, Any]]:
    return api.call("semanticSearch", HITS, teamToken=team, query=text)["hits"]


def by_words(team: str, api: Api, text: str) -> None:
    api.call("searchContent", "__typename", teamToken=team, query=text)


class Unrounded(NamedTuple):
    """A book's index, with its vectors as they are stored."""

    loaded: LoadedIndex
    vectors: np.ndarray

    def measured(self, text: str, vector: np.ndarray) -> BookScores:
        book, index = self.loaded, self.loaded.index
        eligible = index.eligible(Selection(), history=False)
        measured = BookScores(book.book_id, index, book.arrangement, book.sections, eligible, text)
        measured.cosines = index.by_passage(self.vectors @ vector)
        return measured


async def exact_hits(stack: Stack, team: str, questions: list[str]) -> list[set[tuple[str, int]]]:
    """Rank every book in full, with the stored vectors. A hit is a file and a § number."""
    books, vectors = [], [np.array(stack.embed([text])[0], np.float32) for text in questions]
    db = Database(stack.database_url)
    async with db.transaction(OWNER) as tx:
        for book in await books_in(tx, Scope(team_id=team)):
            rows = await CHANGED_PASSAGES.rows(tx, book=book.id, model=book.model_id, since=0)
            loaded, by_id = await load(db, OWNER, book, None), {row["id"]: row for row in rows}
            stored = stored_vectors([by_id[one] for one in loaded.index.passages["id"].tolist()])
            books.append(Unrounded(loaded, stored.astype(np.float32)))
        found = []
        for text, vector in zip(questions, vectors, strict=True):
            score_words(measured := [book.measured(text, vector) for book in books])
            best = Ranking([[one] for one in measured], len(books)).best(10)
            found.append({(hit.file_id, hit.paragraph) for hit in await fetch_hits(tx, team, best)})
    return found


def share_of_exact_hits(stack: Stack, team: str, questions: list[str]) -> float:
    exact = asyncio.run(exact_hits(stack, team, questions))
    found = (by_meaning(team, stack.api, text) for text in questions)
    places = ({(hit["fileToken"], hit["paragraph"]) for hit in hits} for hits in found)
    return statistics.mean(len(a & b) / len(b) for a, b in zip(places, exact, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("novel", type=Path)
    parser.add_argument("--books", type=int, default=100)
    arguments = parser.parse_args()
    novel, books = Novel(arguments.novel), arguments.books
    with running_stack() as ours, running_stack(arguments.other) as theirs:
        stacks = ours, theirs
        teams = [with_library(stack, novel, books) for stack in stacks]
        while ours.sql("SELECT count(*) FROM index_snapshots") != [(books,)]:
            time.sleep(1)
        for search, inputs in ((by_meaning, novel.questions), (by_words, novel.words())):
            print(f"{search.__name__}, {books} novels")
            pairs = zip(teams, stacks, strict=True)
            rivals = [partial(search, team, stack.another_api()) for team, stack in pairs]
            compare("the first search", *(seconds(rival, inputs[-1]) for rival in rivals), "s")
            compare("later searches", *median_ms_in_turns(inputs[:50], *rivals))
        without_disk = ours.another_api(max_cache_disk_bytes=0)
        for search, inputs in ((by_meaning, novel.questions), (by_words, novel.words())):
            search(teams[0], without_disk, inputs[-1])
            (ms,) = median_ms_in_turns(inputs[:5], partial(search, teams[0], without_disk))
            print(f"{search.__name__} with no cache on disk: {ms:,.0f} ms")
        whole_words = [text.rpartition(" ")[0] or text for text in novel.questions[:50]]
        print(f"Of the exact top ten: {share_of_exact_hits(ours, teams[0], whole_words):.1%}")


if __name__ == "__main__":
    main()
