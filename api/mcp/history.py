"""The tools that list a book's commits, show what they changed, and undo one."""

import asyncio
from typing import Annotated, Any

from pydantic import Field

from api.mcp.tools import BookToken, Call, Cursor, Effect, Reply, Toolbox, request_of, takes
from api.mcp.writing import commit_reply
from services.books.files import no_such_file
from services.books.history import FileChange
from services.commits.requests import UndoRequest
from services.paging import Page, PageRequest
from services.text.alignment import ChangeKind, ParagraphChange
from services.text.characters import unwrap

tools = Toolbox()

FILES_A_PAGE = 10
# A diff shortens a long run of text to this many characters at each end.
KEPT_OF_UNCHANGED, KEPT_OF_CHANGED = 60, 1000
DIFF_MARKERS = {ChangeKind.ADDED: "{{+{}+}}", ChangeKind.REMOVED: "[-{}-]"}

OnlyFile = Annotated[str | None, Field(description="Only this file, by its present path.")]


@tools.add(Effect.READS)
async def list_commits(
    call: Call, book_token: BookToken, path: OnlyFile = None, cursor: Cursor = None
) -> Reply:
    """A book's history, or one file's, newest first: who changed it, when, and with which token."""
    services, caller, request = call.services, call.caller, PageRequest(after=cursor)
    book = await services.library.book(caller, book_token)
    if file_id := await _file_id(call, book.id, path):
        page = await services.history.commits_of_file(caller, file_id, request)
    else:
        page = await services.library.commit_page(caller, book.id, request)
    users = await services.users.by_id(caller, {one.author_id for one in page.items.values()})
    lines, commits = [], []
    for one in page.items.values():
        author = users[one.author_id].email if one.author_id in users else None
        by = f"{author} through {one.through!r}" if one.through else author
        lines.append(
            f"{one.id} #{one.number} {one.created_at:%F %R} {by}: {unwrap(one.message[:300])}"
        )
        commits.append(
            {"commit": one.id, "number": one.number, "time": one.created_at.isoformat()}
            | {"author": author, "through": one.through, "message": one.message}
        )
    return Reply(lines or ["The book has no commits."], {"commits": commits}).with_cursor(page)


@tools.add(Effect.READS)
async def get_diff(
    call: Call,
    book_token: BookToken,
    commit: Annotated[str | None, Field(description="By default, the last.")] = None,
    since: Annotated[
        str | None, Field(description="An earlier commit. By default, the one before.")
    ] = None,
    path: OnlyFile = None,
    cursor: Cursor = None,
) -> Reply:
    """What a commit changed, paragraph by paragraph, as [-removed-] and {+added+} words."""
    history, caller = call.services.history, call.caller
    book = await call.services.library.book(caller, book_token)
    only = await _file_id(call, book.id, path)
    files = (
        PageRequest(1)
        if only
        else PageRequest(min(FILES_A_PAGE, call.services.limits.max_page_items), cursor)
    )
    page: Page[Any] = await history.changed_files(caller, book.id, since, commit, files, only)
    lines, changed = list[str](), []
    for change in list(page.items.values()):
        paragraphs = await history.changed_paragraphs(
            caller, change, PageRequest(after=only and cursor)
        )
        shown = await asyncio.to_thread(
            list, map(_diff_line, paragraphs.items.values() if paragraphs else ())
        )
        lines += _heading(change), *(shown if paragraphs else ["  It is confidential."])
        if only and paragraphs:
            page = paragraphs
        elif paragraphs and paragraphs.has_next:
            lines.append("  There is more: call again with its path.")
        changed.append(
            {"path": change.file.path, "kind": change.kind.value, "changes": shown}
            | {"confidential": not paragraphs, "has_more": bool(paragraphs and paragraphs.has_next)}
        )
    return Reply(lines or ["Nothing differs."], {"files": changed}).with_cursor(page)


@tools.add(Effect.REPLACES)
@takes(UndoRequest)
async def undo_commit(call: Call, **given: Any) -> Reply:
    """Takes back what one commit did, as a new commit, and keeps all that was done since. It
    refuses if someone has since changed the same words."""
    outcome = await call.services.restorer.undo(call.caller, request_of(UndoRequest, given))
    return (
        commit_reply(outcome.commit)
        if outcome.commit
        else Reply(["There was nothing to undo."], {"commit": None})
    )


async def _file_id(call: Call, book_id: str, path: str | None) -> str | None:
    if path is None:
        return None
    found = await call.services.files.at_path(call.caller, [book_id], path, None)
    if not found:
        raise no_such_file(path)
    return found[book_id].file_id


def _heading(change: FileChange) -> str:
    moved = f"{change.old.path} → " if change.old and change.old.path != change.file.path else ""
    return f"{moved}{change.file.path} ({change.kind.value.lower()})"


def _diff_line(change: ParagraphChange) -> str:
    parts = []
    for kind, text in change.segments():
        most = KEPT_OF_CHANGED if kind in DIFF_MARKERS else KEPT_OF_UNCHANGED
        short = text if len(text) <= 2 * most else f"{text[:most]} … {text[-most:]}"
        parts.append(DIFF_MARKERS.get(kind, "{}").format(short))
    moved = f" (moved from §{change.old_number})" if change.kind is ChangeKind.MOVED else ""
    return f"  §{change.new_number or change.old_number}{moved} {unwrap(''.join(parts))}"
