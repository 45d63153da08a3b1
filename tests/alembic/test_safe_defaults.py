"""What a book from before the safe defaults gets from their migration."""

import pytest

from pasaje.backup import _load, _prepare
from pasaje.settings import Settings
from tests.alembic.formats.make import DIMENSIONS, EMAIL, PASSWORD
from tests.services.importing.support import importing
from tests.support.client import User
from tests.support.installation import Installation
from tests.support.model import StubModel
from tests.support.project import FORMATS
from tests.support.words import fresh_word, story

FIRST, SECOND, THIRD, SECRET = story(4)
# As the first release cut it: it did not know this heading.
CHAPTERS = f"Chapter 1\n\n{FIRST}\n\n", f"Chapter 2\n\n{SECOND}\n\nInterlude\n\n{THIRD}\n"
ADD_FILE = """
    WITH book AS (SELECT team_id, id FROM books), file AS (
        INSERT INTO files SELECT team_id, id, $1, $4 FROM book
    ), content AS (
        INSERT INTO contents SELECT team_id, id, $1, 1, convert_to($3, 'UTF8') FROM book
    )
    INSERT INTO file_versions SELECT team_id, id, $1, 1, NULL, $2, $2, 1 FROM book
"""


@pytest.mark.usefixtures("converting_here")
def test_earlier_imports_are_merged_with_and_confidential_files_known_by_their_text(postgres):
    url, run, word = postgres.new_database(), postgres.portal.call, fresh_word()
    run(_load, Settings(), FORMATS / "0008.dump", url, run(_prepare, url))
    files = {"n/001.txt": CHAPTERS[0], "n/002.txt": CHAPTERS[1], "deal.md": SECRET}
    for at, (path, text) in enumerate(files.items()):
        postgres.sql(ADD_FILE, f"fl_{at:024}", path, text, text is SECRET, url=url)
    messages = {1: "Import the book", 2: f"Replace “{word}” with “lamp”"}
    for number, message in messages.items():
        postgres.sql("UPDATE commits SET message = $2 WHERE number = $1", number, message, url=url)

    with StubModel(DIMENSIONS) as model, Installation(postgres, model, url) as pasaje:
        owner = User(pasaje.url).get_in("signIn", email=EMAIL, password=PASSWORD)
        ((book,),) = pasaje.sql("SELECT id FROM books")
        owner.call("appendToFile", bookToken=book, path="n/001.txt", content="Mine.\n\n")
        importing(owner, None, {"n (1).txt": "".join(CHAPTERS)}, bookToken=book)
        chapters = [text for path, text in owner.contents(book).items() if path.startswith("n")]
        assert "".join(chapters) == f"{CHAPTERS[0]}Mine.\n\n{CHAPTERS[1]}"
        assert owner.file(book, "n/002.txt")["token"] == f"fl_{1:024}"

        owner.write(book, {"copy.md": SECRET})
        assert owner.file(book, "copy.md")["confidential"]

        owner.call("purgeFile", bookToken=book, path="2.md")
        assert pasaje.tables_with(word) == []
