"""The parts of a file: its paragraphs, its outline and its front matter."""

from collections.abc import Sequence

import strawberry

from api.graphql.context import Info
from api.graphql.fields import (
    column,
    describe_enum,
    described,
    resolved,
)
from models.books import FileVersion
from services.books import paragraphs
from services.text.chunks import Span
from services.text.front_matter import Labels
from services.text.html import BookFiles, LinkResolver, links_to_files, to_html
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
    HIDDEN="Text that has a § number but is not displayed: front matter, an aside or a "
    "table's separator row.",
)


HEADINGS = "The headings above it, outermost first, as plain text."
LEAD_IN = "The sentence or parent item that introduces its list or table."
FRONT_MATTER = "What its file's front matter says now, if it has a title, tags or a status."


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
    links = LinkResolver(files or BookFiles(book_id, {}), file_id, path, commit_id)
    return info.context.count_text(to_html(block.text, block.elements, links, marks))


@strawberry.type(description="From the YAML at the top of a Markdown file.")
class FrontMatter:
    row: strawberry.Private[Labels]

    title: str | None = column("title", "Its `title`.")
    tags: list[str] = column("tags", "Its `tags`.")
    status: str | None = column("status", "Its `status`, such as deprecated.")


async def front_matter_of(info: Info, file_id: str) -> FrontMatter | None:
    row = await info.context.load(info.context.services.labels.of_files, file_id)
    return FrontMatter(row=row) if row else None
