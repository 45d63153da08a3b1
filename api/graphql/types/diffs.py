"""What differs between two commits."""

import asyncio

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
    page_request,
    resolved,
)
from services.books import history
from services.text import alignment
from services.text.alignment import ChangeKind

describe_enum(
    ChangeKind,
    "What happened to a file, a paragraph or some words.",
    SAME="Words that are in both versions.",
    ADDED="It is only in the later version.",
    REMOVED="It is only in the earlier version.",
    EDITED="Its text differs, and perhaps its place.",
    MOVED="Its place differs, and its text does not.",
)


@strawberry.type(description="A run of words that were kept, added or removed.")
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

    @resolved("A word-by-word diff of its text. Chinese is compared character by character.")
    async def segments(self, info: Info) -> list[Segment]:
        info.context.count_text(self.row.old_text + self.row.new_text)
        return [Segment(row=row) for row in await asyncio.to_thread(self.row.segments)]


@strawberry.type(description="A file that differs.")
class FileChange:
    row: strawberry.Private[history.FileChange]

    kind: ChangeKind = column("kind", "Anything but SAME.")
    file_token: ID = column("file.file_id", "The file.")
    path: str = column(
        "file.path", "Its path at the later commit, or its old path if it was removed."
    )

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
