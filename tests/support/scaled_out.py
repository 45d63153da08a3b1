"""Two API processes and a worker, through PgBouncer, on a database whose owner is no superuser."""

import itertools
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

from tests.support.installation import Installation
from tests.support.program import Program, reachable_folder
from tests.support.project import ROOT
from tests.support.waiting import until

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
OPERATIONS = ROOT / "docs/running/operations.md"


class InTurns:
    """A URL that is the next of several each time that it is written out."""

    def __init__(self, *urls):
        self._urls = itertools.cycle(urls)

    def __format__(self, _):
        return next(self._urls)


def as_the_administrator(postgres):
    """Runs the manual's SQL, and returns the owner's URL."""
    script = re.search(r"```sql\n(.*?)```", OPERATIONS.read_text("utf-8"), re.DOTALL)[1]
    on_server, in_database = script.split("\\connect pasaje\n")
    superuser = postgres.url.replace("@/postgres?", "@/pasaje?")
    for part, url in ((on_server, postgres.url), (in_database, superuser)):
        for statement in filter(str.strip, part.split(";")):
            is_role = re.search(r"CREATE ROLE (\w+)", statement)
            if not (
                is_role and postgres.sql("SELECT 1 FROM pg_roles WHERE rolname = $1", is_role[1])
            ):
                postgres.sql(statement, url=url)
    return superuser.replace("//pasaje@", "//pasaje_owner@")


@contextmanager
def pgbouncer(folder, url, **options):
    """By default it has three server connections, so that clients must share them."""
    options = {"pool_mode": "transaction", "default_pool_size": 3, **options}
    folder.mkdir(mode=0o700)
    (folder / "users").write_text('"pasaje_login" ""\n"pasaje_owner" ""\n"pasaje" ""\n')
    sockets = parse_qs(urlsplit(url).query)["host"][0]
    (folder / "ini").write_text(
        f"[databases]\npasaje = host={sockets} dbname={urlsplit(url).path[1:]}\n"
        f"[pgbouncer]\nunix_socket_dir = {folder}\nauth_type = trust\nauth_file = {folder}/users\n"
        + "".join(f"{name} = {value}\n" for name, value in options.items())
    )
    account = {"user": Path(sockets).stat().st_uid} if os.geteuid() == 0 else {}
    if account:
        shutil.chown(folder, **account)
    with subprocess.Popen([PGBOUNCER, "--quiet", folder / "ini"], **account) as process:
        try:
            until((folder / ".s.PGSQL.6432").exists, 10)
            yield f"postgresql://pasaje_login@/pasaje?host={quote(str(folder))}&port=6432"
        finally:
            process.kill()


@contextmanager
def scaled_out(postgres, model):
    url = as_the_administrator(postgres)
    with reachable_folder() as folder, pgbouncer(folder / "pool", url) as pool_url:
        urls = {"pool_url": pool_url, "login_url": url.replace("pasaje_owner@", "pasaje_login@")}
        as_owner = pool_url.replace("pasaje_login@", "pasaje_owner@")
        program = Program(folder, database_url=url, **urls, embedding_url=model.url, rate_limit=0)
        with (
            # One process has the owner's account in the pool too.
            Installation(postgres, model, url, with_worker=False, pool_url=as_owner) as first,
            program.serving("serve", "--no-worker") as second,
            program.working(),
        ):
            first.url = first.operator.url = InTurns(first.url, second.url)
            first.program = program
            yield first
