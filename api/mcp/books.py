"""The tools about whole books."""

from typing import Annotated, Any, Literal

from pydantic import Field

from api.mcp.teams import with_mandatory_rules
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
)
from api.mcp.whole_book import echoes_reply, names_reply, suggestions_reply
from models.books import Book, BookKind
from services.commits.commits import NewBook

tools = Toolbox()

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
    books = list(map(_about, page.items.values()))
    data = {"search_price": prices.search, "precise_price": prices.precise}
    return Reply(lines, {"teams": teams, "books": books, **data}).continued(page)


@tools.add(Effect.ADDS)
async def create_book(
    call: Call,
    title: Annotated[str, Field(description="Up to 200 characters.")],
    author_name: Annotated[str | None, Field(description="As it would stand on the cover.")] = None,
    description: Annotated[str | None, Field(description="What it is about.")] = None,
    team_token: TeamToken = None,
    kind: Annotated[
        Literal["MANUSCRIPT", "KNOWLEDGE"], Field(description="KNOWLEDGE is for a team's rules.")
    ] = "MANUSCRIPT",
) -> Reply:
    """Makes an empty book. create_file then adds to it."""
    team_id = await chosen_team(call, team_token)
    new = NewBook(team_id, title, BookKind(kind), author_name, description)
    book = await call.services.commits.create_book(call.caller, new)
    return Reply([f"Created {book.id} {book.title!r}."], _about(book))


@tools.add(Effect.READS)
async def get_book(call: Call, book_token: BookToken) -> Reply:
    """A book's title, author, description, length and last commit, its index, and the rules that
    bind work on it."""
    services, caller = call.services, call.caller
    book = await services.library.book(caller, book_token)
    index = await services.indexes.status(caller, book.id)
    head = (await services.library.commits(caller, [(book.id, book.head_number)])).values()
    data = _about(book) | {
        "words": (await services.statistics.of_books(caller, [book.id]))[book.id].words,
        "commits": book.head_number,
        "last_commit": next((commit.id for commit in head), None),
        "index": f"{index.state.value}, {index.paragraphs_done} of {index.paragraphs_total} §",
    }
    lines = [f"{name}: {value}" for name, value in data.items() if value is not None]
    return await with_mandatory_rules(call, book.team_id, Reply(lines, data))


@tools.add(Effect.READS)
async def get_book_structure(call: Call, book_token: BookToken, cursor: Cursor = None) -> Reply:
    """A book's files in reading order, with their titles, tokens and word counts."""
    book = await call.services.library.book(call.caller, book_token)
    reply = await _files(call, book, cursor)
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
    """Free reports on a whole book, without its confidential files. words: words and characters,
    for the book and each file. A Chinese character is one word. names: its characters and places,
    with their aliases, their mentions by chapter and their first and last appearance.
    suggested_names: those that it does not keep yet. echoes: passages that nearly repeat."""
    if show in REPORTS:
        return await REPORTS[show](call, book_token, cursor)
    book = await call.services.library.book(call.caller, book_token)
    counts = (await call.services.statistics.of_books(call.caller, [book.id]))[book.id]
    lines, data = await _files(call, book, cursor)
    total = f"Words: {counts.words}. Characters: {counts.characters}. Commits: {book.head_number}."
    return Reply([total, *lines], {**counts._asdict(), "commits": book.head_number, **data})


async def _files(call: Call, book: Book, cursor: str | None) -> Reply:
    services, caller = call.services, call.caller
    page = (await services.files.pages(caller, [book.id], full_page(call, cursor), None))[book.id]
    versions = {(version.file_id, version.since): version for version in page.items.values()}
    counted = await services.statistics.of_versions(caller, versions)
    titles = await services.labelling.titles(caller, [file_id for file_id, _ in versions])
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
    return Reply(lines or ["The book has no files yet."], {"files": files}).continued(page)


def _about(book: Book) -> dict[str, Any]:
    return {
        "book_token": book.id,
        "team_token": book.team_id,
        "title": book.title,
        "kind": book.kind.value,
        "author_name": book.author_name,
        "description": book.description,
    }
