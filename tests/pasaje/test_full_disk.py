"""A full disk. Only root can mount a small one, so PostgreSQL is made to raise the same error."""

import errno

import pytest

from models import engine
from models.database import Database, Health
from models.engine import DatabaseDown
from models.identities import NOBODY
from services.failures import as_refusal
from tests.support.assistant import assistant_of
from tests.support.browsing import visitor_of
from tests.support.client import HTTP, refused
from tests.support.installation import Installation

NO_ROOM = "BEGIN RAISE disk_full; END"


def test_every_door_names_the_disk_and_stores_nothing_until_there_is_room(postgres, model, program):
    with Installation(postgres, model, with_worker=False) as pasaje:
        owner = pasaje.user()
        book = owner.new_book(team := owner.new_team(), {"a.md": "Sea."}, "KNOWLEDGE")
        pasaje.sql(f"CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS '{NO_ROOM}'")
        for table in ("passages", "users"):  # A commit's passages are among its last writes.
            pasaje.sql(f"CREATE TRIGGER fail BEFORE INSERT ON {table} EXECUTE FUNCTION fail()")

        with refused("DATABASE_UNAVAILABLE", "disk_full"):
            owner.write(book, {"b.md": "Fog."})
        with assistant_of(owner) as assistant:
            new = {"book_token": book, "path": "b.md", "content": "Fog."}
            assert "disk is full" in assistant.error("create_file", **new)
        page = visitor_of(owner).get(f"/teams/{team}/knowledge")
        page = page.press("Add the rule", in_outage=True, title="Fog", body="Keep this.")
        assert ("disk is full" in page.text("#refusal"), page.value("body")) == (True, "Keep this.")
        said = program.error("user", "create", "a@example.org", database_url=pasaje.database_url)
        assert "disk is full" in said
        assert owner.contents(book) == {"a.md": "Sea."}

        pasaje.sql("DROP FUNCTION fail CASCADE")
        owner.write(book, {"b.md": "Fog."})


def test_it_is_not_ready_while_a_trial_write_finds_no_room(pasaje, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("models.database.TRIAL_WRITE", f"DO '{NO_ROOM}'")
        assert pasaje.run(pasaje.db.health) is Health.DISK_FULL
        assert HTTP.get(f"{pasaje.url}/readyz").status_code == 503
    assert HTTP.get(f"{pasaje.url}/readyz").status_code == 200


def test_the_trial_write_reaches_the_disk(postgres):
    url = f"{postgres.url}&options=-ctemp_file_limit%3D500kB"
    db = Database(url)

    async def write():
        async with db.transaction(NOBODY) as tx:
            await tx.driver.execute(engine.TRIAL_WRITE)

    postgres.migrated_database()  # So that the roles exist.
    with pytest.raises(Exception, match="temp_file_limit"):
        postgres.portal.call(write)
    assert postgres.portal.call(db.health) is Health.WELL
    postgres.portal.call(db.close)


@pytest.mark.parametrize(
    ("least_free", "reason", "health"),
    [(2**62, "disk_full", Health.DISK_FULL), (0, "database_unavailable", Health.UNREACHABLE)],
)
def test_a_private_postgres_that_has_stopped_is_explained_by_its_disk(
    postgres, tmp_path, monkeypatch, least_free, reason, health
):
    monkeypatch.setattr(engine, "LEAST_FREE_BYTES", least_free)
    db = Database(f"postgresql://a@/a?host={tmp_path}", folder=tmp_path)

    async def in_a_transaction():
        async with db.transaction(NOBODY):
            pass

    for work in (in_a_transaction, lambda: db.autocommit(NOBODY).fetch("SELECT 1")):
        with pytest.raises(DatabaseDown) as raised:
            postgres.portal.call(work)
        assert as_refusal(raised.value).why.name == reason
    assert postgres.portal.call(db.health) is health


def test_a_temporary_file_that_finds_no_room_is_refused_alike():
    assert as_refusal(OSError(errno.ENOSPC, "No space left")).why.name == "disk_full"
