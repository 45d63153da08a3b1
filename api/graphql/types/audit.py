"""The events of a team's audit log."""

from datetime import datetime

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.fields import column, resolved
from api.graphql.types.users import User, load_user
from models import teams


@strawberry.type(description="Something that was done in a team.")
class AuditEvent:
    row: strawberry.Private[teams.AuditEvent]

    action: str = column("action", "Such as `member.joined` or `file.read`.")
    subject: ID | None = column("subject", "The token of what was acted on.")
    subject_name: str | None = column(
        "subject_name", "The name of what was acted on, if its book has been deleted."
    )
    detail: str | None = column("detail", "For people: the role, amount or title concerned.")
    created_at: datetime = column("created_at", "When it was done.")

    @resolved("Who did it. Null for the operator's command line.")
    async def actor(self, info: Info) -> User | None:
        return await load_user(info, self.row.actor_id)
