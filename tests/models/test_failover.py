"""A primary and its standby, named in one URL."""

import asyncio
import socket
import subprocess

import psutil
import pytest

from models.database import Database, Health
from models.engine import DatabaseDown, connect, is_outage
from models.identities import NOBODY
from pasaje.lifetime import in_background
from pasaje.postgres.cluster import FOLDER, Cluster
from pasaje.programs import POSTGRES
from pasaje.settings import Settings
from tests.support.installation import fetch
from tests.support.program import reachable_folder
from tests.support.waiting import until

HOME = "SELECT current_setting('data_directory')"


def url_of(*hosts):
    """A host is a folder with a socket, or an address."""
    return f"postgresql://pasaje@{','.join(str(one).replace('/', '%2F') for one in hosts)}/postgres"


@pytest.fixture(scope="module")
def template():
    with reachable_folder() as folder:
        cluster = Cluster(POSTGRES.programs(Settings()), folder)
        asyncio.run(fetch(cluster.start(), "CREATE ROLE pasaje_app ROLE pasaje"))
        asyncio.run(fetch(cluster.url(), "CREATE ROLE pasaje_worker ROLE pasaje"))
        cluster.stop()
        yield folder / FOLDER


@pytest.fixture
def pair(template):
    """The folders of a primary, and of a standby that receives nothing from it."""
    with reachable_folder() as one, reachable_folder() as other:
        clusters = [Cluster(POSTGRES.programs(Settings()), folder) for folder in (one, other)]
        for folder in (one, other):
            subprocess.run(["cp", "-a", template, folder], check=True)
        (other / FOLDER / "standby.signal").touch(mode=0o644)
        try:
            for cluster in clusters:
                cluster.start()
            yield one / FOLDER, other / FOLDER
        finally:
            for cluster in clusters:
                cluster.stop()


async def home_of(url):
    connection = await connect(url)
    try:
        return await connection.fetchval(HOME)
    finally:
        connection.terminate()


def test_the_primary_is_found_behind_a_silent_host_and_a_standby_and_must_be_able_to_commit(pair):
    primary, standby = pair

    async def health(url):
        db = Database(url)
        try:
            return await db.health()
        finally:
            await db.close()

    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = url_of(f"127.0.0.1:{silent.getsockname()[1]}", standby, primary)
        assert asyncio.run(home_of(url)) == str(primary)
    assert asyncio.run(health(url_of(standby))) is Health.UNREACHABLE
    assert asyncio.run(health(url_of(primary))) is Health.WELL

    asyncio.run(fetch(url_of(primary), "ALTER SYSTEM SET synchronous_standby_names = 'absent'"))
    asyncio.run(fetch(url_of(primary), "SELECT pg_reload_conf()"))
    until(lambda: asyncio.run(health(url_of(primary))) is Health.UNREACHABLE)


def test_a_promotion_ends_the_wait_on_a_silent_primary_which_is_never_used_again(pair, monkeypatch):
    primary, standby = pair
    url = url_of(primary, standby)
    monkeypatch.setattr("models.database.PROBE_SECONDS", 0.6)
    postmaster = psutil.Process(int((primary / "postmaster.pid").read_text().split()[0]))

    async def fail_over():
        db = Database(url)
        frozen = []
        try:
            async with in_background(db.follow_primary()), db.transaction(NOBODY) as tx:
                postmaster.suspend()
                frozen = postmaster.children()
                for process in frozen:
                    process.suspend()
                await fetch(f"{url_of(standby)}?target_session_attrs=any", "SELECT pg_promote()")
                await tx.fetch("SELECT")
        finally:
            for process in (postmaster, *frozen):
                process.resume()
            await db.close()

    with pytest.raises(check=is_outage):
        asyncio.run(asyncio.wait_for(fail_over(), 30))
    assert asyncio.run(home_of(url)) == str(standby)
    Cluster(POSTGRES.programs(Settings()), standby.parent).stop()
    with pytest.raises(DatabaseDown):
        asyncio.run(home_of(url))
