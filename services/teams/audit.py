"""Reads the audit log, which the database's triggers write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from sqlalchemy import ColumnElement

from models.base import within_days
from models.database import Database
from models.identities import Caller
from models.teams import AuditEvent
from services.access import managed_teams
from services.limits import Limits
from services.paging import Listing, Page, PageRequest
from services.validation import check_storable

EVENTS = Listing(AuditEvent, AuditEvent.team_id, AuditEvent.id, newest_first=True)


@dataclass(frozen=True)
class AuditFilter:
    action: str | None = None  # An action's name, or a prefix of it such as `file`.
    actor_id: str | None = None
    first_day: date | None = None
    last_day: date | None = None

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if self.action:
            check_storable(self.action, "action")
            yield AuditEvent.action.startswith(self.action, autoescape=True)
        if self.actor_id:
            yield AuditEvent.actor_id == self.actor_id
        yield from within_days(AuditEvent.created_at, self.first_day, self.last_day)


EVERYTHING = AuditFilter()


@dataclass(frozen=True)
class AuditLog:
    db: Database
    limits: Limits

    async def page(
        self, caller: Caller, team_id: str, request: PageRequest, only: AuditFilter = EVERYTHING
    ) -> Page[AuditEvent]:
        return (await self.pages(caller, [team_id], request, only))[team_id]

    async def pages(
        self,
        caller: Caller,
        team_ids: Sequence[str],
        request: PageRequest,
        only: AuditFilter = EVERYTHING,
    ) -> dict[str, Page[AuditEvent]]:
        """Return a page of events for each of the teams that the caller manages."""
        async with self.db.transaction(caller) as tx:
            mine = await managed_teams(tx, team_ids)
            return await EVENTS.pages(tx, mine, request, self.limits, *only.conditions())
