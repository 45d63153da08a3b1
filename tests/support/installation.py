"""The API and the worker, run in this process on a database of their own."""

import itertools
import re
from contextlib import ExitStack
from functools import cached_property
from urllib.parse import urlsplit

from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from models.identities import NOBODY, SIGNING_IN, WORKER
from models.migrate import migrate
from pasaje.database import connected, private_login
from pasaje.http import listen, local_url
from pasaje.serve import running_api
from pasaje.settings import Settings
from tests.support.client import User
from tests.support.words import fresh_word


async def fetch(url, statement, *arguments):
    async with connected(url) as connection:
        return [tuple(row) for row in await connection.fetch(statement, *arguments)]


class Postgres:
    def __init__(self, portal, url):
        self.portal, self.url, self._numbers = portal, url, itertools.count()

    def sql(self, statement, *arguments, url=None):
        return self.portal.call(fetch, url or self.url, statement, *arguments)

    def migrated_database(self):
        """A copy, which is quicker than migrating another."""
        return self.new_database(f"TEMPLATE {self._template}")

    @cached_property
    def _template(self):
        url = self.new_database()
        self.portal.call(migrate, url)
        return urlsplit(url).path[1:]

    def new_database(self, options=""):
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return self.url.replace("@/postgres?", f"@/{name}?")


class Installation(ExitStack):
    def __init__(
        self, postgres, model, database_url=None, with_worker=True, listener=None, **settings
    ):
        super().__init__()
        self._postgres, self.run = postgres, postgres.portal.call
        self.database_url = database_url or postgres.migrated_database()
        settings = {"rate_limit": 0, **settings}
        if database_url is None:  # Otherwise it is an installation with a single URL.
            settings["login_url"] = self.run(private_login, self.database_url)
        settings = Settings(database_url=self.database_url, embedding_url=model.url, **settings)
        listener = self.enter_context(listener or listen("127.0.0.1", 0))
        self.url = local_url(listener)
        running = running_api(settings, listener, with_worker=with_worker)
        self.services = self.enter_context(postgres.portal.wrap_async_context_manager(running))
        self.db = self.services.users.db
        self.nobody = User(self.url)
        self.operator = self.user(is_operator=True)

    def user(self, is_operator=False):
        email = f"{fresh_word()}@example.org"
        secret = self.run(lambda: self.services.users.create(email, is_operator=is_operator))
        return User(self.url, secret, email)

    def team(self, owner, credits=1000):
        team = owner.new_team()
        if credits:
            self.operator.grant(team, credits)
        return team

    def turn_on_synopses(self, team, book):
        """Where there is no chat model, so that nothing is written."""
        self.sql("INSERT INTO auto_synopses (team_id, book_id) VALUES ($1, $2)", team, book)

    def note_pages_as_read(self, user):
        """As if an assistant with their token had read the first page of each file."""
        rows = "SELECT team_id, book_id, id, current_setting('pasaje.token'), 1, 1 FROM files"
        self.sql_as(user, f"INSERT INTO pages_read {rows}")

    def expire_credits(self, team, within_hours):
        """As if that much time had passed."""
        self.sql(
            "UPDATE expiring_credits SET expires_at = expires_at - interval '1 year' "
            "WHERE team_id = $1 AND expires_at < now() + $2 * interval '1 hour'",
            team,
            within_hours,
        )

    def sql(self, statement, *arguments):
        """As the database's owner, who sees everything."""
        return self._postgres.sql(statement, *arguments, url=self.database_url)

    def tables_with(self, word):
        """As text or as bytes."""
        rows = "SELECT 1 FROM {} one WHERE strpos(one::text, $1) + strpos(one::text, $2) > 0"
        tables = self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return [
            name for (name,) in tables if self.sql(rows.format(name), word, word.encode().hex())
        ]

    def sql_as(self, user, statement, narrowed=False):
        """Under the application's role, naming that user or nobody."""
        caller = user and self.run(self.services.tokens.authenticate, user.secret)
        caller = caller.narrowed() if narrowed else caller
        return self.run(self._execute, self.db.transaction(caller or NOBODY), statement)

    def sql_as_worker(self, team, statement):
        return self.run(self._execute, self.db.transaction(WORKER.in_team(team)), statement)

    def sql_signing_in(self, statement):
        return self.run(self._execute, self.db.transaction(SIGNING_IN), statement)

    def could(self, user, statement):
        """Whether the statement changes a row under the application's role. It is rolled back."""
        caller = user and self.run(self.services.tokens.authenticate, user.secret)

        async def attempt():
            async with self.db.transaction(caller or NOBODY, keep=False) as tx:
                return (await tx.execute(text(statement))).rowcount > 0

        try:
            return self.run(attempt)
        except DBAPIError as error:
            if not re.search(
                "row-level security|permission denied|refused by .*team_id_fkey", str(error)
            ):
                raise
            return False

    @staticmethod
    async def _execute(transaction, statement):
        """The rows, or how many were changed."""
        async with transaction as tx:
            result = await tx.execute(text(statement))
            return [tuple(row) for row in result] if result.returns_rows else result.rowcount
