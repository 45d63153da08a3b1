"""A book's index, stored as one row."""

from datetime import timedelta

import pytest

from services.search import loading, ranking
from services.search.loading import write_due_snapshots
from tests.support.client import User
from tests.support.installation import Installation
from tests.support.words import fresh_word, lines

FILES = {
    "1.md": "# Port\n\nThe grey sea rose.\n\n| Ship | Fee |\n|---|---|\n| Galleon | Ten |",
    "2.md": f"# 林澤港\n\n船進了港。\n\n* * *\n\n{lines(20, 'sea fog')}",
}
QUESTIONS = [
    {"query": "grey sea"},
    {"query": "galeon fees"},
    {"query": "港", "groupBy": "FILE"},
    {"query": "a vigil in the fog", "groupBy": "SCENE"},
    {"query": "old sea", "history": True},
]


@pytest.fixture(scope="module")
def pasaje(postgres, model):
    """An installation of its own, so that no other test's books are due."""
    with Installation(postgres, model) as pasaje:
        yield pasaje


@pytest.fixture
def passages_read(monkeypatch):
    """Count the passages that each load reads from their own table."""
    counts, rows = [], loading.CHANGED_PASSAGES.rows

    async def counted(*arguments, **values):
        counts.append(len(found := await rows(*arguments, **values)))
        return found

    monkeypatch.setattr(loading.CHANGED_PASSAGES, "rows", counted)
    return counts


def write_snapshots(pasaje):
    pasaje.run(write_due_snapshots, pasaje.db)


def restart(pasaje):
    cache = pasaje.services.cache_invalidator.cache
    pasaje.run(cache.erase, cache.held())


def revisions(pasaje, book):
    return pasaje.sql("SELECT revision FROM index_snapshots WHERE book_id = $1", book)


def answers(user, book):
    found = (user.ask(book, **question)["hits"] for question in QUESTIONS)
    return [[(hit["passage"], round(hit["score"], 2)) for hit in hits] for hits in found]


def test_a_snapshot_gives_the_same_hits_and_no_passage_is_read(pasaje, owner, team, passages_read):
    book = owner.new_book(team, {**FILES, "3.md": "Old sea."})
    owner.delete(book, "3.md")
    owner.describe(book, "2.md", 4, 9, "A vigil.")
    expected = answers(owner, owner.indexed(book))
    write_snapshots(pasaje)
    restart(pasaje)
    passages_read.clear()
    assert (answers(owner, book), passages_read) == (expected, [])


def test_after_an_edit_only_what_changed_since_the_snapshot_is_read(
    pasaje, owner, team, passages_read
):
    book = owner.indexed(owner.new_book(team, FILES))
    write_snapshots(pasaje)
    owner.write(book, {"1.md": FILES["1.md"].replace("rose", "fell")})
    owner.indexed(book)
    restart(pasaje)
    passages_read.clear()
    found = owner.passages(book, "grey sea")
    assert (found[0], "The grey sea rose." in found) == ("The grey sea fell.", False)
    assert passages_read == [2]


def test_an_edited_book_gets_a_new_snapshot_only_once_the_last_is_old(pasaje, owner, team):
    book = owner.indexed(owner.new_book(team, FILES))
    write_snapshots(pasaje)
    first = revisions(pasaje, book)
    owner.write(book, {"3.md": "New."})
    owner.indexed(book)
    write_snapshots(pasaje)
    assert revisions(pasaje, book) == first
    earlier = loading.SNAPSHOT_KEPT_FOR + timedelta(seconds=1)
    pasaje.sql("UPDATE index_snapshots SET created_at = created_at - $1::interval", earlier)
    write_snapshots(pasaje)
    assert revisions(pasaje, book) > first


@pytest.mark.parametrize("how", ["mark", "purge"])
def test_no_word_of_a_marked_or_erased_file_stays_in_a_snapshot(pasaje, owner, team, how):
    word = "".join(filter(str.isalpha, f"secret{fresh_word()}"))
    book = owner.indexed(owner.new_book(team, {"a.md": f"The {word}.", "b.md": "Open."}))
    write_snapshots(pasaje)
    assert "index_snapshots" in pasaje.tables_with(word)
    if how == "mark":
        owner.mark(book, "a.md")
    else:
        owner.call("purgeFile", bookToken=book, path="a.md")
    assert "index_snapshots" not in pasaje.tables_with(word)
    write_snapshots(pasaje)
    assert revisions(pasaje, book)
    assert "index_snapshots" not in pasaje.tables_with(word)


def test_a_file_that_is_marked_while_its_book_is_packed_is_not_stored(
    pasaje, owner, team, monkeypatch
):
    word, pack = "".join(filter(str.isalpha, f"secret{fresh_word()}")), loading.pack
    book = owner.indexed(owner.new_book(team, {"a.md": f"The {word}.", "b.md": "Open."}))
    marker = User(pasaje.url, owner.secret)

    def pack_and_mark(loaded):
        marker.mark(book, "a.md")
        return pack(loaded)

    pasaje.sql("DELETE FROM index_snapshots WHERE book_id = $1", book)
    monkeypatch.setattr(loading, "pack", pack_and_mark)
    write_snapshots(pasaje)
    assert "index_snapshots" not in pasaje.tables_with(word)


def test_a_snapshot_in_an_earlier_format_is_not_read_and_is_replaced(pasaje, owner, team):
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    write_snapshots(pasaje)
    pasaje.sql("UPDATE index_snapshots SET format = 0, arrays = '' WHERE book_id = $1", book)
    restart(pasaje)
    assert owner.passages(book, "sea") == ["Sea."]
    write_snapshots(pasaje)
    assert pasaje.sql("SELECT 1 FROM index_snapshots WHERE format = 0") == []


def test_in_a_large_library_the_best_books_keep_their_exact_scores(owner, team, monkeypatch):
    for number in range(8):
        text = f"{lines(5, 'filler')}\n\n{'Grey sea. ' * (number % 4)}Book {number}."
        owner.indexed(owner.new_book(team, {"a.md": text}))
    exact = owner.ask(None, "grey sea", teamToken=team, limit=2)["hits"]
    in_full, total = [], ranking._total
    monkeypatch.setattr(ranking, "RANKED_IN_FULL", 0)
    monkeypatch.setattr(ranking, "SPARE_BOOKS", 2)
    monkeypatch.setattr(ranking, "_total", lambda *given: in_full.append(1) or total(*given))
    assert owner.ask(None, "grey sea", teamToken=team, limit=2)["hits"] == exact
    assert len(in_full) == 8 + 4


def test_only_the_vectors_and_postings_keep_a_snapshots_row_in_memory(pasaje, owner, team):
    book = owner.indexed(owner.new_book(team, FILES))
    write_snapshots(pasaje)
    restart(pasaje)
    owner.ask(book, "sea")
    loaded = pasaje.services.cache_invalidator.cache.get(book, loading.LoadedIndex)
    index, updated = loaded.index, loaded.index.updated([], [])
    kept = index.passages, index.chunks, loaded.arrangement.order, loaded.scenes, updated.centre
    assert [array.flags.owndata for array in (index.vectors, *kept)] == [False, *[True] * 5]
