from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import FOR_CACHES, column, described
from api.graphql.teams import Team, TeamResult
from models import teams
from models.teams import Role


@strawberry.type(description="An offer to join a team. It works once, for its addressee.")
class Invitation:
    row: strawberry.Private[teams.Invitation]

    id: ID = column("id", FOR_CACHES)
    token: ID = column("id", "Starts with in_.")
    email: str = column("email", "Its addressee.")
    role: Role = column("role", "The role that they will have.")
    expires_at: datetime = column("expires_at", "When it stops working.")
    secret: str | None = described("Shown once: pass it on to the addressee.", default=None)


InvitationResult = Annotated[
    Invitation | UserError,
    strawberry.union("InvitationResult", description="An invitation, or why not."),
]


@strawberry.input(description="Whom to invite to which team.")
class CreateInvitationInput:
    team_token: ID = described("The team.")
    email: str = described("The addressee, in any letter case.")
    role: Role = described("Only an owner invites an owner.")


@strawberry.input(description="An invitation to accept.")
class AcceptInvitationInput:
    secret: str = described("The invitation's secret.")


@strawberry.type
class InvitationMutations:
    @refusable("For owners and admins. Pasaje sends no mail: pass the secret on yourself.")
    async def create_invitation(self, info: Info, input: CreateInvitationInput) -> InvitationResult:
        row, secret = await info.context.services.invitations.create(
            info.context.caller, input.team_token, input.email, input.role
        )
        return Invitation(row=row, secret=secret)

    @refusable("Joins the team that invited the caller.")
    async def accept_invitation(self, info: Info, input: AcceptInvitationInput) -> TeamResult:
        invitations = info.context.services.invitations
        return Team(row=await invitations.accept(info.context.caller, input.secret))
