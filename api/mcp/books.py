"""The tools that list, create and report on whole books."""

from typing import Annotated, Any, Literal

from pydantic import Field

from api.mcp.knowledge import with_mandatory_rules
from api.mcp.tools import (
    BookToken,
    Call,
    Cursor,
    Effect,
    Reply,
    TeamToken,
    Toolbox,
    chosen_team,
    full_page,
    request_of,
    takes,
)
from models.annotations import Name
from models.books import Book
from services.books.citations import citation
from services.books.scope import Scope
from services.commits.requests import NewBook
from services.paging import PageRequest
from services.search.hits import Hit
from services.search.mentions import Appearance, NameMentions
from services.text.characters import unwrap
from services.text.names import Suggestion

NAMES_A_PAGE, ECHOES_A_PAGE = 40, 20
LONGEST_PASSAGE = 400

tools = Toolbox()


async def names_reply(call: Call, book_id: str, cursor: str | None) -> Reply:
    request = _page_request(call, NAMES_A_PAGE, cursor)
    table = await call.services.mentions.table(call.caller, book_id, request, call.deadline)
    if not table.rows.total:
        return Reply(
            ['The book keeps no names yet. show="suggested_names" lists some.'], {"names": []}
        )
    paths = [chapter.path for chapter in table.chapters]
    lines = ["Chapters: " + ", ".join(f"{n} {path}" for n, path in enumerate(paths, 1))]
    names = list(map(_mentions_data, table.rows.items.values()))
    for row, one in zip(table.rows.items.values(), names, strict=True):
        lines.append(
            f"\n{_name_line(row.name, one['kind'])} [{row.name.id}]. Mentions: {row.total}"
        )
        if row.total:
            counts = " ".join(f"{n}:{count}" for n, count in enumerate(row.counts, 1) if count)
            lines.append(f"First {one['first']}, last {one['last']}. By chapter: {counts}")
    return Reply(lines, {"chapters": paths, "names": names}).with_cursor(table.rows)


async def suggestions_reply(call: Call, book_id: str, cursor: str | None) -> Reply:
    page = await call.services.names.suggestions(
        call.caller, book_id, _page_request(call, NAMES_A_PAGE, cursor), call.deadline
    )
    lines, names = [], []
    for one in page.items.values():
        kind = "PLACE" if one.is_place else "CHARACTER"
        lines.append(f"{_name_line(one, kind)}. About {one.mentions} mentions.")
        names.append(_name_data(one, kind) | {"mentions": one.mentions})
    advice = "These are guesses. Mend them, and store the true ones with put_synopses(names=…)."
    return Reply([advice, *lines] if lines else ["There are none."], {"names": names}).with_cursor(
        page
    )


async def echoes_reply(call: Call, book_id: str, cursor: str | None) -> Reply:
    request = _page_request(call, ECHOES_A_PAGE, cursor)
    page = await call.services.echoes.page(call.caller, Scope(book_id), request, call.deadline)
    lines = [f"Pairs of indexed passages that nearly repeat each other: {page.total}."]
    echoes = []
    for earlier, later, similarity in page.items.values():
        lines += f"\nSimilarity {similarity:.2f}", _passage_line(earlier), _passage_line(later)
        both = {"earlier": _passage_data(earlier), "later": _passage_data(later)}
        echoes.append(both | {"similarity": round(similarity, 4)})
    return Reply(lines, {"total_count": page.total, "echoes": echoes}).with_cursor(page)


async def similar_reply(call: Call, file_id: str, paragraph: int, limit: int) -> Reply:
    found = await call.services.echoes.similar(call.caller, file_id, paragraph, limit)
    lines = ["\nThe passages most like it:", *map(_passage_line, found.hits)]
    return Reply(
        lines, {"similar": [_passage_data(hit) | {"score": hit.score} for hit in found.hits]}
    )


def _page_request(call: Call, most: int, cursor: str | None) -> PageRequest:
    return PageRequest(min(most, call.services.limits.max_page_items), cursor)


def _name_line(name: Name | Suggestion, kind: str) -> str:
    """Format a character or place as one line, with its kind, aliases and excluded phrases."""
    lists = {"also": name.aliases, "not": name.excluding}
    notes = [f"{label}: {', '.join(phrases)}" for label, phrases in lists.items() if phrases]
    return f"{name.name} ({'; '.join([kind, *notes])})"


def _name_data(name: Name | Suggestion, kind: str) -> dict[str, Any]:
    return {"name": name.name, "kind": kind, "aliases": name.aliases, "excluding": name.excluding}


def _mentions_data(row: NameMentions) -> dict[str, Any]:
    about = {"token": row.name.id, "total": row.total, "counts": row.counts}
    ends = {"first": _citation_of(row.first), "last": _citation_of(row.last)}
    return _name_data(row.name, row.name.kind.value) | about | ends


def _citation_of(found: Appearance | None) -> str | None:
    return citation(found.chapter.file_id, found.paragraph, found.chapter.since) if found else None


def _passage_data(hit: Hit) -> dict[str, Any]:
    text = unwrap(hit.quote) or hit.excerpt(LONGEST_PASSAGE)
    return {"citation": hit.citation, "path": hit.path, "paragraph": hit.paragraph, "text": text}


def _passage_line(hit: Hit) -> str:
    return "{citation} {path}: {text}".format(**_passage_data(hit))


REPORTS = {"names": names_reply, "suggested_names": suggestions_reply, "echoes": echoes_reply}


