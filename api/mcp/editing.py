"""The tools that replace strings, and say what they did."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from api.mcp.tools import STRICT, BookToken, Call, Cursor, Effect, FilePath, Reply, Toolbox
from api.mcp.writing import Base, Merge, Message, committed
from services.books.citations import citation
from services.commits.operations import Intent
from services.commits.string_edits import Applied, StringEdit
from services.paging import PageRequest
from services.text.characters import unwrap
from services.text.replacing import NearMiss, Substitution

tools = Toolbox()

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
    return await _apply(call, Intent(book_token, commit_message, base_commit, merge), [edit])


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
    return await _apply(call, Intent(book_token, commit_message, base_commit, merge), wanted)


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
    intent = Intent(book_token, commit_message, base_commit)
    more = [(pair.find, pair.replacement) for pair in pairs or ()], excluding or ()
    wanted = Substitution(
        find, replacement, whole_word, match_case, alternatives or (), exact, *more
    )
    keys = [key.removeprefix("#") for key in skip or ()]
    done = await call.services.replacing.replace(
        call.caller, intent, wanted, call.deadline, preview=preview, name=name, skip=keys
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


async def _apply(call: Call, intent: Intent, edits: list[StringEdit]) -> Reply:
    commit, applied = await call.services.string_edits.apply(
        call.caller, intent, edits, call.deadline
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
