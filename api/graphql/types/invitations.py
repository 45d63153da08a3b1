"""The mutations that invite people to a team."""

from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import Removed, RemovedResult, UserError, refusable
from api.graphql.fields import (
    described,
)
from api.graphql.types.teams import Invitation, Team, TeamResult
from models.teams import Role
from services.teams.invitations import Invited

InvitationResult = Annotated[
    Invitation | UserError,
    strawberry.union("InvitationResult", description="An invitation, or why not."),
]


@strawberry.input(description="Whom to invite to which team.")
class CreateInvitationInput:
    team_token: ID = described("The team.")
    email: str = described("The addressee, in any letter case.")
    role: Role = described("Only an owner invites an owner.")
    expires_at: datetime | None = described("By default, in seven days.", default=None)


@strawberry.input(description="Many people to invite.")
class InviteManyInput:
    team_token: ID = described("The team.")
    people: str = described(
        "A pasted list of email addresses, or CSV text. A cell may name a role."
    )
    role: Role = described("The role for lines that do not name one.")


@strawberry.type(
    description="The result for one email address in the list, or for a line with no address."
)
class InvitedLine:
    line: int = described("From 1.")
    text: str = described("The address, or the start of the line.")
    invitation: Invitation | None = described("If one was made.")
    error: UserError | None = described("Why no invitation was made. Null if one was.")

    @classmethod
    def of(cls, one: Invited) -> "InvitedLine":
        return cls(
            line=one.line,
            text=one.text,
            invitation=Invitation(row=one.invitation, secret=one.secret)
            if one.invitation
            else None,
            error=UserError(row=one.refusal) if one.refusal else None,
        )


@strawberry.type(description="What became of a list.")
class InvitedLines:
    lines: list[InvitedLine] = described(
        "The results, leaving out the list's header and empty lines."
    )


InviteManyResult = Annotated[
    InvitedLines | UserError,
    strawberry.union("InviteManyResult", description="A result for each line, or why not."),
]


@strawberry.input(description="An invitation to accept.")
class AcceptInvitationInput:
    secret: str = described("The invitation's secret.")


@strawberry.input(description="An invitation to take back.")
class RevokeInvitationInput:
    team_token: ID = described("The team.")
    invitation_token: ID = described("The invitation's `token`, not its secret.")


@strawberry.input(description="An invitation to mail again.")
class ResendInvitationInput:
    team_token: ID = described("The team.")
    invitation_token: ID = described("The invitation's `token`, not its secret.")


@strawberry.type
class InvitationMutations:
    @refusable("For owners and admins. If the server sends no mail, pass the secret on yourself.")
    async def create_invitation(self, info: Info, input: CreateInvitationInput) -> InvitationResult:
        row, secret = await info.context.services.invitations.create(
            info.context.caller,
            input.team_token,
            input.email,
            input.role,
            input.expires_at,
            info.context.language,
        )
        return Invitation(row=row, secret=secret)

    @refusable("For owners and admins. An invalid line does not stop the other invitations.")
    async def invite_many(self, info: Info, input: InviteManyInput) -> InviteManyResult:
        invited = await info.context.services.invitations.create_many(
            info.context.caller, input.team_token, input.people, input.role, info.context.language
        )
        return InvitedLines(lines=list(map(InvitedLine.of, invited)))

    @refusable(
        "For owners and admins. Mails a failed invitation again, or retries a waiting one now."
    )
    async def resend_invitation(self, info: Info, input: ResendInvitationInput) -> InvitationResult:
        row = await info.context.services.invitations.resend(
            info.context.caller, input.team_token, input.invitation_token, info.context.language
        )
        return Invitation(row=row)

    @refusable("Joins the team that invited the caller.")
    async def accept_invitation(self, info: Info, input: AcceptInvitationInput) -> TeamResult:
        invitations = info.context.services.invitations
        return Team(row=await invitations.accept(info.context.caller, input.secret))

    @refusable("For owners and admins.")
    async def revoke_invitation(self, info: Info, input: RevokeInvitationInput) -> RemovedResult:
        invitations = info.context.services.invitations
        await invitations.revoke(info.context.caller, input.team_token, input.invitation_token)
        return Removed.of(input.invitation_token)
