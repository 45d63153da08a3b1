"""The tools for literal and semantic search."""

import asyncio
import itertools
from dataclasses import asdict
from typing import Annotated, Any, Literal

from pydantic import Field

from api.mcp.scenes import scene_reply
from api.mcp.tools import (
    BookToken,
    Call,
    Effect,
    Reply,
    TeamToken,
    Toolbox,
    chosen_team,
    request_of,
    takes,
)
from services.books.citations import citation
from services.books.scope import ONE_BOOK_ONLY
from services.indexing.status import IndexState
from services.search.hits import Hit
from services.search.requests import HitGroup, HitOrder, LiteralQuery, Question
from services.search.semantic import SearchResult
from services.text.characters import Utf16, unwrap
from services.text.chunks import characters_for_weight
from services.text.front_matter import Labels
from services.text.headings import breadcrumb
from services.text.sketches import Occurrence

tools = Toolbox()


Rephrasings = Annotated[
    list[str] | None,
    Field(description="Always give three: see the tool's description. They cost nothing more."),
]
InReadingOrder = Annotated[
    bool, Field(description="Sorts the best passages as the book has them: where is it first said?")
]
WithScenes = Annotated[
    int,
    Field(ge=0, le=5, description="Also gives the whole scene of so many of the best passages."),
]
GroupBy = Annotated[
    Literal["scene", "file", "none"], Field(description="One result for each, with its other hits.")
]

# The search arguments that the one-book tools omit, and those that the team-wide tools omit.
NOT_FOR_A_BOOK = "team_token", "book_kinds", "raw_json", "order"
NOT_FOR_A_TEAM = *NOT_FOR_A_BOOK, "book_token", *ONE_BOOK_ONLY, "mentions"

FILES_NAMED = 30
AROUND_A_MENTION = 40
GROUPS = {"scene": HitGroup.SCENE, "file": HitGroup.FILE, "none": None}
# These limits keep a reply of twenty results readable. In lengths, a Han character counts as 3.
LONGEST_HIT, LONGEST_OTHER, OTHERS_QUOTED = 700, 160, 2


@tools.add(Effect.READS)
@takes(LiteralQuery, omit=NOT_FOR_A_BOOK)
async def search_content(call: Call, book_token: BookToken, **given: Any) -> Reply:
    """Free. Finds and counts every occurrence of a word or phrase in a book, in any letter case.
    It looks through emphasis, and Maria finds María.
    Use it for names, exact wording and "everywhere that" questions. If you do not know the words
    that the passage uses, use semantic_search."""
    query = request_of(LiteralQuery, given | {"book_token": book_token})
    return await (_mentions_reply if query.mentions else _literal_reply)(call, query)


@tools.add(Effect.SPENDS)
@takes(Question, omit=NOT_FOR_A_BOOK, limit=20)
async def semantic_search(
    call: Call,
    book_token: BookToken,
    rephrasings: Rephrasings = None,
    in_reading_order: InReadingOrder = False,
    with_scenes: WithScenes = 0,
    group_by: GroupBy = "scene",
    **given: Any,
) -> Reply:
    """Costs credits. Finds passages of a book by meaning: a scene, a theme, a rule or the answer to
    a question. Each result is another scene, citable as [[§N@file]]. For a known word or for every
    occurrence, use search_content, which is free.

    Always give three rephrasings, in the book's language, with its characters' names: the question
    in plain words, and two different guesses at the passage's own sentences. A book shows what a
    question names, so guess gestures, objects, spoken words or technical terms. For "the mother's
    resentment": "the mother is bitter", "she set the plate down hard and said nothing", "after all
    I have done for you".

    Then read all twenty results: the right one is often far down. They are the nearest passages
    whether or not the book has an answer, and a score does not tell which.

    For a character's arc, pass with_name, group_by="file" and in_reading_order."""
    given |= {"book_token": book_token, "rephrasings": rephrasings}
    return await _semantic_reply(call, _question(given, in_reading_order, group_by), with_scenes)


