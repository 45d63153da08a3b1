"""Collects the routes of the console's pages."""

from functools import partial

from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from api.console.context import Action, Context
from api.console.pages import (
    accounts,
    books,
    confidential,
    consent,
    credits,
    editor,
    history,
    knowledge,
    names,
    reader,
    replacing,
    scenes,
    search,
    teams,
    tokens,
    uploads,
)
from services.errors import NotFound
from services.reasons import Reason
from services.registry import Services

MODULES = (
    *(accounts, teams, search, books, uploads, editor, reader, history, names, replacing),
    *(scenes, confidential, credits, tokens, consent, knowledge),
)
ACTIONS = [action for module in MODULES for action in module.pages]


async def no_such_page(_: Context) -> Response:
    raise NotFound(Reason.NO_SUCH_PAGE)


def console_routes(services: Services) -> list[BaseRoute]:
    """Return the console's routes. Mount them last, since they include a catch-all for GET."""
    actions = [*ACTIONS, Action("GET", "/{anything:path}", no_such_page, is_public=True)]
    return [
        Mount("/static", StaticFiles(packages=[("api.console", "static")])),
        *(Route(one.path, partial(one.answer, services), methods=[one.method]) for one in actions),
    ]
