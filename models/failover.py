"""Finds the primary among a URL's hosts, and leaves one that has been replaced."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache
from typing import TypeAlias
from urllib.parse import unquote
from weakref import WeakSet

import asyncpg

HEAD_START_SECONDS = 0.25
# Each promotion starts a new timeline, whose number leads the name of each file of the log.
TIMELINE = "SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::integer"

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"


class NoPrimary(ConnectionError):
    """The server is a standby, or a primary that has been replaced."""


class Hosts:
    """What this process knows of one database's servers."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names, self._primary, self._timeline = names, names[0], 0
        self._connections = WeakSet[Connection]()

    async def connect(self, open_at: Callable[[str], Awaitable[Connection]]) -> Connection:
        """Try the last primary, and soon the others too. In turn, a silent host would block all."""
        attempts = [asyncio.create_task(self._attempt(one, open_at)) for one in self._names]
        chosen, errors = None, list[Exception]()
        try:
            for attempt in asyncio.as_completed(attempts):
                try:
                    return (chosen := await attempt)
                except Exception as error:
                    errors.append(error)
            # A wrong password, say, explains more than a standby or a host that is down.
            raise min(errors, key=lambda error: isinstance(error, OSError))
        finally:
            for task in attempts:
                if not task.cancel() and not task.exception() and task.result() is not chosen:
                    task.result().terminate()

    async def _attempt(
        self, name: str, open_at: Callable[[str], Awaitable[Connection]]
    ) -> Connection:
        if name != self._primary:
            await asyncio.sleep(HEAD_START_SECONDS)
        connection = await open_at(name)
        try:
            timeline = await connection.fetchval(TIMELINE)
            if timeline < self._timeline:
                raise NoPrimary(f"{unquote(name)} is no longer the primary")
        except BaseException:
            connection.terminate()
            raise
        if timeline > self._timeline:
            # They would wait for ever on a silent server, or read stale rows from one that wakes.
            for stale in list(self._connections):
                stale.terminate()
        self._primary, self._timeline = name, timeline
        self._connections.add(connection)
        return connection


@cache
def hosts_named(names: tuple[str, ...]) -> Hosts:
    """The same for every role's URL, so that all connections leave an old primary together."""
    return Hosts(names)


def split_hosts(address: str) -> tuple[str, tuple[str, ...], str]:
    """Split a URL that has no query into what precedes its hosts, the hosts, and its path."""
    scheme, _, rest = address.partition("://")
    authority, slash, path = rest.partition("/")
    account, at, hosts = authority.rpartition("@")
    return f"{scheme}://{account}{at}", tuple(hosts.split(",")), slash + path
