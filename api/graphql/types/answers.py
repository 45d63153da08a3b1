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
    DONE="Nothing: it is ready, and paid for.",
)


@input_for(AnswerRequest, description="A question for a book, or for all of a team's.")
class AnswerInput:
    def as_question(self, characters_answered: int = 0) -> Question:
        return build(AnswerRequest, vars(self)).as_search(characters_answered)


@strawberry.type(description="A paragraph that an answer rests on.")
class AnswerSource:
    hit: SemanticHit = described("Its `highlights` and `html` mark the quote.")
    quote: str = described("Words that Pasaje has found in the hit's `prose`, as that has them.")


@strawberry.type(description="What the chat model made of the passages that a search found.")
class Answer:
    row: strawberry.Private[answers.Answer]
    question: strawberry.Private[str]

    verdict: Verdict | None = column("verdict", "Null while the index is BUILDING.")
    text: str | None = column(
        "text", "The model's own sentences: show them as plain text. Null if nothing was read."
    )
    rephrasings: list[str] = column("rephrasings", "The other wordings that were searched for.")
    scenes_read: int = column("places_read", "How many scenes or sections the model read from.")
    credits_charged: int = column("charged", "Nothing for a repeat, or if nothing was read.")
    question_token: ID | None = column(
        "question_id", "For `markUnanswered`, if the team has kept the question."
    )

    @resolved("The most telling first. COVERED and PARTLY have at least one, and NOT_FOUND none.")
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
    rephrasings: list[str] = column("rephrasings", "None at first.")

    @resolved("The best so far, one for each scene.")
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
        "Has the chat model reword the question, and read what that finds. Costs credits.",
        cost=1000,
    )
    async def answer(self, info: Info, input: AnswerInput) -> AnswerResult:
        context = info.context
        question = input.as_question(context.characters_answered)
        row = await context.services.answers.ask(context.caller, question, context.hung_up)
        return Answer(row=row, question=question.text)


@strawberry.input(description="Whether a team uses answers.")
class SetAnswersInput:
    team_token: ID = described("The team.")
    enabled: bool = described("It starts off.")


@strawberry.type
class AnswerMutations:
    @refusable("Lets the chat model be sent a team's open text. For owners and admins.")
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


@field_of(Team, "The most asked first. Null unless the caller is an owner or admin.", cost=1000)
async def knowledge_gaps(
    root: Team, info: Info, first: First = None, after: After = None
) -> Connection[Gap] | None:
    request = page_request(info, first, after)
    page = await info.context.services.gaps.page(info.context.caller, root.row.team.id, request)
    return connection(page, lambda row: Gap(row=row)) if page else None


@field_of(
    Team,
    "Those with no verdict, the most asked first. Null unless an owner or admin asks.",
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
