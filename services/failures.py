"""Tells the failures that a caller can act on from those that are faults of the server."""

import logging

from asyncpg import (
    DeadlockDetectedError,
    ForeignKeyViolationError,
    InsufficientPrivilegeError,
    LockNotAvailableError,
    QueryCanceledError,
)
from sqlalchemy.orm.exc import StaleDataError

from models.engine import is_disk_full_error, is_outage, sqlstate
from models.queues import Overloaded
from services.errors import Conflict, DatabaseUnavailable, Forbidden, RateLimited, Refusal, TooLarge
from services.reasons import Reason

EXPLANATIONS: dict[str | None, tuple[type[Refusal], Reason]] = {  # By SQLSTATE.
    QueryCanceledError.sqlstate: (TooLarge, Reason.STATEMENT_TOO_SLOW),
    InsufficientPrivilegeError.sqlstate: (Forbidden, Reason.ACCESS_CHANGED),
    ForeignKeyViolationError.sqlstate: (Conflict, Reason.LOST_A_RACE),
    DeadlockDetectedError.sqlstate: (Conflict, Reason.LOST_A_RACE),
}

log = logging.getLogger(__name__)


def as_refusal(error: BaseException | None) -> Refusal | None:
    """Turn an error into a refusal for the caller, or return None if it is the server's fault.

    The services check first, so the database objects only to a request that lost a race.
    """
    if isinstance(error, Refusal):
        return error
    if is_disk_full_error(error):
        log.error("A request was refused because a disk is full. Run `pasaje doctor`")
        return DatabaseUnavailable(Reason.DISK_FULL)
    if is_outage(error):
        return DatabaseUnavailable(Reason.DATABASE_UNAVAILABLE)
    state = sqlstate(error)
    if isinstance(error, StaleDataError):  # A row that it had read was no longer there to update.
        state = ForeignKeyViolationError.sqlstate
    if isinstance(error, Overloaded) or state == LockNotAvailableError.sqlstate:
        return RateLimited(Reason.SERVER_BUSY, 5)
    if state not in EXPLANATIONS:
        return None
    log.warning("The database refused a request: %s", str(error).partition("\n")[0])
    kind, reason = EXPLANATIONS[state]
    return kind(reason)
