"""A book's characters and places, and where the book mentions them."""

from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import Removed, RemovedResult, UserError, refusable
from api.graphql.fields import (
    After,
    Connection,
    First,
    column,
    connection,
    describe_enum,
    described,
    field_of,
    input_for,
    page_request,
    resolved,
)
from api.graphql.types.books import Book
from models import annotations as tables
from models.annotations import NameKind
from services.arguments import build
from services.books.citations import citation
from services.names import ALIASES, EXCLUDING, NewName
from services.search import mentions
from services.text.names import Suggestion

describe_enum(
    NameKind, "What a name is of.", CHARACTER="A person, or an animal.", PLACE="Anywhere at all."
)


@strawberry.type(description="A character or a place that someone has confirmed.")
class Name:
    row: strawberry.Private[tables.Name]

    token: ID = column("id", "Starts with nm_. It changes whenever the name does.")
    name: str = column("name", "What it is usually called.")
    kind: NameKind = column("kind", "What it is.")
    aliases: list[str] = column("aliases", ALIASES)
    excluding: list[str] = column("excluding", EXCLUDING)


@strawberry.type(description="What looks like a name. It is a guess, for someone to confirm.")
class SuggestedName:
    row: strawberry.Private[Suggestion]

    name: str = column("name", "Its commonest form.")
    aliases: list[str] = column("aliases", ALIASES)
    excluding: list[str] = column("excluding", EXCLUDING)
    mentions: int = column("mentions", "About how many.")

    @resolved("What it seems to be.")
    def kind(self) -> NameKind:
        return NameKind.PLACE if self.row.is_place else NameKind.CHARACTER


@strawberry.type(
    description="A column of the table of mentions: a non-confidential file that has text."
)
class Chapter:
    row: strawberry.Private[mentions.Chapter]

    file_token: ID = column("file_id", "The file.")
    path: str = column("path", "The file's path.")


@strawberry.type(description="A paragraph that mentions a name.")
class Appearance:
    row: strawberry.Private[mentions.Appearance]

    file_token: ID = column("chapter.file_id", "The file.")
    path: str = column("chapter.path", "The file's path.")
    paragraph: int = column("paragraph", "The § number.")

    @resolved("A citation in the form `[[§N@file:commit]]`. It stays valid after edits.")
    def citation(self) -> str:
        return citation(self.row.chapter.file_id, self.row.paragraph, self.row.chapter.since)


@strawberry.type(
    description="Where one name is mentioned. For the text, use `searchContent` with `mentions`."
)
class NameMentions:
    row: strawberry.Private[mentions.NameMentions]

    total: int = column("total", "In the whole book.")
    counts: list[int] = column(
        "counts", "The number of mentions in each of the table's `chapters`."
    )

    @resolved("The character or place.")
    def name(self) -> Name:
        return Name(row=self.row.name)

    @resolved("Its first mention. Null if it is never mentioned.")
    def first(self) -> Appearance | None:
        return Appearance(row=found) if (found := self.row.first) else None

    @resolved("Its last mention. Null if it is never mentioned.")
    def last(self) -> Appearance | None:
        return Appearance(row=found) if (found := self.row.last) else None


@strawberry.type(description="Who appears where.")
class MentionTable:
    chapters: list[Chapter] = described("In reading order.")
    rows: Connection[NameMentions] = described("One for each name, the most mentioned first.")


@field_of(Book, "Its characters and places, least recently changed first.")
async def names(
    root: Book, info: Info, first: First = None, after: After = None
) -> Connection[Name]:
    request = page_request(info, first, after)
    page = await info.context.load(info.context.services.names.pages, root.row.id, request)
    return connection(page, lambda row: Name(row=row))


@field_of(
    Book,
    "Likely names in its non-confidential text that are not in `names` yet, the most "
    "mentioned first. Free.",
    cost=5000,
)
async def suggested_names(
    root: Book, info: Info, first: First = None, after: After = None
) -> Connection[SuggestedName]:
    context, request = info.context, page_request(info, first, after)
    page = await context.services.names.suggestions(
        context.caller, root.row.id, request, context.deadline
    )
    return connection(page, lambda row: SuggestedName(row=row))


@field_of(
    Book, "How often each name is mentioned in each chapter. `first` counts names. Free.", cost=5000
)
async def mention_table(
    root: Book, info: Info, first: First = None, after: After = None
) -> MentionTable:
    context, request = info.context, page_request(info, first, after)
    table = await context.services.mentions.table(
        context.caller, root.row.id, request, context.deadline
    )
    return MentionTable(
        chapters=[Chapter(row=row) for row in table.chapters],
        rows=connection(table.rows, lambda row: NameMentions(row=row)),
    )


@input_for(NewName, description="A character or a place.")
class NameInput:
    pass


@strawberry.input(description="Names to confirm or change.")
class PutNamesInput:
    book_token: ID = described("The book.")
    names: list[NameInput] = described("All of them are stored, or none.")


@strawberry.input(description="A name to forget. The book's text is not changed.")
class RemoveNameInput:
    book_token: ID = described("The book.")
    name_token: ID = described("The name.")


@strawberry.type(description="The names as they now are.")
class StoredNames:
    names: list[Name] = described("In the order given.")


StoredNamesResult = Annotated[
    StoredNames | UserError, strawberry.union("StoredNamesResult", description="Names, or why not.")
]


@strawberry.type
class NameMutations:
    @refusable("For writers and above.")
    async def put_names(self, info: Info, input: PutNamesInput) -> StoredNamesResult:
        entries = [build(NewName, vars(one)) for one in input.names]
        rows = await info.context.services.names.put(info.context.caller, input.book_token, entries)
        return StoredNames(names=[Name(row=row) for row in rows])

    @refusable("For writers and above.")
    async def remove_name(self, info: Info, input: RemoveNameInput) -> RemovedResult:
        context = info.context
        await context.services.names.remove(context.caller, input.book_token, input.name_token)
        return Removed.of(input.name_token)
