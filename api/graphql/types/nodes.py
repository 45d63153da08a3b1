"""Relay's `node` query, which finds an object by its id."""

from collections.abc import Awaitable, Callable
from typing import Any

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.fields import Node, resolved
from api.graphql.types.accounts import AccessToken
from api.graphql.types.books import Commit, File, load_book
from api.graphql.types.comments import Comment, Note, Thread
from api.graphql.types.credits import LedgerEntry
from api.graphql.types.drafts import Draft
from api.graphql.types.groups import Group
from api.graphql.types.teams import Invitation, load_team
from api.graphql.types.users import load_user

# `LOADERS` and `TYPES` are both keyed by an id's prefix, such as "bk" for a book.
LOADERS: dict[str, Callable[[Info, str], Awaitable[Node | None]]] = {
    "bk": load_book,
    "tm": load_team,
    "us": load_user,
}
TYPES: dict[str, Any] = {
    **{"at": AccessToken, "cm": Commit, "co": Comment, "dr": Draft, "fl": File},
    **{"gr": Group, "in": Invitation, "le": LedgerEntry, "nt": Note, "th": Thread},
}


@strawberry.type
class NodeQueries:
    @resolved(
        "Fetches an object by its `id`. Null if it does not exist or the caller may not see it."
    )
    async def node(self, info: Info, id: ID) -> Node | None:
        kind = id.partition("_")[0]
        if not info.context.signed_in:
            return None
        if kind in LOADERS:
            return await LOADERS[kind](info, id)
        row = await info.context.load(info.context.services.nodes.rows, str(id))
        return TYPES[kind](row=row) if row else None
