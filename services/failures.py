"""Separates the failures that a caller can act on from the server's own faults."""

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
    """Convert an error to a `Refusal` for the caller, or return None if it is a server fault.

    The services check permissions and references before they write, so a database error about
    either means that a concurrent request changed something.
    """
    if isinstance(error, Refusal):
        return error
    if is_disk_full_error(error):
        log.error("A request was refused because a disk is full. Run `pasaje doctor`")
        return DatabaseUnavailable(Reason.DISK_FULL)
    if is_outage(error):
        return DatabaseUnavailable(Reason.DATABASE_UNAVAILABLE)
    state = sqlstate(error)
    # A row that the ORM had loaded was gone when it came to update it.
    if isinstance(error, StaleDataError):
        state = ForeignKeyViolationError.sqlstate
    if isinstance(error, Overloaded) or state == LockNotAvailableError.sqlstate:
        return RateLimited(Reason.SERVER_BUSY, 5)
    if state not in EXPLANATIONS:
        return None
    log.warning("The database refused a request: %s", str(error).partition("\n")[0])
    kind, reason = EXPLANATIONS[state]
    return kind(reason)
