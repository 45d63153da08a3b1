"""The home page.

The form is posted, and leads to a page of results whose address holds an idempotency key, so that
reloading it is free. The key is signed, so that a link from elsewhere spends nothing.
"""

import secrets
import time
from urllib.parse import urlencode

from starlette.responses import Response

from api.console.forms import Fields
from api.console.routing import Pages
from api.console.visit import Visit
from services.errors import Refusal
from services.search.literal import Found, LiteralQuery
from services.search.scope import Scope
from services.search.semantic import Answer, Question
from services.text.folding import Folding
from services.text.similarity import best_sentences

pages = Pages()

ASKED = ("query", "by", "book", "history", "precise", "whole", "case", "loose")
KEY_SECONDS = 23 * 3600  # After that, the ledger may have forgotten it.


@pages.get("/teams/{team}")
async def search_page(visit: Visit) -> Response:
    asked, answer, found = visit.query, None, None
    scope = Scope(asked["book"]) if asked["book"] else Scope(team_id=visit["team"])
    try:
        if asked["query"] and asked["by"] == "words":
            found = await _find(visit, scope)
        elif _is_paid_for(visit):
            answer = await _ask(visit, scope)
    except Refusal as refusal:
        visit.refusal, visit.form = refusal, asked
    team = (await visit.joined()).team  # Only now, for the balance that the search has left.
    books = await visit.whole_list(visit.services.library.book_pages, team.id)
    return visit.render(
        "search",
        books={book.id: book for book in books},
        titles=[(book.id, book.title) for book in books],
        answer=answer,
        found=found,
        best_sentences=best_sentences,
    )


@pages.post("/teams/{team}", search_page)
async def search(visit: Visit) -> Response:
    query = _asked(visit.form)
    if visit.form["by"] != "words":
        key = f"{int(time.time())}-{secrets.token_hex(8)}"
        signature = visit.signature(_to_sign(visit, visit.form, key))
        query += "&" + urlencode({"key": key, "signed": signature})
    return visit.go(f"?{query}")


def _asked(fields: Fields) -> str:
    return urlencode({name: fields[name] for name in ASKED if fields[name]})


def _to_sign(visit: Visit, fields: Fields, key: str) -> str:
    return f"{visit['team']} {_asked(fields)} {key}"


def _is_paid_for(visit: Visit) -> bool:
    key = visit.query["key"]
    return (
        visit.has_signed(_to_sign(visit, visit.query, key), visit.query["signed"])
        and time.time() - int(key.partition("-")[0]) < KEY_SECONDS
    )


async def _ask(visit: Visit, scope: Scope) -> Answer:
    asked = visit.query
    history, precise = "history" in asked, "precise" in asked
    question = Question(
        scope, asked["query"], history=history, precise=precise, idempotency_key=asked["key"]
    )
    return await visit.services.semantic.ask(visit.caller, question, visit.request.is_disconnected)


async def _find(visit: Visit, scope: Scope) -> Found:
    asked, page = visit.query, visit.page
    folding = Folding(match_case="case" in asked, loose="loose" in asked)
    size = page.size(visit.services.limits)
    query = LiteralQuery(scope, asked["query"], size, page.after, folding, "whole" in asked)
    return await visit.services.literal.find(visit.caller, query)
