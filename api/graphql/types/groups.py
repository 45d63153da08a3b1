"""Groups of members, which can be given access to a restricted book."""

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
from api.graphql.types.teams import Team
from api.graphql.types.users import User, connection_of_users
from models import teams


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


@field_of(Book, "The groups given access to it. Empty unless the caller is an owner or admin.")
async def named_groups(root: Book, info: Info) -> list[Group]:
    rows = await info.context.load(
        info.context.services.book_administration.named_groups, root.row.id
    )
    return [Group(row=row) for row in rows or ()]


@strawberry.input(description="A new group, or a change to one.")
class SaveGroupInput:
    team_token: ID = described("The team.")
    name: str = described("Up to 200 characters.")
    group_token: ID | None = described(
        "The group to change. Omit it to create a group.", default=None
    )
    user_tokens: list[ID] | None = described(
        "The full list of members. Unchanged if omitted.", default=None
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

    @refusable(
        "For owners and admins. Its members lose access to books that they could see only through "
        "this group."
    )
    async def delete_group(self, info: Info, input: DeleteGroupInput) -> RemovedResult:
        await info.context.services.groups.delete(
            info.context.caller, input.team_token, input.group_token
        )
        return Removed.of(input.group_token)
