from functools import partial

from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from api.console.context import Context
from api.console.handling import Action
from api.console.pages import (
    accounts,
    audit,
    books,
    comments,
    confidential,
    consent,
    contents,
    credits,
    echoes,
    editor,
    gaps,
    groups,
    history,
    knowledge,
    members,
    names,
    reader,
    recovery,
    replacing,
    scenes,
    search,
    single_sign_on,
    teams,
    tokens,
    uploads,
)
from services.errors import NotFound
from services.reasons import Reason
from services.registry import Services

MODULES = (
    *(accounts, teams, search, books, uploads, editor, reader, comments, history, replacing),
    *(scenes, confidential, members, credits, tokens, audit, consent, knowledge),
    *(recovery, single_sign_on, groups, gaps, names, echoes, contents),
)
ACTIONS = [action for module in MODULES for action in module.pages]


async def no_such_page(_: Context) -> Response:
    raise NotFound(Reason.NO_SUCH_PAGE)


def console_routes(services: Services) -> list[BaseRoute]:
    """They come last: they take any GET that is left."""
    actions = [*ACTIONS, Action("GET", "/{anything:path}", no_such_page, is_public=True)]
    return [
        Mount("/static", StaticFiles(packages=[("api.console", "static")])),
        *(Route(one.path, partial(one.answer, services), methods=[one.method]) for one in actions),
    ]
