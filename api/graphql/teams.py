from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.books import Book
from api.graphql.connections import After, Connection, First, connection
from api.graphql.context import Info
from api.graphql.credits import LedgerEntry
from api.graphql.errors import UserError, refusable
from api.graphql.fields import FOR_CACHES, column, described, resolved
from api.graphql.users import User, load_user
from models.teams import Membership, Role
from services.paging import PageRequest
from services.teams import JoinedTeam

strawberry.enum(
    Role,
    description="An EDITOR reads and searches. A WRITER also changes files. An ADMIN also manages "
    "members and confidential files. An OWNER also makes and removes owners.",
)


@strawberry.type(description="A user's place in a team.")
class Member:
    row: strawberry.Private[Membership]

    role: Role = column("role", "What they may do in this team.")
    joined_at: datetime = column("created_at", "When they joined.")

    @resolved("Who they are. Null if they have just left.")
    async def user(self, info: Info) -> User | None:
        return await load_user(info, self.row.user_id)


@strawberry.type(description="People who share books and credits.")
class Team:
    row: strawberry.Private[JoinedTeam]

    id: ID = column("team.id", FOR_CACHES)
    token: ID = column("team.id", "Starts with tm_.")
    name: str = column("team.name", "What its members call it.")
    credit_balance: int = column("team.credit_balance", "The sum of its ledger.")
    viewer_role: Role = column("role", "The caller's role in it.")

    @resolved("Its members.")
    async def members(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[Member]:
        fetch = info.context.services.teams.members
        page = await info.context.load(fetch, self.row.team.id, PageRequest(first, after))
        return connection(page, lambda row: Member(row=row))

    @resolved("Its books, oldest first.")
    async def books(self, info: Info, first: First = None, after: After = None) -> Connection[Book]:
        fetch = info.context.services.library.book_pages
        page = await info.context.load(fetch, self.row.team.id, PageRequest(first, after))
        return connection(page, lambda row: Book(row=row))

    @resolved("Newest first. Null unless the caller is an owner or admin.")
    async def ledger(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[LedgerEntry] | None:
        fetch = info.context.services.credits.ledgers
        page = await info.context.load(fetch, self.row.team.id, PageRequest(first, after))
        return connection(page, lambda row: LedgerEntry(row=row)) if page else None


TeamResult = Annotated[
    Team | UserError, strawberry.union("TeamResult", description="A team, or why not.")
]


async def load_team(info: Info, team_id: str) -> Team | None:
    row = await info.context.load(info.context.services.teams.by_id, team_id)
    return Team(row=row) if row else None


@strawberry.input(description="A new team.")
class CreateTeamInput:
    name: str = described("Up to 200 characters.")


@strawberry.input(description="Whom to remove from which team.")
class RemoveMemberInput:
    team_token: ID = described("The team.")
    user_token: ID = described("The member.")


@strawberry.type
class TeamQueries:
    @resolved("Null if it does not exist or the caller is not in it, alike.")
    async def team(self, info: Info, token: ID) -> Team | None:
        return await load_team(info, token) if info.context.signed_in else None

    @resolved("The caller's teams, oldest first.")
    async def teams(self, info: Info, first: First = None, after: After = None) -> Connection[Team]:
        page = await info.context.services.teams.mine(
            info.context.caller, PageRequest(first, after)
        )
        return connection(page, lambda row: Team(row=row))


@strawberry.type
class TeamMutations:
    @refusable("Makes a team with no credits, owned by the caller.")
    async def create_team(self, info: Info, input: CreateTeamInput) -> TeamResult:
        return Team(row=await info.context.services.teams.create(info.context.caller, input.name))

    @refusable("Any member may remove themselves, except the last owner.")
    async def remove_member(self, info: Info, input: RemoveMemberInput) -> TeamResult:
        teams, caller = info.context.services.teams, info.context.caller
        return Team(row=await teams.remove_member(caller, input.team_token, input.user_token))
