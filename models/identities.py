"""Whom a transaction acts as. The policies go by that, and by nothing else.

The SQL by which a connection comes to act as someone.
"""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

from models.base import WELL_FORMED_TOKEN


@dataclass(frozen=True)
class Caller:
    """Who asks. The database is told only the token, and works out the rest itself."""

    token_id: str
    user_id: str
    is_operator: bool = False
    full_access: bool = True
    read_only: bool = False
    limited_to_books: bool = False
    queue_key: str = ""  # Whose share of the pool it uses: that of its user's teams.

    def narrowed(self) -> "Caller":
        """With no more than a scoped token may do, in the database too."""
        return replace(self, full_access=False, is_operator=False)


@dataclass(frozen=True)
class ServiceRole:
    """A database role for work that no caller is known for."""

    role: str
    team_id: str = ""
    is_request: bool = False  # Then its statements have a time limit.

    @property
    def queue_key(self) -> str:
        return f"{self.role} {self.team_id}"

    def in_team(self, team_id: str) -> "ServiceRole":
        return replace(self, team_id=team_id)


NOBODY = ServiceRole(
    "pasaje_app", is_request=True
)  # A caller's role. With no token, it sees nothing.
SIGNING_IN = ServiceRole(
    "pasaje_sign_in", is_request=True
)  # Accounts and passwords, and no team or book.
WORKER = ServiceRole("pasaje_worker")  # Sees passages only in a team, and only that team's.
OWNER = ServiceRole("none")  # Past row security: for the operator's commands, never for a request.

Identity = Caller | ServiceRole


# It gates the statement, so the caller is named before any policy asks. Were it not, nothing would
# be seen. The division fails if a pooler that nobody declared has lost the connection's role.
AS_CALLER_SQL = """
    WITH statement AS MATERIALIZED ({sql}) SELECT * FROM statement WHERE (
        SELECT set_config('pasaje.token', ${token}, true)
            || set_config('pasaje.narrowed', ${narrowed}, true)
            || 1 / (current_user = '{role}')::integer
    ) IS NOT NULL
"""


class SessionSettings(NamedTuple):
    milliseconds: int  # For a request's statement.
    search_path: str  # It has pgvector's schema.


def set_identity_sql(who: Identity, conditions: SessionSettings, *, for_good: bool = False) -> str:
    """With no parameters, so that it takes one round trip: tokens are held to their form.

    Unless it is `for_good`, every setting is local, so nothing is left on a pooled connection.
    """
    duty, (token, narrowed) = NOBODY if isinstance(who, Caller) else who, caller_settings(who)
    if not all(WELL_FORMED_TOKEN.fullmatch(one) for one in (token, duty.team_id) if one):
        raise ValueError("A token is malformed")
    milliseconds, search_path = conditions
    settings = {
        "role": duty.role,
        "pasaje.token": token,
        "pasaje.narrowed": narrowed,
        "pasaje.team": duty.team_id,
        "statement_timeout": milliseconds if duty.is_request else 0,
        "lock_timeout": milliseconds // 2,  # A wait must not pass for a slow statement.
        # All go by key: a scan is only chosen from statistics that a large commit has outdated.
        "enable_seqscan": "off",
        "jit": "off",
        # A statement that runs alone is a search's, and planning it costs more than running it.
        "plan_cache_mode": "force_generic_plan" if for_good else "auto",
        "search_path": search_path.replace("'", "''"),
    }
    calls = (f"set_config('{name}', '{value}', {not for_good})" for name, value in settings.items())
    return f"SELECT {', '.join(calls)}"


def caller_settings(who: Identity) -> tuple[str, str]:
    if isinstance(who, Caller):
        return who.token_id, "" if who.full_access else "on"
    return "", ""


@functools.lru_cache(maxsize=256)
def as_caller_sql(sql: str, parameters: int) -> str:
    """It takes `naming` as two more."""
    return AS_CALLER_SQL.format(
        sql=sql, token=parameters + 1, narrowed=parameters + 2, role=NOBODY.role
    )
