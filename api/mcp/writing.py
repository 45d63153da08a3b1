"""The tools that make commits.

The tools that replace strings, and say what they did.
"""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from api.mcp.tools import STRICT, BookToken, Call, Cursor, Effect, FilePath, Reply, Toolbox
from models.books import Commit
from services.books.citations import citation
from services.commits.changes import Change
from services.commits.operations import WriteRequest
from services.commits.string_edits import Applied, StringEdit
from services.paging import PageRequest
from services.text.characters import unwrap
from services.text.replacing import NearMiss, Substitution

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
    write = WriteRequest(book_token, commit_message)
    commit = await call.services.operations.create(call.caller, write, Change(path, content))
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
    write = WriteRequest(book_token, commit_message, base_commit, merge)
    return committed(await call.services.operations.rewrite(call.caller, write, path, content))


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
    write = WriteRequest(book_token, commit_message, base_commit)
    commit = await call.services.operations.append(call.caller, write, path, content)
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
    write = WriteRequest(book_token, commit_message, base_commit)
    return await _commit(call, write, Change(path, delete=True), f"Delete {path}")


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
    write = WriteRequest(book_token, commit_message, base_commit)
    return await _commit(call, write, Change(path, new_path=new_path), f"Move {path}")


async def _commit(call: Call, write: WriteRequest, change: Change, otherwise: str) -> Reply:
    message = write.message or otherwise
    return committed(
        await call.services.commits.commit(
            call.caller, write.book_id, message, [change], write.base_commit_id
        )
    )


def committed(commit: Commit) -> Reply:
    """Not named a base commit: it may cover edits by the author that the assistant has not read."""
    return Reply(
        [f"Done, in commit {commit.id}: {commit.message}"],
        {"commit": commit.id, "commit_message": commit.message},
    )


LONGEST_SHOWN = 300
NEAR_MISSES = {
    NearMiss.IN_A_WORD: "inside a longer word",
    NearMiss.OTHER_CASE: "in another letter case",
    NearMiss.OTHER_ACCENTS: "with other accents or script",
    NearMiss.IN_AN_ADDRESS: "in a link's address",
    NearMiss.FORMATTING: "with other punctuation or markup",
    NearMiss.EXCLUDED: "inside an excluded phrase",
}

Old = Annotated[str, Field(description="As read_file or a search gives it.")]
New = Annotated[str, Field(description="Taken literally. Empty to delete.")]
Everywhere = Annotated[bool, Field(description="Otherwise, two matches are refused.")]
Paragraph = Annotated[int | None, Field(description="Only in this §.")]


class Edit(BaseModel):
    model_config = STRICT

    path: FilePath
    old_string: Old
    new_string: New
    replace_all: Everywhere = False
    paragraph: Paragraph = None


class Pair(BaseModel):
    model_config = ConfigDict(extra="forbid")

    find: Annotated[str, Field(description="A word or phrase.")]
    replacement: Annotated[str, Field(description="What takes its place.")]


@tools.add(Effect.REPLACES)
async def edit_file(
    call: Call,
    book_token: BookToken,
    path: FilePath,
    old_string: Old,
    new_string: New,
    replace_all: Everywhere = False,
    paragraph: Paragraph = None,
    commit_message: Message = None,
    base_commit: Base = None,
    merge: Merge = False,
) -> Reply:
    """Replaces a string in one file, and shows the change. If the string occurs more than once,
    give its paragraph or quote more around it."""
    edit = StringEdit(path, old_string, new_string, replace_all, paragraph)
    return await _apply(call, WriteRequest(book_token, commit_message, base_commit, merge), [edit])


@tools.add(Effect.REPLACES)
async def edit_files(
    call: Call,
    book_token: BookToken,
    edits: Annotated[
        list[Edit], Field(description="Up to 100. Each sees what those before it did.")
    ],
    commit_message: Message = None,
    base_commit: Base = None,
    merge: Merge = False,
) -> Reply:
    """Several of edit_file's edits, in any files, as one commit. If one fails, none is made."""
    wanted = [
        StringEdit(one.path, one.old_string, one.new_string, one.replace_all, one.paragraph)
        for one in edits
    ]
    return await _apply(call, WriteRequest(book_token, commit_message, base_commit, merge), wanted)


