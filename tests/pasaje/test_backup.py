import stat

import pytest

from models.migrate import latest_format
from tests.alembic.formats.make import DIMENSIONS, EMAIL, PASSWORD
from tests.support.client import User
from tests.support.installation import Installation
from tests.support.model import StubModel
from tests.support.project import FORMATS
from tests.support.waiting import until

GUARDS = """
    SELECT tablename || ' ' || policyname || ' ' || roles::text || ' ' || cmd FROM pg_policies
    UNION ALL SELECT relname || ' ' || relrowsecurity || ' ' || coalesce(relacl::text, '')
        FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v')
    UNION ALL SELECT attname || ' ' || attacl::text FROM pg_attribute
        WHERE attacl::text LIKE '%pasaje_%'
    UNION ALL SELECT proname || ' ' || proacl::text FROM pg_proc WHERE prosecdef
    UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
    ORDER BY 1
"""


def test_a_backup_taken_while_serving_restores_into_a_new_folder_once(program, postgres, model):
    with Installation(postgres, model) as pasaje:
        owner = pasaje.user()
        team = pasaje.team(owner)
        book = owner.indexed(
            owner.new_book(team, {"a.md": "Sea.", "skills/s.md": "Fee."}, "KNOWLEDGE")
        )
        program.output("backup", "copy", database_url=pasaje.database_url)
    assert stat.S_IMODE((program.folder / "copy").stat().st_mode) == 0o600
    program.output("restore", "copy")
    with program.serving("serve", embedding_url=model.url) as server:
        assert "nothing is overwritten" in program.error("restore", "copy")
        assert "nothing is overwritten" in program.error("backup", "copy")
        owner.url = server.url
        assert (owner.passages(book, "fee"), owner.balance(team)) == (["Sea."], 998)
        restored = f"postgresql://pasaje@/postgres?host={program.data / 'postgres'}"
        assert postgres.sql("SELECT obj_description('books'::regclass)", url=restored) != [(None,)]


def test_what_is_not_a_whole_backup_is_refused_and_leaves_the_database_empty(program, postgres):
    url, whole = postgres.new_database(), (FORMATS / f"{latest_format()}.dump").read_bytes()
    (program.folder / "text").write_text("Not a backup.")
    (program.folder / "cut").write_bytes(whole[:-600])
    for name in ("text", "cut"):
        assert "Nothing was changed" in program.error("restore", name, database_url=url)
    assert postgres.sql("SELECT 1 FROM pg_tables WHERE schemaname = 'public'", url=url) == []
    assert "has no database" in program.error("backup", "copy")


def test_a_database_newer_than_the_program_is_refused(program, postgres, model):
    with Installation(postgres, model) as pasaje:
        pasaje.sql("UPDATE alembic_version SET version_num = '9999'")
    refusal = program.error("serve", "--port", 0, database_url=pasaje.database_url)
    assert "format 9999, from a newer Pasaje" in refusal


def test_todays_format_has_its_dump():
    assert (FORMATS / f"{latest_format()}.dump").exists(), (
        "Run python -m tests.alembic.formats.make"
    )


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("????.dump")), ids=lambda path: path.stem)
def test_every_format_opens_whole_with_its_guards_and_is_searched(program, postgres, pasaje, dump):
    url = postgres.new_database()
    program.output("restore", dump, database_url=url)
    with StubModel(DIMENSIONS) as model, Installation(postgres, model, url) as restored:
        assert restored.sql(GUARDS) == pasaje.sql(GUARDS)
        owner = User(restored.url).get_in("signIn", email=EMAIL, password=PASSWORD)
        (team,) = owner.query("{ teams { nodes { token books { nodes { token } } } } }")["teams"][
            "nodes"
        ]
        book = team["books"]["nodes"][0]["token"]
        assert owner.contents(book) == {
            "2.md": "# El faro\r\n\r\nThe lamp burned.",
            "a.map": '["林澤港"]',
            "skills/s.md": "Fee.",
        }
        (hit,) = owner.ask(book, "old metaphor", history=True, limit=1)["hits"]
        assert (hit["path"], hit["paragraph"], hit["current"]) == ("1.md", 2, False)
        assert [owner.find(book, word)["totalCount"] for word in ("林澤", "fee")] == [1, 0]
        assert owner.listed(book, "threads", "quote") == [{"quote": "lamp"}]
        assert owner.listed(book, "drafts", "content") == [{"content": "A draft."}]
        synopses = [None if dump.stem == "0001" else "A vigil.", None]
        assert [scene["synopsis"] for scene in owner.scenes(book)] == synopses
        assert owner.ledger(team["token"]) == [100, 10, -2, -2]
        assert restored.user().book(book, "title") is None
        assert model.texts_with("burned") == []
        until(lambda: not restored.sql("SELECT 1 FROM passages WHERE outdated AND until IS NULL"))
        assert owner.passages(owner.indexed(book), "faro")[0] == "The lamp burned."
