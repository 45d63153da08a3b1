"""The SQL by which a connection comes to act as someone."""

import functools
from typing import NamedTuple

from models.base import WELL_FORMED_TOKEN
from models.identities import NOBODY, Caller, Identity

# It gates the statement, so the caller is named before any policy asks. Were it not, nothing would
# be seen. The division fails if a pooler that nobody declared has lost the connection's role.
ALONE = """
    WITH statement AS MATERIALIZED ({sql}) SELECT * FROM statement WHERE (
        SELECT set_config('pasaje.token', ${token}, true)
            || set_config('pasaje.narrowed', ${narrowed}, true)
            || 1 / (current_user = '{role}')::integer
    ) IS NOT NULL
"""


class Conditions(NamedTuple):
    milliseconds: int  # For a request's statement.
    search_path: str  # It has pgvector's schema.


def becoming(who: Identity, conditions: Conditions, *, for_good: bool = False) -> str:
    """With no parameters, so that it takes one round trip: tokens are held to their form.

    Unless it is `for_good`, every setting is local, so nothing is left on a pooled connection.
    """
    duty, (token, narrowed) = NOBODY if isinstance(who, Caller) else who, naming(who)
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


def naming(who: Identity) -> tuple[str, str]:
    if isinstance(who, Caller):
        return who.token_id, "" if who.full_access else "on"
    return "", ""


@functools.lru_cache(maxsize=256)
def alone(sql: str, parameters: int) -> str:
    """It takes `naming` as two more."""
    return ALONE.format(sql=sql, token=parameters + 1, narrowed=parameters + 2, role=NOBODY.role)
