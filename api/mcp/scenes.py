"""The tools with which an assistant reads scenes and describes them."""

from typing import Annotated, Any

from pydantic import Field

from api.mcp.tools import BookToken, Call, Cursor, Effect, Reply, Toolbox, model_of, request_of
from services.books.citations import Citation, CitedParagraph
from services.errors import Invalid, NotFound
from services.names import NewName
from services.paging import Page, PageRequest
from services.reasons import Reason
from services.scenes.scenes import Scene
from services.scenes.synopses import NewSynopsis
from services.text.characters import unwrap
from services.text.chunks import weight

tools = Toolbox()

# The length of a reply in characters, with each Han character counted as 3.
MOST_REPLY_WEIGHT = 30_000
# The most paragraphs shown of one scene. A synopsis can define a scene of any length.
MOST_PARAGRAPHS = 100


Synopsis: Any = model_of(NewSynopsis)
Name: Any = model_of(NewName)


@tools.add(Effect.READS)
async def get_scenes(
    call: Call,
    book_token: BookToken,
    needing_synopsis: Annotated[
        bool, Field(description="Only those with no synopsis, or a stale one. False gives all.")
    ] = True,
    limit: Annotated[int, Field(description="How many, if they fit in a reply.")] = 12,
    cursor: Cursor = None,
) -> Reply:
    """Free. The next scenes of a book that need a synopsis, with their text. Describe them, store
    that with put_synopses, and call this again. Synopses let semantic_search find a scene by what
    it only implies."""
    services, caller = call.services, call.caller
    services.limits.check_page(limit, "limit")
    commit_id, page = await services.scenes.page_at_commit(
        caller, book_token, PageRequest(limit, cursor), needing_synopsis=needing_synopsis
    )
    progress = await services.auto_synopses.progress(caller, book_token)
    left = progress.scenes - progress.described
    lines = [f"Scenes that need a synopsis: {left} of {progress.scenes}. commit={commit_id}"]
    scenes: list[dict[str, Any]] = []
    for scene in page.items.values():
        shown = await scene_reply(call, scene, scene.numbers[0])
        if scenes and sum(map(weight, lines + shown.lines)) > MOST_REPLY_WEIGHT:
            page = Page.cut(page.items, len(scenes))
            break
        lines += "", *shown.lines
        scenes.append(shown.data)
    data = {
        "commit": commit_id,
        "needing_synopsis": left,
        "total": progress.scenes,
        "scenes": scenes,
    }
    return Reply(lines, data).with_cursor(page)


@tools.add(Effect.REPLACES)
async def put_synopses(
    call: Call,
    book_token: BookToken,
    synopses: Annotated[list[Synopsis] | None, Field(description="Up to 100.")] = None,
    commit: Annotated[
        str | None, Field(description="From get_scenes, in case the book has changed since.")
    ] = None,
    names: Annotated[
        list[Name] | None, Field(description="Characters and places, in place of synopses.")
    ] = None,
) -> Reply:
    """Free. Stores synopses of scenes: all of them, or none. To replace someone else's, read it
    and pass its token. The book's text is not changed. A synopsis has about 60 words in the book's
    language: who is there, by name, what happens, and what they feel.

    It also confirms a book's names, which the searches then know in all their forms."""
    if names is not None and synopses is None:
        return await _put_names(call, book_token, names)
    if synopses is None or names is not None:
        raise Invalid(Reason.SYNOPSES_OR_NAMES)
    new = [request_of(NewSynopsis, vars(one)) for one in synopses]
    await call.services.synopses.put(call.caller, book_token, new, commit)
    return Reply([f"Synopses stored: {len(new)}. get_scenes gives the next."], {"stored": len(new)})


async def _put_names(call: Call, book_id: str, names: list[Name]) -> Reply:
    entries = [request_of(NewName, vars(one)) for one in names]
    stored = await call.services.names.put(call.caller, book_id, entries)
    lines = [f"Names stored: {len(stored)}.", *(f"{one.name} [{one.id}]" for one in stored)]
    return Reply(lines, {"names": [{"name": one.name, "token": one.id} for one in stored]})


async def cited_scene(call: Call, citation: Citation) -> tuple[Scene, CitedParagraph]:
    """Return the scene that now contains a cited paragraph, and the paragraph's position."""
    now = citation.present
    scene = now and await call.services.scenes.at(call.caller, now.version.file_id, now.paragraph)
    if not (now and scene):
        raise NotFound(Reason.NO_SUCH_SCENE)
    return scene, now


async def scene_reply(call: Call, scene: Scene, paragraph: int) -> Reply:
    """Format a scene and its synopsis as a reply.

    If the scene is long, include only the part around `paragraph`.
    """
    part, synopsis = scene.near(paragraph, MOST_PARAGRAPHS), scene.synopsis
    texts = await call.services.scenes.paragraphs_in(call.caller, part)
    numbered = list(zip(part.numbers, texts, strict=False))
    lines = [f"Scene: {scene.path} §{scene.numbers[0]}–{scene.numbers[-1]} ({scene.file_id})"]
    if synopsis:
        kind = "Stale synopsis" if synopsis.stale else "Synopsis"
        lines.append(f"{kind} ({synopsis.id}): {unwrap(synopsis.text)}")
    lines += [f"§{number} {unwrap(text)}" for number, text in numbered]
    if part.numbers != scene.numbers:
        lines.append("It is long: read_passage gives the rest.")
    return Reply(
        lines,
        {
            "path": scene.path,
            "is_whole": part.numbers == scene.numbers,
            "file_token": scene.file_id,
            "first_paragraph": scene.numbers[0],
            "last_paragraph": scene.numbers[-1],
            "heading": scene.heading,
            "synopsis": synopsis.text if synopsis else None,
            "synopsis_token": synopsis.id if synopsis else None,
            "stale": bool(synopsis and synopsis.stale),
            "paragraphs": [{"paragraph": number, "text": text} for number, text in numbered],
        },
    )