@tools.add(Effect.READS)
@takes(LiteralQuery, omit=NOT_FOR_A_TEAM)
async def search_team_content(call: Call, team_token: TeamToken = None, **given: Any) -> Reply:
    """Free. search_content over all of a team's books."""
    given["team_token"] = await chosen_team(call, team_token)
    return await _literal_reply(call, request_of(LiteralQuery, given))


@tools.add(Effect.SPENDS)
@takes(Question, omit=NOT_FOR_A_TEAM, limit=20)
async def semantic_search_team(
    call: Call,
    team_token: TeamToken = None,
    rephrasings: Rephrasings = None,
    in_reading_order: InReadingOrder = False,
    with_scenes: WithScenes = 0,
    group_by: GroupBy = "scene",
    **given: Any,
) -> Reply:
    """Costs credits, as much as one book. semantic_search over all of a team's books, with
    rephrasings too: use it for house rules and past decisions, or when you do not know which
    book has the passage."""
    given |= {"team_token": await chosen_team(call, team_token), "rephrasings": rephrasings}
    return await _semantic_reply(call, _question(given, in_reading_order, group_by), with_scenes)


@tools.add(Effect.ADDS)
async def report_unanswered(
    call: Call, question_token: Annotated[str, Field(description="From a semantic search.")]
) -> Reply:
    """Tells the team's admins that their knowledge base did not answer a question."""
    await call.services.gaps.mark_unanswered(call.caller, question_token)
    return Reply(["Reported."], {"question_token": question_token})


def _question(given: dict[str, Any], in_reading_order: bool, group_by: str) -> Question:
    order = HitOrder.READING if in_reading_order else HitOrder.RELEVANCE
    return request_of(Question, given, order=order, group_by=GROUPS[group_by])


async def _literal_reply(call: Call, query: LiteralQuery) -> Reply:
    found = await call.services.literal.find(call.caller, query, call.deadline)
    total, quoted = found.count, [file.file_id for file in found.files if file.matches]
    labels = await call.services.labels.of_files(call.caller, quoted)
    counts = ", ".join(f"{file.path} ({file.count})" for file in found.by_file[:FILES_NAMED])
    more = ", …" if len(found.by_file) > FILES_NAMED else ""
    lines = [f"Matches: {total}, in {counts}{more}" if total else "No matches for these words."]
    if not (total or found.left_out or (query.all_words and query.history)):
        lines.append("all_words=true takes them in any order, and history=true looks in old text.")
    if found.left_out:
        lines.append(
            f"Structured files were left out, and have {found.count_left_out}. "
            "Pass include_structured=true to see them."
        )
    if total and (query.alternatives or query.fuzzy):
        lines.append("Spellings: " + ", ".join(f"{s} ({n})" for s, n in found.spellings.items()))
    matches = []
    for file in found.files:
        where = f" in {file.book_id}" if query.scope.team_id else ""
        where += "".join(f" ({note})" for note in _label_notes(labels.get(file.file_id)))
        where += "" if file.current else " (no longer in the book)"
        for at in (match.occurrence for match in file.matches):
            lines += (
                "",
                f"{file.path}:{at.line} {citation(file.file_id, at.paragraph, file.since)}{where}",
            )
            lines += [f"  {line}" for line in at.before if line.strip()]
            lines += [f"> {at.text}", *(f"  {line}" for line in at.after if line.strip())]
            matches.append(
                {"book_token": file.book_id, "file_token": file.file_id, "path": file.path}
                | {"line": at.line, "paragraph": at.paragraph, "text": at.text}
                | {"citation": citation(file.file_id, at.paragraph, file.since)}
                | {"before": at.before, "after": at.after, "current": file.current}
                | _front_matter(labels.get(file.file_id))
            )
    files = [{"path": file.path, "count": file.count} for file in found.by_file]
    data: dict[str, Any] = {"total_count": total, "files": files, "matches": matches}
    data["structured_count"] = found.count_left_out
    data["spellings"] = [{"text": text, "count": count} for text, count in found.spellings.items()]
    if found.has_next:
        lines.append(f"\nThere are more: call again with cursor={found.end_cursor}")
        data["next_cursor"] = found.end_cursor
    return Reply(lines, data)


