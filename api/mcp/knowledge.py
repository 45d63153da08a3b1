"""The tools for a team's rules, memories and skills."""

from typing import Annotated, Any, Literal

from pydantic import Field

from api.mcp.tools import (
    Call,
    Cursor,
    Effect,
    Reply,
    TeamToken,
    Toolbox,
    chosen_team,
    request_of,
    takes,
)
from services.books.citations import citation
from services.knowledge import Entry, NewEntry
from services.paging import PageRequest
from services.text.house_rules import Shelf

tools = Toolbox()

RULES_WITH_A_BOOK = 20


@tools.add(Effect.READS)
async def list_team_rules(
    call: Call,
    team_token: TeamToken = None,
    cursor: Cursor = None,
    show: Annotated[
        Literal["rules", "memories", "skills"], Field(description="Which of the three.")
    ] = "rules",
) -> Reply:
    """What a team has laid down. rules: the house rules in force. Follow the mandatory ones in all
    work for this team; the others are advice. memories: its decisions, with who settled each and
    when. One that is only proposed settles nothing. skills: its ways of doing a task, which
    read_file opens unless they are confidential."""
    team_id, shelf = await chosen_team(call, team_token), Shelf(show)
    page = await call.services.knowledge.page(
        call.caller, team_id, shelf, PageRequest(after=cursor), with_retired=False
    )
    entries = [_entry_data(entry, shelf) for entry in page.items.values()]
    lines = list(map(_line, entries)) or [f"The team has no {show} that you can see."]
    return Reply(lines, {show: entries}).with_cursor(page)


@tools.add(Effect.ADDS)
@takes(NewEntry)
async def propose_memory(call: Call, team_token: TeamToken = None, **given: Any) -> Reply:
    """Proposes a decision for the team to remember. A person must accept it in the console."""
    new = request_of(NewEntry, given, team_id=await chosen_team(call, team_token))
    data = _entry_data(
        await call.services.knowledge.propose_memory(call.caller, new), Shelf.MEMORIES
    )
    return Reply([f"Proposed, as {data['path']}. It settles nothing until it is accepted."], data)


async def with_mandatory_rules(call: Call, team_id: str, reply: Reply) -> Reply:
    """Add the team's mandatory rules to a reply, if it has any."""
    entries = await call.services.knowledge.entries(call.caller, team_id, Shelf.RULES)
    rules = [_entry_data(entry, Shelf.RULES) for entry in entries if entry.binds]
    if not rules:
        return reply
    shown = rules[:RULES_WITH_A_BOOK]
    lines = ["", "The team's mandatory rules, which bind all work here:", *map(_line, shown)]
    if len(rules) > len(shown):
        lines.append(f"There are {len(rules)}: list_team_rules gives the rest.")
    data = {"mandatory_rules": shown, "mandatory_rule_count": len(rules)}
    return Reply([*reply.lines, *lines], reply.data | data)


def _entry_data(entry: Entry, shelf: Shelf) -> dict[str, Any]:
    version, said = entry.version, entry.said
    data = {"title": entry.title, "book_token": version.book_id, "path": version.path}
    if said is None:
        return data | {"standing": "confidential", "text": ""}
    settled = f"settled by {said.settled_by}, {said.settled_on or 'undated'}"
    standing = {
        Shelf.RULES: "mandatory" if said.is_mandatory else "advisory",
        Shelf.MEMORIES: settled if said.settled_by else "proposed",
        Shelf.SKILLS: "open",
    }[shelf]
    text = said.text if said.is_whole else f"{said.text}… (read_file has the rest)"
    return data | {
        "standing": standing,
        "text": (said.description or "") if shelf is Shelf.SKILLS else text,
        "citation": citation(version.file_id, said.first_paragraph, version.since),
    }


def _line(entry: dict[str, Any]) -> str:
    heading = "{title} ({standing}; {path} in {book_token})".format(**entry)
    return f"\n{heading} {entry.get('citation', '')}\n{entry['text']}".rstrip()
