"""Teams, their members and invitations, and the mutations that manage a team and its budget."""

from datetime import date, datetime
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import Done, DoneResult, Removed, RemovedResult, UserError, refusable
from api.graphql.fields import (
    FOR_CACHES,
    After,
    Connection,
    First,
    Node,
    column,
    connection,
    describe_enum,
    described,
    field_of,
    page_request,
    resolved,
)
from api.graphql.types.audit import AuditEvent
from api.graphql.types.books import Book
from api.graphql.types.credits import LedgerEntry, Usage
from api.graphql.types.users import User, load_user
from models import teams
from models.teams import MailStatus, Membership, Role
from services.books.books import BookOrder
from services.credits.usage import Dimension, UsageRequest
from services.teams.teams import Cap, JoinedTeam

describe_enum(
    BookOrder,
    "How books are sorted.",
    CREATED="The oldest first.",
    TITLE="From A to Z.",
    UPDATED="The most recently changed first.",
)
describe_enum(
    MailStatus,
    "What became of a mail.",
    WAITING="The mail server has not taken it yet. It is tried again, for seven days.",
    SENT="The mail server has taken it.",
    FAILED="The mail server refused it permanently, or Pasaje stopped retrying.",
)

describe_enum(
    Role,
    "What a member may do. Each role can do all that those before it can.",
    EDITOR="Reads and searches; changes no file.",
    WRITER="Creates books and changes files.",
    ADMIN="Manages members, books and confidential files, and reads the ledger and the audit log.",
    OWNER="Makes and removes owners, and deletes the team.",
)


@strawberry.type(description="A user's place in a team.")
class Member:
    row: strawberry.Private[Membership]

    role: Role = column("role", "What they may do in this team.")
    joined_at: datetime = column("created_at", "When they joined.")
    weekly_credits: int | None = column(
        "weekly_cap", "Their weekly spending cap, if any. Weeks start on Monday, UTC."
    )

    @resolved(
        "Credits spent since Monday, UTC. Null unless the caller is this member, an owner or an "
        "admin."
    )
    async def spent_this_week(self, info: Info) -> int | None:
        key = self.row.team_id, self.row.user_id
        return await info.context.load(info.context.services.members.spent_this_week, key)

    @resolved("Who they are. Null if they have just left.")
    async def user(self, info: Info) -> User | None:
        return await load_user(info, self.row.user_id)


@strawberry.type(description="An offer to join a team. It works once, for its addressee.")
class Invitation(Node):
    row: strawberry.Private[teams.Invitation]

    token: ID = column("id", "Starts with in_.")
    email: str = column("email", "Its addressee.")
    role: Role = column("role", "The role that they will have.")
    expires_at: datetime = column("expires_at", "When it stops working.")
    mail_status: MailStatus | None = column("mail_status", "Null if no mail is on record.")
    mail_failure: str | None = column("mail_failure", "The mail server's reply, if it refused.")
    secret: str | None = described("Shown once: pass it on to the addressee.", default=None)