async def _mentions_reply(call: Call, query: LiteralQuery) -> Reply:
    """Reply with one short line per mention of a name. Only page one has the counts by file."""
    found = await call.services.literal.find(call.caller, query, call.deadline)
    spellings = ", ".join(f"{text} ({count})" for text, count in found.spellings.items())
    lines = [f"Mentions: {found.count}" + (f", as {spellings}." if found.count else ".")]
    if found.count and query.after is None:
        lines.append("By file: " + ", ".join(f"{one.path} {one.count}" for one in found.by_file))
    for file in (file for file in found.files if file.matches):
        age = "" if file.current else ", no longer in the book"
        lines.append(f"\n{file.path} (cite as [[§N@{file.file_id}:{file.since}]]{age})")
        lines += (f"§{m.occurrence.paragraph} {_in_context(m.occurrence)}" for m in file.matches)
    data = {"total_count": found.count, "message": "\n".join(lines)}
    if not found.has_next:
        return Reply(lines, data)
    more = f"\nThere are more: call again with cursor={found.end_cursor}"
    return Reply([*lines, more], data | {"next_cursor": found.end_cursor})


def _in_context(at: Occurrence) -> str:
    """Return an occurrence with a little of the text on each side, on one line."""
    start, end = map(Utf16(at.text).index, (at.start, at.end))
    before = unwrap("\n".join([*at.before[-1:], at.text[:end]]))
    after = unwrap("\n".join([f"_{at.text[end:]}", *at.after[:1]]))[1:]
    room = characters_for_weight(at.text, AROUND_A_MENTION)
    return before[start - end - room :] + after[:room]


async def _semantic_reply(call: Call, question: Question, with_scenes: int) -> Reply:
    found = await call.services.semantic.ask(call.caller, question, call.deadline)
    lines = [search_summary(found)]
    if found.hits and not question.rephrasings:
        lines.append("If none of these answers it, search again with three rephrasings.")
    services, caller = call.services, call.caller
    file_ids = {hit.file_id for hit in found.hits}
    books, labels, titles = await asyncio.gather(
        services.library.books(caller, [*found.left_out, *(hit.book_id for hit in found.hits)]),
        services.labels.of_files(caller, file_ids),
        services.labels.titles(caller, file_ids),
    )
    left_out = [books[book_id] for book_id in found.left_out if book_id in books]
    if left_out and found.hits:
        named = ", ".join(f"{book.title!r} ({book.id})" for book in left_out)
        lines.append(f"Not searched, since they are still being indexed: {named}.")
    lines += (
        f"{asked!r} was also tried as {tried!r}." for asked, tried in found.corrections.items()
    )
    hits = []
    for hit in found.hits:
        book_title = books[hit.book_id].title if hit.book_id in books else None
        notes = [f"score {hit.score:.2f}", *_label_notes(labels.get(hit.file_id))]
        if question.scope.team_id:
            notes.append(f"in {hit.book_id}")
        lines += "", f"{hit.citation} {hit.path} ({', '.join(notes + _history_notes(hit))})"
        lines += _hit_lines(hit, book_title, titles.get(hit.file_id))
        hits.append(
            _hit_data(hit)
            | {"book_title": book_title, "file_title": titles.get(hit.file_id)}
            | {"others": [_hit_data(other) for other in hit.others]}
            | _front_matter(labels.get(hit.file_id))
        )
    scenes = await _scene_replies(call, found.hits, with_scenes)
    if found.question_id:
        lines.append(
            f"\nThe team keeps this question, without who asked. "
            f"If none of this answers it, call report_unanswered with {found.question_id}."
        )
    for scene in scenes:
        lines += "", *scene.lines
    index = found.index
    return Reply(
        lines,
        {
            "message": lines[0],
            "question_token": found.question_id,
            "hits": hits,
            "corrections": dict(found.corrections),
            "scenes": [scene.data for scene in scenes],
            "books_left_out": [book.id for book in left_out],
            "credits_charged": found.charged,
            "index": {
                "state": index.state.value,
                "paragraphs_done": index.paragraphs_done,
                "paragraphs_total": index.paragraphs_total,
            },
        },
    )


