"""The tools that read a file, a chapter or a cited passage."""

import asyncio
import itertools
from typing import Annotated

from pydantic import Field

from api.mcp.books import similar_reply
from api.mcp.scenes import cited_scene, scene_reply
from api.mcp.tools import BookToken, Call, Effect, FilePath, Reply, Toolbox
from services.books.citations import citation
from services.books.files import OpenFile
from services.text.chunks import Span
from services.text.layout import Layout

tools = Toolbox()

PageNumber = Annotated[int, Field(ge=1, description="Of a long file, from 1.")]
AtCommit = Annotated[str | None, Field(description="Read it as it was then. By default, now.")]


@tools.add(Effect.READS)
async def read_file(
    call: Call, book_token: BookToken, path: FilePath, page: PageNumber = 1, commit: AtCommit = None
) -> Reply:
    """A file's exact text, and the base_commit to pass when you change it. A long file comes in
    pages. To read around a search hit, read_passage is shorter."""
    file = await call.services.files.open(call.caller, book_token, path=path, commit_id=commit)
    return (await _page(call, file, page))[0]


async def _page(call: Call, file: OpenFile, page: int) -> tuple[Reply, Span]:
    """Return the reply for one page of a file, and that page's span in the file."""
    span, total = await call.services.file_pages.read(call.caller, file, page)
    header = f"{file.version.path} ({file.version.file_id}), base_commit={file.commit_id}"
    if total > 1:
        header += f", page {page} of {total}"
    if page < total:
        header += f". For the rest, call again with page={page + 1} and commit={file.commit_id}"
    content = file.content[slice(*span)]
    data = {"path": file.version.path, "file_token": file.version.file_id, "content": content}
    paging = {"base_commit": file.commit_id, "page": page, "pages": total}
    return Reply([header, "", content], data | paging), span


@tools.add(Effect.READS)
async def get_chapter(
    call: Call,
    book_token: BookToken,
    file_path: FilePath,
    page: PageNumber = 1,
    commit: AtCommit = None,
) -> Reply:
    """A chapter's text, with the § number before each paragraph, to cite it as [[§N@file]].
    The numbers are no part of the file: to change it, use read_file. get_book_structure lists the
    chapters."""
    file = await call.services.files.open(call.caller, book_token, path=file_path, commit_id=commit)
    ((header, *_), data), (start, stop) = await _page(call, file, page)
    spans = await asyncio.to_thread(lambda: Layout(file.content, file.format).spans)
    numbers = {at: number for number, (at, _) in enumerate(spans, 1) if start <= at < stop}
    text = "".join(
        f"§{numbers[at]} {file.content[at:end]}" if at in numbers else file.content[at:end]
        for at, end in itertools.pairwise(sorted({start, *numbers, stop}))
    )
    cited = citation(file.version.file_id, next(iter(numbers.values()), 1), file.version.since)
    return Reply(
        [header, f"Cite as {cited}.", "", text], data | {"numbered": text, "citation": cited}
    )


@tools.add(Effect.READS)
async def read_passage(
    call: Call,
    file_token: Annotated[str, Field(description="All that follows @ in [[§N@file]].")],
    paragraph: Annotated[int, Field(description="The N in [[§N@file]].")],
    around: Annotated[int, Field(ge=0, le=20, description="Paragraphs on each side.")] = 2,
    commit: Annotated[
        str | None, Field(description="For a citation that has no commit in it.")
    ] = None,
    similar: Annotated[
        int, Field(ge=0, le=50, description="Also lists so many of the passages most like it.")
    ] = 0,
    scene: Annotated[
        bool, Field(description="The whole scene that it is now in, with its synopsis.")
    ] = False,
) -> Reply:
    """Free. Opens a citation with the paragraphs around it. If the file has changed since, it also
    says where that paragraph is now, or that it is gone."""
    services, caller = call.services, call.caller
    found = await services.citations.follow(caller, file_token, commit, paragraph)
    if scene:
        whole, place = await cited_scene(call, found)
        return await scene_reply(call, whole, place.paragraph)
    version, near = found.cited.version, range(paragraph - around, paragraph + around + 1)
    excerpt = await services.paragraphs.of(caller, version, near)
    texts, total = {number: block.text for number, block in excerpt.blocks.items()}, excerpt.total
    now = found.present
    present = now and citation(now.version.file_id, now.paragraph, now.version.since)
    lines = [f"{version.path} in {version.book_id}, §{min(texts)}–{max(texts)} of {total}"]
    if commit or now is not found.cited:
        lines.append(f"§{paragraph} is now {present}." if present else f"§{paragraph} is now gone.")
    if now and now.text != found.cited.text:
        lines.append(f"It now reads: {now.text}\nBelow, it is as it was cited.")
    lines += [f"\n§{number} {text}" for number, text in texts.items()]
    paragraphs = [{"paragraph": number, "text": text} for number, text in texts.items()]
    where = {"book_token": version.book_id, "path": version.path, "base_commit": found.commit_id}
    citations_data = {
        "citation": citation(version.file_id, paragraph, version.since),
        "present_citation": present,
        "present_text": now.text if now and now.text != found.cited.text else None,
    }
    data = where | {"paragraphs": paragraphs, "paragraph_count": total} | citations_data
    if not (similar and now):
        return Reply(lines, data)
    more = await similar_reply(call, now.version.file_id, now.paragraph, similar)
    return Reply([*lines, *more.lines], data | more.data)
