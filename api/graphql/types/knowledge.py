"""A team's rules, memories and skills."""

from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import (
    After,
    Connection,
    First,
    column,
    connection,
    described,
    field_of,
    input_for,
    page_request,
    resolved,
)
from api.graphql.types.books import File
from api.graphql.types.teams import Team
from services.arguments import build
from services.knowledge import Entry, NewEntry
from services.paging import Page, PageRequest
from services.text.house_rules import Shelf

WithRetired = Annotated[bool, strawberry.argument(description="Also those that are retired.")]
VERSION_READ = (
    "The `version` that you read. CONFLICT if the file has changed since. Required if the "
    "file was changed after its creation, unless this access token changed it last."
)


@strawberry.interface(
    description="A file in a knowledge book. A confidential one shows only its path."
)
class KnowledgeEntry:
    row: strawberry.Private[Entry]

    title: str = column("title", "From its front matter or first heading, or else its path.")
    version: int = column("version.since", "The number of the commit that last changed it.")

    @resolved("Its file, which can be edited, moved or deleted like any other.")
    def file(self) -> File:
        return File(row=self.row.version)

    @resolved("What follows the front matter, within the file's first 8,000 bytes.")
    def text(self, info: Info) -> str | None:
        return info.context.count_text(self.row.said.text) if self.row.said else None

    @resolved("Whether its `status` is retired, deprecated, superseded or archived.")
    def retired(self) -> bool:
        return bool(self.row.said and self.row.said.is_retired)


@strawberry.type(description="A house rule: a Markdown file in a rules folder.")
class Rule(KnowledgeEntry):
    @resolved("Otherwise it is advisory.")
    def mandatory(self) -> bool:
        return bool(self.row.said and self.row.said.is_mandatory)


@strawberry.type(description="A decision: a Markdown file in a memories folder.")
class Memory(KnowledgeEntry):
    @resolved("Who accepted it. Null while it is only proposed.")
    def settled_by(self) -> str | None:
        return self.row.said.settled_by if self.row.said else None

    @resolved("Its `date`, as written.")
    def settled_on(self) -> str | None:
        return self.row.said.settled_on if self.row.said else None


@strawberry.type(description="A file in a skills folder.")
class Skill(KnowledgeEntry):
    @resolved("From its front matter.")
    def description(self) -> str | None:
        return self.row.said.description if self.row.said else None


@field_of(Team, "From its knowledge books, the mandatory ones first.", cost=100)
async def rules(
    root: Team,
    info: Info,
    first: First = None,
    after: After = None,
    with_retired: WithRetired = False,
) -> Connection[Rule]:
    page = await _page(root, info, Shelf.RULES, page_request(info, first, after), with_retired)
    return connection(page, lambda row: Rule(row=row))


@field_of(Team, "Settled and proposed, from its knowledge books.", cost=100)
async def memories(
    root: Team,
    info: Info,
    first: First = None,
    after: After = None,
    with_retired: WithRetired = False,
) -> Connection[Memory]:
    page = await _page(root, info, Shelf.MEMORIES, page_request(info, first, after), with_retired)
    return connection(page, lambda row: Memory(row=row))


@field_of(Team, "From its knowledge books.", cost=100)
async def skills(
    root: Team, info: Info, first: First = None, after: After = None
) -> Connection[Skill]:
    page = await _page(root, info, Shelf.SKILLS, page_request(info, first, after), True)
    return connection(page, lambda row: Skill(row=row))


async def _page(
    team: Team, info: Info, shelf: Shelf, request: PageRequest, with_retired: bool
) -> Page[Entry]:
    return await info.context.services.knowledge.page(
        info.context.caller, team.row.team.id, shelf, request, with_retired=with_retired
    )


@input_for(NewEntry, description="A decision to record.")
class ProposeMemoryInput:
    pass


@strawberry.input(description="A new rule.")
class CreateRuleInput(ProposeMemoryInput):
    mandatory: bool = described(
        "Whether the rule is mandatory. Only owners and admins may set this.", default=False
    )


@strawberry.input(description="A proposed memory.")
class AcceptMemoryInput:
    file_token: ID = described("Its file.")
    version: int | None = described(VERSION_READ, default=None)


@strawberry.input(description="A change to a rule's status. Omitted fields are unchanged.")
class SetRuleInput(AcceptMemoryInput):
    mandatory: bool | None = described("True for mandatory, false for advisory.", default=None)
    retired: bool | None = described(
        "True retires the rule, and false puts it back in force.", default=None
    )


RuleResult = Annotated[
    Rule | UserError, strawberry.union("RuleResult", description="A rule, or why not.")
]
MemoryResult = Annotated[
    Memory | UserError, strawberry.union("MemoryResult", description="A memory, or why not.")
]


@strawberry.type
class KnowledgeMutations:
    @refusable("Commits a file in rules/.")
    async def create_rule(self, info: Info, input: CreateRuleInput) -> RuleResult:
        add = info.context.services.knowledge.add_rule
        return Rule(
            row=await add(
                info.context.caller, build(NewEntry, vars(input)), mandatory=input.mandatory
            )
        )

    @refusable("Only owners and admins change a rule that is mandatory, or make one so.")
    async def set_rule(self, info: Info, input: SetRuleInput) -> RuleResult:
        row = await info.context.services.knowledge.set_rule(
            info.context.caller,
            input.file_token,
            input.version,
            mandatory=input.mandatory,
            retired=input.retired,
        )
        return Rule(row=row)

    @refusable("Commits a file in memories/, for a person to accept.")
    async def propose_memory(self, info: Info, input: ProposeMemoryInput) -> MemoryResult:
        propose = info.context.services.knowledge.propose_memory
        return Memory(row=await propose(info.context.caller, build(NewEntry, vars(input))))

    @refusable(
        "Accepts a proposed memory in the caller's name, unless it is already accepted. For "
        "writers with full access."
    )
    async def accept_memory(self, info: Info, input: AcceptMemoryInput) -> MemoryResult:
        accept = info.context.services.knowledge.accept_memory
        return Memory(row=await accept(info.context.caller, input.file_token, input.version))
