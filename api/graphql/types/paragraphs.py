"""The parts of a file (paragraphs, outline, scenes and front matter), and diffs between commits."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.fields import (
    After,
    Connection,
    First,
    column,
    connection,
    describe_enum,
    described,
    page_request,
    resolved,
)
from models.annotations import Synopsis
from models.books import FileVersion
from services.books import history, paragraphs
from services.scenes import scenes
from services.scenes.automatic import Progress
from services.text import alignment
from services.text.alignment import ChangeKind
from services.text.chunks import Span
from services.text.front_matter import Labels
from services.text.html import BookFiles, Links, links_to_files, to_html
from services.text.structure import Block, ParagraphKind

describe_enum(
    ParagraphKind,
    "What a paragraph is.",
    TEXT="Prose, verse or a footnote.",
    HEADING="A heading, marked as one or like `Chapter 3`.",
    LIST_ITEM="An item of a list, or a further paragraph of one.",
    TABLE_ROW="A row of a table, its header included.",
    QUOTE="A block quotation.",
    CODE="Code.",
    BREAK="A rule, or a break between scenes.",
    HIDDEN="It has a § number and shows nothing: front matter, an aside, a table's rule.",
)


describe_enum(
    ChangeKind,
    "What happened to a file, a paragraph or some words.",
    SAME="Words that are in both.",
    ADDED="It is only in the later one.",
    REMOVED="It is only in the earlier one.",
    EDITED="Its text differs, and perhaps its place.",
    MOVED="Its place differs, and its text does not.",
)

HEADINGS = "The headings above it, outermost first, as plain text."
LEAD_IN = "The sentence or parent item that introduces its list or table."
FRONT_MATTER = "What its file's front matter says now, if it has a title, tags or a status."

NeedingSynopsis = Annotated[
    bool, strawberry.argument(description="Only those with no synopsis, or a stale one.")
]


@strawberry.type(description="A numbered paragraph.")
class Paragraph:
    row: strawberry.Private[Block]
    version: strawberry.Private[FileVersion]

    number: int = described("The § number, from 1.")
    kind: ParagraphKind = column("kind", "What it is.")
    lead_in: str | None = column("lead_in", LEAD_IN)

    @resolved("As written, trimmed.")
    def text(self, info: Info) -> str:
        return info.context.count_text(self.row.text)

    @resolved(HEADINGS)
    def headings(self) -> list[str]:
        return list(self.row.headings_above)

    @resolved("Safe to put in a page as it is.")
    async def html(self, info: Info) -> str:
        version = self.version
        commit_id = None
        if version.until is not None:
            commits = info.context.services.library.commits
            commit = await info.context.load(commits, (version.book_id, version.since))
            commit_id = commit.id if commit else None
        place = version.book_id, version.file_id, version.path
        return await html_of(info, self.row, *place, commit_id)


@strawberry.type(description="A heading, as an entry of its file's table of contents.")
class OutlineEntry:
    row: strawberry.Private[paragraphs.Section]

    paragraph: int = column("paragraph", "Its § number.")
    level: int = column("level", "1 for a heading under no other, 2 for one under that, and so on.")
    title: str = column("title", "As plain text.")


async def html_of(
    info: Info,
    block: Block,
    book_id: str,
    file_id: str,
    path: str,
    commit_id: str | None,
    marks: Sequence[Span] = (),
) -> str:
    files = None
    if links_to_files(block.elements):
        files = await info.context.load(info.context.services.paragraphs.link_targets, book_id)
    links = Links(files or BookFiles(book_id, {}), file_id, path, commit_id)
    return info.context.count_text(to_html(block.text, block.elements, links, marks))


@strawberry.type(description="A run of whole paragraphs in one file, at the last commit.")
class Scene:
    row: strawberry.Private[scenes.Scene]

    file_token: ID = column("file_id", "The file.")
    path: str = column("path", "The file's path.")
    heading: str | None = column("heading", "The one that it comes under.")
    first_paragraph: int = described("Its first § number.")
    last_paragraph: int = described("Its last § number.")
    synopsis: str | None = described("Plain text. It helps searches, and is no part of the book.")
    synopsis_token: ID | None = described("Starts with sy_. Each new synopsis has its own.")
    stale: bool = described("Its text has changed enough that the synopsis may be wrong.")
    by_model: bool = described("The server's chat model wrote the synopsis.")

    @resolved("Its paragraphs as written, with a blank line between them.")
    async def text(self, info: Info) -> str:
        paragraphs = await info.context.load(info.context.services.scenes.paragraphs, self.row)
        return info.context.count_text("\n\n".join(paragraphs or ()))

    @classmethod
    def of(cls, row: scenes.Scene) -> "Scene":
        synopsis = row.synopsis
        return cls(
            row=row,
            first_paragraph=row.numbers[0],
            last_paragraph=row.numbers[-1],
            synopsis=synopsis.text if synopsis else None,
            synopsis_token=ID(synopsis.id) if synopsis else None,
            stale=bool(synopsis and synopsis.stale),
            by_model=bool(synopsis and synopsis.by_model),
        )


@strawberry.type(description="A person's synopsis whose text was cut or joined to another scene's.")
class UnplacedSynopsis:
    row: strawberry.Private[Synopsis]

    token: ID = column("id", "Starts with sy_. `removeSynopsis` takes it.")
    file_token: ID = column("file_id", "The file that it was in, which may have been deleted.")
    text: str = column("text", "Plain text.")


@strawberry.type(description="How much of a book is described, and what the rest would cost.")
class SynopsisProgress:
    row: strawberry.Private[Progress]

    total: int = column("scenes", "Its scenes that are more than a heading.")
    described: int = column("described", "Those of them with a synopsis that is not stale.")
    left_to_model: int = column(
        "left_to_model", "Those that the chat model would describe. It replaces no person's."
    )
    price: int | None = column("price", "Credits for each. Null where no chat model is set.")
    cost: int | None = column("cost", "Credits for all that are left to the model.")
    auto: bool = column("enabled", "Whether the chat model is turned on for the book.")

    @resolved("Why it is waiting. It goes on by itself when it can.")
    def pause(self) -> str | None:
        return str(self.row.pause) if self.row.pause else None


@strawberry.type(description="From the YAML at the top of a Markdown file.")
class FrontMatter:
    row: strawberry.Private[Labels]

    title: str | None = column("title", "Its `title`.")
    tags: list[str] = column("tags", "Its `tags`.")
    status: str | None = column("status", "Its `status`, such as deprecated.")


async def front_matter_of(info: Info, file_id: str) -> FrontMatter | None:
    row = await info.context.load(info.context.services.labels.of_files, file_id)
    return FrontMatter(row=row) if row else None


@strawberry.type(description="Words that stayed, came or went.")
class Segment:
    row: strawberry.Private[alignment.Segment]

    kind: ChangeKind = column("kind", "SAME, ADDED or REMOVED.")
    text: str = column("text", "With its spaces.")


@strawberry.type(description="A paragraph that differs.")
class ParagraphChange:
    row: strawberry.Private[alignment.ParagraphChange]

    kind: ChangeKind = column("kind", "Anything but SAME.")
    old_number: int | None = column("old_number", "Its § before. Null if it was added.")
    new_number: int | None = column("new_number", "Its § after. Null if it was removed.")

    @resolved("Its text, word by word; Chinese goes by the character.")
    async def segments(self, info: Info) -> list[Segment]:
        info.context.count_text(self.row.old_text + self.row.new_text)
        return [Segment(row=row) for row in await asyncio.to_thread(self.row.segments)]


@strawberry.type(description="A file that differs.")
class FileChange:
    row: strawberry.Private[history.FileChange]

    kind: ChangeKind = column("kind", "Anything but SAME.")
    file_token: ID = column("file.file_id", "The file.")
    path: str = column("file.path", "Its path after, or before if it was removed.")

    @resolved("Its path before. Null if it was added.")
    def old_path(self) -> str | None:
        return self.row.old.path if self.row.old else None

    @resolved(
        "In the later text's order. Null if either text is confidential, whoever asks.", cost=500
    )
    async def paragraph_changes(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[ParagraphChange] | None:
        page = await info.context.services.history.changed_paragraphs(
            info.context.caller, self.row, page_request(info, first, after)
        )
        return connection(page, lambda row: ParagraphChange(row=row)) if page else None
