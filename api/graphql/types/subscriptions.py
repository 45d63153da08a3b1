"""The subscriptions. A subscription to a book ends with NOT_FOUND if the caller loses access."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.fields import described, resolved
from api.graphql.types.answers import AnswerInput, AnswerProgress
from api.graphql.types.books import Commit
from api.graphql.types.comments import Comment, Thread
from api.graphql.types.index import IndexStatus

BookToken = Annotated[ID, strawberry.argument(description="The book.")]
LastCommitSeen = Annotated[
    ID | None,
    strawberry.argument(description="The last commit that you saw. All later commits are sent."),
]


@strawberry.type(description="A new comment.")
class CommentEvent:
    comment: Comment = described("The comment.")
    thread: Thread = described("Its thread, which it may have started.")


@strawberry.type(description="Over a WebSocket at /graphql, with graphql-transport-ws.")
class Subscription:
    @resolved(
        "Sends a book's index status now and at each change. Ends with NOT_FOUND if the caller "
        "loses access.",
        is_subscription=True,
    )
    async def index_progress(
        self, info: Info, book_token: BookToken
    ) -> AsyncGenerator[IndexStatus, None]:
        changes = info.context.services.book_watcher.index(info.context.caller, book_token)
        async with aclosing(changes):
            async for row in changes:
                yield IndexStatus(row=row)

    @resolved("Each of a book's commits, in order.", is_subscription=True)
    async def commit_added(
        self, info: Info, book_token: BookToken, after: LastCommitSeen = None
    ) -> AsyncGenerator[Commit, None]:
        commits = info.context.services.book_watcher.commits(info.context.caller, book_token, after)
        async with aclosing(commits):
            async for row in commits:
                info.context.characters_answered = 0
                yield Commit(row=row)

    @resolved("Each new comment on a file that the caller may read.", is_subscription=True)
    async def comment_added(
        self, info: Info, book_token: BookToken
    ) -> AsyncGenerator[CommentEvent, None]:
        comments = info.context.services.book_watcher.comments(info.context.caller, book_token)
        async with aclosing(comments):
            async for comment, thread in comments:
                info.context.characters_answered = 0
                yield CommentEvent(comment=Comment(row=comment), thread=Thread(row=thread))

    @resolved(
        "Like `answer`, but sends each stage, starting with the first hits. Disconnecting between "
        "those hits and the answer costs the price of a search.",
        is_subscription=True,
    )
    async def answer_progress(
        self, info: Info, input: AnswerInput
    ) -> AsyncGenerator[AnswerProgress, None]:
        services, caller = info.context.services, info.context.caller
        with services.book_watcher.counted(caller):
            question = input.as_question()
            following = services.answers.follow(caller, question, info.context.deadline)
            async with aclosing(following) as steps:
                async for row in steps:
                    yield AnswerProgress(row=row, question=question.text)
