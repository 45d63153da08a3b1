"""Answers to questions, and the gaps that unanswered questions show in a knowledge base."""

from collections.abc import Sequence
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import Done, DoneResult, UserError, refusable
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
from api.graphql.types.books import File
from api.graphql.types.index import IndexStatus
from api.graphql.types.semantic_search import SemanticHit
from api.graphql.types.teams import Team, TeamResult
from models.questions import Verdict
from services.answers import answers, gaps
from services.answers.answers import Stage
from services.arguments import build
from services.indexing.status import unfinished
from services.search.hits import Hit
from services.search.requests import AnswerRequest, Question

describe_enum(
    Verdict,
    "Whether the passages that the chat model read answer the question.",
    COVERED="They do.",
    PARTLY="They answer a part of it.",
    NOT_FOUND="They do not. The answer may still be in a passage that was not read.",
)
describe_enum(
    Stage,
    "What an answer is waiting for.",
    "AnswerStage",
    REWORDING="The question has been searched for as it is, and the chat model is rewording it.",
    READING="The rephrasings have been searched for, and the chat model is reading the hits.",
    DONE="The answer is ready and has been paid for.",
)


@input_for(AnswerRequest, description="A question for a book, or for all of a team's.")
class AnswerInput:
    def as_question(self, characters_answered: int = 0) -> Question:
        return build(AnswerRequest, vars(self)).as_search(characters_answered)


@strawberry.type(description="A paragraph that an answer rests on.")
class AnswerSource:
    hit: SemanticHit = described("Its `highlights` and `html` mark the quote.")
    quote: str = described("The supporting words, exactly as they appear in the hit's `prose`.")


@strawberry.type(description="The chat model's answer, based on the passages that a search found.")
class Answer:
    row: strawberry.Private[answers.Answer]
    question: strawberry.Private[str]

    verdict: Verdict | None = column("verdict", "Null while the index is BUILDING.")
    text: str | None = column(
        "text", "The model's own sentences: show them as plain text. Null if nothing was read."
    )
    rephrasings: list[str] = column("rephrasings", "The other wordings that were searched for.")
    scenes_read: int = column("places_read", "How many scenes or sections the model read from.")
    credits_charged: int = column(
        "charged", "0 for a repeated request, or if the model read nothing."
    )
    question_token: ID | None = column(
        "question_id", "For `markUnanswered`, if the team has kept the question."
    )

    @resolved(
        "The supporting paragraphs, strongest first. There is at least one if the verdict is "
        "COVERED or PARTLY, and none if it is NOT_FOUND."
    )
    def sources(self) -> list[AnswerSource]:
        return [
            AnswerSource(hit=hit, quote=hit.row.quote)
            for hit in _hits(self.row.sources, self.question)
        ]

    @resolved("The search's five best hits, whatever the verdict.")
    def nearest(self) -> list[SemanticHit]:
        return _hits(self.row.nearest, self.question)

    @resolved("How many paragraphs the model read, not counting their headings.")
    def paragraphs_read(self) -> int:
        return len(self.row.read)

    @resolved("How much was searched. Unless it is READY, recent text may have been missed.")
    def index(self) -> IndexStatus:
        return IndexStatus(row=self.row.found.index)

    @resolved("The books whose index is not READY yet.")
    def unindexed_books(self) -> list[ID]:
        return [ID(book.id) for book in unfinished(self.row.found.books)]


AnswerResult = Annotated[
    Answer | UserError, strawberry.union("AnswerResult", description="An answer, or why not.")
]


@strawberry.type(description="One step towards an answer.")
class AnswerProgress:
    row: strawberry.Private[answers.Progress]
    question: strawberry.Private[str]

    stage: Stage = column("stage", "What comes next.")
    rephrasings: list[str] = column(
        "rephrasings", "The chat model's other wordings of the question. Empty at first."
    )

    @resolved("The best hits so far, one for each scene.")
    def hits(self) -> list[SemanticHit]:
        return _hits(self.row.hits, self.question)

    @resolved("Null until the stage is DONE.")
    def answer(self) -> Answer | None:
        return Answer(row=self.row.answer, question=self.question) if self.row.answer else None


def _hits(hits: Sequence[Hit], question: str) -> list[SemanticHit]:
    return [SemanticHit(row=hit, question=question) for hit in hits]


@field_of(Team, "Whether `answer` works for it: the server has a chat model, and it is turned on.")
def answers_enabled(root: Team, info: Info) -> bool:
    return info.context.services.answers.are_on_for(root.row.team)


