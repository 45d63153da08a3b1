"""The policies, in raw SQL. Each test first shows that what it cannot reach is there."""

from types import SimpleNamespace

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from models.base import Base
from models.database import Database
from models.identities import NOBODY
from services.search.loading import write_due_snapshots
from tests.services.importing.support import importing
from tests.support.client import in_hours

pytestmark = pytest.mark.quick

TEAM_TABLES = [table.name for table in Base.metadata.sorted_tables if "team_id" in table.c]
# What the worker may read of these holds no text.
WORKERS_OWN = ("book_indexes", "auto_synopses", "question_keeping", "index_snapshots")
NEW_ID = "'xx_' || md5(random()::text)"


@pytest.fixture(scope="module")
def world(pasaje):
    """A team with a row in every table, a member of each role, and an outsider."""
    owner, outsider = pasaje.user(), pasaje.user()
    team = pasaje.team(owner)
    members = {role: owner.add(team, pasaje.user(), role) for role in ("ADMIN", "WRITER", "EDITOR")}
    owner.remove(team, owner.add(team, pasaje.user(), "EDITOR"))
    owner.invite(team, "pending@example.org", "EDITOR")
    files = {"open.md": "Open text.", "skills/s.md": "Hidden text."}
    book = owner.indexed(owner.new_book(team, files, kind="KNOWLEDGE"))
    owner.call("keepQuestions", teamToken=team, days=7)
    owner.ask(book, "Open text.", idempotencyKey="key")
    pasaje.operator.call("setAllowance", teamToken=team, credits=1)
    pasaje.operator.grant(team, 10, expiresAt=in_hours(1))
    owner.note(book)
    owner.put_names(book, "Open")
    importing(owner, None, {"open.md": "Open text."}, bookToken=book)
    pasaje.note_pages_as_read(owner)
    for path in files:
        owner.save_draft(book, path, "Drafted text.")
        owner.comment(book, path, "text")
    owner.describe(book, "open.md", 1, 1)
    pasaje.turn_on_synopses(team, owner.indexed(book))
    restricted = owner.indexed(owner.new_book(team, {"a.md": "Restricted text."}))
    values = {"teamToken": team, "name": "All", "userTokens": [owner.token]}
    group = owner.call("saveGroup", "... on Group { token }", **values)["token"]
    given = {"userTokens": [members["EDITOR"].token], "groupTokens": [group]}
    owner.call("setBookAccess", bookToken=restricted, restricted=True, **given)
    elsewhere = owner.new_book(pasaje.team(owner), {"a.md": "Elsewhere."})
    tokens = {
        "scoped": owner.with_token(),
        "read-only": owner.with_token(readOnly=True),
        "this book": owner.with_token(bookTokens=[book]),
        "another book": owner.with_token(bookTokens=[elsewhere]),
    }
    outsider.new_book(pasaje.team(outsider), {"own.md": "Own text."})
    pasaje.run(write_due_snapshots, pasaje.db)
    return SimpleNamespace(
        team=team,
        book=book,
        restricted=restricted,
        open=owner.file(book, "open.md")["token"],
        hidden=owner.file(book, "skills/s.md")["token"],
        users={
            "OWNER": owner,
            **members,
            **tokens,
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
    assert pasaje.sql_signing_in(powers) == [("pasaje_sign_in", False)]


@pytest.mark.parametrize("table", TEAM_TABLES)
def test_a_teams_rows_are_seen_by_its_owner_and_by_no_outsider(pasaje, world, table):
    rows = f"SELECT 1 FROM {table} WHERE team_id = '{world.team}'"
    if table == "fingerprints":  # Nobody reads these.
        assert not any(rows_or_none(pasaje.sql_as, user, rows) for user in world.users.values())
        return
    assert pasaje.sql_as(world.users["OWNER"], rows)
    for who in ("outsider", "operator", "nobody", "another book"):
        is_theirs = (who, table) == ("operator", "allowances")
        assert bool(pasaje.sql_as(world.users[who], rows)) == is_theirs


@pytest.mark.parametrize("table", [name for name in TEAM_TABLES if name not in WORKERS_OWN])
def test_the_worker_sees_nothing_of_a_team_that_it_did_not_name(pasaje, world, table):
    rows = f"SELECT 1 FROM {table} WHERE team_id = '{world.team}'"
    assert pasaje.sql(rows)
    for team in ("", "tm_" + "0" * 24):
        assert rows_or_none(pasaje.sql_as_worker, team, rows) == []


def test_an_outsider_sees_no_other_team_user_or_token(pasaje, world):
    outsider = world.users["outsider"]
    assert pasaje.sql("SELECT 1 FROM access_tokens")
    own_and_granting = {(outsider.email,), (pasaje.operator.email,)}
    assert set(pasaje.sql_as(outsider, "SELECT email FROM users")) == own_and_granting
    assert pasaje.sql_as(outsider, "SELECT count(*) FROM teams") == [(1,)]
    assert pasaje.sql_as(outsider, "SELECT DISTINCT user_id FROM access_tokens") == [
        (outsider.token,)
    ]


def test_a_scoped_token_sees_no_token_but_itself(pasaje, world):
    scoped = world.users["scoped"]
    assert len(pasaje.sql_as(world.users["OWNER"], "SELECT id FROM access_tokens")) == 5
    assert pasaje.sql_as(scoped, "SELECT id FROM access_tokens") == [(scoped.access_token,)]


def test_passwords_are_seen_only_while_signing_in_and_books_never_then(pasaje, world):
    world.users["OWNER"].call("changePassword", newPassword="long enough")
    assert pasaje.sql_signing_in("SELECT hash FROM passwords")
    assert rows_or_none(pasaje.sql_as, world.users["OWNER"], "SELECT hash FROM passwords") == []
    for table in TEAM_TABLES:
        assert rows_or_none(pasaje.sql_signing_in, f"SELECT team_id FROM {table}") == []


@pytest.mark.parametrize(
    "table", ["commits", "files", "file_versions", "contents", "book_indexes", "passages", "pieces"]
)
def test_a_restricted_books_rows_are_seen_by_managers_and_named_members_alone(pasaje, world, table):
    rows = f"SELECT 1 FROM {table} WHERE book_id = '{world.restricted}'"
    seen = {who for who, user in world.users.items() if pasaje.sql_as(user, rows)}
    assert seen == {"OWNER", "ADMIN", "EDITOR", "scoped", "read-only"}


def test_a_token_that_has_expired_sees_nothing_even_in_a_request_under_way(pasaje, world):
    user = world.users["ADMIN"].with_token()
    caller = pasaje.run(pasaje.services.tokens.authenticate, user.secret)
    assert pasaje.run(pasaje.services.library.books, caller, [world.book])
    pasaje.sql("UPDATE access_tokens SET expires_at = now() WHERE id = $1", user.access_token)
    assert pasaje.run(pasaje.services.library.books, caller, [world.book]) == {}


@pytest.mark.parametrize(
    "table", ["ledger_entries", "expiring_credits", "audit_events", "invitations", "book_members"]
)
def test_only_owners_and_admins_see_the_teams_records(pasaje, world, table):
    seen = {
        who
        for who, user in world.users.items()
        if pasaje.sql_as(user, f"SELECT 1 FROM {table} WHERE team_id = '{world.team}'")
    }
    assert seen == {"OWNER", "ADMIN"}


def test_a_reused_connection_that_names_no_caller_gets_no_rows_and_no_error(pasaje, world):
    caller = pasaje.run(pasaje.services.tokens.authenticate, world.users["OWNER"].secret)

    async def on_one_connection():
        db, seen = Database(pasaje.database_url, pool_size=1), []
        count = text("SELECT pg_backend_pid(), count(*) FROM books WHERE restricted")
        async with db.transaction(caller) as tx:
            seen.append((await tx.execute(count)).one())
        async with db.transaction(NOBODY) as tx:
            seen.append((await tx.execute(count)).one())
        await db.close()
        return seen

    (first_process, with_caller), (second_process, without) = pasaje.run(on_one_connection)
    assert (first_process, with_caller, without) == (second_process, 1, 0)


def test_no_role_selects_confidential_text(pasaje, world):
    texts = f"SELECT text FROM {{}} WHERE book_id = '{world.book}' ORDER BY text"
    assert pasaje.sql(texts.format("contents")) == [(b"Hidden text.",), (b"Open text.",)]
    indexed = [("A quarrel.",), ("Open text.",)]
    for table, open_texts in (("contents", [(b"Open text.",)]), ("passages", indexed)):
        for role in EVERYONE:
            assert pasaje.sql_as(world.users[role], texts.format(table)) == open_texts
    assert pasaje.sql_as_worker(world.team, texts.format("passages")) == indexed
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
            "INSERT INTO passages "
            "(team_id, book_id, file_id, confidential, since, number, text, words, characters) "
            f"VALUES ($1, $2, $3, {flag}, 1, 1, 'Hidden text.', 2, 11)",
            world.team,
            world.book,
            world.hidden,
        )


MANAGERS = {"OWNER", "ADMIN"}
WRITERS = MANAGERS | {"WRITER", "scoped", "this book"}
EVERYONE = WRITERS | {"EDITOR", "read-only"}
ENTRY = "INSERT INTO ledger_entries (team_id, id, kind, amount, user_id) VALUES ('{team}', {new}, "
INVITATION = (
    "INSERT INTO invitations VALUES ('{team}', {new}, 'a@b', '%s', 'hash', caller_id(), now())"
)
TOKEN = "INSERT INTO access_tokens VALUES ({new}, caller_id(), 'hash', '', 'API', true, false)"

WRITES = {
    "INSERT INTO books (team_id, id, title, kind) VALUES ('{team}', {new}, '', 'SCRIPT')": WRITERS
    - {"this book"},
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
    "DELETE FROM memberships WHERE team_id = '{team}' AND role = 'WRITER'": MANAGERS | {"WRITER"},
    "UPDATE memberships SET role = 'ADMIN' WHERE team_id = '{team}' AND role = 'WRITER'": MANAGERS,
    "UPDATE memberships SET role = 'OWNER' WHERE team_id = '{team}' AND role = 'ADMIN'": {"OWNER"},
    "UPDATE memberships SET weekly_cap = 9 WHERE team_id = '{team}' AND role = 'EDITOR'": MANAGERS,
    "UPDATE teams SET name = '' WHERE id = '{team}'": MANAGERS,
    "DELETE FROM teams WHERE id = '{team}'": {"OWNER"},
    "DELETE FROM invitations WHERE team_id = '{team}'": MANAGERS,
    "DELETE FROM books WHERE id = '{book}'": MANAGERS,
    "UPDATE books SET title = '' WHERE id = '{book}'": MANAGERS | {"scoped", "this book"},
    "UPDATE books SET restricted = false WHERE id = '{restricted}'": MANAGERS,
    "INSERT INTO book_members VALUES ('{team}', '{book}', caller_id())": MANAGERS,
    "INSERT INTO commits VALUES ('{team}', '{restricted}', 9, {new}, '', caller_id())": MANAGERS
    | {"scoped"},
    TOKEN: MANAGERS | {"WRITER", "EDITOR", "outsider", "operator"},
    "UPDATE access_tokens SET full_access = true": set(),
    "DELETE FROM expiring_credits WHERE team_id = '{team}'": set(),
    "UPDATE audit_events SET action = '' WHERE team_id = '{team}'": set(),
    "UPDATE users SET is_operator = true": set(),
    "UPDATE teams SET credit_balance = 9999 WHERE id = '{team}'": set(),
    ENTRY + "'SEARCH', -1, caller_id())": EVERYONE,
    ENTRY + "'GRANT', 1, caller_id())": {"operator"},
    "UPDATE ledger_entries SET amount = 9 WHERE team_id = '{team}'": set(),
    "DELETE FROM ledger_entries WHERE team_id = '{team}'": set(),
    "INSERT INTO audit_events (team_id, action) VALUES ('{team}', 'forged')": set(),
    "DELETE FROM audit_events WHERE team_id = '{team}'": set(),
}


@pytest.mark.parametrize(("statement", "allowed"), WRITES.items(), ids=range(len(WRITES)))
def test_who_may_write_what(pasaje, world, statement, allowed):
    sql = statement.format(new=NEW_ID, **vars(world))
    assert {who for who, user in world.users.items() if pasaje.could(user, sql)} == allowed


def test_the_worker_sets_vectors_and_cannot_add_a_piece(pasaje, world):
    assert pasaje.sql_as_worker(world.team, "UPDATE pieces SET model_id = model_id") == 3
    for copied in (
        "pieces SELECT * FROM pieces WHERE present",
        "passages SELECT * FROM passages WHERE until IS NULL",
    ):
        with pytest.raises(DBAPIError, match="only_synopses"):
            pasaje.sql_as_worker(world.team, f"INSERT INTO {copied}")


def test_the_worker_describes_and_charges_only_open_files_of_books_that_are_turned_on(
    pasaje, world
):
    def synopsis(book, file, by_model="true"):
        values = (
            f"'{world.team}', '{book}', {NEW_ID}, '{file}', 1, 1, 'a', '{{}}', false, {by_model}"
        )
        return f"INSERT INTO synopses VALUES ({values})"

    def charge(book, kind="SYNOPSIS", amount=-1):
        values = f"'{world.team}', {NEW_ID}, '{kind}', {amount}, '{book}'"
        return f"INSERT INTO ledger_entries (team_id, id, kind, amount, book_id) VALUES ({values})"

    turned_off = world.users["OWNER"].file(world.restricted, "a.md")["token"]
    for statement in (
        synopsis(world.book, world.hidden),
        synopsis(world.book, world.open, by_model="false"),
        synopsis(world.restricted, turned_off),
        charge(world.restricted),
        charge(world.book, "GRANT", 1),
    ):
        with pytest.raises(DBAPIError, match="row-level security"):
            pasaje.sql_as_worker(world.team, statement)
    assert pasaje.sql_as_worker(world.team, "DELETE FROM synopses") == 0
    assert pasaje.sql_as_worker(world.team, synopsis(world.book, world.open)) == 1
    assert pasaje.sql_as_worker(world.team, "DELETE FROM synopses") == 1
    assert pasaje.sql_as_worker(world.team, charge(world.book)) == 1


def test_writers_change_synopses_and_only_managers_turn_the_chat_model_on_or_off(pasaje, world):
    def who_could(statement):
        return {who for who, user in world.users.items() if pasaje.could(user, statement)}

    writers = {"OWNER", "ADMIN", "WRITER", "scoped", "this book"}
    assert who_could(f"DELETE FROM synopses WHERE book_id = '{world.book}'") == writers
    turn_on = f"INSERT INTO auto_synopses VALUES ('{world.team}', '{world.restricted}')"
    turn_off = f"DELETE FROM auto_synopses WHERE book_id = '{world.book}'"
    assert who_could(turn_on) == who_could(turn_off) == {"OWNER", "ADMIN"}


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


def test_a_draft_is_seen_by_its_author_alone_and_not_by_their_scoped_token_if_confidential(
    pasaje, world
):
    drafts = f"SELECT file_id FROM drafts WHERE book_id = '{world.book}'"
    seen = {
        who: {row[0] for row in pasaje.sql_as(user, drafts)} for who, user in world.users.items()
    }
    assert {who: files for who, files in seen.items() if files} == {
        "OWNER": {world.open, world.hidden},
        **{who: {world.open} for who in ("scoped", "read-only", "this book")},
    }


@pytest.mark.parametrize("table", ["threads", "comments"])
def test_comments_on_a_confidential_file_are_seen_by_owners_and_admins_alone(pasaje, world, table):
    rows = f"SELECT 1 FROM {table} WHERE book_id = '{world.book}'"
    seen = {who: len(pasaje.sql_as(user, rows)) for who, user in world.users.items()}
    assert {who: count for who, count in seen.items() if count} == {
        **dict.fromkeys(["OWNER", "ADMIN"], 2),
        **dict.fromkeys(["WRITER", "EDITOR", "scoped", "read-only", "this book"], 1),
    }


@pytest.mark.parametrize("table", ["notes", "comments"])
def test_only_its_author_or_an_admin_deletes_a_remark(pasaje, world, table):
    delete = f"DELETE FROM {table} WHERE book_id = '{world.book}'"
    able = {who for who, user in world.users.items() if pasaje.could(user, delete)}
    assert able == {"OWNER", "ADMIN", "scoped", "this book"}


def test_the_worker_reads_no_snapshot_back_and_no_member_writes_one(pasaje, world):
    arrays = f"SELECT arrays FROM index_snapshots WHERE team_id = '{world.team}'"
    assert pasaje.sql_as(world.users["EDITOR"], arrays)
    assert rows_or_none(pasaje.sql_as_worker, world.team, arrays) == []
    assert pasaje.sql_as_worker("", "DELETE FROM index_snapshots") == 0
    assert not pasaje.could(world.users["OWNER"], "UPDATE index_snapshots SET format = 0")
    assert not pasaje.could(world.users["OWNER"], "DELETE FROM index_snapshots")