@tools.add(Effect.READS)
async def list_books(call: Call, cursor: Cursor = None) -> Reply:
    """Lists your teams, with your role and their credits, and the books in them, with the tokens
    that the other tools take. It also gives the price of a search."""
    joined = await call.services.teams.mine(call.caller, full_page(call))
    page = await call.services.library.every_book(call.caller, full_page(call, cursor))
    teams = [
        {"team_token": one.team.id, "name": one.team.name, "credits": one.team.credit_balance}
        | {"role": one.permissions.role.name}
        for one in joined.items.values()
    ]
    lines = [
        "Team {team_token} {name!r} ({role}), credits: {credits}".format(**one) for one in teams
    ]
    prices = call.services.semantic.prices
    lines.append(f"Credits for a search by meaning: {prices.search}. If precise: {prices.precise}.")
    for book in page.items.values():
        where = f", in {book.team_id}" if len(teams) > 1 else ""
        lines.append(f"{book.id} {book.title!r} ({book.kind.value}{where})")
    if not page.items:
        lines.append("There are no books yet. create_book makes one.")
    books = list(map(_book_data, page.items.values()))
    data = {"search_price": prices.search, "precise_price": prices.precise}
    return Reply(lines, {"teams": teams, "books": books, **data}).with_cursor(page)


@tools.add(Effect.ADDS)
@takes(NewBook)
async def create_book(
    call: Call,
    team_token: TeamToken = None,
    kind: Annotated[
        Literal["MANUSCRIPT", "KNOWLEDGE"], Field(description="KNOWLEDGE is for a team's rules.")
    ] = "MANUSCRIPT",
    **given: Any,
) -> Reply:
    """Makes an empty book. create_file then adds to it."""
    new = request_of(
        NewBook, given | {"team_token": await chosen_team(call, team_token), "kind": kind}
    )
    book = await call.services.commits.create_book(call.caller, new)
    return Reply([f"Created {book.id} {book.title!r}."], _book_data(book))


@tools.add(Effect.READS)
async def get_book(call: Call, book_token: BookToken) -> Reply:
    """A book's title, author, description, length and last commit, its index, and the rules that
    bind work on it."""
    services, caller = call.services, call.caller
    book = await services.library.book(caller, book_token)
    index = await services.indexes.status(caller, book.id)
    head = await services.library.head(caller, book)
    data = _book_data(book) | {
        "words": (await services.statistics.of_book(caller, book.id)).words,
        "commits": book.head_number,
        "last_commit": head.id if head else None,
        "index": f"{index.state.value}, {index.paragraphs_done} of {index.paragraphs_total} §",
    }
    lines = [f"{name}: {value}" for name, value in data.items() if value is not None]
    return await with_mandatory_rules(call, book.team_id, Reply(lines, data))


@tools.add(Effect.READS)
async def get_book_structure(call: Call, book_token: BookToken, cursor: Cursor = None) -> Reply:
    """A book's files in reading order, with their titles, tokens and word counts."""
    book = await call.services.library.book(call.caller, book_token)
    reply = await _files_reply(call, book, cursor)
    return reply if cursor else await with_mandatory_rules(call, book.team_id, reply)


@tools.add(Effect.READS)
async def get_writing_stats(
    call: Call,
    book_token: BookToken,
    cursor: Cursor = None,
    show: Annotated[
        Literal["words", "names", "suggested_names", "echoes"], Field(description="Which report.")
    ] = "words",
) -> Reply:
    """Free reports on a whole book, without its confidential files. show picks the report.
    words: word and character counts, for the book and each file. A Chinese character is one word.
    names: the people and places that the book keeps, with aliases, mentions by chapter, and first
    and last appearance. suggested_names: likely names in the text that are not kept yet. echoes:
    passages that nearly repeat."""
    if show in REPORTS:
        return await REPORTS[show](call, book_token, cursor)
    book = await call.services.library.book(call.caller, book_token)
    counts = await call.services.statistics.of_book(call.caller, book.id)
    lines, data = await _files_reply(call, book, cursor)
    total = f"Words: {counts.words}. Characters: {counts.characters}. Commits: {book.head_number}."
    return Reply([total, *lines], {**counts._asdict(), "commits": book.head_number, **data})


async def _files_reply(call: Call, book: Book, cursor: str | None) -> Reply:
    services, caller = call.services, call.caller
    page = await services.files.page(caller, book.id, full_page(call, cursor), None)
    versions = {(version.file_id, version.since): version for version in page.items.values()}
    counted = await services.statistics.of_versions(caller, versions)
    titles = await services.labels.titles(caller, [file_id for file_id, _ in versions])
    lines, files = [], []
    for key, version in versions.items():
        words = counted[key].words if key in counted else None
        size = "confidential" if words is None else f"words: {words}"
        title = titles.get(version.file_id)
        lines.append(f"{version.path} ({version.file_id}, {size}) {title or ''}".rstrip())
        files.append(
            {"path": version.path, "file_token": version.file_id, "title": title}
            | {"words": words, "confidential": words is None}
        )
    return Reply(lines or ["The book has no files yet."], {"files": files}).with_cursor(page)


def _book_data(book: Book) -> dict[str, Any]:
    return {
        "book_token": book.id,
        "team_token": book.team_id,
        "title": book.title,
        "kind": book.kind.value,
        "author_name": book.author_name,
        "description": book.description,
    }
