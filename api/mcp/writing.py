"""The tools that change files, each in one commit."""

from typing import Annotated, Any

from pydantic import Field

from api.mcp.tools import (
    Call,
    Cursor,
    Effect,
    FilePath,
    Reply,
    Toolbox,
    model_of,
    request_of,
    takes,
)
from models.books import Commit
from services.books.citations import citation
from services.commits.changes import Change
from services.commits.requests import ReplaceRequest, StringEdit, WriteRequest
from services.commits.string_edits import Applied
from services.paging import PageRequest
from services.text.characters import unwrap
from services.text.replacing import NearMiss

tools = Toolbox()

Content = Annotated[str, Field(description="The file's whole text.")]

Edit: Any = model_of(StringEdit)

LONGEST_SHOWN = 300
NEAR_MISSES = {
    NearMiss.IN_A_WORD: "inside a longer word",
    NearMiss.OTHER_CASE: "in another letter case",
    NearMiss.OTHER_ACCENTS: "with other accents or script",
    NearMiss.IN_AN_ADDRESS: "in a link's address",
    NearMiss.FORMATTING: "with other punctuation or markup",
    NearMiss.EXCLUDED: "inside an excluded phrase",
}


@tools.add(Effect.ADDS)
@takes(WriteRequest, omit=("base_commit", "merge"))
async def create_file(call: Call, path: FilePath, content: Content = "", **given: Any) -> Reply:
    """Adds a file, with any folders in its path. It refuses to replace one."""
    write = request_of(WriteRequest, given)
    return commit_reply(
        await call.services.operations.create(call.caller, write, Change(path, content))
    )


@tools.add(Effect.REPLACES)
@takes(WriteRequest)
async def write_file(call: Call, path: FilePath, content: Content, **given: Any) -> Reply:
    """Replaces a file's whole text. Of a long file, read every page first, and send them all.
    For a part of it, use edit_file."""
    write = request_of(WriteRequest, given)
    return commit_reply(await call.services.operations.rewrite(call.caller, write, path, content))


@tools.add(Effect.ADDS)
@takes(WriteRequest, omit=["merge"])
async def append_to_file(
    call: Call,
    path: FilePath,
    content: Annotated[str, Field(description="Added exactly. A blank line starts a paragraph.")],
    **given: Any,
) -> Reply:
    """Adds text to the end of a file."""
    write = request_of(WriteRequest, given)
    return commit_reply(await call.services.operations.append(call.caller, write, path, content))


@tools.add(Effect.REPLACES)
@takes(WriteRequest, omit=["merge"])
async def delete_file(call: Call, path: FilePath, **given: Any) -> Reply:
    """Deletes a file. The book's history keeps it."""
    return await _commit(call, given, Change(path, delete=True), f"Delete {path}")


@tools.add(Effect.ADDS)
@takes(WriteRequest, omit=["merge"])
async def move_file(
    call: Call,
    path: FilePath,
    new_path: Annotated[str, Field(description="Where it goes. No file may be there.")],
    **given: Any,
) -> Reply:
    """Moves or renames a file. Its citations and comments follow it."""
    return await _commit(call, given, Change(path, new_path=new_path), f"Move {path}")


async def _commit(call: Call, given: dict[str, Any], change: Change, message: str) -> Reply:
    write = request_of(WriteRequest, given, message=given["commit_message"] or message)
    return commit_reply(await call.services.commits.commit(call.caller, write, [change]))


def commit_reply(commit: Commit) -> Reply:
    """Return the reply that reports a new commit.

    The reply does not offer the commit as the next `base_commit`, since the commit may include
    other people's edits that the assistant has not read.
    """
    return Reply(
        [f"Done, in commit {commit.id}: {commit.message}"],
        {"commit": commit.id, "commit_message": commit.message},
    )


@tools.add(Effect.REPLACES)
@takes(WriteRequest, StringEdit)
async def edit_file(call: Call, **given: Any) -> Reply:
    """Replaces a string in one file, and shows the change. If the string occurs more than once,
    give its paragraph or quote more around it."""
    return await _apply_edits(
        call, request_of(WriteRequest, given), [request_of(StringEdit, given)]
    )


