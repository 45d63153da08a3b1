"""Literal search as a connection, which Relay can page."""

from typing import Annotated

import strawberry

from api.graphql.connections import After, Connection, First, connection
from api.graphql.context import Info
from api.graphql.fields import field_of
from api.graphql.types.books import Book
from api.graphql.types.literal_search import ContentMatch, ContentMatches
from api.graphql.types.teams import Team
from services.books.scope import Scope
from services.paging import Page, PageRequest
from services.search.scan import LiteralQuery
from services.text.folding import Folding

AS_IN_A_SEARCH = "As in `searchContent`."
Query = Annotated[str, strawberry.argument(description=AS_IN_A_SEARCH)]
Option = Annotated[bool, strawberry.argument(description=AS_IN_A_SEARCH)]
Structured = Annotated[bool | None, strawberry.argument(description=AS_IN_A_SEARCH)]
Alternatives = Annotated[list[str] | None, strawberry.argument(description=AS_IN_A_SEARCH)]


@field_of(Book, "Every occurrence of a word or phrase. Free.")
@field_of(Team, "Every occurrence of a word or phrase in its books. Free.")
async def content_matches(
    root: strawberry.Parent[Book | Team],
    info: Info,
    query: Query,
    first: First = None,
    after: After = None,
    whole_word: Option = False,
    match_case: Option = False,
    loose: Option = False,
    fuzzy: Option = False,
    alternatives: Alternatives = None,
    exact: Option = False,
    include_structured: Structured = None,
    all_words: Option = False,
    history: Option = False,
    excluding: Alternatives = None,
) -> Connection[ContentMatch]:
    services = info.context.services
    scope = Scope(root.row.id) if isinstance(root, Book) else Scope(team_id=root.row.team.id)
    options = (
        PageRequest(first).size(services.limits),
        after,
        Folding(match_case, exact=exact, loose=loose),
        whole_word,
        include_structured,
    )
    asked = LiteralQuery(
        scope,
        query,
        *options,
        alternatives=alternatives or (),
        fuzzy=fuzzy,
        all_words=all_words,
        history=history,
        excluding=excluding or (),
    )
    found = await services.literal.find(info.context.caller, asked, info.context.deadline)
    matches = dict(zip(found.cursors, ContentMatches.of(found).matches, strict=True))
    return connection(Page(matches, found.has_next, found.count), lambda match: match)
