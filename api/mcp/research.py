"""The `search` and `fetch` tools, for ChatGPT's research mode.

That mode requires exactly these tool names, and replies whose text is JSON.
"""

import json
from typing import Annotated, Any

from pydantic import Field

from api.links import cited_url
from api.mcp.scenes import cited_scene, scene_reply
from api.mcp.searching import LONGEST_HIT, search_summary
from api.mcp.tools import Call, Effect, Reply, Toolbox
from services.books.citations import LOOSE_CITATION
from services.books.scope import Scope
from services.errors import NotFound, Refusal
from services.paging import PageRequest
from services.reasons import Reason
from services.search.hits import Hit
from services.search.requests import HitGroup, Question
from services.text.headings import breadcrumb

tools = Toolbox()

RESULTS = 20


# Declared read-only although it costs credits, since ChatGPT's research calls only read-only tools.
@tools.add(Effect.READS)
async def search(
    call: Call,
    query: Annotated[
        str, Field(description="A question, or what the passage says, in any language.")
    ],
) -> Reply:
    """Searches all your teams' books by meaning, and costs each team the credits of one search.
    fetch opens a result. If you can call semantic_search or semantic_search_team, prefer those."""
    services, hits, notes, refusals = call.services, list[Hit](), [], []
    request = PageRequest(min(services.limits.max_paid_searches, services.limits.max_page_items))
    teams = await services.teams.mine(call.caller, request)
    share = RESULTS // max(1, len(teams.items))
    for team in (joined.team for joined in teams.items.values()):
        question = Question(Scope(team_id=team.id), query, share, group_by=HitGroup.SCENE)
        try:
            found = await services.semantic.ask(call.caller, question, call.deadline)
        except Refusal as refusal:  # The other teams' paid results are still returned.
            refusals.append(refusal)
            notes.append(f"{team.name}: {refusal}")
        else:
            hits += found.hits
            notes.append(f"{team.name}: {search_summary(found)}")
    if refusals and not hits:
        raise refusals[0]
    if teams.next_cursor:
        notes.append("Your other teams were not searched: use semantic_search_team.")
    hits.sort(key=lambda hit: -hit.score)
    books = await services.library.books(call.caller, [hit.book_id for hit in hits])
    results = [
        {
            "id": hit.citation,
            "title": _title(books[hit.book_id].title, hit.path, hit.heading),
            "text": hit.excerpt(LONGEST_HIT),
            "url": call.site
            + cited_url(hit.book_id, hit.file_id, hit.paragraph, hit.commit_number),
        }
        for hit in hits
        if hit.book_id in books
    ]
    return _as_json({"results": results, "message": " ".join(notes)})


@tools.add(Effect.READS)
async def fetch(
    call: Call,
    id: Annotated[str, Field(description="From search, or any citation.")],
) -> Reply:
    """Free. The whole scene or section that a result of search is in."""
    if not (cited := LOOSE_CITATION.fullmatch(id.strip())):
        raise NotFound(Reason.NO_SUCH_FILE, "id")
    found = await call.services.citations.follow(call.caller, cited[2], None, int(cited[1]))
    scene, place = await cited_scene(call, found)
    data, version = (await scene_reply(call, scene, place.paragraph)).data, place.version
    book = await call.services.library.book(call.caller, version.book_id)
    return _as_json(
        {
            "id": id,
            "title": _title(book.title, scene.path, scene.heading),
            "text": "\n\n".join(paragraph["text"] for paragraph in data.pop("paragraphs")),
            "url": call.site + cited_url(book.id, version.file_id, place.paragraph, version.since),
            "metadata": data,
        }
    )


def _title(*parts: str | None) -> str:
    return " › ".join(breadcrumb(parts))


def _as_json(data: dict[str, Any]) -> Reply:
    return Reply([json.dumps(data, ensure_ascii=False)], data)