@strawberry.type(description="People who share books and credits.")
class Team(Node):
    row: strawberry.Private[JoinedTeam]

    id: ID = column("team.id", FOR_CACHES)
    token: ID = column("team.id", "Starts with tm_.")
    name: str = column("team.name", "What its members call it.")
    credit_balance: int = column("team.credit_balance", "The sum of its ledger.")
    credits_are_low: bool = column(
        "team.credits_are_low", "Whether the balance is below `warnBelow`."
    )
    warn_below: int = column("team.warn_below", "The balance under which its admins are warned.")
    requires_sso: bool = column(
        "team.requires_sso", "Whether members must use single sign-on to access it."
    )
    domain: str | None = column(
        "team.domain", "The domain of the organisation whose people join it by single sign-on."
    )
    viewer_role: Role = column("permissions.role", "The caller's role in it.")

    @resolved("Credits a month. Null if it has none, or the caller is no owner or admin.")
    async def monthly_allowance(self, info: Info) -> int | None:
        return await info.context.load(info.context.services.budget.allowances, self.row.team.id)

    @resolved("Its members.")
    async def members(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[Member]:
        fetch = info.context.services.members.pages
        page = await info.context.load(fetch, self.row.team.id, page_request(info, first, after))
        return connection(page, lambda row: Member(row=row))

    @resolved("Its books.")
    async def books(
        self,
        info: Info,
        first: First = None,
        after: After = None,
        order_by: Annotated[
            BookOrder, strawberry.argument(description="The order.")
        ] = BookOrder.CREATED,
        title_contains: Annotated[
            str | None,
            strawberry.argument(
                description="Text that the title must contain, ignoring case and accents."
            ),
        ] = None,
    ) -> Connection[Book]:
        fetch, request = info.context.services.library.book_pages, page_request(info, first, after)
        page = await info.context.load(
            fetch, self.row.team.id, request, order_by, title_contains or ""
        )
        return connection(page, lambda row: Book(row=row))

    @resolved("Newest first. Null unless the caller is an owner or admin.")
    async def ledger(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[LedgerEntry] | None:
        fetch = info.context.services.ledger.pages
        page = await info.context.load(fetch, self.row.team.id, page_request(info, first, after))
        return connection(page, lambda row: LedgerEntry(row=row)) if page else None

    @resolved(
        "What searches cost, in order of day. Null unless the caller is an owner or admin.",
        cost=100,
    )
    async def usage(
        self,
        info: Info,
        by: Annotated[
            list[Dimension],
            strawberry.argument(
                description="What to group the totals by. With no dimensions, there is one total."
            ),
        ],
        since: Annotated[date | None, strawberry.argument(description="The first day.")] = None,
        until: Annotated[date | None, strawberry.argument(description="The last day.")] = None,
        first: First = None,
        after: After = None,
    ) -> Connection[Usage] | None:
        fetch, usage = info.context.services.usage.pages, UsageRequest(frozenset(by), since, until)
        page = await info.context.load(
            fetch, self.row.team.id, usage, page_request(info, first, after)
        )
        return connection(page, lambda row: Usage(row=row)) if page else None

    @resolved("The open ones, newest first. Null unless the caller is an owner or admin.")
    async def invitations(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[Invitation] | None:
        fetch = info.context.services.invitations.pages
        page = await info.context.load(fetch, self.row.team.id, page_request(info, first, after))
        return connection(page, lambda row: Invitation(row=row)) if page else None

    @resolved("Newest first. Null unless the caller is an owner or admin.")
    async def audit_log(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[AuditEvent] | None:
        fetch = info.context.services.audit_log.pages
        page = await info.context.load(fetch, self.row.team.id, page_request(info, first, after))
        return connection(page, lambda row: AuditEvent(row=row)) if page else None


TeamResult = Annotated[
    Team | UserError, strawberry.union("TeamResult", description="A team, or why not.")
]


async def load_team(info: Info, team_id: str) -> Team | None:
    row = await info.context.load(info.context.services.teams.by_id, team_id)
    return Team(row=row) if row else None


@field_of(Book, "Its team.")
async def team(root: Book, info: Info) -> Team | None:
    return await load_team(info, root.row.team_id)


@strawberry.type
class TeamQueries:
    @resolved("A team by its token. Null if it does not exist or the caller is not a member.")
    async def team(self, info: Info, token: ID) -> Team | None:
        return await load_team(info, token) if info.context.signed_in else None

    @resolved("The caller's teams, oldest first.")
    async def teams(self, info: Info, first: First = None, after: After = None) -> Connection[Team]:
        page = await info.context.services.teams.mine(
            info.context.caller, page_request(info, first, after)
        )
        return connection(page, lambda row: Team(row=row))


@strawberry.input(description="A new team.")
class CreateTeamInput:
    name: str = described("Up to 200 characters.")


@strawberry.input(description="A team's new name.")
class RenameTeamInput:
    team_token: ID = described("The team.")
    name: str = described("Up to 200 characters.")


@strawberry.input(description="A team to delete.")
class DeleteTeamInput:
    team_token: ID = described("The team.")


@strawberry.input(description="Whom to remove from which team.")
class RemoveMemberInput:
    team_token: ID = described("The team.")
    user_token: ID = described("The member.")


@strawberry.input(description="A member's new role.")
class SetMemberRoleInput(RemoveMemberInput):
    role: Role = described("Only an owner makes or unmakes an owner.")


@strawberry.input(description="How much a member may spend.")
class SetMemberCapInput(RemoveMemberInput):
    weekly_credits: int | None = described(
        "Credits a week, counted from Monday, UTC. Null removes the cap.", default=None
    )


@strawberry.type
class TeamMutations:
    @refusable("Makes a team with no credits, owned by the caller.")
    async def create_team(self, info: Info, input: CreateTeamInput) -> TeamResult:
        return Team(row=await info.context.services.teams.create(info.context.caller, input.name))

    @refusable("For owners and admins.")
    async def rename_team(self, info: Info, input: RenameTeamInput) -> TeamResult:
        teams = info.context.services.teams
        return Team(row=await teams.rename(info.context.caller, input.team_token, input.name))

    @refusable("For owners. Deletes its books, credits, ledger and audit log, for good.")
    async def delete_team(self, info: Info, input: DeleteTeamInput) -> RemovedResult:
        await info.context.services.teams.delete(info.context.caller, input.team_token)
        return Removed.of(input.team_token)

    @refusable("For owners and admins; and any member may leave, except the last owner.")
    async def remove_member(self, info: Info, input: RemoveMemberInput) -> TeamResult:
        members, caller = info.context.services.members, info.context.caller
        return Team(row=await members.remove(caller, input.team_token, input.user_token))

    @refusable("For owners and admins. The last owner cannot be demoted.")
    async def set_member_role(self, info: Info, input: SetMemberRoleInput) -> TeamResult:
        row = await info.context.services.members.change(
            info.context.caller, input.team_token, input.user_token, role=input.role
        )
        return Team(row=row)

    @refusable("For owners and admins. A search that would pass the cap is CAP_REACHED.")
    async def set_member_cap(self, info: Info, input: SetMemberCapInput) -> TeamResult:
        row = await info.context.services.members.change(
            info.context.caller, input.team_token, input.user_token, cap=Cap(input.weekly_credits)
        )
        return Team(row=row)


@strawberry.input(description="A team's credits for each month.")
class SetAllowanceInput:
    team_token: ID = described("The team.")
    credits: int = described(
        "Credits a month, or 0 for none. An increase is granted at once, and a decrease applies "
        "from next month."
    )


@strawberry.input(description="When to warn a team's admins.")
class SetCreditWarningInput:
    team_token: ID = described("The team.")
    warn_below: int = described("Warn when the balance falls below this. 0 turns the warning off.")


@strawberry.input(description="A team's single sign-on settings.")
class SetSingleSignOnInput:
    team_token: ID = described("The team.")
    required: bool = described(
        "If true, only single sign-on sessions, and access tokens that they made, can access the "
        "team."
    )
    domain: str | None = described(
        "The domain of the caller's organisation, as the identity provider confirms it. People "
        "from that domain join with the EDITOR role.",
        default=None,
    )


@strawberry.type
class TeamPolicyMutations:
    @refusable(
        "Sets a team's monthly credits. They renew on the 1st, UTC, when any unused allowance "
        "expires. For operators."
    )
    async def set_allowance(self, info: Info, input: SetAllowanceInput) -> DoneResult:
        await info.context.services.budget.set_allowance(
            info.context.caller, input.team_token, input.credits
        )
        return Done()

    @refusable("For owners and admins.")
    async def set_credit_warning(self, info: Info, input: SetCreditWarningInput) -> DoneResult:
        await info.context.services.budget.set_warning(
            info.context.caller, input.team_token, input.warn_below
        )
        return Done()

    @refusable("For owners.")
    async def set_single_sign_on(self, info: Info, input: SetSingleSignOnInput) -> TeamResult:
        row = await info.context.services.single_sign_on.set_for_team(
            info.context.caller, input.team_token, input.domain, required=input.required
        )
        return Team(row=row)
