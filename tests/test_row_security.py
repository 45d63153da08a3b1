"""The policies, in raw SQL. Each test first shows that what it cannot reach is there."""

from types import SimpleNamespace

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from models.base import Base
from models.database import Database

TEAM_TABLES = [table.name for table in Base.metadata.sorted_tables if "team_id" in table.c]
NEW_ID = "'xx_' || md5(random()::text)"


@pytest.fixture(scope="module")
def world(pasaje):
    """A team with a row in every table, a member of each role, and an outsider."""
    owner, outsider = pasaje.user(), pasaje.user()
    team = pasaje.team(owner)
    members = {role: owner.add(team, pasaje.user(), role) for role in ("ADMIN", "WRITER", "EDITOR")}
    owner.invite(team, "pending@example.org", "EDITOR")
    files = {"open.md": "Open text.", "skills/s.md": "Hidden text."}
    book = owner.indexed(owner.new_book(team, files, kind="KNOWLEDGE"))
    owner.ask(book, "text", idempotencyKey="key")
    outsider.new_book(pasaje.team(outsider), {"own.md": "Own text."})
    return SimpleNamespace(
        team=team,
        book=book,
        open=owner.file(book, "open.md")["token"],
        hidden=owner.file(book, "skills/s.md")["token"],
        users={
            "OWNER": owner,
            **members,
            "outsider": outsider,
            "operator": pasaje.user(True),
            "nobody": None,
        },
    )


def rows_or_none(read, *arguments):
    """A table that is closed altogether shows no rows either."""
    try:
        return read(*arguments)
    except DBAPIError as error:
        if "permission denied" not in str(error):
            raise
        return []


def test_every_table_has_row_security_and_a_policy(pasaje):
    tables = pasaje.sql(
        """
        SELECT relname, relrowsecurity AND EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid)
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'm') AND nspname NOT IN ('pg_catalog', 'information_schema')
        """
    )
    assert {*TEAM_TABLES, "pgqueuer", "alembic_version"} < {name for name, _ in tables}
    assert [name for name, guarded in tables if not guarded] == []


def test_views_run_as_their_caller(pasaje):
    views = """SELECT reloptions FROM pg_class
               WHERE relkind = 'v' AND relnamespace = 'public'::regnamespace"""
    assert {tuple(options or []) for (options,) in pasaje.sql(views)} == {
        ("security_invoker=true",)
    }


def test_functions_that_run_as_the_owner_fix_their_path_and_are_closed_to_the_worker(pasaje):
    functions = pasaje.sql(
        """
        SELECT proconfig @> '{"search_path=public, pg_temp"}',
               has_function_privilege('pasaje_worker', oid, 'EXECUTE')
        FROM pg_proc WHERE prosecdef
        """
    )
    assert set(functions) == {(True, False)}


def test_the_roles_own_nothing_and_cannot_bypass_policies(pasaje):
    powers = """
        SELECT current_user::text, rolsuper OR rolbypassrls OR rolcanlogin
                                   OR EXISTS (SELECT FROM pg_class WHERE relowner = pg_roles.oid)
        FROM pg_roles WHERE rolname = current_user
    """
    assert pasaje.sql_as(None, powers) == [("pasaje_app", False)]
    assert pasaje.sql_as_worker("", powers) == [("pasaje_worker", False)]


@pytest.mark.parametrize("table", TEAM_TABLES)
def test_a_teams_rows_are_seen_by_its_owner_and_by_no_outsider(pasaje, world, table):
    rows = f"SELECT 1 FROM {table} WHERE team_id = '{world.team}'"
    assert pasaje.sql_as(world.users["OWNER"], rows)
    for who in ("outsider", "operator", "nobody"):
        assert pasaje.sql_as(world.users[who], rows) == []


