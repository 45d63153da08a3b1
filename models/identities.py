"""The identities that a transaction can act as, and the SQL that sets them.

The row security policies depend on the identity and on nothing else.
"""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

from models.base import WELL_FORMED_TOKEN

# Sets the caller and runs a statement, in one query. The WHERE clause runs first, so the caller is
# set before any policy reads the setting. In the other order, no row would be visible. The division
# by zero is deliberate: it raises an error if the connection has lost its role, as happens behind a
# pooler that Pasaje was not told about.
AS_CALLER_SQL = """
    WITH statement AS MATERIALIZED ({sql}) SELECT * FROM statement WHERE (
        SELECT set_config('pasaje.token', ${token}, true)
            || set_config('pasaje.narrowed', ${narrowed}, true)
            || 1 / (current_user = '{role}')::integer
    ) IS NOT NULL
"""


@dataclass(frozen=True)
class Caller:
    """The authenticated sender of a request.

    The database is given only the access token's id, and looks up the user and permissions itself.
    """

    token_id: str
    user_id: str
    is_operator: bool = False
    full_access: bool = True
    read_only: bool = False
    limited_to_books: bool = False
    queue_key: str = ""  # The key for fair queueing, which is based on the user's teams.

    def narrowed(self) -> "Caller":
        """Return a copy without full access or operator rights. The database enforces this too."""
        return replace(self, full_access=False, is_operator=False)


@dataclass(frozen=True)
class ServiceRole:
    """A database role for work that has no known caller."""

    role: str
    team_id: str = ""
    is_request: bool = False  # A request's statements have a time limit.

    @property
    def queue_key(self) -> str:
        return f"{self.role} {self.team_id}"

    def in_team(self, team_id: str) -> "ServiceRole":
        return replace(self, team_id=team_id)


# Authenticated callers use this role too. With no access token set, it sees no rows.
NOBODY = ServiceRole("pasaje_app", is_request=True)
# This role sees accounts and passwords, but no team or book.
SIGNING_IN = ServiceRole("pasaje_sign_in", is_request=True)
# This role sees passages only after `in_team`, and then only that team's.
WORKER = ServiceRole("pasaje_worker")
# The database's owner bypasses row security. This identity is for the operator's commands, and
# never for a request.
OWNER = ServiceRole("none")

Identity = Caller | ServiceRole


class SessionSettings(NamedTuple):
    milliseconds: int  # The statement timeout for requests.
    search_path: str  # The path includes pgvector's schema.


def set_identity_sql(
    who: Identity, session_settings: SessionSettings, *, for_session: bool = False
) -> str:
    """Build the SQL that makes a connection act as `who`.

    The SQL has no bind parameters, so that it takes one round trip. The ids are validated before
    they are interpolated. The settings end with the transaction, unless `for_session` keeps them
    for the whole session.
    """
    service_role = NOBODY if isinstance(who, Caller) else who
    token, narrowed = caller_settings(who)
    if not all(WELL_FORMED_TOKEN.fullmatch(one) for one in (token, service_role.team_id) if one):
        raise ValueError("A token is malformed")
    milliseconds, search_path = session_settings
    settings = {
        "role": service_role.role,
        "pasaje.token": token,
        "pasaje.narrowed": narrowed,
        "pasaje.team": service_role.team_id,
        "statement_timeout": milliseconds if service_role.is_request else 0,
        # This is shorter, so that a wait for a lock is not reported as a slow statement.
        "lock_timeout": milliseconds // 2,
        # Every query has an index to use. The planner would choose a sequential scan only because
        # of stale statistics, after a large commit.
        "enable_seqscan": "off",
        "jit": "off",
        # The session's settings apply to autocommit statements. Those are search queries, which
        # take longer to plan than to run.
        "plan_cache_mode": "force_generic_plan" if for_session else "auto",
        "search_path": search_path.replace("'", "''"),
    }
    calls = (
        f"set_config('{name}', '{value}', {not for_session})" for name, value in settings.items()
    )
    return f"SELECT {', '.join(calls)}"


def caller_settings(who: Identity) -> tuple[str, str]:
    """Return the values of the settings `pasaje.token` and `pasaje.narrowed`."""
    if isinstance(who, Caller):
        return who.token_id, "" if who.full_access else "on"
    return "", ""


@functools.lru_cache(maxsize=256)
def as_caller_sql(sql: str, parameters: int) -> str:
    """Wrap `sql`, which has `parameters` parameters, so that it also sets the caller.

    The result takes two more parameters: the values that `caller_settings` returns.
    """
    return AS_CALLER_SQL.format(
        sql=sql, token=parameters + 1, narrowed=parameters + 2, role=NOBODY.role
    )
