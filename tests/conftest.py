"""The fixtures that all tests share.

`pytest -m quick -n 2` runs a broad subset in about a minute: the text functions, and the core of
commits, search, credits, permissions and row security. A file joins it with `pytestmark`.
"""

import asyncio
import os

import pytest
from anyio.from_thread import start_blocking_portal
from argon2 import PasswordHasher
from hypothesis import settings

from pasaje.postgres.cluster import private_postgres
from pasaje.settings import Settings
from services.accounts import passwords
from services.importing import imports
from tests.services.importing.support import convert
from tests.support.installation import Installation, Postgres
from tests.support.model import StubModel
from tests.support.program import Program, reachable_folder

# The real cost is a third of a second for each password. Programs that tests start keep it.
passwords.HASHER = PasswordHasher(time_cost=1, memory_cost=1024, parallelism=1)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A developer's own settings must not point the tests at real data. Downloads may be shared.
for name in [name for name in os.environ if name.startswith("PASAJE_")]:
    if name not in ("PASAJE_CACHE_DIR", "PASAJE_CONDA_CHANNEL"):
        del os.environ[name]


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: a broad subset that runs in about a minute")


@pytest.fixture(scope="session")
def postgres():
    with (
        reachable_folder() as folder,
        start_blocking_portal(backend_options={"use_uvloop": True}) as portal,
    ):
        cluster = private_postgres(Settings(data_dir=folder / "data"))
        with portal.wrap_async_context_manager(cluster) as url:
            postgres = Postgres(portal, url)
            postgres.sql("ALTER SYSTEM SET fsync = off")
            postgres.sql("SELECT pg_reload_conf()")
            yield postgres


@pytest.fixture(scope="session")
def model():
    with StubModel() as model:
        yield model


@pytest.fixture(scope="session")
def pasaje(postgres, model):
    with Installation(postgres, model) as installation:
        yield installation


@pytest.fixture
def owner(pasaje):
    return pasaje.user()


@pytest.fixture
def team(pasaje, owner):
    """With 1,000 credits."""
    return pasaje.team(owner)


@pytest.fixture
def member(pasaje, owner, team):
    """Makes a member of the team, with a role."""
    return lambda role: owner.add(team, pasaje.user(), role)


@pytest.fixture
def program():
    with reachable_folder() as folder:
        yield Program(folder)


@pytest.fixture
def cli(program, pasaje, owner):
    """The program, as a client of the API."""
    program.settings |= {"url": pasaje.url, "token": owner.secret}
    return program


@pytest.fixture
def converting_here(monkeypatch):
    """For tests of what follows a conversion: starting its process takes most of their time."""

    async def read_manuscript(uploads, options, limits, find_pandoc, also_split):
        return await asyncio.to_thread(convert, uploads, options, also_split)

    monkeypatch.setattr(imports, "read_manuscript", read_manuscript)