async def _scene_replies(call: Call, hits: list[Hit], most: int) -> list[Reply]:
    """Return a reply for each scene that one of the `most` best hits is in."""
    best = sorted(hits, key=lambda hit: -hit.score)[:most]
    places = {(hit.file_id, hit.id): hit.paragraph for hit in best}
    around = await call.services.scenes.around(call.caller, places) if places else {}
    scenes = {around[place]: number for place, number in places.items() if place in around}
    return [await scene_reply(call, scene, number) for scene, number in scenes.items()]


def search_summary(found: SearchResult) -> str:
    """Say what a search found and charged, or why it did not run."""
    index = found.index
    progress = f"{index.paragraphs_done:,} of {index.paragraphs_total:,} paragraphs"
    if index.failure and not found.hits:
        return (
            f"The search has not run, since indexing has stopped at {progress}. {index.failure} "
            "Nothing was charged. search_content works meanwhile."
        )
    if index.state is not IndexState.READY and not found.hits:
        return (
            f"The index is still being built ({progress}), so the search has not run. Nothing was "
            "charged. Try again shortly; search_content works meanwhile."
        )
    if not found.hits:
        return "There is no text to search there. Nothing was charged."
    totals = f"Passages: {len(found.hits)}. Credits charged: {found.charged}."
    if index.state is IndexState.READY:
        return totals
    return f"{totals} The index is catching up ({progress}), so recent text may be missing."


def _hit_lines(hit: Hit, book_title: str | None, file_title: str | None) -> list[str]:
    """Format an excerpt around a hit's best-matching part, then the other hits in its group.

    Each of the other hits shows its headings only if they differ from the previous hit's.
    """
    block = hit.block
    lines = [f"Under: {' › '.join(breadcrumb([book_title, file_title, *block.headings_above]))}"]
    lines += [f"Introduced by: {block.lead_in}"] if block.lead_in else []
    lines.append(hit.excerpt(LONGEST_HIT))
    for above, other in itertools.pairwise([hit, *hit.others[:OTHERS_QUOTED]]):
        notes = _history_notes(other)
        if other.block.headings != above.block.headings:
            notes.append(f"under: {' › '.join(other.block.headings) or 'no heading'}")
        if other.block.lead_in:
            notes.append(f"introduced by: {other.block.lead_in}")
        where = f" ({'; '.join(notes)})" if notes else ""
        lines.append(f"  Also {other.citation}{where}: {other.excerpt(LONGEST_OTHER)}")
    if rest := hit.others[OTHERS_QUOTED:]:
        lines.append(f"  And {', '.join(f'§{other.paragraph}' for other in rest)}.")
    return lines


def _history_notes(hit: Hit) -> list[str]:
    return [] if hit.current else [f"no longer in the book; last in commit {hit.commit_id}"]


def _hit_data(hit: Hit) -> dict[str, Any]:
    return {
        "citation": hit.citation,
        "book_token": hit.book_id,
        "file_token": hit.file_id,
        "commit": hit.commit_id,
        "path": hit.path,
        "paragraph": hit.paragraph,
        "heading": hit.heading,
        "headings": list(hit.block.headings_above),
        "lead_in": hit.block.lead_in,
        "passage": hit.passage,
        **({} if hit.prose == hit.passage else {"prose": hit.prose}),
        "score": round(hit.score, 4),
        "current": hit.current,
    }


def _front_matter(labels: Labels | None) -> dict[str, Any]:
    return {"front_matter": asdict(labels)} if labels else {}


def _label_notes(labels: Labels | None) -> list[str]:
    return labels.worded() if labels else []
