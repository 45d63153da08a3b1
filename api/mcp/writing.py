"""The tools that make commits."""

from typing import Annotated

from pydantic import Field

from api.mcp.tools import BookToken, Call, Effect, FilePath, Reply, Toolbox
from models.books import Commit
from services.commits.changes import Change
from services.commits.operations import Intent

tools = Toolbox()

Content = Annotated[str, Field(description="The file's whole text.")]
Message = Annotated[str | None, Field(description="What changed and why, for the book's history.")]
Base = Annotated[
    str | None,
    Field(description="From your last read_file of this file. Needed to replace another's text."),
]
Merge = Annotated[
    bool, Field(description="With base_commit: also keeps others' edits to other paragraphs.")
]


@tools.add(Effect.ADDS)
async def create_file(
    call: Call,
    book_token: BookToken,
    path: FilePath,
    content: Content = "",
    commit_message: Message = None,
) -> Reply:
    """Adds a file, with any folders in its path. It refuses to replace one."""
    intent = Intent(book_token, commit_message)
    commit = await call.services.operations.create(call.caller, intent, Change(path, content))
    return committed(commit)


@tools.add(Effect.REPLACES)
async def write_file(
    call: Call,
    book_token: BookToken,
    path: FilePath,
    content: Content,
    commit_message: Message = None,
    base_commit: Base = None,
    merge: Merge = False,
) -> Reply:
    """Replaces a file's whole text. Of a long file, read every page first, and send them all.
    For a part of it, use edit_file."""
    intent = Intent(book_token, commit_message, base_commit, merge)
    return committed(await call.services.operations.rewrite(call.caller, intent, path, content))


@tools.add(Effect.ADDS)
async def append_to_file(
    call: Call,
    book_token: BookToken,
    path: FilePath,
    content: Annotated[str, Field(description="Added exactly. A blank line starts a paragraph.")],
    commit_message: Message = None,
    base_commit: Base = None,
) -> Reply:
    """Adds text to the end of a file."""
    intent = Intent(book_token, commit_message, base_commit)
    commit = await call.services.operations.append(call.caller, intent, path, content)
    return committed(commit)


@tools.add(Effect.REPLACES)
async def delete_file(
    call: Call,
    book_token: BookToken,
    path: FilePath,
    commit_message: Message = None,
    base_commit: Base = None,
) -> Reply:
    """Deletes a file. The book's history keeps it."""
    intent = Intent(book_token, commit_message, base_commit)
    return await _commit(call, intent, Change(path, delete=True), f"Delete {path}")


@tools.add(Effect.ADDS)
async def move_file(
    call: Call,
    book_token: BookToken,
    path: FilePath,
    new_path: Annotated[str, Field(description="Where it goes. No file may be there.")],
    commit_message: Message = None,
    base_commit: Base = None,
) -> Reply:
    """Moves or renames a file. Its citations and comments follow it."""
    intent = Intent(book_token, commit_message, base_commit)
    return await _commit(call, intent, Change(path, new_path=new_path), f"Move {path}")


async def _commit(call: Call, intent: Intent, change: Change, otherwise: str) -> Reply:
    message = intent.message or otherwise
    return committed(
        await call.services.commits.commit(
            call.caller, intent.book_id, message, [change], intent.base_commit_id
        )
    )


def committed(commit: Commit) -> Reply:
    """Not named a base commit: it may cover edits by the author that the assistant has not read."""
    return Reply(
        [f"Done, in commit {commit.id}: {commit.message}"],
        {"commit": commit.id, "commit_message": commit.message},
    )