@strawberry.type
class AnswerQueries:
    @refusable(
        "Answers a question. The chat model rewords it, then reads the passages that a search "
        "finds. Costs credits.",
        cost=1000,
    )
    async def answer(self, info: Info, input: AnswerInput) -> AnswerResult:
        context = info.context
        question = input.as_question(context.characters_answered)
        row = await context.services.answers.ask(context.caller, question, context.deadline)
        return Answer(row=row, question=question.text)


@strawberry.input(description="Whether a team uses answers.")
class SetAnswersInput:
    team_token: ID = described("The team.")
    enabled: bool = described("Whether answers are on. They are off for a new team.")


@strawberry.type
class AnswerMutations:
    @refusable(
        "Turns answers on or off. Answers send the team's non-confidential text to the chat "
        "model. For owners and admins."
    )
    async def set_answers(self, info: Info, input: SetAnswersInput) -> TeamResult:
        row = await info.context.services.answers.set_enabled(
            info.context.caller, input.team_token, enabled=input.enabled
        )
        return Team(row=row)


@strawberry.type(description="A question that was put to the knowledge books, in one wording.")
class AskedQuestion:
    row: strawberry.Private[gaps.AskedQuestion]

    token: ID = column("latest.id", "For `markUnanswered`, `checkQuestion` and `dismissQuestion`.")
    text: str = column("latest.text", "As it was last asked.")
    times: int = column("times", "How often it was asked.")
    verdict: Verdict | None = column(
        "verdict", "The verdict of its last answer. Null if it was only searched for."
    )
    reported: bool = column("was_reported", "Whether someone said that it was not answered.")

    @resolved("Its best hit when it was last asked or checked. Null if that paragraph is now gone.")
    def best_hit(self) -> SemanticHit | None:
        hit = self.row.best_hit
        return SemanticHit(row=hit, question=self.row.latest.text) if hit else None


@strawberry.type(
    description="A group of similar questions that the knowledge books do not cover, "
    "according to an answer's verdict or a person's report."
)
class Gap:
    row: strawberry.Private[gaps.Gap]

    times: int = column("times", "How often they were asked.")
    reported: bool = column(
        "was_reported", "Whether someone reported that the hits did not answer the question."
    )
    book_token: ID = column("book_id", "Where the missing page would go.")

    @resolved("Each wording, the most asked first. A gap has 20 at most.")
    def questions(self) -> list[str]:
        return [question.latest.text for question in self.row.questions]

    @resolved("The same wordings as `questions`, each with its token and verdict.")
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


@field_of(
    Team,
    "How many days questions to its knowledge books are kept, anonymously. 0 if they are not kept.",
)
async def questions_kept_days(root: Team, info: Info) -> int:
    return await info.context.load(info.context.services.gaps.days_kept, root.row.team.id) or 0


@field_of(Team, "The most asked first. Null unless the caller is an owner or admin.", cost=1000)
async def knowledge_gaps(
    root: Team, info: Info, first: First = None, after: After = None
) -> Connection[Gap] | None:
    request = page_request(info, first, after)
    page = await info.context.services.gaps.page(info.context.caller, root.row.team.id, request)
    return connection(page, lambda row: Gap(row=row)) if page else None


@field_of(
    Team,
    "Kept questions with no verdict, the most asked first. Null unless the caller is an owner "
    "or admin.",
    cost=1000,
)
async def unjudged_questions(
    root: Team, info: Info, first: First = None, after: After = None
) -> Connection[AskedQuestion] | None:
    request = page_request(info, first, after)
    page = await info.context.services.gaps.unjudged(info.context.caller, root.row.team.id, request)
    return connection(page, lambda row: AskedQuestion(row=row)) if page else None


@field_of(
    Team,
    "The knowledge files that no kept question found. Null unless an owner or admin asks.",
    cost=500,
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
    days: int = described(
        "How many days to keep questions, up to 365. 0 stops keeping them and erases those kept."
    )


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

    @refusable("Reports a question as unanswered to the team's admins, anonymously.")
    async def mark_unanswered(self, info: Info, input: MarkUnansweredInput) -> DoneResult:
        await info.context.services.gaps.mark_unanswered(info.context.caller, input.question_token)
        return Done()

    @refusable(
        "Asks a kept question again, for credits. A COVERED verdict closes the gap. For owners "
        "and admins."
    )
    async def check_question(self, info: Info, input: CheckQuestionInput) -> QuestionCheckResult:
        context = info.context
        row = await context.services.gaps.check_again(
            context.caller, input.team_token, input.question_token, context.deadline
        )
        return QuestionCheck(row=row)

    @refusable(
        "Hides a kept question until it is next found to be unanswered. For owners and admins."
    )
    async def dismiss_question(self, info: Info, input: DismissQuestionInput) -> DoneResult:
        await info.context.services.gaps.dismiss(
            info.context.caller, input.team_token, input.question_token
        )
        return Done()