@tools.add(Effect.REPLACES)
@takes(WriteRequest)
async def edit_files(
    call: Call,
    edits: Annotated[
        list[Edit], Field(description="Up to 100. Each sees what those before it did.")
    ],
    **given: Any,
) -> Reply:
    """Several of edit_file's edits, in any files, as one commit. If one fails, none is made."""
    wanted = [request_of(StringEdit, vars(one)) for one in edits]
    return await _apply_edits(call, request_of(WriteRequest, given), wanted)


@tools.add(Effect.REPLACES)
@takes(ReplaceRequest, omit=["merge"], preview=True)
async def find_and_replace(call: Call, cursor: Cursor = None, **given: Any) -> Reply:
    """Replaces a word or phrase throughout a book, in one commit, as when a character is renamed.
    It previews by default: read that, then call again with preview=false and its base_commit."""
    request = request_of(
        ReplaceRequest, given, skip=[key.removeprefix("#") for key in given["skip"] or ()]
    )
    preview, replacement = request.preview, request.substitution.replacement
    done = await call.services.replacing.replace(call.caller, request, call.deadline)
    data: dict[str, Any] = {"count": done.count, "skipped": done.skipped}
    lines = [
        f"{'To replace' if preview else 'Replaced'}: {done.count}, in files: {len(done.files)}."
    ]
    if preview and done.base:
        data["base_commit"] = done.base.id
        lines.append(f"To make these changes, pass preview=false and base_commit={done.base.id}")
    near = {kind: done.near_misses[kind] for kind in NearMiss if done.near_misses[kind]}
    data["near_misses"] = {kind.name.lower(): count for kind, count in near.items()}
    if near:
        kinds = ", ".join(f"{count} {NEAR_MISSES[kind]}" for kind, count in near.items())
        lines.append(f"Near misses, left as they are: {kinds}. search_content shows them.")
    if done.skipped:
        lines.append(f"Left alone for being confidential: {', '.join(done.skipped)}")
    data |= {"applied": bool(done.commit), "message": "\n".join(lines)}
    if not preview:
        return Reply(lines, data | {"commit": done.commit and done.commit.id})
    page = await done.page(PageRequest(after=cursor), call.services.limits)
    changes = [
        f"{version.path} {citation(version.file_id, spot.paragraph, version.since)} "
        + unwrap(f"{spot.before}⟦{spot.found}⟧{spot.after}")
        + ("" if spot.replacement == replacement else f" (becomes {_shorten(spot.replacement)!r})")
        + f" #{one.id}"
        for one in page.items.values()
        for version, spot in [one]
    ]
    return Reply([*lines, *changes], {**data, "changes": changes}).with_cursor(page)


async def _apply_edits(call: Call, write: WriteRequest, edits: list[StringEdit]) -> Reply:
    commit, applied = await call.services.string_edits.apply(
        call.caller, write, edits, call.deadline
    )
    lines, data = commit_reply(commit)
    for one in applied:
        lines.append(f"{one.version.path}: changed {one.count}. {_matches_left(one)}")
        lines += [f"  {change}" for change in _change_lines(one)]
    return Reply(lines, {**data, "edits": list(map(_edit_data, applied))})


def _change_lines(one: Applied) -> list[str]:
    new = f"{{+{_shorten(one.edit.new)}+}}"
    return [
        f"§{at.paragraph} {unwrap(f'{at.before}[-{_shorten(at.found)}-]{new}{at.after}')}"
        for at in one.places
    ]


def _matches_left(one: Applied) -> str:
    where = ", ".join(f"§{number}" for number in one.paragraphs_left)
    return (
        f"Other matches left as they were: {one.left}, in {where}."
        if one.left
        else "No other match."
    )


def _shorten(text: str) -> str:
    return text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}…"


def _edit_data(one: Applied) -> dict[str, Any]:
    return {
        "path": one.version.path,
        "changed": one.count,
        "paragraphs": [place.paragraph for place in one.places],
        "changes": _change_lines(one),
        "matches_left": one.left,
        "paragraphs_left": one.paragraphs_left,
    }
