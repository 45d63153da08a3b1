"""Reading the audit log. The database's triggers write it."""

from collections.abc import Sequence
from dataclasses import dataclass

from models.database import Caller, Database
from models.teams import AuditEvent
from services.access import managed
from services.limits import Limits
from services.paging import Listing, Page, PageRequest

EVENTS = Listing(AuditEvent, AuditEvent.team_id, AuditEvent.id, newest_first=True)


@dataclass(frozen=True)
class AuditLog:
    db: Database
    limits: Limits

    async def pages(
        self, caller: Caller, team_ids: Sequence[str], request: PageRequest
    ) -> dict[str, Page[AuditEvent]]:
        """By team, for those that the caller manages."""
        async with self.db.acting_as(caller) as tx:
            return await EVENTS.pages(tx, await managed(tx, team_ids), request, self.limits)