@tools.add(Effect.REPLACES)
async def find_and_replace(
    call: Call,
    book_token: BookToken,
    find: Annotated[str, Field(description="A word or phrase. No wildcards.")],
    replacement: Annotated[str, Field(description="It takes the capitals of what it replaces.")],
    whole_word: Annotated[bool, Field(description="Not inside a longer word.")] = True,
    match_case: Annotated[
        bool, Field(description="Only in this case, in capitals, or starting a sentence.")
    ] = True,
    preview: Annotated[bool, Field(description="False makes the changes.")] = True,
    base_commit: Annotated[
        str | None, Field(description="The preview's, so that only what it showed is changed.")
    ] = None,
    commit_message: Message = None,
    cursor: Cursor = None,
    alternatives: Annotated[
        list[str] | None, Field(description="More spellings, to replace likewise.")
    ] = None,
    exact: Annotated[
        bool, Field(description="Only these very characters, in links' addresses too.")
    ] = False,
    pairs: Annotated[
        list[Pair] | None, Field(description="More phrases, each with its own replacement.")
    ] = None,
    excluding: Annotated[list[str] | None, Field(description="Not inside these phrases.")] = None,
    name: Annotated[
        str | None,
        Field(description="Renames this one of the book's names. Give each form in pairs."),
    ] = None,
    skip: Annotated[
        list[str] | None, Field(description="Occurrences to leave, by the preview's #keys.")
    ] = None,
) -> Reply:
    """Replaces a word or phrase throughout a book, in one commit, as when a character is renamed.
    It previews by default: read that, then call again with preview=false and its base_commit."""
    write = WriteRequest(book_token, commit_message, base_commit)
    more = [(pair.find, pair.replacement) for pair in pairs or ()], excluding or ()
    wanted = Substitution(
        find, replacement, whole_word, match_case, alternatives or (), exact, *more
    )
    keys = [key.removeprefix("#") for key in skip or ()]
    done = await call.services.replacing.replace(
        call.caller, write, wanted, call.deadline, preview=preview, name=name, skip=keys
    )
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
        + ("" if spot.replacement == replacement else f" (becomes {_cut(spot.replacement)!r})")
        + f" #{one.id}"
        for one in page.items.values()
        for version, spot in [one]
    ]
    return Reply([*lines, *changes], {**data, "changes": changes}).continued(page)


async def _apply(call: Call, write: WriteRequest, edits: list[StringEdit]) -> Reply:
    commit, applied = await call.services.string_edits.apply(
        call.caller, write, edits, call.deadline
    )
    lines, data = committed(commit)
    for one in applied:
        lines.append(f"{one.version.path}: changed {one.count}. {_left(one)}")
        lines += [f"  {change}" for change in _changes(one)]
    return Reply(lines, {**data, "edits": list(map(_about, applied))})


def _changes(one: Applied) -> list[str]:
    new = f"{{+{_cut(one.edit.new)}+}}"
    return [
        f"§{at.paragraph} {unwrap(f'{at.before}[-{_cut(at.found)}-]{new}{at.after}')}"
        for at in one.places
    ]


def _left(one: Applied) -> str:
    where = ", ".join(f"§{number}" for number in one.paragraphs_left)
    return (
        f"Other matches left as they were: {one.left}, in {where}."
        if one.left
        else "No other match."
    )


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}…"


def _about(one: Applied) -> dict[str, Any]:
    return {
        "path": one.version.path,
        "changed": one.count,
        "paragraphs": [place.paragraph for place in one.places],
        "changes": _changes(one),
        "matches_left": one.left,
        "paragraphs_left": one.paragraphs_left,
    }
