"""Users, and the `viewer` query."""

import asyncio

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.fields import Connection, Node, column, connection, resolved
from models import accounts
from services.paging import Page


@strawberry.type(description="A person with an account.")
class User(Node):
    row: strawberry.Private[accounts.User]

    token: ID = column("id", "Starts with us_.")
    email: str = column("email", "Their email address, in lower case.")
    display_name: str = column("display_name", "The name that they chose, or else their address.")


async def load_user(info: Info, user_id: str | None) -> User | None:
    if user_id is None:
        return None
    row = await info.context.load(info.context.services.users.by_id, user_id)
    return User(row=row) if row else None


async def connection_of_users(info: Info, ids: Page[str] | None) -> Connection[User]:
    user_ids = list(ids.items.values()) if ids else []
    users = await asyncio.gather(*(load_user(info, user_id) for user_id in user_ids))
    by_id = dict(zip(user_ids, users, strict=True))
    return connection(ids.mapped(by_id.get) if ids else None, lambda user: user)


@strawberry.type
class UserQueries:
    @resolved("The user whom the request's access token belongs to. Null without an access token.")
    async def viewer(self, info: Info) -> User | None:
        caller = info.context.signed_in
        return await load_user(info, caller.user_id if caller else None)
