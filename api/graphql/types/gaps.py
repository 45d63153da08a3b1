"""What a knowledge base lacks."""

from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.connections import After, Connection, First, connection, page_request
from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import column, described, field_of, resolved
from api.graphql.types.books import File
from api.graphql.types.done import Done, DoneResult
from api.graphql.types.semantic_search import SemanticHit
from api.graphql.types.teams import Team
from models.questions import Verdict
from services.answers import gaps


@strawberry.type(description="A question that was put to the knowledge books, in one wording.")
class AskedQuestion:
    row: strawberry.Private[gaps.AskedQuestion]

    token: ID = column("latest.id", "For `markUnanswered`, `checkQuestion` and `dismissQuestion`.")
    text: str = column("latest.text", "As it was last asked.")
    times: int = column("times", "How often it was asked.")
    verdict: Verdict | None = column("verdict", "Of its last answer. A search gives none.")
    reported: bool = column("was_reported", "Whether someone said that it was not answered.")

    @resolved("When it was last asked or checked. Null if that paragraph has gone since.")
    def best_hit(self) -> SemanticHit | None:
        hit = self.row.best_hit
        return SemanticHit(row=hit, question=self.row.latest.text) if hit else None


@strawberry.type(
    description="Questions of much the same meaning, which an answer or a person found uncovered."
)
class Gap:
    row: strawberry.Private[gaps.Gap]

    times: int = column("times", "How often they were asked.")
    reported: bool = column("was_reported", "Whether someone said that the hits were no answer.")
    book_token: ID = column("book_id", "Where the missing page would go.")

    @resolved("Each wording, the most asked first. A gap has 20 at most.")
    def questions(self) -> list[str]:
        return [question.latest.text for question in self.row.questions]

    @resolved("The same, each with its token and its verdict.")
    def asked(self) -> list[AskedQuestion]:
        return [AskedQuestion(row=row) for row in self.row.questions]


@strawberry.type(description="What came of asking a kept question again.")
class QuestionCheck:
    row: strawberry.Private[gaps.Check]

    verdict: Verdict | None = column("verdict", "Null if answers are off, or indexing is not done.")
    credits_charged: int = column("charged", "The price of an answer, or else of a search.")

    @resolved("The answer's first source, or else the search's best hit.")
    def best_hit(self) -> SemanticHit | None:
        hit = self.row.best_hit
        return SemanticHit(row=hit, question=self.row.question) if hit else None


QuestionCheckResult = Annotated[
    QuestionCheck | UserError,
    strawberry.union("QuestionCheckResult", description="A check, or why not."),
]


@field_of(Team, "How long questions to its knowledge books are kept, without who asked. 0 if not.")
async def questions_kept_days(root: Team, info: Info) -> int:
    return await info.context.load(info.context.services.gaps.days_kept, root.row.team.id) or 0


@field_of(Team, "The most asked first. Null unless the caller is an owner or admin.")
async def knowledge_gaps(
    root: Team, info: Info, first: First = None, after: After = None
) -> Connection[Gap] | None:
    request = page_request(info, first, after)
    page = await info.context.services.gaps.page(info.context.caller, root.row.team.id, request)
    return connection(page, lambda row: Gap(row=row)) if page else None


@field_of(Team, "Those with no verdict, the most asked first. Null unless an owner or admin asks.")
async def unjudged_questions(
    root: Team, info: Info, first: First = None, after: After = None
) -> Connection[AskedQuestion] | None:
    request = page_request(info, first, after)
    page = await info.context.services.gaps.unjudged(info.context.caller, root.row.team.id, request)
    return connection(page, lambda row: AskedQuestion(row=row)) if page else None


@field_of(
    Team, "The knowledge files that no kept question found. Null unless an owner or admin asks."
)
async def never_found(
    root: Team, info: Info, first: First = None, after: After = None
) -> Connection[File] | None:
    request = page_request(info, first, after)
    page = await info.context.services.gaps.never_found(
        info.context.caller, root.row.team.id, request
    )
    return connection(page, lambda row: File(row=row)) if page else None


@strawberry.input(description="Whether to keep the questions put to a team's knowledge books.")
class KeepQuestionsInput:
    team_token: ID = described("The team.")
    days: int = described("Up to 365. 0 stops it, and erases them.")


@strawberry.input(description="A question that the hits did not answer.")
class MarkUnansweredInput:
    question_token: ID = described("From the search or the answer.")


@strawberry.input(description="A kept question to ask again.")
class CheckQuestionInput:
    team_token: ID = described("The team.")
    question_token: ID = described("The question.")


@strawberry.input(description="A kept question that needs no page.")
class DismissQuestionInput:
    team_token: ID = described("The team.")
    question_token: ID = described("The question.")


@strawberry.type
class GapMutations:
    @refusable("For owners.")
    async def keep_questions(self, info: Info, input: KeepQuestionsInput) -> DoneResult:
        await info.context.services.gaps.keep_for(info.context.caller, input.team_token, input.days)
        return Done()

    @refusable("Tells the team's admins, and not who said so.")
    async def mark_unanswered(self, info: Info, input: MarkUnansweredInput) -> DoneResult:
        await info.context.services.gaps.mark_unanswered(info.context.caller, input.question_token)
        return Done()

    @refusable("For owners and admins. It costs credits, and COVERED closes the gap.")
    async def check_question(self, info: Info, input: CheckQuestionInput) -> QuestionCheckResult:
        context = info.context
        row = await context.services.gaps.check_again(
            context.caller, input.team_token, input.question_token, context.hung_up
        )
        return QuestionCheck(row=row)

    @refusable("For owners and admins. It is listed again if it is found uncovered again.")
    async def dismiss_question(self, info: Info, input: DismissQuestionInput) -> DoneResult:
        await info.context.services.gaps.dismiss(
            info.context.caller, input.team_token, input.question_token
        )
        return Done()
