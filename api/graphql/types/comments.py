"""Notes on a book, and threads of comments on its text."""

from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import Removed, RemovedResult, UserError, refusable
from api.graphql.fields import (
    After,
    Connection,
    First,
    Node,
    column,
    connection,
    described,
    input_for,
    page_request,
    resolved,
)
from api.graphql.types.users import User, load_user
from models import annotations
from services.arguments import build
from services.comments import Quote

Resolved = Annotated[
    bool | None,
    strawberry.argument(
        description="True for resolved threads, false for unresolved ones. By default, both."
    ),
]


@strawberry.type
class Remark(Node):
    """The fields that notes and comments share."""

    row: strawberry.Private[annotations.Note | annotations.Comment]

    token: ID = column("id", "Its identifier.")
    created_at: datetime = column("created_at", "When it was written.")
    access_token: ID | None = column("token_id", "The access token that made it, if that is known.")
    through: str | None = column(
        "through", "The name that the access token had at the time. Null for a signed-in session."
    )

    @resolved("What it says.")
    def body(self, info: Info) -> str:
        return info.context.count_text(self.row.body)

    @resolved("Who wrote it.")
    async def author(self, info: Info) -> User | None:
        return await load_user(info, self.row.author_id)


@strawberry.type(description="A note on a whole book. It is not searched, and never confidential.")
class Note(Remark):
    pass


@strawberry.type(description="What one member said in a thread.")
class Comment(Remark):
    pass


@strawberry.type(description="A range of a file at the last commit, in UTF-16 units.")
class Anchor:
    row: strawberry.Private[annotations.Thread]

    start: int = column("start", "Where it starts in the file.")
    end: int = column("stop", "The offset just past its end.")
    paragraph: int = column("paragraph", "The § in which it starts.")


@strawberry.type(description="Comments on a quoted range. It is as confidential as its file.")
class Thread(Node):
    row: strawberry.Private[annotations.Thread]

    token: ID = column("id", "Starts with th_.")
    file_token: ID = column("file_id", "The file.")
    path: str = column("path", "The file's present path, or its last.")
    is_resolved: bool = column("resolved", "Whether it has been settled.")

    @resolved("The text as it was when the thread began.")
    def quote(self, info: Info) -> str:
        return info.context.count_text(self.row.quote)

    @resolved("Where that text is now, through edits and renames. Null when it is gone.")
    def anchor(self) -> Anchor | None:
        return None if self.row.is_gone else Anchor(row=self.row)

    @resolved("Oldest first.")
    async def comments(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[Comment]:
        fetch = info.context.services.threads.comments
        page = await info.context.load(fetch, self.row.id, page_request(info, first, after))
        return connection(page, lambda row: Comment(row=row))


NoteResult = Annotated[
    Note | UserError, strawberry.union("NoteResult", description="A note, or why not.")
]
ThreadResult = Annotated[
    Thread | UserError, strawberry.union("ThreadResult", description="A thread, or why not.")
]
BODY = "Up to 20,000 characters."


@strawberry.input(description="A new note.")
class CreateNoteInput:
    book_token: ID = described("The book.")
    body: str = described(BODY)


@strawberry.input(description="A note's new text.")
class UpdateNoteInput:
    note_token: ID = described("The note.")
    body: str = described(BODY)


@strawberry.input(description="Which note to delete.")
class DeleteNoteInput:
    note_token: ID = described("The note.")


@input_for(Quote, description="A range to comment on, and the first comment.")
class CreateThreadInput:
    book_token: ID = described("The book.")
    body: str = described(BODY)


@strawberry.input(description="A reply.")
class AddCommentInput:
    thread_token: ID = described("The thread.")
    body: str = described(BODY)


@strawberry.input(description="Whether a thread is settled.")
class SetThreadResolvedInput:
    thread_token: ID = described("The thread.")
    resolved: bool = described("False reopens it.")


@strawberry.input(description="Which comment to delete.")
class DeleteCommentInput:
    comment_token: ID = described("The comment.")


@strawberry.type
class CommentMutations:
    @refusable("For every role.")
    async def create_note(self, info: Info, input: CreateNoteInput) -> NoteResult:
        notes, caller = info.context.services.notes, info.context.caller
        return Note(row=await notes.add(caller, input.book_token, input.body))

    @refusable("For its author.")
    async def update_note(self, info: Info, input: UpdateNoteInput) -> NoteResult:
        notes, caller = info.context.services.notes, info.context.caller
        return Note(row=await notes.rewrite(caller, input.note_token, input.body))

    @refusable("For its author, and for owners and admins.")
    async def delete_note(self, info: Info, input: DeleteNoteInput) -> RemovedResult:
        await info.context.services.notes.delete(info.context.caller, input.note_token)
        return Removed.of(input.note_token)

    @refusable("For every role.")
    async def create_thread(self, info: Info, input: CreateThreadInput) -> ThreadResult:
        threads, caller = info.context.services.threads, info.context.caller
        quote = build(Quote, vars(input))
        return Thread(row=await threads.start(caller, input.book_token, quote, input.body))

    @refusable("For every role.")
    async def add_comment(self, info: Info, input: AddCommentInput) -> ThreadResult:
        threads, caller = info.context.services.threads, info.context.caller
        return Thread(row=await threads.reply(caller, input.thread_token, input.body))

    @refusable("For every role.")
    async def set_thread_resolved(self, info: Info, input: SetThreadResolvedInput) -> ThreadResult:
        threads, caller = info.context.services.threads, info.context.caller
        row = await threads.set_resolved(caller, input.thread_token, resolved=input.resolved)
        return Thread(row=row)

    @refusable(
        "For its author, and for owners and admins. Deleting a thread's only comment deletes the "
        "thread."
    )
    async def delete_comment(self, info: Info, input: DeleteCommentInput) -> RemovedResult:
        await info.context.services.threads.delete_comment(info.context.caller, input.comment_token)
        return Removed.of(input.comment_token)
