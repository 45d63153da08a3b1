"""Groups of members, and the mutations for invitations."""

from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import Removed, RemovedResult, UserError, refusable
from api.graphql.fields import (
    After,
    Connection,
    First,
    Node,
    column,
    connection,
    described,
    field_of,
    page_request,
    resolved,
)
from api.graphql.types.books import Book
from api.graphql.types.teams import Invitation, Team, TeamResult
from api.graphql.types.users import User, connection_of_users
from models import teams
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
    people: str = described("Addresses as pasted, or the text of a CSV. A cell may name a role.")
    role: Role = described("For the lines that name none.")


@strawberry.type(description="What became of one address of a list, or of a line with none.")
class InvitedLine:
    line: int = described("From 1.")
    text: str = described("The address, or the start of the line.")
    invitation: Invitation | None = described("If one was made.")
    error: UserError | None = described("If not.")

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
    lines: list[InvitedLine] = described("Without its header and its empty lines.")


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

    @refusable("For owners and admins. A bad line stops no other.")
    async def invite_many(self, info: Info, input: InviteManyInput) -> InviteManyResult:
        invited = await info.context.services.invitations.create_many(
            info.context.caller, input.team_token, input.people, input.role, info.context.language
        )
        return InvitedLines(lines=list(map(InvitedLine.of, invited)))

    @refusable("For owners and admins. Mails one that has failed, or tries one that waits at once.")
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


@strawberry.type(description="Some of a team's members. A restricted book can be given to it.")
class Group(Node):
    row: strawberry.Private[teams.Group]

    token: ID = column("id", "Starts with gr_.")
    name: str = column("name", "No other group of the team has it.")

    @resolved("Who is in it.")
    async def members(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[User]:
        fetch = info.context.services.groups.members
        page = await info.context.load(fetch, self.row.id, page_request(info, first, after))
        return await connection_of_users(
            info, page.mapped(lambda one: one.user_id) if page else None
        )


@field_of(Team, "Oldest first. Null unless the caller is an owner or admin.")
async def groups(
    root: Team, info: Info, first: First = None, after: After = None
) -> Connection[Group] | None:
    fetch = info.context.services.groups.pages
    page = await info.context.load(fetch, root.row.team.id, page_request(info, first, after))
    return connection(page, lambda row: Group(row=row)) if page else None


@field_of(Book, "The groups that see it. None unless the caller is an owner or admin.")
async def named_groups(root: Book, info: Info) -> list[Group]:
    rows = await info.context.load(
        info.context.services.book_administration.named_groups, root.row.id
    )
    return [Group(row=row) for row in rows or ()]


@strawberry.input(description="A new group, or a change to one.")
class SaveGroupInput:
    team_token: ID = described("The team.")
    name: str = described("Up to 200 characters.")
    group_token: ID | None = described("Not given for a new one.", default=None)
    user_tokens: list[ID] | None = described(
        "All its members. They stay if not given.", default=None
    )


@strawberry.input(description="A group to delete.")
class DeleteGroupInput:
    team_token: ID = described("The team.")
    group_token: ID = described("The group.")


GroupResult = Annotated[
    Group | UserError, strawberry.union("GroupResult", description="A group, or why not.")
]


@strawberry.type
class GroupMutations:
    @refusable("For owners and admins.")
    async def save_group(self, info: Info, input: SaveGroupInput) -> GroupResult:
        row = await info.context.services.groups.save(
            info.context.caller, input.team_token, input.group_token, input.name, input.user_tokens
        )
        return Group(row=row)

    @refusable("For owners and admins. Its members lose the books that only it gave them.")
    async def delete_group(self, info: Info, input: DeleteGroupInput) -> RemovedResult:
        await info.context.services.groups.delete(
            info.context.caller, input.team_token, input.group_token
        )
        return Removed.of(input.group_token)