@pytest.mark.parametrize("table", [name for name in TEAM_TABLES if name != "book_indexes"])
def test_the_worker_sees_nothing_of_a_team_that_it_did_not_name(pasaje, world, table):
    rows = f"SELECT 1 FROM {table} WHERE team_id = '{world.team}'"
    assert pasaje.sql(rows)
    for team in ("", "tm_other"):
        assert rows_or_none(pasaje.sql_as_worker, team, rows) == []


def test_an_outsider_sees_no_other_team_user_or_token(pasaje, world):
    outsider = world.users["outsider"]
    assert pasaje.sql("SELECT 1 FROM access_tokens")
    assert pasaje.sql_as(outsider, "SELECT email FROM users") == [(outsider.email,)]
    assert pasaje.sql_as(outsider, "SELECT count(*) FROM teams") == [(1,)]
    assert rows_or_none(pasaje.sql_as, outsider, "SELECT secret_hash FROM access_tokens") == []


@pytest.mark.parametrize("table", ["ledger_entries", "audit_events", "invitations"])
def test_only_owners_and_admins_see_the_teams_records(pasaje, world, table):
    seen = {
        who
        for who, user in world.users.items()
        if pasaje.sql_as(user, f"SELECT 1 FROM {table} WHERE team_id = '{world.team}'")
    }
    assert seen == {"OWNER", "ADMIN"}


def test_a_reused_connection_that_names_no_caller_gets_no_rows_and_no_error(pasaje, world):
    caller = pasaje.run(pasaje.services.accounts.authenticate, world.users["OWNER"].secret)

    async def on_one_connection():
        db, seen = Database(pasaje.database_url, pool_size=1), []
        count = text("SELECT pg_backend_pid(), count(*) FROM contents")
        async with db.acting_as(caller) as tx:
            seen.append((await tx.execute(count)).one())
        async with db.acting_as(None) as tx:
            seen.append((await tx.execute(count)).one())
        await db.close()
        return seen

    (first_process, with_caller), (second_process, without) = pasaje.run(on_one_connection)
    assert (first_process, with_caller, without) == (second_process, 1, 0)


def test_no_role_selects_confidential_text(pasaje, world):
    texts = f"SELECT text FROM {{}} WHERE team_id = '{world.team}' ORDER BY text"
    assert pasaje.sql(texts.format("contents")) == [("Hidden text.",), ("Open text.",)]
    for table in ("contents", "passages"):
        for role in ("OWNER", "ADMIN", "WRITER", "EDITOR"):
            assert pasaje.sql_as(world.users[role], texts.format(table)) == [("Open text.",)]
    assert pasaje.sql_as_worker(world.team, texts.format("passages")) == [("Open text.",)]
    assert rows_or_none(pasaje.sql_as_worker, world.team, texts.format("contents")) == []


def test_the_audited_function_gives_it_to_owners_and_admins_alone(pasaje, world):
    read = f"SELECT text FROM read_confidential(ARRAY['{world.hidden}'], ARRAY[1])"
    assert {who for who, user in world.users.items() if pasaje.sql_as(user, read)} == {
        "OWNER",
        "ADMIN",
    }
    assert rows_or_none(pasaje.sql_as_worker, world.team, read) == []


@pytest.mark.parametrize("flag", ["false", "true"])
def test_not_even_the_databases_owner_can_store_a_passage_of_a_confidential_file(
    pasaje, world, flag
):
    with pytest.raises(Exception, match=r"violates (foreign key|check) constraint"):
        pasaje.sql(
            "INSERT INTO passages (team_id, book_id, file_id, confidential, since, number, text) "
            f"VALUES ($1, $2, $3, {flag}, 1, 1, 'Hidden text.')",
            world.team,
            world.book,
            world.hidden,
        )


