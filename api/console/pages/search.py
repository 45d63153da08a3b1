"""The search page, which is a team's home page, and the pages of repeated and similar passages.

Posting the search form redirects to a results URL that contains an idempotency key, so reloading
the results costs no more credits. The key is signed, so a link from another site cannot spend
credits.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.responses import Response

from api.console.context import Context, Pages
from api.console.forms import Fields
from api.console.pages.reader import LONGEST_MARK
from api.console.pages.scenes import PARAGRAPHS_SHOWN
from api.links import paragraph_links, reader_url
from models.books import FileVersion
from models.kinds import BookKind
from services.books.scope import Scope
from services.errors import Refusal
from services.reasons import Reason
from services.scenes.scenes import Scene
from services.search.hits import Hit
from services.search.literal import FileMatches
from services.search.requests import MOST_HITS, HitGroup, HitOrder, LiteralQuery, Question
from services.text.characters import HAN_RUN, Utf16
from services.text.html import BookFiles, LinkResolver, links_to_files
from services.text.sketches import Occurrence
from services.text.spellings import unquoted
from services.text.structure import Block

pages = Pages()

LITERAL_OPTIONS = (
    *("allWords", "excluding", "mentions", "whole", "case", "exact", "loose"),
    *("alternatives", "fuzzy", "structured"),
)
OPTIONS = (
    "history",
    "precise",
    "beforePath",
    "fromPath",
    "throughPath",
    "withName",
    *LITERAL_OPTIONS,
)
SEARCH_FIELDS = "query", "by", "auto", "book", *OPTIONS
# How long a search's idempotency key is accepted. The credit ledger may forget an older key.
KEY_SECONDS = 23 * 3600
HITS_A_PAGE = 10
SIMILAR_HITS = 10
# The longest queries that may be taken for a name, in words. Two Han characters count as a word.
LONGEST_NAME, LONGEST_FULL_NAME = 2, 5
# The URL parameters for a character's arc: the best hit of each chapter, in reading order.
ARC_QUERY = f"by_file=on&in_order=on&hits={MOST_HITS}"

# Maps a hit's id to its whole scene, the part of the scene that is shown, and that part's
# paragraphs.
ShownScenes = dict[int, tuple[Scene, Scene, list[Block]]]


@pages.get("/teams/{team}")
async def search_page(context: Context) -> Response:
    asked, answer, result, found, offer = context.query, None, None, None, 0
    caller, deadline = context.caller, context.deadline
    try:
        scope = _scope(context, asked)
        if asked["query"] and asked["by"] == "words":
            query = _literal_query(context, scope)
            found = await context.services.literal.find_nearest(caller, query, deadline)
            if not (found.count or found.left_out or query.mentions):
                offer = await _count_loosely(context, found.query)
        elif _has_signed_key(context) and asked["by"] == "answer":
            answer = await context.services.answers.ask(caller, _question(context, scope), deadline)
        elif _has_signed_key(context):
            result = await context.services.semantic.ask(
                caller, _question(context, scope), deadline
            )
    except Refusal as refusal:
        context.refusal, context.form = refusal, asked
    # The team is loaded after the search, so that the page shows the new balance.
    team = (await context.joined_team()).team
    books = await context.whole_list(context.services.library.book_pages, team.id)
    hits = list(answer.sources or answer.nearest) if answer else result.hits if result else []
    file_ids = [hit.file_id for hit in hits]
    file_ids += [file.file_id for file in found.files if file.matches] if found else []
    scenes, has_a_book = await _scenes(context, hits), asked["book"] in [one.id for one in books]
    names = (
        await context.whole_list(context.services.names.pages, asked["book"]) if has_a_book else []
    )
    chapters = await context.services.files.in_order(caller, asked["book"]) if has_a_book else []
    await context.load_titles([*file_ids, *(one.file_id for one in chapters)])
    # Show a hit's position in its book, except in a knowledge base, which is not read in order.
    in_books = {one.id for one in books if one.kind is not BookKind.KNOWLEDGE}
    in_books &= {hit.book_id for hit in hits} | {
        one.book_id for one in (found.files if found else ()) if one.matches
    }
    may_have_more = result and len(hits) == _hits_wanted(context) < MOST_HITS
    return context.render(
        "search",
        offer=offer,
        most_hits=MOST_HITS,
        days_kept=await context.services.gaps.days_kept_by(context.caller, team.id),
        labels=await context.services.labels.of_files(context.caller, file_ids),
        books={book.id: book for book in books},
        titles=[(book.id, book.title) for book in books],
        answer=answer,
        result=answer.found if answer else result,
        hits=hits,
        found=found,
        link=_hit_url,
        matched=_matched_text,
        earlier_link=await _earlier_links(context, found.files if found else []),
        chapters=[(one.path, _chapter_label(context, one)) for one in chapters],
        options=OPTIONS,
        names=sorted(name.name for name in names),
        extents=await context.services.statistics.extents(caller, in_books) if in_books else {},
        scenes=scenes,
        links=await _links(context, hits, scenes),
        more_hits=len(hits) + HITS_A_PAGE if may_have_more else None,
    )


def _scope(context: Context, asked: Fields) -> Scope:
    """Build the search scope from the form. A team-wide search ignores path and name filters."""
    if not asked["book"]:
        return Scope(team_id=context["team"])
    part = (
        asked[name].strip() or None
        for name in ("beforePath", "fromPath", "throughPath", "withName")
    )
    return Scope(asked["book"], None, (), None, (), *part)


def _chapter_label(context: Context, file: FileVersion) -> str:
    title = context.titles.get(file.file_id)
    return f"{title[:60]} ({file.path})" if title else file.path


def _hit_url(book_id: str, file_id: str, paragraph: int, commit: str | int, mark: str) -> str:
    marked = {"from": str(commit), "mark": mark[:LONGEST_MARK]}
    return reader_url(book_id, file_id, paragraph, **marked)


async def _earlier_links(
    context: Context, files: list[FileMatches]
) -> Callable[[FileMatches, Occurrence], str]:
    """Return a function that builds the URL of a match in text that was since changed or deleted.

    The URL opens the file at the last commit that contained the text.
    """
    keys = [(file.book_id, file.since) for file in files if file.matches and not file.current]
    commits = await context.services.library.commits(context.caller, keys) if keys else {}

    def link(file: FileMatches, at: Occurrence) -> str:
        commit, mark = commits.get((file.book_id, file.since)), _matched_text(at)[:LONGEST_MARK]
        where = {"commit": commit.id if commit else "", "mark": mark}
        return reader_url(file.book_id, file.file_id, at.paragraph, **where)

    return link


def _matched_text(occurrence: Occurrence) -> str:
    index = Utf16(occurrence.text).index
    return occurrence.text[index(occurrence.start) : index(occurrence.end)]


def _hits_wanted(context: Context) -> int:
    return min(context.query.number("hits") or HITS_A_PAGE, MOST_HITS)


async def _links(context: Context, hits: list[Hit], scenes: ShownScenes) -> dict[int, LinkResolver]:
    """Return, by hit id, the `LinkResolver` for the hit's text and its scene.

    The other hits in each hit's group are included.
    """
    linking = set[str]()
    for hit in hits:
        blocks = [one.block for one in (hit, *hit.others)]
        blocks += scenes[hit.id][2] if hit.id in scenes else []
        if any(links_to_files(block.elements) for block in blocks):
            linking.add(hit.book_id)
    files = await context.services.paragraphs.link_targets(context.caller, linking)
    return {
        one.id: LinkResolver(
            files.get(one.book_id) or BookFiles(one.book_id, {}),
            *(one.file_id, one.path, None if one.current else one.commit_id),
        )
        for hit in hits
        for one in (hit, *hit.others)
    }


async def _scenes(context: Context, hits: list[Hit]) -> ShownScenes:
    service = context.services.scenes
    around = await service.around(context.caller, [(hit.file_id, hit.id) for hit in hits])
    scenes = {hit: around[hit.file_id, hit.id] for hit in hits if (hit.file_id, hit.id) in around}
    parts = {hit: scene.near(hit.paragraph, PARAGRAPHS_SHOWN) for hit, scene in scenes.items()}
    texts = await service.blocks(context.caller, set(parts.values()))
    return {hit.id: (scenes[hit], part, texts[part]) for hit, part in parts.items()}


@pages.post("/teams/{team}", search_page)
async def search(context: Context) -> Response:
    typed = context.form["query"].strip()
    for link in paragraph_links(typed, context.site):
        if (link.start, link.stop) == (0, len(typed)):
            return context.redirect(link.url)
    by = "answer" if "ask" in context.form else "meaning" if "again" in context.form else ""
    is_auto = context.form["by"] == "auto"
    by = by or (await _choose_search(context, typed) if is_auto else context.form["by"])
    chosen = {"by": by, "auto": "on" if is_auto else ""}
    asked = Fields(QueryParams({**dict(context.form.pairs()), **chosen}))
    query = _search_query(asked)
    if by != "words":
        key = f"{int(time.time())}-{secrets.token_hex(8)}"
        signature = context.signature(_message_to_sign(context, asked, key))
        query += "&" + urlencode({"key": key, "signed": signature})
        query += f"&{ARC_QUERY}" if context.form["arc"] else ""
    return context.redirect(f"?{query}")


async def _choose_search(context: Context, typed: str) -> str:
    """Choose the search mode for a query: "words" (literal) or "meaning" (semantic).

    The search is literal if the query is in quotation marks, if it looks like a name and occurs in
    the books, if a literal-search option is set, or if the team has too few credits.
    """
    team, price = (await context.joined_team()).team, context.services.semantic.prices.search
    if (
        unquoted(typed)
        or team.credit_balance < price
        or any(map(context.form.__getitem__, LITERAL_OPTIONS))
    ):
        return "words"
    size = len(HAN_RUN.sub(" ", typed).split()) + sum(map(len, HAN_RUN.findall(typed))) / 2
    words = typed.split() or [""]
    is_full_name = size <= LONGEST_FULL_NAME and words[0].istitle() and words[-1].istitle()
    if (
        (size > LONGEST_NAME and not is_full_name)
        or typed.endswith(("?", "？"))
        or "precise" in context.form
    ):
        return "meaning"
    scope, history = _scope(context, context.form), "history" in context.form
    query = LiteralQuery(scope, typed, 1, whole_word=True, history=history)
    found = await context.services.literal.find(context.caller, query, context.deadline)
    return "words" if found.count else "meaning"


def _search_query(fields: Fields) -> str:
    return urlencode({name: fields[name] for name in SEARCH_FIELDS if fields[name]})


def _message_to_sign(context: Context, fields: Fields, key: str) -> str:
    return f"{context['team']} {_search_query(fields)} {key}"


def _has_signed_key(context: Context) -> bool:
    """Return whether the URL has a recent idempotency key that was signed for this browser.

    Only such a URL may spend credits.
    """
    key = context.query["key"]
    return (
        context.has_signed(_message_to_sign(context, context.query, key), context.query["signed"])
        and time.time() - int(key.partition("-")[0]) < KEY_SECONDS
    )


def _question(context: Context, scope: Scope) -> Question:
    asked = context.query
    return asked.request(
        Question,
        scope=scope,
        precise="precise" in asked and asked["by"] != "answer",
        rephrasings=(),
        limit=_hits_wanted(context),
        order=HitOrder.READING if asked["in_order"] else HitOrder.RELEVANCE,
        group_by=HitGroup.FILE if asked["by_file"] else HitGroup.SCENE,
    )


def _literal_query(context: Context, scope: Scope) -> LiteralQuery:
    text = context.query["query"].strip()  # Phone keyboards often add a trailing space.
    limit = context.page.size(context.services.limits)
    return context.query.request(LiteralQuery, scope=scope, text=text, limit=limit)


async def _count_loosely(context: Context, query: LiteralQuery) -> int:
    """Count the matches that `query` would have with `loose` on, to suggest when it found none."""
    if query.loose:
        return 0
    wider = replace(query, limit=1, exact=False, loose=True)
    return (await context.services.literal.find(context.caller, wider, context.deadline)).count


@pages.get("/books/{book}/echoes")
async def echoes_page(context: Context) -> Response:
    services, asked, book, page = context.services, context.query, await context.book(), None
    try:
        first, last = (asked[end].strip() or None for end in ("fromPath", "throughPath"))
        scope = Scope(book.id, from_path=first, through_path=last)
        page = await services.echoes.page(context.caller, scope, context.page, context.deadline)
    except Refusal as refusal:
        context.refusal, context.form = refusal, asked
    index = await services.indexes.status(context.caller, book.id)
    return context.render("echoes", book=book, page=page, index=index)


@pages.get("/books/{book}/files/{file}/similar")
async def similar_page(context: Context) -> Response:
    book, version, found = await context.book(), await context.file(), None
    commit, paragraph = context.query.number("from"), context.query.number("at") or 1
    file_id = f"{version.file_id}:{commit}" if commit else version.file_id
    try:
        found = await context.services.echoes.similar(
            context.caller, file_id, paragraph, SIMILAR_HITS
        )
    except Refusal as refusal:
        if refusal.why.reason is not Reason.NOT_INDEXED:
            raise
    return context.render("similar", book=book, found=found)
