import asyncio

import pytest
from asyncpg import InsufficientPrivilegeError
from sqlalchemy import select, text, update

from models.database import Database, Statement
from models.hosting import pool_login
from models.identities import NOBODY, WORKER
from models.teams import Team
from pasaje.database import private_login
from tests.support.installation import fetch

RENAME = Statement(text("UPDATE teams SET name = 'Direct' WHERE id = :team"))


@pytest.fixture
def caller(pasaje, owner):
    return pasaje.run(pasaje.services.tokens.authenticate, owner.secret)


@pytest.mark.parametrize("ending", ["trial", "error", "cancellation"])
def test_both_kinds_of_statement_are_in_it_and_are_undone_together(
    pasaje, owner, team, caller, ending
):
    async def rename():
        async with pasaje.db.transaction(caller, keep=ending != "trial") as tx:
            await RENAME.rows(tx, team=team)
            await tx.execute(update(Team).filter_by(id=team).values(name=Team.name + "ly"))
            seen.append(await tx.scalar(select(Team.name).filter_by(id=team)))
            if ending != "trial":
                raise LookupError if ending == "error" else asyncio.CancelledError

    async def attempt():
        await asyncio.gather(rename(), return_exceptions=True)

    seen = []
    pasaje.run(attempt)
    assert (seen, owner.team(team, "name")) == (["Directly"], {"name": "Team"})


def test_a_malformed_token_never_reaches_the_database(pasaje):
    async def attempt():
        async with pasaje.db.transaction(WORKER.in_team("x', true); RESET ROLE; --")):
            pass

    with pytest.raises(ValueError, match="malformed"):
        pasaje.run(attempt)


@pytest.mark.usefixtures("team")
def test_the_pool_logs_in_as_a_role_that_can_read_no_table(pasaje):
    assert pasaje.run(pool_login, pasaje.db) == ("pasaje_login", False)
    url = pasaje.run(private_login, pasaje.database_url)
    for table in ("teams", "passwords", "pgqueuer"):
        with pytest.raises(InsufficientPrivilegeError):
            pasaje.run(fetch, url, f"SELECT FROM {table}")


def test_with_the_owners_url_alone_a_statement_outside_a_transaction_sees_nothing(
    pasaje, team, caller
):
    async def counts():
        db = Database(pasaje.database_url)
        async with db.transaction(caller) as tx:
            inside = await tx.driver.fetchval("SELECT count(*) FROM teams")
            await tx.driver.execute("COMMIT")
            outside = await tx.driver.fetchval("SELECT count(*) FROM teams")
        await db.close()
        return inside, outside

    assert pasaje.run(counts) == (1, 0)


def test_a_lone_statement_names_its_caller_and_leaves_nothing_on_its_connection(
    pasaje, team, caller
):
    count = Statement(text("SELECT count(*) FROM teams"))

    async def counts():
        db = Database(pasaje.database_url, pool_size=1)
        seen = [await count.value(db.autocommit(who)) for who in (caller, NOBODY)]
        async with db.transaction(NOBODY) as tx:  # As behind a pooler that nobody declared.
            await tx.driver.execute("RESET ROLE")
        seen += [await count.value(db.autocommit(who)) for who in (caller, NOBODY)]
        await db.close()
        return seen

    assert pasaje.run(counts) == [1, 0, 1, 0]