EVERYONE = {"OWNER", "ADMIN", "WRITER", "EDITOR"}
WRITERS, MANAGERS = EVERYONE - {"EDITOR"}, {"OWNER", "ADMIN"}
ENTRY = "INSERT INTO ledger_entries (team_id, id, kind, amount, user_id) VALUES ('{team}', {new}, "
INVITATION = "INSERT INTO invitations VALUES ('{team}', {new}, 'a@b', '%s', 'hash', now())"

WRITES = {
    "INSERT INTO books (team_id, id, title, kind) VALUES ('{team}', {new}, '', 'SCRIPT')": WRITERS,
    "INSERT INTO commits VALUES ('{team}', '{book}', 9, {new}, '', caller_id())": WRITERS,
    "INSERT INTO files VALUES ('{team}', '{book}', {new}, false)": WRITERS,
    "INSERT INTO files VALUES ('{team}', '{book}', {new}, true)": MANAGERS,
    "INSERT INTO contents VALUES ('{team}', '{book}', '{open}', 9, '')": WRITERS,
    "INSERT INTO contents VALUES ('{team}', '{book}', '{hidden}', 9, '')": MANAGERS,
    "UPDATE file_versions SET until = 9 WHERE file_id = '{open}'": WRITERS,
    "UPDATE file_versions SET until = 9 WHERE file_id = '{hidden}'": MANAGERS,
    "UPDATE files SET confidential = false WHERE id = '{hidden}'": MANAGERS,
    "UPDATE passages SET number = 9 WHERE book_id = '{book}'": WRITERS,
    "UPDATE pieces SET embedding = NULL WHERE book_id = '{book}'": WRITERS,
    "UPDATE contents SET text = '' WHERE book_id = '{book}'": set(),
    "UPDATE commits SET message = '' WHERE book_id = '{book}'": set(),
    "DELETE FROM commits WHERE book_id = '{book}'": set(),
    INVITATION % "ADMIN": MANAGERS,
    INVITATION % "OWNER": {"OWNER"},
    "INSERT INTO memberships VALUES ('{team}', caller_id(), 'OWNER')": set(),
    "DELETE FROM memberships WHERE team_id = '{team}' AND role = 'WRITER'": WRITERS,
    "UPDATE users SET is_operator = true": set(),
    "UPDATE teams SET credit_balance = 9999 WHERE id = '{team}'": set(),
    ENTRY + "'SEARCH', -1, caller_id())": EVERYONE,
    ENTRY + "'GRANT', 1, caller_id())": {"operator"},
    "UPDATE ledger_entries SET amount = 9 WHERE team_id = '{team}'": set(),
    "DELETE FROM ledger_entries WHERE team_id = '{team}'": set(),
    "INSERT INTO audit_events (team_id, action) VALUES ('{team}', 'forged')": set(),
    "DELETE FROM audit_events WHERE team_id = '{team}'": set(),
}


@pytest.mark.parametrize(("statement", "allowed"), WRITES.items())
def test_who_may_write_what(pasaje, world, statement, allowed):
    sql = statement.format(new=NEW_ID, **vars(world))
    assert {who for who, user in world.users.items() if pasaje.could(user, sql)} == allowed


def test_the_worker_sets_vectors_and_cannot_add_a_piece(pasaje, world):
    assert pasaje.sql_as_worker(world.team, "UPDATE pieces SET model_id = model_id") == 1
    with pytest.raises(DBAPIError, match="permission denied"):
        pasaje.sql_as_worker(world.team, "INSERT INTO pieces SELECT * FROM pieces")


def test_a_row_in_ones_own_team_cannot_point_into_another(pasaje, world):
    outsider = world.users["outsider"]
    with pytest.raises(DBAPIError, match="foreign key"):
        pasaje.sql_as(
            outsider, f"INSERT INTO files SELECT '{world.team}', id, {NEW_ID}, false FROM books"
        )
    with pytest.raises(DBAPIError, match="duplicate key"):
        pasaje.sql_as(
            outsider, f"INSERT INTO files SELECT team_id, id, '{world.hidden}', false FROM books"
        )
