"""The tools about a team: its credits, and what it has ruled and settled."""

from typing import Annotated, Any

from pydantic import Field

from api.mcp.tools import Call, Cursor, Effect, Reply, TeamToken, Toolbox, chosen_team, full_page
from services.access import no_such_team
from services.books.citations import citation
from services.knowledge import Entry, NewEntry
from services.paging import PageRequest
from services.teams.teams import JoinedTeam
from services.text.house_rules import Shelf

tools = Toolbox()

RULES_WITH_A_BOOK = 20


@tools.add(Effect.READS)
async def list_teams(call: Call, cursor: Cursor = None) -> Reply:
    """Your teams, with your role in each."""
    page = await call.services.teams.mine(call.caller, full_page(call, cursor))
    teams = list(map(_about, page.items.values()))
    lines = ["{team_token} {name!r} ({role}), credits: {credits}".format(**one) for one in teams]
    return Reply(lines or ["You are in no team."], {"teams": teams}).continued(page)


@tools.add(Effect.READS)
async def get_team(call: Call, team_token: TeamToken = None) -> Reply:
    """A team's credit balance, the price of each search, and its mandatory rules."""
    team_id = await chosen_team(call, team_token)
    if (joined := (await call.services.teams.by_id(call.caller, [team_id])).get(team_id)) is None:
        raise no_such_team()
    prices = call.services.semantic.prices
    data = _about(joined) | {"search_price": prices.search, "precise_price": prices.precise}
    reply = Reply([f"{name}: {value}" for name, value in data.items()], data)
    return await with_mandatory_rules(call, team_id, reply)


@tools.add(Effect.READS)
async def list_team_rules(call: Call, team_token: TeamToken = None, cursor: Cursor = None) -> Reply:
    """The house rules in force. Follow the mandatory ones in all work for this team. The others
    are advice."""
    return await _list(call, team_token, Shelf.RULES, cursor)


@tools.add(Effect.READS)
async def list_team_memories(
    call: Call, team_token: TeamToken = None, cursor: Cursor = None
) -> Reply:
    """The team's decisions, each with who settled it and when. One that is only proposed settles
    nothing."""
    return await _list(call, team_token, Shelf.MEMORIES, cursor)


@tools.add(Effect.READS)
async def list_team_skills(
    call: Call, team_token: TeamToken = None, cursor: Cursor = None
) -> Reply:
    """The team's ways of doing a task. read_file opens one, unless it is confidential."""
    return await _list(call, team_token, Shelf.SKILLS, cursor)


@tools.add(Effect.ADDS)
async def propose_memory(
    call: Call,
    title: Annotated[str, Field(description="The decision in a few words.")],
    text: Annotated[str, Field(description="What was decided, and why.")],
    team_token: TeamToken = None,
    book_token: Annotated[
        str | None, Field(description="Which knowledge book. Needed if one is restricted.")
    ] = None,
) -> Reply:
    """Proposes a decision for the team to remember. A person must accept it in the console."""
    new = NewEntry(await chosen_team(call, team_token), title, text, book_token)
    data = _entry(await call.services.knowledge.propose_memory(call.caller, new), Shelf.MEMORIES)
    return Reply([f"Proposed, as {data['path']}. It settles nothing until it is accepted."], data)


async def with_mandatory_rules(call: Call, team_id: str, reply: Reply) -> Reply:
    entries = await call.services.knowledge.entries(call.caller, team_id, Shelf.RULES)
    rules = [_entry(entry, Shelf.RULES) for entry in entries if entry.binds]
    if not rules:
        return reply
    shown = rules[:RULES_WITH_A_BOOK]
    lines = ["", "The team's mandatory rules, which bind all work here:", *map(_line, shown)]
    if len(rules) > len(shown):
        lines.append(f"There are {len(rules)}: list_team_rules gives the rest.")
    data = {"mandatory_rules": shown, "mandatory_rule_count": len(rules)}
    return Reply([*reply.lines, *lines], reply.data | data)


async def _list(call: Call, team_token: str | None, shelf: Shelf, cursor: str | None) -> Reply:
    team_id, request = await chosen_team(call, team_token), PageRequest(after=cursor)
    page = await call.services.knowledge.page(
        call.caller, team_id, shelf, request, with_retired=False
    )
    entries = [_entry(entry, shelf) for entry in page.items.values()]
    lines = list(map(_line, entries)) or [f"The team has no {shelf.value} that you can see."]
    return Reply(lines, {shelf.value: entries}).continued(page)


def _entry(entry: Entry, shelf: Shelf) -> dict[str, Any]:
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
        "text": said.description or "" if shelf is Shelf.SKILLS else text,
        "citation": citation(version.file_id, said.first_paragraph, version.since),
    }


def _line(entry: dict[str, Any]) -> str:
    heading = "{title} ({standing}; {path} in {book_token})".format(**entry)
    return f"\n{heading} {entry.get('citation', '')}\n{entry['text']}".rstrip()


def _about(joined: JoinedTeam) -> dict[str, Any]:
    team, role = joined.team, joined.permissions.role.name
    return {"team_token": team.id, "name": team.name, "role": role, "credits": team.credit_balance}
