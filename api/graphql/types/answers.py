"""Answers: a verdict, a few sentences and their sources."""

from collections.abc import Sequence
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import column, describe_enum, described, field_of, resolved
from api.graphql.types.index import IndexStatus
from api.graphql.types.search_scope import ScopeInput
from api.graphql.types.semantic_search import SemanticHit
from api.graphql.types.teams import Team, TeamResult
from models.questions import Verdict
from services.answers import answers
from services.answers.answers import Stage
from services.indexing.status import unfinished
from services.search.hits import Hit
from services.search.semantic import Question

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


@strawberry.input(description="A question for a book, or for all of a team's.")
class AnswerInput(ScopeInput):
    question: str = described("In any language. The answer is in the same one.")
    history: bool = described(
        "Also paragraphs that later commits rewrote or removed.", default=False
    )
    idempotency_key: str | None = described(
        "A repeat within 24 hours, of the same question, is answered without a second charge.",
        default=None,
    )

    def asked(self, characters_answered: int = 0) -> Question:
        return Question(
            self.scope(),
            self.question,
            history=self.history,
            idempotency_key=self.idempotency_key,
            characters_answered=characters_answered,
        )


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
    @refusable("Has the chat model reword the question, and read what that finds. Costs credits.")
    async def answer(self, info: Info, input: AnswerInput) -> AnswerResult:
        context = info.context
        row = await context.services.answers.ask(
            context.caller, input.asked(context.characters_answered), context.hung_up
        )
        return Answer(row=row, question=input.question)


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
