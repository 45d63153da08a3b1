"""Books that a release stored are read again in the background, and stay searchable meanwhile."""

import pytest

from services.indexing.passages import reread_outdated_files
from tests.support.installation import Installation
from tests.support.words import fresh_word

# A file's passages as format 0009 left them: markup in the prose, and only the nearest heading.
AS_THEY_WERE = """
    UPDATE passages SET outdated = true, markup = NULL, lead_in = NULL, prose = NULL,
        headings = split_part(headings, E'\\n', -1),
        kind = CASE WHEN opens_section THEN kind ELSE 'TEXT' END
    WHERE book_id = $1
"""
HIT = "... on SemanticHits { hits { paragraph headings leadIn html } }"


@pytest.fixture
def stored(postgres, model):
    """A user and a book with such passages, where no worker reads them again unasked."""
    with Installation(postgres, model) as pasaje:
        user, word = pasaje.user(), fresh_word()
        team = pasaje.team(user)
        content = f"# Work\n\n## Not OK\n\nNever:\n\n- Sell *{word}*\n\n[r]: http://a.b/{word}"
        book = user.indexed(user.new_book(team, {"a.txt": content}))
        pasaje.sql("UPDATE file_versions SET path = 'a.md' WHERE book_id = $1", book)
        pasaje.sql(AS_THEY_WERE, book)
        yield pasaje, user, team, book, word, content


@pytest.mark.parametrize("by", ["worker", "commit"])
def test_an_outdated_file_is_found_before_during_and_after_it_is_read_again(stored, model, by):
    pasaje, user, _, book, word, content = stored

    def best():
        found = user.call("semanticSearch", HIT, bookToken=book, query=f"sell {word}")["hits"]
        return found[0], [hit["paragraph"] for hit in found]

    assert best()[0]["html"] == f"<ul><li>Sell <em>{word}</em></li></ul>"
    assert user.file(book, "a.md", selection="outline { level }")["outline"][1] == {"level": 2}
    ids = pasaje.sql("SELECT id FROM passages WHERE book_id = $1 ORDER BY id", book)
    with model.refusing(503, when=lambda texts: f"Sell {word}" in texts):
        if by == "worker":
            pasaje.run(reread_outdated_files, pasaje.db)
        else:
            user.write(book, {"a.md": f"{content}\n"})
        hit, paragraphs = best()
        assert (hit["headings"], hit["leadIn"]) == (["Work", "Not OK"], "Never:")
        assert (paragraphs, user.index(book)["state"]) == ([4, 3], "UPDATING")
    user.call("retryIndex", bookToken=book)
    user.indexed(book)
    assert best()[1] == [4, 3]
    assert pasaje.sql("SELECT id FROM passages WHERE book_id = $1 ORDER BY id", book) == ids
    assert pasaje.sql("SELECT 1 FROM passages WHERE outdated") == []
    assert pasaje.sql("SELECT 1 FROM pieces WHERE model_id <= 0") == []


def test_the_worker_reads_and_rewrites_only_what_is_outdated_and_open(stored):
    pasaje, user, team, book, _, content = stored
    user.write(book, {"new.md": "New.", "skills/s.md": "Fee."})
    assert pasaje.sql_as_worker(team, "SELECT text FROM contents") == [(content.encode(),)]
    assert pasaje.sql_as_worker("", "SELECT text FROM contents") == []
    assert pasaje.sql_as_worker(team, "UPDATE passages SET lead_in = NULL") == 5
    user.mark(book, "a.md")
    assert pasaje.sql_as_worker(team, "SELECT text FROM contents") == []
    assert pasaje.sql_as_worker(team, "DELETE FROM pieces") == 0
    assert pasaje.sql_as(user, "DELETE FROM pieces") == 0
