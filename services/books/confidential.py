"""A team's confidential files, and who has read each."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from models.accounts import User
from models.books import File, FileVersion
from models.database import Database
from models.identities import Caller
from models.teams import AuditEvent, Role
from services.access import permissions_in
from services.books.files import LAST_VERSIONS
from services.limits import Limits
from services.paging import Listing, Page, PageRequest

FILES = Listing(File, File.team_id, File.id)


class Reader(NamedTuple):
    email: str
    reads: int
    last_read: datetime


@dataclass(frozen=True)
class ConfidentialFile:
    version: FileVersion  # The last version, since the file may have been deleted.
    readers: list[Reader]


@dataclass(frozen=True)
class ConfidentialFiles:
    db: Database
    limits: Limits

    async def page(
        self, caller: Caller, team_id: str, request: PageRequest
    ) -> Page[ConfidentialFile]:
        async with self.db.transaction(caller) as tx:
            (await permissions_in(tx, caller, team_id)).require(Role.ADMIN)
            page = (
                await FILES.pages(tx, [team_id], request, self.limits, File.confidential.is_(True))
            )[team_id]
            ids = [file.id for file in page.items.values()]
            versions = await tx.scalars(LAST_VERSIONS.where(FileVersion.file_id.in_(ids)))
            found = {version.file_id: ConfidentialFile(version, []) for version in versions}
            last_read = func.max(AuditEvent.created_at)
            reads = (
                select(AuditEvent.subject, User.email, func.count(), last_read)
                .filter_by(team_id=team_id, action="file.read")
                .join(User, User.id == AuditEvent.actor_id)
                .where(AuditEvent.subject.in_(ids))
                .group_by(AuditEvent.subject, User.email)
                .order_by(last_read.desc())
            )
            for file_id, email, count, moment in await tx.execute(reads):
                found[file_id or ""].readers.append(Reader(email, count, moment))
        return page.mapped(lambda file: found.get(file.id))
