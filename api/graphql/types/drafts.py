"""Drafts, and the mutations that save and discard them."""

from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import Removed, RemovedResult, UserError, refusable
from api.graphql.fields import Node, column, described, resolved
from models import books
from services.commits.drafts import EditorText

BASE_VERSION = (
    "The draft's `version` that you last received, or 0 for a new draft. CONFLICT if the "
    "draft has been saved since. If omitted, you can replace or discard a draft only if this "
    "access token saved it last."
)


@strawberry.type(description="The caller's own uncommitted text. Nobody else sees it.")
class Draft(Node):
    row: strawberry.Private[books.Draft]

    token: ID = column("id", "Starts with dr_.")
    path: str = column("path", "Its file's present path.")
    file_token: ID | None = column("file_id", "Null for a file that does not exist yet.")
    saved_at: datetime = column("saved_at", "When it was last saved.")
    version: int = column(
        "version", "Increases with each save. A later draft never reuses a number."
    )
    new_path: str | None = column("new_path", "Where committing it moves the file.")
    message: str | None = column("message", "The message to commit it with.")

    @resolved("As it was saved.", cost=10)
    async def content(self, info: Info) -> str | None:
        text = await info.context.load(info.context.services.drafts.texts, self.row.id)
        return text and info.context.count_text(text)

    @resolved("The commit that it started from. Null if the book had none.")
    async def base_commit(self, info: Info) -> ID | None:
        key = self.row.book_id, self.row.base_number
        commit = await info.context.load(info.context.services.library.commits, key)
        return ID(commit.id) if commit else None


DraftResult = Annotated[
    Draft | UserError, strawberry.union("DraftResult", description="A draft, or why not.")
]


@strawberry.input(description="A draft's text.")
class SaveDraftInput:
    book_token: ID = described("The book.")
    path: str = described("The file, as it was named at `baseCommit`. It need not exist.")
    content: str = described("Its whole text.")
    base_commit: ID | None = described(
        "The commit that the writer started from. By default, the draft's existing base commit, "
        "or else the latest commit. A draft that was never given a base commit can replace only "
        "text that this access token wrote last.",
        default=None,
    )
    base_version: int | None = described(BASE_VERSION, default=None)
    new_path: str | None = described(
        "Where committing the draft moves the file. Empty for no move. Unchanged if omitted.",
        default=None,
    )
    message: str | None = described(
        "The message to commit the draft with. Empty for none. Unchanged if omitted.",
        default=None,
    )


@strawberry.input(description="Which draft to throw away.")
class DiscardDraftInput:
    book_token: ID = described("The book.")
    path: str = described("The draft's path.")
    base_version: int | None = described(BASE_VERSION, default=None)


@strawberry.type
class DraftMutations:
    @refusable("For writers and above. It replaces the caller's earlier draft of that file.")
    async def save_draft(self, info: Info, input: SaveDraftInput) -> DraftResult:
        writing = EditorText(
            input.path,
            input.content,
            input.base_commit,
            input.new_path,
            input.message,
            input.base_version,
        )
        row = await info.context.services.drafts.save(
            info.context.caller, input.book_token, writing
        )
        return Draft(row=row)

    @refusable("Deletes a draft permanently.")
    async def discard_draft(self, info: Info, input: DiscardDraftInput) -> RemovedResult:
        service, caller = info.context.services.drafts, info.context.caller
        return Removed.of(
            (await service.discard(caller, input.book_token, input.path, input.base_version)).id
        )
