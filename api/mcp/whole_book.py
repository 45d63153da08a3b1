"""Replies about a whole book's names and echoes, for the tools that report on a book."""

from typing import Any

from api.mcp.tools import Call, Reply
from models.names import Name
from services.books.citations import citation
from services.books.scope import Scope
from services.paging import PageRequest
from services.search.hits import Hit
from services.search.mentions import Appearance, NameMentions
from services.text.characters import unwrap
from services.text.name_finding import Suggestion

NAMES, ECHOES = 40, 20  # On a page.
LONGEST_PASSAGE = 400


async def names_reply(call: Call, book_id: str, cursor: str | None) -> Reply:
    request = _request(call, NAMES, cursor)
    table = await call.services.mentions.table(call.caller, book_id, request, call.deadline)
    if not table.rows.total:
        return Reply(
            ['The book keeps no names yet. show="suggested_names" lists some.'], {"names": []}
        )
    paths = [chapter.path for chapter in table.chapters]
    lines = ["Chapters: " + ", ".join(f"{n} {path}" for n, path in enumerate(paths, 1))]
    names = list(map(_mentions, table.rows.items.values()))
    for row, one in zip(table.rows.items.values(), names, strict=True):
        lines.append(
            f"\n{_described(row.name, one['kind'])} [{row.name.id}]. Mentions: {row.total}"
        )
        if row.total:
            counts = " ".join(f"{n}:{count}" for n, count in enumerate(row.counts, 1) if count)
            lines.append(f"First {one['first']}, last {one['last']}. By chapter: {counts}")
    return Reply(lines, {"chapters": paths, "names": names}).continued(table.rows)


async def suggestions_reply(call: Call, book_id: str, cursor: str | None) -> Reply:
    page = await call.services.names.suggestions(
        call.caller, book_id, _request(call, NAMES, cursor)
    )
    lines, names = [], []
    for one in page.items.values():
        kind = "PLACE" if one.is_place else "CHARACTER"
        lines.append(f"{_described(one, kind)}. About {one.mentions} mentions.")
        names.append(_fields(one, kind) | {"mentions": one.mentions})
    advice = "These are guesses. Mend them, and store the true ones with put_synopses(names=…)."
    return Reply([advice, *lines] if lines else ["There are none."], {"names": names}).continued(
        page
    )


async def echoes_reply(call: Call, book_id: str, cursor: str | None) -> Reply:
    request = _request(call, ECHOES, cursor)
    page = await call.services.echoes.page(call.caller, Scope(book_id), request, call.deadline)
    lines = [f"Pairs of indexed passages that nearly repeat each other: {page.total}."]
    echoes = []
    for earlier, later, similarity in page.items.values():
        lines += f"\nSimilarity {similarity:.2f}", _line(earlier), _line(later)
        both = {"earlier": _passage(earlier), "later": _passage(later)}
        echoes.append(both | {"similarity": round(similarity, 4)})
    return Reply(lines, {"total_count": page.total, "echoes": echoes}).continued(page)


async def similar_reply(call: Call, file_id: str, paragraph: int, limit: int) -> Reply:
    found = await call.services.echoes.similar(call.caller, file_id, paragraph, limit)
    lines = ["\nThe passages most like it:", *map(_line, found.hits)]
    return Reply(lines, {"similar": [_passage(hit) | {"score": hit.score} for hit in found.hits]})


def _request(call: Call, most: int, cursor: str | None) -> PageRequest:
    return PageRequest(min(most, call.services.limits.max_page_items), cursor)


def _described(name: Name | Suggestion, kind: str) -> str:
    lists = {"also": name.aliases, "not": name.excluding}
    notes = [f"{label}: {', '.join(phrases)}" for label, phrases in lists.items() if phrases]
    return f"{name.name} ({'; '.join([kind, *notes])})"


def _fields(name: Name | Suggestion, kind: str) -> dict[str, Any]:
    return {"name": name.name, "kind": kind, "aliases": name.aliases, "excluding": name.excluding}


def _mentions(row: NameMentions) -> dict[str, Any]:
    about = {"token": row.name.id, "total": row.total, "counts": row.counts}
    ends = {"first": _cited(row.first), "last": _cited(row.last)}
    return _fields(row.name, row.name.kind.value) | about | ends


def _cited(found: Appearance | None) -> str | None:
    return citation(found.chapter.file_id, found.paragraph, found.chapter.since) if found else None


def _passage(hit: Hit) -> dict[str, Any]:
    text = unwrap(hit.quote) or hit.excerpt(LONGEST_PASSAGE)
    return {"citation": hit.citation, "path": hit.path, "paragraph": hit.paragraph, "text": text}


def _line(hit: Hit) -> str:
    return "{citation} {path}: {text}".format(**_passage(hit))
